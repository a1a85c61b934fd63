"""A made-up shop as CSV files with schema files. The same seed gives the same bytes."""

import csv
import random
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

SEED = 7
NULL = "\\N"
OPENING_DAY = datetime(2024, 1, 1)
ROWS = {"customers": 12_000, "products": 2_000, "orders": 56_000, "order_items": 130_000}
REVIEWS = 20_000

COLUMNS = {
    "customers": (
        "id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY",
        "name VARCHAR(80) NOT NULL",
        "email VARCHAR(120) NOT NULL UNIQUE",
        "city VARCHAR(60) NOT NULL",
        "joined_on DATE NOT NULL",
    ),
    "products": (
        "id INT NOT NULL AUTO_INCREMENT PRIMARY KEY",
        "sku CHAR(9) NOT NULL UNIQUE",
        "name VARCHAR(120) NOT NULL",
        "price DECIMAL(8,2) NOT NULL",
        "weight_kg DECIMAL(6,2) NOT NULL",
    ),
    "orders": (
        "id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY",
        "customer_id BIGINT NOT NULL",
        "status VARCHAR(16) NOT NULL",
        "placed_at DATETIME NOT NULL",
        "shipped_on DATE",
    ),
    "order_items": (
        "id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY",
        "order_id BIGINT NOT NULL",
        "product_id INT NOT NULL",
        "quantity SMALLINT NOT NULL",
        "unit_price DECIMAL(8,2) NOT NULL",
    ),
    "reviews": (
        "id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY",
        "product_id INT NOT NULL",
        "stars TINYINT NOT NULL",
        "comment VARCHAR(200)",
    ),
}
INDEXES = {"orders": "customer_id", "order_items": "order_id", "reviews": "product_id"}

GIVEN_NAMES = ("Amara", "Björn", "Chen", "Diego", "Élise", "Farid", "Hana", "Ivan", "Maya", "Noah", "Priya")
FAMILY_NAMES = ("Adeyemi", "Costa", "García", "Kim", "Müller", "Novák", "O'Brien", "Patel", "Sato", "Wang")
CITIES = ("Austin", "Berlin", "Kraków", "Lagos", "Lyon", "Mumbai", "São Paulo", "Seoul", "Toronto", "東京")
MATERIALS = ("Bamboo", "Cast iron", "Ceramic", "Copper", "Enamel", "Glass", "Oak", "Steel")
WARES = ("bowl", "chopping board", "colander", "jug", "kettle", "pan", "teapot", "tray")
SIZES = ("small", "medium", "large", '12"')
COMMENTS = ("Works well.", "Smaller than it looks, but sturdy.", 'The "large" one is huge.', NULL)

Row = Sequence[object]


def write_sample(folder: Path, database: str) -> None:
    """Fill `shop`, which the demo imports, and `reviews`, which it leaves for the user to import."""
    chance = random.Random(SEED)
    prices = [Decimal(chance.randrange(4, 180) * 100 - 1).scaleb(-2) for _ in range(ROWS["products"])]
    _write_table(folder / "shop", database, "customers", _customers(chance))
    _write_table(folder / "shop", database, "products", _products(chance, prices))
    _write_table(folder / "shop", database, "orders", _orders(chance))
    _write_table(folder / "shop", database, "order_items", _order_items(chance, prices))
    _write_table(folder / "reviews", database, "reviews", _reviews(chance))


def _write_table(folder: Path, database: str, table: str, rows: Iterable[Row]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    index = [f"KEY ({INDEXES[table]})"] if table in INDEXES else []
    body = ",\n  ".join([*COLUMNS[table], *index])
    (folder / f"{database}-schema-create.sql").write_text(f"CREATE DATABASE {database} CHARSET utf8mb4;\n")
    (folder / f"{database}.{table}-schema.sql").write_text(f"CREATE TABLE {table} (\n  {body}\n);\n")
    with (folder / f"{database}.{table}.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(column.split()[0] for column in COLUMNS[table])
        writer.writerows((number, *row) for number, row in enumerate(rows, start=1))


def _customers(chance: random.Random) -> Iterator[Row]:
    for number in range(1, ROWS["customers"] + 1):
        name = f"{chance.choice(GIVEN_NAMES)} {chance.choice(FAMILY_NAMES)}"
        joined = OPENING_DAY - timedelta(days=chance.randrange(900))
        yield name, f"customer{number}@example.com", chance.choice(CITIES), joined.date()


def _products(chance: random.Random, prices: list[Decimal]) -> Iterator[Row]:
    for number, price in enumerate(prices, start=1):
        name = f"{chance.choice(MATERIALS)} {chance.choice(WARES)}, {chance.choice(SIZES)}"
        # A few weights have more decimals than their column, so that the receipt has something to report.
        weight_kg = f"{chance.uniform(0.1, 6):.{3 if number % 150 == 0 else 2}f}"
        yield f"KW-{number:06}", name, price, weight_kg


def _orders(chance: random.Random) -> Iterator[Row]:
    placed = OPENING_DAY
    for _ in range(ROWS["orders"]):
        placed += timedelta(seconds=chance.randrange(1100))
        [status] = chance.choices(("delivered", "returned", "cancelled"), weights=(92, 3, 5))
        shipped = NULL if status == "cancelled" else placed.date() + timedelta(days=chance.randrange(4))
        yield chance.randint(1, ROWS["customers"]), status, placed, shipped


def _order_items(chance: random.Random, prices: list[Decimal]) -> Iterator[Row]:
    for position in range(ROWS["order_items"]):
        order, product = position * ROWS["orders"] // ROWS["order_items"], chance.randrange(len(prices))
        yield order + 1, product + 1, chance.choice((1, 1, 1, 2, 2, 4)), prices[product]


def _reviews(chance: random.Random) -> Iterator[Row]:
    for _ in range(REVIEWS):
        yield chance.randint(1, ROWS["products"]), chance.choice((2, 3, 4, 4, 5, 5)), chance.choice(COMMENTS)
