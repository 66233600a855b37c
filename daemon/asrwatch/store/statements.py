"""Statements for the writing thread, which are few and large.

Python takes the GIL back after each row of `executemany` or of a query, and a busy event loop then makes
it wait 5 ms.
"""

import json
import sqlite3
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

_ROWS_A_STATEMENT = 1024


def insert(
    db: sqlite3.Connection, table: str, rows: Sequence[Sequence[Any]], updating: Sequence[str] = ()
) -> None:
    """With `updating`, a row whose key exists has those columns replaced."""
    updates = ", ".join(f"{column} = excluded.{column}" for column in updating)
    upsert = updates and f"ON CONFLICT DO UPDATE SET {updates}"
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        some = rows[start : start + _ROWS_A_STATEMENT]
        # Padded to a power of two, as each size is compiled anew and then keeps a copy of its last values.
        width, size = len(some[0]), 1 << (len(some) - 1).bit_length()
        marks = ",".join([f"({','.join('?' * width)})"] * size)
        values = [*chain(*some), *[None] * (width * (size - len(some))), len(some)]
        db.execute(f"INSERT INTO {table} SELECT * FROM (VALUES {marks}) LIMIT ? {upsert}", values)


def delete(db: sqlite3.Connection, table: str, column: str, among: Collection[int]) -> None:
    if among:
        db.execute(
            f"DELETE FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))", [json.dumps([*among])]
        )


def value(db: sqlite3.Connection, query: str, *values: object) -> Any:
    """The first column of the first row, or None."""
    return (db.execute(query, values).fetchone() or [None])[0]


def rows_at_once(db: sqlite3.Connection, columns: str, source: str, *values: object) -> list[list[Any]]:
    """The rows of a query, in one step. Blobs must be asked for in `hex`."""
    return list(json.loads(value(db, f"SELECT json_group_array(json_array({columns})) {source}", *values)))


def mark(db: sqlite3.Connection, name: str) -> float:
    """A number that the store remembers about itself, or 0."""
    return float(value(db, "SELECT value FROM marks WHERE name = ?", name) or 0)


def set_mark(db: sqlite3.Connection, name: str, to: float) -> None:
    insert(db, "marks", [(name, to)], updating=["value"])
