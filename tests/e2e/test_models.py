"""The model cache, with the real client against a stand-in Hub."""

import pytest
from harness.agent import call_agent, refusal
from harness.hub import CACHE, TOKEN, WEIGHTS, stand_in_hub
from harness.sandbox import PROJECT, script
from harness.services import configured
from harness.waiting import wait_for

DAY = 86400
LARGE = 16_000_000  # the client writes in chunks of 10 MiB


@pytest.fixture(scope="module")
def running_hub(running_sandbox):
    with stand_in_hub(running_sandbox) as hub:
        yield hub


@pytest.fixture
def hub(running_hub, sandbox, admin):
    yield running_hub
    running_hub.is_limiting = False
    for download in admin.api.get("/models/downloads")["items"]:
        admin.api.post(f"/models/downloads/{download['id']}/cancel")
    sandbox.settle()
    sandbox.move_clock(0)
    sandbox.run("sh", "-c", f"rm -rf {CACHE}/*")
    admin.api.post("/models/scan")


def ask(person, name, status=201, **fields):
    return person.api.post("/requests", status, kind="model", repo=name, reason="Sample work", **fields)


def start(person, repo, **fields):
    request = f"/requests/{ask(person, repo.name, type=repo.type, **fields)['id']}"
    person.sandbox.admin.api.post(f"{request}/approve")
    return request


def entry_of(person, repo):
    return next(iter(person.api.get("/models", q=repo.name)["items"]), None)


def cache(person, repo, **fields):
    person.api.await_state(start(person, repo, **fields), "applied")
    return entry_of(person, repo)


def download_of(person):
    [download] = person.api.get("/models/downloads")["items"]
    return download


def can_read(person, entry):
    done = person.run("head", "-c1", f"{entry['path']}/{WEIGHTS}", check=False)
    assert done.returncode == 0 or "Permission denied" in done.stderr, done.stderr
    return done.returncode == 0


def run_snippet(person, entry, hub):
    program = entry["snippets"]["python"] + "import os; print(*sorted(os.listdir(path)))"
    return person.run("env", f"HF_ENDPOINT={hub.url}", "python3", "-c", program).split()


def adopt(sandbox, hub, repo, *files):
    sandbox.run("env", f"HF_ENDPOINT={hub.url}", "hf", "download", repo.name, *files, "--cache-dir", CACHE)
    sandbox.run("chown", "-R", "gatehouse-models:", CACHE)
    sandbox.admin.api.post("/models/scan")


def bytes_on_disk(sandbox):
    return int(sandbox.run("df", "-B1", "--output=used", CACHE).split()[1])


def test_bad_names_are_refused_by_the_portal_and_by_the_agent(sandbox, hub, alice):
    for name in ["a/b/c", "x/../y", "--help", "lab/x--y", "lab/x..y"]:
        assert ask(alice, name, 422)["error"]["field"] == "repo"
        assert "OWNER/NAME" in refusal(sandbox, "models.remove", type="model", repo=name)


def test_what_the_hub_lacks_or_withholds_is_said_at_once(hub, alice):
    repo = hub.add()
    assert "does not exist" in ask(alice, "sample-lab/nothing", 422)["error"]["message"]
    assert ask(alice, repo.name, 422, revision="v9")["error"]["field"] == "revision"
    hub.is_limiting = True
    assert "rate-limiting" in ask(alice, repo.name, 503)["error"]["message"]


