"""The `@pipeline` decorator and its options."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from datastreams import registry
from datastreams.dsl.edge import Builder
from datastreams.dsl.flow import Flow
from datastreams.dsl.graph import StoreSpec
from datastreams.dsl.plan import Stage, plan
from datastreams.errors import DefinitionError
from datastreams.topics import check_name


@dataclass(frozen=True, kw_only=True)
class Retry:
    """How a pipeline treats errors."""

    attempts: int = 3
    #: Seconds before the second attempt; each later wait is twice as long, up to `max_delay`.
    delay: float = 1
    max_delay: float = 3600
    #: The longest wait between tries during an outage.
    max_outage_delay: float = 10
    #: Exceptions to treat as `Reject`, as `Unavailable`, and as plain failures.
    reject: tuple[type[Exception], ...] = ()
    unavailable: tuple[type[Exception], ...] = ()
    fail: tuple[type[Exception], ...] = ()

    def __post_init__(self) -> None:
        if self.attempts < 1 or min(self.delay, self.max_delay, self.max_outage_delay) <= 0:
            raise DefinitionError("Retry needs at least one attempt and delays above zero.")


@dataclass(frozen=True, eq=False)
class Pipeline:
    name: str
    build: Callable[[Flow], None]
    threads: int = 16
    retry: Retry = field(default_factory=Retry)
    hold_key: bool = True
    dlt: bool = False
    start: Literal["earliest", "now"] = "earliest"
    dropped: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_name("pipeline", self.name)
        if self.threads < 1:
            raise DefinitionError(f"The pipeline {self.name} needs at least one thread.")
        if self.start not in ("earliest", "now"):
            raise DefinitionError(f'The pipeline {self.name} must start at "earliest" or "now".')

    @functools.cached_property
    def stages(self) -> tuple[Stage, ...]:
        """The graph, cut at its topics. Raises `DefinitionError`."""
        builder = Builder(self.name)
        self.build(Flow(builder))
        return plan(builder.nodes)

    @functools.cached_property
    def stores(self) -> dict[str, StoreSpec]:
        return {spec.name: spec for stage in self.stages for spec in stage.stores}


def pipeline(
    name: str,
    *,
    threads: int = 16,
    retry: Retry | None = None,
    hold_key: bool = True,
    dlt: bool = False,
    start: Literal["earliest", "now"] = "earliest",
    dropped: Sequence[str] = (),
) -> Callable[[Callable[[Flow], None]], Pipeline]:
    """Declare a pipeline. Its positions and parked records are kept under `name`.

    `threads` is how many calls each sink may have under way. With `hold_key=False` a parked record
    does not hold later ones of its key. `dlt=True` also copies dead letters to `<topic>-dlt`.
    `start` says where a new pipeline begins to read. `dropped` names stores that are no longer
    declared, and whose state may be deleted.
    """
    if not isinstance(name, str):
        raise DefinitionError('A pipeline needs a name: write @pipeline("its-name").')

    def declare(build: Callable[[Flow], None]) -> Pipeline:
        declared = Pipeline(name, build, threads, retry or Retry(), hold_key, dlt, start, dropped)
        registry.pipelines.append(declared)
        return declared

    return declare
