"""Sample people. Their sign-ins and past jobs are written straight into the portal's databases."""

import base64
import contextlib
import hashlib
import secrets
import sqlite3
import time

PEOPLE, GROUPS, FIRST_ID = 2000, 200, 40_000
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


def sign_in(db, name):
    """Returns the cookie."""
    cookie = secrets.token_urlsafe(32)
    digest = base64.urlsafe_b64encode(hashlib.sha256(cookie.encode()).digest()).decode().rstrip("=")
    db.execute(
        "INSERT INTO session (hash, person_id, created_at, seen_at, proved_at)"
        " SELECT ?, id, unixepoch(), unixepoch(), unixepoch() FROM person WHERE username = ?",
        (digest, name),
    )
    return cookie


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
    return names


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
                ELSE 'TIMEOUT' END, 'None', 1, luck BETWEEN 75 AND 86, 0, 'gpu' || (1 + n % 4), 1, 8, 1 + n % 8,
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
