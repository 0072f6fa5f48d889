"""Turns the search form of a topic's page into a page of records."""

from typing import Any

import msgspec
from django import forms

from datastreams.console import browse, payloads
from datastreams.console.catalog import Entry
from datastreams.console.extents import TIMEOUT, Extent
from datastreams.console.times import parse_time
from datastreams.errors import Reject
from datastreams.kafka import cluster

KEY_LENGTH, VALUE_LENGTH = 80, 300


class BrowseForm(forms.Form):
    """With no offset and no time, it lists the newest records first."""

    key = forms.CharField(required=False, strip=False, max_length=10_000)
    partition = forms.IntegerField(required=False, min_value=0)
    offset = forms.IntegerField(required=False, min_value=0)
    time = forms.CharField(required=False)
    #: What earlier pages left: JSON, from a partition to its first and end offsets.
    rest = forms.CharField(required=False)

    def _chosen(self, topic: str, extent: Extent) -> dict[int, range]:
        partition, offset, time = (self.cleaned_data[n] for n in ("partition", "offset", "time"))
        kept = dict(enumerate(extent.partitions))
        if partition is not None:
            if partition not in kept:
                raise Reject(f"The topic has partitions 0 to {len(kept) - 1}.")
            kept = {partition: kept[partition]}
        if offset is not None and time:
            raise Reject("Give an offset or a time, not both.")
        starts = dict.fromkeys(kept, offset or 0)
        if time:
            starts = cluster.offsets(topic, kept, int(parse_time(time).timestamp() * 1000), TIMEOUT)
        return {
            number: range(max(stretch.start, starts[number]), stretch.stop)
            for number, stretch in kept.items()
            if starts[number] >= 0
        }

    def _left(self, chosen: dict[int, range]) -> dict[int, range]:
        if not self.cleaned_data["rest"]:
            return chosen
        try:
            rest = msgspec.json.decode(self.cleaned_data["rest"], type=dict[int, tuple[int, int]])
        except msgspec.DecodeError:
            raise Reject("This link is broken: search again.") from None
        return {
            number: range(max(start, chosen[number].start), min(stop, chosen[number].stop))
            for number, (start, stop) in rest.items()
            if number in chosen
        }

    def results(self, topic: Entry, extent: Extent) -> dict[str, Any]:
        """Raises `Reject` and `Unavailable`."""
        key = self.cleaned_data["key"]
        backward = self.cleaned_data["offset"] is None and not self.cleaned_data["time"]
        test = payloads.key_test(topic.key, key) if key else None
        chosen = self._chosen(topic.name, extent)
        budget = browse.SEARCH_BUDGET if key and self.cleaned_data["rest"] else browse.BUDGET
        left = self._left(chosen)
        page = browse.page(topic.name, left, backward=backward, key_test=test, budget=budget)
        total = sum(map(len, chosen.values()))
        rest = {number: (left.start, left.stop) for number, left in page.rest.items()}
        return {
            "records": [
                (
                    record,
                    payloads.show(topic.key, record.key, KEY_LENGTH, indent=0),
                    record.size <= browse.PREVIEWED
                    and payloads.show(topic.value, record.value, VALUE_LENGTH, indent=0),
                )
                for record in page.records
            ],
            "browsed": True,
            "backward": backward,
            "rest": msgspec.json.encode(rest).decode() if rest else "",
            "total": total,
            "scanned": total - sum(map(len, page.rest.values())),
            "wanted": browse.PAGE,
        }
