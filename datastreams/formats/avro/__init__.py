"""Avro, with no header or in Confluent's wire format. fastavro is imported on first use."""

from datastreams.formats.avro.format import Avro, ConfluentAvro

__all__ = ["Avro", "ConfluentAvro"]
