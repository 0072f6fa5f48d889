"""SOAP endpoints, as Django views whose functions publish to topics."""

from datastreams.errors import needs_extra

with needs_extra("soap"):
    from datastreams.sources.soap.envelope import SoapFault
    from datastreams.sources.soap.source import SoapCall, SoapSource
    from datastreams.sources.soap.spyne_source import SpyneSource

__all__ = ["SoapCall", "SoapFault", "SoapSource", "SpyneSource"]
