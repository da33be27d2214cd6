"""End dates, idle accounts, the inbox and email to many, on a portal with no cluster."""

import html

import pytest
from harness.clients import error_of
from harness.paper_site import DAY, in_days, paper_site
from harness.sandbox import unique
from harness.waiting import wait_for

LANE_CLUSTER = 2  # as in db/task.h


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with paper_site(tmp_path_factory.mktemp("site")) as running:
        yield running


def end_in(site, person, seconds):
    site.sql("UPDATE term SET ends_at = unixepoch() + ? WHERE person_id = ?", seconds, person.id)


def listed(site, **query):
    return [person["username"] for person in site.admin.api.get("/users", **query)["items"]]


def test_an_account_is_reminded_then_ends_and_a_renewal_opens_it_again(site):
    person, admin = site.person(), site.admin.api
    user = f"/users/{person.name}"
    assert "no end date" in person.api.post("/requests", 409, kind="renewal", reason="Sample")["error"]["message"]
    assert admin.post(f"{user}/end-date", 422, until="2001-01-01")["error"]["field"] == "until"
    admin.post(f"{user}/end-date", until=in_days(60))
    assert person.name not in listed(site, show="ending")
    person.api.post("/requests", 422, kind="renewal", until=in_days(59), reason="Sample")
    renewal = person.api.post("/requests", 201, kind="renewal", until=in_days(400), reason="Sample")
    person.api.post("/requests", 409, kind="renewal", until=in_days(500), reason="Sample")

    for days, words in [(29, "30 days"), (6, "7 days")]:
        end_in(site, person, days * DAY)
        assert "/renew" in site.await_mail(person.email, f"ends within {words}")
    assert person.name in listed(site, show="ending")
    end_in(site, person, -1)
    assert admin.await_state(user, "suspended")["suspension"]["by"] is None
    assert len(site.mails(person.email, "ends within")) == 2
    person.api.get("/requests", 401)
    assert "has passed" in admin.post(f"{user}/resume", 409)["error"]["message"]

    admin.post(f"/requests/{renewal['id']}/approve")
    now = person.api.get(user)
    assert (now["state"], now["ends_at"][:10]) == ("active", renewal["details"]["until"][:10])


def test_a_new_end_date_does_not_lift_an_admins_suspension_and_the_only_admin_never_ends(site):
    person, admin = site.person(), site.admin.api
    for name in ["admin", person.name]:
        admin.post(f"/users/{name}/end-date", until=in_days(60))
    admin.post(f"/users/{person.name}/suspend", reason="Sample")
    end_in(site, site.admin, -2)
    end_in(site, person, -1)
    wait_for(lambda: site.sql("SELECT 1 FROM term WHERE person_id = ? AND is_over", person.id))
    admin.post(f"/users/{person.name}/end-date", until=in_days(60))
    assert admin.get(f"/users/{person.name}")["suspension"]["by"] == "admin"
    admin.post("/users/admin/end-date")


def half_made(site, group, steps_done):
    """Someone whose approval has stopped after that many steps, and their request's id."""
    person = site.person(group)
    site.sql("UPDATE person SET state = 'provisioning' WHERE id = ?", person.id)
    [(request,)] = site.sql(
        "INSERT INTO request (kind, person_id, team_id, state, summary, reason, details, steps_done, created_at)"
        " SELECT 'access', ?, id, 'failed', 'Sample', '', json_object('group', name), ?, 0 FROM team WHERE name = ?"
        " RETURNING id",
        *(person.id, steps_done, group),
    )
    return person, request


def retry(site, request):
    site.sql(
        "INSERT INTO task (kind, lane, subject_id, state, queued_at, run_at)"
        " VALUES ('apply_request', ?, ?, 'failed', 0, 0)",
        *(LANE_CLUSTER, request),
    )
    site.admin.api.post(f"/requests/{request}/retry")


def test_an_account_that_is_still_being_made_can_be_shut_out_and_finishing_it_does_not_open_it(site):
    admin, (person, request) = site.admin.api, half_made(site, site.group(), steps_done=6)
    user = f"/users/{person.name}"
    site.sql("UPDATE person SET home = NULL WHERE id = ?", person.id)
    assert "still being made" in admin.post(f"{user}/suspend", 409)["error"]["message"]
    site.sql("UPDATE person SET home = '/data/sample' WHERE id = ?", person.id)

    assert f"{user}/suspend" in site.admin.visitor().get(user).text
    admin.post(f"{user}/suspend")
    person.api.get("/requests", 401)
    admin.post(f"{user}/resume")
    assert admin.get(user)["state"] == "provisioning"

    admin.post(f"{user}/end-date", until=in_days(60))
    end_in(site, person, -1)
    admin.await_state(user, "suspended")
    retry(site, request)
    admin.await_state(f"/requests/{request}", "applied")
    assert admin.get(user)["state"] == "suspended"
    assert not site.mails(person.email, "is ready")
    admin.post(f"{user}/end-date")
    assert admin.get(user)["state"] == "active"


def test_a_retried_approval_does_not_put_a_closed_account_back_in_its_group(site):
    person, request = half_made(site, site.group(), steps_done=3)
    site.admin.api.post(f"/users/{person.name}/close")
    retry(site, request)
    # No agent answers here, so the step is done only if it asks for nothing.
    wait_for(lambda: site.sql("SELECT 1 FROM request WHERE id = ? AND steps_done > 3", request))


