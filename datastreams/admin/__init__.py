"""The operations console. Importing its pages registers them with the admin."""

from datastreams.admin import history, letters, outbox, pipelines, topics

__all__ = ["history", "letters", "outbox", "pipelines", "topics"]
