"""Reads a store by key in any process, from a copy of its own that follows the changelog."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from datastreams.dsl.graph import StoreSpec
from datastreams.dsl.pipelines import Pipeline
from datastreams.errors import Reject, Unavailable
from datastreams.kafka import cluster
from datastreams.registry import NotDeclared
from datastreams.state.changelog import KafkaReader, Restore
from datastreams.state.disk import Disk, prefix
from datastreams.state.store import Store, Undo


@dataclass
class _Place:
    prefix: bytes
    undo: Undo = field(default_factory=list)


def find_store(pipeline: Pipeline, name: str) -> StoreSpec:
    if name not in pipeline.stores:
        names = ", ".join(pipeline.stores) or "none"
        raise NotDeclared(f"{pipeline.name} has no store named {name!r}; there are: {names}.")
    return pipeline.stores[name]


def view(spec: StoreSpec, stores: Iterable[Store], key: Any) -> Any:
    """Each partition is asked, since whoever wrote the input chose where a key goes."""
    if spec.view is None:
        raise Reject(f"The store {spec.name} is a step's own record, and cannot be read by key.")
    found = (spec.view(store, key) for store in stores)
    return next((value for value in found if value is not None), None)


class _Copy:
    def __init__(self, spec: StoreSpec) -> None:
        self._spec = spec
        self._lock = threading.Lock()
        self._disk: Disk | None = None

    def get(self, key: Any, timeout: float) -> Any:
        deadline, topic = time.monotonic() + timeout, self._spec.changelog
        if (info := cluster.describe(topic, timeout)) is None:
            return None
        ends = cluster.offsets(topic, range(info.partitions), "latest", timeout)
        if not self._lock.acquire(timeout=timeout):
            raise Unavailable(f"The store {self._spec.name} is still loading.")
        try:
            if self._disk is None or self._disk.broken:
                self._disk = Disk.open(f"{topic}.copy")
            restore = Restore(self._disk, info.id, ends, functools.partial(KafkaReader, topic))
            with contextlib.closing(restore):
                while restore.left:
                    restore.step()
                    if restore.left and time.monotonic() > deadline:
                        restore.save()
                        left = f"{restore.left:,} records to go"
                        raise Unavailable(f"The store {self._spec.name} is still loading: {left}.")
            return view(self._spec, [Store(self._disk, _Place(prefix(n))) for n in ends], key)
        finally:
            self._lock.release()


_copies: dict[StoreSpec, _Copy] = {}
os.register_at_fork(after_in_child=_copies.clear)


def lookup(pipeline: Pipeline, store: str, key: Any, *, timeout: float = 5) -> Any:
    """Return what the store has committed for the key, or None.

    A windowed store gives a dict of its open windows. The first look-up in a process loads the
    store: if that outlasts `timeout` it raises `Unavailable`, and the next goes on from there.
    """
    spec = find_store(pipeline, store)
    return _copies.setdefault(spec, _Copy(spec)).get(key, timeout)
