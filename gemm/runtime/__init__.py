"""Compiling, caching and running generated code."""

from .cache import WrongResultError, load
from .compiler import Address, Code
from .job import Argument, Job

__all__ = ["Address", "Argument", "Code", "Job", "WrongResultError", "load"]
