"""Services with a lasting address, across real jobs."""

import re
import threading
from datetime import UTC, datetime, timedelta

import pytest
from harness.apps import SERVICE, await_ready, call, install_service, redeem, token_of
from harness.clients import Api
from harness.jobs import cancelling
from harness.services import configured
from harness.waiting import wait_for

HOUR, DAY = 3600, 86400


def day(ahead):
    return f"{datetime.now(UTC) + timedelta(days=ahead):%F}"


@pytest.fixture
def owner(sandbox, person):
    install_service(person)
    with cancelling(sandbox, person):
        yield person
        for service in person.api.get("/services")["items"]:
            person.api.delete(f"/services/{service['id']}")


def launch(owner, **fields):
    """Returns the service's path and its first app."""
    app = owner.api.post("/apps", 201, **{"kind": "service", "address": "chat", "cpus": 1, "command": SERVICE} | fields)
    return f"/services/{app['service_id']}", app


def serve(owner, **fields):
    path, app = launch(owner, **fields)
    return path, await_ready(owner, f"/apps/{app['id']}")


def secret_at(url, **options):
    """Each job has a secret of its own, so this tells which one answered."""
    reply = call(url, **options)
    assert reply.status_code == 200, reply.text
    return reply.json()["headers"]["authorization"].removeprefix("Bearer ")


def await_next(owner, path, app, timeout=30):
    def next_app():
        service = owner.api.get(path)
        return service["state"] == "ready" and service["app_id"] != app["id"] and service["app_id"]

    return owner.api.get(f"/apps/{wait_for(next_app, timeout, lambda: owner.api.get(path))}")


class Caller(threading.Thread):
    """Calls without a pause, and keeps each status and secret."""

    def __init__(self, url, token):
        super().__init__()
        self.url, self.token, self.seen, self.is_done = url, token, set(), threading.Event()

    def run(self):
        while not self.is_done.wait(0.05):
            try:
                self.seen.add(secret_at(self.url, token=self.token))
            except (AssertionError, OSError) as error:
                self.seen.add(repr(error))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.is_done.set()
        self.join()


@pytest.mark.every_slurm
def test_the_next_job_takes_over_before_the_last_ends_and_no_call_fails(sandbox, owner, carol):
    member = sandbox.add_person(owner.group)
    path, first = serve(owner, minutes=60, until=day(2), shared=True)
    assert re.fullmatch(r"http://chat-[0-9a-f]{8}\.apps\.localhost:\d+", first["url"])
    browser = redeem(first["open_url"])
    assert len(owner.api.get(path)["apps"]) == 1

    with Caller(first["url"], token_of(member)) as caller:
        wait_for(lambda: caller.seen)
        sandbox.run("scontrol", "update", f"job={first['job_id']}", "TimeLimit=4")
        second = await_next(owner, path, first, 60)
        owner.api.await_state(f"/jobs/{first['job_id']}", "CANCELLED")
        wait_for(lambda: len(caller.seen) > 1)
    assert caller.seen == {first["tunnel"]["secret"], second["tunnel"]["secret"]}
    assert second["url"] == first["url"] and second["seconds_left"] > 55 * 60
    assert secret_at(first["url"], headers=browser) == second["tunnel"]["secret"]
    assert call(first["url"], token=token_of(carol)).status_code == 404
    assert len(owner.api.get(path)["apps"]) == 2

    owner.api.post(f"/apps/{second['id']}/share")
    assert call(first["url"], token=token_of(member)).status_code == 404
    assert owner.api.delete(path)["state"] == "stopped"
    owner.api.await_state(f"/jobs/{second['job_id']}", "CANCELLED")
    assert call(first["url"], headers=browser).status_code == 401
    assert sandbox.sql("SELECT launch FROM service WHERE id = ?", first["service_id"]) == [(None,)]


@pytest.mark.slow
def test_a_service_outlives_the_real_time_limit_of_its_job(owner):
    path, first = serve(owner, minutes=2, until=day(1))
    ends = datetime.now(UTC) + timedelta(minutes=2, seconds=40)  # Slurm looks at limits twice a minute
    with Caller(first["url"], token_of(owner)) as caller:
        wait_for(lambda: datetime.now(UTC) > ends, 200)
    assert len(caller.seen) >= 2 and all(re.fullmatch(r"[\w-]+", secret) for secret in caller.seen), caller.seen
    assert owner.api.get(path)["state"] == "ready"


