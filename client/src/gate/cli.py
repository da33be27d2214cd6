"""The command `gate`."""

import contextlib
import json
import os
import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath

import click

from gate import files, jobs, sweeps
from gate.apply import apply
from gate.command_line import read_submission
from gate.following import follow_to_end, report_submitted, write_out
from gate.login import log_in
from gate.portal import GateError, Json, Portal, login_file, tell

json_option = click.option("--json", "is_json", is_flag=True, help="Print JSON.")


def plain(text: object) -> str:
    """Others choose the names of their jobs, so those may not steer this terminal."""
    return "".join(each if each.isprintable() else "?" for each in str(text))


def print_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@click.group()
@click.version_option(package_name="gatehouse-client")
def gate() -> None:
    """Runs jobs on a Slurm cluster through its Gatehouse portal.

    For completion in bash: eval "$(_GATE_COMPLETE=bash_source gate)". zsh_source and fish_source work alike.
    """


@gate.command()
@click.argument("url", envvar="GATEHOUSE_URL")
@click.option("--scopes", default="read jobs files", show_default=True, help="What the token may do.")
@click.option("--gpu-hours", type=click.IntRange(0), help="A cap for all the jobs that are sent with it.")
def login(url: str, scopes: str, gpu_hours: int | None) -> None:
    """Get a token, by confirming a code in the browser."""
    tell(f"Logged in as {log_in(url, scopes, gpu_hours)}.")


@gate.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[SBATCH OPTION...] SCRIPT [ARGUMENT...]")
def submit(words: tuple[str, ...]) -> None:
    """Submit a script, and print the job's id. A script on the cluster begins with a colon.

    \b
    --sync FOLDER       Send what has changed in it, and run in a snapshot of it.
    --follow            Print the job's log, and exit with its status.
    --env NAME[=VALUE]  Set a variable in the job.
    --grid NAME=A,B,C   Run a task for each value, in $NAME. With several, for each combination.
    --at-once N         Run at most so many of those tasks together.
    --json              Print the whole job.
    """
    wanted, portal = read_submission(words), Portal.from_login()
    grid = "\n".join(wanted.grid) if wanted.grid else None
    job = jobs.submit(
        portal, wanted.script, wanted.arguments, wanted.options, wanted.env, wanted.sync_folder, grid, wanted.at_once
    )
    if grid is None:
        report_submitted(portal, job, wanted.follows, wanted.is_json)
        return
    tell(f"A sweep of {job['task_count']} task{'s' * (job['task_count'] != 1)}. See it with `gate sweep {job['id']}`.")
    with contextlib.redirect_stdout(sys.stderr if wanted.follows else sys.stdout):
        report_submitted(portal, job, False, wanted.is_json)
    if wanted.follows:
        print_sweep(table := follow_sweep(portal, job["id"]))
        sys.exit(sweeps.exit_status(table))


def follow_sweep(portal: Portal, sweep: str) -> Json:
    portal.patience = float("inf")
    try:
        return sweeps.wait_for_sweep(portal, sweep)
    except KeyboardInterrupt:
        tell(f"\nSweep {sweep} goes on. See it with `gate sweep {sweep}`, or end it with `gate cancel {sweep}`.")
        sys.exit(130)


def print_sweep(table: Json) -> None:
    print_table(sweeps.rows_of(table))
    for warning in table["warnings"]:
        tell(f"Warning: {warning}")
    for task in table["items"]:
        for problem in task["problems"]:
            tell(f"Task {task['index']}: {plain(problem)}")


@gate.command()
@click.argument("sweep_id", metavar="[ID]", required=False)
@click.option("--sort", default="", metavar="[-]NAME", help="A variable or a number. With -, the greatest is first.")
@click.option("--wait", "waits", is_flag=True, help="First wait for every task, and exit with 1 unless all completed.")
@click.option("--csv", "is_csv", is_flag=True, help="Print CSV.")
@json_option
def sweep(sweep_id: str | None, sort: str, waits: bool, is_csv: bool, is_json: bool) -> None:
    """Print a sweep's tasks, with their values, states and numbers. Without an id, list your newest sweeps."""
    if is_csv and is_json:
        raise click.UsageError("--csv and --json do not go together.")
    if not sweep_id and (sort or waits or is_csv):
        raise click.UsageError("--sort, --wait and --csv need a sweep's id.")
    portal = Portal.from_login()
    if not sweep_id:
        list_sweeps(portal, is_json)
        return
    status = sweeps.exit_status(follow_sweep(portal, sweep_id)) if waits else 0
    if is_csv:
        sys.stdout.buffer.write(sweeps.sweep_csv(portal, sweep_id, sort))
    elif is_json:
        print(json.dumps(sweeps.sweep_table(portal, sweep_id, sort)))
    else:
        print_sweep(sweeps.sweep_table(portal, sweep_id, sort))
    sys.exit(status)


def list_sweeps(portal: Portal, is_json: bool) -> None:
    found = portal.get("/jobs/sweeps")["items"]
    if is_json:
        print(json.dumps(found))
    else:
        rows = [[each["id"], each["name"], each["task_count"], " ".join(each["variables"])] for each in found]
        print_table([["SWEEP", "NAME", "TASKS", "VARIABLES"], *rows])


gate.add_command(apply)


