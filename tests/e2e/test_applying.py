import html

import pytest
from harness.clients import Visitor, error_of, field_in_error
from harness.mailbox import link_in, text_of
from harness.sandbox import PASSWORD, script, unique
from harness.waiting import wait_for


def assert_one_whole_account(sandbox, applicant, group, key):
    name = applicant.name
    assert sandbox.run("grep", "-c", f"^{name}:", "/etc/passwd") == "1"
    assert sandbox.run("grep", "-c", f"^{group}:", "/etc/group") == "1"
    assert set(sandbox.run("id", "-Gn", name).split()) == {name, group, "gatehouse-users"}
    assert (
        sandbox.run("find", "/data", "-maxdepth", "1", "-name", f"*{name}*", "-printf", "%p %m %u")
        == f"/data/{name} 700 {name}"
    )
    assert sandbox.run("sacctmgr", "-nP", "show", "assoc", f"user={name}", "format=account") == group
    assert sandbox.run("stat", "-c", "%a %U", f"/data/.keys/{name}") == "644 root"
    assert applicant.can_log_in(key)
    assert sandbox.sql("SELECT state FROM person WHERE username = ?", name) == [("active",)]
    assert sandbox.sql(
        "SELECT count(*) FROM message WHERE recipient = ? AND subject LIKE '%is ready'", applicant.email
    ) == [(1,)]


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("full_name", " ", "required"),
        ("full_name", "x" * 101, "at most 100"),
        ("full_name", "two\nlines", "one line"),
        ("full_name", "a\x1b[31m", "control character"),
        ("full_name", b"caf\xe9", "UTF-8"),
        ("email", "someone", "one email address"),
        ("email", "a@example.org, b@example.org", "one email address"),
        ("username", "Capital", "lower-case"),
        ("username", "../etc", "lower-case"),
        ("username", "-rf", "starting with a letter"),
        ("password", "short", "at least 12"),
        ("password", "a" * 20, "too few characters"),
        ("purpose", "", "required"),
        ("group", "no-such-group", "no group called"),
        ("group", "", "Choose a group"),
        ("key", "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIFzwDh", "cut off"),
        ("policy", "", "Accept the policy"),
    ],
    ids=lambda value: str(value)[:15],
)
def test_a_mistake_is_shown_at_its_field_and_the_form_is_kept(sandbox, visitor, key, field, value, words):
    form = sandbox.application(key, affiliation='Kept <b>"text"</b>') | {field: value}
    links = sandbox.sql("SELECT count(*) FROM link")
    reply = visitor.post("/apply", **form)
    assert (reply.status_code, field_in_error(reply)) == (422, field)
    assert words in error_of(reply)
    assert f'value="{html.escape(form["affiliation"])}"' in reply.text
    assert PASSWORD not in reply.text
    assert sandbox.sql("SELECT count(*) FROM link") == links


@pytest.fixture(scope="module")
def things_with_names(running_sandbox):
    running_sandbox.run("sacctmgr", "-Qi", "add", "account", "oldaccount")
    running_sandbox.run("sacctmgr", "-Qi", "add", "user", "slurmonly", "account=oldaccount")
    running_sandbox.run("ln", "-s", "/nowhere", "/data/dangling")


@pytest.mark.parametrize("field", ["username", "new_group"])
@pytest.mark.parametrize(
    "name",
    ["root", "slurm", "sudo", "docker", "alice", "admin", "vision", "datasets", "dangling", "oldaccount", "slurmonly"],
)
def test_a_name_that_exists_cannot_be_applied_for(sandbox, things_with_names, visitor, key, field, name):
    reply = visitor.post("/apply", **sandbox.application(key, group="", new_group=unique("lab")) | {field: name})
    assert (reply.status_code, field_in_error(reply)) == (409, field)
    assert "already in use" in error_of(reply)


def test_a_name_that_slips_by_while_the_agent_is_down_fails_at_approval_and_changes_nothing(sandbox, admin, key):
    group = unique("lab")
    with sandbox.without("agent"):
        applicant = sandbox.add_applicant(key, username="datasets", group="", new_group=group)
    admin.api.post(f"{applicant.request}/approve")
    request = admin.api.await_state(applicant.request, "failed")
    assert request["steps"][0]["cause"] == "The name datasets is already in use on the cluster."
    assert sandbox.run("stat", "-c", "%U", "/data/datasets") == "root"
    assert sandbox.run("getent", "passwd", "datasets", check=False).returncode == 2

    assert admin.api.post(f"{applicant.request}/reject")["state"] == "rejected"
    admin.api.get(f"/groups/{group}", 404)
    sandbox.settle()


