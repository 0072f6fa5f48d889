"""The deployable project: settings, and one small app per example."""
