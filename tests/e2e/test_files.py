"""Files through the API: what is done, as whom, and what is refused."""

import concurrent.futures
import io
import os
import re
import zipfile

import pytest
from harness.agent import paused_at, refusal
from harness.clients import Api
from harness.files import fetch, names, parts, put, remove
from harness.hanging import hung_file_system
from harness.sandbox import unique
from harness.storage import MB, can, make_folder
from harness.waiting import wait_for

ODD_NAMES = ["two words", " edges ", "line\nbreak", "-rf", "Zoë 数据", "a%2Fb+c&d#e?", "\"<b>'", "$(id)", "back\\slash"]


def shell(person, command):
    return person.run("bash", "-ec", command)


def zipped(person, path):
    reply = person.api.request("GET", "/files/archive", params={"path": path})
    assert reply.status_code == 200, reply.text
    return zipfile.ZipFile(io.BytesIO(reply.content))


@pytest.mark.every_site
def test_a_file_is_written_listed_read_moved_copied_and_deleted_as_its_user(person):
    person.api.post("/files/folders", 201, path="project")
    home = put(person, "project/train.py", b"print(1)\n")["path"].removesuffix("/project/train.py")
    assert shell(person, "stat -c '%U %a' project project/train.py") == f"{person.name} 755\n{person.name} 644"
    [item] = person.api.get("/files", path="~/project/../project/")["items"]
    assert (item["name"], item["type"], item["size_bytes"]) == ("train.py", "file", 9)
    assert person.api.get("/files", path="project/train.py")["items"] == [item]

    person.api.post("/files/copy", **{"from": "project", "to": "twin"})
    person.api.post("/files/move", **{"from": "twin/train.py", "to": f"{home}/twin/other.py"})
    assert fetch(person, "twin/other.py").content == fetch(person, "project/train.py").content == b"print(1)\n"
    assert person.api.get("/files/count", path="twin") == {"files": 1, "folders": 1, "size_bytes": 9}
    remove(person, "twin", 409, max_files=0)
    assert remove(person, "twin")["files"] == 1 and "twin" not in names(person)
    remove(person, "twin", 404)
    remove(person, "~", 403)
    assert names(person, "project") == ["train.py"]


def test_nothing_is_overwritten_unasked_and_a_replaced_file_keeps_its_rights(person, bob):
    shell(
        person, f"echo old >a; echo b >b; mkdir d; chmod 700 a; setfacl -m u:{bob.name}:r a; ln -s a link; ln -s d way"
    )
    rights = shell(person, "getfacl a")
    put(person, "a", b"new", 409)
    put(person, "d", b"new", 409, replace="true")
    for route in "move", "copy":
        person.api.post(f"/files/{route}", 409, **{"from": "b", "to": "a"})
        person.api.post(f"/files/{route}", 409, **{"from": "b", "to": "d", "replace": True})
        person.api.post(f"/files/{route}", 409, **{"from": "d", "to": "d/inside"})
        person.api.post(f"/files/{route}", 409, **{"from": "link", "to": "a", "replace": True})
    person.api.post("/files/copy", 409, **{"from": "d", "to": "way/inside"})
    person.api.post("/files/folders", 409, path="a")
    person.api.post("/files/content", 422, path="a", replace=True, text="not the file")
    version = fetch(person, "a").headers["ETag"]
    assert fetch(person, "a").content == b"old\n"

    put(person, "link", b"new", version=version)
    assert shell(person, "test -L link; cat a") == "new" and shell(person, "getfacl a") == rights
    assert "has changed" in put(person, "a", b"stale", 409, version=version)["error"]["message"]
    shell(person, "chmod 400 a")
    put(person, "a", b"locked", 403, replace="true")
    assert fetch(person, "a").content == b"new" and not parts(person)


