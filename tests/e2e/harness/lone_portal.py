"""A portal of its own, with no cluster, for tests of the command line and the config."""

import contextlib
import fcntl
import functools
import socket
import subprocess

from harness.sandbox import PASSWORD, PROJECT
from harness.waiting import wait_for

_ports = iter(range(26000, 32768))  # above the sandboxes', and below those that the kernel hands out


@functools.cache
def _claims():
    return (PROJECT / "build/ports.lock").open("w")


def free_port():
    """One that no other test gets, even in another process."""
    for port in _ports:
        with contextlib.suppress(OSError):
            fcntl.lockf(_claims(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            socket.create_server(("127.0.0.1", port)).close()
            return port
    raise AssertionError("no port is left")


class LonePortal:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.config, self.data = folder / "gatehouse.conf", folder / "data"
        self.url = f"http://127.0.0.1:{self.port}"
        self.program = [PROJECT / "build/check/bin/gatehouse", "--config", self.config]

    def run(self, *arguments, stdin=PASSWORD):
        return subprocess.run([*self.program, *arguments], input=stdin, capture_output=True, text=True, timeout=30)

    def init(self, url=None, **options):
        return self.run(
            "init",
            "--url",
            url or self.url,
            "--listen",
            f"127.0.0.1:{self.port}",
            "--data",
            self.data,
            "--username",
            "admin",
            "--email",
            "admin@example.org",
            **options,
        )

    @contextlib.contextmanager
    def serving(self, extra_config="", smtp_port=None):
        """It is pointed at no agent, and at no GitHub or mail server but the test's own."""
        text = self.config.read_text().replace("127.0.0.1:25\n", f"127.0.0.1:{smtp_port or free_port()}\n")
        if "[github]" not in text + extra_config:
            text += "[github]\nurl = off\n"
        if "[agent]" not in text:
            self.config.write_text(f"{text}[agent]\nsocket = {self.folder}/no-agent\n{extra_config}")
        log = self.folder / "log"
        with log.open("w") as output, subprocess.Popen([*self.program, "serve"], stderr=output) as process:
            try:
                wait_for(lambda: "Listening" in log.read_text(), what=log.read_text)
                yield process
            finally:
                process.terminate()
        assert process.returncode == 0, log.read_text()
