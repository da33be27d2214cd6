"""The OpenAPI file is true. harness/contract.py also holds every other test's calls against it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import requests
import schemathesis
from access_table import OK, ROLES
from harness import contract
from harness.hub import stand_in_hub
from harness.world import ROWS
from schemathesis.engine import events, from_schema

CHECKS = ["not_a_server_error", "status_code_conformance", "content_type_conformance", "response_schema_conformance"]


@pytest.fixture
def served(visitor):
    return visitor.get("/api/openapi.json").json()


def test_it_describes_every_route_of_the_api_and_who_may_use_it(sandbox, served):
    described = {
        (method.upper(), re.sub(r"\{(\w+)\}", r":\1", path)): operation
        for path, item in served["paths"].items()
        for method, operation in item.items()
    }
    for method, pattern, permission, *sides in map(str.split, sandbox.run("gatehouse", "routes").splitlines()):
        operation = described.pop((method, pattern), None)
        if "api" in sides and not operation:
            operation = described.pop((method, f"/api/v1{pattern}"))
        if operation:
            scopes = [scope for each in operation["security"] for scope in each["token"]]
            assert permission != "admin" or "admin" in scopes, pattern
            assert bool(scopes) == (permission != "public"), pattern
    assert not described


@pytest.mark.parametrize(
    ("status", "body", "query", "fault"),
    [
        (200, '{"lines": ""}', "", None),
        (200, '{"lines": 5}', "", "is not of type"),
        (200, "{}", "", "is a required property"),
        (200, '{"lines": "", "more": 1}', "", "Additional properties"),
        (201, '{"lines": ""}', "", "status 201"),
        (500, '{"error": {"code": "internal", "message": "", "field": null}}', "", "had a fault"),
        (200, '{"lines": ""}', "?other=1", "input other"),
    ],
)
def test_a_call_that_differs_from_the_file_is_noticed(status, body, query, fault):
    reply = requests.Response()
    reply.status_code, reply._content, reply.url = status, body.encode(), f"/api/v1/jobs/setup{query}"
    reply.headers["content-type"] = "application/json"
    faults = list(contract.faults_of(contract.operation_of("GET", "/api/v1/jobs/setup")[1], reply, None))
    assert fault in faults[0] if fault else not faults


def test_a_body_is_required_if_a_field_or_a_file_is_and_any_route_may_fail():
    def is_required(path):
        return contract.operation_of("POST", f"/api/v1{path}")[1]["requestBody"]["required"]

    assert is_required("/groups") and is_required("/requests") and is_required("/jobs")
    assert not is_required("/requests/1/approve")
    assert all("500" in each["responses"] for item in contract.document()["paths"].values() for each in item.values())


def try_operation(served, url, name, ids, headers, fields):
    """Gives the statuses that Schemathesis got, and the faults that it found. `fields` replace those that it made up."""
    settings = {
        "seed": 1,
        "base-url": url,
        "headers": headers,
        "parameters": {f"path.{key}": value for key, value in ids.items()},
        "checks": {"enabled": False} | {check: {"enabled": True} for check in CHECKS},
        "phases": {
            "examples": {"enabled": False},
            "coverage": {"unexpected-methods": []},
            "stateful": {"enabled": False},
        },
        "generation": {"max-examples": 15, "database": "none"},
    }
    schema = schemathesis.openapi.from_dict(served, config=schemathesis.Config.from_dict(settings))

    @schema.hook
    def map_case(context, case):
        if isinstance(case.body, dict):
            case.body = case.body | fields
        return case

    statuses, faults = set(), []
    for event in from_schema(schema.include(name=name)).execute():
        if isinstance(event, events.ScenarioFinished):
            statuses |= {each.response.status_code for each in event.recorder.interactions.values() if each.response}
            found = [each.failure_info for checks in event.recorder.checks.values() for each in checks]
            faults += [f"{name}: {each.failure}\n{each.code_sample}" for each in found if each]
        elif isinstance(event, events.NonFatalError | events.FatalError):
            faults.append(f"{name}: {event}")
    return statuses, faults


def try_row(served, world, name, row):
    """First with made-up fields, and then with the row's own among them, on an object of its own each time."""
    route, expected, prepare = row
    outcomes = dict(zip(ROLES, expected, strict=True))
    role = world.role_for(expected) if OK in expected else ROLES[expected.index(409)]
    statuses, faults = set(), []
    for has_own_fields in False, True:
        path, fields = world.prepared(role, route, prepare)
        ids = re.fullmatch(re.sub(r":(\w+)", r"(?P<\1>[^/]+)", route.split()[1]), path).groupdict()
        headers = {"Authorization": world.people[role].api.session.headers["Authorization"]} | fields.pop("headers", {})
        got, found = try_operation(served, world.url, name, ids, headers, fields if has_own_fields else {})
        statuses, faults = statuses | got, faults + found
        if not fields:
            break
    print(name, sorted(statuses))
    if outcomes[role] not in {OK if status < 400 else status for status in statuses}:
        faults.append(f"{name}: it got no further than {sorted(statuses)}")
    return faults


@pytest.mark.slow
def test_schemathesis_reaches_a_real_object_on_every_route_with_an_id(world, served):
    names = {f"{method.upper()} {path}" for path, item in served["paths"].items() if "{" in path for method in item}
    tried, faults = set(), []
    for row in sorted(
        ROWS, key=lambda row: row[0].endswith("/limits")
    ):  # made-up limits would hold up the others' jobs
        name = re.sub(r":(\w+)", r"{\1}", row[0]).replace(" ", " /api/v1")
        if name in names:
            faults += try_row(served, world, name, row)
            tried.add(name)
    assert not faults, "\n".join(faults)
    assert tried == names


@pytest.fixture
def hub(sandbox, world):
    """Made-up names of models must not be looked up on the real Hub."""
    with stand_in_hub(sandbox):
        yield


@pytest.mark.slow
@pytest.mark.usefixtures("hub")
@pytest.mark.parametrize("role", ["owner", "admin"])
def test_schemathesis_finds_no_fault_and_no_mismatch(sandbox, world, tmp_path, role):
    """It acts as someone of its own, and on no one else's account, since it may suspend or sign out whom it finds."""
    person = sandbox.add_person()
    if role == "admin":
        sandbox.admin.api.post(f"/users/{person.name}/admin")
    (tmp_path / "schemathesis.toml").write_text(
        f'[parameters]\n"path.name" = "{world.spare.name}"\n'
        '[[operations]]\ninclude-name = "DELETE /api/v1/tokens/{id}"\nparameters = { "path.id" = "0" }\n'
    )
    done = subprocess.run(
        [
            *[Path(sys.executable).with_name("schemathesis"), "run", f"{sandbox.url}/api/openapi.json"],
            *["--header", f"Authorization: {person.api.session.headers['Authorization']}"],
            *["--checks", ",".join(CHECKS)],
            *["--phases", "coverage,fuzzing", "--max-examples", "15", "--seed", "1", "--no-color"],
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    print(done.stdout[-12000:])
    assert done.returncode == 0, done.stderr
