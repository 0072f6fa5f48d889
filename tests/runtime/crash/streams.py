from django.conf import settings

from datastreams import Topic, pipeline
from datastreams.sinks import HttpSink
from datastreams.sinks.base import DatabaseFunction
from tests.runtime.crash.models import Line

calls = Topic("calls", value=str, partitions=1)
lines = Topic("lines", value=str)
copies = Topic("copies", value=str)


@pipeline("calls")
def call(flow):
    flow.stream(calls).to(HttpSink(settings.REST_ENDPOINT_URL, timeout=120))


@pipeline("lines")
def store(flow):
    flow.stream(lines).to(copies)
    flow.stream(copies).to(DatabaseFunction(lambda line: Line.objects.create(value=line.value)))
