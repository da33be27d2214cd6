"""A fresh Debian machine (tests/install/site), and the manual's own commands to run on it."""

import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness.sandbox import PASSWORD, PROJECT
from harness.waiting import wait_for

SITE = PROJECT / "tests/install/site"
LAYERS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gatehouse/layers"
ENVIRONMENT = ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "DEBIAN_FRONTEND=noninteractive"]


def code_of(page):
    return code_in(PROJECT / "docs" / page)


def code_in(page):
    """The page's shell code, by the heading that it stands under."""
    sections = re.findall(r"(?ms)^##+ (.*?)$(.*?)(?=^##+ |\Z)", page.read_text())
    code = {title: "".join(re.findall(r"(?ms)^```sh\n(.*?)^```$", text)) for title, text in sections}
    return {title: lines for title, lines in code.items() if lines}


def checked(command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, f"{command[-1]}\n{done.stdout[-6000:]}"
    return done.stdout.strip()


def prepare_layer(suite, name, version, script, make_input):
    """Runs the script on a fresh root with the network, unless that was done for this version already."""
    layer = LAYERS / f"{suite}-{name}"
    stamp, wanted = layer / "version", f"{version}\n{script}"
    if not stamp.exists() or stamp.read_text() != wanted:
        shutil.rmtree(layer, ignore_errors=True)
        (layer / "upper/srv").mkdir(parents=True)
        make_input(layer / "upper/srv")
        checked([SITE, "prepare", suite, layer, "bash", "-euc", f"cd /srv\n{script}"])
        stamp.write_text(wanted)
    return layer


class FreshSite:
    def __init__(self, pid):
        self.files = Path(f"/proc/{pid}/root")
        self.enter = ["nsenter", "--target", str(pid), "--mount", "--uts", "--ipc", "--net", "--pid", "--root", "--wd"]

    def run(self, script, folder="/root"):
        """Whatever asks for a password gets the sample one."""
        command = [*self.enter, "env", "-i", "-C", folder, *ENVIRONMENT, "timeout", "90", "bash", "-euc", script]
        return checked(command, input=PASSWORD)

    def is_true(self, script):
        return self.run(f"if {{ {script}; }} &>/dev/null; then echo yes; fi") == "yes"

    def wait_until(self, script, timeout=60):
        wait_for(lambda: self.is_true(script), timeout, lambda: script)


@contextlib.contextmanager
def booted(suite, layer, folder):
    def first_process():
        assert machine.poll() is None, (folder / "boot.log").read_text()
        return subprocess.run(["pgrep", "-x", "-P", str(machine.pid), "systemd"], capture_output=True).stdout

    with (
        (folder / "boot.log").open("w") as log,
        subprocess.Popen(
            [SITE, "boot", suite, layer, folder], stdin=subprocess.DEVNULL, stdout=log, stderr=log
        ) as machine,
    ):
        pid = int(wait_for(first_process, 60))
        site = FreshSite(pid)
        try:
            site.wait_until("systemctl is-active basic.target")
            assert not site.run("ip route"), "the site must have nothing but loopback"
            yield site
        except BaseException:
            print(site.run("journalctl --no-pager -n 60; tail -n 8 /sandbox/log/*.log || true"))
            raise
        finally:
            os.kill(pid, 9)  # the kernel then ends all that is inside
