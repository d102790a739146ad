"""Holds the rows of gemm.spec.families against the models that transformers builds."""
