"""Copies files to and from the cluster. A copy that is broken off goes on from where it was, in a later run too."""

import base64
import contextlib
import hashlib
import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import requests

from gate.portal import GateError, Portal, login_file, tell

Progress = Callable[[int], object]

TUS = {"Tus-Resumable": "1.0.0"}
CHUNK_BYTES = 8 << 20
WHOLE_BYTES = 512 << 10  # up to this, one request is enough


def unseen(size: int) -> None:
    """No progress is shown."""


def short_hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def is_executable(status: os.stat_result) -> bool:
    return bool(status.st_mode & stat.S_IXUSR)


def begin_upload(portal: Portal, target: str, size: int, executable: bool) -> str:
    metadata = {"path": target, "replace": "true", "executable": str(executable)}
    pairs = ",".join(f"{key} {base64.b64encode(os.fsencode(value)).decode()}" for key, value in metadata.items())
    reply = portal.call("POST", "/files/uploads", headers=TUS | {"Upload-Length": str(size), "Upload-Metadata": pairs})
    return reply.headers["Location"].removeprefix("/api/v1")


def offset_of(portal: Portal, upload_path: str) -> int:
    return int(portal.call("HEAD", upload_path, headers=TUS).headers["Upload-Offset"])


def send_chunk(portal: Portal, upload_path: str, file: BinaryIO, offset: int, size: int) -> int:
    """Returns the next offset."""
    for _ in portal.tries():
        file.seek(offset)
        if not (chunk := file.read(min(CHUNK_BYTES, size - offset))):
            raise GateError(f"{file.name} became shorter while it was being sent.")
        headers = TUS | {"Upload-Offset": str(offset), "Content-Type": "application/offset+octet-stream"}
        try:
            return int(portal.send("PATCH", upload_path, data=chunk, headers=headers).headers["Upload-Offset"])
        except (GateError, requests.RequestException) as error:
            last = portal.check_is_passing(error)
        if (reached := offset_of(portal, upload_path)) != offset:
            return reached
    raise last


def upload_stream(portal: Portal, file: BinaryIO, size: int, target: str) -> None:
    upload_path, offset = begin_upload(portal, target, size, False), 0
    while offset < size:
        offset = send_chunk(portal, upload_path, file, offset, size)


def upload_file(portal: Portal, source: Path, target: str, progress: Progress = unseen) -> None:
    status = source.stat()
    size = status.st_size
    if size <= WHOLE_BYTES and not is_executable(status):
        query, headers = {"path": os.fsencode(target), "replace": "true"}, {"Content-Type": "application/octet-stream"}
        portal.call("POST", "/files/content", params=query, data=source.read_bytes(), headers=headers)
        progress(size)
        return
    note = login_file().parent / "uploads" / short_hash(portal.url, source.resolve(), target, size, status.st_mtime_ns)
    try:
        upload_path = note.read_text()
        offset = offset_of(portal, upload_path)
    except (OSError, GateError):
        upload_path, offset = begin_upload(portal, target, size, is_executable(status)), 0
        with contextlib.suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(upload_path)
    progress(offset)
    with source.open("rb") as file:
        while offset < size:
            before, offset = offset, send_chunk(portal, upload_path, file, offset, size)
            progress(offset - before)
    note.unlink(missing_ok=True)


def kind_of(portal: Portal, path: str) -> str | None:
    try:
        return str(portal.get("/files", path=os.fsencode(path), q="/")["type"])
    except GateError as error:
        if error.status != 404:
            raise
        return None


def make_folder(portal: Portal, path: str) -> None:
    """Harmless if it is there."""
    try:
        portal.post("/files/folders", path=path)
    except GateError as error:
        if error.status != 409:
            raise


def upload(portal: Portal, source: Path, target: str, progress: Progress = unseen) -> None:
    """Copies a file or a folder to that very path, replacing files of the same names."""
    if not source.is_dir():
        return upload_file(portal, source, target, progress)
    make_folder(portal, target)
    for child in sorted(source.iterdir()):
        if child.is_file() or (child.is_dir() and not child.is_symlink()):
            upload(portal, child, f"{target}/{child.name}", progress)
        else:
            tell(f"Left out {child}, which is neither a file nor a folder of its own.")


def fetch_rest(portal: Portal, source: str, target: Path, progress: Progress) -> None:
    """The part is named for the file's version, so that two versions are never joined."""
    first = portal.send("HEAD", "/files/content", params={"path": source})
    version, size = first.headers["ETag"], int(first.headers["Content-Length"])
    part = target.with_name(f".gate-part-{short_hash(target.name, version)}")
    with part.open("ab") as file:
        if file.tell() < size:
            headers = {"Range": f"bytes={file.tell()}-", "If-Range": version}
            with portal.send("GET", "/files/content", params={"path": source}, headers=headers, stream=True) as reply:
                if reply.status_code != 206:
                    file.truncate(0)
                for chunk in reply.iter_content(1 << 20):
                    progress(file.write(chunk))
    part.replace(target)


def download_file(portal: Portal, source: str, target: Path, progress: Progress) -> None:
    for _ in portal.tries():
        try:
            return fetch_rest(portal, source, target, progress)
        except (GateError, requests.RequestException) as error:
            last = portal.check_is_passing(error)
    raise last


def download(portal: Portal, source: str, target: Path, progress: Progress = unseen) -> None:
    """Copies a file or a folder to that very path, replacing files of the same names."""
    if portal.get("/files", path=source, q="/")["type"] != "folder":
        return download_file(portal, source, target, progress)
    target.mkdir(exist_ok=True)
    for item in portal.pages("/files", path=source):
        name = item["name"]
        if name in ("", "..") or Path(name).name != name or item["type"] not in ("file", "folder"):
            tell(
                f"Left out {source}/{name}, which is a link or a special file, or has a name that cannot be used here."
            )
        elif item["type"] == "file":
            download_file(portal, f"{source}/{name}", target / name, progress)
        else:
            download(portal, f"{source}/{name}", target / name, progress)
