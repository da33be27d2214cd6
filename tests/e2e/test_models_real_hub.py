"""A real model from the real Hub, and `gatehouse doctor`."""

from harness.hub import CACHE
from harness.services import configured
from harness.waiting import wait_for

REPO = "sentence-transformers/all-MiniLM-L6-v2"


def test_an_approved_model_loads_offline_in_the_job_of_another_user(sandbox, admin, alice, person):
    asked = alice.api.post("/requests", 201, kind="model", repo=f"https://huggingface.co/{REPO}", reason="Search")
    assert asked["state"] == "pending" and not alice.api.get("/models", q=REPO)["items"]
    admin.api.post(f"/requests/{asked['id']}/approve")
    assert alice.api.await_state(f"/requests/{asked['id']}", "applied", "failed", timeout=300)["state"] == "applied"
    sandbox.mail.await_one(alice.email, f"{REPO} is ready")
    [entry] = person.api.get("/models", q="minilm")["items"]
    assert (entry["repo"], entry["licence"], entry["last_used_at"]) == (REPO, "apache-2.0", None)
    assert entry["size_bytes"] == asked["details"]["size_bytes"] > 90_000_000
    assert REPO in person.api.post("/requests", 409, kind="model", repo=REPO.lower(), reason="Too")["error"]["message"]

    program = entry["snippets"]["python"] + "print(path, len(open(path + '/model.safetensors', 'rb').read()))"
    job = person.api.submit(f"HF_HUB_OFFLINE=1 python3 - <<'END'\n{program}\nEND")
    ended = person.api.await_state(f"/jobs/{job}", "COMPLETED", "FAILED", timeout=60)
    log = person.api.get(f"/jobs/{job}/log")["text"]
    assert ended["state"] == "COMPLETED" and log.split()[0] == entry["path"] and int(log.split()[1]) > 90_000_000, log
    assert not person.run("find", ".", "-size", "+100k", "-o", "-name", "models--*")

    admin.api.post("/models/scan")
    assert person.api.get(f"/models/{entry['id']}")["last_used_at"]
    assert REPO in person.run("hf", "cache", "ls", "--cache-dir", CACHE, "--json")
    assert "All checksums match" in person.run("hf", "cache", "verify", REPO, "--cache-dir", CACHE)
    admin.api.delete(f"/models/{entry['id']}")
    wait_for(lambda: "MiniLM" not in sandbox.run("ls", CACHE))


def test_doctor_says_how_to_mend_a_missing_client_and_a_stopped_agent(sandbox):
    assert "FAILED" not in sandbox.run("gatehouse", "doctor")
    with configured(sandbox, "agent", lambda text: text + "[models]\nclient = /opt/no-client/hf\n"):
        done = sandbox.run("gatehouse", "doctor", check=False)
        assert done.returncode == 1 and "scripts/install-hf-client" in done.stdout
    with sandbox.without("agent"):
        done = sandbox.run("gatehouse", "doctor", check=False)
        assert done.returncode == 1 and "Start gatehouse-agent" in done.stdout


def test_a_site_without_a_cache_says_so_and_is_well(sandbox, admin, alice):
    with configured(sandbox, "agent", lambda text: text.replace(f"cache = {CACHE}\n", "")):
        admin.api.post("/models/scan")
        assert "no shared model cache" in alice.visitor().get("/models").text
        assert (
            "no model cache"
            in alice.api.post("/requests", 409, kind="model", repo=REPO, reason="A")["error"]["message"]
        )
        assert "FAILED" not in sandbox.run("gatehouse", "doctor")
    admin.api.post("/models/scan")
