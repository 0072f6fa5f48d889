"""Looks up what a store holds for a key that a person has typed."""

import contextlib
from typing import Any
from uuid import UUID

import msgspec

from datastreams.console import payloads
from datastreams.console.extents import TIMEOUT
from datastreams.dsl.graph import StoreSpec
from datastreams.dsl.pipelines import Pipeline
from datastreams.errors import Reject
from datastreams.formats.basic import type_name
from datastreams.runtime.lookup import lookup
from datastreams.state.keys import Windowed

#: What a key is taken for if its type is not declared, as when it comes from a lambda.
GUESSES = (str, int, UUID, tuple[str | int, ...])


def _keys(holds: Any, text: str) -> list[Any]:
    keys = []
    for kind in GUESSES if holds is Any else [holds]:
        try:
            keys.append(msgspec.convert(text if kind is str else text.strip(), kind, strict=False))
        except msgspec.ValidationError:
            with contextlib.suppress(msgspec.DecodeError):
                keys.append(msgspec.json.decode(text, type=kind))
    if not keys:
        raise Reject(f"This is not a key of the type {type_name(holds)}.")
    return keys


def look_up(pipeline: Pipeline, store: StoreSpec, text: str) -> str | None:
    """Return the value as JSON, or None if there is none. Raises `Reject` and `Unavailable`."""
    for key in _keys(store.key, text):
        value = lookup(pipeline, store.name, key, timeout=TIMEOUT)
        if isinstance(value, dict) and isinstance(next(iter(value), None), Windowed):
            value = [{"start": w.start, "end": w.end, "value": each} for w, each in value.items()]
        if value is not None:
            return payloads.as_json(value)
    return None
