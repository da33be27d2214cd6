"""Uploads by tus: by hand, and by a real client."""

import hashlib
import os
import threading

import pytest
from harness.files import PATCH, TUS, begin, creation, fetch, names, offset_of, open_patch, parts, patch, put
from harness.sandbox import script
from harness.storage import DAY, MB, grant
from harness.waiting import wait_for
from tusclient.client import TusClient

DATA = os.urandom(3 * MB)


def uploader(person, path, source, **options):
    client = TusClient(
        f"{person.api.url}/files/uploads", {"Authorization": person.api.session.headers["Authorization"]}
    )
    return client.uploader(str(source), metadata={"path": path}, **options)


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.mark.every_site
def test_a_real_client_uploads_into_new_folders(person, tmp_path):
    for name, content in [("data", DATA), ("empty", b"")]:
        (tmp_path / name).write_bytes(content)
        uploader(person, f"new/folder/{name}", tmp_path / name, chunk_size=2 * MB).upload()
        assert fetch(person, f"new/folder/{name}").content == content
    assert names(person, "new/folder") == ["data", "empty"]


def test_an_upload_outlasts_a_lost_connection_and_a_killed_portal_and_appears_only_when_whole(sandbox, person):
    upload = begin(person, "data", len(DATA))
    with open_patch(person, upload, 0, len(DATA)) as connection:
        connection.sendall(DATA[:MB])
        wait_for(lambda: offset_of(person, upload) == MB)
    with open_patch(person, upload, MB, 2 * MB) as connection:
        connection.sendall(DATA[MB : MB + 5])
        wait_for(lambda: offset_of(person, upload) == MB + 5)
        with sandbox.without("portal", "kill"):
            assert "data" not in person.run("ls")
    with open_patch(person, upload, MB + 5, 2 * MB - 5, Expect="100-continue") as stalled:
        assert stalled.recv(100).startswith(b"HTTP/1.1 100")
        assert patch(person, upload, MB + 5, DATA[MB + 5 :]).headers["Upload-Offset"] == str(len(DATA))
        assert b"taken over" in stalled.makefile("rb").read()
    assert fetch(person, "data").content == DATA and not parts(person)
    assert offset_of(person, upload) == len(DATA)


def test_a_part_that_became_whole_unnoticed_gets_its_name(person):
    upload = begin(person, "data", 5)
    person.run("tee", *parts(person), stdin="whole")
    assert offset_of(person, upload) == 5 and fetch(person, "data").content == b"whole"


def test_a_request_that_breaks_the_protocol_changes_nothing(person):
    def status(method, path, headers, data=None):
        return person.api.request(method, path, headers=headers, data=data).status_code

    assert "creation" in person.api.request("OPTIONS", "/files/uploads").headers["Tus-Extension"]
    assert status("POST", "/files/uploads", creation("a", 5) | {"Tus-Resumable": "0.2.2"}) == 412
    assert status("POST", "/files/uploads", creation("a", -1)) == 400
    assert status("POST", "/files/uploads", creation("a", 5) | {"Upload-Metadata": "path !"}) == 400
    assert status("POST", "/files/uploads", TUS | {"Upload-Length": "5"}) == 422
    assert status("POST", "/files/uploads", creation("/etc/new", 5)) == 403
    upload = begin(person, "a", len(DATA))
    assert patch(person, upload, 0, DATA[:10]).status_code == 204
    assert patch(person, upload, 0, DATA[:10]).status_code == patch(person, upload, 20, DATA[20:]).status_code == 409
    assert patch(person, upload, 10, DATA).status_code == 413
    assert status("PATCH", upload, TUS | {"Upload-Offset": "10"}, b"x") == 415
    assert status("PATCH", upload, PATCH | {"Upload-Offset": "10"}, iter([b"x" * 1048576])) == 413
    assert offset_of(person, upload) == 10
    assert status("DELETE", upload, TUS) == 204 and offset_of(person, upload) == -404 and not parts(person)
    assert person.visitor().request("POST", "/files/uploads", headers=creation("a", 5)).status_code == 403


def test_an_upload_overwrites_nothing_unasked(person):
    put(person, "old", b"old")
    assert person.api.request("POST", "/files/uploads", headers=creation("old", 3)).status_code == 409
    late, asked = begin(person, "late", 3), begin(person, "old", 3, replace="true")
    put(person, "late", b"old")
    assert patch(person, late, 0, b"new").status_code == 409 and fetch(person, "late").content == b"old"
    person.api.post("/files/move", **{"from": "late", "to": "aside"})
    assert offset_of(person, late) == 3 and fetch(person, "late").content == b"new"
    assert patch(person, asked, 0, b"n").ok and fetch(person, "old").content == b"old"
    assert patch(person, asked, 1, b"ew").ok and fetch(person, "old").content == b"new"


def test_a_part_that_was_swapped_is_not_written_through(person):
    put(person, "kept", b"")
    upload = begin(person, "data", 5)
    person.run("ln", "-sf", "kept", *parts(person))
    assert patch(person, upload, 0, b"whole").status_code == 404 and fetch(person, "kept").content == b""


def test_a_full_quota_is_a_clear_error_that_leaves_no_part(person):
    upload = begin(person, "data", 240 * MB)
    reply = patch(person, upload, 0, DATA * 80)
    assert reply.status_code == 413 and "quota is full" in reply.json()["error"]["message"]
    assert not parts(person) and "data" not in names(person) and offset_of(person, upload) == -404


def test_an_abandoned_part_is_cleared_after_a_day(sandbox, person):
    abandoned, whole = begin(person, "abandoned", 5), begin(person, "whole", 1)
    assert patch(person, abandoned, 0, b"ab").ok and patch(person, whole, 0, b"a").ok
    sandbox.move_clock(DAY // 2)
    fresh = begin(person, "fresh", 5)
    sandbox.move_clock(DAY + 60)
    wait_for(lambda: len(parts(person)) == 1, 60)
    assert (offset_of(person, abandoned), offset_of(person, fresh)) == (-404, 0) and "whole" in names(person)
    sandbox.move_clock(0)
    sandbox.await_cluster()


def test_a_part_whose_folder_was_renamed_is_cleared_when_that_is_listed(sandbox, person):
    begin(person, "before/data", 5)
    person.api.post("/files/move", **{"from": "before", "to": "after"})
    assert len(names(person, "after")) == 1
    sandbox.move_clock(4 * DAY)
    assert not names(person, "after") and not parts(person)
    sandbox.move_clock(0)
    sandbox.await_cluster()


@pytest.mark.slow
def test_tuspy_sends_two_gigabytes_with_the_portal_killed_midway(sandbox, person, tmp_path):
    grant(person, "3 GB")
    digest, source = hashlib.sha256(), tmp_path / "data"
    with source.open("wb") as file:
        for _ in range(2000):
            digest.update(block := os.urandom(MB))
            file.write(block)
    upload = uploader(person, "data", source, chunk_size=700 * MB, retries=30, retry_delay=1)
    sending = threading.Thread(target=upload.upload)
    sending.start()
    try:
        wait_for(lambda: upload.url and offset_of(person, upload.url.split("/api/v1")[1]) > 900 * MB, 120)
        script("kill", "portal")
        assert upload.offset < 2000 * MB and "data" not in person.run("ls")
    finally:
        script("start", "portal")
        sending.join()
        source.unlink()
    assert person.run("sha256sum", "data").split()[0] == digest.hexdigest() and not parts(person)
    person.run("rm", "data")
