"""Exports a model as an ONNX graph."""

from bosky._convert.onnx_export.export import to_onnx

__all__ = ["to_onnx"]
