"""Jobs sent with the real sbatch, and what the portal says of them."""

import contextlib

from harness.waiting import wait_for

UNTIL_GO = "until [ -e go ]; do sleep 0.1; done"


def await_known(person, job_id):
    wait_for(lambda: person.api.request("GET", f"/jobs/{job_id}").ok)
    return job_id


def sbatch(person, body, *options):
    """Returns the id, once the portal knows it."""
    job_id = person.run("sbatch", "--parsable", *" ".join(options).split(), stdin=f"#!/bin/bash\n{body}\n")
    return await_known(person, job_id)


def await_explanation(person, job_id, words, timeout=30):
    def explanation():
        return person.api.get(f"/jobs/{job_id}")["explanation"]

    return wait_for(lambda: words in (now := explanation()) and now, timeout, lambda: f"{words!r} in {explanation()!r}")


def ids(person, **query):
    return [job["id"] for job in person.api.get("/jobs", **query)["items"]]


@contextlib.contextmanager
def cancelling(sandbox, *people):
    """Leaves none of their jobs behind."""
    try:
        yield
    finally:
        for person in people:
            sandbox.run("scancel", "-u", person.name)
        wait_for(lambda: not sandbox.run("squeue", "-h", "-u", ",".join(person.name for person in people)))


def await_log(person, job_id, words):
    def log():
        return person.api.request("GET", f"/jobs/{job_id}/log").text

    wait_for(lambda: words in log(), what=log)
