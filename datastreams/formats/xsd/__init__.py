"""XML to and from plain Python values, by the schema as zeep has parsed it.

zeep's own conversion changes values in silence: it reads "" as None, drops a false or zero in a
choice, and turns a date that it cannot parse into None.
"""

from datastreams.formats.xsd.reading import read
from datastreams.formats.xsd.writing import write

__all__ = ["read", "write"]