def test_any_name_works(person):
    person.api.post("/files/folders", 201, path="odd")
    for name in ODD_NAMES:
        put(person, f"odd/{name}", name.encode())
    shell(person, r"printf latin >odd/$'caf\xe9'; printf private >odd/$'\xee\xbf\xa9'")
    listed = names(person, "odd")
    assert set(listed) == {*ODD_NAMES, "caf\uefe9", "\uefee\uefbf\uefa9"}
    assert {fetch(person, f"odd/{name}").content.decode() for name in listed} == {*ODD_NAMES, "latin", "private"}
    assert fetch(person, b"odd/caf\xe9").content == b"latin"
    assert set(zipped(person, "odd").namelist()) == {"odd/", *(f"odd/{name}" for name in listed)}
    for name in listed:
        person.api.post("/files/move", **{"from": f"odd/{name}", "to": f"odd/{name}2"})
    assert shell(person, r"cat odd/$'caf\xe92'") == "latin"
    for name in listed:
        remove(person, f"odd/{name}2")
    assert shell(person, "ls -A odd") == ""
    assert fetch(person, "a\0b").status_code == fetch(person, "x" * 300).status_code == 422


def test_a_folder_is_sorted_filtered_and_paged(person):
    shell(
        person, "mkdir -p d/z; cd d; truncate -s 5 step-10; truncate -s 9 Step-9; touch -d 2001-01-01 a; ln -s z link"
    )
    assert names(person, "d") == ["z", "a", "link", "Step-9", "step-10"]
    assert names(person, "d", sort="-size")[:3] == ["z", "Step-9", "step-10"]
    assert names(person, "d", sort="modified")[:2] == ["z", "a"]
    assert names(person, "d", q="STEP") == ["Step-9", "step-10"]
    assert person.api.get("/files", path="d", q="link")["items"][0]["target"] == "z"
    person.api.get("/files", 422, path="d", sort="colour")

    shell(person, "cd d/z; seq 2500 | xargs touch")
    found, cursor = [], "0"
    while cursor:
        page = person.api.get("/files", path="d/z", cursor=cursor)
        found, cursor = found + [item["name"] for item in page["items"]], page["next"]
    assert found == [str(number) for number in range(1, 2501)]


def test_a_download_honours_ranges_and_never_runs(person):
    content = os.urandom(1 << 20)
    put(person, "data", content)
    tag = fetch(person, "data").headers["ETag"]
    for asked, status, expected in [
        ("bytes=10-19", 206, content[10:20]),
        ("bytes=1000000-", 206, content[1000000:]),
        ("bytes=-7", 206, content[-7:]),
        ("bytes=5-99999999", 206, content[5:]),
        ("bytes=1-2,5-6", 200, content),
        ("lines=1-2", 200, content),
    ]:
        reply = fetch(person, "data", Range=asked, **{"If-Range": tag})
        assert (reply.status_code, reply.content) == (status, expected), asked
    assert fetch(person, "data", Range="bytes=10-19").headers["Content-Range"] == "bytes 10-19/1048576"
    assert fetch(person, "data", Range="bytes=1048576-").status_code == 416
    assert fetch(person, "data", Range="bytes=0-1", **{"If-Range": '"other"'}).status_code == 200
    put(person, "larger", content + b"x", 413)

    visitor = person.visitor()
    for name in "page.html", "script.js", "image.svg":
        put(person, name, b"<script>alert(1)</script>")
        headers = visitor.get(f"/files/content?path={name}").headers
        assert (
            headers["Content-Disposition"].startswith("attachment") and "sandbox" in headers["Content-Security-Policy"]
        )
        assert headers["X-Content-Type-Options"] == "nosniff" and not re.search("html|script", headers["Content-Type"])


