"""Shows what the commands would print. Warnings become Python's, and the rest goes to stderr."""

import sys
import time
import warnings
from enum import IntEnum

from voxwarp._errors import VoxwarpWarning

REDRAW_SECONDS = 0.1
LOG_SECONDS = 30.0


class Kind(IntEnum):
    INFORMATION = 0
    WARNING = 1
    STATUS = 2


class Console:
    def __init__(self) -> None:
        self._last_line = ""
        self._status_width = 0
        self._status_time: float | None = None

    def show(self, kind: int, text: str) -> None:
        if kind == Kind.STATUS:
            self._show_status(text)
            return
        self._redraw("")
        if kind == Kind.WARNING:
            message = text.removeprefix("warning: ").rstrip()
            warnings.warn_explicit(message, VoxwarpWarning, "voxwarp", 0)
        elif text != self._last_line:
            # A loop over pairs would otherwise name its device each time.
            self._last_line = text
            print(text, end="", file=sys.stderr, flush=True)

    def _show_status(self, text: str) -> None:
        now = time.monotonic()
        is_live = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        if not text:
            self._status_time = None
            self._redraw("")
        elif self._status_time is None:
            self._status_time = now
        elif now - self._status_time >= (REDRAW_SECONDS if is_live else LOG_SECONDS):
            self._status_time = now
            if is_live:
                self._redraw(text)
            else:
                print(text, file=sys.stderr, flush=True)

    def _redraw(self, status: str) -> None:
        if status or self._status_width:
            line = "\r" + status.ljust(self._status_width)
            print(line, end="" if status else "\r", file=sys.stderr, flush=True)
        self._status_width = len(status)


show = Console().show
