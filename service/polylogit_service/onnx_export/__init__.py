"""A model as an ONNX file. Importing this package needs the `onnx` extra."""

from polylogit_service.onnx_export.model import export

__all__ = ["export"]
