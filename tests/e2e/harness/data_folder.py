"""Reaches into a lone portal's databases."""

import contextlib
import sqlite3


def sql(path, query, *values):
    with contextlib.closing(sqlite3.connect(path, timeout=10)) as database, database:
        return database.execute(query, values).fetchall()


def damage(path, table):
    """Overwrites the first page of a table."""
    [(page, size)] = sql(path, "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = ?", table)
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
