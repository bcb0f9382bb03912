"""Shows the progress of long calls, on a terminal or in a notebook."""

import contextlib
import os
import sys
import time

_DELAY_SECONDS = 2.0
_REDRAW_SECONDS = 0.25
_BAR_WIDTH = 24

_is_enabled = os.environ.get("SHARDFRAME_PROGRESS") != "0"


def set_progress(enabled: bool) -> None:
    """Sets whether a call that has run for two seconds shows its progress, on a terminal or in a notebook.

    By default it does, unless the environment has `SHARDFRAME_PROGRESS=0`.
    """
    global _is_enabled
    _is_enabled = enabled


class Line:
    """One line of standard error, which is drawn over and over, and is gone when the call ends."""

    def __init__(self, activity: str, unit: str) -> None:
        self._activity, self._unit = activity, unit
        self._start = time.monotonic()
        self._next_draw = self._start + _DELAY_SECONDS
        self._width = 0

    def show(self, done: int, total: int) -> None:
        """`total` is zero if it is not known."""
        now = time.monotonic()
        if now < self._next_draw:
            return
        self._next_draw = now + _REDRAW_SECONDS
        amount = f"{done / 2**20:,.0f} MiB" if self._unit == "bytes" else f"{done:,} {self._unit}"
        if total:
            share = min(done / total, 1.0)
            amount = f"[{'#' * round(share * _BAR_WIDTH):-<{_BAR_WIDTH}}] {share:4.0%} of {total / 2**20:,.0f} MiB"
        text = f"{self._activity} {amount}, {now - self._start:.0f} s"
        _draw(f"\r{text:{self._width}}")
        self._width = max(self._width, len(text))

    def clear(self) -> None:
        if self._width:
            _draw(f"\r{'':{self._width}}\r")
            self._width = 0


def start(activity: str, unit: str) -> Line | None:
    """Returns a line if somebody is there to see it."""
    with contextlib.suppress(AttributeError, ValueError):
        if _is_enabled and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            return Line(activity, unit)
    return None


def _draw(text: str) -> None:
    # A terminal that has gone away is no reason to stop the work.
    with contextlib.suppress(OSError, ValueError):
        print(text, end="", file=sys.stderr, flush=True)
