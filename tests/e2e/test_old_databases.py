"""What a released version stored opens whole in this one."""

import contextlib
import sqlite3

import pytest
from harness.clients import Api, Visitor
from harness.lone_portal import LonePortal
from harness.sandbox import PASSWORD, PROJECT

DUMPS = sorted(PROJECT.glob("tests/fixtures/databases/*.sql"))


def contents(path, shape=None):
    """The rows of each table, in the columns that `shape` names. A migration that moves data must map it back here."""
    with contextlib.closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert not database.execute("PRAGMA foreign_key_check").fetchall()
        shape = shape or dict(
            database.execute(
                "SELECT t.name, group_concat('[' || c.name || ']') FROM sqlite_schema t, pragma_table_info(t.name) c"
                " WHERE t.type = 'table' AND t.name <> 'sqlite_sequence' GROUP BY t.name"
            )
        )
        return shape, {table: set(database.execute(f"SELECT {names} FROM {table}")) for table, names in shape.items()}


@pytest.fixture(params=DUMPS, ids=lambda path: path.stem)
def portal(request, tmp_path):
    portal = LonePortal(tmp_path)
    assert portal.init().returncode == 0
    for file in portal.data.iterdir():
        file.unlink()
    with contextlib.closing(sqlite3.connect(portal.data / "gatehouse.db")) as database:
        database.executescript(request.param.read_text())
    return portal


def test_there_is_a_dump():
    assert DUMPS


def test_every_row_is_kept_and_the_portal_serves_them(portal):
    shape, before = contents(portal.data / "gatehouse.db")
    assert sum(map(bool, before.values())) > 25
    assert portal.run("backup", portal.folder / "opened.db").returncode == 0
    after = contents(portal.folder / "opened.db", shape)[1]
    assert {table: rows - after[table] for table, rows in before.items() if rows - after[table]} == {}

    with portal.serving():
        admin = Api(portal.url, portal.run("token", "create", "admin").stdout.strip())
        owner = admin.get("/users", search="Owner marker")["items"][0]["username"]
        assert "marker" in Visitor(portal.url).sign_in(owner, PASSWORD).get("/keys").text
        for path in ["/requests", "/groups", "/quotas", "/models", "/audit", "/deliveries"]:
            assert admin.get(path)["items"], path
        for request in admin.get("/requests")["items"]:
            assert admin.get(f"/requests/{request['id']}")["summary"] == request["summary"]
