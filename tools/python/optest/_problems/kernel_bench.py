"""KernelBench: a module with `Model`, `get_inputs` and `get_init_inputs`.

Its sizes are integers at the top level of the module. To change one, those assignments are run
again with another value in its place, so whatever the file derives from it follows.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from .._problem import Problem, Size, Sizes, converted, find, parameter_names
from .files import invalid
from .trial import elements, trial

# Smaller integers are attributes (a stride, an axis), unless their name says otherwise.
LEAST_SIZE = 12
SIZE_WORDS = ("batch", "channel", "group")
ATTRIBUTE_WORDS = ("kernel", "stride", "pad", "dilation", "pool", "value", "factor", "seed")
USUAL_ELEMENTS = 2**13
MOST_TRIED_ELEMENTS = 2**19
CPU = torch.device("cpu")


class _Assignments:
    """The module's top-level assignments, with each size's literal turned into a look-up."""

    def __init__(self, path: Path, module: ModuleType) -> None:
        self.module = module
        self.given: dict[str, int] = {}
        self.names: list[str] = []
        body: list[ast.stmt] = []
        for node in ast.parse(path.read_bytes(), str(path)).body:
            if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value is not None:
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                names = [n.id for n in ast.walk(target) if isinstance(n, ast.Name)]
                if all(_is_plain(vars(module).get(name, module)) for name in names):
                    node.value = self._replaced(target, node.value)
                    body.append(node)
                    targets = node.targets if isinstance(node, ast.Assign) else [target]
                    parts = [part for each in targets for part in ast.walk(each)]
                    self.names += [part.id for part in parts if isinstance(part, ast.Name)]
        tree = ast.fix_missing_locations(ast.Module(body, []))
        self.code = compile(tree, str(path), "exec")
        self.original = self.apply(self.given)

    def _replaced(self, target: ast.expr, value: ast.expr) -> ast.expr:
        if isinstance(value, (ast.Tuple, ast.List)):
            if isinstance(target, ast.Name):
                suffixes = range(len(value.elts)) if len(value.elts) > 1 else [""]
                parts: list[ast.expr] = [ast.Name(f"{target.id}{each}") for each in suffixes]
            else:
                parts = getattr(target, "elts", [])
            if len(parts) == len(value.elts):
                value.elts = [self._replaced(*pair) for pair in zip(parts, value.elts)]
            return value
        literal = (ast.Constant, ast.BinOp, ast.operator)
        if not isinstance(target, ast.Name) or not all(
            isinstance(n, literal) for n in ast.walk(value)
        ):
            return value
        number = eval(compile(ast.Expression(value), "size", "eval"))
        if not _is_size(target.id.lower(), number):
            return value
        self.given[target.id] = number
        return ast.parse(f"__sizes__[{target.id!r}]", mode="eval").body

    def apply(self, sizes: Sizes) -> dict[str, Any]:
        """Sets the module's variables, and returns them."""
        # One scope, as a generator expression sees only the globals.
        scope = {**vars(self.module), "__sizes__": sizes}
        exec(self.code, scope)
        variables = {name: scope[name] for name in self.names}
        vars(self.module).update(variables)
        return variables


def _is_plain(value: Any) -> bool:
    if isinstance(value, (tuple, list)):
        return all(map(_is_plain, value))
    return isinstance(value, (int, float))


def _is_size(name: str, value: Any) -> bool:
    if type(value) is not int or any(word in name for word in ATTRIBUTE_WORDS):
        return False
    return value >= (2 if any(word in name for word in SIZE_WORDS) else LEAST_SIZE)


