"""A researcher's day in Chromium, with no SSH key. It downloads from PyPI."""

import json
import re
import zipfile

import pytest
from harness.jobs import cancelling
from harness.storage import grant
from harness.waiting import wait_for
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

TRAIN = """import json, os, time
from tensorboardX import SummaryWriter
with SummaryWriter("results/first") as writer:
    for step in range(STEPS):
        writer.add_scalar("sample_loss", 1 / (step + 1), step)
json.dump({"steps": STEPS}, open("results/metrics.json", "w"))
while not os.path.exists("enough"):
    time.sleep(0.1)
"""
RUN = "#!/bin/bash\n#SBATCH --job-name=train --gpus=1\n~/venv/bin/python train.py\n"


def in_shell(page, command, answer):
    screen = page.locator(".xterm-rows")
    expect(screen).to_contain_text("$", timeout=60_000)
    page.locator("#terminal").click()
    page.keyboard.type(f"{command}\n")
    expect(screen).to_contain_text(answer, timeout=300_000)


def test_from_upload_to_results_without_ssh(sandbox, person, open_page, tmp_path):
    grant(person, "1 GB")
    person.api.post("/jobs/setup", lines="PATH=/usr/bin:/bin")  # where there is no TensorBoard
    (project := tmp_path / "project").mkdir()
    (project / "train.py").write_text(TRAIN)
    (project / "run.sh").write_text(RUN)
    page = open_page(person)
    page.set_default_timeout(60_000)

    def click(name, role="link"):
        page.get_by_role(role, name=name, exact=True).click()

    with cancelling(sandbox, person):
        click("Files")
        page.locator("#folder").set_input_files(project)
        click("project")
        click("Terminal here")
        click("Start", "button")
        in_shell(page, "python3 -m venv ~/venv && ~/venv/bin/pip install -q tensorboardX; echo status $?", "status 0")
        page.keyboard.type("exit\n")
        page.get_by_text("Its shell has ended.").first.wait_for(state="attached")

        page.goto("/files?path=project")
        click("train.py")
        click("Edit")
        page.locator(".CodeMirror").wait_for()
        page.keyboard.type("STEPS = 25\n")
        click("Save", "button")
        click("project")
        click("run.sh")
        click("Submit as a job", "button")
        click("Submit", "button")
        page.wait_for_url(re.compile(r"/jobs/\d+$"))
        job = page.url
        click("Open a shell", "button")
        in_shell(
            page,
            "until [ -s results/metrics.json ]; do sleep 1; done; echo in $SLURM_JOB_ID",
            f"in {job.split('/')[-1]}",
        )

        page.goto(job)
        click("Open folder")
        click("results")
        click("TensorBoard here")
        click("Start", "button")
        click("Install and start", "button")
        page.get_by_role("link", name="Open", exact=True).wait_for(timeout=300_000)
        click("Jobs")
        with page.context.expect_page() as opened:
            page.get_by_role("row", name="TensorBoard").get_by_role("link", name="Open").click()
        board = opened.value
        expect(board.locator("scalar-card", has_text="sample_loss").locator("line-chart")).to_be_visible(
            timeout=120_000
        )
        points = board.evaluate(
            "fetch('/data/plugin/scalars/scalars?run=first&tag=sample_loss').then(reply => reply.json())"
        )
        assert [step for _, step, _ in points] == list(range(25))

        person.run("touch", "project/enough")
        wait_for(lambda: person.api.get(job.removeprefix(sandbox.url))["state"] == "COMPLETED")
        page.goto("/files?path=project/results")
        with page.expect_download() as download:
            click("Download as a zip")
        assert json.loads(zipfile.ZipFile(download.value.path()).read("results/metrics.json")) == {"steps": 25}
        assert not person.api.get("/keys")["items"]
