"""Into and out of an internal topic."""

from collections.abc import Callable
from typing import Any

from msgspec import Raw

from datastreams.dsl.graph import Bind, Context, Emit
from datastreams.dsl.internal import EMPTY, Frame
from datastreams.dsl.steps.stateless import no_value
from datastreams.state import keys


def frame(
    label: str, encode: Callable[[Any], bytes], side: str, deletes: bool, keyless: bool
) -> Bind:
    encode_key = keys.encode if keyless else keys.required

    def bind(context: Context, emit: Emit) -> Emit:
        def step(key: Any, value: Any) -> None:
            context.step = label
            if value is None and not deletes:
                raise no_value(label)
            data = EMPTY if value is None else Raw(encode(value))
            emit(encode_key(key), Frame(context.time, side, "", data))

        return step

    return bind


def unframe(key_type: Any, decode: Callable[[Any], Any]) -> Bind:
    decode_key = keys.decoder(key_type)

    def bind(context: Context, emit: Emit) -> Emit:
        def step(key: str, framed: Frame) -> None:
            context.step = "decode"
            emit(decode_key(key), decode(framed.value) if framed.value else None)

        return step

    return bind
