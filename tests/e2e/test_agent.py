"""The agent's guards, tried with calls that the portal would never make."""

import base64
import json

import pytest
from harness.agent import call_agent, refusal
from harness.sandbox import unique
from harness.waiting import wait_for

KEY = {"type": "ssh-ed25519", "blob": "AAAAC3NzaC1lZDI1NTE5AAAAIFzwDhkWEVq409mbrWvTzIb/jvJm9v3vI0G2suYjTHRI"}


def uses_of(name):
    return {
        "slurm.token": {"user": name},
        "user.ensure": {"name": name},
        "member.ensure": {"user": name, "group": "vision"},
        "keys.publish": {"user": name, "keys": [KEY]},
        "file.read": {"user": name, "path": f"/data/{name}/.bashrc", "limit": 100},
    }


@pytest.fixture(scope="module")
def strangers(running_sandbox):
    """A user whom the agent did not make, though they look like its own; and an account of theirs."""
    running_sandbox.run(
        "useradd", "--uid", "90000", "--groups", "gatehouse-users", "--home-dir", "/data/stranger", "-m", "stranger"
    )
    running_sandbox.run("sacctmgr", "-Qi", "add", "account", "outside")
    running_sandbox.run("sacctmgr", "-Qi", "add", "user", "stranger", "account=outside")


def test_it_serves_a_user_whom_it_made(sandbox, person):
    for verb, arguments in uses_of(person.name).items():
        assert "code" not in call_agent(sandbox, verb, **arguments), verb
    claims = json.loads(
        base64.urlsafe_b64decode(call_agent(sandbox, "slurm.token", user=person.name)["token"].split(".")[1] + "==")
    )
    assert claims["sun"] == person.name and claims["exp"] - claims["iat"] == 120


@pytest.mark.parametrize(
    "name",
    ["root", "slurm", "gatehouse", "gatehouse-operator", "docker", "nobody", "stranger", "../root", "Alice", "", 0],
)
def test_it_refuses_root_slurm_user_and_anyone_else_whom_it_does_not_manage(sandbox, strangers, name):
    for verb, arguments in uses_of(name).items():
        assert refusal(sandbox, verb, **arguments)
    assert sandbox.run("test", "-f", f"/data/.keys/{name}", check=False).returncode == 1


@pytest.mark.parametrize("group", ["root", "sudo", "gatehouse-users", "outside", "alice"])
def test_it_refuses_a_group_that_it_did_not_make(sandbox, strangers, group):
    assert refusal(sandbox, "group.ensure", name=group)
    assert "does not manage the group" in refusal(sandbox, "member.ensure", user="bob", group=group)


@pytest.mark.parametrize(
    ("promotion", "words"),
    [
        ("sacctmgr -Qi modify user {} set adminlevel=admin", "Administrator"),
        ("gpasswd --add {} sudo", "privileged group sudo"),
        ("gpasswd --delete {} gatehouse-users", "not in the group"),
    ],
)
def test_it_lets_go_of_a_user_whom_root_promotes_but_still_revokes_their_keys(sandbox, person, promotion, words):
    call_agent(sandbox, "keys.publish", user=person.name, keys=[KEY])
    sandbox.run(*promotion.format(person.name).split())
    assert "code" not in call_agent(sandbox, "keys.publish", user=person.name, keys=[])
    for verb, arguments in uses_of(person.name).items():
        assert words in refusal(sandbox, verb, **arguments)
    assert sandbox.run("cat", f"/data/.keys/{person.name}") == ""


@pytest.mark.parametrize(
    "key",
    [
        KEY | {"type": 'command="id" ssh-ed25519'},
        KEY | {"type": "cert-authority"},
        KEY | {"blob": f"{KEY['blob']}\nssh-rsa AAAA"},
        {},
    ],
)
def test_it_publishes_only_plain_keys_and_a_bad_one_does_not_stop_a_revocation(sandbox, person, key):
    call_agent(sandbox, "keys.publish", user=person.name, keys=[KEY])
    assert "not a plain public key" in refusal(sandbox, "keys.publish", user=person.name, keys=[key])
    assert sandbox.run("cat", f"/data/.keys/{person.name}") == ""


def test_it_adds_no_key_while_it_cannot_ask_slurm_about_the_user(sandbox, person):
    with sandbox.without("slurmrestd"):
        assert call_agent(sandbox, "keys.publish", user=person.name, keys=[KEY])["code"] == "unavailable"
    assert sandbox.run("cat", f"/data/.keys/{person.name}") == ""


def test_it_gives_out_no_id_that_someone_holds_for_containers(sandbox):
    sandbox.run("sh", "-c", "echo sample:70000:30000 >>/etc/subuid")
    try:
        assert "/etc/subuid" in refusal(sandbox, "user.ensure", name=unique("user"))
    finally:
        sandbox.run("sed", "-i", "/^sample:/d", "/etc/subuid")


