"""Rewrites that make a graph faster: channels-last layout, and fused layers."""

from collections.abc import Sequence

from spokert.compiler.ir.builder import Builder
from spokert.compiler.ir.graph import Graph
from spokert.compiler.ir.traversal import drop_unused
from spokert.compiler.optimize import (
    activations,
    affine,
    attention,
    integers,
    layers,
    normalization,
    reshapes,
    transposes,
)
from spokert.compiler.optimize.editor import Editor, Rule
from spokert.compiler.optimize.layout import layout_rules
from spokert.providers.protocol import Provider


def optimize(graph: Graph, providers: Sequence[Provider]) -> Graph:
    """Each rewrite is kept only if the provider of the nodes that it replaces accepts it."""
    # An operator must be recognised whole before a layer takes its first Mul or Add for its own.
    sweeps: Sequence[Sequence[Rule]] = (
        (*reshapes.RULES, *layout_rules(graph)),
        (*activations.RULES, *normalization.RULES, *attention.RULES, *affine.MERGING_RULES),
        (*affine.FOLDING_RULES, *integers.RULES, *layers.RULES, *transposes.FINAL_RULES),
    )
    builder, nodes = Builder(graph), graph.nodes
    for rules in sweeps:
        nodes = Editor(builder, providers, rules).sweep(nodes, graph.outputs)
    return drop_unused(builder.finish(nodes))
