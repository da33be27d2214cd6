"""The portal, the agent and restores are killed at random moments while people change things."""

import collections
import contextlib
import os
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from harness.sandbox import script
from harness.waiting import wait_for
from harness.writer import GRANT_BYTES, Writer

ROUNDS = int(os.environ.get("GATEHOUSE_KILLS", "1000"))
SHIFT_ROUNDS = 100  # after so many, new people take over: the portal limits each one's requests in an hour
RESTORE_ROUNDS = 20
WEIGHTS = {
    "change_keys": 6,
    "submit": 4,
    "upload": 4,
    "grant": 2,
    "reserve": 2,
    "give_back": 1,
    "add_user": 1,
    "serve": 1,
}
UNSEEN = "The app's job has not been seen in Slurm's queue yet."
CONTROL = "/opt/gatehouse/sandbox/service"


def work(writer, seed, is_over):
    choose = random.Random(seed).choices
    while not is_over.is_set():
        try:
            getattr(writer, *choose(list(WEIGHTS), WEIGHTS.values()))()
        except requests.RequestException:
            is_over.wait(0.05)


class Killer:
    def __init__(self, sandbox):
        self.sandbox, self.chance, self.restore_seconds = sandbox, random.Random(1), 1.0
        self.counts = collections.Counter()

    def restore(self, seconds):
        """Whether it finished within that time. If not, it was killed."""
        command = ["timeout", "--foreground", "--preserve-status", "-sKILL", f"{seconds:.4f}", "gatehouse", "restore"]
        done = self.sandbox.run(*command, "/root/kills.db", check=False)
        assert done.returncode in (0, 128 + 9), done.stderr
        self.counts["killed restores" if done.returncode else "whole restores"] += 1
        return not done.returncode

    def kill_and_restore(self, is_cut_short):
        """The backup is of what the kill left, with its tasks half done, so a restore has nothing to lose."""
        script("kill", "portal")
        try:
            self.sandbox.run("gatehouse", "backup", "/root/kills.db")
            while self.restore(seconds := self.chance.uniform(0.1, 1) * self.restore_seconds):
                self.restore_seconds = seconds
            if not is_cut_short:
                started = time.monotonic()
                assert self.restore(60)
                self.restore_seconds = time.monotonic() - started
                assert not list((self.sandbox.folder / "gatehouse").glob("*draft*"))
        finally:
            script("start", "portal")

    def strike(self, number):
        time.sleep(self.chance.uniform(0, 0.6))  # the random moment
        if number % RESTORE_ROUNDS == RESTORE_ROUNDS // 2:
            self.kill_and_restore(is_cut_short=number // RESTORE_ROUNDS % 2)
        else:
            service = self.chance.choice(["portal", "agent"])
            self.sandbox.run("sh", "-c", f"{CONTROL} kill {service} && {CONTROL} start {service}")
        self.counts["rounds"] += 1


def hurry_tasks(sandbox):
    """Gives their causes. One that met a dead agent rests for longer each time, and a restore stops a new account's."""
    tasks = sandbox.admin.api.get("/tasks")["items"]
    assert not [task for task in tasks if task["state"] == "failed" and task["cause"] != "A restore stopped this."]
    for task in tasks:
        with contextlib.suppress(AssertionError):  # it has just finished
            if task["cause"]:
                sandbox.admin.api.post(f"/tasks/{task['id']}/retry")
    return {task["cause"] for task in tasks}


def settle(sandbox):
    """The portal looks for a quarter of an hour for the job of a service that it may not have sent."""
    sandbox.await_cluster()
    wait_for(lambda: hurry_tasks(sandbox) <= {UNSEEN}, 180, lambda: sandbox.admin.api.get("/tasks"))


def queue_of(sandbox, person):
    """The id of each name. No two jobs have the same."""
    lines = sandbox.run("squeue", "-hu", person.name, "-t", "PENDING,RUNNING", "-o", "%j %i").splitlines()
    queue = dict(map(str.split, lines))
    assert len(queue) == len(lines)
    return queue


def check_keys_and_jobs(sandbox, writer):
    published = sandbox.run("cat", f"/data/.keys/{writer.person.name}")
    assert all(key.split()[1] in published for key in writer.keys.values())
    assert not any(key.split()[1] in published for key in writer.revoked)
    assert writer.jobs.items() <= queue_of(sandbox, writer.person).items()


def check_users(sandbox, writer):
    users = collections.Counter(line.split(":")[0] for line in sandbox.run("getent", "passwd").splitlines())
    members = sandbox.run("sacctmgr", "-nP", "show", "assoc", f"account={writer.person.group}", "format=user").split()
    for name in writer.users:
        assert (sandbox.admin.api.get(f"/users/{name}")["state"], users[name], members.count(name)) == ("active", 1, 1)


def check_grants(sandbox, writer):
    said = collections.Counter(text for (text,) in sandbox.sql("SELECT text FROM comment"))
    assert all(said[comment] == 1 for comment in writer.comments)
    applied = sandbox.sql(
        "SELECT request.id FROM request JOIN person ON person.id = person_id"
        " WHERE username = ? AND kind = 'storage' AND request.state = 'applied'",
        writer.person.name,
    )
    home = writer.person.api.get("/storage")["items"][0]
    assert set(writer.grants) <= {each for (each,) in applied}
    assert home["limit_bytes"] == home["base_bytes"] + GRANT_BYTES * len(applied) and not home["is_drifted"]


def check_uploads(sandbox, writer):
    if writer.sending:
        writer.upload()
    listed = writer.person.run("find", ".", "-path", "./uploads/file*", "-exec", "sha256sum", "{}", "+").splitlines()
    assert {name.removeprefix("./"): digest for digest, name in map(str.split, listed)} == writer.files


def reservations_of(sandbox, person):
    """The start of each name."""
    pattern = rf"^ReservationName=(\S+) StartTime=(\S+) .* Accounts={person.group} "
    return dict(re.findall(pattern, sandbox.run("scontrol", "-o", "show", "reservations"), re.M))


def check_reservations(sandbox, writer):
    held = reservations_of(sandbox, writer.person)
    assert writer.reserved.items() <= held.items() and len(set(held.values())) == len(held)
    assert not held.keys() & writer.given_back
    assert held.keys() <= {name for (name,) in sandbox.sql("SELECT name FROM own_reservation")}


def check_services(sandbox, writer):
    def jobs_of_services():
        hurry_tasks(sandbox)
        queue = queue_of(sandbox, writer.person)
        apps = sandbox.sql("SELECT service_id, label FROM app")
        return collections.Counter(service for service, label in apps if label in queue)

    wait_for(lambda: not jobs_of_services().keys() & writer.stopped, what=jobs_of_services)
    jobs = jobs_of_services()
    assert writer.services <= jobs.keys() and set(jobs.values()) <= {1}


def clear_away(sandbox, person):
    for service in person.api.get("/services")["items"]:
        person.api.delete(f"/services/{service['id']}")
    sandbox.run("scancel", "--quiet", "-u", person.name)
    names = reservations_of(sandbox, person)
    sandbox.run("xargs", "-rn1", "scontrol", "delete", stdin=" ".join(f"ReservationName={name}" for name in names))
    person.run("rm", "-rf", "uploads")


def run_shift(sandbox, killer, writers, rounds):
    is_over = threading.Event()
    with ThreadPoolExecutor() as pool:
        working = [pool.submit(work, writer, rounds[0] + n, is_over) for n, writer in enumerate(writers)]
        try:
            for number in rounds:
                if any(each.done() for each in working):
                    break
                killer.strike(number)
        finally:
            is_over.set()
    for each in working:
        each.result()
    settle(sandbox)


@pytest.mark.slow
def test_every_acknowledged_change_survives_1000_kills_and_takes_effect_once(sandbox, tmp_path):
    killer, acknowledged = Killer(sandbox), collections.Counter()
    for first in range(0, ROUNDS, SHIFT_ROUNDS):
        writers = [Writer(sandbox, tmp_path) for _ in range(2)]
        run_shift(sandbox, killer, writers, range(ROUNDS)[first : first + SHIFT_ROUNDS])
        for writer in writers:
            for check in (
                check_keys_and_jobs,
                check_users,
                check_grants,
                check_uploads,
                check_reservations,
                check_services,
            ):
                check(sandbox, writer)
            acknowledged.update(
                {name: len(each) for name, each in vars(writer).items() if isinstance(each, list | dict | set)}
            )
            clear_away(sandbox, writer.person)
        print(time.strftime("%T"), dict(killer.counts), dict(acknowledged))
        assert sandbox.sql("PRAGMA integrity_check") == [("ok",)] and not sandbox.sql("PRAGMA foreign_key_check")
    assert all(acknowledged.values()), "some kind of change was never made"
    sandbox.move_clock(16 * 60)
    wait_for(lambda: not hurry_tasks(sandbox), 60, lambda: sandbox.admin.api.get("/tasks"))
