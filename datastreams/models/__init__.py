from datastreams.models import capture, history, outbox
from datastreams.models.parked import Parked
from datastreams.models.progress import Heartbeat, Pause, Position

__all__ = ["Heartbeat", "Parked", "Pause", "Position", "capture", "history", "outbox"]
