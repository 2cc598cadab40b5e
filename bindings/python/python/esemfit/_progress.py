"""The display of a long task's progress."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from ._errors import ArgumentError

ProgressCallback: TypeAlias = Callable[[str, int, int], object]
"""A function of the task's name, the completed count and the total count."""

_BAR_WIDTH = 30
_AUTOMATIC_DELAY_SECONDS = 0.5


class _ProgressBar:
    """One line on standard error, which is redrawn in place after `delay_seconds`."""

    def __init__(self, delay_seconds: float) -> None:
        self._start_time = time.monotonic() + delay_seconds
        self._line_length = 0

    def draw(self, task: str, done: int, total: int) -> None:
        if time.monotonic() >= self._start_time:
            bar = "#" * (_BAR_WIDTH * done // max(total, done, 1))
            line = f"{task} [{bar:{_BAR_WIDTH}}] {done}/{total}".ljust(self._line_length)
            self._line_length = len(line)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._line_length > 0:
            print(f"\r{'':{self._line_length}}\r", end="", file=sys.stderr, flush=True)


@contextmanager
def track_progress(progress: object) -> Iterator[ProgressCallback | None]:
    """Yield the callback that the option `progress` selects, and erase any bar afterwards."""
    if callable(progress):
        yield progress
    elif progress is not None and not isinstance(progress, bool):
        raise ArgumentError(f"`progress`: expected True, False, None or a function, got {progress!r}")
    elif progress or (progress is None and _is_interactive()):
        bar = _ProgressBar(0 if progress else _AUTOMATIC_DELAY_SECONDS)
        try:
            yield bar.draw
        finally:
            bar.clear()
    else:
        yield None


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())
