"""Keeps a copy of a local folder on the cluster, and gives each job a snapshot of it.

~/gate/NAME-HASH/current/        the copy
~/gate/NAME-HASH/manifest.json   each of its files, with a digest; "" while one is being changed
~/gate/NAME-HASH/TIME-RANDOM/    a snapshot, in which one job runs

A snapshot's last file is .gate-snapshot.json, a copy of the manifest. The portal takes whatever is not in it, or is
newer than it, for the job's results.
"""

import contextlib
import hashlib
import io
import json
import os
import secrets
import socket
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import click
from filelock import FileLock
from pathspec import GitIgnoreSpec

from gate.files import is_executable, kind_of, make_folder, short_hash, upload_file, upload_stream
from gate.portal import GateError, Portal, login_file, tell

Rules = list[tuple[Path, GitIgnoreSpec]]

SENDERS = 4
GIT_IGNORE = (".gitignore",)
MARKER = ".gate-snapshot.json"


@dataclass
class Snapshot:
    path: str
    files_sent: int


def is_ignored(path: Path, rules: Rules) -> bool:
    """As in git, the deepest .gitignore that says anything decides."""
    if path.name in (".git", MARKER):
        return True
    for folder, spec in reversed(rules):
        verdict = spec.check_file(path.relative_to(folder).as_posix() + "/" * path.is_dir()).include
        if verdict is not None:
            return verdict
    return False


def rules_in(folder: Path, ignore_files: Sequence[str]) -> Rules:
    files = [folder / name for name in ignore_files if (folder / name).is_file()]
    return [
        (folder, GitIgnoreSpec.from_lines(file.read_text("utf-8-sig", "surrogateescape").splitlines()))
        for file in files
    ]


def rules_above(folder: Path, ignore_files: Sequence[str] = GIT_IGNORE) -> Rules:
    """Those of the repository that the folder is a part of."""
    rules: Rules = []
    for parent in [folder, *folder.parents]:
        rules = rules_in(parent, ignore_files) * (parent != folder) + rules
        if (parent / ".git").exists():
            return rules
    return []


def paths_in(folder: Path, rules: Rules, ignore_files: Sequence[str] = GIT_IGNORE) -> Iterator[Path]:
    """Each folder comes before what it holds."""
    rules = rules + rules_in(folder, ignore_files)
    for path in sorted(folder.iterdir()):
        if is_ignored(path, rules):
            continue
        if path.is_symlink():
            tell(f"Left out the link {path}.")
        elif path.is_dir():
            yield path
            yield from paths_in(path, rules, ignore_files)
        elif path.is_file():
            yield path


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() + "x" * is_executable(path.stat())


def parents_of(names: list[str]) -> set[str]:
    return {str(parent) for name in names for parent in PurePosixPath(name).parents} - {"."}


class Project:
    def __init__(self, portal: Portal, name: str, origin: Path, paths: dict[str, Path]) -> None:
        """`paths` has the local file or folder for each path in the copy. Each `origin` has a copy of its own."""
        self.portal, self.paths = portal, paths
        self.root = f"gate/{name}-{short_hash(socket.gethostname(), origin)[:8]}"
        self.current, self.manifest = f"{self.root}/current", f"{self.root}/manifest.json"

    def empty_folders(self) -> list[str]:
        """The copy has only those that hold files."""
        filled = parents_of([name for name, path in self.paths.items() if path.is_file()])
        return [name for name, path in self.paths.items() if path.is_dir() and name not in filled]

    def remove(self, path: str) -> None:
        try:
            self.portal.call("DELETE", "/files", params={"path": os.fsencode(path)})
        except GateError as error:
            if error.status != 404:
                raise

    def read_manifest(self) -> dict[str, str]:
        """Without both the copy and its manifest, it starts again."""
        if kind_of(self.portal, self.current) and kind_of(self.portal, self.manifest):
            return dict(self.portal.call("GET", "/files/content", params={"path": self.manifest}).json())
        self.remove(self.current)
        self.write_manifest({})
        make_folder(self.portal, self.current)
        return {}

    def write_manifest(self, digests: dict[str, str]) -> None:
        data = json.dumps(digests).encode()
        upload_stream(self.portal, io.BytesIO(data), len(data), self.manifest)

    def send(self, names: list[str]) -> None:
        for folder in sorted(parents_of(names)):
            make_folder(self.portal, f"{self.current}/{folder}")
        size = sum(self.paths[name].stat().st_size for name in names)
        with contextlib.ExitStack() as stack:
            bar = stack.enter_context(click.progressbar(length=size, label="Sending", file=sys.stderr))
            pool = ThreadPoolExecutor(SENDERS)
            stack.callback(pool.shutdown, cancel_futures=True)
            list(
                pool.map(
                    lambda name: upload_file(self.portal, self.paths[name], f"{self.current}/{name}", bar.update),
                    names,
                )
            )

    def update(self) -> int:
        """Returns how many files it sent."""
        paths = {name: path for name, path in self.paths.items() if path.is_file()}
        local, remote = {name: digest_of(path) for name, path in paths.items()}, self.read_manifest()
        changed = [name for name, digest in local.items() if remote.get(name) != digest]
        # A file that is replaced would keep its old permissions.
        gone = [name for name in remote if name not in local or (remote[name].endswith("x") and name in changed)]
        if not changed and not gone:
            return 0
        self.write_manifest(remote | dict.fromkeys(changed + gone, ""))
        for name in gone + sorted(parents_of(list(remote)) - parents_of(list(local))):
            self.remove(f"{self.current}/{name}")
        if changed:
            self.send(changed)
        # One that was edited meanwhile is sent again next time.
        self.write_manifest(local | {name: "" for name in changed if digest_of(paths[name]) != local[name]})
        return len(changed)


def copy_once(portal: Portal, source: str, target: str) -> None:
    try:
        portal.post("/files/copy", **{"from": source, "to": target})
    except GateError as error:
        if error.status != 409 or not kind_of(portal, target):  # or else a try whose answer was lost has made it
            raise


def snapshot_of(project: Project) -> Snapshot:
    """Sends what has changed, and makes a copy that later changes leave alone."""
    portal = project.portal
    target = f"{project.root}/{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    with FileLock(login_file().parent / "locks" / short_hash(project.root)):
        sent = project.update()
        copy_once(portal, project.current, target)
        copy_once(portal, project.manifest, f"{target}/{MARKER}")
    empty = project.empty_folders()
    for name in sorted({*empty, *parents_of(empty)}):
        make_folder(portal, f"{target}/{name}")
    return Snapshot(portal.get("/files", path=target, q="/")["path"], sent)


def snapshot(portal: Portal, folder: Path) -> Snapshot:
    """The same for all of a folder that git would not ignore."""
    if not folder.is_dir():
        raise GateError(f"{folder} is not a folder.")
    folder = folder.resolve()
    paths = {path.relative_to(folder).as_posix(): path for path in paths_in(folder, rules_above(folder))}
    return snapshot_of(Project(portal, folder.name, folder, paths))
