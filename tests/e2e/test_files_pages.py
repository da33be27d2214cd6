"""Files in a browser."""

import base64
import json
import re

import pytest
from harness.files import fetch, names, parts, put
from harness.proxies import behind
from harness.waiting import wait_for
from playwright.sync_api import expect

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
SCRIPT = "<script>document.title = 'ran'</script><img src=x onerror=\"document.title = 'ran'\">"


def drop(page, *paths):
    """As the desktop does it, so that the page gets real folders."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for kind in "dragEnter", "dragOver", "drop":
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 400, "data": data})


def test_dropped_files_and_folders_are_uploaded_and_replace_only_when_confirmed(person, open_page, tmp_path):
    (tmp_path / "project/empty").mkdir(parents=True)
    (tmp_path / "project/sub dir").mkdir()
    (tmp_path / "project/sub dir/Zoë.bin").write_bytes(content := bytes(range(256)) * 20000)
    (tmp_path / "notes.txt").write_text("new")
    put(person, "notes.txt", b"old")
    page, questions = open_page(person), []
    page.on("dialog", lambda dialog: questions.append(dialog.message))
    page.get_by_role("link", name="Files").click()
    page.get_by_role("button", name="Upload files").wait_for()
    drop(page, tmp_path / "project", tmp_path / "notes.txt")
    expect(page.locator("#progress p")).to_have_text("Uploaded 2 of 2 files.", timeout=30_000)
    expect(page.get_by_role("link", name="project", exact=True)).to_be_visible()
    assert fetch(person, "project/sub dir/Zoë.bin").content == content and names(person, "project") == [
        "empty",
        "sub dir",
    ]
    assert fetch(person, "notes.txt").text == "new" and len(questions) == 1 and "notes.txt exists" in questions[0]


@pytest.fixture
def nginx(sandbox):
    with behind(sandbox, "nginx") as url:
        yield url


def test_behind_a_proxy_an_upload_goes_on_when_the_portal_is_back(sandbox, person, nginx, open_page, tmp_path):
    (tmp_path / "data").write_bytes(content := bytes(range(256)) * 40000)
    page, calls = open_page(person, base_url=nginx, ignore_https_errors=True), []
    page.on("response", lambda reply: "uploads" in reply.url and calls.append((reply.request.method, reply.status)))
    page.goto("/files")
    session = page.context.new_cdp_session(page)
    speed = {"offline": False, "latency": 0, "downloadThroughput": -1}
    session.send("Network.enable")
    session.send("Network.emulateNetworkConditions", speed | {"uploadThroughput": 1_000_000})
    page.locator("#files").set_input_files(tmp_path / "data")
    wait_for(lambda: page.title() and person.run("find", "-name", ".gatehouse-part-*", "-size", "+0"))
    with sandbox.without("portal", "kill"):
        session.send("Network.emulateNetworkConditions", speed | {"uploadThroughput": -1})
        expect(page.locator("#progress p")).to_contain_text("The connection is lost", timeout=30_000)
        wait_for(lambda: page.title() and ("HEAD", 502) in calls)
    expect(page.locator("#progress p")).to_have_text("Uploaded 1 of 1 file.", timeout=60_000)
    assert fetch(person, "data").content == content and not parts(person)
    assert [call for call in calls if call[0] == "POST"] == [("POST", 201)]


def test_the_editor_highlights_keeps_line_ends_and_notices_a_change(person, open_page):
    put(person, "train.py", "\r\nimport os  # Zoë\r\n".encode())
    page = open_page(person)
    page.goto("/files/view?path=train.py")
    expect(page.locator("pre .cm-keyword")).to_have_text("import")
    page.get_by_role("link", name="Edit").click()
    expect(page.locator(".CodeMirror .cm-keyword")).to_have_text("import")
    page.keyboard.press("Control+End")
    page.keyboard.type("x = 1")
    page.keyboard.press("Control+s")
    page.get_by_text("Saved.").wait_for()
    assert fetch(person, "train.py").content == "\r\nimport os  # Zoë\r\nx = 1".encode()

    page.get_by_role("link", name="Edit").click()
    page.locator(".CodeMirror").wait_for()
    page.keyboard.type("mine")
    put(person, "train.py", b"theirs", replace="true")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("has changed since")
    expect(page.locator(".CodeMirror")).to_contain_text("mine")
    assert fetch(person, "train.py").text == "theirs"
    page.get_by_role("button", name="Replace it with mine").click()
    page.get_by_text("Saved.").wait_for()
    assert fetch(person, "train.py").text.startswith("mine\r\nimport")


def test_the_editor_keeps_what_is_typed_as_soon_as_it_shows(person, open_page):
    put(person, "notes", b"")
    page = open_page(person)
    page.add_init_script("window.setTimeout = () => 0")  # on a busy machine, keys can come before any timer
    page.goto("/files/edit?path=notes")
    page.keyboard.type("first")
    expect(page.locator(".CodeMirror-code")).to_contain_text("first")


def test_a_file_that_the_editor_would_change_is_shown_and_not_edited(person):
    visitor = person.visitor()
    for name, content in [
        ("mixed", b"Zo\xc3\xab\r\nb\n"),
        ("latin", b"Zo\xeb\n"),
        ("wide", "Zoë".encode("utf-16")),
        ("long", "Zoë\n".encode() * 150000),
    ]:
        put(person, name, content)
        assert "Zoë" in (text := visitor.get(f"/files/view?path={name}").text) and ">Edit<" not in text, name
        assert visitor.get(f"/files/edit?path={name}").status_code == 409


def test_images_sheets_and_notebooks_are_shown_and_nothing_in_them_runs(person, open_page):
    outputs = [
        {"output_type": "display_data", "data": {"image/png": PIXEL + "\n"}},
        {"output_type": "execute_result", "data": {"text/html": SCRIPT, "text/plain": ["a ", "table"]}},
        {"output_type": "error", "traceback": ["\x1b[31mValueError\x1b[0m"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": f"# Title\n{SCRIPT}"},
        {"cell_type": "code", "source": [SCRIPT], "outputs": outputs},
    ]
    put(person, "book.ipynb", json.dumps({"cells": cells}).encode())
    put(person, "broken.ipynb", b'{"cells": ')
    put(person, "pixel.png", base64.b64decode(PIXEL))
    put(
        person,
        "image.svg",
        b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>top.document.title = "ran"</script></svg>',
    )
    put(person, "sheet.csv", '\ufeffname;loss\r\n"Zoë; <b>";0,5\r\n'.encode())
    put(person, "page.html", SCRIPT.encode())
    page = open_page(person)

    def show(name):
        page.goto(f"/files?path={name}")
        assert page.title().startswith(name)

    for name in "pixel.png", "image.svg", "book.ipynb":
        show(name)
        assert page.locator("main img").evaluate("image => image.naturalWidth")
    expect(page.locator(".notebook h2")).to_have_text("Title")
    expect(page.locator(".printed")).to_have_text(["a table", "ValueError"])
    show("sheet.csv")
    expect(page.locator("th, td")).to_have_text(["name", "loss", "Zoë; <b>", "0,5"])
    for name, text in ("page.html", SCRIPT), ("broken.ipynb", '{"cells":'):
        show(name)
        expect(page.locator("main pre")).to_have_text(text)


def test_a_long_notebook_comes_in_pages_of_a_bounded_size(person):
    cells = "[{'cell_type': 'code', 'source': f'cell{i} ' + '<' * 900000} for i in range(12)]"
    person.run("python3", "-c", f"import json; json.dump({{'cells': {cells}}}, open('long.ipynb', 'w'))")
    visitor, seen, start = person.visitor(), [], ["0"]
    while start:
        text = visitor.get(f"/files/view?path=long.ipynb&from={start[0]}").text
        assert len(text) < 3_000_000 and "(cut short)" in text
        seen, start = seen + re.findall(r"cell(\d+) ", text), re.findall(r"from=(\d+)", text)
    assert seen == [str(number) for number in range(12)]


def test_a_name_with_any_bytes_is_renamed_and_a_folder_is_deleted_with_its_count(person, open_page):
    person.run("bash", "-c", r"mkdir $'a\nb\xff '; touch $'a\nb\xff '/{1,2,3}")
    page = open_page(person, java_script_enabled=False)
    page.goto("/files")
    page.get_by_label("A file of up to").set_input_files(
        {"name": 'say "hi".txt', "mimeType": "text/plain", "buffer": b"hi"}
    )
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.get_by_role("link", name='say "hi".txt', exact=True)).to_be_visible()
    page.get_by_role("link", name=re.compile("More for a")).click()
    page.get_by_label("Name").press("End")
    page.keyboard.type("c")
    page.get_by_role("button", name="Rename or move").click()
    page.get_by_text("Moved.").wait_for()
    assert "a\nb\uefff c" in names(person)
    page.get_by_role("link", name=re.compile("More for a")).click()
    page.get_by_role("link", name="Delete").click()
    expect(page.locator("form.card")).to_contain_text("3 files in 1 folder")
    person.run("bash", "-c", "cd a*; touch 4")
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("form.card")).to_contain_text("4 files in 1 folder")
    page.get_by_role("button", name="Delete").click()
    page.get_by_text("Deleted the folder, with 4 files.").wait_for()
    assert person.run("ls") == 'say "hi".txt'


def test_a_script_is_submitted_from_where_it_lies_and_its_job_opens_that_folder(person, open_page):
    person.api.post("/files/folders", 201, path="my project")
    put(person, "my project/run.sh", b"#!/bin/bash\n#SBATCH -J sample\necho done >result\n")
    page = open_page(person)
    page.goto("/files/view?path=my project/run.sh")
    page.get_by_role("button", name="Submit as a job").click()
    page.get_by_role("button", name="Submit", exact=True).click()
    page.wait_for_url(re.compile(r"/jobs/\d+$"))
    person.api.await_state(f"/jobs/{page.url.split('/')[-1]}", "COMPLETED")
    page.get_by_role("link", name="Open folder").click()
    expect(page.get_by_role("link", name="result", exact=True)).to_be_visible()
