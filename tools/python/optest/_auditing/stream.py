"""The records that run-op-test reads. framework/audit/call_stream.h describes them."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import socket
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from .._checking.values import as_stored, type_name
from .._protocol import Message
from .._tensors import Array


@dataclass
class Snapshot:
    spec: Message
    bits: Array

    @staticmethod
    def of(name: str, tensor: Tensor) -> Snapshot:
        """NumPy gathers the elements, since PyTorch's own copy is among the kernels under test."""
        stored = as_stored(tensor.detach())
        host = stored.resolve_neg().cpu()
        size = host.element_size()
        bits = np.empty(host.shape, f"u{size}")
        if bits.size:
            last = sum((n - 1) * stride for n, stride in zip(host.shape, host.stride()))
            memory = (ctypes.c_byte * ((last + 1) * size)).from_address(host.data_ptr())
            strides = [stride * size for stride in host.stride()]
            bits[...] = np.ndarray(host.shape, bits.dtype, memory, 0, strides)
        spec = {"name": name, "dtype": type_name(stored.dtype), "shape": list(stored.shape)}
        return Snapshot({**spec, "strides": list(stored.stride())}, bits)


class Stream:
    """If run-op-test goes away, the model runs on without it."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.unsent = bytearray()
        self.lock = threading.Lock()  # each device has a thread for its backward pass
        self.is_open = True
        os.register_at_fork(after_in_child=self.leave_to_parent)

    def leave_to_parent(self) -> None:
        """For a forked process, such as a data loader's."""
        self.is_open = False
        self.connection.close()

    def send(self, record: Message, tensors: Sequence[Snapshot] = (), now: bool = False) -> None:
        with self.lock:
            text = json.dumps(record, ensure_ascii=False) + "\n"
            self.unsent += text.encode(errors="replace")
            if now or tensors or len(self.unsent) > 4096:
                self.flush(tensors)

    def flush(self, tensors: Sequence[Snapshot] = ()) -> None:
        try:
            self.connection.sendall(self.unsent)
            for tensor in tensors:
                self.connection.sendall(tensor.bits.reshape(-1).data)
        except OSError:
            self.is_open = False
        self.unsent.clear()

    def close(self, error: str = "") -> None:
        """`error` says why the model did not run to its end."""
        if self.is_open:
            self.send({"kind": "end", "error": error}, now=True)
            with contextlib.suppress(OSError):
                self.connection.shutdown(socket.SHUT_WR)
        self.is_open = False
