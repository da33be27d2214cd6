"""Homes, grants and shared folders, made through the portal."""

import datetime

from harness.sandbox import unique
from harness.waiting import wait_for

MB = 1_000_000
DAY = 86400
FOLDERS = "/data/private_models"
AGENT_STATE = "/var/lib/gatehouse-agent"
LONG = 3000 * DAY  # beyond any test's moving of the clock


def in_seconds(seconds):
    return (datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def home_of(person):
    """The path of its page."""
    return f"/storage/{person.api.get('/storage')['items'][0]['id']}"


def ask(person, kind, status=201, **fields):
    return person.api.post(
        "/requests", status, **{"kind": kind, "reason": "Sample work", "until": in_seconds(LONG)} | fields
    )


def approve(request, admin):
    admin.api.post(f"/requests/{request['id']}/approve")
    return admin.api.await_state(f"/requests/{request['id']}", "applied")


def grant(person, extra, **fields):
    return approve(ask(person, "storage", extra=extra, **fields), person.sandbox.admin)


def ask_for_folder(owner, status=201, **fields):
    return ask(owner, "folder", status, **{"name": unique("shared"), "group": owner.group, "size": "50 MB"} | fields)


def make_folder(owner, **fields):
    """The folder, with the path of its page under "page"."""
    request = approve(ask_for_folder(owner, **fields), owner.sandbox.admin)
    page = f"/storage/{request['details']['space_id']}"
    return owner.api.get(page) | {"page": page}


def await_space(person, page, condition, timeout=30):
    return wait_for(lambda: condition(now := person.api.get(page)) and now, timeout, lambda: person.api.get(page))


def await_first_pass(sandbox, folder):
    """After it, only a change of usage or the passing of a day starts another."""
    wait_for(lambda: sandbox.sql("SELECT 1 FROM space WHERE id = ? AND walk_due_at", folder["id"]))
    sandbox.settle()


def enforced_limit(sandbox, path):
    """What btrfs itself says."""
    return sandbox.run("btrfs", "qgroup", "show", "-rf", "--raw", path).splitlines()[-1].split()[3]


def write(person, path, megabytes):
    return person.run("dd", "if=/dev/zero", f"of={path}", "bs=1MB", f"count={megabytes}", "conv=fsync", check=False)


def can(person, command):
    return person.run("sh", "-c", command, check=False).returncode == 0


def allow_adoption(sandbox, path):
    sandbox.run("tee", "-a", f"{AGENT_STATE}/adopt", stdin=f"{path}\n")
