"""Someone who keeps changing things, and keeps a record of what the portal has acknowledged."""

import hashlib
import itertools
import os
from types import SimpleNamespace

import requests

from harness.apps import SERVICE, install_service
from harness.files import PATCH, TUS, creation
from harness.sandbox import unique
from harness.ssh import KeyPair
from harness.storage import DAY, in_seconds

GRANT_BYTES, PIECE_BYTES, PIECES = 1_000_000, 150_000, 2

_hours = itertools.count()


class Writer:
    """Each method makes one change, and notes it only once the portal has acknowledged it. What it was about to take
    away is in doubt until then, and so in neither record. A change that should be tried again raises ConnectionError."""

    def __init__(self, sandbox, folder):
        self.admin, self.person, self.folder = sandbox.admin, sandbox.add_person(), folder
        self.keys, self.revoked, self.jobs, self.users, self.grants, self.comments = {}, [], {}, [], [], []
        self.files, self.reserved, self.given_back, self.services, self.stopped = {}, {}, [], set(), []
        self.sending = None
        install_service(self.person)

    def send(self, api, method, path, busy=(), **options):
        reply = api.request(method, path, **options)
        if reply.status_code in (429, 503, *busy):
            raise requests.ConnectionError(reply.text)
        assert reply.ok, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply

    def call(self, api, method, path, **body):
        return self.send(api, method, path, json=body).json()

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

    def ask(self, kind, **fields):
        """Gives the one of that kind that is still waiting, if there is one."""
        waiting = self.call(self.person.api, "GET", "/requests?state=pending")["items"]
        found = next((each for each in waiting if each["kind"] == kind), None)
        return found or self.call(self.person.api, "POST", "/requests", kind=kind, reason="Sample", **fields)

    def grant(self):
        request = self.ask("storage", extra=f"{GRANT_BYTES} B", until=in_seconds(10 * DAY))
        comment = unique("comment")
        self.call(self.person.api, "POST", f"/requests/{request['id']}/comments", comment=comment)
        self.comments.append(comment)
        self.call(self.admin.api, "POST", f"/requests/{request['id']}/approve")
        self.grants.append(request["id"])

    def reserve(self):
        """Each has an hour of its own, far enough ahead to keep no job waiting."""
        start = 100 * DAY + next(_hours) * 3600
        period = {"from": in_seconds(start), "until": in_seconds(start + 600)}
        request = self.ask("reservation", group=self.person.group, nodes=1, **period)
        details = self.call(self.admin.api, "POST", f"/requests/{request['id']}/approve")["details"]
        self.reserved[details["reservation"]] = details["from"][:19]

    def give_back(self):
        """It keeps the first. The list may still have one that has just ended."""
        held = [each for each in self.call(self.person.api, "GET", "/cluster/reservations")["items"] if each["can_end"]]
        for name in [each["name"] for each in held][1:][-1:]:
            self.reserved.pop(name, None)
            self.send(self.person.api, "DELETE", f"/cluster/reservations/{name}", busy=[404])
            self.given_back.append(name)

    def upload(self):
        """Goes on with the last one, if that was broken off."""
        if not self.sending:
            name, content = unique("uploads/file"), os.urandom(PIECES * PIECE_BYTES)
            begun = self.send(self.person.api, "POST", "/files/uploads", headers=creation(name, len(content)))
            path = begun.headers["Location"].removeprefix("/api/v1")
            self.sending = SimpleNamespace(name=name, content=content, path=path, offset=0)
        upload = self.sending
        self.note_offset(self.send(self.person.api, "HEAD", upload.path, headers=TUS))
        while upload.offset < len(upload.content):
            headers = PATCH | {"Upload-Offset": str(upload.offset)}
            piece = upload.content[upload.offset :][:PIECE_BYTES]
            # The agent may still be writing what a killed portal had passed on.
            self.note_offset(self.send(self.person.api, "PATCH", upload.path, busy=[409], headers=headers, data=piece))
        self.files[upload.name], self.sending = hashlib.sha256(upload.content).hexdigest(), None

    def note_offset(self, reply):
        assert int(reply.headers["Upload-Offset"]) >= self.sending.offset, "an upload has lost acknowledged bytes"
        self.sending.offset = int(reply.headers["Upload-Offset"])

    def serve(self):
        """Starts a lasting service, and stops all earlier ones but the last."""
        listed = self.call(self.person.api, "GET", "/services")["items"]
        for service in sorted(each["id"] for each in listed if each["state"] != "stopped")[:-1]:
            self.services.discard(service)
            self.call(self.person.api, "DELETE", f"/services/{service}")
            self.stopped.append(service)
        fields = {"kind": "service", "cpus": 1, "command": SERVICE, "until": in_seconds(2 * DAY)[:10]}
        self.services.add(self.call(self.person.api, "POST", "/apps", address=unique("chat"), **fields)["service_id"])
