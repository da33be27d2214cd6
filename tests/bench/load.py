"""Sends requests: one at a time, or with wrk to the portal and to the bare server in turn."""

import contextlib
import http.client
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from harness.lone_portal import free_port
from harness.sandbox import PROJECT
from harness.waiting import wait_for

CONNECTIONS = 32


class Reader:
    def __init__(self, url):
        self.connection = http.client.HTTPConnection(urlsplit(url).netloc)

    def reply(self, path, headers):
        self.connection.request("GET", path, headers=headers)
        reply = self.connection.getresponse()
        body = reply.read()
        assert reply.status == 200, (path, reply.status, body[:200])
        return reply, body

    def get(self, path, headers):
        return self.reply(path, headers)[1]

    def milliseconds(self, path, headers):
        started = time.perf_counter()
        self.get(path, headers)
        return (time.perf_counter() - started) * 1000


@contextlib.contextmanager
def wrk_running(url, requests, seconds, connections=CONNECTIONS, rest_ms=0, niceness=0):
    """`requests` are pairs of a path and headers. Yields a dict, which has wrk's figures once the block has ended."""
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines("\t".join([path, *map(": ".join, headers.items())]) + "\n" for path, headers in requests)
        file.flush()
        script, run = Path(__file__).with_name("everyone.lua"), {}
        command = [
            "nice",
            f"-n{niceness}",
            "wrk",
            "-t1",
            f"-c{connections}",
            f"-d{seconds}",
            "--timeout=20",
            "-s",
            script,
            url,
        ]
        with subprocess.Popen(
            [*command, "--", file.name], stdout=subprocess.PIPE, env=os.environ | {"REST_MS": str(rest_ms)}
        ) as wrk:
            try:
                yield run
            except BaseException:
                wrk.terminate()
                raise
            run |= json.loads(wrk.stdout.read().splitlines()[-1])
    assert run["requests"], requests[0][0]
    run |= {"rate": run["requests"] / run["seconds"], "bytes_each": run["bytes"] / run["requests"]}


def wrk(*arguments):
    with wrk_running(*arguments) as run:
        pass
    assert not run["errors"], (arguments[1][0][0], run)
    return run


@contextlib.contextmanager
def bare_server():
    port = free_port()
    with subprocess.Popen([PROJECT / "build/release/bin/bare_server", str(port)]) as bare:
        try:
            wait_for(lambda: subprocess.check_output(["ss", "-Htln", f"sport = :{port}"]))
            yield f"http://127.0.0.1:{port}"
        finally:
            bare.terminate()


def mean_size(url, requests):
    reader = Reader(url)
    return round(statistics.mean(len(reader.get(*each)) for each in requests[:: len(requests) // 20 + 1]))


def against_bare(url, bare, requests, size, rounds, seconds):
    """The two servers take turns, and get the same headers. Each figure is the median of the rounds."""
    fixed = [(f"/{size}", headers) for _, headers in requests]
    runs = [(wrk(bare, fixed, seconds), wrk(url, requests, seconds)) for _ in range(rounds)]
    assert all(ours["bytes_each"] > 0.5 * size for _, ours in runs), "some were not signed in"
    fixed_rate, rate = (statistics.median(run["rate"] for run in side) for side in zip(*runs, strict=True))
    return {
        "fixed_rate": round(fixed_rate),
        "rate": round(rate),
        "percent": round(100 * rate / fixed_rate, 1),
        "p99_ms": round(statistics.median(run["p99_ms"] for _, run in runs), 1),
        "bytes_each": statistics.median(run["bytes_each"] for _, run in runs),
    }
