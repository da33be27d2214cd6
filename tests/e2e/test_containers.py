"""The forms' container image, in the real Apptainer."""

import re

import pytest
from harness.apps import start
from harness.containers import sample_image
from harness.jobs import await_log


@pytest.fixture
def image(sandbox):
    with sample_image(sandbox) as path:
        yield path


@pytest.mark.slow
def test_a_job_and_an_app_run_inside_an_apptainer_image(sandbox, image, person, open_page):
    page = open_page(person)
    page.goto("/jobs/form")
    page.get_by_label("Commands").fill('echo "it\'s $(cat /etc/sample-release), as $(id -un)"')
    page.get_by_label("Container image").fill(image)
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Submit").first.click()
    page.wait_for_url(re.compile(r"/jobs/\d+"))
    await_log(person, page.url.split("/")[-1], f"it's the sample image, as {person.name}")

    command = "cat /etc/sample-release; exec python3 -m http.server --bind $APP_HOST $PORT"
    app = start(person, "service", command=command, image=image)
    await_log(person, person.api.await_state(app, "ready")["job_id"], "the sample image")
    person.api.delete(app)