def test_a_second_asker_joins_and_both_are_told(sandbox, hub, admin, alice, carol, open_page):
    repo = hub.add({WEIGHTS: b"w" * 1000, "pytorch_model.bin": b"p" * 5000, "extra.pkl": b"k", "modeling.py": b"#"})
    page = open_page(alice)
    page.goto("/models/new")
    page.get_by_label("Name or address").fill(repo.name.lower())
    page.get_by_label("What it is for").fill("Sample work")
    page.get_by_role("button", name="Send the request").click()
    page.get_by_text(f"Cache the model {repo.name}").wait_for()
    assert "You have joined" in ask(carol, f"https://huggingface.co/{repo.name}/tree/main", 409)["error"]["message"]
    assert "fewer of its formats" in ask(admin, repo.name, 409, all_formats=True)["error"]["message"]
    request = f"/requests/{download_of(carol)['id']}"
    seen = admin.visitor().get(request).text
    assert all(words in seen for words in ["pickle files", "remote code", "free on the disk", "Skips 5"])

    admin.api.post(f"{request}/approve")
    for person in (alice, carol):
        sandbox.mail.await_one(person.email, f"{repo.name} is ready")
    assert run_snippet(carol, entry_of(carol, repo), hub) == ["extra.pkl", WEIGHTS, "modeling.py"]
    assert sandbox.run("stat", "-c", "%s %U", f"{repo.folder}/refs/main") == "40 gatehouse-models"
    for spelling in [repo.name.upper(), f"{repo.name}/"]:
        assert ask(carol, spelling, 409)["error"]["message"] == f"{repo.name} is already cached."


def test_those_who_joined_hear_of_a_rejection(sandbox, hub, admin, alice, carol):
    repo = hub.add()
    request = ask(alice, repo.name)["id"]
    ask(carol, repo.name, 409)
    admin.api.post(f"/requests/{request}/reject")
    sandbox.mail.await_one(carol.email, f"{repo.name} will not be cached")


def test_asking_for_main_does_not_join_a_request_for_an_older_commit(hub, alice, carol):
    repo = hub.add()
    ask(alice, repo.name, revision=repo.main)
    repo.commit(repo.files)
    assert "Another revision" in ask(carol, repo.name, 409)["error"]["message"]


def test_policy_approves_only_what_is_small_public_and_ungated(sandbox, hub, admin, alice, carol):
    private = hub.add(private=True)
    with configured(sandbox, "portal", lambda text: text + "[models]\napprove_under = 1 MB\nbudget = 2 MB\n"):
        small = hub.add()
        alice.api.await_state(f"/requests/{ask(alice, small.name)['id']}", "applied")
        path = f"/models/{entry_of(alice, small)['id']}"
        admin.api.post(f"{path}/restrict")
        admin.api.delete(path)
        sandbox.settle()
        assert ask(alice, small.name)["state"] == ask(alice, hub.add(gated=None).name)["state"] == "pending"
        assert ask(alice, hub.add(gated="auto").name, accept_licence=True)["state"] == "pending"
        large, hidden = ask(alice, hub.add(size=3_000_000).name), ask(alice, private.name)
        assert large["state"] == hidden["state"] == "pending"
        for request in (large, hidden):
            admin.api.post(f"/requests/{request['id']}/approve")
        assert "budget" in admin.api.await_state(f"/requests/{large['id']}", "failed")["steps"][0]["cause"]
        alice.api.await_state(f"/requests/{hidden['id']}", "applied")
    entry = entry_of(alice, private)
    assert can_read(alice, entry) and not can_read(carol, entry) and not entry_of(carol, private)
    carol.api.get(f"/models/{entry['id']}", 404)
    again = ask(carol, private.name)
    page = f"/requests/{again['id']}"
    assert private.main not in str(again) + carol.visitor().get(page).text and "size_bytes" not in again["details"]
    assert download_of(carol)["size_bytes"] is None and private.main in admin.visitor().get(page).text


