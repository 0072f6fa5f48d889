"""Where records leave Kafka."""

from datastreams.sinks.base import BatchSink, DatabaseFunction, DatabaseSink, FunctionSink, Sink
from datastreams.sinks.file import FileSink
from datastreams.sinks.http import HttpBatchSink, HttpSink
from datastreams.sinks.http_auth import Auth, Basic, Bearer, OAuth2
from datastreams.sinks.http_request import Request
from datastreams.sinks.model import ModelSink
from datastreams.sinks.search import SearchSink
from datastreams.sinks.setting import Setting
from datastreams.sinks.soap import SoapRequest, SoapSink, UsernameToken

__all__ = [
    "Auth",
    "Basic",
    "BatchSink",
    "Bearer",
    "DatabaseFunction",
    "DatabaseSink",
    "FileSink",
    "FunctionSink",
    "HttpBatchSink",
    "HttpSink",
    "ModelSink",
    "OAuth2",
    "Request",
    "SearchSink",
    "Setting",
    "Sink",
    "SoapRequest",
    "SoapSink",
    "UsernameToken",
]
