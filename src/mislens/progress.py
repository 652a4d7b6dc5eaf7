"""Log to standard error and, on a terminal, display the progress of a long job."""

import logging
import math
import sys
import threading
import time
from collections.abc import Collection, Iterator
from typing import Any

_INITIAL_DELAY_SECONDS = 1.0
_STATUS_FORMAT = "mislens: {desc}"
_COUNTER_FORMAT = "mislens: {n:,} of {total:,} {desc}, {remaining} left"


class _Display:
    """Hold the state of the process's one progress line."""

    start_time = math.inf  # when drawing may begin; never, unless a command runs on a terminal
    bar: Any = None


class _LogHandler(logging.StreamHandler[Any]):
    def emit(self, record: logging.LogRecord) -> None:
        clear_progress()
        super().emit(record)


def configure_logging() -> logging.Logger:
    """Send the package's log to standard error, and enable progress if that is a terminal."""
    logger, handler = logging.getLogger("mislens"), _LogHandler()
    handler.setFormatter(logging.Formatter("mislens: %(message)s"))
    logger.setLevel(logging.INFO)
    logger.handlers, logger.propagate = [handler], False
    if sys.stderr.isatty():
        _Display.start_time = time.monotonic() + _INITIAL_DELAY_SECONDS
    return logger


def show_progress(text: str) -> None:
    """Display `text` as the progress of a job of unknown size."""
    _update_bar(_STATUS_FORMAT, text)


def track_progress[Item](items: Collection[Item], description: str) -> Iterator[Item]:
    """Yield `items`, and display how many are complete and the estimated time remaining."""
    clear_progress()
    for completed_count, item in enumerate(items):
        _update_bar(_COUNTER_FORMAT, description, completed_count, len(items))
        yield item
    clear_progress()


def clear_progress() -> None:
    """Erase the progress line, if one is displayed."""
    if _Display.bar is not None:
        _Display.bar.close()
        _Display.bar = None


def _update_bar(bar_format: str, text: str, count: int = 0, total: int | None = None) -> None:
    if (bar := _Display.bar) is not None:
        bar.bar_format, bar.desc, bar.total = bar_format, text, total
        bar.update(count - bar.n)
    elif time.monotonic() >= _Display.start_time:
        # Deferred, so that short runs and runs without a terminal never import it.
        from tqdm import tqdm

        tqdm.set_lock(threading.RLock())  # the default lock starts a multiprocessing helper
        _Display.bar = tqdm(
            desc=text, initial=count, total=total, bar_format=bar_format, leave=False, miniters=0
        )
