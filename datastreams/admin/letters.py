"""The pages of parked records."""

from functools import partial

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern

from datastreams import registry
from datastreams.admin.base import (
    ConsoleAdmin,
    PayloadField,
    operator,
    record_parts,
    require,
    seal,
    unseal,
)
from datastreams.admin.listing import Filters, listing
from datastreams.console import export, letters, payloads
from datastreams.console.jobs import Job, Verb
from datastreams.console.letters import BULKY, Selection
from datastreams.console.words import counted
from datastreams.errors import Reject, Unavailable
from datastreams.models import Parked

#: How many of the records behind a letter its page lists.
BEHIND = 20


class EditForm(forms.Form):
    value = PayloadField()
    edits = forms.IntegerField(widget=forms.HiddenInput)


@admin.register(Parked)
class ParkedAdmin(ConsoleAdmin):
    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("", self.index, "changelist"),
            self.route("export/", self.export, "export", "view_payload"),
            self.route("replay/", partial(self.job, verb="replay"), "replay", "replay_letter"),
            self.route("discard/", partial(self.job, verb="discard"), "discard", "discard_letter"),
            self.route("<int:id>/change/", self.letter, "change"),
            self.route("<int:id>/edit/", self.edit, "edit", "view_payload", "edit_letter"),
        ]

    def index(self, request: HttpRequest) -> HttpResponse:
        return self.page(request, "letters", "Parked records", **listing(request))

    def export(self, request: HttpRequest) -> StreamingHttpResponse:
        headers = {
            "Content-Disposition": 'attachment; filename="parked.jsonl"',
            "X-Content-Type-Options": "nosniff",
        }
        lines = export.json_lines(Filters(request).selection().rows())
        return StreamingHttpResponse(lines, content_type="application/jsonl", headers=headers)

    def _gone(self, request: HttpRequest, id: int) -> HttpResponse:
        response = self.page(request, "gone", f"Record {id}")
        response.status_code = 404
        return response

    def letter(self, request: HttpRequest, id: int) -> HttpResponse:
        if (letter := Selection(ids=[id]).rows().first()) is None:
            return self._gone(request, id)
        topic, lane = letters.topic_of(letter), letters.lane_of(letter)
        behind = lane.filter(sequence__gt=letter.sequence, state=Parked.State.HELD)
        parts = record_parts(
            topic, letter.key, letters.current_value(letter), letters.headers_of(letter)
        )
        return self.page(
            request,
            "letter",
            f"{'Dead letter' if letter.state == 'dead' else 'Parked record'} {id}",
            letter=letter,
            declared=any(each.name == letter.pipeline for each in registry.pipelines),
            record=parts,
            original=record_parts(topic, None, letter.value, ())["value"] if letter.edits else None,
            blocker=lane.filter(sequence__lt=letter.sequence, holds=True).first(),
            behind=behind[:BEHIND],
            behind_count=behind.count(),
        )

    def edit(self, request: HttpRequest, id: int) -> HttpResponse:
        if (letter := Selection(ids=[id]).rows().first()) is None:
            return self._gone(request, id)
        format = letters.topic_of(letter).value
        text = payloads.editable(format, letters.current_value(letter))
        if request.method != "POST":
            form = EditForm(initial={"value": text, "edits": letter.edits})
        elif (form := EditForm(request.POST)).is_valid():
            if "replay" in request.POST:
                require(request, "replay_letter")
            letter.edits = form.cleaned_data["edits"]  # The version that the operator saw.
            # A browser makes all line ends alike; keep the kind that the value had.
            value = form.cleaned_data["value"].replace("\n", "\r\n" if "\r\n" in text else "\n")
            try:
                letters.edit(letter, value, operator(request))
            except (Reject, Unavailable) as error:
                form.add_error("value", str(error))
            else:
                if "replay" in request.POST:
                    return self._start(request, Job.plan("replay", Selection(ids=[id])))
                messages.success(request, "Saved the edit. It takes effect when you replay.")
                return redirect(self.url("parked_change", id))
        parent = (f"Dead letter {id}", self.url("parked_change", id))
        context = {"parent": parent, "letter": letter, "form": form, "format": str(format)}
        return self.page(request, "edit", f"Edit dead letter {id}", **context)

    def job(self, request: HttpRequest, verb: Verb) -> HttpResponse:
        if "job" in request.POST:
            job = unseal(request.POST["job"], Job)
            require(request, f"{job.verb}_letter")
            job.out_of_order |= "out_of_order" in request.POST
            return self._advance(request, job)
        if request.method != "POST":
            return self._confirm(request, Job.plan(verb, Filters(request).selection()))
        try:
            ids = [int(id) for id in request.POST.getlist("id")]
        except ValueError:
            raise BadRequest("An id is a number.") from None
        return self._start(request, Job.plan(verb, Selection(ids=ids)))

    def _start(self, request: HttpRequest, job: Job) -> HttpResponse:
        """Letters that were picked one by one are replayed at once, if order allows."""
        if job.verb == "replay" and job.in_order and not job.overtaken:
            return self._advance(request, job)
        return self._confirm(request, job)

    def _confirm(self, request: HttpRequest, job: Job) -> HttpResponse:
        overtaken = sum(job.overtaken.values())
        context = {
            "job": job,
            "sealed": seal(job),
            "total": job.counts.total(),
            "overtaken": overtaken,
            "picked": job.selection.rows().defer(*BULKY).order_by("id")
            if job.selection.ids
            else (),
        }
        return self.page(request, "confirm", f"{job.verb.capitalize()}?", **context)

    def _advance(self, request: HttpRequest, job: Job) -> HttpResponse:
        job.begin(operator(request))
        if job.advance():
            context = {"job": job, "sealed": seal(job), "total": job.counts.total()}
            return self.page(request, "progress", f"{job.verb.capitalize()}ing", **context)
        query: dict[str, object] = {"pipeline": [*job.counts]} if len(job.counts) == 1 else {}
        if job.verb == "replay" and job.done:
            query["replayed"] = job.done
        else:
            messages.success(request, f"{job.verb.capitalize()}ed {counted(job.done, 'record')}.")
        return redirect(self.url("parked_changelist", **query))
