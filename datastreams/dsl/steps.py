"""The stateless steps. Each takes user code and returns a `Step.bind` with its label given."""

from collections.abc import Callable
from typing import Any

from datastreams.dsl.graph import Context, Emit
from datastreams.errors import Reject

type Function = Callable[..., Any]


def map_values(label: str, function: Function, context: Context, emit: Emit) -> Emit:
    def step(key: Any, value: Any) -> None:
        context.step = label
        emit(key, None if value is None else function(value))

    return step


def map_pairs(label: str, function: Function, context: Context, emit: Emit) -> Emit:
    def step(key: Any, value: Any) -> None:
        context.step = label
        if value is None:
            raise Reject(
                f"The record has no value, which means a delete, so {label} cannot find its key; "
                "put .skip_deletes() before it to ignore deletes."
            )
        key, value = function(key, value)
        emit(key, value)

    return step


def keep(label: str, function: Function, context: Context, emit: Emit) -> Emit:
    def step(key: Any, value: Any) -> None:
        context.step = label
        if value is None or function(value):
            emit(key, value)

    return step


def peek(label: str, function: Function, context: Context, emit: Emit) -> Emit:
    def step(key: Any, value: Any) -> None:
        context.step = label
        if value is not None:
            function(key, value)
        emit(key, value)

    return step


def skip_deletes(context: Context, emit: Emit) -> Emit:
    def step(key: Any, value: Any) -> None:
        if value is not None:
            emit(key, value)

    return step
