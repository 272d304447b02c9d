"""Work shared between threads, with results in order and memory bounded."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from .cores import count_cores

T = TypeVar("T")
R = TypeVar("R")

_MOST_BY_DEFAULT = 8  # beyond this, the disk and the one thread that writes set the pace


def default_threads() -> int:
    return min(count_cores(), _MOST_BY_DEFAULT)


def stream_threads() -> int:
    """For the parts of a long table. Polars shares out each part's work, and more parts only take memory."""
    return min(default_threads(), 2)


def ordered_map(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Like `map`, working a few items ahead on `threads` threads."""
    if threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    ahead: deque[Future[R]] = deque()
    try:
        for item in items:
            ahead.append(pool.submit(function, item))
            if len(ahead) > 2 * threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