def test_a_gated_model_is_readable_only_after_acceptance_and_leave(sandbox, hub, admin, alice, bob, carol):
    repo = hub.add(gated="manual")
    assert ask(alice, repo.name, 422)["error"]["field"] == "accept_licence"
    request = f"/requests/{ask(alice, repo.name, accept_licence=True)['id']}"
    ask(carol, repo.name, 409, accept_licence=True)
    admin.api.post(f"{request}/approve")
    sandbox.mail.await_one(admin.email, f"Readers are waiting for {repo.name}")
    sandbox.mail.await_one(carol.email, f"{repo.name} is cached, for those who are let in")
    entry = entry_of(alice, repo)
    path = f"/models/{entry['id']}"
    assert can_read(alice, entry) and not can_read(bob, entry)
    assert repo.name in bob.run("hf", "cache", "ls", "--cache-dir", CACHE, "--json")
    assert "has not accepted" in admin.api.post(f"{path}/readers", 422, user="bob")["error"]["message"]
    bob.api.post(f"{path}/accept")
    sandbox.mail.await_one(admin.email, f"bob asks to read {repo.name}")
    assert not can_read(bob, entry)
    admin.api.post(f"{path}/readers", user="bob")
    wait_for(lambda: can_read(bob, entry))
    admin.api.post("/users/bob/suspend")
    try:
        wait_for(lambda: not can_read(bob, entry))
        assert can_read(alice, entry)
    finally:
        admin.api.post("/users/bob/resume")
    wait_for(lambda: can_read(bob, entry))
    admin.api.delete(f"{path}/readers/bob")
    wait_for(lambda: not can_read(bob, entry))


@pytest.mark.parametrize(
    ("fault", "state", "words"),
    [
        ("gated", "failed", "has not been let in"),
        ("missing", "failed", "no longer has it"),
        ("limited", "approved", "rate-limiting"),
        ("cut", "approved", "cut off"),
        ("damaged", "approved", "damaged"),
    ],
)
def test_a_failing_download_says_why_lists_nothing_and_can_be_retried(sandbox, hub, admin, alice, fault, state, words):
    repo = hub.add(fault=fault)
    request = start(alice, repo)
    assert words in wait_for(lambda: download_of(alice)["cause"], 60)
    alice.api.await_state(request, state)
    admin.api.post("/models/scan")
    assert not entry_of(alice, repo) and not sandbox.run("ls", CACHE)
    repo.fault = None
    admin.api.post(f"{request}/retry")
    alice.api.await_state(request, "applied")
    assert entry_of(alice, repo)["size_bytes"] == 100_002


def test_a_full_disk_fails_the_download_before_or_during_it(sandbox, hub, admin, alice, bob):
    too_large = start(bob, hub.add(size=70_000_000))
    assert "disk is too full" in admin.api.await_state(too_large, "failed")["steps"][0]["cause"]
    admin.api.post(f"{too_large}/reject")

    repo = hub.add(size=LARGE, fault="held")
    request = start(alice, repo)
    wait_for(lambda: download_of(alice)["done_bytes"] and WEIGHTS in repo.fetched)
    sandbox.run("sh", "-c", f"cat /dev/zero >{CACHE}/filler", check=False)
    repo.release.set()
    assert "disk filled up" in admin.api.await_state(request, "failed")["steps"][0]["cause"]
    assert not entry_of(alice, repo) and sandbox.run("ls", CACHE) == "filler"


def test_killing_the_portal_and_the_download_ends_in_a_whole_entry(sandbox, hub, alice):
    repo = hub.add(size=LARGE, fault="held")
    request = start(alice, repo)
    wait_for(lambda: 1000 < (download_of(alice)["done_bytes"] or 0) < LARGE)
    processes = sandbox.run("ps", "-ww", "-u", "gatehouse-models", "-o", "pid=,args=")
    assert "hf download" in processes and TOKEN not in processes and not entry_of(alice, repo)
    script("kill", "portal")
    client = next(line.split()[0] for line in processes.splitlines() if "hf download" in line)
    sandbox.run("kill", "-KILL", sandbox.run("ps", "-o", "ppid=", "-p", client))
    repo.release.set()
    script("start", "portal")
    alice.api.await_state(request, "applied")
    assert entry_of(alice, repo)["size_bytes"] == LARGE + 2 and repo.fetched.count("config.json") == 1
    alice.run(
        "env",
        f"HF_ENDPOINT={hub.url}",
        "hf",
        "cache",
        "verify",
        repo.name,
        "--cache-dir",
        CACHE,
        "--fail-on-missing-files",
    )
    assert all(TOKEN not in (sandbox.folder / f"log/{name}.log").read_text() for name in ("portal", "agent"))


