"""Gives each node to a provider, and writes the plan."""
