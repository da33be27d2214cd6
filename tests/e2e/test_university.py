"""A cluster that somebody else set up: `scripts/sandbox up --site university`."""

import re

import pytest
from harness.agent import refusal
from harness.clients import Visitor
from harness.directory import change_entry, check_drift, drift_of, group_entry
from harness.hub import WEIGHTS, stand_in_hub
from harness.jobs import await_log
from harness.sandbox import PROJECT, unique
from harness.services import configured
from harness.storage import (
    MB,
    ask_for_folder,
    await_first_pass,
    await_space,
    can,
    enforced_limit,
    grant,
    home_of,
    make_folder,
    write,
)
from harness.waiting import wait_for

pytestmark = pytest.mark.university

ACCOUNTS = {
    "kim": ["physics"],
    "kim.lee": ["nsf.2040", "nsf2031"],
    "JSmith": ["nsf2031"],
    "4711x": ["nsf2031", "physics"],
    "zoë": ["nsf.2040"],
    "kim@ad.example": ["nsf.2040"],
    "MLee@ad.example": ["nsf.2040"],
}
OPTIONS = ["--csv", "/root/people.csv", "--unix-groups", "nsf2031=lab-smith", "--admins", "sam.admin", "--homes"]
SHARED_ON_NFS = "root = /nfs/shared\nquota = command\ntarget = {server}/export/shared\n"


def slurm_state(sandbox):
    tables = [["associations"], ["user", "withcoord"], ["account"], ["qos"], ["transactions"]]
    return [sandbox.run("sacctmgr", "-nP", "show", *table) for table in tables]


@pytest.fixture(scope="module")
def imported(running_sandbox):
    """The steps of docs/importing.md. Gives the two reports, and the directory and Slurm before and after."""
    sandbox = running_sandbox
    sandbox.run("tee", "/root/people.csv", stdin="username,name,email\njsmith,Jo Sample,jo@example.org\n")
    before = sandbox.directory.dump(), slurm_state(sandbox)
    reports = [sandbox.run("gatehouse", "import", *OPTIONS, *more) for more in (["--dry-run"], [])]
    sandbox.settle()
    return reports, before, (sandbox.directory.dump(), slurm_state(sandbox))


@pytest.fixture
def site(sandbox, imported):
    return sandbox


def groups_of(person):
    return sorted(each["name"] for each in person.api.get("/groups")["items"] if each["my_role"])


def test_the_doctor_finds_nothing_wrong(sandbox):
    done = sandbox.run("gatehouse", "doctor", check=False)
    assert done.returncode == 0, done.stdout


def test_everyone_is_imported_and_nothing_changes_in_the_directory_or_in_slurm(site, imported, admin):
    (plan, report), before, after = imported
    assert before == after
    assert plan.splitlines()[:-1] == report.splitlines()[:-1]
    assert re.findall(r"Left out: (.*?) (?:is|has) ", report) == ["the account science"]
    assert "not adopted" not in report
    names = {each["username"] for each in admin.api.get("/users")["items"]}
    assert names >= {*ACCOUNTS, "jsmith", "sam.admin"}
    assert {name: groups_of(site.imported(name)) for name in ACCOUNTS} == ACCOUNTS
    assert [admin.api.get(f"/groups/{name}")["unix_group"] for name in ("nsf2031", "nsf.2040")] == ["lab-smith", None]
    assert site.run("gatehouse", "import", *OPTIONS).endswith("There is nothing to change.")

    # The guest has the association, and the site has left them out of the Unix group.
    check_drift(admin)
    differences = [(each["kind"], each["username"]) for each in admin.api.get("/drift")["items"]]
    assert differences == [("member_missing", "4711x")]


@pytest.mark.parametrize("name", ACCOUNTS)
def test_a_day_of_someone_with_an_odd_name(site, admin, key, name):
    person = site.imported(name)
    browser = person.visitor()
    assert browser.post("/keys", key=key.public).ok
    site.settle()
    assert person.can_log_in(key)

    for account in ACCOUNTS[name]:
        job = person.api.submit("whoami; sleep 2", f"--account={account}", "--gpus=1", "--mail-type=END")
        assert person.api.await_state(f"/jobs/{job}", "COMPLETED")["group"] == account
        assert person.api.get(f"/jobs/{job}/log")["text"] == f"{name}\n"
        site.mail.await_one(person.email, job)
        assert job in browser.get("/jobs").text and name in browser.get(f"/groups/{account}").text
        wait_for(lambda account=account: name in str(person.api.get("/usage", group=account)))
    assert [each["user"] for each in admin.api.get("/jobs", user=name)["items"]] == [name] * len(ACCOUNTS[name])
    wait_for(lambda: f"'{name}'" in str(person.api.get("/fairshare")["groups"]))

    [home] = person.api.get("/storage")["items"]
    assert (home["path"], home["limit_bytes"]) == (person.run("pwd"), 150 * MB)
    assert write(person, "sample", 5).returncode == 0
    await_space(person, home_of(person), lambda now: now["used_bytes"] >= 5 * MB)
    assert admin.visitor().get(f"/users/{name}").ok