def test_an_imported_group_with_no_unix_group_ends_but_one_that_is_being_made_waits(site):
    unmade, imported = site.group(), site.group()
    half_made(site, unmade, steps_done=1)
    lead = site.person(imported, "lead")
    for group, seconds_ago in [(unmade, 2), (imported, 1)]:
        [(team,)] = site.sql("UPDATE team SET gid = NULL WHERE name = ? RETURNING id", group)
        site.admin.api.post(f"/groups/{group}/end-date", until=in_days(60))
        site.sql("UPDATE term SET ends_at = unixepoch() - ? WHERE team_id = ?", seconds_ago * DAY, team)
    site.await_mail(lead.email, "has ended")
    assert site.sql("SELECT name FROM task JOIN team ON team.id = subject_id WHERE kind = 'block_group'") == [
        (imported,)
    ]


def test_idle_accounts_are_those_without_use_and_signing_out_forgets_nothing(site):
    idle, busy, new = site.person(), site.person(), site.person()
    site.sql("UPDATE person SET created_at = unixepoch() - ? WHERE id IN (?, ?)", 100 * DAY, idle.id, busy.id)
    assert set(listed(site, show="idle")) == {idle.name, busy.name}
    busy.visitor().post("/sign-out")
    assert listed(site, show="idle") == [idle.name]
    assert listed(site, show="idle", idle_days=101) == []
    assert site.admin.api.get(f"/users/{new.name}")["last_active_at"] is None


def test_the_inbox_filters_shows_ages_and_decides_several_at_once(site):
    group, admin = site.group(), site.admin.api
    people = [site.person() for _ in range(3)]
    ids = [each.api.post("/requests", 201, kind="join", group=group, reason="Sample")["id"] for each in people]
    site.sql("UPDATE request SET created_at = unixepoch() - ? WHERE id = ?", 5 * DAY, ids[0])

    def inbox(**query):
        return {row["id"]: row["age_seconds"] // DAY for row in admin.get("/inbox", **query)["items"]}

    assert inbox(group=group, kind="join", state="pending") == {ids[0]: 5, ids[1]: 0, ids[2]: 0}
    assert inbox(search=people[1].name.upper()) == {ids[1]: 0}
    assert inbox(group=group, kind="storage") == inbox(group="nothing") == {}
    browser = site.admin.visitor()
    assert "5 days" in browser.get("/inbox").text

    assert "Tick the requests" in error_of(browser.post("/inbox/approve"))

    asker, path = people[0].visitor(), f"/requests/{ids[0]}"
    assert "will look at it" in asker.get(path).text
    assert f"{people[0].name} has not answered" in browser.post(f"{path}/comments", comment="Why?").text
    page = asker.get(path).text
    assert "a comment for you" in page and "will look at it" not in page
    page = asker.post(f"{path}/comments", comment="Sample").text
    assert "a comment for you" not in page and "will look at it" in page

    admin.post(f"/users/{people[1].name}/suspend")
    reply = browser.post("/inbox/approve", ids=ids[:2])
    assert error_of(reply) == f"Approved 1 of 2. Not request {ids[1]}: The account {people[1].name} is suspended."
    outcome = admin.post("/inbox/reject", ids=ids, comment="Not this year.")
    assert (outcome["decided"], [each["id"] for each in outcome["refused"]]) == (ids[1:], ids[:1])
    assert site.roles(group) == {people[0].name: "member"}
    assert "Not this year." in site.mails(people[2].email, "rejected")[0]
    admin.post("/inbox/approve", 422, ids=[])


def test_an_email_reaches_each_active_person_once_or_only_a_group(site):
    group, admin = site.group(), site.admin.api
    member, suspended = site.person(group), site.person(group)
    admin.post(f"/users/{suspended.name}/suspend")
    site.sql(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60)"
        " INSERT INTO person (username, full_name, email, state, created_at)"
        " SELECT 'many' || i, 'A Sample', 'many' || i || '@example.org', 'active', unixepoch() FROM n"
    )

    def send(**fields):
        subject = unique("Sample")
        sent = admin.post("/mailings", 201, subject=subject, text="<b>Down</b> on Monday", **fields)
        admin.post("/mailings", 409, subject=subject, text="<b>Down</b> on Monday", **fields)
        wait_for(lambda: not site.sql("SELECT 1 FROM task WHERE kind = 'mailing'"))
        rows = site.sql("SELECT recipient, html FROM message WHERE instr(subject, ?) ORDER BY recipient", subject)
        assert len(rows) == sent["recipient_count"] and "<b>Down</b>" in html.unescape(rows[0][1])
        assert "<b>Down" not in rows[0][1]
        return [(address,) for address, _ in rows]

    assert send(group=group) == [(member.email,)]
    assert send() == site.sql("SELECT email FROM person WHERE state = 'active' ORDER BY email COLLATE BINARY")
    assert admin.post("/mailings", 422, subject="Two\nlines", text="Sample")["error"]["field"] == "subject"


def test_the_login_check_sees_expired_keys_and_a_full_home_and_says_what_it_could_not_check(site, key):
    person = site.person()
    person.api.post("/keys", 201, key=key.public)
    site.sql("UPDATE ssh_key SET expires_at = 1 WHERE person_id = ?", person.id)
    site.sql("DELETE FROM space WHERE owner_id = ?", person.id)
    site.sql(
        "INSERT INTO space (kind, name, state, owner_id, base_bytes, limit_files, created_at, read_at, used_bytes)"
        " VALUES ('home', ?, 'open', ?, 2000000000, 0, 0, 1, 2000000000)",
        *(person.name, person.id),
    )
    checks = {check["name"]: check for check in person.api.get("/login-check")["checks"]}
    assert checks["keys"]["finding"] == "Every registered key has expired."
    assert checks["quota"]["finding"] == "The home is full: it holds 2 GB of 2 GB."
    assert checks["unix_user"]["state"] == "unknown"
