"""Normalize, Erase and SequenceRearrange for spokert, in the ONNX domain `preprocess`."""

from importlib.resources import files
from pathlib import Path

LIBRARY = Path(str(files(__name__) / "libspokert_preprocess.so"))
"""The plugin, for `register_custom_ops_library` and for C programs."""
