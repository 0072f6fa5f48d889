import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datastreams import Unavailable
from tests.fuzz.damage import damaged
from tests.fuzz.samples import FORMATS


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=200)
@given(data=st.data())
def test_any_bytes_are_refused_or_give_a_value_that_can_be_written_again(name, data):
    format, good = FORMATS[name]
    format.decode(good)
    spoiled = data.draw(damaged(good))
    try:
        value = format.decode(spoiled)
    except Unavailable, MemoryError, SystemError:
        raise  # The stage would wait for ever, or the process is at risk.
    except Exception as error:
        reason = str(error)
    else:
        written = format.encode(value)
        assert format.encode(format.decode(written)) == written
        return
    assert reason