def test_a_private_key_is_never_echoed_stored_or_logged(sandbox, visitor, key):
    secret_line = key.private.splitlines()[3]
    for changes in [{"key": key.private}, {"key": key.private, "email": "wrong"}, {"purpose": key.private}]:
        reply = visitor.post("/apply", **sandbox.application(key) | changes)
        assert reply.status_code == 422
        assert secret_line not in html.unescape(reply.text)
    reply = visitor.post(
        "/apply", files={"file": ("id_ed25519", key.private.encode("utf-16"))}, **sandbox.application(key) | {"key": ""}
    )
    assert "This is your private key" in error_of(reply)
    for path in [*sandbox.folder.glob("log/*.log"), *sandbox.folder.glob("gatehouse/*")]:
        assert secret_line.encode() not in path.read_bytes()


def test_the_link_works_once_and_opening_it_does_nothing(sandbox, visitor, key):
    form = sandbox.application(key)
    visitor.post("/apply", **form)
    link = link_in(sandbox.mail.await_one(form["email"], "Confirm"))
    assert key.fingerprint in visitor.get(link).text
    assert visitor.post("/sign-in", username=form["username"], password=PASSWORD).status_code == 401
    assert visitor.follow(link).ok
    assert "used already" in error_of(visitor.follow(link))
    sandbox.mail.await_one("admin@example.org", f"New request: Account {form['username']}")


def test_the_link_expires(sandbox, visitor, key):
    visitor.post("/apply", **(form := sandbox.application(key)))
    link = link_in(sandbox.mail.await_one(form["email"], "Confirm"))
    sandbox.move_clock(2 * 86400 + 1)
    assert visitor.follow(link).status_code == 404


def test_the_first_to_confirm_gets_a_name_and_the_second_is_told(sandbox, visitor, key):
    late = sandbox.application(key, email=f"{unique('late')}@example.org")
    visitor.post("/apply", **late)
    sandbox.add_applicant(key, username=late["username"])
    assert "already in use" in error_of(visitor.follow(link_in(sandbox.mail.await_one(late["email"], "Confirm"))))


def test_applying_with_a_known_address_looks_the_same_and_tells_only_its_owner(sandbox, visitor, key, person):
    reply = visitor.post("/apply", **sandbox.application(key, email=person.email.upper()))
    assert reply.url.endswith("/apply/sent")
    assert "token=" not in text_of(sandbox.mail.await_one(person.email.upper(), "applied already"))


@pytest.mark.parametrize("ending", ["reject", "withdraw"])
def test_after_a_rejection_or_withdrawal_nothing_is_made_and_one_can_apply_again(sandbox, admin, key, ending):
    applicant = sandbox.add_applicant(key)
    (admin if ending == "reject" else applicant).api.post(f"{applicant.request}/{ending}", comment="Not this year.")
    if ending == "reject":
        assert "Not this year." in text_of(sandbox.mail.await_one(applicant.email, "rejected"))
    admin.api.post(f"{applicant.request}/approve", 409)
    assert sandbox.run("id", applicant.name, check=False).returncode == 1

    again = sandbox.add_applicant(key, username=applicant.name)
    assert [request["state"] for request in again.api.get("/requests")["items"]] == ["pending"]
    applicant.api.get("/requests", 401)


def test_two_who_ask_for_one_new_group_do_not_both_lead_it(sandbox, admin, key):
    group = unique("lab")
    first, second = (sandbox.add_applicant(key, group="", new_group=group) for _ in range(2))
    admin.api.post(f"{first.request}/approve")
    assert admin.api.post(f"{second.request}/approve", 422)["error"]["field"] == "group"
    admin.api.post(f"{second.request}/approve", group=group)
    admin.api.await_state(second.request, "applied")
    members = admin.api.get(f"/groups/{group}")["members"]
    assert {member["username"]: member["role"] for member in members} == {first.name: "lead", second.name: "member"}


def test_a_failed_step_shows_its_cause_and_can_be_retried(sandbox, admin, key):
    applicant = sandbox.add_applicant(key)
    sandbox.run("chmod", "777", "/data/.keys")
    try:
        admin.api.post(f"{applicant.request}/approve")
        request = admin.api.await_state(applicant.request, "failed")
    finally:
        sandbox.run("chmod", "755", "/data/.keys")
    assert [step["state"] for step in request["steps"]] == ["done"] * 4 + ["failed", "waiting"]
    assert "/data/.keys must belong to root" in admin.visitor().get(applicant.request).text
    assert admin.api.get(f"/users/{applicant.name}")["state"] == "provisioning"
    admin.api.post(f"{applicant.request}/reject", 409)

    admin.api.post(f"{applicant.request}/retry")
    admin.api.await_state(applicant.request, "applied")
    assert_one_whole_account(sandbox, applicant, "vision", key)


