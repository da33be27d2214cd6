"""The command `gate apply`, which runs a dstack file."""

from pathlib import Path

import click

from gate import jobs
from gate.command_line import variable
from gate.following import report_submitted
from gate.portal import Portal


@click.command()
@click.option("-f", "--file", required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("-d", "--detach", is_flag=True, help="Print the job's id, and do not follow it.")
def apply(file: Path, detach: bool) -> None:
    """Run a dstack task, and follow it. The values that it leaves open come from your environment."""
    portal, task = Portal.from_login(), jobs.read_text(file)
    env = dict(map(variable, portal.post("/jobs/preview", dstack=task)["open_values"]))
    report_submitted(portal, jobs.send_once(portal, "/jobs", {"dstack": task, "env": env}), not detach, False)
