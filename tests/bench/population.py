"""Sample people. Their sign-ins and past jobs are written straight into the portal's databases."""

import base64
import contextlib
import hashlib
import secrets
import sqlite3
import time
from datetime import date, timedelta

from harness.clients import Api
from harness.services import CONFIGS, restart
from harness.waiting import wait_for

PEOPLE, GROUPS, FIRST_ID, SPARE_NODES = 2000, 200, 40_000, 500
HISTORY_DAYS, WHOLE_HISTORY = 360, 1_000_000
FIRST_PAST_ID = 10_000_000


def username(number):
    return f"sample{number:04}"


def group_of(number):
    return f"samples{number % GROUPS:03}"


@contextlib.contextmanager
def database(path):
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as connection, connection:
        yield connection


def digest(secret):
    return base64.urlsafe_b64encode(hashlib.sha256(secret.encode()).digest()).decode().rstrip("=")


def sign_in(db, name, group, job):
    """A viewer: the headers of their browser and of their program, and what they would look at."""
    cookie, token = secrets.token_urlsafe(32), f"gatehouse_{secrets.token_urlsafe(32)}"
    db.execute(
        "INSERT INTO session (hash, person_id, created_at, seen_at, proved_at)"
        " SELECT ?, id, unixepoch(), unixepoch(), unixepoch() FROM person WHERE username = ?",
        (digest(cookie), name),
    )
    db.execute(
        "INSERT INTO token (person_id, name, hash, scopes, created_at, expires_at)"
        " SELECT id, 'A sample', ?, 'all', unixepoch(), unixepoch() + 30 * 86400 FROM person WHERE username = ?",
        (digest(token), name),
    )
    headers = {"cookie": {"Cookie": f"gatehouse_session={cookie}"}, "token": {"Authorization": f"Bearer {token}"}}
    return headers | {"user": name, "group": group, "job": job}


def sign_everyone_in(folder, jobs):
    """The viewers of each role. `jobs` has one of each person's, in their order. The admin looks at everyone's in turn."""
    with database(folder / "gatehouse.db") as db:
        people = [sign_in(db, username(n), group_of(n), jobs[n]) for n in range(PEOPLE)]
        admin = sign_in(db, "admin", "", "")
    as_admin = [each | {"cookie": admin["cookie"], "token": admin["token"]} for each in people]
    return {"member": people[GROUPS:], "lead": people[:GROUPS], "admin": as_admin}


def add_homes(folder):
    """An import leaves homes to be adopted one by one. These get their rows, with a month of readings."""
    with database(folder / "gatehouse.db") as db:
        db.execute(
            "INSERT INTO space (kind, name, path, state, owner_id, base_bytes, limit_files, used_bytes, created_at)"
            " SELECT 'home', username, home, 'open', id, 200000000, 0, id * 50000, unixepoch() FROM person"
            " WHERE username LIKE 'sample%'"
        )
        for ago in range(1, 31):
            db.execute(
                "INSERT INTO space_day SELECT id, unixepoch() / 86400 - ?1, used_bytes - used_bytes * ?1 / 60, base_bytes"
                " FROM space WHERE name LIKE 'sample%'",
                (ago,),
            )


def add_requests(sandbox, viewers):
    for viewer in viewers:
        api = Api(sandbox.url, viewer["token"]["Authorization"].removeprefix("Bearer "))
        api.post(
            "/requests", 201, kind="storage", extra="10 MB", until=f"{date.today() + timedelta(30)}", reason="A sample"
        )


def add_nodes(sandbox):
    """They are powered down, in a partition where nothing waits."""
    names = f"spare[001-{SPARE_NODES}]"
    lines = f"""
ResumeProgram=/bin/true
SuspendProgram=/bin/true
NodeName={names} NodeAddr=127.0.0.1 Port=[30001-{30000 + SPARE_NODES}] CPUs=64 RealMemory=512000 Gres=gpu:a100:8 Features=a100,ib State=CLOUD
PartitionName=spare Nodes={names} MaxTime=1-0 SuspendTime=600
"""
    config = sandbox.run("cat", CONFIGS["slurmctld"]).replace("Nodes=ALL", "Nodes=gpu[1-4]")
    sandbox.run("tee", CONFIGS["slurmctld"], stdin=config + lines)
    sandbox.run("sed", "-i", f"s/^NodeName=gpu.1-4./&,{names}/", "/etc/slurm/gres.conf")
    restart("slurmctld")
    sandbox.run("scontrol", "reconfigure")
    wait_for(lambda: len(sandbox.admin.api.get("/cluster")["nodes"]) > SPARE_NODES, 60)


