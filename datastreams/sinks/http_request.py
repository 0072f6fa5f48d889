"""The request that a record becomes, with the record's values escaped."""

import functools
from collections.abc import Mapping
from string.templatelib import Interpolation, Template, convert
from typing import Literal
from urllib.parse import quote

import msgspec

from datastreams.errors import Reject
from datastreams.sinks.http_options import URL_SYNTAX
from datastreams.sinks.naming import as_text


class Request(msgspec.Struct, frozen=True):
    """`path` is added to the sink's URL. It is a t-string, so that its values can be escaped.

    A `body` of bytes is sent as it is, and any other as JSON. A header's value may be a t-string
    too; a plain one with a line break is refused.
    """

    method: Literal["POST", "PUT", "PATCH", "DELETE", "GET"]
    path: Template = t""
    body: object = None
    headers: Mapping[str, str | Template] = {}


@functools.lru_cache(1024)
def _literal(text: str) -> str:
    return quote(text, safe=URL_SYNTAX)


def _escaped(part: Interpolation[object]) -> str:
    if part.value is None:
        raise Reject(f"The request needs {part.expression}, which is None.")
    value = convert(part.value, part.conversion)
    return quote(format(value, part.format_spec) if part.format_spec else as_text(value), safe="")


def render_header(value: str | Template) -> str:
    if isinstance(value, str):
        return value
    return "".join(part if isinstance(part, str) else _escaped(part) for part in value)


def render_path(template: Template) -> str:
    """Raises `Reject` if a value would make the URL name something else."""
    if not isinstance(template, Template):
        raise Reject('Write the path as a t-string, t"/orders/{id}", so that values are escaped.')
    if not template.interpolations:
        return _literal(template.strings[0])
    # Escaping leaves no NUL, so one can mark where each value starts.
    marked = "".join(
        _literal(part) if isinstance(part, str) else "\0" + _escaped(part) for part in template
    )
    # `DELETE /orders/` and `DELETE /orders/..` are not about one order, however they are escaped.
    for segment in marked.partition("?")[0].split("/"):
        if "\0" in segment and segment.replace("\0", "") in ("", ".", ".."):
            raise Reject("A value in the URL's path is empty or only dots, so it names nothing.")
    return marked.replace("\0", "")
