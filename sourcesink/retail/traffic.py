"""Demo data, all of it made up, and a sale now and then."""

import contextlib
import itertools
import random
from decimal import Decimal

from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connections, transaction

from sourcesink.retail.earnings import RATES
from sourcesink.retail.models import Customer, Product
from sourcesink.retail.router import legacy_database
from sourcesink.retail.shop import CannotSell, sell

FIRST_CUSTOMER = 1000
PLACES = "Harbour Hilltop Riverside Old_Town Station Meadow Market Lakeside Castle Orchard"
TRADES = "Café Hotel Florist Bakery Library Clinic Studio Nursery Bookshop Gardens"
VARIETIES = "Alpine Dwarf Giant Golden Silver Scarlet Weeping Variegated Midnight Velvet"
PLANTS = {
    "Fern": "Arching fronds that like shade and damp air",
    "Lavender": "Fragrant spikes that draw bees all summer",
    "Orchid": "Long-lasting blooms for a bright windowsill",
    "Cactus": "A spiny succulent that forgives a missed watering",
    "Maple": "A small tree with fiery autumn leaves",
    "Rose": "Scented flowers from June until the first frost",
    "Ivy": "An evergreen climber for walls and fences",
    "Bamboo": "Fast-growing canes that make a rustling screen",
    "Sage": "A hardy kitchen herb with soft, aromatic leaves",
    "Palm": "Broad tropical foliage for a warm room",
    "Tulip": "A spring bulb with cup-shaped flowers",
    "Hosta": "Bold ribbed leaves for a shady border",
    "Jasmine": "A twining vine, fragrant in the evening",
    "Aloe": "A fleshy succulent for full sun",
    "Juniper": "A tough evergreen conifer with blue berries",
    "Dahlia": "Showy late-summer flowers, good for cutting",
    "Thyme": "A creeping herb for rockeries and dry soil",
    "Willow": "A graceful tree for wet ground",
    "Begonia": "Bright flowers for baskets in partial shade",
    "Heather": "A low shrub that gives colour in winter",
}
FORMS = {"Seedling": 3, "Starter": 8, "in a Clay Pot": 19, "in a Planter": 45, "Specimen": 120}


def seed() -> None:
    """Fill the legacy tables with 100 shops and 1,000 plants, if they are empty."""
    alias, chance = legacy_database(), random.Random(0)
    connection = connections[alias]
    if Customer._meta.db_table not in connection.introspection.table_names():
        call_command("migrate", "retail", database=alias, verbosity=0)
    if Customer.objects.exists() or Product.objects.exists():
        return
    names = itertools.product(PLACES.split(), TRADES.split())
    customers = [
        Customer(FIRST_CUSTOMER + number, " ".join(name).replace("_", " "), status)
        for number, (name, status) in enumerate(zip(names, itertools.cycle(RATES)))
    ]
    products = [
        Product(
            name=f"{variety} {plant} {form}",
            description=f"{PLANTS[plant]}. Grows to about {chance.randrange(20, 200, 10)} cm.",
            price=Decimal(chance.randrange(100 * least, 200 * least)).scaleb(-2),
        )
        for plant, variety, (form, least) in itertools.product(
            PLANTS, VARIETIES.split(), FORMS.items()
        )
    ]
    with transaction.atomic(using=alias), connection.cursor() as cursor:
        Customer.objects.bulk_create(customers)
        Product.objects.bulk_create(products)
        for statement in connection.ops.sequence_reset_sql(no_style(), [Customer]):
            cursor.execute(statement)


def step(url: str) -> None:
    # The first customer is left to the reader of the walk-through.
    others = Customer.objects.exclude(pk=FIRST_CUSTOMER).order_by("?")
    if customer := others.first():
        with contextlib.suppress(CannotSell):
            sell(customer.pk, 1)
