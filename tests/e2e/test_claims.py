"""No page or message claims what has not happened, and nothing that is sent is dropped in silence."""

import re

from harness.agent import holding
from harness.apps import start
from harness.clients import Visitor
from harness.jobs import UNTIL_GO, cancelling, sbatch
from harness.mailbox import text_of
from harness.services import configured
from harness.storage import DAY, await_first_pass, await_space, can, grant, home_of, in_seconds, make_folder, write
from harness.waiting import wait_for
from playwright.sync_api import expect


def test_a_site_that_enforces_no_quota_does_not_say_that_writes_fail(sandbox, admin, person):
    page = home_of(person)
    write(person, "large", 6)
    with configured(sandbox, "agent", lambda text: text.replace("= btrfs", "= none")):
        admin.api.post(f"{page}/base", base="5 MB")
        await_space(person, page, lambda now: now["over_bytes"] and not now["is_enforced"], 60)
        assert "writes fail" not in text_of(sandbox.mail.await_one(person.email, "over its limit"))
        assert "Nothing can be written" not in person.visitor().get(page).text
        grant(person, "1 MB")
        assert "does not enforce" in text_of(sandbox.mail.await_one(person.email, "storage request is approved"))
    admin.api.post(f"{page}/base", base="1 GB")
    await_space(person, page, lambda now: now["is_enforced"] and not now["is_applying"])


def test_nobody_is_approved_into_a_group_that_has_ended(sandbox, admin, person, key):
    applicant = sandbox.add_applicant(key, group=person.group)
    admin.api.post(f"/groups/{person.group}/end-date", until=in_seconds(2))
    wait_for(lambda: admin.api.get(f"/groups/{person.group}")["is_ended"])
    assert "has ended" in admin.api.post(f"{applicant.request}/approve", 409)["error"]["message"]
    admin.api.post(f"{applicant.request}/approve", group="vision")


def test_a_renewal_of_someone_who_is_suspended_says_that_they_still_are(sandbox, admin, person):
    admin.api.post(f"/users/{person.name}/end-date", until="2098-01-01")
    assert "1 Jan 2098" in text_of(sandbox.mail.await_one(person.email, "end date of your account"))
    request = person.api.post("/requests", 201, kind="renewal", until="2099-01-01", reason="Sample")
    admin.api.post(f"/users/{person.name}/suspend")
    admin.api.post(f"/requests/{request['id']}/approve")
    assert "stays suspended" in text_of(sandbox.mail.await_one(person.email, "renewal was approved"))


def test_an_app_does_not_start_in_a_folder_that_is_not_there(person):
    app = person.api.await_state(start(person, "service", command="sleep 600", folder="mistyped", time="5:00"), "ended")
    assert "working directory" in app["explanation"]
    again = re.search(r'href="(/apps/new\?kind=service&amp;from=\d+)"', person.visitor().get("/apps").text)[1]
    form = person.visitor().get(again.replace("&amp;", "&")).text
    assert 'value="mistyped"' in form and 'value="5:00"' in form


def test_the_last_lines_of_a_log_come_to_someone_who_had_scrolled_up(sandbox, person, open_page):
    with cancelling(sandbox, person):
        job = sbatch(person, f"seq 300; printf '%0500d\\n' 0; {UNTIL_GO}; echo the last line")
        page = open_page(person)
        page.goto(f"/jobs/{job}")
        expect(page.locator("#log")).to_contain_text("300", timeout=30_000)
        page.locator("#log").evaluate("log => { log.scrollTop = 0; log.scrollLeft = 200 }")
        person.run("touch", "go")
        expect(page.locator("h1")).to_contain_text("Completed", timeout=30_000)
        page.locator("#log").evaluate("log => log.scrollTop = log.scrollHeight")
        expect(page.locator("#log")).to_contain_text("the last line", timeout=30_000)
        assert page.locator("#log").evaluate("log => log.scrollLeft") == 200


def test_an_app_is_stopping_until_slurm_has_cancelled_its_job_and_its_owner_gets_no_mail(sandbox, person):
    path = start(person, "service", command="sleep 600", name="Sample Sérvice")
    job = person.api.await_state(path, "starting")["job_id"]
    assert [each["id"] for each in person.api.get("/jobs", q="SÉRVICE")["items"]] == [job]
    with sandbox.without("slurmrestd"):
        page = person.visitor().post(f"{path}?_method=DELETE").text
        assert "is being stopped" in page and "Stopping" in page and person.api.get(path)["is_stopping"]
    wait_for(lambda: not person.api.get(path)["is_stopping"], 60)
    later = sbatch(person, "exit 1")
    sandbox.mail.await_one(person.email, f"Job {later} ")
    assert not sandbox.mail.to(person.email, "cancelled")


def test_a_removal_and_a_repair_are_not_called_done_while_the_agent_is_down(sandbox, admin, person):
    member = sandbox.add_person(person.group)
    folder = make_folder(person, members=[member.name])
    with sandbox.without("agent"):
        page = person.visitor().post(f"{folder['page']}/members/{member.name}?_method=DELETE").text
        assert "is being removed" in page and "may still have access" in page
        admin.api.post(f"{folder['page']}/repair")
        assert not admin.api.get("/audit", search=f"repaired {folder['name']}")["items"]
    await_space(person, folder["page"], lambda now: not now["is_applying_members"], 60)
    sandbox.mail.await_one(member.email, "no longer in the folder")


