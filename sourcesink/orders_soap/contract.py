"""What the sink and the service in this example agree on."""

from datetime import datetime
from pathlib import Path
from uuid import UUID

import msgspec

WSDL = Path(__file__).with_name("orders.wsdl")


class OrderChange(msgspec.Struct, rename="camel"):
    kind: str
    changed_at: datetime
    id: UUID
    product_name: str
    product_quantity: int
    order_state: int | None
