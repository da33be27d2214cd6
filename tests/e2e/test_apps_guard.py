"""An app that checks no secret is closed to other users, on its own node too."""

import re

import pytest
from harness.apps import SERVICE, await_ready, call, install_service, start, status_at_node, token_of
from harness.guard import answers_on_its_node
from harness.jobs import cancelling
from harness.waiting import wait_for

TWO_SERVERS = """
import os, socket, threading, urllib.request
from sample_service import Handler, Service
class Dual(Service):
    address_family = socket.AF_INET6
inner = Service("127.0.0.1", 0)
threading.Thread(target=inner.serve_forever).start()
urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{inner.server_port}/", timeout=10)
Dual("::ffff:127.0.0.1", int(os.environ["PORT"])).serve_forever()
"""


@pytest.fixture
def person(sandbox, person):
    with cancelling(sandbox, person):
        yield person


def test_tensorboard_opens_for_its_owner_and_nobody_else_even_on_its_node(person, carol, admin):
    person.run("mkdir", "runs")
    path = start(person, "tensorboard", folder="~/runs", name="My curves")
    app = await_ready(person, path, 90)
    assert wait_for(lambda: call(f"{app['url']}/data/environment", token=token_of(person)).ok)
    for other in carol, admin:
        assert call(app["url"], token=token_of(other)).status_code == 404
    assert call(app["url"]).status_code == 401
    assert answers_on_its_node(person, app, carol) == ["401", "nothing"]
    assert status_at_node(person, app, "/", "-H", f"Authorization: Bearer {app['tunnel']['secret']}") == 200
    seen = carol.run("sh", "-c", "cat /proc/*/cmdline /proc/*/environ /tmp/app.*/* 2>&1 | tr -cd '[:print:]'")
    assert "tensorboard" in seen and app["tunnel"]["secret"] not in seen

    assert person.api.get(f"/jobs/{app['job_id']}")["app"] == {"id": app["id"], "name": "My curves", "can_open": True}
    assert re.search(rf'My curves</a>\s*·\s*<a href="{path}/open"', person.visitor().get("/jobs").text)
    assert admin.api.get(f"/jobs/{app['job_id']}")["app"] is None


def test_a_service_reaches_its_own_inner_ports_and_others_do_not(person, carol):
    install_service(person)
    person.run("tee", "two.py", stdin=TWO_SERVERS)
    person.api.post("/jobs/setup", lines='script=two.py; serve() { python3 "$script"; }')
    app = await_ready(person, start(person, "service", command="serve"))
    assert call(f"{app['url']}/sample", token=token_of(person)).json()["path"] == "/sample"
    assert len(call(f"{app['url']}/download?400", token=token_of(person)).content) == 400 * 65536
    assert answers_on_its_node(person, app, carol) == ["401", "nothing", "nothing", "nothing"]


def test_a_service_that_says_it_checks_the_secret_has_no_guard(person, carol):
    install_service(person)
    app = await_ready(person, start(person, "service", command=SERVICE, checks_secret=True))
    assert answers_on_its_node(person, app, carol) == ["200"]
    assert person.api.post("/apps", 422, kind="tensorboard", checks_secret=True)["error"]["field"] == "checks_secret"


def test_where_the_guard_cannot_run_the_app_is_not_started(person):
    person.api.post("/jobs/setup", lines="python3() { return 127; }")
    path = start(person, "service", command="touch ran")
    wait_for(lambda: "cannot run the guard" in person.api.get(path)["explanation"])
    assert "ran" not in person.run("ls")
