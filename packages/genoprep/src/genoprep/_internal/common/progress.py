"""Progress bars, drawn on standard error when it is a terminal and the work takes a while."""

from typing import Any


def progress(description: str, *, total: float | None = None, unit: str = "it", show: bool = True) -> Any:
    """A tqdm bar: use it as a context manager and call `update`."""
    from tqdm import tqdm

    return tqdm(
        desc=description,
        total=total,
        unit=f" {unit}",
        unit_scale=True,
        delay=0.5,
        leave=False,
        disable=None if show else True,
    )
