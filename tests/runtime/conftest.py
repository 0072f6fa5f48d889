import pytest
from django.db import connection, models
from django.test.utils import isolate_apps

from datastreams import Topic


@pytest.fixture
def topic(name):
    """One partition, so that a test decides the order of all its records."""
    return Topic(name, value=str, partitions=1)


@pytest.fixture
def make_model(name, transactional_db):
    made = []

    def make(**fields):
        meta = type("Meta", (), {"app_label": "datastreams", "db_table": f"{name}_{len(made)}"})
        made.append(
            type(f"Row{len(made)}", (models.Model,), {"Meta": meta, "__module__": "", **fields})
        )
        with connection.schema_editor() as editor:
            editor.create_model(made[-1])
        return made[-1]

    with isolate_apps("datastreams"):
        yield make
    with connection.schema_editor() as editor:
        for model in reversed(made):
            editor.delete_model(model)
