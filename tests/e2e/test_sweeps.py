"""Sweeps: a grid of values, run as an array, and its table."""

import csv
import html
import io
import json

import pytest
from harness.agent import call_agent, refusal
from harness.clients import error_of
from harness.jobs import UNTIL_GO, await_known, await_log, cancelling
from harness.services import configured
from harness.waiting import wait_for
from playwright.sync_api import expect

TRUE = "#!/bin/sh\ntrue\n"


def start(person, body, grid, **fields):
    script = body if body.startswith("#!") else f"#!/bin/bash\n{body}\n"
    return f"/jobs/sweeps/{person.api.post('/jobs/sweeps', 201, script=script, grid=grid, **fields)['id']}"


def array_of(sweep):
    return sweep.split("/")[-1]


def column(person, sweep, name, **query):
    return [task[name] for task in person.api.get(sweep, **query)["items"]]


def ended(person, sweep, timeout=60):
    return wait_for(lambda: (now := person.api.get(sweep))["is_over"] and now, timeout, lambda: person.api.get(sweep))


def await_states(person, sweep, *states):
    wait_for(lambda: column(person, sweep, "state") == list(states), what=lambda: person.api.get(sweep))


def exported(person, sweep, **query):
    reply = person.api.request("GET", f"{sweep}/csv", params=query)
    return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))


@pytest.mark.every_slurm
def test_a_grid_becomes_an_array_whose_table_is_sorted_and_exported(sandbox, person):
    body = r"""#SBATCH -J rates -e err-%A_%a.txt
echo first; printf '10%%\r\033[32m100%% %s %s\033[0m\n\n' "$LR" "$1"; echo noise >&2
[ "$LR$SEED" = 109 ] && { echo Diverged >&2; exit 3; }
echo "{\"loss\": -$LR, \"val\": {\"seed\": $SEED}, \"note\": \"text\"}" >"$SWEEP_RESULT"
"""
    person.run("mkdir", "my work")
    person.api.post("/jobs/setup", lines="cd /; export LR=0")
    sweep = start(person, body, "LR = 2, 10, 1e-3\r\nSEED=9..10\r\n", arguments=["$LR"], folder="my work")
    table = ended(person, sweep)
    assert (table["name"], table["result_names"]) == ("rates", ["loss", "val.seed"])
    assert [[*task["values"].values(), task["state"], task["last_line"]] for task in table["items"]] == [
        ["2", "9", "COMPLETED", "100% 2 $LR"],
        ["2", "10", "COMPLETED", "100% 2 $LR"],
        ["10", "9", "FAILED", "Diverged"],
        ["10", "10", "COMPLETED", "100% 10 $LR"],
        ["1e-3", "9", "COMPLETED", "100% 1e-3 $LR"],
        ["1e-3", "10", "COMPLETED", "100% 1e-3 $LR"],
    ]
    assert table["items"][4]["results"] == {"loss": -0.001, "val.seed": 9}
    assert table["result_folder"] == f"/data/{person.name}/my work/sweep-{table['id']}"
    for sort, order in {
        "LR": [4, 5, 0, 1, 2, 3],
        "-values.SEED": [1, 3, 5, 0, 2, 4],
        "loss": [3, 0, 1, 4, 5, 2],
        "-results.loss": [4, 5, 0, 1, 3, 2],
        "-state": [2, 0, 1, 3, 4, 5],
    }.items():
        assert column(person, sweep, "index", sort=sort) == order, sort
    assert "named lsos" in person.api.get(sweep, 422, sort="lsos")["error"]["message"]

    rows = exported(person, sweep, sort="loss")
    assert [row["results.loss"] for row in rows] == ["-10", "-2", "-2", "-0.001", "-0.001", ""]
    assert [rows[-1][key] for key in ("values.LR", "state", "exit_code", "last_line")] == [
        "10",
        "FAILED",
        "3",
        "Diverged",
    ]
    assert person.visitor().get(f"{sweep}/json").json() == table
    assert person.api.get("/jobs/sweeps")["items"][0]["variables"] == ["LR", "SEED"]


