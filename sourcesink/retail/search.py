"""Finds products: in the search server at `SEARCH_URL`, or else in PostgreSQL's own index."""

import operator
from functools import reduce
from typing import Any

import msgspec
from django.conf import settings
from django.contrib.postgres.search import SearchQuery, SearchRank
from django.db.models import Q

from datastreams.sinks import SearchSink, Setting
from sourcesink.retail.models import IndexedProduct, words_of

MAX_RESULTS = 100
WEIGHTS = {"name": 3, "description": 1}


class Document(msgspec.Struct, frozen=True):
    name: str
    description: str | None = None


index = SearchSink[int, Document](
    Setting("SEARCH_URL"),
    "products",
    mappings={"properties": {field: {"type": "text", "analyzer": "english"} for field in WEIGHTS}},
)


def as_document(product: Any) -> Document:
    return Document(product.name, product.description)


def find(*, q: str = "", name: str = "", description: str = "") -> list[Document]:
    """Return the products that have any of the words, best first. `q` looks in both fields."""
    given = {"name": f"{name} {q}", "description": f"{description} {q}"}
    wanted = {field: text for field, text in given.items() if text.strip()}
    if not wanted:
        return []
    return _in_server(wanted) if settings.SEARCH_URL else _in_postgresql(wanted)


def _in_server(wanted: dict[str, str]) -> list[Document]:
    matches = [{"match": {f: {"query": text, "boost": WEIGHTS[f]}}} for f, text in wanted.items()]
    return index.search({"bool": {"should": matches}}, Document, size=MAX_RESULTS)


def _in_postgresql(wanted: dict[str, str]) -> list[Document]:
    products, matches, ranks = IndexedProduct.objects.all(), Q(), []
    for field, text in wanted.items():
        # Without the signs that would ask for a phrase, or for a word's absence.
        any_of = " or ".join(word.strip("-") for word in text.replace('"', " ").split())
        words = SearchQuery(any_of, config="english", search_type="websearch")
        products = products.alias(**{f"{field}_words": words_of(field)})
        matches |= Q(**{f"{field}_words": words})
        # Normalised by length, as a search server does, so that the exact name comes first.
        ranks.append(WEIGHTS[field] * SearchRank(words_of(field), words, normalization=1))
    best = products.filter(matches).order_by(reduce(operator.add, ranks).desc(), "name", "pk")
    return [Document(*row) for row in best.values_list("name", "description")[:MAX_RESULTS]]
