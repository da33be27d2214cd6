"""Reaches into a lone portal's databases."""

import contextlib
import sqlite3
import struct
from pathlib import Path


@contextlib.contextmanager
def writing(path):
    """A transaction, after which a running portal knows that any table may have changed (db/changes.c)."""
    with contextlib.closing(sqlite3.connect(path, timeout=30)) as database:
        with database:
            yield database
        if database.total_changes and (changes := Path(path).with_name("changes")).exists():
            with changes.open("r+b") as file:
                stamp = struct.pack("Q", struct.unpack("Q", file.read(8))[0] + 1000)
                file.seek(0)
                file.write(stamp * (changes.stat().st_size // 8))


def sql(path, query, *values):
    with writing(path) as database:
        return database.execute(query, values).fetchall()


def damage(path, table):
    """Overwrites the first page of a table."""
    [(page, size)] = sql(path, "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = ?", table)
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