def test_names_that_differ_only_in_case_or_by_a_domain_are_never_confused(site, admin, key):
    passwords = site.info["directory_passwords"]
    for name, other in [
        ("jsmith", "JSmith"),
        ("JSMITH", "JSmith"),
        ("kim", "kim@ad.example"),
        ("kim@ad.example", "kim"),
    ]:
        assert Visitor(site.url).post("/sign-in", username=name, password=passwords[other]).status_code == 401
    assert "<small>kim.lee</small>" in Visitor(site.url).sign_in("Kim.Lee", passwords["kim.lee"]).get("/jobs").text

    small, capital = site.imported("jsmith"), site.imported("JSmith")
    assert (small.email, capital.email) == ("jo@example.org", "j.smith@example.org")
    small.api.post("/keys", 201, key=key.public)
    site.settle()
    assert small.can_log_in(key) and not capital.can_log_in(key)
    job = capital.api.submit("true", "--hold")
    small.api.get(f"/jobs/{job}", 404)

    before = slurm_state(site)[0]
    admin.api.post("/users/jsmith/suspend", reason="Sample")
    site.settle()
    assert slurm_state(site)[0] == before
    admin.api.post("/users/jsmith/resume", reason="Sample")
    assert "someone else" in refusal(site, "member.ensure", user="jsmith", group="physics")
    assert slurm_state(site)[0] == before
    capital.api.post(f"/jobs/{job}/cancel")


@pytest.mark.parametrize("name", ["../etc/passwd", "-rf", ".suspended", "a,b", "a b", "a=b", "a*", "a/b", "a\nb"])
def test_a_name_is_never_an_option_a_path_or_a_list(sandbox, name):
    assert "name must be" in refusal(sandbox, "keys.prune", user=name, keys=[])


def test_names_that_the_portal_makes_stay_strict(site, admin):
    error = admin.api.post("/users", 422, username="new.name", full_name="A", email="a@example.org", group="vision")
    assert error["error"]["field"] == "username"
    assert "new name must be" in refusal(site, "user.ensure", name="New.Name")


def test_a_newcomer_whom_the_site_has_made_can_be_added_under_their_own_name(site, admin):
    name = unique("New.")
    site.enrol(name)
    admin.api.post("/users", 201, username=name, full_name="A Sample", email=f"{name}@example.org", group="physics")
    admin.api.await_state(f"/users/{name}", "active")
    assert site.person(name).api.submit("true", "--account=physics")


def test_suspending_blocks_someone_whom_slurm_spells_in_lower_case(site, admin):
    person = site.imported("MLee@ad.example")
    before = slurm_state(site)[0]
    admin.api.post(f"/users/{person.name}/suspend", reason="Sample")
    site.settle()
    wait_for(lambda: person.run("sbatch", "--test-only", "--wrap=true", check=False).returncode)
    assert not drift_of(admin, person.name)
    admin.api.post(f"/users/{person.name}/resume", reason="Sample")
    site.settle()
    assert slurm_state(site)[0] == before


def test_a_slurm_administrator_is_an_admin_by_their_directory_password_and_gives_the_agent_nothing(site, key):
    admin = site.imported("sam.admin")
    assert admin.visitor().get("/inbox").ok
    admin.api.post("/jobs", 403, script="#!/bin/sh\ntrue\n")
    for verb in "slurm.token", "keys.prune", "file.read":
        assert "does not manage" in refusal(site, verb, user=admin.name)


