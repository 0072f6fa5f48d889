from datastreams.models import capture, history, outbox
from datastreams.models.parked import Parked
from datastreams.models.progress import Heartbeat, Pause, Position
from datastreams.models.stores import StoreLayout

__all__ = [
    "Heartbeat",
    "Parked",
    "Pause",
    "Position",
    "StoreLayout",
    "capture",
    "history",
    "outbox",
]
