"""Whole calls on a simulated Arm core. `python -m bench.arm --help` says how."""