class KernelBenchProblem(Problem):
    dtypes = ("float32",)
    kernel_name = "ModelNew"
    kernel_may_fix_sizes = True
    signed_rand = True
    builds_for_sizes = True

    @staticmethod
    def fits(module: ModuleType, name: str | None) -> bool:
        has = vars(module)
        is_plain = "inputs" in has and (name is not None or "reference" in has)
        return not is_plain and ("get_inputs" in has or "get_init_inputs" in has)

    def __init__(self, path: Path, module: ModuleType, name: str) -> None:
        for needed in ("get_inputs", "get_init_inputs"):
            if not callable(getattr(module, needed, None)):
                raise invalid(
                    path, f"a KernelBench problem defines {needed}(), and this one doesn't"
                )
        self.name, self.module = path.stem, module
        self.model = find(module, name, "--reference")
        self.assignments = _Assignments(path, module)
        self.leaders: dict[str, str] = {}  # for a size that must equal another, that other
        self.copied: list[str] | None = None
        given = self.assignments.given
        usual = self._usual_sizes()
        self._tie_equal_sizes(usual)
        free = [name for name in given if name not in self.leaders]
        self.sizes = [Size(name, usual[name]) for name in free]
        self.given = [{name: given[name] for name in free}]

    def _shrinkings(self) -> Iterator[list[dict[str, int]]]:
        """Series of growing sizes. The later ones keep more of the relations between them."""
        given = self.assignments.given.items()

        def limit(name: str, cap: int) -> int:
            caps = {"batch": 2 if cap < 16 else 4, "group": 2, "channel": min(cap, 8)}
            return next((caps[word] for word in caps if word in name.lower()), cap)

        caps = (4, 6, 8, 12, 16, 24, 32, 64, 128, 256)
        yield [{name: min(n, limit(name, cap)) for name, n in given} for cap in caps]
        yield [{name: min(n, cap) for name, n in given} for cap in caps[:7]]
        yield [{name: max(n >> shift, 1) for name, n in given} for shift in range(4, 0, -1)]

    def _usual_sizes(self) -> dict[str, int]:
        """The largest that are cheap, or else the smallest that the model takes."""
        for series in self._shrinkings():
            best = None
            for sizes in series:
                count = self._elements_at(sizes)
                if count is not None and (best is None or count <= USUAL_ELEMENTS):
                    best = sizes
                if count is not None and count > USUAL_ELEMENTS:
                    break
            if best is not None:
                return best
        given = self.assignments.given.items()
        return {name: min(n, 2) if "batch" in name.lower() else n for name, n in given}

    def _elements_at(self, sizes: Sizes) -> int | None:
        """Of the inputs, parameters and result. None if the model rejects those sizes."""
        with trial():
            self._resize(sizes)
            with torch.device("meta"):
                if elements(self.module.get_inputs()) > MOST_TRIED_ELEMENTS:
                    return None
        with trial(), torch.no_grad():
            model, arguments = self.reference(torch.float32, sizes), self.module.get_inputs()
            parameters = list(model.parameters()) if isinstance(model, torch.nn.Module) else []
            return elements([arguments, parameters, model(*arguments)])
        return None

    def _tie_equal_sizes(self, usual: dict[str, int]) -> None:
        """Two sizes that can only change together, as for a residual sum, become one."""
        given = self.assignments.given

        def takes_doubled(*names: str) -> bool:
            return (
                self._elements_at({**usual, **{name: 2 * usual[name] for name in names}})
                is not None
            )

        twinned = [name for name in given if list(given.values()).count(given[name]) > 1]
        stuck = [name for name in twinned if not takes_doubled(name)]
        for position, name in enumerate(stuck):
            for other in stuck[:position]:
                if (
                    given[other] == given[name]
                    and other not in self.leaders
                    and takes_doubled(name, other)
                ):
                    self.leaders[name] = other
                    break

    def _resize(self, sizes: Sizes) -> dict[str, Any]:
        names = self.assignments.given
        return self.assignments.apply({name: sizes[self.leaders.get(name, name)] for name in names})

    def _built(self, model: Any, dtype: torch.dtype, device: torch.device) -> Callable[..., Any]:
        if not isinstance(model, type):
            function: Callable[..., Any] = model
            return function
        # It stays in training mode, as in KernelBench: BatchNorm uses the batch's statistics.
        return converted(model(*self.module.get_init_inputs()), dtype, device)

    def inputs(self, dtype: torch.dtype, sizes: Sizes) -> Sequence[Any]:
        self._resize(sizes)
        return [
            x.to(dtype) if isinstance(x, torch.Tensor) and x.dtype == torch.float32 else x
            for x in self.module.get_inputs()
        ]

    def reference(self, dtype: torch.dtype, sizes: Sizes) -> Callable[..., Any]:
        self._resize(sizes)
        return self._built(self.model, dtype, CPU)

    def kernel(
        self,
        found: Any,
        module: ModuleType | None,
        dtype: torch.dtype,
        sizes: Sizes,
        device: torch.device,
    ) -> Callable[..., Any]:
        variables = self._resize(sizes)
        if module is not None:
            # An answer often starts as a copy of the problem, with its sizes.
            own = vars(module)
            if self.copied is None:
                original = self.assignments.original.items()
                self.copied = [
                    name
                    for name, value in original
                    if _is_plain(own.get(name)) and own[name] == value
                ]
            own.update({name: variables[name] for name in self.copied})
        return self._built(found, dtype, device)

    def argument_names(self, dtype: torch.dtype, sizes: Sizes) -> Sequence[str]:
        if isinstance(self.model, type):
            return parameter_names(getattr(self.model, "forward", self.model))[1:]
        return parameter_names(self.model)
