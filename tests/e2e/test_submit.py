import html
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.clients import error_of, field_in_error
from harness.sandbox import unique
from harness.waiting import wait_for
from playwright.sync_api import expect


def finished(person, body, *options, state="COMPLETED"):
    return person.api.await_state(f"/jobs/{person.api.submit(body, *options)}", state)


def log_of(person, job, **query):
    return person.api.get(f"/jobs/{job['id']}/log", **query)


def batch(*options, body="true"):
    return "#!/bin/bash\n" + "".join(f"#SBATCH {option}\n" for option in options) + f"{body}\n"


def script_on(reply):
    assert reply.ok or reply.status_code == 422, reply.text
    return html.unescape(re.search(r'<textarea id="script".*?>\n(.*?)</textarea>', reply.text, re.S)[1])


def test_a_job_gets_its_owners_login_environment(person):
    job = finished(person, 'echo "$USER $HOME $PWD $SLURM_CPUS_PER_TASK"; srun -n1 id -un', "-c 3")
    home = f"/data/{person.name}"
    assert log_of(person, job)["text"] == f"{person.name} {home} {home} 3\n{person.name}\n"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--test-only", "Line 2: --test-only is not supported"),
        ("--uid=0", "Line 2: --uid is not supported"),
        ("--frobnicate", "Line 2: sbatch has no option --frobnicate"),
        ("\u2013gpus=2", "Write --gpus=2"),
        ("--time=6h", "Line 2: --time needs minutes"),
        ("--partition=nowhere", "Line 2: --partition names nowhere"),
        ("--gpus-per-node=9", "Line 2: --gpus-per-node needs 9 GPUs on one node"),
        ("--qos=absent", "Invalid qos"),
        ("--account=safety", "not in the group safety"),
    ],
)
def test_a_script_that_cannot_be_honoured_is_refused_and_kept(sandbox, bob, line, words):
    name = unique("refused")
    reply = bob.visitor().post("/jobs", script=f"#!/bin/bash\r\n#SBATCH {line}\r\n#SBATCH -J {name}\r\ntrue\r\n")
    assert (reply.status_code, field_in_error(reply)) == (422, "script")
    assert words in error_of(reply) and name in reply.text
    assert sandbox.run("squeue", "-h", "-t", "all", "-n", name, "-o", "%i") == ""


def test_a_directive_that_slurm_would_ignore_gives_a_warning(bob):
    job = bob.api.post("/jobs", 201, script="#!/bin/bash\r\necho start\r\n#SBATCH --mem=64G\r\n")
    assert job["warnings"] == ["Line 3 has no effect, because it comes after the first command."]
    assert job["warnings"][0] in bob.visitor().get(f"/jobs/{job['id']}").text


def test_a_double_click_makes_one_job(sandbox, person):
    visitor = person.visitor()
    once = re.search(r'name="once" value="(.*?)"', visitor.get("/jobs/new").text)[1]
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: visitor.post("/jobs", once=once, script="#!/bin/sh\ntrue\n"), range(4)))
    [job_id] = sandbox.run("squeue", "-h", "-t", "all", "-u", person.name, "-o", "%i").split()
    assert {reply.url for reply in replies} == {f"{sandbox.url}/jobs/{job_id}"}
    assert visitor.post("/jobs", once=once, script="#!/bin/sh\necho edited\n").url != replies[0].url


def test_an_idempotency_key_makes_one_job(bob):
    def send(key):
        return bob.api.request(
            "POST", "/jobs", json={"script": "#!/bin/sh\ntrue"}, headers={"Idempotency-Key": key}
        ).json()["id"]

    key = unique("key")
    assert send(key) == send(key) != send(unique("key"))


@pytest.mark.parametrize(
    ("header", "summary"),
    [
        ("-N2 --gpus-per-node=8 -t10", "2 nodes \u00d7 8 A100, 10 minutes, 2.7 GPU-hours"),
        ("-G3 -p compute", "3 A100, 1 hour, 3 GPU-hours"),
        ("--exclusive -N1 -t 1-2", "1 node \u00d7 8 A100, 1 day 2 hours, 208 GPU-hours"),
        ("-a 0-9%2 --gres=gpu:1 -t30", "10 tasks, each 1 node \u00d7 1 A100, 30 minutes, 5 GPU-hours in all"),
        ("-N2 -n8 -c2 -p interactive", "16 CPUs on 2 nodes, 4 hours"),
    ],
)
def test_a_preview_says_what_will_be_asked_for_and_sends_nothing(sandbox, bob, header, summary):
    name = unique("preview")
    preview = bob.api.post("/jobs/preview", script=batch(header, f"-J {name}"))
    assert (preview["summary"], preview["warnings"]) == (summary, [])
    assert (preview["request"]["job"]["name"], preview["group"]) == (name, "vision")
    assert sandbox.run("squeue", "-h", "-t", "all", "-n", name) == ""


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ("-N1 -G9", "--gpus needs 9 GPUs on one node, but no node in the partition compute has more than 8 GPUs"),
        ("--gres=gpu:h100:1", "Their types of GPU are: a100"),
        ("--mem=1T", "--mem needs 1 TiB on one node"),
        ("-n300", "--ntasks needs 300 CPUs, but the partition compute has 256 CPUs in all"),
        ("-N3 -p interactive", "--nodes needs 3 nodes, but the partition interactive has only 2"),
        ("-N4 -x gpu1", "has only 3"),
        ("-C a100&nvlink", "Their features are: a100, ib"),
    ],
)
def test_a_preview_refuses_what_no_node_could_run(bob, header, words):
    error = bob.api.post("/jobs/preview", 422, script=batch(header))["error"]
    assert error["field"] == "script" and error["message"].startswith("Line 2: ") and words in error["message"]


