"""The row type of a model, and how a capture's older records are read into today's type."""

import functools
import operator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import msgspec
from django.db import models

from datastreams.formats.columns import Jsonb

# A subclass comes before its base.
_TYPES: list[tuple[Any, Any]] = [
    (models.BooleanField, bool),
    (models.IntegerField, int),
    (models.FloatField, float),
    (models.DecimalField, Decimal),
    (models.DateTimeField, datetime),
    (models.DateField, date),
    (models.TimeField, time),
    (models.DurationField, timedelta),
    (models.UUIDField, UUID),
    (models.BinaryField, bytes),
    (models.JSONField, Jsonb),
    (models.CharField | models.TextField | models.FileField | models.GenericIPAddressField, str),
]


def field_type(field: Any) -> Any:
    """Return the Python type of a model field's values, None aside."""
    if field.is_relation:
        return field_type(field.target_field)
    if field.get_internal_type() == "ArrayField":
        return list[field_type(field.base_field) | None]  # type: ignore[misc]
    if field.get_internal_type() == "HStoreField":
        return dict[str, str | None]
    return next((holds for kind, holds in _TYPES if isinstance(field, kind)), Any)


def stored_fields(model: type[models.Model]) -> list[Any]:
    """Return the fields in the model's own table. PostgreSQL does not stream generated ones."""
    concrete = model._meta.concrete_model or model
    return [field for field in concrete._meta.local_concrete_fields if not field.generated]


@functools.cache
def row_type(model: type[models.Model]) -> type[Any]:
    """Return a Struct with the model's attribute names, such as `customer_id`."""
    declared = []
    for field in stored_fields(model):
        holds = field_type(field)
        nullable = field.null and holds not in (Any, Jsonb)
        declared.append(
            (
                field.attname,
                operator.or_(holds, None) if nullable else holds,
                msgspec.field(name=field.column),
            )
        )
    return msgspec.defstruct(f"{model.__name__}Row", declared, frozen=True, module=model.__module__)


def key_fields(model: type[models.Model]) -> list[Any]:
    return list(model._meta.pk_fields)


def defaults(model: type[models.Model]) -> dict[str, Any]:
    """Return what a migration that adds each column gives to the rows that exist, if known."""
    found = {}
    for field in stored_fields(model):
        if field.has_default():
            if not callable(field.default) or field.default in (list, dict):
                found[field.column] = field.to_python(field.get_default())
        elif field.has_db_default():
            if not hasattr(field.db_default, "resolve_expression"):
                found[field.column] = field.to_python(field.db_default)
        elif field.null or (field.blank and field.empty_strings_allowed):
            found[field.column] = field.get_default()
    return found
