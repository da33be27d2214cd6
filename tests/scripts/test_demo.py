"""scripts/demo, as a newcomer runs it. These come before the end-to-end tests, so that one sandbox runs at a time."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

from harness.clients import Visitor
from harness.sandbox import PROJECT, script
from harness.waiting import wait_for


@contextlib.contextmanager
def demo(folder, *wrapper):
    """Yields what it printed, and then presses Ctrl-C."""
    printed = folder / "printed"
    with (
        printed.open("w") as output,
        subprocess.Popen(
            [*wrapper, PROJECT / "scripts/demo"],
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
    ):
        try:
            wait_for(lambda: "Ctrl-C" in printed.read_text() or process.poll() is not None, 1800)
            assert process.poll() is None, printed.read_text()
            yield printed.read_text()
        finally:
            os.killpg(process.pid, signal.SIGINT)
    wait_for(lambda: subprocess.run(["pgrep", "--session", str(process.pid)], capture_output=True).returncode == 1)


def sign_in(printed, name):
    return Visitor(re.search(r"http://[\d.:]+\d", printed)[0]).sign_in(
        name, re.search(rf"^  {name} +(\w+)", printed, re.M)[1]
    )


def processes_in(namespace):
    found = []
    for link in Path("/proc").glob("[0-9]*/ns/pid"):
        with contextlib.suppress(OSError):
            if os.readlink(link) == namespace and "State:\tZ" not in (link.parents[1] / "status").read_text():
                found.append(link.parts[2])
    return found


def test_the_demo_has_running_jobs_listens_only_on_loopback_and_leaves_nothing(tmp_path):
    mounts = Path("/proc/self/mounts").read_text()
    with demo(tmp_path) as printed:
        alice = sign_in(printed, "alice")
        wait_for(lambda: "Running on" in alice.get("/jobs").text)
        assert "Dave Sample" in sign_in(printed, "admin").get("/inbox").text
        listening = [line.split()[4] for line in script("run", "ss", "-Htulnp").stdout.splitlines() if "users:" in line]
        assert len(listening) > 10 and all(address.startswith("127.") for address in listening), listening
        namespace = script("run", "readlink", "/proc/self/ns/pid").stdout.strip()
        assert processes_in(namespace)
    assert not processes_in(namespace)
    assert Path("/proc/self/mounts").read_text() == mounts
    assert script("info", check=False).returncode == 1


def test_without_namespaces_the_demo_says_so_and_starts_the_portal_alone(tmp_path):
    with demo(tmp_path, "setpriv", "--bounding-set", "-sys_admin") as printed:
        assert "needs mount, PID and UTS namespaces" in printed
        assert "The cluster is not connected" in sign_in(printed, "admin").get("/jobs").text
