"""Quotas on homes, and grants, on the sandbox's btrfs."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.agent import refusal
from harness.clients import error_of, field_in_error
from harness.mailbox import text_of
from harness.sandbox import script, unique
from harness.services import configured
from harness.storage import (
    DAY,
    MB,
    allow_adoption,
    approve,
    ask,
    await_space,
    enforced_limit,
    grant,
    home_of,
    in_seconds,
    make_folder,
    write,
)
from harness.waiting import wait_for


def await_limit(sandbox, person, megabytes):
    wait_for(lambda: enforced_limit(sandbox, f"/data/{person.name}") == str(megabytes * MB), 10)


@contextlib.contextmanager
def portal_with(sandbox, settings):
    def change(text):
        return text.replace("[storage]\nbase_quota = 200 MB\n", f"[storage]\n{settings}\n")

    try:
        with configured(sandbox, "portal", change, awaits_cluster=False):
            yield
    finally:
        sandbox.settle()


def test_a_write_fails_at_the_limit_works_under_a_grant_and_fails_again_at_its_end(sandbox, admin, person):
    [home] = person.api.get("/storage")["items"]
    assert (home["kind"], home["name"], home["path"]) == ("home", person.name, f"/data/{person.name}")
    assert home["limit_bytes"] == 200 * MB
    assert "Disk quota exceeded" in write(person, "first", 230).stderr

    request = ask(person, "storage", extra="100 MB", until=in_seconds(3600))
    assert request["state"] == "pending"
    assert write(person, "second", 50).returncode == 1
    approve(request, admin)
    assert write(person, "second", 50).returncode == 0
    sums = person.run("cksum", "first", "second")

    sandbox.move_clock(3600)
    await_limit(sandbox, person, 200)
    assert "Disk quota exceeded" in write(person, "third", 1).stderr
    assert person.run("cksum", "first", "second") == sums

    told = sandbox.mail.await_one(person.email, "over its limit")
    over = person.api.get(home_of(person))["over_bytes"]
    assert abs(float(told["Subject"].split(" is ")[1].split()[0]) * MB - over) < MB and 20 * MB < over < 60 * MB
    assert person.name in [each["name"] for each in admin.api.get("/quotas", only="over")["items"]]
    person.run("rm", "first", "second")


def test_overlapping_grants_add_up_and_end_separately_even_while_the_portal_is_down(sandbox, person):
    grant(person, "100 MB", until=in_seconds(1000))
    grant(person, "0.05 gb", until=in_seconds(2000))
    await_limit(sandbox, person, 350)
    sandbox.move_clock(1000)
    await_limit(sandbox, person, 250)

    script("kill", "portal")
    sandbox.move_clock(2000)
    script("start", "portal")
    await_limit(sandbox, person, 200)
    assert [each["is_over"] for each in person.api.get(home_of(person))["grants"]] == [True, True]
    sandbox.await_cluster()


def test_approving_twice_or_at_once_grants_once(sandbox, admin, person):
    path = f"/requests/{ask(person, 'storage', extra='100MB')['id']}"
    clients = [sandbox.person("admin").api for _ in range(4)]
    with ThreadPoolExecutor() as pool:
        statuses = list(pool.map(lambda api: api.request("POST", f"{path}/approve", json={}).status_code, clients))
    assert sorted(statuses) == [200, 409, 409, 409]
    admin.api.await_state(path, "applied")
    admin.api.post(f"{path}/approve", 409)
    await_limit(sandbox, person, 300)

    [only] = person.api.get(home_of(person))["grants"]
    admin.api.post(f"/storage/grants/{only['id']}/end")
    await_limit(sandbox, person, 200)


def test_reminders_come_once_each_and_lead_to_an_extension(sandbox, admin, person, open_page):
    grant(person, "100 MB", until=in_seconds(15 * DAY))
    for day, words in [(1.5, "within 14 days"), (8.5, "within 7 days"), (14.5, "within a day")]:
        sandbox.move_clock(int(day * DAY))
        reminder = sandbox.mail.await_one(person.email, f"Your extra 100 MB ends {words}")

    page = open_page(person)
    page.goto(text_of(reminder).split("Extend it:")[1].split()[0])
    page.get_by_label("Last day").fill("2099-01-31")
    page.get_by_label("What is it for?").fill("The paper is late")
    page.get_by_role("button", name="Send the request").click()
    page.get_by_text("Your request is with the admins.").wait_for()
    approve({"id": page.url.split("/")[-1]}, admin)
    [only] = person.api.get(home_of(person))["grants"]
    assert only["ends_at"] == "2099-01-31T23:59:59Z"
    assert len(sandbox.mail.to(person.email, "Your extra")) == 3


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("extra", "750", "Add a unit"),
        ("extra", "2,5 TB", "comma"),
        ("extra", "-1 TB", "negative"),
        ("extra", "0 GB", "more than nothing"),
        ("extra", "99999999999 TB", "too large"),
        ("extra", "2 PB", "more than 1 PB"),
        ("until", "2020-01-01", "in the past"),
        ("until", "", "until when"),
        ("folder", "nothing", "no folder called nothing"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(bob, field, value, cause):
    error = ask(bob, "storage", 422, **{"extra": "1 GB", field: value})["error"]
    assert error["field"] == field and cause in error["message"]


def test_the_form_keeps_what_was_typed(bob):
    reply = bob.visitor().post("/storage/more", extra="750", until="2099-01-01", reason="<b>Sample</b>")
    assert field_in_error(reply) == "extra" and "Add a unit" in error_of(reply)
    assert 'value="750"' in reply.text and "&lt;b&gt;Sample" in reply.text


def test_the_admin_sees_use_grants_and_room_and_cannot_approve_what_has_passed(sandbox, admin, person):
    grant(person, "70 MB")
    path = f"/requests/{ask(person, 'storage', extra='1 GB', until=in_seconds(60))['id']}"
    page = admin.visitor().get(path).text
    assert "of 270 MB" in page and "70 MB, until" in page and "free of 8.59 GB" in page and "is promised" in page
    assert "is promised" not in person.visitor().get(path).text
    assert "more than is free" not in page
    sandbox.move_clock(61)
    assert "has passed" in admin.api.post(f"{path}/approve", 409)["error"]["message"]
    admin.api.post(f"{path}/reject")

    path = f"/requests/{ask(person, 'storage', extra='500 GB')['id']}"
    assert "more than is free" in admin.visitor().get(path).text
    admin.api.post(f"{path}/reject")


def test_policy_approves_small_short_requests_up_to_a_total_and_homes_follow_the_base(sandbox, person):
    def state(extra, days=5):
        request = ask(person, "storage", extra=extra, until=in_seconds(days * DAY))
        if request["state"] == "pending":
            person.api.post(f"/requests/{request['id']}/withdraw")
        return request["decided_by"]

    with portal_with(sandbox, "base_quota = 210 MB\napprove_up_to = 50 MB\napprove_for = 7d\napprove_total = 80 MB"):
        tries = [state("51 MB"), state("50 MB", 9), state("50 MB"), state("31 MB"), state("30 MB")]
        assert tries == [None, None, "site policy", None, "site policy"]
        sandbox.settle()
        await_limit(sandbox, person, 290)
    await_limit(sandbox, person, 280)


def test_each_warning_comes_once_and_the_page_forecasts_and_scans(sandbox, admin, person):
    page = home_of(person)
    await_space(person, page, lambda home: home["read_at"])
    sandbox.move_clock(10 * DAY)
    person.run("mkdir", "-p", "runs/<old>")
    for name, megabytes, subject in [("runs/<old>/a", 164, "80% full"), ("b", 28, "95% full"), ("c", 20, "is full")]:
        write(person, name, megabytes)
        admin.api.post(f"{page}/repair")  # has it read at once
        sandbox.mail.await_one(person.email, subject)
        if megabytes == 164:
            home = person.api.get(page)
            assert (home["percent"], home["days_until_full"], len(home["history"])) == (82, 3, 2)
            assert "164 MB of 200 MB (82%)" in person.visitor().get("/storage").text

    person.api.post(f"{page}/scan")
    scan = await_space(person, page, lambda home: home["scan"]["state"] == "done")["scan"]
    assert [each["path"] for each in scan["largest"][:4]] == ["runs/<old>", "runs", "b", "c"]
    assert scan["largest"][1]["size_bytes"] // MB == 164 and not scan["is_partial"]
    assert "runs/&lt;old&gt;/" in person.visitor().get(page).text
    assert admin.api.get(page)["scan"] is None
    assert len(sandbox.mail.to(person.email, "Your home is")) == 3
    person.run("rm", "-r", "runs", "b", "c")


def test_a_limit_changed_behind_the_portals_back_is_drift_until_repaired(sandbox, admin, person):
    page = home_of(person)
    sandbox.run("btrfs", "qgroup", "limit", "none", f"/data/{person.name}")
    await_space(person, page, lambda home: home["is_drifted"])
    assert [each["name"] for each in admin.api.get("/quotas", only="drifted")["items"]] == [person.name]
    assert "limit (unlimited)" in admin.visitor().get(page).text
    assert enforced_limit(sandbox, f"/data/{person.name}") == "none"

    admin.api.post(f"{page}/repair")
    home = await_space(person, page, lambda home: home["found_limit_bytes"] == 200 * MB)
    assert not home["is_drifted"]


def test_a_home_is_adopted_only_on_roots_word_and_keeps_its_limit(sandbox, admin):
    name, plain = unique("old"), unique("plain")
    sandbox.run(
        "sh",
        "-c",
        f"btrfs subvolume create /data/{name} && btrfs qgroup limit 1700G /data/{name} && mkdir /data/{plain}",
    )
    assert "root has not told it" in admin.api.post("/quotas/adopt", 403, kind="home", name=name)["error"]["message"]
    assert "neither made nor adopted" in refusal(sandbox, "storage.limit", kind="home", name=name, bytes=1, files=0)

    allow_adoption(sandbox, f"/data/{name}")
    allow_adoption(sandbox, f"/data/{plain}")
    home = admin.api.post("/quotas/adopt", 201, kind="home", name=name)
    assert home["limit_bytes"] == 1_825_361_100_800
    assert 'value="1700 GiB"' in admin.visitor().get(f"/storage/{home['id']}").text
    admin.api.post("/quotas/adopt", 409, kind="home", name=name)
    assert "Give it a quota first" in admin.api.post("/quotas/adopt", 409, kind="home", name=plain)["error"]["message"]

    admin.api.post(f"/storage/{home['id']}/base", base="1 GB")
    sandbox.settle()
    assert enforced_limit(sandbox, f"/data/{name}") == "1000000000"


@pytest.mark.slow
def test_a_hung_file_system_times_out_and_holds_up_nothing_else(sandbox, admin, person, key):
    """The homes' volume hangs: a stand-in for btrfs stops the agent's child that ran it, as a dead server would."""
    stand_in, folder = "/usr/local/sbin/btrfs", make_folder(person)
    hang = f"""#!/bin/sh
case "$*" in *private_models*) exec {sandbox.run("which", "btrfs")} "$@" ;; esac
kill -STOP $PPID
"""
    sandbox.run("install", "-m", "755", "/dev/stdin", stand_in, stdin=hang)
    try:
        request = f"/requests/{ask(person, 'storage', extra='10 MB')['id']}"
        admin.api.post(f"{request}/approve")
        person.api.post("/keys", 201, key=key.public)
        wait_for(lambda: person.can_log_in(key))
        admin.api.post(f"{folder['page']}/base", base="60 MB")
        await_space(person, folder["page"], lambda now: now["found_limit_bytes"] == 60 * MB, 8)
        assert "has not answered for 10 seconds" in wait_for(
            lambda: admin.api.get("/quotas")["volumes"][0]["error"], 60
        )
        assert person.api.get(request)["state"] == "approved"
        assert person.api.get(home_of(person))["is_applying"]
    finally:
        sandbox.run("rm", stand_in)
    admin.api.await_state(request, "applied", timeout=60)
    await_limit(sandbox, person, 210)
    sandbox.settle()
