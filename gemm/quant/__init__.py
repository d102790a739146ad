"""Output stages, rounding rules and epilogue steps, as values."""

from .stages import ROUNDINGS, Accumulate, Dequantize, Requantize, Stage, stage_from_keywords

__all__ = ["ROUNDINGS", "Accumulate", "Dequantize", "Requantize", "Stage", "stage_from_keywords"]
