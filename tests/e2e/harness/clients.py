"""Plain HTTP clients: one with a token, for the API, and one with cookies, for pages."""

import html
import itertools
import re

import requests

from harness import contract
from harness.waiting import wait_for

_addresses = itertools.count(1)


def _session():
    session = requests.Session()
    session.trust_env = False
    # The sandbox trusts loopback as a proxy, so each client is throttled on its own. This is only a header's text.
    number = next(_addresses)
    session.headers["X-Forwarded-For"] = f"127.9.{number // 250}.{number % 250 + 1}"
    return session


class Api:
    def __init__(self, url, token=None):
        self.url = f"{url}/api/v1"
        self.session = _session()
        if token:
            self.session.headers["Authorization"] = f"Bearer {token}"

    def request(self, method, path, **options):
        reply = self.session.request(method, self.url + path, timeout=60, **options)
        contract.check(reply, options.get("json"))
        return reply

    def _expect(self, reply, status):
        assert reply.status_code == status, f"{reply.request.method} {reply.url}: {reply.status_code} {reply.text}"
        return reply.json()

    def get(self, path, status=200, /, **query):
        return self._expect(self.request("GET", path, params=query), status)

    def post(self, path, status=200, /, **body):
        return self._expect(self.request("POST", path, json=body), status)

    def delete(self, path, status=200):
        return self._expect(self.request("DELETE", path), status)

    def await_state(self, path, *states, timeout=30):
        return wait_for(lambda: (now := self.get(path))["state"] in states and now, timeout, lambda: self.get(path))

    def submit(self, body, *options):
        header = "".join(f"#SBATCH {option}\n" for option in options)
        return self.post("/jobs", 201, script=f"#!/bin/bash\n{header}{body}\n")["id"]


class Visitor:
    """A browser without JavaScript."""

    def __init__(self, url):
        self.url = url
        self.session = _session()

    def request(self, method, path, **options):
        return self.session.request(method, self.url + path.removeprefix(self.url), timeout=60, **options)

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def csrf(self):
        return re.search(r'name="csrf" value="(.*?)"', self.get("/sign-in").text)[1]

    def post(self, path, /, *, files=None, headers=None, **fields):
        return self.request("POST", path, data={"csrf": self.csrf(), **fields}, files=files, headers=headers)

    def sign_in(self, username, password):
        reply = self.post("/sign-in", username=username, password=password)
        assert "Sign out" in reply.text, error_of(reply)
        return self

    def is_signed_in(self):
        return self.get("/requests", allow_redirects=False).status_code == 200

    def follow(self, link, **fields):
        """Opens an emailed link and presses its button."""
        path, token = link.split("?token=")
        return self.post(path, token=token, **fields)


def error_of(reply):
    """The message that a page shows for a failure."""
    found = re.search(r'role="alert">(.*?)</p>', reply.text, re.S)
    return found and html.unescape(re.sub("<.*?>", "", found[1]))


def field_in_error(reply):
    found = re.search(r'<\w+ id="(\w+)"[^>]*aria-invalid', reply.text)
    return found and found[1]
