"""Where records leave Kafka."""

from datastreams.sinks.base import BatchSink, DatabaseSink, FunctionSink, Sink

__all__ = ["BatchSink", "DatabaseSink", "FunctionSink", "Sink"]