@gate.command("jobs")
@click.option("--state", default="", help="Such as RUNNING,PENDING.")
@click.option("--user", default="")
@click.option("-n", "count", default=20, type=click.IntRange(1), show_default=True, help="How many.")
@json_option
def list_jobs(state: str, user: str, count: int, is_json: bool) -> None:
    """List the newest jobs of your groups."""
    found = list(islice(Portal.from_login().pages("/jobs", state=state, user=user), count))
    if is_json:
        print(json.dumps(found))
    else:
        rows = [[job[key] for key in ("id", "user", "name", "gpus", "state", "explanation")] for job in found]
        print_table([["JOB", "USER", "NAME", "GPUS", "STATE", ""], *rows])


@gate.command()
@click.argument("job")
@click.option("-f", "--follow", is_flag=True, help="Go on until the job ends, and exit with its status.")
@click.option("--stream", type=click.Choice(["output", "error"]), default="output")
@json_option
def logs(job: str, follow: bool, stream: str, is_json: bool) -> None:
    """Print a job's log."""
    portal = Portal.from_login()
    if follow and is_json:
        raise click.UsageError("--follow and --json do not go together.")
    if follow:
        follow_to_end(portal, job, is_new=False)
    parts: list[str] = []
    jobs.LogReader(portal, job, stream, parts.append if is_json else write_out).read()
    if is_json:
        print(json.dumps({"id": job, "text": "".join(parts)}))


@gate.command()
@click.argument("job")
@json_option
def wait(job: str, is_json: bool) -> None:
    """Wait for a job to end, and exit with its status."""
    portal = Portal.from_login()
    portal.patience = float("inf")
    ended = jobs.wait(portal, job)
    print(json.dumps(ended) if is_json else ended["explanation"])
    sys.exit(jobs.exit_status(ended))


@gate.command()
@click.argument("ids", nargs=-1, required=True, metavar="JOB...")
@json_option
def cancel(ids: tuple[str, ...], is_json: bool) -> None:
    """Cancel jobs."""
    reply = Portal.from_login().post("/jobs/cancel", ids=ids)
    rest = " The rest had already ended." if reply["cancelled"] < len(ids) else ""
    print(json.dumps(reply) if is_json else f"Cancelled {reply['cancelled']} of {len(ids)}.{rest}")


@gate.command()
@json_option
def status(is_json: bool) -> None:
    """Show the free GPUs, and any announcement."""
    cluster = Portal.from_login().get("/cluster")
    if is_json:
        print(json.dumps(cluster))
        return
    if not cluster["contact"]["is_connected"]:
        tell(f"These figures may be old. {cluster['contact']['cause']}")
    if cluster["announcement"]:
        print(*map(plain, cluster["announcement"]["text"].splitlines()), "", sep="\n")
    rows = [
        [
            each["name"],
            ", ".join(f"{gpus['free']} of {gpus['total']} {gpus['type']}" for gpus in each["gpus"]),
            each["waiting_jobs"],
        ]
        for each in cluster["partitions"]
    ]
    print_table([["PARTITION", "FREE GPUS", "PENDING JOBS"], *rows])


def place_of_copy(portal: Portal, source: str, target: str) -> str:
    """As with cp, a target that is a folder gets the copy inside it."""
    if source.startswith(":"):
        name = PurePosixPath(portal.get("/files", path=source[1:], q="/")["path"]).name
        return os.path.join(target, name) if os.path.isdir(target) else target
    remote, name = target[1:] or ".", Path(source).resolve(strict=True).name
    return f"{remote}/{name}" if files.kind_of(portal, remote) == "folder" else remote


@gate.command()
@click.argument("source", metavar="FROM")
@click.argument("target", metavar="TO")
def cp(source: str, target: str) -> None:
    """Copy a file or a folder. A path on the cluster begins with a colon. Run it again to resume."""
    if source.startswith(":") == target.startswith(":"):
        raise click.UsageError("Exactly one of the two must be on the cluster, as in: gate cp :results/loss.csv .")
    portal = Portal.from_login()
    # A copy that was broken off has made its folder, which the next run must not take for one to copy into.
    note = login_file().parent / "copies" / files.short_hash(portal.url, os.getcwd(), source, target)
    place = note.read_text("utf-8") if note.exists() else place_of_copy(portal, source, target)
    note.parent.mkdir(parents=True, exist_ok=True)
    note.write_text(place, "utf-8")
    if source.startswith(":"):
        files.download(portal, source[1:], Path(place))
    else:
        files.upload(portal, Path(source), place)
    note.unlink()


@gate.command()
@click.option("--job", help="A running job of yours to join, in place of a new one.")
@click.option("--gpus", type=click.IntRange(0))
@click.option("--cpus", type=click.IntRange(1))
@click.option("--time", help="As sbatch's --time.")
@click.option("--partition")
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
def shell(command: tuple[str, ...], **fields: str | int | None) -> None:
    """Open a terminal in a job. With a command, print its output and exit with its status."""
    from gate.shell import shell as run_shell

    sys.exit(
        run_shell(Portal.from_login(), {key: value for key, value in fields.items() if value is not None}, command)
    )


@gate.command()
@click.option("--allow-changes", is_flag=True, help="Also offer the tools that submit and cancel jobs.")
def mcp(allow_changes: bool) -> None:
    """Serve a coding assistant over MCP, on standard input and output."""
    from gate.assistant import serve

    serve(Portal.from_login(), allow_changes)


def main() -> None:
    try:
        gate()
    except (GateError, OSError) as error:
        sys.exit(f"gate: {error}")
