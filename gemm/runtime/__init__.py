"""Compiling, caching and running generated code."""

from .cache import WrongResultError, load
from .compiler import Address, Code
from .job import Argument, Job
from .probe import read_loops

__all__ = ["Address", "Argument", "Code", "Job", "WrongResultError", "load", "read_loops"]
