"""Benchmarks against real services. docs/performance.md has the method and the figures."""
