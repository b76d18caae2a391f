"""The TensorRT provider."""
