"""The first page, the search box, the list's filters, and a site's own look."""

import re
import time
from datetime import datetime

from harness.jobs import cancelling, ids, sbatch
from harness.storage import in_seconds
from harness.waiting import wait_for
from playwright.sync_api import expect


def test_a_newcomer_gets_first_steps_and_later_what_needs_them(sandbox, admin, alice, person, open_page):
    page = open_page(person)
    assert page.url.endswith("/home")
    expect(page.get_by_role("heading", name="First steps")).to_be_visible()
    expect(page.get_by_role("heading", name="Needs you")).to_be_hidden()
    alice.api.post("/groups/vision/invitations", 201, addresses=person.email)
    with cancelling(sandbox, person):
        failed = person.api.await_state(f"/jobs/{sbatch(person, 'false', '-J broken')}", "FAILED")
        sbatch(person, "true", "--hold -J waiting")
        page.reload()
        needs = page.locator(".attention")
        for words in ["invited you to vision", "broken", "no SSH key"]:
            expect(needs).to_contain_text(words)
        expect(page.locator(".job-name")).to_contain_text(["waiting"])
        expect(page.get_by_role("heading", name="First steps")).to_be_hidden()
        wait_for(lambda: time.time() > datetime.fromisoformat(failed["ended_at"]).timestamp() + 1)
        sbatch(person, "true", "--hold -J other")
        assert "See why" in person.visitor().get("/home").text
        sbatch(person, "true", "--hold -J broken")
        expect(needs).not_to_contain_text("broken")
    page.locator(".whoami summary").click()
    page.get_by_role("link", name="API tokens").click()
    expect(page.get_by_role("link", name="API tokens")).to_have_attribute("aria-current", "page")


def test_an_admins_home_has_the_inbox_and_an_announcement_is_on_every_page(admin, person):
    asked = person.api.post("/requests", 201, kind="join", group="vision", reason="Sample")
    admin.api.post("/cluster/announcement", text="A sample notice", until=in_seconds(600))
    try:
        waiting = sum(each["state"] != "approved" for each in admin.api.get("/inbox")["items"])
        shown = int(re.search(r'href="/inbox">(\d+) request', admin.visitor().get("/home").text)[1])
        assert shown == waiting or shown > 50
        for path in ["/home", "/jobs", "/cluster", "/cluster/nodes/gpu1", "/cluster/reservations"]:
            assert person.visitor().get(path).text.count("A sample notice") == 1, path
    finally:
        admin.api.delete("/cluster/announcement")
        person.api.post(f"/requests/{asked['id']}/withdraw")


def test_one_box_finds_a_job_a_node_a_person_and_a_page(admin, bob):
    job = sbatch(bob, "true", "-J findable")

    def links(who, text):
        return re.findall(
            r'<a href="([^"]+)"', who.visitor().get("/search", params={"find": text}).text.partition("<main")[2]
        )

    for text, link in [
        (job, f"/jobs/{job}"),
        ("FINDab", f"/jobs/{job}"),
        ("gpu3", "/cluster/nodes/gpu3"),
        ("alice", "/groups/vision"),
        ("ssh k", "/keys"),
        ("statement", "/usage/statement"),
    ]:
        assert link in links(bob, text), text
    assert "/users/carol" in links(admin, "carol") and "/audit" in links(admin, "audit")
    assert len(links(bob, "carol")) == len(links(bob, "audit")) == len(links(bob, "safety")) == 1


def test_jobs_are_filtered_by_node_partition_date_and_state_and_sorted(sandbox, person):
    with cancelling(sandbox, person):
        done = sbatch(person, "true", "-J c --gpus=3 -w gpu1")
        wide = sbatch(person, "sleep 600", "-J a --gpus=4 -w gpu[3-4] -p interactive")
        held = sbatch(person, "true", "-J B --gpus=2 --hold")
        array = sbatch(person, "true", "-J d -a 1-2 -w gpu2")
        wait_for(lambda: ids(person, state="RUNNING,PENDING") == [held, wide] and ids(person, node="gpu4") == [wide])
        assert [ids(person, node=node) for node in ("gpu1", "gpu2", "gpu")] == [[done], [array], []]
        assert ids(person, partition="interactive") == [wide]
        assert ids(person, sort="name") == [wide, held, done, array]
        assert ids(person, sort="-gpus") == [wide, done, held, array]
        assert ids(person, sort="submitted") == ids(person)[::-1] == [done, wide, held, array]
        assert ids(person, sort="name", cursor="2") == [done, array]
        hour_ago, in_an_hour = (time.strftime("%FT%TZ", time.gmtime(time.time() + off)) for off in (-3600, 3600))
        assert len(ids(person, **{"from": hour_ago, "to": in_an_hour})) == 4
        assert ids(person, to=hour_ago) == ids(person, **{"from": in_an_hour}) == []
    assert person.api.get("/jobs", 422, sort="colour")["error"]["field"] == "sort"
