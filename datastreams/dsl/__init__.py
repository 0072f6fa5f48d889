"""Builds the graph of a pipeline. Nothing here runs or connects."""
