"""What a command prints of a job that it has submitted, or follows."""

import json
import sys

from gate import jobs
from gate.portal import Json, Portal, tell


def write_out(text: str) -> None:
    print(text, end="", flush=True)


def write_error(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)


def follow_to_end(portal: Portal, job: str, is_new: bool) -> None:
    portal.patience = float("inf")
    try:
        ended = jobs.follow(portal, job, write_out, write_error, is_new)
    except KeyboardInterrupt:
        tell(f"\nJob {job} goes on. See it with `gate logs --follow {job}`, or end it with `gate cancel {job}`.")
        sys.exit(130)
    if jobs.exit_status(ended):
        tell(ended["explanation"])
    sys.exit(jobs.exit_status(ended))


def report_submitted(portal: Portal, job: Json, follows: bool, is_json: bool) -> None:
    for warning in job["warnings"]:
        tell(f"Warning: {warning}")
    if "files_sent" in job:
        tell(f"Sent {job['files_sent']} file{'s' * (job['files_sent'] != 1)}. It runs in {job['folder']}")
    print(json.dumps(job) if is_json else job["id"], file=sys.stderr if follows else sys.stdout, flush=True)
    if follows:
        follow_to_end(portal, job["id"], is_new=True)
