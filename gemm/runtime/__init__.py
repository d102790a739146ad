"""Compiling, caching and running generated code."""

from .cache import WrongResultError, load
from .compiler import Code
from .job import Argument, Job

__all__ = ["Argument", "Code", "Job", "WrongResultError", "load"]