def test_an_idle_service_sleeps_and_only_a_request_that_it_would_answer_wakes_it(sandbox, owner, carol):
    path, first = serve(owner, minutes=600, until=day(2), idle_minutes=10, start_on_request=True)
    wait_for(lambda: sandbox.sql("SELECT used_at FROM service WHERE id = ?", first["service_id"])[0][0])
    sandbox.move_clock(11 * 60)
    owner.api.await_state(path, "asleep")
    owner.api.await_state(f"/jobs/{first['job_id']}", "CANCELLED")

    assert call(first["url"]).status_code == 401
    assert call(first["url"], token=token_of(carol)).status_code == 404
    _, other = serve(owner, address="other")  # which takes longer than a waking would
    assert owner.api.get(path)["state"] == "asleep" and other["url"] != first["url"]

    reply = call(first["url"], token=token_of(owner))
    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "10")
    second = await_next(owner, path, first)
    assert secret_at(first["url"], token=token_of(owner)) == second["tunnel"]["secret"]


def test_a_name_keeps_its_address_and_a_new_launch_replaces_the_old_once_it_is_ready(sandbox, owner):
    member = sandbox.add_person(owner.group)
    path, first = serve(owner)
    _, second = launch(owner, command=f"until [ -e go ]; do sleep 0.1; done; {SERVICE}", shared=True)
    owner.api.await_state(f"/apps/{second['id']}", "starting")
    owner.api.post("/apps", 422, kind="service", address="chat", command="true", gpus=99)
    assert secret_at(first["url"], token=token_of(owner)) == first["tunnel"]["secret"]
    assert call(first["url"], token=token_of(member)).status_code == 404
    owner.run("touch", "go")
    second = await_next(owner, path, first)
    owner.api.await_state(f"/apps/{first['id']}", "ended")

    assert secret_at(first["url"], token=token_of(member)) == second["tunnel"]["secret"]
    owner.api.delete(f"/apps/{first['id']}")
    assert owner.api.get(path)["state"] == "stopped"
    assert call(first["url"], token=token_of(owner)).status_code == 503
    assert serve(owner)[1]["url"] == first["url"]


def test_a_service_that_keeps_failing_is_given_up(sandbox, owner):
    path, _ = launch(owner, command="exit 3", until=day(2))
    for tries in range(1, 5):
        wait_for(
            lambda tries=tries: (
                sandbox.sql("SELECT failures FROM service WHERE id = ?", path.split("/")[2]) == [(tries,)]
            )
        )
        assert "before it was ready. It will be tried again." in owner.api.get(path)["explanation"]
        sandbox.pass_time(15 << tries)
    service = owner.api.await_state(path, "stopped")
    assert service["explanation"].startswith("It failed 5 times in a row.") and len(service["apps"]) == 5
    sandbox.mail.await_one(owner.email, "Your service chat was stopped")


def test_a_service_stops_when_its_job_is_cancelled_its_day_has_passed_or_its_owner_is_suspended(sandbox, owner, admin):
    cancelled, app = serve(owner, address="a", until=day(9))
    expired, _ = launch(owner, address="b", command="sleep 999", until=day(0), minutes=3000)
    kept, _ = launch(owner, address="c", command="sleep 999", until=day(9), minutes=3000)
    limits = [owner.api.await_state(f"/apps/{owner.api.get(path)['app_id']}", "starting") for path in (expired, kept)]
    assert limits[0]["seconds_left"] <= DAY + 60 < limits[1]["seconds_left"]

    sandbox.run("scancel", app["job_id"])
    assert owner.api.await_state(cancelled, "stopped")["explanation"] == f"Its job {app['job_id']} was cancelled."
    sandbox.move_clock(DAY + 1)
    assert owner.api.await_state(expired, "stopped")["explanation"] == "Its last day has passed."
    sandbox.move_clock(0)
    assert owner.api.get(kept)["state"] == "starting"
    admin.api.post(f"/users/{owner.name}/suspend", reason="A sample")
    wait_for(lambda: sandbox.sql("SELECT launch FROM service WHERE id = ?", kept.split("/")[2]) == [(None,)])
    admin.api.post(f"/users/{owner.name}/resume", reason="A sample")
    assert owner.api.get(kept)["state"] == "stopped"


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"address": "My Chat"}, "address", "small letters"),
        ({"address": "xn--80ak6aa92e"}, "address", "single hyphens"),
        ({"address": "a.b"}, "address", "small letters"),
        ({"until": day(2)}, "address", "needs a lasting name"),
        ({"address": "a", "start_on_request": True}, "until", "last day"),
        ({"address": "a", "until": day(40)}, "until", "at the latest"),
        ({"address": "a", "until": day(2), "idle_minutes": 600}, "idle_minutes", "after 2 h"),
        ({"address": "a", "kind": "jupyter", "command": ""}, "address", "no service"),
        ({"max_workers": 2}, "max_workers", "has no workers"),
        ({"kind": "serve", "min_workers": 3, "max_workers": 2}, "max_workers", "no fewer"),
        ({"kind": "serve", "checks_secret": True}, "checks_secret", "guard"),
        ({"kind": "ray", "command": "", "nodes": 2, "max_workers": 2}, "nodes", "one node"),
        ({"kind": "serve", "address": "a", "max_workers": 2, "worker_gpus": 9}, None, "A worker could not run"),
    ],
)
def test_what_cannot_be_kept_or_grown_is_refused(bob, fields, field, words):
    error = bob.api.post("/apps", 422, **{"kind": "service", "command": "true"} | fields)["error"]
    assert error.get("field") == field and words in error["message"]
    assert not bob.api.get("/services")["items"]


