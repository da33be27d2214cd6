"""The ldap back end on OpenLDAP, which sshd and Slurm read through NSS."""

import inspect
import json
import time

import pytest
import test_main_path
from harness.agent import call_agent, refusal
from harness.clients import Visitor, error_of
from harness.directory import change_entry, drift_of, group_entry, on_ldap, user_entry
from harness.sandbox import PASSWORD, unique
from harness.services import configured
from harness.waiting import wait_for

DIRECTORY_PASSWORD = "a sample directory phrase"


@pytest.fixture(scope="module")
def directory(running_sandbox):
    with on_ldap(running_sandbox) as directory:
        yield directory


@pytest.fixture(scope="module")
def resident(running_sandbox, directory):
    """Someone whose account is in the directory."""
    return running_sandbox.add_person()


def causes(admin, request):
    return " ".join(step["cause"] or "" for step in admin.api.get(request)["steps"])


@pytest.mark.slow
def test_the_main_path_passes_with_accounts_in_ldap(sandbox, directory, request):
    before = set(directory.values("(objectClass=posixAccount)", "uid"))
    main_path = test_main_path.test_apply_be_approved_log_in_run_a_job_and_hear_that_it_ended
    main_path(**{name: request.getfixturevalue(name) for name in inspect.signature(main_path).parameters})

    (name,) = set(directory.values("(objectClass=posixAccount)", "uid")) - before
    assert len(directory.values(f"(&(objectClass=posixGroup)(memberUid={name}))", "cn")) == 2
    assert name not in sandbox.run("cat", "/etc/passwd", "/etc/group")


def test_with_the_directory_down_an_approval_waits_and_then_finishes(sandbox, directory, admin, resident, key):
    applicant = sandbox.add_applicant(key, group=resident.group)
    with directory.down():
        admin.api.post(f"{applicant.request}/approve")
        wait_for(lambda: "does not answer" in causes(admin, applicant.request))
        assert admin.api.get(applicant.request)["state"] == "approved"
        assert (
            f"The directory at {directory.settings['url']} does not answer"
            in admin.visitor().get(applicant.request).text
        )
        # A refusal would fail a task for good, at whichever step the outage met it.
        for verb, arguments in {
            "user.ensure": {"name": resident.name},
            "group.ensure": {"name": resident.group},
            "member.ensure": {"user": resident.name, "group": resident.group},
            "keys.publish": {"user": resident.name, "keys": []},
            "directory.survey": {},
        }.items():
            assert "does not answer" in call_agent(sandbox, verb, **arguments)["message"], verb
    admin.api.await_state(applicant.request, "applied")
    assert applicant.can_log_in(key)


def test_keys_and_memberships_in_the_directory_follow_the_portal(sandbox, directory, admin, resident, key, new_key):
    def published():
        return directory.values(f"(uid={resident.name})", "sshPublicKey")

    added = resident.api.post("/keys", 201, key=key.public)
    assert wait_for(published) == [" ".join(key.public.split()[:2])]

    directory.write(change_entry(f"uid={resident.name},ou=people", "add", "sshPublicKey", [new_key().public.strip()]))
    (difference,) = drift_of(admin, resident.name).values()
    assert difference["kind"] == "directory_keys"
    admin.api.post(f"/drift/{difference['id']}/repair")
    wait_for(lambda: len(published()) == 1)

    resident.api.delete(f"/keys/{added['id']}")
    wait_for(lambda: not published())

    for verb, members in [("member.remove", False), ("member.remove", False), ("member.ensure", True)]:
        assert "code" not in call_agent(sandbox, verb, user=resident.name, group=resident.group)
        assert (resident.name in directory.values(f"(cn={resident.group})", "memberUid")) == members


def test_names_and_ids_that_the_directory_has_or_had_are_not_given_out(sandbox, directory):
    first, stranger = unique("lab"), unique("user")
    gid = call_agent(sandbox, "group.ensure", name=first)["gid"]
    directory.delete(f"cn={first},ou=groups")
    # The name service does not show an entry that lacks posixAccount.
    hidden = user_entry(stranger, gid + 1, objectClass=["inetOrgPerson", "extensibleObject"])
    directory.write(hidden, group_entry(unique("lab"), gid + 2))
    assert "already in use" in refusal(sandbox, "user.ensure", name=stranger)
    assert call_agent(sandbox, "group.ensure", name=unique("lab"))["gid"] == gid + 3


