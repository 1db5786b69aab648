"""Runs run-op-test with this process as its host, so that PyTorch is imported only once."""

from __future__ import annotations

import contextlib
import random
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from .._devices.choice import ACCELERATORS, current_devices_kept
from .host import fork_workers, serve_in_place
from .workers import Source


def run_hosted(
    program: str, arguments: Sequence[str], source: Source | None = None
) -> tuple[int, str]:
    """The exit code of `run-op-test ARGUMENTS`, and all that it printed."""
    start = (source or Source()).start
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with ours, tempfile.TemporaryFile() as printed:
        with theirs:
            process = subprocess.Popen(
                [program, *arguments, "--python", sys.executable, "--host", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
                pass_fds=[theirs.fileno()],
            )
        try:
            if has_accelerator():
                with random_states_kept(), current_devices_kept():
                    serve_in_place(ours, start)
            else:
                forker = threading.Thread(target=fork_workers, args=(ours, start), daemon=True)
                forker.start()
                forker.join()
            process.wait()
        finally:
            process.kill()
            process.wait()
        printed.seek(0)
        return process.returncode, printed.read().decode(errors="replace")


def has_accelerator() -> bool:
    """Neither its runtime nor the threads that autograd starts for it survive a fork."""
    modules = (getattr(torch, name, None) for name in ACCELERATORS)
    return any(module is not None and module.device_count() > 0 for module in modules)


@contextlib.contextmanager
def random_states_kept() -> Iterator[None]:
    """Workers seed the generators, which are then the caller's own."""
    states = torch.get_rng_state(), np.random.get_state(), random.getstate()
    try:
        yield
    finally:
        torch.set_rng_state(states[0])
        np.random.set_state(states[1])
        random.setstate(states[2])
