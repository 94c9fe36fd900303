"""The Anthropic SDK: a traced client for your own loop, a ready loop, and reflection."""

from ._loop import Loop, reflector, tool
from ._trace import traced

__all__ = ["Loop", "reflector", "tool", "traced"]
