"""The fault test. docs/reliability.md gives its method; `python -m tests.faults` runs it."""
