"""A model as an ONNX file. Importing this package needs the `onnx` extra."""

from polylogit.formats.onnx.printer import export

__all__ = ["export"]
