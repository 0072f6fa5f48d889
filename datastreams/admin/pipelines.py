"""The overview, and the pages of a pipeline and a source."""

from datetime import datetime
from typing import Any

from django.contrib import admin, messages
from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.shortcuts import redirect
from django.urls import URLPattern

from datastreams import registry
from datastreams.admin.base import ConsoleAdmin, operator, seal, unseal
from datastreams.admin.charts import charts
from datastreams.admin.drawing import draw
from datastreams.console import pausing, reset
from datastreams.console.letters import Selection
from datastreams.console.picture import boxes
from datastreams.console.reports import TROUBLE, PipelineReport
from datastreams.console.status import status
from datastreams.console.stores import look_up
from datastreams.errors import DefinitionError, Reject, Unavailable
from datastreams.models import history
from datastreams.runtime.lookup import find_store


def _last_errors(report: PipelineReport) -> list[dict[str, Any]]:
    """Return the latest of each kind, newest first."""
    errors = [
        error for stage in report.stages for each in stage.details("errors") for error in each
    ]
    latest: dict[tuple[str, str], dict[str, Any]] = {}
    for error in sorted(errors, key=lambda error: error["at"], reverse=True):
        at = datetime.fromisoformat(error["at"])
        latest.setdefault((error["step"], error["cause"]), error | {"at": at})
    return list(latest.values())


@admin.register(history.Pipeline)
class PipelineAdmin(ConsoleAdmin):
    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("", self.overview, "changelist"),
            self.route("source/<name>/status/", self.source, "source"),
            self.route("<name>/", self.pipeline, "change"),
            self.route("<name>/store/<store>/key/", self.store, "store", "view_payload"),
            self.route("<name>/pause/", self.pause, "pause", "pause_pipeline"),
            self.route("<name>/reset/", self.reset, "reset", "reset_pipeline"),
        ]

    def overview(self, request: HttpRequest) -> HttpResponse:
        found = status()
        sources = found.sources + found.troubled_chores
        drawn = charts([each.name for each in found.pipelines] + [each.name for each in sources])
        return self.page(
            request,
            "overview",
            "Pipelines",
            status=found,
            pipelines=[(each, drawn[each.name]) for each in found.pipelines],
            sources=[(each, drawn[each.name]) for each in sources],
            stopped=sum(each.state in TROUBLE for each in found.pipelines),
            stopped_sources=sum(each.state in TROUBLE for each in sources),
            dead=found.dead_letters,
            behind=sum(each.far_behind and each.state not in TROUBLE for each in found.pipelines),
        )

    def pipeline(self, request: HttpRequest, name: str) -> HttpResponse:
        declared = registry.find_pipeline(name)
        found = status([declared])
        [report] = found.pipelines
        stores = [store for each in report.stages for store in each.stage.stores]
        steps = Selection(pipeline=name, state="dead").rows().values_list("position__stage", "step")
        dead = {(stage, step): count for stage, step, count in steps.annotate(Count("id"))}
        return self.page(
            request,
            "pipeline",
            name,
            status=found,
            pipeline=report,
            charts=charts([name])[name],
            drawing=report.stages and draw(boxes(declared), report, found.sources, dead),
            stores=stores,
            readable=[store.name for store in stores if store.view],
            errors=_last_errors(report),
            expired=sum(each.expired for stage in report.stages for each in stage.partitions),
            actions=history.Action.objects.filter(subject=name).order_by("-id")[:5],
        )

    def source(self, request: HttpRequest, name: str) -> HttpResponse:
        found = status([])
        for report in found.sources + found.chores:
            if report.name == name:
                topics = [
                    t.name for each in registry.sources if each.name == name for t in each.topics
                ]
                return self.page(
                    request,
                    "source",
                    name,
                    source=report,
                    topics=topics,
                    charts=charts([name])[name],
                )
        raise Http404(f"There is no source named {name!r}.")

    def store(self, request: HttpRequest, name: str, store: str) -> HttpResponse:
        declared, key = registry.find_pipeline(name), request.GET.get("key", "")
        spec = find_store(declared, store)
        context: dict[str, Any] = {"key": key, "parent": (name, self.url("pipeline_change", name))}
        try:
            context["value"] = look_up(declared, spec, key) if key else None
        except (Reject, Unavailable) as error:
            context["error"] = str(error)
        return self.page(request, "store", f"Store {store}", **context)

    def pause(self, request: HttpRequest, name: str) -> HttpResponse:
        if request.method != "POST":
            return HttpResponseNotAllowed(["POST"])
        act = pausing.resume if "resume" in request.POST else pausing.pause
        messages.success(request, act(registry.find_pipeline(name), operator(request)))
        return redirect(self.url("pipeline_change", name))

    def reset(self, request: HttpRequest, name: str) -> HttpResponse:
        declared = registry.find_pipeline(name)
        to = request.GET.get("to", "")
        context: dict[str, Any] = {}
        try:
            if request.method == "POST":
                plan = unseal(request.POST.get("plan", ""), reset.Plan)
                reset.apply(plan, operator(request))
                messages.success(request, f"Reset {plan.pipeline} to {plan.to}: {plan.summary}.")
                return redirect(self.url("pipeline_change", plan.pipeline))
            if to:
                plan = reset.plan(
                    declared, request.GET.get(to, "") if to in ("time", "record") else to
                )
                context = {"plan": plan, "sealed": seal(plan)}
        except (Reject, Unavailable, DefinitionError) as error:
            context = {"error": str(error)}
        parent = (name, self.url("pipeline_change", name))
        return self.page(request, "reset", f"Reset {name}", parent=parent, to=to, **context)
