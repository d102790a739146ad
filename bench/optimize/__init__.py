"""Whole models in ONNX Runtime, before and after `gemmtune optimize`."""