def test_cancel_stops_the_client_and_frees_its_bytes(sandbox, hub, alice, carol):
    request = start(alice, hub.add(size=LARGE, fault="held"))
    wait_for(lambda: (download_of(alice)["done_bytes"] or 0) > 1000)
    cancel = f"/models/downloads/{download_of(alice)['id']}/cancel"
    carol.api.post(cancel, 404)
    alice.api.post(cancel)
    wait_for(lambda: bytes_on_disk(sandbox) < 1_000_000)
    assert "hf download" not in sandbox.run("ps", "-ewwo", "args")
    assert alice.api.get(request)["state"] == "withdrawn"


def test_update_fetches_what_changed_and_the_old_snippet_still_works(hub, admin, alice, bob):
    repo = hub.add(size=40_000_000)  # the disk has no room for it twice
    old = cache(alice, repo)
    repo.commit(repo.files | {"README.md": b"New"})
    admin.api.post("/models/scan")
    wait_for(lambda: entry_of(bob, repo)["has_update"])
    update = admin.api.post(f"/models/{old['id']}/update", 201)
    admin.api.await_state(f"/requests/{update['id']}", "applied")
    new = entry_of(bob, repo)
    assert (new["revision"], new["has_update"], new["last_used_at"]) == (repo.main, False, None)
    assert repo.fetched.count(WEIGHTS) == 1
    assert "README.md" in run_snippet(bob, new, hub) and run_snippet(bob, old, hub) == ["config.json", WEIGHTS]


def test_an_existing_cache_and_plain_folders_are_listed_as_they_are(sandbox, hub, admin, alice, bob):
    adopted = hub.add()
    sandbox.run("env", f"HF_ENDPOINT={hub.url}", "hf", "download", adopted.name, "--cache-dir", CACHE)
    sandbox.run("sh", "-c", "mkdir /data/datasets/sample-texts && echo text >/data/datasets/sample-texts/a.txt")
    admin.api.post("/models/scan")
    assert run_snippet(bob, entry_of(bob, adopted), hub) == ["config.json", WEIGHTS]
    wait_for(lambda: entry_of(bob, adopted)["licence"] == "mit")
    [plain] = bob.api.get("/models", q="texts sample", type="dataset")["items"]
    assert (plain["path"], plain["size_bytes"]) == ("/data/datasets/sample-texts", 5)
    admin.api.delete(f"/models/{plain['id']}", 409)
    sandbox.run("rm", "-r", plain["path"])
    assert run_snippet(bob, cache(alice, hub.add({"train.csv": b"a,b"}, type="dataset")), hub) == ["train.csv"]


def test_an_adopted_gated_entry_can_be_restricted_and_removed(sandbox, hub, admin, bob):
    repo = hub.add(gated="auto")
    sandbox.run("env", f"HF_ENDPOINT={hub.url}", "hf", "download", repo.name, "--cache-dir", CACHE)
    sandbox.run("sh", "-c", f"mkdir -p {CACHE}/blobs/00 && chown -R gatehouse-models: {CACHE}")
    admin.api.post("/models/scan")
    entry = wait_for(lambda: (now := entry_of(bob, repo))["is_gated"] and now)
    assert can_read(bob, entry) and "Restrict it to enforce" in admin.visitor().get(f"/models/{entry['id']}").text
    admin.api.post(f"/models/{entry['id']}/restrict")
    wait_for(lambda: not can_read(bob, entry))
    admin.api.delete(f"/models/{entry['id']}")
    sandbox.settle()
    assert "models--" not in sandbox.run("ls", CACHE)


def test_a_cached_model_is_linked_and_whoever_asked_hears_of_its_removal(sandbox, hub, admin, alice, carol):
    entry = cache(alice, repo := hub.add())
    refusal = carol.visitor().post("/models/new", repo=repo.name, reason="Sample")
    assert refusal.status_code == 409 and "See how to load it" in refusal.text
    admin.api.delete(f"/models/{entry['id']}")
    sandbox.mail.await_one(alice.email, f"{repo.name} is being removed")