def add_people(sandbox):
    """Makes them on the cluster, and imports them as a site would. The first GROUPS people are the leads."""
    names = [username(number) for number in range(PEOPLE)]
    groups = {group_of(number): names[number::GROUPS] for number in range(GROUPS)}
    files = {
        "passwd": [
            f"{name}:x:{FIRST_ID + n}:{FIRST_ID + PEOPLE + n % GROUPS}:Sample {n}:/data/{name}:/bin/bash"
            for n, name in enumerate(names)
        ],
        "shadow": [f"{name}:*:::::::" for name in names],
        "group": [f"{group}:x:{FIRST_ID + PEOPLE + n}:{','.join(groups[group])}" for n, group in enumerate(groups)],
    }
    for name, lines in files.items():
        sandbox.run("sh", "-c", f"cat >>/etc/{name}", stdin="\n".join([*lines, ""]))
    sandbox.run("sed", "-i", f"/^gatehouse-users:/s/$/,{','.join(names)}/", "/etc/group")
    homes = "".join(f"install -d -m 700 -o {FIRST_ID + n} /data/{name}\n" for n, name in enumerate(names))
    sandbox.run("sh", "-e", stdin=homes)
    commands = [f"add account {','.join(groups)}"]
    for group, members in groups.items():
        commands += [
            f"add user {','.join(members)} account={group}",
            f"add coordinator account={group} names={members[0]}",
        ]
    sandbox.run("sacctmgr", "-Qi", stdin="\n".join([*commands, "exit\n"]))
    report = sandbox.run("gatehouse", "import", "--domain", "example.org", "--groups", ",".join(groups))
    assert f"Added {PEOPLE} people" in report, report[-2000:]


def add_history(folder, first, end, cluster="sandbox"):
    """Job 0 is the newest. They come at a steady rate, so that ten times the jobs go back ten times as far."""
    with database(folder / "mirror.db") as db:
        db.execute("PRAGMA cache_size = -500000")
        db.execute(
            """
            WITH RECURSIVE numbers (n) AS (SELECT :end - 1 UNION ALL SELECT n - 1 FROM numbers WHERE n > :first),
            past AS (SELECT n, :last_id - n AS id, :newest - n * :span / :whole AS at, n * 7919 % :people AS owner,
                     60 + n * 31 % 20000 AS seconds, n * 2654435761 / 64 % 100 AS luck FROM numbers)
            INSERT INTO job (cluster, job_id, submitted_at, base_id, label, name, username, account, partition, state,
                reason, is_over, exit_code, signal, nodes, node_count, cpus, gpus, memory_bytes, limit_seconds,
                eligible_at, started_at, ended_at, folder, output_path, error_path, qos, seen_round, is_backfill,
                is_measured, cpu_used_ms, memory_used_bytes)
            SELECT :cluster, id, at, id, id, 'sample-run-' || n, printf('sample%04d', owner),
                printf('samples%03d', owner % :groups), 'compute',
                CASE WHEN luck < 75 THEN 'COMPLETED' WHEN luck < 87 THEN 'FAILED' WHEN luck < 97 THEN 'CANCELLED'
                ELSE 'TIMEOUT' END, 'None', 1, luck BETWEEN 75 AND 86, 0, 'gpu' || (1 + n / 7 % 4), 1, 8, 1 + n % 8,
                32 << 30, 21600, at, at + 30, at + 30 + seconds, '/tmp', '/tmp/slurm-' || id || '.out',
                '/tmp/slurm-' || id || '.out', 'normal', 0, 1, 1, seconds * 80 * luck, luck << 28 FROM past
            """,
            {
                "first": first,
                "end": end,
                "last_id": FIRST_PAST_ID + WHOLE_HISTORY,
                "newest": int(time.time()) - 6 * 3600,
                "span": HISTORY_DAYS * 86400,
                "whole": WHOLE_HISTORY,
                "people": PEOPLE,
                "groups": GROUPS,
                "cluster": cluster,
            },
        )
