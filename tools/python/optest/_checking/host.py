"""Starts workers from a process that has imported PyTorch already.

run-op-test starts a small stand-in for each worker (framework/backend/python_host.cc), which
sends its descriptors over the host's socket. The host forks the real worker into the stand-in's
process group, and tells the stand-in how it ended.
"""

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import selectors
import signal
import socket
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from .._protocol import Message, Reply, encoded

Answerer = Callable[[Message], Message]


class Connection:
    """One worker's line to run-op-test."""

    def __init__(self, channel: int, arena: int) -> None:
        self.socket, self.arena = socket.socket(fileno=channel), arena
        self.lines = self.socket.makefile("rb")
        self.answer: Answerer | None = None

    def send(self, reply: Message) -> None:
        self.socket.sendall(encoded(reply))

    def receive(self) -> Message:
        line = self.lines.readline()
        if not line:
            raise ConnectionResetError("run-op-test has gone")
        message: Message = json.loads(line)
        return message

    def step(self, start: Starter) -> bool:
        """Answers one message, the first being the greeting. False once run-op-test has gone."""
        try:
            message = self.receive()
            try:
                if self.answer is None:
                    self.answer, reply = start(message, self)
                else:
                    reply = self.answer(message)
            except Reply as early:
                reply = early.message
            self.send(reply)
        except ConnectionError:
            return False
        return True

    def close(self) -> None:
        self.lines.close()
        self.socket.close()
        os.close(self.arena)


# Given the greeting: what answers the calls, and the reply to the greeting.
Starter = Callable[[Message, Connection], tuple[Answerer, Message]]


def fork_workers(requests: socket.socket, start: Starter) -> None:
    """Serves until the socket is closed.

    Run it on a thread that has never run PyTorch. OpenMP keeps a pool for each thread that used
    it, and a fork of such a thread would wait for ever on a pool that it does not have.
    """
    while True:
        group, descriptors, _, _ = socket.recv_fds(requests, 32, 4)
        if not descriptors:
            return
        channel, arena, printed, ending = descriptors
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python warns of any fork beside other threads.
            child = os.fork()
        if child == 0:
            requests.close()
            os.close(ending)
            become_worker(int(group), Connection(channel, arena), printed, start)
        for descriptor in (channel, arena, printed):
            os.close(descriptor)
        threading.Thread(target=report_ending, args=(child, ending), daemon=True).start()


def become_worker(group: int, connection: Connection, printed: int, start: Starter) -> NoReturn:
    try:
        os.setpgid(0, group)
        # When memory runs out, a worker is the one to go.
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        for descriptor in (connection.socket.fileno(), connection.arena):
            os.set_inheritable(descriptor, False)
        # pytest and notebooks have replaced the streams, and may turn warnings into errors.
        for descriptor in (1, 2):
            os.dup2(printed, descriptor)
        sys.stdout = sys.stderr = os.fdopen(printed, "w", 1, "utf-8", "replace")
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        faulthandler.enable(all_threads=False)
        while connection.step(start):
            pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def report_ending(child: int, ending: int) -> None:
    with contextlib.suppress(OSError), os.fdopen(ending, "wb") as stand_in:
        stand_in.write(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def serve_in_place(requests: socket.socket, start: Starter) -> None:
    """Serves as every worker itself, where a fork could not use the accelerator."""
    with selectors.DefaultSelector() as waiting, contextlib.ExitStack() as cleanup:
        cleanup.enter_context(warnings.catch_warnings())
        warnings.showwarning = print_warning
        waiting.register(requests, selectors.EVENT_READ)
        while True:
            for key, _ in waiting.select():
                if key.data is not None:
                    connection, printed = key.data
                    with standard_error_into(printed):
                        goes_on = connection.step(start)
                    if not goes_on:
                        waiting.unregister(key.fileobj)
                        connection.answer = None  # and with it, its tensors
                    continue
                _, descriptors, _, _ = socket.recv_fds(requests, 32, 4)
                if not descriptors:
                    return
                connection = Connection(*descriptors[:2])
                cleanup.callback(connection.close)
                for descriptor in descriptors[2:]:
                    cleanup.callback(os.close, descriptor)
                waiting.register(
                    connection.socket, selectors.EVENT_READ, (connection, descriptors[2])
                )


def print_warning(
    message: Any, category: Any, filename: str, lineno: int, file: Any = None, line: Any = None
) -> None:
    """To the descriptor itself, as pytest and notebooks have replaced sys.stderr."""
    with contextlib.suppress(OSError):
        os.write(
            2, warnings.formatwarning(message, category, filename, lineno).encode(errors="replace")
        )


@contextlib.contextmanager
def standard_error_into(descriptor: int) -> Iterator[None]:
    """run-op-test reads what a device's runtime says there."""
    saved = os.dup(2)
    try:
        os.dup2(descriptor, 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