def test_a_capped_token_starts_nothing_that_sends_jobs_by_itself(sandbox, person):
    page = person.visitor().post("/tokens", name="A sample", scopes=["read", "jobs"], gpu_hours=3).text
    capped = Api(sandbox.url, re.search(r"gatehouse_[\w-]{20,}", page)[0])
    for fields in {"address": "a", "until": day(1)}, {"max_workers": 1}:
        assert (
            "cap on GPU-hours" in capped.post("/apps", 403, kind="serve", command="true", **fields)["error"]["message"]
        )


def test_without_the_sites_leave_nothing_is_started_again(sandbox, owner):
    path, _ = launch(owner, command="sleep 999", until=day(2))
    with configured(sandbox, "portal", lambda text: text.replace("restart_limit = 30d", "")):
        assert "no longer lets" in owner.api.await_state(path, "stopped")["explanation"]
        assert (
            "restart_limit"
            in owner.api.post("/apps", 422, kind="service", command="true", address="a", until=day(1))["error"][
                "message"
            ]
        )


def test_a_service_is_started_opened_and_stopped_in_a_browser(sandbox, owner, open_page):
    page = open_page(owner)
    page.goto("/apps/new?kind=service")
    page.get_by_label("Command", exact=True).fill(SERVICE)
    page.get_by_label("Lasting name").fill("chat")
    page.get_by_label("Last day").fill(day(3))
    page.get_by_role("button", name="Start").click()
    page.get_by_role("link", name="Open").wait_for()
    [service] = owner.api.get("/services")["items"]
    assert page.url.endswith(f"/services/{service['id']}")

    page.goto(f"{service['url']}/a/bookmark?x=1")
    assert '"path": "/a/bookmark?x=1"' in page.content()
    page.goto("/apps")
    page.get_by_role("button", name="Stop").click()
    page.get_by_role("link", name="Start again").click()
    assert page.get_by_label("Lasting name").input_value() == "chat"


def test_a_kept_service_that_never_gets_ready_meets_the_sites_idle_limit(sandbox, owner):
    path, app = launch(owner, command="sleep 999", until=day(3), minutes=1000)
    owner.api.await_state(f"/apps/{app['id']}", "starting")
    wait_for(lambda: sandbox.sql("SELECT used_at FROM app WHERE id = ?", app["id"])[0][0])
    sandbox.move_clock(2 * HOUR)
    wait_for(lambda: owner.api.get(f"/apps/{app['id']}")["idle_stop_at"])
    sandbox.pass_time(HOUR)
    wait_for(lambda: "before it was ready" in owner.api.get(path)["explanation"], what=lambda: owner.api.get(path))


def test_a_restart_of_the_portal_is_not_idleness(sandbox, owner):
    path, app = serve(owner, minutes=600, until=day(2), idle_minutes=10)
    wait_for(lambda: sandbox.sql("SELECT used_at FROM service WHERE id = ?", app["service_id"])[0][0])
    with sandbox.without("portal"):
        sandbox.move_clock(11 * 60)
    serve(owner, address="other")  # by when the first would have been stopped
    assert owner.api.get(path)["state"] == "ready"
    sandbox.pass_time(11 * 60)
    assert owner.api.await_state(path, "stopped")["explanation"] == "It had no request for 10 min."
