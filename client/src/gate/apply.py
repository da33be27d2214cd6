"""The command `gate apply`, which runs a dstack file."""

import re
import sys
import threading
import time
from pathlib import Path, PurePosixPath

import click

from gate import jobs
from gate.command_line import variable
from gate.following import report_submitted
from gate.portal import GateError, Json, Portal, tell
from gate.sync import Project, paths_in, rules_above, snapshot_of

IGNORE_FILES = (".gitignore", ".dstackignore")


def local_source(entry: Json, file: Path, text: str) -> Path:
    """The portal reads the file for us, but must not be able to ask for anything else on this machine."""
    name = entry["local_path"]
    if not re.search(rf"""(^|[\s'"\[{{,]){re.escape(name)}($|[\s'"\]}},:])""", text.replace("\\\\", "\\")):
        raise GateError(f"The portal asks for {name}, which is not written in {file}. Nothing was sent.")
    source = (file.parent / Path(name).expanduser()).resolve()
    if entry["is_repo"] and not source.is_dir():
        raise GateError(f"{file} names the repo {name}, but {source} is not a folder.")
    if not source.is_dir() and not source.is_file():
        raise GateError(f"{file} names {name}, but there is no file or folder {source}.")
    return source


def confirm_outside(preview: Json, file: Path, text: str) -> None:
    """The file may be a stranger's, and name the user's keys, or a link to them."""
    folder = file.parent.resolve()
    home = Path.home().resolve()
    root = next((each for each in [folder, *folder.parents] if (each / ".git").exists() and each != home), folder)
    sources = [local_source(entry, file, text) for entry in preview["local_files"]]
    outside = ", ".join(str(source) for source in sources if not source.is_relative_to(root))
    question = f"{file.name} would send {outside}, from outside {root}."
    if outside and not (sys.stdin.isatty() and click.confirm(f"{question} Send that?", err=True)):
        raise GateError(f"{question} Nothing was sent. Give -y to allow it.")


def open_values(preview: Json, file: Path, text: str, given: dict[str, str]) -> dict[str, str]:
    """As with files, the portal must not be able to ask for a variable that the file does not name."""
    if unknown := given.keys() - set(preview["open_values"]):
        raise GateError(f"{file.name} does not leave {min(unknown)} open. List its name alone under env.")
    names = [name for name in preview["open_values"] if name not in given]
    if unwritten := set(names) - set(re.findall(r"\w+", text)):
        raise GateError(f"The portal asks for {min(unwritten)}, which is not written in {file}. Nothing was sent.")
    taken = dict(map(variable, names))
    if taken:
        tell(f"From your environment: {', '.join(taken)}")
    return taken | given


def local_paths(preview: Json, file: Path, text: str) -> dict[str, Path]:
    """Each path in the snapshot, with its source. Files go on top of the repo, and a later entry on an earlier."""
    paths: dict[str, Path] = {}
    for entry in sorted(preview["local_files"], key=lambda each: not each["is_repo"]):
        source, target = local_source(entry, file, text), PurePosixPath(entry["path"])
        for parent in target.parents:
            if str(parent) in paths and paths[str(parent)].is_file():
                raise GateError(f"{entry['local_path']} cannot go inside {paths[str(parent)]}, which is a file.")
        if source.is_file():
            if entry["path"] == preview["working_folder"]:
                raise GateError(f"{entry['local_path']} is a file, so its path must end in its name, not in a dot.")
            paths = {name: path for name, path in paths.items() if not name.startswith(f"{target}/")}
        paths[str(target)] = source
        for path in paths_in(source, rules_above(source, IGNORE_FILES), IGNORE_FILES) if source.is_dir() else []:
            paths[str(target / path.relative_to(source).as_posix())] = path
    return paths


def send_files(portal: Portal, preview: Json, file: Path, text: str) -> tuple[str, int]:
    """Returns the snapshot's path, and how many files had changed. The name stays fit to be written into commands."""
    name = re.sub(r"[^\w.-]", "_", file.parent.name)
    made = snapshot_of(Project(portal, name, file, local_paths(preview, file, text)))
    return made.path, made.files_sent


def tell_when_ready(portal: Portal, app: Json) -> None:
    route = f"/apps/{app['id']}"
    tell(f"Its page is {portal.url}{route}")
    try:
        while app["state"] not in ("ready", "ended"):
            time.sleep(jobs.POLL_SECONDS)
            app = portal.get(route)
    except GateError as error:
        tell(str(error))
    if app["state"] == "ready":
        tell(f"It is ready at {app['url'] if app['is_service'] and app['url'] else portal.url + route}")


@click.command()
@click.option(
    "-f",
    "--file",
    default=".dstack.yml",
    show_default=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
)
@click.option("-d", "--detach", is_flag=True, help="Print the job's id, and do not follow it.")
@click.option("-e", "--env", "values", multiple=True, metavar="NAME[=VALUE]", help="A value that the file leaves open.")
@click.option("--group", default="", help="The group to charge.")
@click.option("-y", "--yes", is_flag=True, help="Send files from outside the project without asking.")
@click.argument("arguments", nargs=-1, metavar="[-- ARGUMENT...]")
def apply(file: Path, detach: bool, yes: bool, values: tuple[str, ...], group: str, arguments: tuple[str, ...]) -> None:
    """Run a dstack task, service or dev environment, and follow it.

    It sends the local files and repo that the file names. Values that are left open come from --env, or else from your
    environment. The arguments stand for ${{ run.args }}.
    """
    portal, file = Portal.from_login(), file.absolute()
    text = jobs.read_text(file)
    body: Json = {"dstack": text, "arguments": arguments, "group": group}
    preview = portal.post("/jobs/preview", **body)
    body["env"] = open_values(preview, file, text, dict(map(variable, values)))
    if not yes:
        confirm_outside(preview, file, text)
    sent: Json = {}
    if preview["local_files"]:
        folder, count = send_files(portal, preview, file, text)
        body |= {"folder": folder, "has_files": True}
        sent = {"files_sent": count, "folder": str(PurePosixPath(folder, preview["working_folder"] or ""))}
    job = jobs.send_once(portal, "/jobs", body) | sent
    app = job.get("started_app")
    if app and detach:
        tell(f"Its page is {portal.url}/apps/{app['id']}")
    elif app:
        threading.Thread(target=tell_when_ready, args=[portal, app], daemon=True).start()
    report_submitted(portal, job, not detach, False)
