import re

import pytest
from harness.mailbox import link_in, text_of
from harness.sandbox import PASSWORD, unique
from harness.ssh import fingerprint_of, ssh
from harness.waiting import wait_for
from playwright.sync_api import expect

SCRIPT = """#!/bin/bash
#SBATCH --job-name=first-run
#SBATCH --nodes=2
#SBATCH --gpus-per-node=2
#SBATCH --time=5:00
srun bash -c 'echo "$SLURMD_NODENAME uid=$(id -u) CUDA_VISIBLE_DEVICES=$CUDA_VISIBLE_DEVICES"'
until [ -e finish ]; do sleep 0.1; done
"""


@pytest.mark.every_slurm
def test_apply_be_approved_log_in_run_a_job_and_hear_that_it_ended(sandbox, admin, open_page, key, tmp_path):
    expect.set_options(timeout=30_000)
    name, group = unique("user"), unique("lab")
    address = f"{name}@example.org"

    page = open_page()
    page.goto("/")
    page.get_by_role("link", name="Apply for access").click()
    for label, value in {
        "Full name": "Zoë Sample",
        "Email": address,
        "Username": name,
        "Password": PASSWORD,
        "Affiliation": "Sample University",
        "Purpose": "Training small models",
        "Or the name of a new group": group,
    }.items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_label("Or choose its file").set_input_files(f"{key.path}.pub")
    page.get_by_label("I accept this policy").check()
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("heading", name="Check your email")).to_be_visible()

    page.goto(link_in(sandbox.mail.await_one(address, "Confirm")))
    page.get_by_role("button", name="Confirm").click()
    page.get_by_label("Username or email").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("h1")).to_contain_text("Pending")
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Requests", "Help", "SSH keys", "Account"])

    inbox = open_page(admin)
    inbox.get_by_role("link", name="Inbox").click()
    inbox.get_by_role("link", name=name).click()
    inbox.get_by_label("Comment").fill("Which models?")
    inbox.get_by_role("button", name="Ask a question").click()
    assert "Which models?" in text_of(sandbox.mail.await_one(address, "question"))
    expect(page.locator("#thread")).to_contain_text("Which models?")
    page.get_by_label("Comment").fill("Small ones.")
    page.get_by_role("button", name="Send").click()
    expect(inbox.locator("#thread")).to_contain_text("Small ones.")
    inbox.get_by_role("button", name="Approve").click()
    expect(page.locator("h1")).to_contain_text("Applied")
    sandbox.mail.await_one(address, "Your account is ready")

    page.get_by_role("link", name="Connect over SSH").click()
    config = tmp_path / "config"
    config.write_text(page.locator("#ssh-config").inner_text())
    login = ssh(key, "cluster", "id -u; id -Gn; stat -c '%a %U' ~; ls -A", config=config)
    assert login.returncode == 0, login.stderr
    uid, groups, home, *files = login.stdout.splitlines()
    assert group in groups.split() and home == f"700 {name}" and ".bashrc" in files
    host_key = key.path.with_suffix(".known_hosts").read_text()
    expect(page.locator("main")).to_contain_text(fingerprint_of(host_key))

    page.goto("/jobs")
    page.get_by_role("link", name="New job").click()
    page.get_by_label("Batch script").fill(SCRIPT)
    page.get_by_role("button", name="Submit").dblclick()
    expect(page.locator("h1")).to_contain_text("Running")
    pattern = rf"(gpu\d) uid={uid} CUDA_VISIBLE_DEVICES=\d,\d\n"
    expect(page.locator("#log")).to_contain_text(re.compile(pattern * 2))
    assert len(set(re.findall(pattern, page.locator("#log").text_content()))) == 2
    assert sandbox.run("squeue", "-h", "-u", name, "-o", "%j %a %D") == f"first-run {group} 2"

    assert ssh(key, "cluster", "touch finish", config=config).returncode == 0
    expect(page.locator("h1")).to_contain_text("Completed")
    assert page.url in text_of(sandbox.mail.await_one(address, "(first-run) completed"))

    page.goto("/jobs/new")
    page.get_by_label("Batch script").fill("#!/bin/sh\nsleep 600\n")
    page.get_by_role("button", name="Submit").click()
    page.get_by_role("button", name="Cancel job").click()
    expect(page.locator("h1")).to_contain_text("Cancelled")
    wait_for(lambda: not sandbox.run("squeue", "-h", "-u", name))
