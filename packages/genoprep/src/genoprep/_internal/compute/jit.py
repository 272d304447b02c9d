"""Compiled kernels."""

from ..base.jit import kernel

__all__ = ["kernel"]
