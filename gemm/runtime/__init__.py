"""Compiling, caching and running generated code."""

from .cache import WrongResultError, load
from .compiler import Address, Code
from .invocation import Argument, Invocation
from .pool import Workers
from .team import Team

__all__ = ["Address", "Argument", "Code", "Invocation", "Team", "Workers", "WrongResultError", "load"]
