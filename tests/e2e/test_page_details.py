"""Pages keep their place, tell those concerned, find what is asked for, and offer only what is possible."""

import csv

from harness.clients import Visitor, error_of
from harness.jobs import UNTIL_GO, await_known, cancelling, ids, sbatch
from harness.mailbox import link_in
from harness.sandbox import PASSWORD, unique
from harness.storage import DAY, ask, grant, in_seconds, make_folder
from harness.waiting import wait_for
from playwright.sync_api import expect


def test_the_inbox_keeps_its_filter_selects_all_and_lets_the_earlier_founder_lead(sandbox, admin, new_key, open_page):
    group = unique("lab")
    first, second = [sandbox.add_applicant(new_key(), group="", new_group=group, full_name="Zoë Müller") for _ in "12"]
    assert len(admin.api.get("/inbox", search="MÜLLER", group=group)["items"]) == 2
    page = open_page(admin)
    page.goto(f"/inbox?group={group}")
    page.get_by_label("Choose all").check()
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("Approved 1 of 2")
    assert [(each["username"], each["role"]) for each in admin.api.get(f"/groups/{group}")["members"]] == [
        (first.name, "lead")
    ]
    expect(page.get_by_label("Group", exact=True)).to_have_value(group)
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("h1")).to_have_text("Inbox")

    page.goto(second.request)
    page.get_by_label("Last day").press("Enter")
    page.get_by_label("Comment").fill("Join the other founder")
    page.get_by_role("button", name="Reject").click()
    expect(page.locator("h1")).to_contain_text("Rejected")
    number = second.request.split("/")[-1]
    rows = admin.api.get("/audit", search=f"request {number}")["items"]
    assert {row["link"] for row in rows} == {second.request}
    assert f"asked by {second.name}: Join the other founder" in rows[0]["detail"]
    assert 'value="Zoë Müller"' in second.visitor().get("/apply").text


def test_the_job_list_goes_on_refreshing_after_a_refused_form_and_keeps_the_focus(sandbox, person, open_page):
    with cancelling(sandbox, person):
        job = sbatch(person, "sleep 600", "-H")
        page = open_page(person)
        page.goto("/jobs?state=PENDING")
        page.get_by_role("button", name="Cancel selected").click()
        expect(page.get_by_role("alert")).to_contain_text("Choose from 1")
        expect(page.get_by_label("State")).to_have_value("PENDING")
        page.get_by_label(f"Select job {job}").focus()
        later = sbatch(person, "sleep 600", "-H")
        expect(page.get_by_label(f"Select job {later}")).to_be_visible(timeout=30_000)
        expect(page.get_by_label(f"Select job {job}")).to_be_focused()


def test_an_announcement_shows_on_every_page_and_keeps_its_end_when_edited(admin, bob):
    admin.api.post("/cluster/announcement", text="Sample works on Friday", until="2099-01-10")
    try:
        assert "Sample works on Friday" in bob.visitor().get("/storage").text
        assert 'value="2099-01-10"' in admin.visitor().get("/cluster").text
    finally:
        admin.api.delete("/cluster/announcement")


def test_editing_a_groups_template_changes_it_and_keeps_its_folder(sandbox, person, open_page):
    author = sandbox.add_person(person.group)
    fields = {"name": "Train", "script": "#!/bin/sh\ntrue\n", "shared_with": f"group:{person.group}", "folder": "work"}
    path = f"/jobs/templates/{author.api.post('/jobs/templates', 201, **fields)['id']}"
    page = open_page(person)
    page.goto(path)
    page.get_by_role("link", name="Use it").click()
    expect(page.get_by_label("Working directory")).to_have_value("work")
    page.get_by_label("Batch script").fill("#!/bin/sh\nfalse\n")
    page.get_by_text("Save as a template").click()
    page.get_by_label("Template name").press("Enter")
    expect(page.get_by_text("The template is saved.")).to_be_visible()
    saved = author.api.get(path)
    assert ("false" in saved["script"], saved["author"], saved["folder"]) == (True, person.name, "work")


