"""Tests pipelines with no broker and no database."""

from datastreams.testing.driver import Driver, ParkedRecord

__all__ = ["Driver", "ParkedRecord"]
