"""project_quotas.py AGENT xfs|ext4: inside the guest, has the real agent manage a folder while real users write to it."""

import json
import os
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

AGENT, KIND = sys.argv[1:]
MB = 1_000_000
IDS = {"gatehouse": 900, "gatehouse-operator": 901, "nobody": 65534, "ann": 70001, "ben": 70002, "cat": 70003}
ROOT, STATE = "/run/data/shared", Path("/run/state")
TOP = f"{ROOT}/team"
MEMBERS = {"name": "team", "group": "lab", "owner": "ann", "writers": ["ann", "ben"], "readers": ["cat"]}
FULL = {"xfs": "No space left on device", "ext4": "Disk quota exceeded"}[KIND]


def start_agent():
    Path("/etc/passwd").write_text("".join(f"{name}:*:{uid}:{uid}::/:/bin/sh\n" for name, uid in IDS.items()))
    Path("/etc/group").write_text("gatehouse-users:*:800:\nlab:*:70000:\n")
    for record, number in {
        "groups/lab": 70000,
        **{f"users/{name}": IDS[name] for name in ["ann", "ben", "cat"]},
    }.items():
        (STATE / record).parent.mkdir(parents=True, exist_ok=True)
        (STATE / record).write_text(f"{number}\n")
    Path("/run/jwt.key").write_bytes(os.urandom(32))
    Path("/run/agent.conf").write_text(
        f"[agent]\nsocket = /run/socket\nstate_folder = {STATE}\n"
        "[accounts]\nfirst_id = 70000\nlast_id = 79999\nhome_root = /run/data\nkey_folder = /run/keys\n"
        "[slurm]\nurl = http://127.0.0.1:1\nkey_file = /run/jwt.key\n"
        f"[folders]\nroot = {ROOT}\nquota = {KIND}\n"
    )
    agent = subprocess.Popen([AGENT, "--config", "/run/agent.conf"])
    while " 00010000 " not in Path("/proc/net/unix").read_text():
        assert agent.poll() is None
        time.sleep(0.1)


def call(verb, **arguments):
    request, data = json.dumps({"verb": verb, "arguments": arguments}).encode(), b""
    with socket.socket(socket.AF_UNIX) as agent:
        os.seteuid(IDS["gatehouse"])
        agent.connect("/run/socket")
        os.seteuid(0)
        agent.sendall(struct.pack(">cI", b"C", len(request)) + request)
        stream = agent.makefile("rb")
        while (header := struct.unpack(">cI", stream.read(5)))[0] == b"D":
            data += stream.read(header[1])
        result = json.loads(stream.read(header[1]))
    assert header[0] == b"R", result
    return json.loads(data) if data.strip() else result


def complaint(user, command, inside=None):
    """Empty when the command works. Root enters `inside` for it, as if its shell had been there all along."""
    done = subprocess.run(
        command,
        cwd=inside,
        shell=True,
        user=IDS[user],
        group=IDS[user],
        extra_groups=[],
        capture_output=True,
        text=True,
    )
    return done.stderr if done.returncode else ""


def write(user, name, megabytes):
    return complaint(user, f"dd if=/dev/zero of={TOP}/{name} bs=1MB count={megabytes} conv=fsync")


def set_limit(megabytes, files=0):
    call("storage.limit", kind="folder", name="team", bytes=megabytes * MB, files=files)


def read():
    return next(each for each in call("storage.read", kind="folder") if each["name"] == "team")


def check_limits():
    set_limit(10)
    assert FULL in write("ann", "first", 12)
    assert 0 <= read()["limit_bytes"] - 10 * MB < 4096 and 8 * MB < read()["used_bytes"] < 10.1 * MB
    set_limit(30)
    assert not write("ben", "second", 10)
    set_limit(10)
    assert FULL in write("ben", "third", 1)
    assert Path(TOP, "second").stat().st_size == 10 * MB
    assert not complaint("ann", f"rm {TOP}/*")

    set_limit(10, files=5)
    assert FULL in complaint("ann", f"cd {TOP} && touch 1 2 3 4 5 6")
    assert (read()["used_files"], read()["limit_files"]) == (5, 5)


def check_members():
    assert not complaint("ben", f"echo edit >>{TOP}/1")
    assert not complaint("cat", f"cat {TOP}/1") and complaint("cat", f"echo edit >>{TOP}/1")
    set_limit(10)
    outside = Path("/run/data/outside")
    outside.mkdir()
    os.chown(outside, IDS["ann"], IDS["ann"])
    assert not complaint("ann", f"cd {outside} && touch own && ln -s $PWD $PWD/own {TOP} && ln {TOP}/2 linked")

    def rights_outside():
        return [(each.stat().st_mode, each.stat().st_ctime_ns) for each in [outside, *outside.iterdir()]]

    subprocess.run(["chattr", "+i", f"{TOP}/3"], check=True)
    before = rights_outside()
    assert call("folder.spread", **MEMBERS | {"writers": ["ann"]})["skipped"] == 2
    assert rights_outside() == before
    subprocess.run(["chattr", "-i", f"{TOP}/3"], check=True)
    assert "Permission denied" in complaint("ben", f"cat {TOP}/1")


def check_drift_and_adoption():
    subprocess.run(["chattr", "-p", "0", TOP], check=True)
    assert read()["limit_bytes"] == 0
    set_limit(20)
    limit = read()["limit_bytes"]
    assert 0 <= limit - 20 * MB < 4096

    (STATE / "folders/team").unlink()
    (STATE / "adopt").write_text(f"{TOP}\n")
    assert call("storage.adopt", kind="folder", name="team")["limit_bytes"] == limit
    assert not (STATE / "adopt").read_text()

    project = (STATE / "folders/team").read_text()
    subprocess.run(["chattr", "-p", "77", TOP], check=True)
    call("storage.adopt", kind="folder", name="team")
    assert (STATE / "folders/team").read_text() == project
    set_limit(20)


def check_the_end():
    assert not complaint("ann", f"mkdir {TOP}/d && head -c 2M /dev/zero >{TOP}/d/f")
    call("folder.ensure", **MEMBERS, is_closed=True)
    set_limit(20)
    call("folder.spread", **MEMBERS, is_closed=True)
    assert "Permission denied" in complaint("ben", "rm -f f", f"{TOP}/d")
    assert FULL in complaint("ann", "touch g", f"{TOP}/d")
    assert FULL in complaint("ann", "head -c 1M /dev/zero >>f", f"{TOP}/d")

    call("folder.ensure", **MEMBERS)
    set_limit(20)
    call("folder.spread", **MEMBERS)
    assert not complaint("ben", f"echo more >>{TOP}/d/f")
    call("folder.ensure", **MEMBERS, is_closed=True)
    assert "Permission denied" in complaint("ann", f"ls {TOP}") and Path(TOP, "1").read_text() == "edit\n"
    call("folder.delete", name="team")
    assert not os.listdir(ROOT)


os.mkdir("/run/data")
subprocess.run(["mount", "-t", KIND, "-o", "prjquota", "/dev/vda", "/run/data"], check=True)
os.mkdir(ROOT)
start_agent()
call("folder.ensure", **MEMBERS)
for check in [check_limits, check_members, check_drift_and_adoption, check_the_end]:
    check()
    print("passed:", check.__name__, flush=True)