@pytest.mark.every_slurm
@pytest.mark.parametrize("shell", ["/bin/sh", "/usr/bin/env python3"])
def test_values_stay_text_in_the_script_the_page_and_the_spreadsheet(sandbox, person, shell):
    values = ["$(touch ran)`touch ran`", 'it\'s "a" \\ ;; *', "=1+1", "<b>zoë</b> #SBATCH", "", -0.5]
    body = {
        "/bin/sh": 'printf "[%s][%s]" "$V" "$1"',
        "/usr/bin/env python3": "import os, sys\nprint(f\"[{os.environ['V']}][{sys.argv[1]}]\")",
    }[shell]
    sweep = start(person, f"#!{shell}\n#SBATCH -J kept\n{body}\n", {"V": values}, arguments=["a b"])
    table = ended(person, sweep)
    assert [task["last_line"] for task in table["items"]] == [f"[{value}][a b]" for value in values]
    assert person.api.get(f"/jobs/{table['id']}")["name"] == "kept"
    assert not person.api.get(f"/jobs/{table['id']}")["warnings"] and "ran" not in person.run("ls").split()
    assert "&lt;b&gt;zoë" in (page := person.visitor().get(sweep).text) and "<b>zoë" not in page
    assert [row["values.V"] for row in exported(person, sweep)][2:] == ["'=1+1", values[3], "", "-0.5"]


def test_a_program_that_was_left_in_the_folder_of_results_is_not_run(sandbox, person):
    script = "#!/usr/bin/env python3\nprint('mine')\n"
    stale, foreign = (start(person, script, "A=1", options=["--hold"]) for _ in "12")
    folder = f"sweep-{array_of(stale)}"
    person.run("sh", "-c", f"mkdir {folder} && cp /bin/true {folder}/program && ln -s /tmp sweep-{array_of(foreign)}")
    for sweep in stale, foreign:
        person.api.post(f"/jobs/{await_known(person, array_of(sweep))}/release")
    assert ended(person, stale)["items"][0]["last_line"] == "mine"
    assert "is not a folder of yours" in ended(person, foreign)["items"][0]["last_line"]


def test_a_value_that_looks_like_a_range_stays_one_value_when_it_is_run_again(person):
    array = ended(person, start(person, "true", {"A": ["1..5"]}))["id"]
    assert 'A="1..5"' in html.unescape(person.visitor().get(f"/jobs/sweeps/new?from={array}").text)
    assert person.api.post("/jobs/sweeps/preview", script=TRUE, grid='A="1..5",6..7')["task_count"] == 3


def test_a_result_file_is_read_as_people_write_it_or_says_what_is_wrong(sandbox, person):
    clean = '{\r\n"loss": 0.5, "note": "NaN \\" NaN"\r\n}'
    files = [
        (b"\xef\xbb\xbf" + clean.encode(), {"loss": 0.5}),
        (clean.encode("utf-16"), {"loss": 0.5}),
        (json.dumps({"loss": float("nan"), "top": float("-inf")}).encode(), {"loss": "NaN", "top": "-Infinity"}),
        (b'{"loss": 100000000000000000000000}', {"loss": 1e23}),
        (b"{'loss': 1}", "not JSON, at line 1"),
        (b"0.5", "must be an object with numbers"),
        (b"", "is empty"),
        (b" " * 17000 + b"{}", "larger than 16 KiB"),
    ]
    for index, (content, _) in enumerate(files):
        reply = person.api.request(
            "POST", f"/files/content?path={index}", data=content, headers={"Content-Type": "application/octet-stream"}
        )
        reply.raise_for_status()
    body = """case $N in 8) mkfifo "$SWEEP_RESULT";; 9) ln -s /etc/passwd "$SWEEP_RESULT";; *) cp $N "$SWEEP_RESULT";; esac"""
    sweep = start(person, body, "N=0..9")
    expected = [outcome for _, outcome in files] + ["not a regular file", "outside the folders"]
    for task, outcome in zip(ended(person, sweep)["items"], expected, strict=True):
        if isinstance(outcome, dict):
            assert (task["results"], task["problems"]) == (outcome, [])
        else:
            assert not task["results"] and outcome in task["problems"][0]
    assert column(person, sweep, "index", sort="-loss")[:4] == [3, 0, 1, 2]


