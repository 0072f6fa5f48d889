from datastreams import Flow, pipeline
from datastreams.sinks import HttpSink, SearchSink, Setting
from sourcesink.flights.streams import flights


@pipeline("index")
def index(flow: Flow) -> None:
    flow.stream(flights).to(SearchSink(Setting("SEARCH_URL"), flights.name))


@pipeline("limited")
def limited(flow: Flow) -> None:
    flow.stream(flights).to(HttpSink(Setting("REST_ENDPOINT_URL")), rate=50)
