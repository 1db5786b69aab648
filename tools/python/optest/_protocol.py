"""The worker's side of the messages that framework/backend/session.h describes."""

from __future__ import annotations

import json
import sys
import traceback
from typing import Any

Message = dict[str, Any]

CHANNEL = 3
ARENA = 4


class Reply(Exception):
    """Ends a call early, with a status other than "ok"."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.message: Message = {"status": status, "message": message}


def explain(error: BaseException) -> str:
    """The exception on the first line, then the last of the user's own frames."""
    summary = "".join(traceback.format_exception_only(type(error), error)).strip()
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith("<")
    ]
    return "\n".join([summary[:2000], "".join(traceback.format_list(frames[-6:]))]).rstrip()


def load_failure(what: str, error: BaseException) -> Reply:
    message = f"can't load {what}: {explain(error)}"
    if isinstance(error, ImportError):
        message += f"\ninstall it for {sys.executable}, or choose another with --python"
    return Reply("invalid", message)


def encoded(reply: Message) -> bytes:
    line = json.dumps({"status": "ok", **reply}, ensure_ascii=False) + "\n"
    return line.encode(errors="replace")
