"""Work shared between threads, with results in order and memory bounded."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

from .cores import count_cores

T = TypeVar("T")
R = TypeVar("R")

_MOST_BY_DEFAULT = 8  # beyond this, the disk and the one thread that writes set the pace


def default_threads() -> int:
    return min(count_cores(), _MOST_BY_DEFAULT)


def ahead(items: Iterator[T]) -> Generator[T]:
    """`items`, each made by a thread while the caller works on the one before."""
    if default_threads() == 1:
        yield from items
        return
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(lambda: list(islice(items, 1)))
        while ready := coming.result():
            coming = thread.submit(lambda: list(islice(items, 1)))
            yield ready.pop()


def ordered_map(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Like `map`, working a few items ahead on `threads` threads. A single item needs none."""
    items = iter(items)
    first = deque(islice(items, 2 if threads > 1 else 0))
    is_shared, items = len(first) > 1, chain((first.popleft() for _ in range(len(first))), items)
    if not is_shared:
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
