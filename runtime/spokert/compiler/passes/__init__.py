"""Simplifies a graph, and rewrites it until the providers accept every node."""
