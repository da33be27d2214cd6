"""Makes up 30 days of use for the demo. The jobs are summed as real ones are, and then deleted."""

import contextlib
import random
import sqlite3
import sys
import time
from typing import NamedTuple

HOUR, DAY = 3600, 86400
GPUS, CPUS = 32, 256
# Each person's group, the sizes of their jobs, and how busy they keep a GPU.
PEOPLE = {
    "alice": ("vision", [2, 4, 8, 16], 85),
    "bob": ("vision", [1, 1, 2, 4], 45),
    "carol": ("safety", [1, 4, 8], 70),
}


class Run(NamedTuple):
    user: str
    gpus: int
    submitted: int
    started: int
    ended: int


def schedule(dice: random.Random, first: int, last: int) -> list[Run]:
    """First come, first served. More jobs come by day, and in the last week."""
    runs: list[Run] = []
    start = first
    for submitted in range(first, last, HOUR // 2):
        if dice.random() > (0.5 if 8 <= submitted % DAY // HOUR < 20 else 0.15) * (
            1 + (submitted > last - 7 * DAY) / 2
        ):
            continue
        user = dice.choice(list(PEOPLE))
        gpus = dice.choice(PEOPLE[user][1])
        start = max(start, submitted + dice.randint(2, 90))
        while sum(run.gpus for run in runs if run.ended > start) + gpus > GPUS:
            start = min(run.ended for run in runs if run.ended > start)
        if start < last:
            runs.append(Run(user, gpus, submitted, start, min(start + dice.randint(HOUR // 3, 9 * HOUR), last)))
    return runs


def add_run(database: sqlite3.Connection, dice: random.Random, number: int, run: Run) -> None:
    group, _, busy = PEOPLE[run.user]
    seconds, cpus, memory = run.ended - run.started, run.gpus * 6, run.gpus * 48 << 30
    row = {
        **dict.fromkeys(["reason", "nodes", "folder", "output_path", "error_path"], ""),
        **dict.fromkeys(["job_id", "base_id", "label"], number),
        **dict.fromkeys(["is_over", "is_backfill", "is_measured", "node_count"], 1),
        "cluster": "sample",
        "name": "sample",
        "state": "COMPLETED",
        "seen_round": 0,
        "username": run.user,
        "account": group,
        "partition": "interactive" if seconds < 2 * HOUR else "compute",
        "submitted_at": run.submitted,
        "started_at": run.started,
        "ended_at": run.ended,
        "limit_seconds": 4 * HOUR if seconds < 2 * HOUR else 12 * HOUR,
        "gpus": run.gpus,
        "gpu_types": f'[["a100",{run.gpus}]]',
        "cpus": cpus,
        "memory_bytes": memory,
        "cpu_used_ms": cpus * seconds * dice.randint(200, 800),
        "memory_used_bytes": memory * dice.randint(15, 70) // 100,
        "gpu_percent": busy + dice.randint(-12, 12),
        "gpu_memory_bytes": dice.randint(8, busy * 8 // 10) << 30,
    }
    database.execute(f"INSERT INTO job ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", list(row.values()))


def add_hour(database: sqlite3.Connection, runs: list[Run], hour: int) -> None:
    running = [run.gpus for run in runs if run.started <= hour < run.ended]
    waiting = [run.gpus for run in runs if run.submitted <= hour < run.started]
    database.execute(
        "INSERT OR IGNORE INTO cluster_load VALUES (?, 240, ?, ?, 0, ?, ?, ?, ?, ?)",
        [
            hour,
            *(240 * n for n in [GPUS, sum(running), CPUS, sum(running) * 6, len(running), len(waiting), sum(waiting)]),
        ],
    )


def main(path: str = "/var/lib/gatehouse/mirror.db") -> None:
    dice = random.Random(7)
    today = int(time.time()) // DAY * DAY
    runs = schedule(dice, today - 30 * DAY, today - 1)
    with contextlib.closing(sqlite3.connect(path, timeout=30)) as database, database:
        for number, run in enumerate(runs, 1):
            add_run(database, dice, number, run)
        database.execute("DELETE FROM job WHERE cluster = 'sample'")
        for hour in range(today - 30 * DAY, today, HOUR):
            add_hour(database, runs, hour)
        database.execute("UPDATE usage_state SET sample_until = ?", [today])


if __name__ == "__main__":
    main(*sys.argv[1:])
