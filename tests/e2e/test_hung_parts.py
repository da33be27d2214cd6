"""No one person and no hung part holds up the rest."""

import concurrent.futures

from harness.clients import Visitor
from harness.hanging import hung_file_system
from harness.jobs import cancelling, sbatch
from harness.peopled_portal import PeopledPortal
from harness.sandbox import unique
from harness.waiting import wait_for


def test_a_stopped_agent_holds_up_no_page_and_shows_in_the_metrics(sandbox, admin, person, key):
    job = sbatch(person, "true")
    with concurrent.futures.ThreadPoolExecutor(8) as pool, sandbox.hung("agent"):
        forms = [pool.submit(Visitor(sandbox.url).post, "/apply", **sandbox.application(key)) for _ in range(8)]
        assert admin.api.get(f"/jobs/{job}")["id"] == job
        assert all(form.result().ok for form in forms)
        wait_for(lambda: "\ngatehouse_slurm_up 0" in admin.api.session.get(f"{sandbox.url}/metrics").text, 45)


def test_logs_on_a_hung_file_system_leave_room_to_submit_and_cancel(sandbox, person):
    folder, readers = f"/data/{unique('hung')}", [sandbox.add_person(person.group) for _ in range(3)]
    sandbox.run("mkdir", "-m", "1777", folder)
    jobs = {reader: sbatch(reader, "echo written", f"-o {folder}/%j.out") for reader in readers}
    for reader, job in jobs.items():
        reader.api.await_state(f"/jobs/{job}", "COMPLETED")
    with (
        cancelling(sandbox, person),
        concurrent.futures.ThreadPoolExecutor(48) as pool,
        hung_file_system(sandbox, folder),
    ):
        reads = [
            pool.submit(each.api.request, "GET", f"/jobs/{job}/log") for each, job in jobs.items() for _ in range(16)
        ]
        assert next(concurrent.futures.as_completed(reads)).result().status_code == 503
        person.api.post(f"/jobs/{person.api.submit('sleep 600')}/cancel")
        assert {read.result().status_code for read in reads} == {503}
        assert any("slow to answer" in read.result().text for read in reads)
    sandbox.run("rm", "-r", folder)


def test_open_pages_leave_room_for_other_requests_while_slurm_holds_every_thread(sandbox, admin, person):
    watchers = [person, *(sandbox.add_person(person.group) for _ in range(4))]
    tabs = [(each.visitor(), f"/jobs/{sbatch(each, 'true', '--hold')}") for each in watchers]
    with cancelling(sandbox, *watchers), concurrent.futures.ThreadPoolExecutor(256) as pool:
        with sandbox.hung("slurmrestd"):
            for each, (_, path) in list(zip(watchers, tabs, strict=True)) * 2:
                pool.submit(each.api.request, "POST", f"{path}/hold")
            refreshes = [pool.submit(visitor.get, path, headers={"X-Refresh": "tab"}) for visitor, path in tabs * 48]
            assert any(each.result().status_code == 503 for each in concurrent.futures.as_completed(refreshes))
            other = pool.submit(admin.api.get, tabs[0][1])
        assert other.result()["state"] == "PENDING"


def test_one_persons_searches_leave_threads_for_others_and_past_a_limit_get_429(tmp_path):
    portal = PeopledPortal(tmp_path)
    with portal.running(), concurrent.futures.ThreadPoolExecutor(100) as pool:
        searcher, other = portal.add_member(is_admin=True), portal.add_member(is_admin=True)
        portal.sql(
            "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) INSERT INTO audit"
            " (created_at, actor, address, action, subject, detail) SELECT unixepoch(), '', '', 'a.b', i, '' FROM n"
        )
        searcher.api.get("/account")
        searches = [pool.submit(searcher.api.request, "GET", "/audit?search=absent") for _ in range(100)]
        refusal = next(each for each in concurrent.futures.as_completed(searches) if not each.result().ok).result()
        assert refusal.status_code == 429
        assert other.api.get("/inbox")["items"] == [] and Visitor(portal.url).get("/healthz").ok
        assert sum(not each.done() for each in searches) > 20, "the others were answered only after the searches"
        assert {each.result().status_code for each in searches} == {200, 429}
