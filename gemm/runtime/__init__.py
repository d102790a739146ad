"""Compiling, caching and running generated code."""

from .cache import WrongResultError, load
from .compiler import Address, Code
from .job import Argument, Job
from .pool import Workers
from .probe import read_loops
from .team import Team

__all__ = ["Address", "Argument", "Code", "Job", "Team", "Workers", "WrongResultError", "load", "read_loops"]