def test_a_zip_holds_the_folder_and_names_what_it_left_out(person):
    shell(
        person,
        "mkdir -p d/empty d/closed; cd d; echo hi >run; chmod 755 run; chmod 0 closed; mkfifo pipe; ln -s /etc/hosts link; head -c 20M /dev/urandom >big",
    )
    archive = zipped(person, "d")
    assert archive.testzip() is None
    assert set(archive.namelist()) == {"d/", "d/empty/", "d/run", "d/link", "d/big", "left-out-of-this-zip.txt"}
    assert archive.read("d/big") == fetch(person, "d/big").content and archive.read("d/link") == b"/etc/hosts"
    assert archive.getinfo("d/run").external_attr >> 16 & 0o777 == 0o755
    assert sorted(re.findall("closed|pipe", archive.read("left-out-of-this-zip.txt").decode())) == ["closed", "pipe"]


def test_fifos_devices_and_this_hosts_own_files_are_refused(sandbox, person, bob):
    shell(
        person,
        "mkfifo pipe; ln -s /etc etc; ln -s /proc/self proc; ln -s /dev/zero zero; ln -s /var/lib/gatehouse-agent agent",
    )
    sandbox.run("sh", "-c", f"mknod -m 666 ~{person.name}/null c 1 3")
    for path in "pipe", "null":
        assert "FIFO" in fetch(person, path).json()["error"]["message"]
        put(person, path, b"x", 409, replace="true")
        person.api.post("/files/copy", 409, **{"from": path, "to": "copy"})
    outside = [
        "/etc/passwd",
        "etc/passwd",
        "proc/environ",
        "zero",
        "agent/locks",
        "/",
        "/data",
        f"../{bob.name}/.bashrc",
        "/none",
    ]
    for path in outside + [f"proc/fd/{number}" for number in range(3, 12)]:
        assert fetch(person, path).status_code in ((403,) if path in outside else (403, 404)), path
    put(person, "/tmp/new", b"x", 403)
    put(person, "/data/datasets/new", b"x", 403)
    person.api.get("/files", path="/data/datasets")
    assert not parts(person)
    for user in "root", "slurm", "gatehouse":
        refusal(sandbox, "files.look", user=user, path="/data/datasets")
    refusal(sandbox, "files.look", user=person.name, path=f"/data/{person.name}/../{bob.name}")


SWAP = """
import ctypes, os, sys
while not os.path.exists("stop"):
    ctypes.CDLL(None).renameat2(-100, b"top/swapped", -100, b"link", 2)
"""


def test_a_link_swapped_in_during_an_operation_reaches_nothing_more(sandbox, person):
    other, secret = sandbox.add_person(), unique("secret")
    shell(other, f"mkdir inner; echo {secret} >inner/file")
    shell(person, f"mkdir -p top/swapped kept; echo own >top/swapped/file; echo {secret} >kept/file")
    sandbox.run("sh", "-c", f"mkdir /etc/{secret}; echo {secret} >/etc/{secret}/file")

    for target in f"/data/{other.name}/inner", f"/etc/{secret}", f"/data/{person.name}/kept":
        shell(
            person, f"rm -rf stop link top copy; mkdir -p top/swapped; echo own >top/swapped/file; ln -s {target} link"
        )
        with concurrent.futures.ThreadPoolExecutor() as pool:
            swapper = pool.submit(person.run, "python3", "-c", SWAP)
            try:
                wait_for(lambda: "link" in [item["type"] for item in person.api.get("/files", path="top")["items"]])
                for turn in range(12):
                    archive = zipped(person, "top")
                    assert not [name for name in archive.namelist() if archive.read(name) == f"{secret}\n".encode()]
                    person.api.request("POST", "/files/copy", json={"from": "top", "to": f"copy{turn}"})
                    if "kept" not in target:
                        assert secret not in fetch(person, "top/swapped/file").text
                        person.api.request(
                            "POST", "/files/content", json={"path": "top/swapped/file", "file": "own", "replace": True}
                        )
                person.api.request("DELETE", "/files?path=top")
            finally:
                person.run("touch", "stop")
            swapper.result()
        assert not can(person, f"grep -r {secret} copy*") and shell(person, "rm -rf copy*") == ""
        assert sandbox.run("cat", f"{target}/file") == secret


