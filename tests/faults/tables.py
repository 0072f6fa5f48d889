"""The workloads of joined tables. SQL on the same tables says what the pipelines must arrive at."""

import json
from decimal import ROUND_HALF_EVEN, Decimal

from tests.faults.checker import each_key, same
from tests.faults.workload import Tail, Workload

PARENTS, ITEMS = 300, 1500


class Tables(Workload):
    """Rows come, change, move to other parents and go, several in a transaction."""

    rate = 40
    #: With their weights. Each is given random numbers by name.
    statements = {}

    def send(self, count):
        chosen = self.chance.choices(list(self.statements), list(self.statements.values()), k=count)
        script = [
            statement.format(
                parent=self.chance.randrange(PARENTS),
                item=self.chance.randrange(ITEMS),
                price=Decimal(self.chance.randrange(10_000)).scaleb(-2),
                small=self.chance.randrange(1, 10),
            )
            for statement in chosen
        ]
        self.acknowledged += sum(each.rowcount for each in self.execute(";".join(script)).results())


class OrderTotals(Tables):
    pipelines = ("order-totals",)
    statements = {
        "INSERT INTO globex_orders VALUES ({parent}, 'c{small}') "
        "ON CONFLICT (id) DO UPDATE SET customer_id = 'c{small}'": 6,
        "INSERT INTO globex_line_item VALUES ({item}, {parent}, 'p', {price}, {small}) "
        "ON CONFLICT (id) DO UPDATE SET order_id = {parent}, price = {price}": 20,
        "DELETE FROM globex_orders WHERE id = {parent}": 1,
        "DELETE FROM globex_line_item WHERE id = {item}": 3,
    }

    def __init__(self, world, seed):
        super().__init__(world, seed)
        self.totals = {}
        Tail(world, {"globex.order-aggregated": self._note})

    def _note(self, key, value):
        total = value and json.loads(value, parse_float=Decimal)
        self.totals[int.from_bytes(key)] = total and (total["customer"], total["total"])

    def missing(self):
        rows = self.app.sql(
            "SELECT o.id, customer_id, sum(price * quantity) FROM globex_orders o "
            "JOIN globex_line_item ON order_id = o.id GROUP BY 1"
        )
        expected = {key: tuple(rest) for key, *rest in rows}
        return each_key("order totals", same, expected, dict(self.totals), None)


class Wallets(Tables):
    """Customers keep their status, since what a sale earns depends on the moment of a change."""

    pipelines = ("cashback", "product-search")
    statements = {
        "INSERT INTO customer VALUES ({small}, 'Shop', "
        "(ARRAY['silver', 'gold', 'platinum'])[{small} % 3 + 1]) ON CONFLICT DO NOTHING": 1,
        "INSERT INTO product (product_id, name) VALUES ({parent}, 'Fern {item}') "
        "ON CONFLICT (product_id) DO UPDATE SET name = 'Fern {item}'": 2,
        "INSERT INTO sale (sale_id, customer_id) VALUES ({parent}, {small}) "
        "ON CONFLICT (sale_id) DO UPDATE SET customer_id = {small}": 6,
        "INSERT INTO line_item (line_item_id, sale_id, product_id, price, quantity) "
        "VALUES ({item}, {parent}, 1, {price}, {small}) "
        "ON CONFLICT (line_item_id) DO UPDATE SET sale_id = {parent}, price = {price}": 20,
        "DELETE FROM product WHERE product_id = {parent}": 1,
        "DELETE FROM sale WHERE sale_id = {parent}": 1,
        "DELETE FROM line_item WHERE line_item_id = {item}": 3,
    }

    def missing(self):
        rows = self.app.sql(
            "SELECT sale_id, customer_id, sum(price * quantity), "
            "CASE status WHEN 'silver' THEN 0.01 WHEN 'gold' THEN 0.02 ELSE 0.04 END "
            "FROM sale JOIN line_item USING (sale_id) JOIN customer USING (customer_id) "
            "GROUP BY sale_id, customer_id, status"
        )
        expected = {
            sale: (customer, total, (total * rate).quantize(Decimal("0.01"), ROUND_HALF_EVEN))
            for sale, customer, total, rate in rows
        }
        rows = self.app.sql("SELECT sale_id, customer_id, amount, cashback FROM retail_expense")
        yield from each_key("wallets", same, expected, {k: tuple(rest) for k, *rest in rows}, None)
        products, indexed = (
            dict(self.app.sql(f"SELECT product_id, name FROM {table}"))
            for table in ("product", "retail_indexedproduct")
        )
        yield from each_key("product search", same, products, indexed, None)
