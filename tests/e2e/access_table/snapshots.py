from harness.sandbox import unique

from access_table import OK, ON_CLUSTER


def make(person, project, *files):
    snapshot = f"{project}-0123abcd/20200101-000000-00aa"
    person.run("sh", "-c", 'mkdir -p "$0" && cd "$0" && touch -d 2020-01-01 "$@" .', f"gate/{snapshot}", *files)
    return snapshot


def plant(world, tenant):
    make(tenant.owner, tenant.secret, tenant.secret)


def to_remove(world):
    return "/storage/snapshots/remove", {"ids": [make(world.owner, unique("spare"))], "results": "keep"}


ROWS = [
    ("GET /storage/snapshots", ON_CLUSTER),
    ("POST /storage/snapshots/remove", [401, 403, OK, 404, 404, 404, 403], to_remove),
]