def test_a_preview_warns_of_a_job_that_slurm_takes_and_never_starts(bob):
    script = batch("-t 5:00:00 -p interactive")
    bob.run("sbatch", "--test-only", stdin=script)
    [warning] = bob.api.post("/jobs/preview", script=script)["warnings"]
    assert warning.startswith("Line 2: ") and "allows at most 4 h" in warning and "may never start" in warning


def test_a_missing_folder_gives_a_warning_that_comes_true(sandbox, person):
    [warning] = person.api.post("/jobs/preview", script=batch("-o logs/%j.out"))["warnings"]
    assert warning.startswith(f"Line 2: --output is in the folder /data/{person.name}/logs, which does not exist.")
    finished(person, "true", "-o logs/%j.out", state="FAILED" if "will fail" in warning else "COMPLETED")
    person.run("mkdir", "-p", "logs")
    assert person.api.post("/jobs/preview", script=batch("-o logs/%j.out"))["warnings"] == []
    assert "working directory" in person.api.post("/jobs/preview", script=batch(), folder="absent")["warnings"][0]


def test_a_slow_profile_is_waited_for_and_runs_only_on_the_node(person):
    profile = "sleep 4; touch ~/profile-was-read; PATH=~/tools:$PATH"
    person.run("sh", "-c", "cat >.bash_profile", stdin=profile)
    person.api.post("/jobs/setup", lines="touch ~/setup-was-run")
    person.api.post("/jobs/preview", script=batch())
    assert "-was-" not in person.run("ls")
    job = finished(person, 'echo "${PATH%%:*}"')
    assert log_of(person, job)["text"] == f"/data/{person.name}/tools\n"
    assert {"profile-was-read", "setup-was-run"} <= set(person.run("ls").split())


def run_again(visitor, **query):
    return wait_for(lambda: (reply := visitor.get("/jobs/new", params=query)).ok and reply)


def test_set_up_lines_run_once_in_shell_scripts_and_again_with_run_again(person):
    person.api.post("/jobs/setup", lines="echo set up\r\nexport SAMPLE=old")
    person.run("mkdir", "work")
    script = batch("-J again", body='echo "$SAMPLE $SLURM_JOB_NAME ${PWD##*/}"')
    first = person.api.post("/jobs", 201, script=script, folder="~/work")
    person.api.await_state(f"/jobs/{first['id']}", "COMPLETED")
    assert log_of(person, first)["text"] == "set up\nold again work\n"

    person.api.post("/jobs/setup", lines="echo set up; SAMPLE=new")
    page = run_again(person.visitor(), **{"from": first["id"]})
    assert script_on(page) == script and f'value="/data/{person.name}/work"' in page.text

    def sent(text, **fields):
        request = person.api.post("/jobs/preview", script=text, **fields)["request"]
        return request.get("script") or request["job"]["script"]

    assert sent(sent(script)).count("echo set up; SAMPLE=new") == 1
    assert sent(script, skip_setup=True) == script
    assert sent("#!/usr/bin/env python3\nprint()\n") == "#!/usr/bin/env python3\nprint()\n"
    assert person.api.post("/jobs/setup", 422, lines="#SBATCH -N2")["error"]["field"] == "lines"


