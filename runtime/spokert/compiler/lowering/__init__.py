"""Rules that express an operator in simpler ones. Importing a module registers its rules."""

from spokert.compiler.lowering import normalization, simple, windows  # noqa: F401
from spokert.compiler.lowering.rules import apply_rule

__all__ = ["apply_rule"]
