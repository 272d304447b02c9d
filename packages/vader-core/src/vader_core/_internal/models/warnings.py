"""What a fit warned of, so that its run can keep it."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Recorder(logging.Handler):
    def __init__(self, *, shows: bool) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        self._thread, self._shows = threading.get_ident(), shows

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread and record.getMessage() not in self.messages:
            self.messages.append(record.getMessage())
        if self._shows and logging.lastResort:  # which any handler turns off
            logging.lastResort.handle(record)


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    logger = logging.getLogger("vader_core")
    logger.addHandler(recorder := _Recorder(shows=not logger.hasHandlers()))
    try:
        yield recorder.messages
    finally:
        logger.removeHandler(recorder)
