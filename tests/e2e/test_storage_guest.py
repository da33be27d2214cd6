"""XFS and ext4 project quotas, under qemu. The checks themselves are in tests/guest/project_quotas.py."""

import re
import subprocess

import pytest
from harness.sandbox import PROJECT

MAKE = {"xfs": "mkfs.xfs -q", "ext4": "mkfs.ext4 -q -I 256 -O quota,project"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", MAKE)
def test_the_agent_enforces_project_quotas(kind, tmp_path):
    image, guest = tmp_path / "disk", PROJECT / "tests/guest"
    prepare = f'source "$0"; install_packages xfsprogs e2fsprogs; truncate -s 320M "$1"; {MAKE[kind]} "$1"'
    subprocess.run(["bash", "-ec", prepare, PROJECT / "scripts/lib/install.sh", image], check=True)
    command = ["/usr/bin/python3", guest / "project_quotas.py", PROJECT / "build/check/bin/gatehouse-agent", kind]
    done = subprocess.run([guest / "run", image, *command], capture_output=True, text=True)
    assert re.findall(r"passed: check_(\w+)", done.stdout) == ["limits", "members", "drift_and_adoption", "the_end"], (
        done.stdout + done.stderr
    )