def test_some_tasks_of_an_array_can_be_run_again_by_its_owner_only(sandbox, person, carol):
    job_id = person.run("sbatch", "--parsable", stdin=batch("--array=0-3%2"))
    visitor = person.visitor()
    script = script_on(run_again(visitor, **{"from": job_id, "array": "1,3"}))
    assert script == batch("--array=0-3%2", "--array=1,3%2")
    assert person.api.post("/jobs/preview", script=script)["array_tasks"] == 2
    assert visitor.get("/jobs/new", params={"from": job_id, "array": "1\\ --uid=0"}).status_code == 422
    assert carol.visitor().get("/jobs/new", params={"from": job_id}).status_code == 404
    assert sandbox.add_person(person.group).visitor().get("/jobs/new", params={"from": job_id}).status_code == 403
    person.api.await_state(f"/jobs/{job_id}", "COMPLETED")
    assert script_on(visitor.get("/jobs/new", params={"from": job_id, "array": "1,3"})) == script
    wait_for(lambda: not person.run("squeue", "-h", "--me"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_uploaded_file_is_read_as_its_editor_saved_it(bob, encoding):
    script = batch("-J café")
    file = {"file": ("job.sh", script.replace("\n", "\r\n").encode(encoding))}
    reply = bob.visitor().post("/jobs/preview", script="ignored", files=file)
    assert "<dd>café</dd>" in reply.text and script_on(reply).replace("\r", "") == script


def test_a_carriage_return_inside_a_line_is_kept(bob):
    script = batch(body="tr -d '\r' <list")
    request = bob.api.post("/jobs/preview", script=script.replace("\n", "\r\n"))["request"]
    assert (request.get("script") or request["job"]["script"]) == script
    assert "has a carriage return" in bob.visitor().post("/jobs/preview", files={"file": ("job.sh", script)}).text
    assert "has a carriage return" not in bob.visitor().post("/jobs/preview", script="#!/bin/sh\r\ntrue\r\n").text


def test_an_upload_that_is_refused_loses_nothing(bob):
    visitor = bob.visitor()
    reply = visitor.post("/jobs", script="typed", files={"file": ("job.sh", b"\x7fELF\0\0\1\0\xff")})
    assert (field_in_error(reply), script_on(reply)) == ("file", "typed")
    reply = visitor.post("/jobs", script="typed", files={"file": ("job.sh", batch("--nodez=2"))})
    assert (field_in_error(reply), script_on(reply)) == ("script", batch("--nodez=2"))


def test_the_form_takes_a_working_directory_and_a_group(sandbox, admin, person, open_page):
    other = sandbox.add_person().group
    admin.api.post(f"/groups/{other}/members", 201, username=person.name)
    sandbox.settle()
    person.run("mkdir", "project")
    page = open_page(person)
    page.goto("/jobs/form")
    page.get_by_label("Commands").fill('echo "$PWD $SLURM_JOB_ACCOUNT"')
    page.get_by_label("Group to charge").select_option(other)
    page.get_by_label("Working directory").fill("project")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#log")).to_have_text(f"/data/{person.name}/project {other}", timeout=30000)


def test_the_form_writes_a_script_that_runs_and_can_be_saved(person, open_page):
    page = open_page(person)
    page.goto("/jobs/new")
    page.get_by_role("link", name="Form", exact=True).click()
    page.get_by_label("Commands").fill('echo "$SLURM_JOB_NAME $SLURM_GPUS_PER_NODE"')
    page.get_by_label("Job name").fill('my "first" #1')
    page.get_by_label("GPU type").select_option("a100")
    page.get_by_label("Time limit").fill("2h")
    page.get_by_role("button", name="Preview").click()
    page.locator("#time[aria-invalid]").fill("30")
    page.get_by_label("GPUs per node").fill("9")
    page.get_by_role("button", name="Preview").click()
    page.locator("#gpus[aria-invalid]").fill("1")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("heading", name="1 node \u00d7 1 A100, 30 minutes, 0.5 GPU-hours").wait_for()
    expect(page.get_by_role("button", name="Submit")).to_be_in_viewport()

    page.get_by_text("Save as a template").click()
    page.get_by_label("Template name").fill("First <steps>")
    page.get_by_role("button", name="Save the template").click()
    page.get_by_role("link", name="Use First <steps>").click()
    page.get_by_role("button", name="Submit").click()
    page.wait_for_url(re.compile(r"/jobs/\d+$"))
    job = person.api.await_state(f"/jobs/{page.url.rpartition('/')[2]}", "COMPLETED")
    assert log_of(person, job)["text"] == 'my "first" #1 a100:1\n'


def test_templates_are_shared_as_far_as_their_author_says(admin, alice, bob, carol):
    name = unique("template")

    def save(author, shared_with, status=201, **fields):
        body = {"name": name, "script": batch(), "shared_with": shared_with} | fields
        return author.api.post("/jobs/templates", status, **body)

    def seen_by(viewer):
        return [each["scope"] for each in viewer.api.get("/jobs/templates")["items"] if each["name"] == name]

    own, shared, site = save(bob, "personal"), save(alice, "group:vision"), save(admin, "site")
    assert [seen_by(each) for each in (bob, alice, carol, admin)] == [
        ["personal", "group", "site"],
        ["group", "site"],
        ["site"],
        ["group", "site"],
    ]
    save(bob, "site", 403)
    save(bob, "group:safety", 422)
    save(bob, "group:vision", 409, replace=True)
    save(bob, "personal", 409)
    save(bob, "personal", 422, script=batch("--nodez=2"), replace=True)
    assert save(bob, "personal", script=batch("-N2"), replace=True)["id"] == own["id"]
    assert script_on(bob.visitor().get(f"/jobs/new?template={own['id']}")) == batch("-N2")
    assert alice.visitor().get(f"/jobs/new?template={own['id']}").status_code == 404
    bob.api.delete(f"/jobs/templates/{site['id']}", 403)
    for author, template in (bob, own), (alice, shared), (admin, site):
        author.api.delete(f"/jobs/templates/{template['id']}")
    assert seen_by(bob) == []
