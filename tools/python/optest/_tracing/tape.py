"""The record of one run of a reference: its primitive steps, and the memory that they use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from .contract import ROUNDOFF, Contract
from .noise import Noise, Rounding

if TYPE_CHECKING:
    from .algebra import Lineage

SIXTEEN_BITS = (torch.bfloat16, torch.float16)  # the coarser first

# Results that are the same in every copy are kept, up to this many bytes in all.
_CACHE_BYTES = 16 << 20


def is_inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def wide_type(dtype: torch.dtype) -> torch.dtype:
    """The type in which a copy holds values of `dtype`. Integers keep theirs, as they may wrap."""
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype


@dataclass(eq=False)
class Buffer:
    """One of the reference's storages, read as one type. Its flags hold for any of its elements."""

    dtype: torch.dtype  # the reference's own; a complex storage is read as pairs of reals
    size: int
    noisy: bool = False  # differs between copies
    unrounded: bool = False  # the rounding to `dtype` is still to be made, where it is used
    computed: bool = False  # no element was merely moved here from an input
    discrete: bool = False  # integers or codes, or what follows from them without any rounding
    overflows: bool = False
    underflows: bool = False
    from_floats: bool = False  # depends on the values of a float tensor that the reference got
    from_ties: bool = False  # depends on the order of tied values
    from_bits: bool = False  # made by bitwise operations
    written: bool = False
    needed: bool = True
    origin: Tensor | None = None  # the flat contents of a tensor that the reference did not make
    constant: Tensor | None = None  # its values in every copy, if they were worth keeping
    lineage: Lineage | None = None


class View:
    """A tensor of the reference, as a place in a buffer."""

    __slots__ = ("buffer", "conj", "dtype", "neg", "offset", "rounding", "shape", "stride")

    def __init__(self, buffer: Buffer, tensor: Tensor):
        self.buffer = buffer
        self.dtype = tensor.dtype
        self.shape = tensor.shape
        self.stride = tensor.stride()
        self.offset = int(tensor.storage_offset())
        self.conj = tensor.is_conj()
        self.neg = tensor.is_neg()
        self.rounding: Rounding | None = None

    def of(self, base: Tensor) -> Tensor:
        """This view of a tensor that starts where the buffer does."""
        start = base.storage_offset()
        if not self.dtype.is_complex:
            found = base.as_strided(self.shape, self.stride, start + self.offset)
            return -found if self.neg else found
        strides = (*(2 * stride for stride in self.stride), 1)
        pairs = base.as_strided((*self.shape, 2), strides, start + 2 * self.offset)
        found = torch.view_as_complex(pairs)
        return found.conj() if self.conj else found


@dataclass
class Tape:
    contract: Contract
    narrow: torch.dtype | None  # the coarsest 16-bit type of the call
    unit: float = ROUNDOFF  # of the arithmetic that a kernel may use
    steps: list[Step] = field(default_factory=list)
    outputs: list[View] = field(default_factory=list)
    called: set[str] = field(default_factory=set)
    overflowed: bool = False  # a value was too large for the reference's own type
    left_double_range: bool = False  # so an infinity among the exact values may be none at all
    made_nan: bool = False  # an operation was undefined, as 0 / 0 is
    cached_bytes: int = 0

    def may_keep(self, tensor: Tensor) -> bool:
        if self.cached_bytes + tensor.nbytes > _CACHE_BYTES:
            return False
        self.cached_bytes += tensor.nbytes
        return True


class Step:
    """One call of a primitive. A subclass says what noise it may make; see rules.py.

    Its methods take `args`: all of the operator's arguments in the order of its schema, with
    tensors in float64.
    """

    # Moves and selections commute with rounding, which therefore waits for the next arithmetic.
    rounds_operands: ClassVar[bool] = True
    promotes: ClassVar[bool] = False  # integer operands are numbers here, and not indices
    pointwise: bool = False

    def __init__(self) -> None:
        self.makes_noise = False
        self.is_exact = False  # on these operands, any implementation gives the exact result

    def bind(self, tape: Tape, name: str, function: Any, names: list[str], positional: int) -> None:
        self.tape = tape
        self.name = name
        self.function = function
        self.names = names
        self._positional = positional
        self._keywords = names[positional:]
        self.template: list[Any] = []  # the arguments, with a View in place of each tensor
        self.slots: list[int] = []  # the arguments that are or hold views
        self.operands: list[View] = []
        self.results: list[View] = []
        self.destination: View | None = None  # the operand that it writes, if any
        self.escaped: Any = None  # the Python value that it gave, if it gave no tensor
        self.is_guard = False  # the Python code that follows depends on what it gave

    def call(self, args: list[Any]) -> Any:
        if not self._keywords:
            return self.function(*args)
        keywords = dict(zip(self._keywords, args[self._positional :]))
        return self.function(*args[: self._positional], **keywords)

    def argument(self, args: list[Any], name: str, default: Any = None) -> Any:
        return args[self.names.index(name)] if name in self.names else default

    def float_operands(self) -> Iterator[View]:
        return (view for view in self.operands if is_inexact(view.dtype))

    @property
    def dtype(self) -> torch.dtype:
        return (self.destination or self.results[0]).dtype

    def compute(self, args: list[Any]) -> Any:
        """The result without noise."""
        return self.call(args)

    def study(self, args: list[Any], result: Any) -> None:
        """Learns from the exact operands and result whatever `sample` needs."""

    def sample(self, args: list[Any], noise: Noise) -> Any:
        """The result in one noisy copy. It must not change `args`."""
        return self.compute(args)

    def settle(self) -> bool:
        """Called after the natural copies. Whether any pushed ones are needed."""
        return False

    def describe(self, buffer: Buffer, exact: Tensor) -> None:
        """Sets the flags of a result that say how it is rounded."""
        buffer.computed = True
        buffer.discrete = self.is_exact or not is_inexact(buffer.dtype)
        buffer.unrounded = buffer.dtype in SIXTEEN_BITS and not self.is_exact


def fits(x: Tensor, dtype: torch.dtype) -> bool:
    """Whether `dtype` holds every value of `x`."""
    back = x.to(dtype).to(x.dtype)
    return torch.equal(back, x) or bool(((back == x) | x.isnan()).all())


def is_noisy(view: View) -> bool:
    return view.buffer.noisy or view.rounding is not None
