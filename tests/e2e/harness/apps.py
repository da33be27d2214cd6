"""Starting apps, and calling them at their own host names."""

from pathlib import Path
from urllib.parse import urlsplit

import requests

from harness.waiting import wait_for

SERVICE = 'exec python3 sample_service.py "$APP_HOST" "$PORT"'


def call(url, method="GET", token=None, headers=None, **options):
    """Not every resolver knows names under .localhost, so the name goes in the Host header alone."""
    parts = urlsplit(url)
    headers = {"Host": parts.netloc} | ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
    with requests.Session() as session:
        session.trust_env = False
        address = url.replace(parts.hostname, "127.0.0.1", 1)
        return session.request(method, address, headers=headers, allow_redirects=False, timeout=30, **options)


def redeem(link):
    """The headers of a browser that has followed the link."""
    reply = call(link)
    assert reply.status_code == 303, reply.text
    return {"Cookie": reply.headers["Set-Cookie"].split(";")[0]}


def token_of(person):
    return person.api.session.headers["Authorization"].removeprefix("Bearer ")


def install_service(person):
    person.run("tee", "sample_service.py", stdin=Path(__file__).with_name("sample_service.py").read_text())


def start(person, kind, **fields):
    """Returns its path."""
    return f"/apps/{person.api.post('/apps', 201, kind=kind, **fields)['id']}"


def await_ready(person, path, timeout=60):
    def log():
        app = person.api.get(path)
        return app, person.api.get(f"/jobs/{app['job_id']}/log")["text"]

    app = wait_for(lambda: (now := person.api.get(path))["state"] in ("ready", "ended") and now, timeout, log)
    assert app["state"] == "ready", log()
    return app


def status_at_node(person, app, path, *options):
    """What someone gets who connects straight to the app's port."""
    url = "http://{node}:{port}".format(**app["tunnel"]) + path
    return int(person.run("curl", "-so", "/dev/null", "--noproxy", "*", "-w", "%{http_code}", *options, url))