def test_an_approval_waits_out_an_outage_with_the_cause_shown(sandbox, admin, key):
    applicant = sandbox.add_applicant(key)
    with sandbox.without("slurmrestd"):
        admin.api.post(f"{applicant.request}/approve")
        cause = wait_for(lambda: admin.api.get(applicant.request)["steps"][0]["cause"])
        assert "slurmrestd" in cause
        assert admin.api.get(applicant.request)["state"] == "approved"
    admin.api.await_state(applicant.request, "applied")


@pytest.mark.parametrize("service", ["portal", "agent"])
@pytest.mark.parametrize("program", ["groupadd", "useradd", "gpasswd"])
def test_a_kill_in_the_middle_of_an_approval_ends_with_exactly_one_account(sandbox, admin, key, service, program):
    """A stand-in for the program does its work and then waits, which holds the approval at that point."""
    applicant = sandbox.add_applicant(key, group="", new_group=(group := unique("lab")))
    hold, gate = f"/usr/local/sbin/{program}", sandbox.folder / "held"
    real = sandbox.run("which", program)
    sandbox.run(
        "install",
        "/dev/stdin",
        hold,
        stdin=f'#!/bin/sh\n{real} "$@"\nrm {hold}\ntouch /sandbox/held\nwhile [ -e /sandbox/held ]; do sleep 0.05; done\n',
    )
    admin.api.post(f"{applicant.request}/approve")
    wait_for(gate.exists)
    assert admin.api.get(applicant.request)["state"] == "approved"
    if service == "agent":  # with the process that serves the call
        sandbox.run("pkill", "-KILL", "--parent", sandbox.run("cat", "/run/service-agent.pid"))
    script("kill", service)
    script("start", service)
    gate.unlink()

    admin.api.await_state(applicant.request, "applied")
    assert_one_whole_account(sandbox, applicant, group, key)
    sandbox.await_cluster()


def test_someone_added_by_an_admin_chooses_a_password_by_link(sandbox, admin):
    name = unique("user")
    body = {"username": name, "full_name": "A Sample", "email": f"{name}@example.org", "group": "vision"}
    assert admin.api.post("/users", 201, **body)["username"] == name
    assert admin.api.post("/users", 409, **body)["error"]["field"] == "username"
    assert admin.api.post("/users", 409, **body | {"username": unique("user")})["error"]["field"] == "email"
    Visitor(sandbox.url).follow(link_in(sandbox.mail.await_one(body["email"], "ready")), password=PASSWORD)
    assert Visitor(sandbox.url).sign_in(name, PASSWORD).is_signed_in()


def test_a_group_added_by_an_admin_can_be_charged_by_its_lead(sandbox, admin, person):
    group = unique("lab")
    assert admin.api.post("/groups", 422, name=group, lead="nobody-here")["error"]["field"] == "lead"
    admin.api.post("/groups", 201, name=group, lead=person.name)
    wait_for(lambda: admin.api.get(f"/groups/{group}")["is_ready"])
    assert group in sandbox.run("id", "-Gn", person.name).split()
    assert person.api.post("/jobs", 201, script="#!/bin/sh\ntrue", group=group)["group"] == group
    assert person.api.post("/jobs", 201, script="#!/bin/sh\ntrue")["group"] == person.group


def test_every_change_is_in_the_audit_log_and_can_be_found(sandbox, admin, person, key):
    person.api.delete(f"/keys/{person.api.post('/keys', 201, key=key.public)['id']}")
    person.api.submit("true")
    actions = {row["action"] for row in admin.api.get("/audit", search=person.name)["items"]}
    assert actions >= {
        "person.added",
        "request.opened",
        "request.approved",
        "request.applied",
        "group.member_added",
        "person.state_changed",
        "person.password_changed",
        "token.created",
        "key.added",
        "key.removed",
        "job.submitted",
    }
    [row] = admin.api.get("/audit", search=f"KEY.REMOVED {key.fingerprint}")["items"]
    assert (row["actor"], row["address"]) == (person.name, person.api.session.headers["X-Forwarded-For"])
    assert admin.api.get("/audit", search="%_'\"")["items"] == []


def test_a_long_list_comes_in_pages(sandbox, admin):
    for _ in range(51):
        admin.api.post("/requests/1/comments", comment="Sample")
    first = admin.api.get("/audit", search="request.commented")
    second = admin.api.get("/audit", search="request.commented", cursor=first["next"])
    total = sandbox.sql("SELECT count(*) FROM audit WHERE action = 'request.commented'")[0][0]
    assert (len(first["items"]), len(second["items"]), second["next"]) == (50, total - 50, None)
    assert (
        f"?cursor={first['next']}&amp;search=request.commented"
        in admin.visitor().get("/audit?search=request.commented").text
    )
