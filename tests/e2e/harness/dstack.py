"""Running dstack files."""

from harness.apps import call, token_of
from harness.waiting import wait_for


def run(person, task, state="COMPLETED", **fields):
    job_id = person.api.post("/jobs", 201, dstack=task, **fields)["id"]
    job = person.api.await_state(f"/jobs/{job_id}", "COMPLETED", "FAILED")
    log = person.api.get(f"/jobs/{job_id}/log")["text"]
    assert job["state"] == state, log
    return job, log


def assert_kept_nowhere(sandbox, secret):
    files = [*(sandbox.folder / "gatehouse").glob("*.db*"), *(sandbox.folder / "log").glob("*.log")]
    assert len(files) > 4 and not [path for path in files if secret.encode() in path.read_bytes()]


def await_text(person, url, text):
    def now():
        return call(url, token=token_of(person)).text

    wait_for(lambda: now() == text, 30, now)