def test_membership_follows_sacctmgr(site, admin):
    newcomer, account = unique("New."), unique("grant.")
    site.enrol(newcomer)
    changes = [
        f"add account {account} parent=physics",
        f"add user {newcomer},kim account={account}",
        "add user kim.lee account=physics",
    ]
    site.sacctmgr(*changes)
    before = slurm_state(site)
    site.run("gatehouse", "import", "--sync", "--dry-run", *OPTIONS)
    assert "physics" not in groups_of(site.imported("kim.lee"))
    site.run("gatehouse", "import", "--sync", *OPTIONS)
    site.settle()
    assert groups_of(site.imported(newcomer)) == [account] and "physics" in groups_of(site.imported("kim.lee"))
    assert slurm_state(site) == before

    changes = [
        f"delete account where name={account}",
        "delete user where name=kim.lee account=physics",
    ]
    site.sacctmgr(*changes)
    assert "Ended 3 memberships." in site.run("gatehouse", "import", "--sync", *OPTIONS)
    site.settle()
    assert {name: groups_of(site.imported(name)) for name in ACCOUNTS} == ACCOUNTS


def test_a_new_member_gets_no_partition_that_the_others_lack(site, admin):
    person = site.add_person()
    request = person.api.post("/requests", 201, kind="join", group="nsf.2040", reason="Sample")
    admin.api.post(f"/requests/{request['id']}/approve")
    admin.api.await_state(f"/requests/{request['id']}", "applied")
    listed = site.run(
        "sacctmgr", "-nP", "show", "associations", f"user={person.name}", "account=nsf.2040", "format=partition"
    )
    assert sorted(listed.split()) == ["compute", "smith"]


def test_a_quota_is_set_on_the_file_server_over_ssh(site):
    person = site.imported("4711x")
    grant(person, "10 MB")
    assert enforced_limit(site, "/export/home2/4711x") == str(160 * MB)
    assert "quota exceeded" in write(person, "large", 170).stderr
    person.run("rm", "large")


@pytest.mark.parametrize(
    "words", ["remove /data/alice 1", "remove /export/home2/.. 1", "read /", "make /export/home2/-x 1", "id"]
)
def test_the_file_servers_key_does_nothing_but_quotas_in_its_volumes(site, words):
    server = re.search(r"target = (ssh://[^/]+)", site.run("cat", "/etc/gatehouse/agent.conf"))[1]
    done = site.run("ssh", "-i", "/etc/gatehouse/quota.key", server, f"gatehouse-quota {words}", check=False)
    assert done.returncode == 1 and re.search("may not touch|is not one of", done.stderr)


def test_scratch_and_projects_are_shown_to_those_whose_they_are(site):
    def others(name):
        return [
            (each["kind"], each["path"], each["limit_bytes"])
            for each in site.imported(name).api.get("/storage")["others"]
        ]

    mine = [("scratch", "/scratch/kim.lee", None), ("project", "/nfs/projects/lab-smith", 300 * MB)]
    wait_for(lambda: others("kim.lee") == mine, what=lambda: others("kim.lee"))
    assert others("kim@ad.example") == [("scratch", "/scratch/kim@ad.example", None)] and others("kim") == []
    person = site.imported("kim.lee")
    job = person.api.submit("echo on scratch", "--chdir=/scratch/kim.lee")
    await_log(person, job, "on scratch")


def test_without_acls_the_doctor_says_so_and_a_folder_goes_by_its_groups_unix_group(site, admin):
    server = re.search(r"target = (ssh://[^/]+)", site.run("cat", "/etc/gatehouse/agent.conf"))[1]

    def on_nfs(more):
        return lambda text: text.replace(
            "root = /data/private_models\nquota = btrfs\n", SHARED_ON_NFS.format(server=server) + more
        )

    owner, colleague, outsider = (site.imported(name) for name in ("JSmith", "kim.lee", "kim"))
    owner.group, outsider.group = "nsf2031", "physics"
    with configured(site, "agent", on_nfs("")) as use:
        assert "set [folders] members = group" in site.run("gatehouse", "doctor", "ACLs", check=False).stdout
        use(on_nfs("members = group\n"))
        site.run("gatehouse", "doctor", "ACLs", "Quotas")
        wait_for(lambda: "Everyone in its Unix group" in owner.visitor().get("/storage/new-folder").text)
        assert "has none" in ask_for_folder(outsider, 422)["error"]["message"]
        assert ask_for_folder(owner, 422, members=["kim"])["error"]["field"] == "members"
        assert ask_for_folder(owner, 422, readers=["kim.lee"])["error"]["field"] == "readers"

        folder = make_folder(owner)
        path = folder["path"]
        await_first_pass(site, folder)
        site.pass_time(600)  # the pause after a pass
        assert (
            can(owner, f"seq 20000 >{path}/notes")  # enough for btrfs to count
            and can(colleague, f"cat {path}/notes")
            and not can(outsider, f"ls {path}")
        )
        await_space(owner, folder["page"], lambda now: can(colleague, f"echo b >>{path}/notes"))
        assert enforced_limit(site, path) == str(50 * MB)
        assert "until those end" in colleague.visitor().get(folder["page"]).text
        owner.api.post(f"{folder['page']}/members", 409, username="kim")
        site.settle()