def test_what_is_copied_into_a_folder_can_be_changed_by_its_other_writers(sandbox, person):
    writer, reader = sandbox.add_person(person.group), sandbox.add_person(person.group)
    folder = make_folder(person, members=[writer.name], readers=[reader.name])
    project = f"{folder['path']}/project"
    with sandbox.without("agent"):  # or a walk that is due might mend it at once
        copy = f"umask 022; mkdir project; cd project; touch code secret; chmod 600 secret; cp -r . {project}"
        writer.run("sh", "-ec", copy)
        writer.run("chmod", "755", project)
        assert not can(person, f"echo >>{project}/code")
    person.api.post(f"{folder['page']}/apply-members")
    wait_for(lambda: can(person, f"echo >>{project}/code && touch {project}/more"))
    assert not can(person, f"cat {project}/secret") and not can(reader, f"echo >>{project}/code")


def test_a_file_too_small_to_change_a_folders_usage_is_opened_to_its_other_writers_too(sandbox, person):
    writer = sandbox.add_person(person.group)
    folder = make_folder(person, members=[writer.name])
    notes = f"{folder['path']}/notes"
    await_first_pass(sandbox, folder)
    used_bytes = person.api.get(folder["page"])["used_bytes"]
    writer.run("sh", "-ec", f"echo a >{notes}; chmod 644 {notes}")
    assert not can(person, f"echo b >>{notes}")
    sandbox.pass_time(2 * DAY)
    assert await_space(person, folder["page"], lambda now: can(person, f"echo b >>{notes}"))["used_bytes"] == used_bytes


def test_changes_of_members_go_ahead_of_routine_passes_which_still_get_turns(sandbox, person):
    member = sandbox.add_person(person.group)
    folders = {each["id"]: each for each in (make_folder(person, members=[member.name]) for _ in range(6))}
    for folder in folders.values():
        await_first_pass(sandbox, folder)
    log = sandbox.folder / "log/agent.log"

    def queued():
        rows = sandbox.sql("SELECT subject_id FROM task WHERE kind = 'spread_members' ORDER BY id")
        return [folders[number] for (number,) in rows if number in folders]

    with holding(sandbox, "folders-spread") as waiters:
        sandbox.pass_time(2 * DAY)
        wait_for(lambda: waiters() and len(queued()) == len(folders))
        start_of_passes, (_, routine, *changed) = log.stat().st_size, queued()  # the first may be under way
        for folder in changed:
            person.api.delete(f"{folder['page']}/members/{member.name}")
        warnings = [person.api.get(folder["page"])["is_applying_members"] for folder in (routine, changed[0])]
    wait_for(lambda: not queued())
    passes = re.findall(r'folder\.spread .*?"name": ?"(.*?)"', log.read_bytes()[start_of_passes:].decode())
    turns = [passes.index(folder["name"]) for folder in changed]
    assert turns[0] < passes.index(routine["name"])
    assert turns[-1] - turns[0] >= len(changed), "no routine pass came between"
    assert warnings == [False, True]


def test_a_former_members_private_directory_is_named_and_can_be_deleted(sandbox, admin, person):
    member = sandbox.add_person(person.group)
    folder = make_folder(person, members=[member.name])
    private = f"{folder['path']}/mine"
    member.run("sh", "-ec", f"mkdir -p {private}/below; chmod 700 {private}; ln -s .. {private}/up")
    person.run("touch", f"{folder['path']}/kept")
    write(member, f"{private}/below/large", 2)
    person.api.delete(f"{folder['page']}/members/{member.name}")
    [listed] = await_space(person, folder["page"], lambda now: now["private_folders"])["private_folders"]
    assert listed["path"] == "mine" and listed["size_bytes"] >= 2_000_000
    admin.api.delete(f"{folder['page']}/private/{listed['inode']}")
    await_space(person, folder["page"], lambda now: not now["private_folders"])
    assert sandbox.run("ls", folder["path"]) == "kept"


def test_saving_other_choices_does_not_undo_unsubscribing(sandbox, person):
    person.api.post("/notifications/test")
    link = sandbox.mail.await_one(person.email, "test")["List-Unsubscribe"].strip("<> ")
    assert Visitor(sandbox.url).request("POST", link).ok
    form = {"is_form": "1", "events": ["start"], "channels": ["email"], "min_run_minutes": "1"}
    person.visitor().post("/notifications", **form)
    assert person.api.get("/notifications")["is_unsubscribed"]
    person.visitor().post("/notifications", resubscribe="on", **form)
    assert not person.api.get("/notifications")["is_unsubscribed"]


def test_an_unknown_field_or_filter_is_warned_of(person):
    app = person.api.post("/apps", 201, kind="service", command="true", priority="high", licence="mine")
    person.api.delete(f"/apps/{app['id']}")
    assert [warning.split()[0] for warning in app["warnings"]] == ['"priority"', '"licence"']
    assert "rack" in person.api.get("/jobs", rack="7")["warnings"][0]
    assert "warnings" not in person.api.get("/jobs", state="RUNNING")
    assert "was ignored" in person.visitor().get("/jobs?rack=7").text
    assert "user" in person.api.request("GET", "/usage/export?user=bob").headers["Gatehouse-Warning"]
