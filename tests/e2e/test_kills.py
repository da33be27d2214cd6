"""The portal and the agent are killed at random moments while people change things."""

import collections
import contextlib
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from harness.sandbox import script, unique
from harness.ssh import KeyPair
from harness.waiting import wait_for

ROUNDS, GRANT_BYTES = 200, 1_000_000


class Writer:
    """Each method makes one change, and notes it only once the portal has acknowledged it."""

    def __init__(self, sandbox, folder):
        self.admin, self.person, self.folder = sandbox.admin, sandbox.add_person(), folder
        self.keys, self.revoked, self.jobs, self.users, self.grants, self.comments = {}, [], {}, [], [], []

    def call(self, api, method, path, **body):
        reply = api.request(method, path, json=body)
        if reply.status_code in (429, 503):
            raise requests.ConnectionError(reply.text)
        assert reply.ok, f"{method} {path}: {reply.text}"
        return reply.json()

    def change_keys(self):
        held = self.call(self.person.api, "GET", "/keys")["items"]
        if len(held) > 5:
            key = self.keys.pop(held[-1]["id"], None)
            self.call(self.person.api, "DELETE", f"/keys/{held[-1]['id']}")
            self.revoked += [key] if key else []
        key = KeyPair(self.folder / unique("key")).public
        self.keys[self.call(self.person.api, "POST", "/keys", key=key)["id"]] = key

    def submit(self):
        name = unique("killed")
        self.jobs[name] = self.call(self.person.api, "POST", "/jobs", script=f"#!/bin/sh\n#SBATCH -H -J {name}\n")["id"]

    def add_user(self):
        name = unique("user")
        fields = {"username": name, "full_name": "A Sample", "email": f"{name}@example.org"}
        self.call(self.admin.api, "POST", "/users", group=self.person.group, **fields)
        self.users.append(name)

    def grant(self):
        waiting = self.call(self.person.api, "GET", "/requests?state=pending")["items"]
        fields = {
            "kind": "storage",
            "extra": f"{GRANT_BYTES} B",
            "until": time.strftime("%F", time.gmtime(time.time() + 9e5)),
        }
        request = waiting[0] if waiting else self.call(self.person.api, "POST", "/requests", reason="Sample", **fields)
        comment = unique("comment")
        self.call(self.person.api, "POST", f"/requests/{request['id']}/comments", comment=comment)
        self.comments.append(comment)
        self.call(self.admin.api, "POST", f"/requests/{request['id']}/approve")
        self.grants.append(request["id"])

    def work(self, seed, is_over):
        choose = random.Random(seed).choices
        while not is_over.is_set():
            try:
                choose([self.change_keys, self.submit, self.add_user, self.grant], [6, 4, 1, 3])[0]()
            except requests.RequestException:
                is_over.wait(0.05)


def check(sandbox, writer):
    person = writer.person
    published = sandbox.run("cat", f"/data/.keys/{person.name}")
    assert writer.keys and all(key.split()[1] in published for key in writer.keys.values())
    assert writer.revoked and not any(key.split()[1] in published for key in writer.revoked)

    queue = [line.split() for line in sandbox.run("squeue", "-hu", person.name, "-o", "%j %i").splitlines()]
    assert writer.jobs and writer.jobs.items() <= dict(queue).items() and len(dict(queue)) == len(queue)

    users = collections.Counter(line.split(":")[0] for line in sandbox.run("getent", "passwd").splitlines())
    members = sandbox.run("sacctmgr", "-nP", "show", "assoc", f"account={person.group}", "format=user").split()
    assert writer.users
    for name in writer.users:
        assert (sandbox.admin.api.get(f"/users/{name}")["state"], users[name], members.count(name)) == ("active", 1, 1)

    said = collections.Counter(text for (text,) in sandbox.sql("SELECT text FROM comment"))
    assert {said[comment] for comment in writer.comments} == {1}
    applied = sandbox.sql(
        "SELECT request.id FROM request JOIN person ON person.id = person_id"
        " WHERE username = ? AND kind = 'storage' AND request.state = 'applied'",
        person.name,
    )
    home = person.api.get("/storage")["items"][0]
    assert writer.grants and set(writer.grants) <= {each for (each,) in applied}
    assert home["limit_bytes"] == home["base_bytes"] + GRANT_BYTES * len(applied) and not home["is_drifted"]


@pytest.mark.slow
def test_every_acknowledged_change_survives_200_kills_and_takes_effect_once(sandbox, tmp_path):
    writers, is_over, chance = [Writer(sandbox, tmp_path) for _ in range(2)], threading.Event(), random.Random(1)
    with ThreadPoolExecutor() as pool:
        working = [pool.submit(writer.work, seed, is_over) for seed, writer in enumerate(writers)]
        try:
            for _ in range(ROUNDS):
                service = chance.choice(["portal", "agent"])
                if any(each.done() for each in working):
                    break
                time.sleep(chance.uniform(0, 0.8))  # the random moment
                script("kill", service)
                script("start", service)
        finally:
            is_over.set()
    for each in working:
        each.result()

    def is_settled():
        """A task that met a dead agent rests for longer each time."""
        tasks = sandbox.admin.api.get("/tasks")["items"]
        assert not [task for task in tasks if task["state"] == "failed"]
        for task in tasks:
            with contextlib.suppress(AssertionError):  # it has just finished
                if task["cause"]:
                    sandbox.admin.api.post(f"/tasks/{task['id']}/retry")
        return not tasks

    wait_for(is_settled, 180, lambda: sandbox.admin.api.get("/tasks"))
    for writer in writers:
        check(sandbox, writer)
        print({name: len(value) for name, value in vars(writer).items() if isinstance(value, list | dict)})
        sandbox.run("scancel", "-u", writer.person.name)
    assert sandbox.sql("PRAGMA integrity_check") == [("ok",)] and not sandbox.sql("PRAGMA foreign_key_check")
