"""Finds the buffer behind each tensor of a running reference.

Tensors are told apart by their storage, so views, in-place writes and the tensors that autograd
saves need no code of their own.
"""

from __future__ import annotations

import weakref
from dataclasses import dataclass

import torch
from torch import Tensor

from .noise import Rounding
from .replay import Copy
from .tape import Buffer, Tape, View, wide_type


@dataclass
class _Storage:
    buffers: dict[torch.dtype, Buffer]  # one for each type that it has been read as
    watcher: weakref.ref[torch.UntypedStorage]


class Memory:
    def __init__(self, tape: Tape, copy: Copy):
        self._tape = tape
        self._copy = copy
        self._storages: dict[int, _Storage] = {}
        self._overwritten: list[tuple[Tensor, Tensor]] = []

    def knows(self, tensor: Tensor) -> bool:
        return tensor.untyped_storage()._cdata in self._storages

    def buffers_of(self, tensor: Tensor) -> dict[torch.dtype, Buffer]:
        storage = tensor.untyped_storage()
        key = storage._cdata
        if key not in self._storages:
            self._storages[key] = _Storage({}, weakref.ref(storage, lambda _: self._forget(key)))
        return self._storages[key].buffers

    def forget(self, tensor: Tensor) -> None:
        self._forget(tensor.untyped_storage()._cdata)

    def _forget(self, key: int) -> None:
        if (storage := self._storages.pop(key, None)) is not None:
            for buffer in storage.buffers.values():
                self._copy.values.pop(buffer, None)

    def add_result(self, tensor: Tensor) -> View:
        last = sum((n - 1) * stride for n, stride in zip(tensor.shape, tensor.stride()))
        size = (last + 1 if tensor.numel() else 0) * (2 if tensor.is_complex() else 1)
        buffer = Buffer(real_type(tensor), size)
        self.buffers_of(tensor)[buffer.dtype] = buffer
        return View(buffer, tensor)

    def add_given(self, tensor: Tensor) -> Buffer:
        """For a tensor that the reference did not make: an argument, a parameter or a constant."""
        dtype = real_type(tensor)
        flat = whole_storage(tensor, dtype)
        buffer = Buffer(dtype, len(flat), origin=flat, constant=flat.to(wide_type(dtype)))
        buffer.from_floats = dtype.is_floating_point
        buffer.discrete = not dtype.is_floating_point or dtype.itemsize == 1
        if self._tape.contract.flushes(dtype):
            buffer.underflows = bool(((flat.abs() < torch.finfo(dtype).tiny) & (flat != 0)).any())
        self.buffers_of(tensor)[dtype] = buffer
        return buffer

    def operand(self, buffer: Buffer, tensor: Tensor) -> View:
        view = View(buffer, tensor)
        if (buffer.unrounded or buffer.overflows or buffer.underflows) and not tensor.is_complex():
            flushes = buffer.underflows and self._tape.contract.flushes(buffer.dtype)
            view.rounding = Rounding(buffer.dtype, not buffer.computed, buffer.overflows, flushes)
        return view

    def prepare_write(self, buffer: Buffer, tensor: Tensor) -> None:
        buffers = self.buffers_of(tensor)
        for other in [dtype for dtype in buffers if dtype != buffer.dtype]:
            self._detach_origin(buffers.pop(other))
        if not buffer.written:
            if buffer.constant is not None:
                self._copy.values[buffer] = buffer.constant.clone()
            self._detach_origin(buffer)
            buffer.written, buffer.constant = True, None

    def _detach_origin(self, buffer: Buffer) -> None:
        if buffer.origin is not None and not buffer.written:
            saved = buffer.origin.clone()
            self._overwritten.append((buffer.origin, saved))
            buffer.origin, buffer.constant = saved, saved.to(wide_type(buffer.dtype))

    def was_written(self, tensor: Tensor) -> bool:
        return any(buffer.written for buffer in self.buffers_of(tensor).values())

    def saved(self, tensor: Tensor) -> bool:
        key = tensor.untyped_storage()._cdata
        return any(x.untyped_storage()._cdata == key for x, _ in self._overwritten)

    def restore(self) -> None:
        """Undoes the writes to given tensors, such as a batch norm's running statistics."""
        for tensor, saved in self._overwritten:
            tensor.copy_(saved)

    def release(self) -> None:
        self._storages.clear()


def real_type(tensor: Tensor) -> torch.dtype:
    return tensor.dtype.to_real() if tensor.is_complex() else tensor.dtype


def whole_storage(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.empty(0, dtype=dtype).set_(tensor.untyped_storage())