@pytest.mark.every_slurm
def test_the_table_follows_tasks_that_wait_run_and_are_cancelled(sandbox, person):
    with cancelling(sandbox, person):
        sweep = start(person, f"echo at $N; {UNTIL_GO}", "N=0..4", at_once=2)
        await_states(person, sweep, "RUNNING", "RUNNING", "PENDING", "PENDING", "PENDING")
        wait_for(lambda: column(person, sweep, "last_line", sort="loss") == ["at 0", "at 1", None, None, None])
        person.api.post(f"/jobs/{array_of(sweep)}_3/cancel")
        person.run("touch", "go")
        ended(person, sweep)
        await_states(person, sweep, "COMPLETED", "COMPLETED", "COMPLETED", "CANCELLED", "COMPLETED")

        held = start(person, "true", "N=1,2", options=["--hold"])
        person.api.post(f"/jobs/{await_known(person, array_of(held))}/cancel")
        assert [task["state"] for task in ended(person, held)["items"]] == ["CANCELLED"] * 2


def test_a_wrong_sweep_is_refused_with_its_cause_and_a_retry_sends_none_twice(sandbox, person):
    for field, words, fields in [
        ("grid", "at least one variable", {"grid": ""}),
        ("grid", "has no =", {"grid": "LR 1,2"}),
        ("grid", "cannot name a variable", {"grid": "learning-rate=1"}),
        ("grid", "cannot name a variable", {"grid": {"a;b": [1]}}),
        ("grid", "sets RANDOM", {"grid": "RANDOM=1"}),
        ("grid", "given twice", {"grid": "A=1\nA=2"}),
        ("grid", "has no values", {"grid": "A="}),
        ("grid", "has no values", {"grid": {"A": "1,2"}}),
        ("grid", "a comma too many", {"grid": "A=1,2,"}),
        ("grid", "never closed", {"grid": 'A="1,2'}),
        ("grid", "must go upwards", {"grid": "A=5..1"}),
        ("grid", "has 10000 tasks", {"grid": "A=1..100\nB=1..100"}),
        ("grid", "more values than", {"grid": "A=0..999999999"}),
        ("grid", "control character", {"grid": {"A": ["a\nb"]}}),
        ("grid", "must be a string, a number", {"grid": {"A": [[1]]}}),
        ("script", "Leave out --array", {"script": "#!/bin/sh\n#SBATCH -a 1-2\ntrue\n"}),
        ("script", "Line 3", {"script": "#!/usr/bin/env python3\n\n#SBATCH --gpsu=1\npass\n"}),
        ("options", "Leave out --array", {"options": ["--array=1-2"]}),
        ("env", "in the grid too", {"env": {"A": "1"}}),
        ("at_once", "At least one", {"at_once": 0}),
    ]:
        error = person.api.post("/jobs/sweeps", 422, **{"script": TRUE, "grid": "A=1,2"} | fields)["error"]
        assert error["field"] == field and words in error["message"], (fields, error)
    assert not person.api.get("/jobs")["items"]

    body = {"script": TRUE, "grid": "A=1,2", "options": ["-o", "one.log", "--gpus=2", "-t", "90"]}
    preview = person.api.post("/jobs/sweeps/preview", **body)
    assert preview["gpu_hours"] == 6 and "one file for every task" in preview["warnings"][0]
    first, second = (
        person.api.request("POST", "/jobs/sweeps", json=body, headers={"Idempotency-Key": "one"}).json() for _ in "12"
    )
    assert first == second and first["warnings"] == preview["warnings"]
    assert len(person.api.get("/jobs/sweeps")["items"]) == 1


@pytest.mark.every_slurm
def test_a_grid_that_is_too_large_for_slurm_says_so(sandbox, person):
    with configured(sandbox, "slurmctld", lambda text: text.replace("MaxArraySize=10001", "MaxArraySize=3")):
        error = person.api.post("/jobs/sweeps", 422, script=TRUE, grid="A=1..4")["error"]
    assert error["field"] == "grid" and "has 4 tasks" in error["message"], error


