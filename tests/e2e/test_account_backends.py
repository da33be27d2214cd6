"""The back ends for sites that make accounts with a program of their own, or by other means."""

import pytest
from harness.agent import call_agent, refusal
from harness.directory import free_id
from harness.sandbox import unique
from harness.services import configured
from harness.waiting import wait_for

PROGRAM = """#!/bin/sh
echo "$*" >>/tmp/account-calls
if [ -e /tmp/accounts-are-down ]; then echo "the sample server is down" >&2; exit 1; fi
case $1 in
add-group) getent group "$2" || groupadd --gid "$3" "$2" ;;
add-user) getent passwd "$2" || useradd --uid "$3" --gid "$3" -d "$4" -M --shell "$5" --groups "$6" -p '*' "$2" ;;
add-member) gpasswd --add "$2" "$3" ;;
remove-member) gpasswd --delete "$2" "$3" ;;
esac
"""


def await_cause(admin, request, words):
    wait_for(lambda: words in str(admin.api.get(request)["steps"]), what=lambda: admin.api.get(request))


def test_a_sites_program_makes_the_accounts(sandbox, admin, key):
    sandbox.run("install", "/dev/stdin", "/etc/gatehouse/accounts", stdin=PROGRAM)
    with configured(
        sandbox, "agent", "[accounts]\nbackend = command\ncommand = /etc/gatehouse/accounts", awaits_cluster=False
    ):
        applicant = sandbox.add_applicant(key)
        sandbox.run("touch", "/tmp/accounts-are-down")
        admin.api.post(f"{applicant.request}/approve")
        await_cause(admin, applicant.request, "the sample server is down")
        sandbox.run("rm", "/tmp/accounts-are-down")
        admin.api.post(f"{applicant.request}/retry")
        admin.api.await_state(applicant.request, "applied")
        assert applicant.can_log_in(key)
        for verb in ["member.remove", "member.ensure"]:
            assert "code" not in call_agent(sandbox, verb, user=applicant.name, group="vision")

    name, uid = applicant.name, sandbox.run("id", "-u", applicant.name)
    assert [line for line in sandbox.run("cat", "/tmp/account-calls").splitlines() if name in line] == [
        f"add-group {name} {uid}",
        f"add-user {name} {uid} /data/{name} /bin/bash gatehouse-users",
        f"add-member {name} vision",
        f"remove-member {name} vision",
        f"add-member {name} vision",
    ]


def test_existing_accounts_are_linked_once_root_has_put_them_in_the_groups(sandbox, admin, key):
    name, sudoer = unique("user"), unique("user")
    sandbox.run("useradd", "--uid", str(free_id()), "-d", f"/data/{name}", "-M", "-s", "/bin/bash", "-p", "*", name)
    sandbox.run("useradd", "--groups", "gatehouse-users,sudo", "-d", f"/data/{sudoer}", "-M", sudoer)
    with configured(sandbox, "agent", "[accounts]\nbackend = existing", awaits_cluster=False):
        applicant = sandbox.add_applicant(key, username=name)
        assert "Check that it is theirs" in admin.visitor().get(applicant.request).text
        assert "Check that it is theirs" not in applicant.visitor().get(applicant.request).text
        refused = admin.api.post("/inbox/approve", ids=[int(applicant.request.split("/")[-1])])["refused"]
        assert "hands over an account" in refused[0]["message"]
        admin.api.post(f"{applicant.request}/approve")
        for group, words in [("gatehouse-users", "to be made"), ("vision", "to be put in the group vision")]:
            await_cause(admin, applicant.request, words)
            assert group not in sandbox.run("id", "-Gn", name)
            sandbox.run("gpasswd", "--add", name, group)
            admin.api.post(f"{applicant.request}/retry")
        admin.api.await_state(applicant.request, "applied")
        assert applicant.can_log_in(key)
        assert applicant.api.get("/storage")["items"][0]["limit_bytes"] > 0

        assert "is in the group sudo" in refusal(sandbox, "user.ensure", name=sudoer)
        assert "system group" in refusal(sandbox, "group.ensure", name="mail")
        assert call_agent(sandbox, "user.ensure", name="daemon")["code"] == "unavailable"
        assert "does not manage" in refusal(sandbox, "slurm.token", user="daemon")
    sandbox.run("userdel", sudoer)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("[accounts]\nbackend = nis", "must be local, ldap, command or existing"),
        ("[accounts]\nbackend = ldap", "needs [ldap] url"),
        ("[accounts]\nbackend = command\ncommand = /data/alice/.profile", "cannot be run"),
        ("[ldap]\nurl = ldaps://127.0.0.1 ldap://127.0.0.1", "all starting with ldaps://"),
    ],
)
def test_the_agent_does_not_start_with_half_a_back_end(sandbox, lines, words):
    start = "cat /etc/gatehouse/agent.conf - >/tmp/half.conf && timeout 5 gatehouse-agent --config /tmp/half.conf"
    assert words in sandbox.run("sh", "-c", start, stdin=lines, check=False).stderr
