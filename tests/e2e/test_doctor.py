"""`gatehouse doctor`. Most faults are made in the config of a second agent, so that the sandbox's own is left alone."""

import contextlib
import re

import pytest
from harness.data_folder import damage
from harness.lone_portal import LonePortal, free_port
from harness.sandbox import unique

# Arguments: the two configs, shell lines to run first, a wrapper for the agent, and the word that picks the checks.
SECOND_AGENT = """
set -e
mkdir -m 755 "$0" && cd "$0"
trap 'jobs -p | xargs -r kill 2>/dev/null || true; wait; cd /; rm -rf "$0"' EXIT
printf %s "$1" >agent.conf
printf %s "$2" >gatehouse.conf
eval "$3"
$4 gatehouse-agent --config agent.conf &>log &
until grep -qs Listening log; do kill -0 $! || { cat log; exit 9; }; sleep 0.02; done
gatehouse --config "$0/gatehouse.conf" doctor "$5"
"""

# A stand-in for slurmrestd, since a sandbox has one clock and no Slurm from the future.
STAND_IN = """
import http.server, json, sys, time
version, skew = sys.argv[1], int(sys.argv[2])
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        is_spoken = f"/v0.0.{version}/" in self.path
        self.send_response(200 if is_spoken else 404)
        self.end_headers()
        self.wfile.write(json.dumps({"statistics": {"req_time": int(time.time()) + skew}}).encode() if is_spoken else b"No")
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


def stand_in(version, skew):
    return (
        f"python3 -c '{STAND_IN}' {version} {skew} >port 2>/dev/null &\n"
        "until [[ -s port ]]; do sleep 0.02; done; sed -i s/PORT/$(<port)/ agent.conf"
    )


def with_settings(text, settings):
    """`settings` maps "section key" to a value."""
    for name, value in settings.items():
        section, key = name.split()
        parts = re.split(r"(?m)^(?=\[)", text)
        text = "".join(
            re.sub(rf"(?m)^{key} =.*", "", part) if part.startswith(f"[{section}]") else part for part in parts
        )
        text += f"\n[{section}]\n{key} = {value}\n"
    return text


@pytest.fixture(scope="module")
def doctor(running_sandbox):
    configs = [running_sandbox.run("cat", f"/etc/gatehouse/{name}.conf") for name in ("agent", "gatehouse")]

    def run(word, agent=None, portal=None, first="", wrapper=""):
        folder = f"/run/{unique('doctor')}"
        socket = {"agent socket": "HERE/socket"}
        changes = [socket | {"agent state_folder": "HERE/state"} | (agent or {}), socket | (portal or {})]
        texts = [with_settings(*each).replace("HERE", folder) for each in zip(configs, changes, strict=True)]
        return running_sandbox.run("bash", "-c", SECOND_AGENT, folder, *texts, first, wrapper, word, check=False)

    return run


def test_a_fresh_site_is_well_and_the_doctor_leaves_nothing(sandbox):
    report = sandbox.run("gatehouse", "doctor")
    for word in ["slurmrestd", "token", "clock", "PrivateData", "accounting", "agent", "squashed", "key folder"]:
        assert re.search(rf"^ok .*{word}", report, re.M), word
    for word in ["Quotas", "SMTP", "Slack", "hf client", "permissions", "database"]:
        assert re.search(rf"^ok .*{word}", report, re.M), word
    assert "It speaks v0.0." in report and "FAILED" not in report
    assert "Gatehouse-probe" not in sandbox.run("ls", "-A", "/data", "/data/.keys", "/data/private_models")


OWN_KEY = {"slurm key_file": "HERE/key"}
FAULTS = {
    "no slurmrestd": (
        "slurmrestd",
        {"agent": {"slurm url": f"http://127.0.0.1:{free_port()}"}},
        "Start slurmrestd with `-a rest_auth/jwt`",
    ),
    "too new": (
        "slurmrestd",
        {"agent": {"slurm url": "http://127.0.0.1:PORT"}, "first": stand_in(47, 0)},
        "speaks v0.0.47, and this Gatehouse knows up to",
    ),
    "too old": (
        "slurmrestd",
        {"agent": {"slurm url": "http://127.0.0.1:PORT"}, "first": stand_in(37, 0)},
        "Slurm must be 22.05 or later",
    ),
    "clock": (
        "clock",
        {"agent": {"slurm url": "http://127.0.0.1:PORT"}, "first": stand_in(42, -630)},
        "ahead of the controller's.\n        Tokens last two minutes, so run NTP",
    ),
    "wrong key": ("token", {"agent": OWN_KEY, "first": "echo another >key"}, "[slurm] key_file in agent.conf is the"),
    "no Operator": (
        "accounting",
        {"agent": {"slurm operator": "daemon"}},
        "Run: sacctmgr add user daemon account=root adminlevel=operator",
    ),
    "no parent": ("accounting", {"agent": {"slurm parent_account": "absent"}}, "Run: sacctmgr add account absent"),
    # What root_squash takes away, without an NFS server.
    "squashed": (
        "squashed",
        {
            "agent": {"folders root": "HERE/plain"},
            "first": "mkdir -m 555 plain",
            "wrapper": "setpriv --bounding-set -dac_override",
        },
        "with no_root_squash",
    ),
    "open key folder": (
        "key folder",
        {"agent": {"accounts key_folder": "HERE/open/keys"}, "first": "mkdir -m 775 open"},
        "chmod go-w /run/doctor",
    ),
    "closed key folder": (
        "key folder",
        {"agent": {"accounts key_folder": "HERE/keys"}, "first": "mkdir -m 700 keys"},
        "Run: chmod o+x /run/doctor",
    ),
    "no quotas": (
        "quotas",
        {"agent": {"folders root": "HERE/plain"}, "first": "mkdir plain"},
        "[folders] quota in agent.conf (btrfs) is the file system of",
    ),
    "key for all": ("secrets", {"agent": OWN_KEY, "first": "install -m 644 /cluster/jwt.key key"}, "run: chmod o= "),
    "key for the portal": (
        "secrets",
        {"agent": OWN_KEY, "first": "install -m 640 -g gatehouse /cluster/jwt.key key"},
        "The portal's user can read",
    ),
    "no SMTP": ("smtp", {"portal": {"mail server": f"smtp://127.0.0.1:{free_port()}"}}, "See that the server runs"),
    "wrong Slack token": (
        "slack",
        {"portal": {"slack token_file": "HERE/token"}, "first": "echo wrong >token"},
        "invalid_auth.\n        Put the app's bot token",
    ),
    "no Slack": ("slack", {"portal": {"slack api_url": f"http://127.0.0.1:{free_port()}"}}, "reach [slack] api_url"),
    "no hf": ("hf client", {"agent": {"models client": "HERE/hf"}}, "install-hf-client"),
    "no agent": ("agent", {"portal": {"agent socket": "HERE/none"}}, "Start gatehouse-agent as root"),
    "open secret": (
        "permissions",
        {"portal": {"slack token_file": "HERE/token"}, "first": "echo sample >token"},
        "run: chmod o= ",
    ),
    "closed secret": (
        "permissions",
        {"portal": {"slack token_file": "HERE/token"}, "first": "install -m 600 <(echo sample) token"},
        "run: chown gatehouse ",
    ),
    "open config": ("permissions", {"first": "chmod 666 gatehouse.conf"}, "Run: chmod go-w "),
    "open data": (
        "permissions",
        {
            "portal": {"site data_folder": "HERE/data"},
            "first": "install -d -m 755 -o gatehouse data; : >data/gatehouse.db; chown gatehouse data/*",
        },
        "Run: chmod 700 ",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_doctor_finds_a_fault_and_says_how_to_mend_it(doctor, fault):
    word, changes, advice = FAULTS[fault]
    done = doctor(word, **changes)
    assert done.returncode == 1 and "FAILED" in done.stdout and advice in done.stdout, done.stdout + done.stderr


def test_a_site_without_quotas_is_well_and_is_told_so(doctor):
    done = doctor("quotas", agent={"homes quota": "none"})
    assert done.returncode == 0 and "No limit is enforced in /data," in done.stdout, done.stdout + done.stderr


def test_the_doctor_removes_no_folder_that_it_did_not_make(doctor):
    first = "mkdir -p plain/Gatehouse-probe; touch plain/Gatehouse-probe/file"
    assert "it did not make" in doctor("quotas", agent={"folders root": "HERE/plain"}, first=first).stdout


def test_the_doctor_finds_a_damaged_database_and_an_unknown_word(tmp_path):
    portal = LonePortal(tmp_path)
    portal.init()
    assert portal.run("doctor", "database is whole").returncode == 0
    assert "No check has such a word" in portal.run("doctor", "nonsense").stderr
    damage(portal.data / "gatehouse.db", "audit")
    assert "gatehouse restore BACKUP" in portal.run("doctor", "database is whole").stdout


@contextlib.contextmanager
def slurm_without(sandbox, file, key):
    reread = "scontrol reconfigure" if file == "slurm.conf" else "sacctmgr -i reconfigure"
    sandbox.run("sh", "-c", f"sed -i 's/^{key}=/#&/' /etc/slurm/{file} && {reread}")
    try:
        yield
    finally:
        sandbox.run("sh", "-c", f"sed -i 's/^#{key}=/{key}=/' /etc/slurm/{file} && {reread}")
        sandbox.await_cluster()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "key", "word", "advice"),
    [
        ("slurm.conf", "PrivateData", "PrivateData", "Set PrivateData=jobs,usage in slurm.conf"),
        ("slurmdbd.conf", "PrivateData", "PrivateData", "Set PrivateData=jobs,usage in slurmdbd.conf"),
        ("slurm.conf", "AccountingStorageEnforce", "accounting", "Set AccountingStorageEnforce=associations"),
    ],
)
def test_the_doctor_finds_what_slurms_config_lacks(sandbox, file, key, word, advice):
    with slurm_without(sandbox, file, key):
        done = sandbox.run("gatehouse", "doctor", word, check=False)
    assert advice in done.stdout
    if key == "PrivateData":  # a site may choose that
        assert done.returncode == 0 and done.stdout.startswith("warning ") and "Anyone can see other" in done.stdout
    else:
        assert done.returncode == 1 and done.stdout.startswith("FAILED ")
    assert sandbox.run("gatehouse", "doctor", word).startswith("ok ")


@pytest.mark.slow
def test_the_doctor_finds_that_slurmdbd_is_down(sandbox):
    with sandbox.without("slurmdbd"):
        assert "See that slurmdbd runs" in sandbox.run("gatehouse", "doctor", "accounting", check=False).stdout
