"""The ingestion of the quotes example, without its bars."""

from datastreams import Flow, pipeline
from datastreams.ingestion import ingest
from sourcesink.quotes.streams import quote_events, quoted_at, quotes


@pipeline("avro")
def avro(flow: Flow) -> None:
    ingest(flow, quotes, time=quoted_at).to(quote_events)
