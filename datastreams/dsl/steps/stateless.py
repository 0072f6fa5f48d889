"""Steps with no state. A delete has no value to give a function, so it goes round them."""

from collections.abc import Callable
from typing import Any

from datastreams.dsl.graph import Context, Emit
from datastreams.errors import Reject

type Function = Callable[..., Any]


def no_value(label: str) -> Reject:
    return Reject(
        f"The record has no value, which means a delete, and {label} needs one; "
        "put .skip_deletes() before it to ignore deletes."
    )


def map_values(label: str, function: Function, context: Context, emit: Emit) -> Emit:
    def step(key: Any, value: Any) -> None:
        context.step = label
        emit(key, None if value is None else function(value))

    return step


def flat_map_values(label: str, function: Function, context: Context, emit: Emit) -> Emit:
    def step(key: Any, value: Any) -> None:
        context.step = label
        for each in [None] if value is None else list(function(value)):
            emit(key, each)

    return step


def map_pairs(label: str, function: Function, context: Context, emit: Emit) -> Emit:
    def step(key: Any, value: Any) -> None:
        context.step = label
        if value is None:
            raise no_value(label)
        key, value = function(key, value)
        emit(key, value)

    return step


def flat_map(label: str, function: Function, context: Context, emit: Emit) -> Emit:
    def step(key: Any, value: Any) -> None:
        context.step = label
        if value is None:
            raise no_value(label)
        for new_key, new_value in list(function(key, value)):
            emit(new_key, new_value)

    return step


def select_key(label: str, function: Function, context: Context, emit: Emit) -> Emit:
    def step(key: Any, value: Any) -> None:
        context.step = label
        if value is None:
            raise no_value(label)
        emit(function(value), value)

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


def pick(tag: object, context: Context, emit: Emit) -> Emit:
    """One branch after a step that gives (tag, value). Every branch gets a delete."""

    def step(key: Any, tagged: Any) -> None:
        if tagged is None:
            emit(key, None)
        elif tagged[0] is tag:
            emit(key, tagged[1])

    return step