def test_the_association_waits_until_the_controller_can_look_the_user_up(sandbox, directory, resident):
    name = unique("user")
    assert "code" not in call_agent(sandbox, "user.ensure", name=name)
    sandbox.run("chmod", "600", "/run/nslcd/socket")  # root's agent can still use it, and slurmctld cannot
    try:
        reply = call_agent(sandbox, "member.ensure", user=name, group=resident.group)
        assert reply.get("code") == "unavailable" and "controller cannot look up" in reply["message"]
        assert name not in sandbox.run("sacctmgr", "-nP", "show", "assoc", "format=user")
    finally:
        sandbox.run("chmod", "666", "/run/nslcd/socket")
    assert "code" not in call_agent(sandbox, "member.ensure", user=name, group=resident.group)
    sandbox.run("sbatch", "--test-only", "--wrap", "true", user=name)


def test_the_server_is_used_only_over_tls_with_a_right_certificate(sandbox, directory):
    port = int(directory.settings["url"].rsplit(":", 1)[1])
    with_start_tls, other_authority = f"ldap://127.0.0.1:{port - 1}", "/etc/ssl/certs/ca-certificates.crt"
    try:
        for changes in [
            {"ca_file": other_authority},
            {"url": f"ldaps://gpu1:{port}"},
            {"url": with_start_tls, "ca_file": other_authority},
        ]:
            directory.use(directory.config(**changes))
            assert "TLS with the directory" in call_agent(sandbox, "directory.check")["message"], changes
        directory.use(directory.config(url=with_start_tls))
        assert call_agent(sandbox, "directory.check")["has_ldap"]
    finally:
        directory.use(directory.config())


@pytest.mark.slow
def test_a_directory_that_hangs_is_given_up_on(sandbox, directory):
    def doctor():
        return sandbox.run("gatehouse", "doctor", check=False).stdout

    assert "ok      The agent can read the cluster's accounts" in doctor()
    with directory.down():
        assert f"The directory at {directory.settings['url']} does not answer" in doctor()
    directory.use(directory.config(timeout="1s"))
    with sandbox.hung("slapd"):
        began = time.monotonic()
        assert "does not answer" in call_agent(sandbox, "directory.check")["message"]
        assert time.monotonic() - began < 10  # the name service's own time-outs take half of this
    directory.use(directory.config())


def test_people_sign_in_with_their_directory_password(sandbox, directory, resident, key):
    def attempt(name, password):
        return Visitor(sandbox.url).post("/sign-in", username=name, password=password)

    applicant, guessed = sandbox.add_applicant(key), sandbox.add_person(resident.group)
    directory.write(
        change_entry(f"uid={resident.name},ou=people", "replace", "userPassword", [DIRECTORY_PASSWORD]),
        user_entry(applicant.name, 19000, userPassword=DIRECTORY_PASSWORD),
    )
    assert attempt(resident.name, DIRECTORY_PASSWORD).status_code == 401

    with configured(sandbox, "portal", "[directory]\npasswords = yes", awaits_cluster=False):
        visitor = Visitor(sandbox.url).sign_in(resident.name, DIRECTORY_PASSWORD)
        sandbox.move_clock(11 * 60)
        fields = {"name": "sample", "scopes": "read"}
        assert not visitor.post("/tokens", **fields).ok
        assert (reply := visitor.post("/tokens", current_password=DIRECTORY_PASSWORD, **fields)).ok, error_of(reply)

        assert attempt(applicant.name, DIRECTORY_PASSWORD).status_code == 401
        assert [attempt(guessed.name, "a wrong guess").status_code for _ in range(11)] == [401] * 10 + [429]
        with directory.down():
            assert attempt(resident.name, DIRECTORY_PASSWORD).status_code == 503
            assert "Sign out" in attempt(resident.name, PASSWORD).text

    for name, password in [(resident.name, ""), (applicant.name, DIRECTORY_PASSWORD), ("*", DIRECTORY_PASSWORD)]:
        assert call_agent(sandbox, "directory.password", user=name, password=password)["code"] == "unauthenticated"
    logs = "".join((sandbox.folder / f"log/{name}.log").read_text() for name in ["agent", "portal"])
    assert "directory.password" in logs
    for secret in [DIRECTORY_PASSWORD, "a wrong guess", sandbox.run("cat", "/directory/password")]:
        assert secret not in logs


def test_the_agent_tells_who_has_expired_or_been_deleted_in_the_directory(sandbox, directory, resident):
    expired, deleted = (sandbox.add_person(resident.group).name for _ in range(2))
    entry = f"uid={expired},ou=people"
    directory.write(
        change_entry(entry, "add", "objectClass", ["shadowAccount"]), change_entry(entry, "add", "shadowExpire", ["1"])
    )
    directory.delete(f"uid={deleted},ou=people")

    def standing():
        items = json.loads(call_agent(sandbox, "directory.standing")["data"])["items"]
        return {item["name"]: item["cause"] for item in items if item.get("cause")}

    assert wait_for(lambda: deleted in (now := standing()) and now).items() >= {
        (expired, "expired"),
        (deleted, "deleted"),
    }
    assert resident.name not in standing()
    with directory.down():
        assert call_agent(sandbox, "directory.standing")["code"] == "unavailable"