def test_the_portals_user_has_no_privilege_in_slurm(sandbox):
    assert sandbox.run("sacctmgr", "-i", "add", "account", unique("lab"), user="gatehouse", check=False).returncode == 1
    config = sandbox.run("cat", "/etc/gatehouse/agent.conf") + "\n[slurm]\noperator = gatehouse\n"
    sandbox.run("install", "-m", "600", "/dev/stdin", "/tmp/agent.conf", stdin=config)
    assert "a user of its own" in sandbox.run("gatehouse-agent", "--config", "/tmp/agent.conf", check=False).stderr


def test_it_reads_only_what_the_user_could_and_outside_its_folders_only_their_own(sandbox, person, bob):
    home = f"/data/{person.name}"
    bob.run("sh", "-c", "echo private >note; echo public >/tmp/note-of-bob")
    person.run(
        "sh",
        "-c",
        "echo mine >/tmp/$USER; ln -s /data/bob/note link; ln -s /tmp folder; mkfifo fifo; echo shut >shut; chmod 0 shut",
    )
    causes = {
        "/etc/shadow": "outside the folders",
        "/etc/passwd": "outside the folders",
        "/proc/self/environ": "outside the folders",
        "/database/x": "outside the folders",
        ".bashrc": "outside the folders",
        f"{home}/../../etc/passwd": "outside the folders",
        f"{home}/folder/note-of-bob": "outside the folders",
        "/data/bob/note": "Permission denied",
        f"{home}/link": "Permission denied",
        f"{home}/fifo": "not a regular file",
        home: "not a regular file",
        f"{home}/shut": "Permission denied",
    }
    for path, cause in causes.items():
        assert cause in refusal(sandbox, "file.read", user=person.name, path=path, limit=100), path
    for path in f"/tmp/{person.name}", f"{home}/folder/{person.name}":
        assert call_agent(sandbox, "file.read", user=person.name, path=path, limit=100)["data"] == "mine\n"


@pytest.mark.parametrize(
    ("swap", "cause"), [("ln -sf /data/bob/.bashrc", "Permission denied"), ("mkfifo", "not a regular file")]
)
def test_a_log_that_was_swapped_is_refused_and_the_job_still_shows(person, swap, cause):
    job_id = person.api.submit(f"rm out.log; {swap} out.log", "-o out.log")
    person.api.await_state(f"/jobs/{job_id}", "COMPLETED")
    assert cause in person.api.get(f"/jobs/{job_id}/log", 403)["error"]["message"]
    assert cause in person.visitor().get(f"/jobs/{job_id}").text


def test_it_refuses_any_peer_but_the_portal(sandbox):
    assert "serves only" in refusal(sandbox, "slurm.token", caller="root", user="alice")
    with pytest.raises(AssertionError, match="PermissionError"):
        call_agent(sandbox, "slurm.token", caller="alice", user="alice")
    sandbox.run("chmod", "666", "/run/gatehouse-agent/socket")
    try:
        assert "serves only" in refusal(sandbox, "slurm.token", caller="alice", user="alice")
    finally:
        sandbox.run("chmod", "600", "/run/gatehouse-agent/socket")


def test_the_operators_token_is_lent_only_to_listed_calls(sandbox, strangers):
    assert refusal(sandbox, "run", command="id")
    assert refusal(sandbox, "slurm.read", what="slurmdb/users")
    assert refusal(sandbox, "slurm.read", what="past_job", job="1?show_batch_script=true")
    job_id = sandbox.run("sbatch", "--parsable", "--hold", "-J", unique("job"), "--wrap", "true", user="stranger")
    assert "does not manage the user" in refusal(sandbox, "slurm.cancel", job=job_id)
    sandbox.run("scancel", job_id)


def test_the_portals_user_cannot_read_what_the_agent_guards(sandbox):
    for path in ["/cluster/jwt.key", "/var/lib/gatehouse-agent/users/alice", "/data/alice/.bashrc"]:
        assert "Permission denied" in sandbox.run("cat", path, user="gatehouse", check=False).stderr


def test_a_member_leaves_a_group_once_their_jobs_there_have_ended(sandbox, person):
    def accounts():
        return sandbox.run("sacctmgr", "-nP", "show", "user", person.name, "withassoc", "format=account,defaultaccount")

    assert "code" not in call_agent(sandbox, "member.ensure", user=person.name, group="vision")
    job = person.run("sbatch", "--parsable", "--wrap", "sleep 300")
    wait_for(lambda: "RUNNING" in sandbox.run("sacct", "-nXj", job, "-o", "state"))
    held_up = call_agent(sandbox, "member.remove", user=person.name, group=person.group)
    assert held_up["code"] == "unavailable" and f"still has jobs in {person.group}" in held_up["message"]
    assert person.group not in sandbox.run("id", "-Gn", person.name).split()

    person.run("scancel", job)
    wait_for(lambda: "code" not in call_agent(sandbox, "member.remove", user=person.name, group=person.group))
    assert accounts() == "vision|vision"
    for _ in range(2):
        assert "code" not in call_agent(sandbox, "member.remove", user=person.name, group="vision")
    assert "vision" not in accounts()
    assert "code" not in call_agent(sandbox, "member.ensure", user=person.name, group=person.group)
    assert accounts() == f"{person.group}|{person.group}"
    assert "bob" in sandbox.run("sacctmgr", "-nP", "show", "assoc", "account=vision", "format=user")