def test_a_gated_model_waits_for_the_sites_group_and_is_closed_while_that_has_a_stranger(site, admin):
    reader, stranger = site.imported("kim.lee"), site.imported("kim")
    with configured(site, "agent", "[models]\nreaders = group"), stand_in_hub(site) as hub:
        repo = hub.add(gated="auto")
        request = reader.api.post("/requests", 201, kind="model", repo=repo.name, reason="Sample", accept_licence=True)
        admin.api.post(f"/requests/{request['id']}/approve")

        def waiting_for(words):
            found = wait_for(
                lambda: re.search(words, str(admin.api.get("/tasks"))), 60, lambda: admin.api.get("/tasks")
            )
            return found

        def retry():
            for task in admin.api.get("/tasks")["items"]:
                admin.api.request("POST", f"/tasks/{task['id']}/retry")

        group = waiting_for(r"Waiting for the group (model\.\S+) to be made in the site's directory, with kim.lee")[1]
        weights = f"cat {repo.folder}/snapshots/*/{WEIGHTS}"
        members = [f"uid={name},ou=people,dc=example,dc=org" for name in ("kim.lee", "kim")]
        entry = group_entry(group, 20900).replace(
            "objectClass: posixGroup", "objectClass: groupOfNames\nobjectClass: extensibleObject"
        )
        site.directory.write(entry.rstrip() + "".join(f"\nmember: {each}" for each in members) + "\n\n")
        retry()
        waiting_for("Waiting for kim to be taken out")
        assert not can(stranger, weights)

        site.directory.write(change_entry(f"cn={group},ou=groups", "delete", "member", members[1:]))
        wait_for(lambda: retry() or admin.api.get(f"/requests/{request['id']}")["state"] == "applied", 60)
        assert can(reader, weights)
        wait_for(lambda: not can(stranger, weights))


SPANK_HEADERS = [
    '--project-tag="a b,c=d" --fast-network',
    "--project-tag x --gpu-report",
    "--gpu-report=full --proj=short",
]


@pytest.mark.parametrize("header", SPANK_HEADERS)
def test_the_sites_plugin_gets_the_same_options_either_way(site, header):
    person = site.imported("kim.lee")
    script = f"#!/bin/bash\n#SBATCH {header}\nsrun true\nenv | grep SPANK | sort\n"
    jobs = [person.api.post("/jobs", 201, script=script)["id"], person.run("sbatch", "--parsable", stdin=script)]
    wait_for(lambda: not person.run("squeue", "-h", "--jobs", ",".join(jobs)))
    ours, theirs = (person.run("cat", f"slurm-{job}.out") for job in jobs)
    assert ours == theirs and ours.startswith("sample-site: ")


def test_an_option_of_a_plugin_that_the_site_lacks_is_refused_as_sbatch_refuses_it(site):
    person = site.imported("kim.lee")
    for header, words in [("--container-image=ubuntu", "plugin pyxis"), ("--fast-network=1", "takes no value")]:
        script = f"#!/bin/bash\n#SBATCH {header}\ntrue\n"
        assert words in person.api.post("/jobs", 422, script=script)["error"]["message"]
        assert person.run("sbatch", stdin=script, check=False).returncode


def test_pyxis_needs_no_setting_where_sbatch_has_it(site):
    """A plugin with Pyxis's name and one of its options stands in for it."""
    source = (PROJECT / "sandbox/inside/university/plugin.c").read_text()
    source = (
        source.replace("sample-site", "pyxis")
        .replace("project-tag", "container-image")
        .replace('"fast-', '"other-')
        .replace('"gpu-', '"other-')
    )
    site.run("gcc", "-shared", "-fPIC", "-o", "/opt/slurm/lib/pyxis.so", "-xc", "-", stdin=source)
    site.run("sh", "-c", "echo required /opt/slurm/lib/pyxis.so >>/opt/slurm/etc/plugstack.conf")
    try:
        person = site.imported("kim.lee")
        job = person.api.submit("true", '--container-image="nvcr.io#nvidia/pytorch:24.12-py3"')
        await_log(person, job, "pyxis: container-image=[nvcr.io#nvidia/pytorch:24.12-py3]")
    finally:
        site.run("sed", "-i", "/pyxis/d", "/opt/slurm/etc/plugstack.conf")


