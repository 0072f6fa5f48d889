"""What the list of parked records shows for a request's filters."""

from typing import Any

from django import forms
from django.core.exceptions import BadRequest
from django.db.models import Count, Max, Min
from django.http import HttpRequest

from datastreams import registry
from datastreams.admin.base import may, require
from datastreams.console import payloads
from datastreams.console.catalog import Entry, catalog
from datastreams.console.letters import BULKY, Selection
from datastreams.console.reports import PARKED
from datastreams.models import Parked

PAGE, GROUPS, KEY_LENGTH = 50, 20, 80

type Group = dict[str, Any]


class Filters(forms.Form):
    pipeline = forms.CharField(required=False)
    state = forms.ChoiceField(required=False, choices=[(state, state) for state in PARKED])
    step = forms.CharField(required=False, strip=False, empty_value=None)
    cause = forms.CharField(required=False, strip=False, empty_value=None)
    q = forms.CharField(required=False, max_length=1000)
    before = forms.IntegerField(required=False)
    replayed = forms.IntegerField(required=False, min_value=0)

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.GET)
        if not self.is_valid():
            raise BadRequest(self.errors.as_text())
        if self.cleaned_data["q"]:
            require(request, "view_payload")  # A search would tell what the payloads hold.

    def selection(self, **changes: Any) -> Selection:
        given = {name: self.cleaned_data[name] for name in ("pipeline", "state", "step", "cause")}
        return Selection(**given | {"search": self.cleaned_data["q"]} | changes)


def _causes(groups: list[Group], with_errors: bool) -> list[Group]:
    failed = [group for group in groups if group["state"] != Parked.State.HELD]
    largest = sorted(failed, key=lambda group: (group["state"], -group["count"]))[:GROUPS]
    examples = Parked.objects.filter(id__in=[group["last"] for group in largest if with_errors])
    errors = dict(examples.values_list("id", "error"))
    return [group | {"error": errors.get(group["last"], "")} for group in largest]


def _rows(chosen: Selection, groups: list[Group], before: int | None) -> list[Parked]:
    if not groups:
        return []
    span = min(group["first"] for group in groups), max(group["last"] for group in groups)
    rows = chosen.rows().filter(id__range=span).defer(*BULKY).order_by("-id")
    return list((rows.filter(id__lt=before) if before else rows)[: PAGE + 1])


def listing(request: HttpRequest) -> dict[str, Any]:
    filters = Filters(request)
    chosen, replayed = filters.selection(), filters.cleaned_data["replayed"]
    # One pass over the table gives the tabs, the causes, and the ids between which to list.
    summary = filters.selection(state="").rows().values("pipeline", "state", "step", "cause")
    figures = {"count": Count("*"), "first": Min("id"), "last": Max("id"), "at": Max("failed_at")}
    groups: list[Group] = [dict(group) for group in summary.annotate(**figures)]
    counts = {state: sum(g["count"] for g in groups if g["state"] == state) for state in PARKED}
    groups = [group for group in groups if chosen.state in ("", group["state"])]
    rows = _rows(chosen, groups, filters.cleaned_data["before"])
    topics = catalog()

    def key(row: Parked) -> payloads.Shown | None:
        topic = topics.get(row.topic) or Entry(row.topic)
        return payloads.show(topic.key, row.key, KEY_LENGTH, indent=0)

    return {
        "chosen": chosen,
        "counts": counts,
        "everything": sum(counts.values()),
        "matching": sum(group["count"] for group in groups),
        "causes": _causes(groups, may(request, "view_payload")),
        "rows": [(row, key(row)) for row in rows[:PAGE]],
        "older": rows[PAGE - 1].id if rows[PAGE:] else None,
        "names": sorted({p.name for p in registry.pipelines} | {g["pipeline"] for g in groups}),
        "replayed": replayed,
        "tried": max(0, (replayed or 0) - counts["retrying"]),
    }
