"""Run tasks on threads, with ordered results and bounded memory."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

_MAX_DEFAULT_THREAD_COUNT = 4


def get_default_thread_count() -> int:
    """Return the number of cores available to this process, at most 4."""
    return min(os.process_cpu_count() or 1, _MAX_DEFAULT_THREAD_COUNT)


class WorkerPool(ThreadPoolExecutor):
    """Share threads among all stages of a run, and cancel pending tasks on exit."""

    def __init__(self, thread_count: int) -> None:
        super().__init__(thread_count)
        self.thread_count = thread_count

    def __exit__(self, *_: object) -> None:
        self.shutdown(cancel_futures=True)

    def map_ordered[Item, Result](
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        max_pending: int | None = None,
    ) -> Iterator[Result]:
        """Yield `function(item)` in input order, reading `thread_count` items ahead.

        `max_pending` replaces that number. Unlike `Executor.map`, consume no item
        before the first result is requested.
        """
        yield from self.map(function, items, buffersize=max_pending or self.thread_count)
