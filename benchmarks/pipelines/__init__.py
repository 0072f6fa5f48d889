"""A Django app for pipelines that no example has. `Run.start(pipelines=...)` picks the module."""
