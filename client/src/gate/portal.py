"""Calls to the portal's API, and the token that they carry."""

import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import click
import requests

Json = dict[str, Any]

PATIENCE_SECONDS = 300
BUSY = {429, 502, 503, 504}


class GateError(Exception):
    """Its text says what to do. `status` is the portal's, or 0."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


def tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def login_file() -> Path:
    return Path(click.get_app_dir("gate")) / "login.json"


def checked_url(url: str) -> str:
    url = url.rstrip("/") if "://" in url else f"https://{url.rstrip('/')}"
    parts = urlsplit(url)
    if parts.scheme != "https" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise GateError(f"{url} is not https, so anyone on the way could read your token.")
    return url


def save_login(url: str, token: str) -> None:
    """A temporary file is for its owner alone from the start."""
    login_file().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=login_file().parent, delete=False) as file:
        json.dump({"url": url, "token": token}, file)
    os.replace(file.name, login_file())


def refusal(reply: requests.Response) -> GateError:
    try:
        body = reply.json()
        message = body.get("error_description") or body["error"]["message"]
    except (ValueError, KeyError, TypeError, AttributeError):
        message = f"{reply.url} answered {reply.status_code} {reply.reason}."
    return GateError(message + " Run `gate login`." * (reply.status_code == 401), reply.status_code)


class Portal:
    def __init__(self, url: str, token: str) -> None:
        self.url, self.token = checked_url(url), token
        self.patience: float = PATIENCE_SECONDS
        self._has_answered = False
        self._local = threading.local()

    @classmethod
    def from_login(cls) -> Self:
        """From GATEHOUSE_URL and GATEHOUSE_TOKEN, or else from `gate login`. A saved token goes to no other portal."""
        url, token = os.environ.get("GATEHOUSE_URL"), os.environ.get("GATEHOUSE_TOKEN")
        try:
            saved = json.loads(login_file().read_text())
        except (OSError, ValueError):
            saved = {}
        url = url or saved.get("url")
        if url and not token and checked_url(url) == saved.get("url"):
            token = saved.get("token")
        if not url or not token:
            raise GateError("Run `gate login ADDRESS`, or set GATEHOUSE_URL and GATEHOUSE_TOKEN.")
        return cls(url, token)

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self.token}"
        return request

    def send(self, method: str, path: str, **options: Any) -> requests.Response:
        """One try. A lost connection is requests' own exception."""
        if not hasattr(self._local, "session"):
            self._local.session = requests.Session()
        session: requests.Session = self._local.session
        reply = session.request(method, f"{self.url}/api/v1{path}", auth=self._authorize, timeout=(15, 600), **options)
        self._has_answered = True
        if not reply.ok:
            raise refusal(reply)
        return reply

    def tries(self) -> Iterator[None]:
        """Yields for each try, with growing pauses, until patience ends."""
        deadline, pause = time.monotonic() + self.patience, 0.25
        yield
        while time.monotonic() < deadline:
            time.sleep(pause)
            if pause == 2:
                tell("The portal does not answer, or is busy. Still trying.")
            pause = min(pause * 2, 8)
            yield

    def check_is_passing(self, error: Exception) -> GateError:
        """Raises, unless the error may pass by itself. A portal that has never answered may be a wrong address."""
        if isinstance(error, GateError):
            if error.status not in BUSY:
                raise error
            return error
        lost = GateError(f"Cannot reach {self.url}: {error}")
        if not self._has_answered:
            raise lost
        return lost

    def call(self, method: str, path: str, **options: Any) -> requests.Response:
        """Outlasts a lost connection or a restart of the portal, so it is for what is harmless to repeat."""
        for _ in self.tries():
            try:
                return self.send(method, path, **options)
            except (GateError, requests.RequestException) as error:
                last = self.check_is_passing(error)
        raise last

    def get(self, route: str, /, **query: Any) -> Json:
        return dict(self.call("GET", route, params=query).json())

    def post(self, route: str, /, **body: Any) -> Json:
        return dict(self.call("POST", route, json=body).json())

    def pages(self, route: str, /, **query: Any) -> Iterator[Json]:
        page = self.get(route, **query)
        yield from page["items"]
        while page["next"]:
            page = self.get(route, **query, cursor=page["next"])
            yield from page["items"]