def test_a_partial_snapshot_is_completed_and_an_abandoned_one_stays_out(sandbox, hub, alice):
    repo = hub.add()
    adopt(sandbox, hub, repo, "config.json")
    assert run_snippet(alice, cache(alice, repo), hub) == ["config.json", WEIGHTS]

    repo = hub.add()
    name = repo.folder.removeprefix(f"{CACHE}/")
    leftovers = f"mkdir -p blobs snapshots/{'a' * 40} && echo old >blobs/old"
    staged = f"{CACHE}/.locks/gatehouse/{name}/{name}"
    sandbox.run("sh", "-c", f"mkdir -p {staged} && cd {staged} && {leftovers}", user="gatehouse-models")
    assert cache(alice, repo)["size_bytes"] == 100_002 and sandbox.run("ls", f"{repo.folder}/snapshots") == repo.main


def test_approval_closes_an_adopted_entry_and_a_failure_lets_nobody_in(sandbox, hub, admin, alice):
    repo = hub.add(gated="auto")
    adopt(sandbox, hub, repo)
    repo.commit(repo.files | {WEIGHTS: b"new"})
    repo.fault = "missing"
    request = start(alice, repo, revision=repo.main, accept_licence=True)
    admin.api.await_state(request, "failed")
    admin.api.post(f"{request}/reject")
    sandbox.settle()
    entry = entry_of(alice, repo)
    assert not entry["can_read"] and not can_read(alice, entry)


def test_a_request_that_fails_after_its_download_can_be_rejected(sandbox, hub, admin, alice):
    repo = hub.add(gated="auto")
    shared_blob = f"mkdir -p {repo.folder}/blobs && ln -s ../../blobs/00 {repo.folder}/blobs/shared"
    sandbox.run("sh", "-c", shared_blob, user="gatehouse-models")
    request = start(alice, repo, accept_licence=True)
    assert "shared with other" in admin.api.await_state(request, "failed")["steps"][1]["cause"]
    admin.api.post(f"{request}/reject")
    entry = wait_for(lambda: entry_of(alice, repo))
    assert not entry["can_read"]
    admin.api.delete(f"/models/{entry['id']}")
    sandbox.settle()
    assert not sandbox.run("ls", CACHE)


def test_a_cache_of_many_repositories_is_scanned_whole(sandbox, hub, admin):
    program = f"""
from pathlib import Path
for n in range(1100):
    for name in ("refs/main", "snapshots/{"a" * 40}/byte"):
        path = Path(f"{CACHE}/models--many--m{{n}}/{{name}}")
        path.parent.mkdir(parents=True)
        path.write_text("x")
"""
    sandbox.run("python3", "-c", program)
    admin.api.post("/models/scan")
    assert admin.api.get("/models/upkeep")["cache"]["used_bytes"] == 1100


def test_the_agent_caps_its_downloads(sandbox, hub):
    repos = [hub.add(fault="held") for _ in range(5)]
    replies = [call_agent(sandbox, "models.download", type="model", repo=r.name, revision=r.main) for r in repos]
    for repo in repos:
        call_agent(sandbox, "models.discard", type="model", repo=repo.name)
    assert ["4 downloads at most" in str(reply) for reply in replies] == [False] * 4 + [True]


def test_eviction_removes_only_unused_entries_after_notice(sandbox, hub, admin, alice):
    repos = unused, used, kept, pinned = [hub.add(size=5_000_000) for _ in range(4)]
    for request in [start(alice, repo) for repo in repos]:
        alice.api.await_state(request, "applied")
    admin.api.post(f"/models/{entry_of(alice, pinned)['id']}/pin")
    sandbox.run("touch", "-a", "-d", "+50 days", f"{entry_of(alice, used)['path']}/{WEIGHTS}")
    before = bytes_on_disk(sandbox)

    sandbox.move_clock(61 * DAY)
    for repo in (unused, kept):
        sandbox.mail.await_one(alice.email, f"{repo.name} will be removed")
    preview = admin.api.get("/models/upkeep")["removals"]
    assert [row["repo"] for row in preview if row["noticed_at"]] == [unused.name, kept.name]
    alice.api.post(f"/models/{entry_of(alice, kept)['id']}/keep")
    assert bytes_on_disk(sandbox) == before

    sandbox.move_clock(69 * DAY)
    wait_for(lambda: before - bytes_on_disk(sandbox) >= 5_000_000)
    sandbox.settle()
    assert [bool(entry_of(alice, repo)) for repo in repos] == [False, True, True, True]
    assert len(sandbox.run("ls", CACHE).split()) == 3
    assert cache(alice, unused)