@pytest.mark.parametrize("before, after", [("ln -s kept", "mkdir"), ("mkdir", "ln -s kept")])
def test_a_zip_names_what_is_replaced_as_it_is_read_and_holds_the_rest(sandbox, person, tmp_path, before, after):
    shell(person, f"mkdir top; echo own >top/kept; {before} top/replaced")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        with paused_at(sandbox, "openat,readlinkat", "replaced", tmp_path / "trace") as is_held:
            download = pool.submit(zipped, person, "top")
            wait_for(is_held)
            shell(person, f"rm -r top/replaced; {after} top/replaced")
        archive = download.result()
    assert archive.read("top/kept") == b"own\n"
    assert archive.read("left-out-of-this-zip.txt").endswith(b"/top/replaced was replaced while it was read.\n")


def test_a_shared_folder_follows_its_members_and_a_move_crosses_volumes(sandbox, person):
    member, outsider = sandbox.add_person(person.group), sandbox.add_person(person.group)
    folder = make_folder(person, members=[member.name])["path"]
    shell(person, "mkdir -p d/e; echo x >d/e/f; touch -d 2001-01-01 d/e/f; ln -s e d/link")
    person.api.post("/files/move", **{"from": "d", "to": f"{folder}/d"})
    assert "d" not in names(person) and names(member, f"{folder}/d") == ["e", "link"]
    assert member.api.get("/files", path=f"{folder}/d/e/f")["items"][0]["modified_at"].startswith("2001")
    put(person, f"{folder}/notes", b"mine")
    put(member, f"{folder}/notes", b"ours", replace="true")
    assert fetch(person, f"{folder}/notes").content == b"ours"
    assert fetch(outsider, f"{folder}/notes").status_code == 403
    remove(person, folder, 403)
    assert folder.split("/")[-1] in member.visitor().get("/files").text

    shell(person, f"mkdir big; head -c {60 * MB} /dev/urandom >big/file")
    error = person.api.post("/files/move", 413, **{"from": "big", "to": f"{folder}/big"})["error"]
    assert "quota is full" in error["message"] and names(person, folder) == ["d", "notes"] and names(person, "big")


def test_only_the_scope_files_gives_access(person):
    visitor = person.visitor()

    def token(*scopes):
        return Api(
            person.sandbox.url,
            re.search(r"gatehouse_[\w-]{40,}", visitor.post("/tokens", name="sample", scopes=scopes).text)[0],
        )

    older = token("read", "jobs", "storage")
    for path in "/files", "/files/content?path=.bashrc", "/files/archive", "/files/count?path=.bashrc":
        assert '"files"' in older.get(path, 403)["error"]["message"]
    assert token("files").get("/files")["items"]


def test_a_download_stops_when_its_person_is_suspended(sandbox, person):
    shell(person, "truncate -s 100G big")
    reply = person.api.session.get(f"{person.api.url}/files/content?path=big", stream=True, timeout=30)
    sandbox.admin.api.post(f"/users/{person.name}/suspend")
    with pytest.raises(OSError, match="IncompleteRead"):
        for _ in reply.iter_content(1 << 20):
            pass
    sandbox.run("rm", f"/data/{person.name}/big")


def test_a_hung_mount_holds_up_only_those_who_use_it(sandbox, person, bob):
    other = sandbox.add_person()
    shell(person, "mkdir mount")
    with concurrent.futures.ThreadPoolExecutor(64) as pool, hung_file_system(sandbox, f"/data/{person.name}/mount"):
        assert "mount" in names(person)
        looks = [pool.submit(person.api.request, "GET", "/files?path=mount/inside") for _ in range(40)]
        assert next(concurrent.futures.as_completed(looks)).result().status_code == 429
        put(other, "file", b"sample")
        assert fetch(other, "file").content == b"sample" and person.api.submit("true")
        assert sum(not look.done() for look in looks) == 32
        assert {look.result().status_code for look in looks} == {429, 503}
        assert "mount" in names(person)
