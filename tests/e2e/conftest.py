"""One sandbox serves the whole run. A test that changes a person makes one of its own."""

import os
import shutil
from pathlib import Path

import pytest
from harness import contract
from harness.clients import Visitor
from harness.sandbox import Sandbox, script, unique
from harness.ssh import KeyPair
from harness.university import University
from harness.world import World
from playwright.sync_api import sync_playwright

CHROMIUM_OPTIONS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session", autouse=True)
def api_as_described():
    yield
    assert not contract.breaches, "\n".join(["An api.toml is out of date:", *sorted(contract.breaches)])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "running_sandbox" in item.fixturenames or item.path.stem in ("test_demo", "test_install"):
            item.add_marker("sandbox")
    if os.environ.get("GATEHOUSE_SITE") != "university":
        items[:] = [item for item in items if not item.get_closest_marker("university")]
    items.sort(key=lambda item: "schemathesis" in item.name)  # last, since it changes whatever it finds


@pytest.fixture(scope="session")
def running_sandbox():
    build, slurm = os.environ.get("GATEHOUSE_BUILD", "check"), os.environ.get("GATEHOUSE_SLURM", "24.11")
    site = os.environ.get("GATEHOUSE_SITE", "plain")
    script("up", "--build", build, "--slurm", slurm, "--site", site)
    try:
        sandbox = University() if site == "university" else Sandbox()
        yield sandbox
        script("stop", "portal")  # LeakSanitizer reports at exit
        assert_no_fault(sandbox)
    finally:
        script("down")


def assert_no_fault(sandbox):
    reports = {path: path.read_text() for path in (sandbox.folder / "log/sanitizer").iterdir()}
    for path in reports:
        path.unlink()
    assert not reports, "\n".join(reports.values())


@pytest.fixture
def sandbox(running_sandbox):
    running_sandbox.await_cluster()  # an earlier test may have just restarted the agent
    log = running_sandbox.folder / "log/portal.log"
    start = log.stat().st_size
    yield running_sandbox
    running_sandbox.move_clock(0)
    assert_no_fault(running_sandbox)
    assert not [line for line in log.read_bytes()[start:].splitlines() if line.split()[1:2] == [b"error"]]


@pytest.fixture
def admin(sandbox):
    return sandbox.admin


@pytest.fixture
def alice(sandbox):
    """Leads vision."""
    return sandbox.people["alice"]


@pytest.fixture
def bob(sandbox):
    """Is in vision."""
    return sandbox.people["bob"]


@pytest.fixture
def carol(sandbox):
    """Leads safety."""
    return sandbox.people["carol"]


@pytest.fixture
def person(sandbox):
    """Someone new, who leads a group of their own."""
    return sandbox.add_person()


@pytest.fixture(scope="module")
def world(running_sandbox, tmp_path_factory):
    yield (made := World(running_sandbox, tmp_path_factory.mktemp("keys")))
    made.clear_away()
    if "GATEHOUSE_DUMP" in os.environ:
        running_sandbox.dump(Path(os.environ["GATEHOUSE_DUMP"]))


@pytest.fixture
def visitor(sandbox):
    return Visitor(sandbox.url)


@pytest.fixture
def new_key(tmp_path):
    return lambda *options, **named: KeyPair(tmp_path / unique("key"), *options, **named)


@pytest.fixture
def key(new_key):
    return new_key()


@pytest.fixture(scope="session")
def chromium():
    program = shutil.which("chromium")
    assert program, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=CHROMIUM_OPTIONS)


@pytest.fixture
def open_page(sandbox, chromium):
    """Opens a fresh browser, signed in if given a person. A script error or a breach of the CSP fails the test."""
    contexts, faults = [], []

    def open_one(person=None, **options):
        contexts.append(chromium.new_context(**{"base_url": sandbox.url} | options))
        page = contexts[-1].new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        if person:
            page.goto("/sign-in")
            page.get_by_label("Username or email").fill(person.name)
            page.get_by_label("Password").fill(person.password)
            page.get_by_role("button", name="Sign in").click()
            page.get_by_role("button", name="Sign out").wait_for()
        return page

    yield open_one
    for context in contexts:
        context.close()
    assert not faults
