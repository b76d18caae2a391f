"""Rules that express an operator in simpler ones. Importing a module registers its rules."""

from spokert.compiler.lowering import (  # noqa: F401
    attention,
    einsum,
    microsoft,
    ml,
    narrow,
    normalization,
    quantized,
    recurrent,
    scan,
    sequences,
    simple,
    windows,
)
from spokert.compiler.lowering.rules import Target, apply_rule

__all__ = ["Target", "apply_rule"]
