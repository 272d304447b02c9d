"""Work shared between threads."""

from ..base.threads import default_threads, ordered_map

__all__ = ["default_threads", "ordered_map"]
