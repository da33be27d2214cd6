"""Tries every route, as a page and in the API, as each kind of visitor."""

import pytest
from access_table import OK, ROLES
from harness.world import ROWS

pytestmark = pytest.mark.every_site


def outcome(reply):
    was_sent_to_sign_in = reply.history and reply.history[0].request.method == "GET" and "/sign-in" in reply.url
    return 401 if was_sent_to_sign_in else OK if reply.ok else reply.status_code


def test_the_table_has_every_route(world):
    assert {row[0] for row in ROWS} == world.routes.keys()


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_a_route_admits_only_whom_it_should_and_leaks_nothing(sandbox, world, row):
    route, expected, *prepare = row
    for side in world.routes[route]:
        replies = {role: world.attempt(role, side, route, *prepare) for role in ROLES}
        assert {role: outcome(reply) for role, reply in replies.items()} == dict(zip(ROLES, expected, strict=True)), (
            side
        )
        for role, reply in replies.items():
            assert world.away.secret not in reply.text
            assert role == "owner" or world.home.secret not in reply.text, (side, role)
            assert role in ("other", "admin") or world.away.marker not in reply.text, (side, role)
            assert role in ("owner", "member", "lead", "admin") or world.home.marker not in reply.text, (side, role)


def test_the_markers_show_to_their_owner(world):
    for path in ["/jobs", "/keys", "/tokens", "/account", f"/groups/{world.owner.group}", world.home.request]:
        assert world.home.marker in str(world.owner.api.get(path)), path
    assert world.home.secret in world.owner.api.get(f"{world.home.job}/log")["text"]
