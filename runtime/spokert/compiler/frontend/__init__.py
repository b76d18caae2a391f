"""Reads an ONNX model into a checked graph."""