def test_without_access_times_use_is_unknown_and_nothing_is_removed(sandbox, hub, admin, alice):
    repo = hub.add()
    cache(alice, repo)
    sandbox.run("mount", "-o", "remount,bind,noatime", CACHE)
    try:
        for days in (61, 69):
            earlier = admin.api.get("/models/upkeep")["cache"]["scanned_at"]
            sandbox.move_clock(days * DAY)
            wait_for(lambda earlier=earlier: admin.api.get("/models/upkeep")["cache"]["scanned_at"][:10] > earlier[:10])
        assert not admin.api.get("/models/upkeep")["removals"] and not entry_of(alice, repo)["is_use_known"]
        assert "<dd>Unknown</dd>" in alice.visitor().get(f"/models/{entry_of(alice, repo)['id']}").text
        assert not sandbox.mail.to(alice.email, f"{repo.name} will be removed")
    finally:
        sandbox.run("mount", "-o", "remount,bind,atime,relatime", CACHE)


def test_a_token_that_the_hub_refuses_is_named(hub, alice, monkeypatch):
    monkeypatch.setattr(hub, "has_revoked_token", True)
    message = ask(alice, hub.add().name, 503)["error"]["message"]
    assert "refuses the site's token" in message and "/root/hub-token" in message


def test_a_repository_of_over_a_thousand_files_is_counted_whole(hub, alice):
    repo = hub.add({f"part-{number:04}.json": b"%4d" % number for number in range(2345)})
    request = ask(alice, repo.name)
    assert (request["details"]["file_count"], request["details"]["size_bytes"]) == (2345, 4 * 2345)
    alice.api.post(f"/requests/{request['id']}/withdraw")


def test_readers_can_go_by_a_unix_group(sandbox, hub, admin, alice, bob):
    with configured(sandbox, "agent", "[models]\nreaders = group"):
        entry = cache(alice, hub.add(gated="manual"), accept_licence=True)
        path = f"/models/{entry['id']}"
        assert can_read(alice, entry) and not can_read(bob, entry)
        assert "user:alice" not in sandbox.run("getfacl", "-L", f"{entry['path']}/{WEIGHTS}")
        bob.api.post(f"{path}/accept")
        admin.api.post(f"{path}/readers", user="bob")
        wait_for(lambda: can_read(bob, entry))
        assert "until those end" in bob.visitor().get(path).text
        admin.api.delete(f"{path}/readers/bob")
        wait_for(lambda: not can_read(bob, entry))
        sandbox.settle()


def test_a_script_that_sets_hf_home_to_the_cache_works_after_the_sites_profile(sandbox, hub, alice, person):
    shared, own = hub.add(), hub.add()
    cache(alice, shared)
    fetched = len(shared.fetched)
    profile = (PROJECT / "packaging/examples/huggingface.sh").read_text()
    program = "import sys, huggingface_hub as hub; print(open(hub.hf_hub_download(*sys.argv[1:])).read()[:3])"

    def load(repo, before=profile, offline=0):
        script = f'{before}\nexport HF_HOME={CACHE} HF_ENDPOINT={hub.url} HF_HUB_OFFLINE={offline}; python3 -c "$@"'
        return person.run("sh", "-c", script, "sh", program, repo.name, WEIGHTS, check=False)

    assert "Permission denied" in load(shared, before="").stderr
    assert load(shared, offline=1).stdout == load(shared).stdout == load(own).stdout == "www\n"
    shared.commit(shared.files | {"config.json": b"{ }"})
    assert load(shared).stdout == "www\n" and len(shared.fetched) == fetched
