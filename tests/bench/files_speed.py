"""Files and the terminal, against scp, ls and ssh in the same sandbox."""

import filecmp
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness.apps import await_ready, start
from harness.files import PATCH, begin
from harness.ssh import KeyPair
from harness.storage import MB, grant
from harness.terminal import Terminal

FILE_BYTES, FOLDER_FILES, ROUNDS, KEYSTROKES = 1000 * MB, 100_000, 3, 200


def seconds_of(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def run(*command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


class FilesSpeed:
    def __init__(self, sandbox, folder):
        self.sandbox, self.folder, self.person = sandbox, folder, sandbox.add_person()
        key = KeyPair(folder / "key")
        self.person.api.post("/keys", 201, key=key.public)
        grant(self.person, "4 GB")
        self.login = f"{self.person.name}@127.0.0.1"
        self.ssh_options = ["-F/dev/null", f"-i{key.path}", f"-oPort={sandbox.info['ssh_port']}", "-oLogLevel=ERROR"]
        self.ssh_options += ["-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "-oBatchMode=yes"]
        self.ssh_options += [
            "-oIgnoreUnknown=ObscureKeystrokeTiming",
            "-oObscureKeystrokeTiming=no",
        ]  # which delays them

    def memory_mb(self, field):
        status = self.sandbox.run("sh", "-c", "cat /proc/$(cat /run/service-portal.pid)/status")
        return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024 / 1e6

    def curl(self, path, headers, *options):
        lines = [f"-H{name}: {value}" for name, value in (dict(self.person.api.session.headers) | headers).items()]
        run("curl", "-fsS", "--noproxy", "*", *lines, *options, self.person.api.url + path)

    def upload(self, source):
        self.curl(begin(self.person, "data", FILE_BYTES), PATCH | {"Upload-Offset": 0}, "-XPATCH", "-T", source)

    def transfers(self):
        """The two take turns, and each starts with nothing waiting to be written."""
        source, copy = self.folder / "source", self.folder / "copy"
        with source.open("wb") as file:
            for _ in range(FILE_BYTES // MB):
                file.write(os.urandom(MB))
        ways = {
            "scp_up": lambda: run("scp", *self.ssh_options, source, f"{self.login}:data"),
            "scp_down": lambda: run("scp", *self.ssh_options, f"{self.login}:data", copy),
            "upload": lambda: self.upload(source),
            "download": lambda: self.curl("/files/content?path=data", {}, "-o", copy),
        }
        self.sandbox.run("sh", "-c", "echo 5 >/proc/$(cat /run/service-portal.pid)/clear_refs")  # resets the peak
        before, rates = self.memory_mb("VmRSS"), {name: [] for name in ways}
        for _ in range(ROUNDS):
            for name, way in ways.items():
                os.sync()
                rates[name].append(FILE_BYTES / MB / seconds_of(way))
                if "down" in name:
                    filecmp.clear_cache()
                    assert filecmp.cmp(source, copy, shallow=False)
                    copy.unlink()
                    self.person.run("sh", "-c", "rm data; sync")
        rate = {name: statistics.median(each) for name, each in rates.items()}
        return {f"{name}_mb_per_s": round(value) for name, value in rate.items()} | {
            "upload_against_scp": round(rate["upload"] / rate["scp_up"], 2),
            "download_against_scp": round(rate["download"] / rate["scp_down"], 2),
            "transfers_rss_growth_mb": round(self.memory_mb("VmHWM") - before, 1),
        }

    def large_folder(self):
        self.person.run("sh", "-c", f"mkdir many; cd many; seq -f sample-%g.txt {FOLDER_FILES} | xargs touch; sync")
        visitor = self.person.visitor()

        def show(query):
            assert f"{FOLDER_FILES:,} items" in visitor.get(f"/files?path=many{query}").text

        def list_long():
            return float(self.person.run("bash", "-c", "TIMEFORMAT=%R; { time ls -l many >/dev/null; } 2>&1"))

        rounds = [(list_long(), seconds_of(show, ""), seconds_of(show, "&sort=-modified")) for _ in range(7)]
        listing, by_name, by_time = map(statistics.median, zip(*rounds, strict=True))
        self.person.run("rm", "-r", "many")
        return {
            "ls_of_100000_ms": round(listing * 1000),
            "folder_of_100000_against_ls": round(by_name / listing, 2),
            "the_same_by_time_against_ls": round(by_time / listing, 2),
        }

    def keystrokes(self):
        path = start(self.person, "terminal", cpus=1)
        await_ready(self.person, path)
        command = ["ssh", "-tt", *self.ssh_options, self.login]
        with (
            Terminal(self.person, path) as terminal,
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as ssh,
        ):

            def by_portal():
                since = len(terminal.output)
                terminal.type("x")
                terminal.see("x", since)

            def read_ssh_until(text):
                while text not in (data := ssh.stdout.read(4096)):
                    assert data

            def by_ssh():
                ssh.stdin.write(b"x")
                read_ssh_until(b"x")

            terminal.await_prompt()
            read_ssh_until(b"$ ")
            rounds = [(seconds_of(by_portal), seconds_of(by_ssh)) for _ in range(KEYSTROKES)]
            ssh.terminate()
        self.person.api.delete(path)
        ours, theirs = (round(statistics.median(each) * 1000, 2) for each in zip(*rounds, strict=True))
        return {"keystroke_echo_ms": ours, "ssh_keystroke_echo_ms": theirs}


def figures(sandbox):
    with tempfile.TemporaryDirectory() as folder:
        speed = FilesSpeed(sandbox, Path(folder))
        return speed.keystrokes() | speed.large_folder() | speed.transfers()
