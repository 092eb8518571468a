"""The support preset's sample shop: a small SQLite database in memory, apart from the user's own."""

import sqlite3
from contextlib import closing
from importlib.resources import files

from ..records import Json


def order_by_id(order_id: str) -> Json | None:
    return next(iter(_rows("SELECT * FROM orders WHERE id = ?", order_id)), None)


def customers() -> list[Json]:
    return _rows("SELECT * FROM customers ORDER BY id")


def orders_of(customer_id: str) -> list[Json]:
    return _rows("SELECT * FROM orders WHERE customer = ? ORDER BY id", customer_id)


def _rows(query: str, *values: str) -> list[Json]:
    with closing(sqlite3.connect(":memory:")) as shop:
        shop.executescript(files("steplens.data").joinpath("tools", "shop.sql").read_text("utf-8"))
        shop.row_factory = sqlite3.Row
        return [dict(row) for row in shop.execute(query, values)]
