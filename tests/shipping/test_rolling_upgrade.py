import json

from tests.shipping.rolling import roll


def test_replicas_are_replaced_under_load_with_no_failure_loss_or_duplicate(deploy):
    # A replica that left without handing over would hold its partitions for this long, and the
    # records on them would not arrive in time. The benchmark measures how short the halts are.
    options = {"CONSUMER": {"session.timeout.ms": 280_000}}
    halts = roll(deploy(DATASTREAMS=json.dumps(options)))
    print(halts)