def test_the_sites_filter_is_heard(site):
    person = site.imported("kim")
    assert (
        "for research"
        in person.api.post("/jobs", 422, script="#!/bin/sh\n#SBATCH -J mining\ntrue\n")["error"]["message"]
    )


def test_the_forms_offer_what_this_person_may_use(site, open_page):
    def offered(page, label):
        return page.get_by_label(label, exact=True).locator("option:not([value=''])").all_inner_texts()

    person = site.imported("zoë")
    person.api.get("/jobs/limits")
    page = open_page(person)
    for path in "/apps/new?kind=jupyter", "/jobs/form":
        page.goto(path)
        assert [offered(page, label) for label in ("Partition", "QOS", "Reservation")] == [
            ["compute", "smith"],
            ["debug", "normal"],
            ["deadline"],
        ]
    page.get_by_label("Commands").fill("echo $SLURM_JOB_QOS $SLURM_JOB_PARTITION")
    page.get_by_label("Time limit").fill("10:00")
    page.get_by_label("QOS").select_option("debug")
    page.get_by_label("Partition").select_option("smith")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Submit").first.click()
    page.get_by_text("debug smith").wait_for()

    page = open_page(site.people["carol"])
    page.goto("/jobs/form")
    assert offered(page, "Partition") == ["compute", "interactive", "small", "cloud"]
    assert not page.get_by_label("QOS").count() and not page.get_by_label("Reservation").count()


def test_a_page_lists_my_accounts_and_qos_with_their_limits(site):
    wait_for(lambda: len(site.imported("kim.lee").api.get("/jobs/limits")["associations"]) == 3)
    limits = site.imported("kim.lee").api.get("/jobs/limits")
    shared = "24 GPUs for all of physics, together"
    assert [
        (each["account"], each["partition"], sorted(each["qos"]), [limit["text"] for limit in each["limits"]])
        for each in limits["associations"]
    ] == [
        ("nsf2031", None, ["high", "normal"], ["7 running jobs for you", shared]),
        ("nsf.2040", "compute", ["debug", "normal"], [shared]),
        ("nsf.2040", "smith", ["debug", "normal"], [shared]),
    ]
    assert {each["name"]: [limit["text"] for limit in each["limits"]] for each in limits["qos"]} == {
        "normal": [],
        "high": ["4 GPUs for you", "12 h for each job"],
        "debug": ["2 running jobs for you", "30 min for each job"],
    }


@pytest.mark.parametrize(("gres", "counts"), [("gpu:1g.10gb:2", (2, 0)), ("shard:2", (0, 2))])
def test_a_job_runs_on_mig_and_on_shards(site, gres, counts):
    person = site.imported("kim")
    job = person.api.submit("echo got $CUDA_VISIBLE_DEVICES", "--partition=small", f"--gres={gres}")
    ended = person.api.await_state(f"/jobs/{job}", "COMPLETED")
    assert (ended["gpus"], ended["shards"]) == counts
    assert re.fullmatch(r"got \d(,\d)?\n", person.api.get(f"/jobs/{job}/log")["text"])


def test_a_job_that_powers_a_node_up_says_so_and_then_runs(site):
    person = site.imported("kim")
    site.run("touch", "/cluster/run/booting")
    sent = person.api.post("/jobs", 201, script="#!/bin/sh\n#SBATCH -p cloud\necho $SLURMD_NODENAME\n")
    page = f"/jobs/{sent['id']}"
    assert sent["warnings"] == ["Slurm says: Cloud nodes are billed by the minute."]
    wait_for(
        lambda: "Waiting for cloud1 to power up" in person.api.get(page)["explanation"],
        what=lambda: person.api.get(page),
    )
    site.run("rm", "/cluster/run/booting")
    person.api.await_state(page, "COMPLETED", timeout=120)
    assert person.api.get(f"{page}/log")["text"] == "cloud1\n"
