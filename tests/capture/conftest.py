import pytest
from django.db import connection

from tests.support.services import connect


@pytest.fixture
def sql(transactional_db):
    """A connection to the test database. What a test captured is removed afterwards."""
    from datastreams.sources.capture import operations

    with connect(connection.settings_dict["NAME"]) as session:
        yield session
    operations.remove("default")
