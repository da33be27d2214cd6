"""Submits jobs, and waits for them."""

import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from gate.portal import GateError, Json, Portal, tell
from gate.sync import snapshot

POLL_SECONDS = 1
Grid = str | Mapping[str, Sequence[str | float]]


def job_path(job: str) -> str:
    return f"/jobs/{quote(job, safe='')}"


def send_once(portal: Portal, route: str, body: Json) -> Json:
    """Every try has the same key, so the portal starts it at most once."""
    return dict(portal.call("POST", route, json=body, headers={"Idempotency-Key": secrets.token_urlsafe()}).json())


def read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        raise GateError(f"There is no file {path}. For one on the cluster, put : before its path.") from None
    except UnicodeDecodeError:
        raise GateError(f"{path} is not UTF-8. Save it as that.") from None


def route_for(grid: Grid | None, at_once: int | None) -> tuple[str, Json]:
    """Where a job or a sweep is sent, and the fields that only a sweep has."""
    if grid is None and at_once is not None:
        raise GateError("--at-once is for a sweep, so it needs --grid. In a plain array, write --array=0-9%2.")
    if grid is None:
        return "/jobs", {}
    if not isinstance(grid, str):
        grid = {name: values if isinstance(values, str) else list(values) for name, values in grid.items()}
    return "/jobs/sweeps", {"grid": grid} | ({} if at_once is None else {"at_once": at_once})


def submit(
    portal: Portal,
    script: str,
    arguments: Sequence[str] = (),
    options: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    sync_folder: str | None = None,
    grid: Grid | None = None,
    at_once: int | None = None,
) -> Json:
    """`script` is a local path, or with : before it one on the cluster. `options` are sbatch's.

    With `sync_folder` the job runs in a snapshot of that folder, and the reply has `folder` and `files_sent`.
    With `grid` it is a sweep: a task for each combination of the values, of which at most `at_once` run together."""
    body: Json = {"options": list(options), "arguments": list(arguments), "env": dict(env or {})}
    route, sweep_fields = route_for(grid, at_once)
    body |= sweep_fields
    if script.startswith(":"):
        body["path"] = script[1:]
    else:
        path = Path(script) if Path(script).exists() or not sync_folder else Path(sync_folder, script)
        body |= {"script": read_text(path), "file_name": path.name}
    if not sync_folder:
        return send_once(portal, route, body)
    if "script" in body:  # so that a wrong option costs no upload
        portal.post(f"{route}/preview", **body)
    made = snapshot(portal, Path(sync_folder))
    body["folder"] = made.path
    start = portal.post(f"{route}/preview", **body)["folder"]
    if not f"{start}/".startswith(f"{made.path}/"):
        raise GateError(
            "The job's --chdir leads out of its snapshot, so it would not run what was synced. Remove that."
        )
    return send_once(portal, route, body) | {"folder": made.path, "files_sent": made.files_sent}


def look_at(portal: Portal, job: str, is_new: bool = False) -> Json:
    """One that was just submitted may take a moment to be listed."""
    deadline = time.monotonic() + 60 * is_new
    while True:
        try:
            return portal.get(job_path(job))
        except GateError as error:
            if error.status != 404 or time.monotonic() > deadline:
                raise
        time.sleep(POLL_SECONDS)


def has_ended(job: Json) -> bool:
    """The end of a run that was requeued is not the job's."""
    return bool(job["is_over"]) and not job["state"].startswith(("REQUEUE", "RESIZING"))


def wait(portal: Portal, job: str, seconds: float = float("inf"), is_new: bool = False) -> Json:
    """Returns the job once it has ended, or as it is after so many seconds."""
    deadline = time.monotonic() + seconds
    while not has_ended(now := look_at(portal, job, is_new)) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return now


class LogReader:
    """Writes one of a job's two logs as it grows."""

    def __init__(self, portal: Portal, job: str, stream: str, write: Callable[[str], object]) -> None:
        self.portal, self.job, self.stream, self.write = portal, job, stream, write
        self.rewind()

    def rewind(self) -> None:
        self.offset, self.last_offset, self.last_text = 0, 0, ""

    def chunk(self, offset: int) -> Json:
        return self.portal.get(f"{job_path(self.job)}/log", stream=self.stream, offset=offset)

    def read(self, was_requeued: bool = False) -> None:
        """All that is new. A later run adds to the log, or empties it some time after Slurm says that it started."""
        while True:
            chunk = self.chunk(self.offset)
            if was_requeued and self.offset and not self.chunk(self.last_offset)["text"].startswith(self.last_text):
                self.rewind()
                continue
            self.write(chunk["text"])
            if chunk["next_offset"] <= self.offset:
                return
            self.last_offset, self.last_text, self.offset = self.offset, chunk["text"], chunk["next_offset"]
            if self.offset >= chunk["size_bytes"]:
                return


def follow(
    portal: Portal, job: str, write: Callable[[str], object], write_error: Callable[[str], object], is_new: bool = False
) -> Json:
    """Writes the job's output as it comes, and returns the job once it has ended. An array has no output of its own."""
    output, errors = LogReader(portal, job, "output", write), LogReader(portal, job, "error", write_error)
    said, first_start, problem = None, None, ""
    while True:
        now = look_at(portal, job, is_new)
        if (now["state"], now["reason"]) != said and (now["state"] == "PENDING" and now["reason"] != "None"):
            tell(now["explanation"])
        said = now["state"], now["reason"]
        if now["started_at"] and not now["tasks"]:
            first_start = first_start or now["started_at"]
            try:
                output.read(now["started_at"] != first_start)
                if now.get("error_path") != now.get("output_path"):
                    errors.read(now["started_at"] != first_start)
            except GateError as error:  # the job's status is still worth waiting for
                if str(error) != problem:
                    tell(problem := str(error))
        if has_ended(now):
            return now
        time.sleep(POLL_SECONDS)


def exit_status(job: Json) -> int:
    """As a shell would give it. Only a job that completed has 0."""
    if job["state"] == "COMPLETED":
        return 0
    return int(job["exit_code"] or (128 + job["signal"] if job["signal"] else 1))