def test_a_sweep_is_started_watched_sorted_and_run_again_in_a_browser(sandbox, person, open_page):
    page = open_page(person)
    page.goto("/jobs/new")
    page.get_by_role("link", name="Sweep").click()
    page.get_by_label("Grid").fill("LR=3,,1")
    script = f'#!/bin/bash\n{UNTIL_GO}\necho "{{\\"loss\\": $LR}}" >"$SWEEP_RESULT"\n[ $LR != 2 ] && echo with $LR\n'
    page.get_by_label("Batch script").fill(script)
    page.get_by_label("Most tasks at once").fill("3")
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#field-error")).to_contain_text("a comma too many")
    page.get_by_label("Grid").fill("LR=3,1,2")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#preview")).to_have_text("3 tasks")
    with cancelling(sandbox, person):
        page.get_by_role("button", name="Submit").click()
        expect(page.locator(".sweep .badge")).to_have_text(["Running"] * 3, timeout=30000)
        person.run("touch", "go")
        expect(page.locator(".sweep .badge")).to_have_text(["Completed", "Completed", "Failed"], timeout=30000)
    for order in "123", "321":
        page.get_by_role("link", name="loss").click()
        expect(page.locator(".sweep td.end")).to_have_text(list(order))
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert download.value.path().read_text().splitlines()[1].startswith('0,"')

    page.get_by_role("link", name="Array").click()
    page.get_by_role("link", name="See each task's values").click()
    page.get_by_role("link", name="Run again").click()
    expect(page.get_by_label("Grid")).to_have_value("LR=3,1,2\n")
    expect(page.get_by_label("Batch script")).to_have_value(script)
    expect(page.get_by_label("Most tasks at once")).to_have_value("3")


def test_a_task_keeps_its_values_when_it_is_run_again_as_a_job(sandbox, person):
    array = ended(person, start(person, "echo with $A$B", "A=x,y\nB=1,2"))["id"]
    script = person.api.get(f"/jobs/{array}/script")["script"]
    again = person.api.post("/jobs", 201, script=script, options=["--array=2"])["id"]
    await_log(person, f"{again}_2", "with y1")


def test_only_its_owner_sees_a_sweep_and_its_files_are_read_with_their_rights(sandbox, person, bob):
    member = sandbox.add_person(person.group)
    private = f"/data/{bob.name}/.bashrc"
    sweep = start(member, f'ln -s {private} "$SWEEP_RESULT"', "A=1")
    assert "Permission denied" in ended(member, sweep)["items"][0]["problems"][0]
    assert sweep in member.visitor().get(f"/jobs/{array_of(sweep)}_0").text
    assert "/jobs/sweeps" not in person.visitor().get(f"/jobs/{array_of(sweep)}").text
    refused = person.visitor().get(f"/jobs/sweeps/new?from={array_of(sweep)}")
    assert (refused.status_code, error_of(refused)) == (404, "You have no sweep with that id.")
    assert refusal(sandbox, "files.tails", user="root", paths=[private], limit=10)
    with sandbox.without("agent"):
        page = member.visitor().get(sweep)
        assert "Completed" in page.text and "cannot reach gatehouse-agent" in page.text
        member.api.get(sweep, 503)


def test_the_agent_reads_a_thousand_files_in_one_call(sandbox, person):
    person.run("sh", "-c", "for n in $(seq 1000); do echo begins $n >$n; done")
    paths = [f"/data/{person.name}/{n}" for n in range(1, 1002)]
    reply = call_agent(sandbox, "files.tails", user=person.name, paths=paths, limit=5)
    assert reply["outcomes"] == [5] * 1000 + [None] and reply["data"].endswith(" 999\n1000\n")


def test_a_long_table_has_pages_and_the_api_gives_all_of_it(sandbox, person):
    with cancelling(sandbox, person):
        sweep = start(person, "true", "A=1..40\nB=1..25", options=["--hold"])
        await_states(person, sweep, *["PENDING"] * 1000)
        page = person.visitor().get(f"{sweep}?sort=-A&page=10").text
        assert "Page 10 of 10" in page and 'Task 24"' in page and 'Task 999"' not in page


@pytest.mark.slow
def test_a_thousand_tasks_each_have_their_line_and_their_number(sandbox, person):
    with cancelling(sandbox, person):
        sweep = start(person, 'echo at $A $B; echo "{\\"n\\": $((A * 25 + B))}" >"$SWEEP_RESULT"', "A=0..39\nB=0..24")
        array = await_known(person, array_of(sweep))
        wait_for(lambda: person.api.get(f"/jobs/{array}")["is_over"], 900)
        ended(person, sweep)
        reply = person.api.request("GET", sweep, params={"sort": "-n"})
    assert [(task["results"]["n"], task["last_line"]) for task in reply.json()["items"]] == [
        (n, f"at {n // 25} {n % 25}") for n in reversed(range(1000))
    ]
    print(f"The API took {reply.elapsed}, and the page {person.visitor().get(f'{sweep}?sort=n').elapsed}")
    assert reply.elapsed.total_seconds() < 5
