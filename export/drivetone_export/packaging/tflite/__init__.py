"""ONNX files to TFLite files with the same weights."""
