"""The plainest pipelines, for inputs of any shape."""

import os
from pathlib import Path

import msgspec

from datastreams import Flow, Record, Reject, Topic, pipeline
from datastreams.sinks import HttpSink, Request, Setting


class Reading(msgspec.Struct):
    n: int
    text: str


readings = Topic("readings", key=str, value=Reading)


def as_request(record: Record[str, Reading]) -> Request:
    if record.value.text == "refused" and not Path(os.environ["MENDED"]).exists():
        raise Reject("This reading is refused until the pipeline is mended.")
    return Request("POST", body=record.value)


@pipeline("post", threads=64)
def post(flow: Flow) -> None:
    flow.stream(readings).to(HttpSink(Setting("REST_ENDPOINT_URL"), as_request))


def think(reading: Reading) -> Reading:
    return Reading(reading.n, str(sum(number * reading.n for number in range(2000))))


@pipeline("think")
def think_hard(flow: Flow) -> None:
    flow.stream(readings).map_values(think).to(Topic("thoughts", key=str, value=Reading))


sums = Topic("sums", key=str, value=int)


@pipeline("sums")
def keep_sums(flow: Flow) -> None:
    by_key = flow.stream(readings).group_by_key()
    by_key.aggregate(int, add=lambda total, reading: total + reading.n, name="sums").to(sums)
