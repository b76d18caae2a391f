"""The graph, its types, and the tools with which every stage reads and extends it."""
