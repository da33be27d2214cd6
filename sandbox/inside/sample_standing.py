"""Gives the demo's two groups a made-up standing for each of the last 30 days, marked as sample."""

import contextlib
import math
import sqlite3
import time

DAY = 86400
SHARE = 100 / 202  # two groups of 100 shares, beside root and the Operator with one each


def used_by_vision(days_ago: int) -> float:
    """A quiet start, and then a rush towards a deadline."""
    return 0.3 + 0.42 / (1 + math.exp((days_ago - 9) / 2.5)) + 0.025 * math.sin(days_ago * 0.9)


def main() -> None:
    today = int(time.time()) // DAY * DAY
    rows = [
        (group, today - days_ago * DAY, SHARE, used)
        for days_ago in range(1, 31)
        for group, used in [("vision", used_by_vision(days_ago)), ("safety", 1 - used_by_vision(days_ago))]
    ]
    with contextlib.closing(sqlite3.connect("/var/lib/gatehouse/mirror.db", timeout=30)) as mirror, mirror:
        mirror.executemany(
            "REPLACE INTO share_day (account, day_at, cluster_share, used, readings, is_sample)"
            " VALUES (?, ?, ?, ?, 1, 1)",
            rows,
        )


if __name__ == "__main__":
    main()