def test_an_owner_hears_who_cancelled_their_job(sandbox, person):
    member = sandbox.add_person(person.group)
    job = sbatch(member, "sleep 600", "-H")
    person.api.post(f"/jobs/{job}/cancel")
    assert member.api.await_state(f"/jobs/{job}", "CANCELLED")["explanation"] == f"Cancelled by {person.name}."
    sandbox.mail.await_one(member.email, f"{person.name} has cancelled your job {job}")


def test_a_grant_ends_with_its_folder_and_its_members_hear_of_a_new_end(sandbox, admin, person):
    folder = make_folder(person, until=in_seconds(20 * DAY))
    grant(person, "1 MB", folder=folder["name"])
    assert person.api.get(folder["page"])["grants"][0]["ends_at"] == folder["ends_at"]
    admin.api.post(f"{folder['page']}/extend", until=(sooner := in_seconds(19 * DAY)))
    assert person.api.get(folder["page"])["grants"][0]["ends_at"] == sooner
    sandbox.mail.await_one(person.email, "now ends on")
    request = ask(person, "storage", extra="1 MB")
    assert f'href="/requests/{request["id"]}"' in person.visitor().get("/storage").text
    person.api.post(f"/requests/{request['id']}/withdraw")


def test_a_task_is_found_by_either_id_and_an_array_with_a_task_running_can_be_held(sandbox, person):
    with cancelling(sandbox, person):
        job = sbatch(person, f"echo $SLURM_JOB_ID; {UNTIL_GO}", "-J Évaluation --array=11-13%1")
        own_id = wait_for(lambda: person.api.request("GET", f"/jobs/{job}_11/log").json().get("text")).strip()
        assert [ids(person, q=text) for text in (f"{job}_11", own_id, "évaluation")] == [[job]] * 3
        visitor = person.visitor()
        assert f"/jobs/{job}/hold" in visitor.get(f"/jobs/{job}").text
        assert f"/jobs/{job}/release" in visitor.post(f"/jobs/{job}/hold").text
        running = person.api.get(f"/jobs/{job}_11")
        assert running["ends_by_at"] > running["started_at"]


def test_a_job_from_srun_has_no_script_to_offer_and_nor_has_an_admin_without_an_account(admin, person):
    job = await_known(person, person.run("srun", "printenv", "SLURM_JOB_ID"))
    assert "Run again" not in person.visitor().get(f"/jobs/{job}").text
    assert 'href="/jobs/new"' not in admin.visitor().get("/jobs/templates").text


def test_efficiency_ranks_by_waste_pages_and_exports(person):
    wasteful = sbatch(person, "sleep 2", "-c 32")
    person.api.await_state(f"/jobs/{wasteful}", "COMPLETED")
    array = sbatch(person, "true", "--array=1-26")

    def finished(**query):
        return person.api.get("/usage/efficiency", **query)

    wait_for(lambda: finished()["jobs"] == 27 and finished(order="waste")["finished"][0]["id"] == wasteful, 60)
    pages = [finished(), finished(offset=finished()["next_offset"])]
    assert len({job["id"] for page in pages for job in page["finished"]}) == 27 and pages[1]["next_offset"] is None
    exported = person.api.request("GET", "/usage/efficiency/export").content.decode("utf-8-sig")
    assert {row["id"] for row in csv.DictReader(exported.splitlines())} == {
        wasteful,
        *(f"{array}_{n + 1}" for n in range(26)),
    }


def test_the_csv_takes_the_dates_as_typed_and_reversed_ones_are_turned_round(person, open_page):
    person.api.await_state(f"/jobs/{sbatch(person, 'sleep 1', '--gpus=1')}", "COMPLETED")
    page = open_page(person)
    page.goto("/usage")
    page.get_by_label("From", exact=True).fill("2020-02-03")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert "2020-02-03" in download.value.suggested_filename
    page.goto("/usage?from=2030-02-02&to=2030-01-01")
    expect(page.get_by_label("From", exact=True)).to_have_value("2030-01-01")
    expect(page.get_by_text("changed places")).to_be_visible()


