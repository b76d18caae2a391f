"""A small ONNX runtime with execution providers and onnxruntime's Python API."""

from spokert._native import VERSION
from spokert.dlpack import DeviceTensor
from spokert.errors import (
    ExecutionError,
    FallbackWarning,
    InvalidArgumentError,
    InvalidModelError,
    InvalidPlanError,
    ProviderUnavailableError,
    SpokertError,
    UnsupportedOperatorError,
)
from spokert.interface import ModelMetadata, NodeArg
from spokert.locations import get_cmake_dir, get_include
from spokert.logs import set_default_logger_severity
from spokert.options import GraphOptimizationLevel, SessionOptions
from spokert.providers.registry import get_available_providers
from spokert.session import InferenceSession

# Not from the package metadata: each variant's distribution has another name.
__version__ = VERSION

__all__ = [
    "DeviceTensor",
    "ExecutionError",
    "FallbackWarning",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgumentError",
    "InvalidModelError",
    "InvalidPlanError",
    "ModelMetadata",
    "NodeArg",
    "ProviderUnavailableError",
    "SessionOptions",
    "SpokertError",
    "UnsupportedOperatorError",
    "__version__",
    "get_available_providers",
    "get_cmake_dir",
    "get_include",
    "set_default_logger_severity",
]
