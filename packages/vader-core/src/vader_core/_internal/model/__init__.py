"""The VADEr network. Needs only torch, numpy and safetensors."""

from .hybrid import Hybrid
from .network import Vader

__all__ = ["Hybrid", "Vader"]