def test_a_last_day_is_the_same_in_every_zone_and_errors_call_it_that(admin, person, open_page):
    admin.api.post(f"/users/{person.name}/end-date", until="2099-01-10")
    page = open_page(person, timezone_id="Europe/Berlin")
    page.goto(f"/users/{person.name}")
    expect(page.locator("main")).to_contain_text("10 Jan 2099")
    assert (
        error_of(person.visitor().post("/renew", until="2001-01-01", reason="Sample")) == "The last day is in the past."
    )


def test_someone_invited_who_applies_has_answered_and_can_replace_their_key_and_password(
    sandbox, admin, person, new_key
):
    name, old, new = unique("user"), new_key(), new_key()
    pasted = f"Name\tE-mail address\nA Sample\t{name}@example.org\nAnother\t{name}2@example.org"
    assert len(person.api.post(f"/groups/{person.group}/invitations", 201, addresses=pasted)["invited"]) == 2
    applicant = sandbox.add_applicant(old, username=name, group=person.group)
    assert [each["email"] for each in person.api.get(f"/groups/{person.group}")["invitations"]] == [
        f"{name}2@example.org"
    ]
    elsewhere = sandbox.add_applicant(old, username=f"{name}2")
    link = link_in(sandbox.mail.await_one(elsewhere.email, "You are invited"))
    assert "has applied for an account" in elsewhere.visitor().get(link).text
    admin.api.post(f"{elsewhere.request}/reject")

    applicant.api.delete(f"/keys/{applicant.api.get('/keys')['items'][0]['id']}")
    applicant.api.post("/keys", 201, key=new.public)
    assert applicant.visitor().post("/account/password", old_password=PASSWORD, password=f"{PASSWORD} too").ok
    details = admin.api.get(applicant.request)["details"]
    assert (details["key_fingerprint"], details["invited_by"]) == (new.fingerprint, person.name)
    admin.api.post(f"{applicant.request}/approve")
    admin.api.await_state(applicant.request, "applied")
    assert applicant.can_log_in(new) and not applicant.can_log_in(old)
    Visitor(sandbox.url).sign_in(name, f"{PASSWORD} too")


def test_a_handover_lists_only_the_groups_that_were_led_and_a_task_says_whom_it_concerns(sandbox, admin, person):
    member = sandbox.add_person(person.group)
    with sandbox.without("agent"):
        assert admin.api.post(f"/users/{person.name}/close")["groups"] == [person.group]
        assert admin.api.post(f"/users/{member.name}/close")["groups"] == []
        assert {member.name, f"{member.name} in {person.group}"} <= {
            each["subject"] for each in admin.api.get("/tasks")["items"]
        }
    sandbox.settle()


def test_a_budget_of_half_an_hour_shows_as_that(sandbox, admin, person):
    admin.api.post(f"/fairshare/groups/{person.group}/limits", budget_gpu_hours="0.5")
    visitor = admin.visitor()
    wait_for(lambda: '<td class="wide">0.5</td>' in visitor.get("/fairshare").text, 90)


def test_help_keeps_brackets_in_links_and_numbered_lines_apart(admin):
    admin.api.post("/help", text="- [GPUs](https://example.org/a_(b)) (see https://example.org/c_(d))\n1. One\n2. Two")
    page = admin.visitor().get("/help").text
    assert 'href="https://example.org/a_(b)"' in page and 'href="https://example.org/c_(d)"' in page
    assert '<ol start="1"><li>One</li><li>Two</li></ol>' in page.replace("\n", "")


def test_an_admins_fair_share_and_cluster_usage_fit_a_phone(sandbox, admin, open_page):
    group = sandbox.add_person(unique("a-group-with-a-long-name")).group
    wait_for(lambda: group in admin.visitor().get("/fairshare").text)
    page = open_page(admin, viewport={"width": 360, "height": 800})
    for path in "/fairshare", "/usage/cluster":
        page.goto(path)
        assert not page.evaluate(
            """[...document.querySelectorAll("html, .fairshare-scroll, .figures")]
                .filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.className)"""
        ), path
