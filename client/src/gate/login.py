"""Gets a token by a code that its user confirms in the browser (RFC 8628)."""

import contextlib
import socket
import time

import requests

from gate.portal import GateError, Json, checked_url, refusal, save_login, tell

GRANT_TYPE = "urn:ietf:params:oauth:grant-type:device_code"


def await_token(url: str, begun: Json) -> Json:
    deadline = time.monotonic() + begun["expires_in"]
    while time.monotonic() < deadline:
        time.sleep(begun["interval"])
        with contextlib.suppress(requests.RequestException):
            form = {"grant_type": GRANT_TYPE, "device_code": begun["device_code"]}
            reply = requests.post(f"{url}/device/token", data=form, timeout=30)
            if reply.ok:
                return dict(reply.json())
            if reply.status_code < 500 and reply.json().get("error") != "authorization_pending":
                raise refusal(reply)
    raise GateError("The code was not confirmed in time. Run `gate login` again.")


def log_in(url: str, scopes: str, gpu_hours: int | None) -> str:
    """Saves the token, and returns its user's name."""
    url = checked_url(url)
    form = {"client_id": f"gate on {socket.gethostname()}"[:60], "scope": scopes, "gpu_hours": gpu_hours}
    try:
        reply = requests.post(f"{url}/device/code", data=form, timeout=30)
        if not reply.ok:
            raise refusal(reply)
        begun = reply.json()
    except requests.RequestException as error:
        raise GateError(f"Cannot reach a portal at {url}: {error}") from None
    tell(f"Open {begun['verification_uri']} and type the code {begun['user_code']}")
    granted = await_token(url, begun)
    save_login(url, granted["access_token"])
    return str(granted["username"])
