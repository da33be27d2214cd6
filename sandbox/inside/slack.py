"""A stand-in for Slack's Web API, which keeps to its documented limits and errors: slack.py PORT FOLDER.

Every well-formed id is a member or a channel, and every address at example.org has a member, unless the id holds GONE
or the address starts with "noslack". Accepted messages go to FOLDER/slack.log, and other calls to slack-calls.log.
POST /fail with {"channel", "times", "status", "error", "retry_after"} makes the next calls for a channel fail.
"""

import hashlib
import json
import math
import re
import sys
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

Json = dict[str, Any]

BURST = 5  # Slack allows a message a second per channel, and "short bursts"
TEXT_LIMITS = {"header": 150, "section": 3000, "button": 75}
LIST_LIMITS = {
    "section": ("fields", 10),
    "context": ("elements", 10),
    "actions": ("elements", 25),
    "header": ("", 0),
    "divider": ("", 0),
}


class Refusal(Exception):
    def __init__(self, error: str, status: int = 200, retry_after: int = 0) -> None:
        self.error, self.status, self.retry_after = error, status, retry_after


def checks_of(block: Json) -> Iterator[bool]:
    key, most = LIST_LIMITS[block["type"]]
    parts = block.get(key, [])
    yield len(parts) <= most and len(block.get("block_id", "")) <= 255
    yield bool(parts) or "text" in block or block["type"] == "divider"
    yield len(actions := [part["action_id"] for part in parts if "action_id" in part]) == len(set(actions))
    for part in [block, *parts]:
        text = part.get("text", " ")
        yield 1 <= len(text["text"] if isinstance(text, dict) else text) <= TEXT_LIMITS.get(part["type"], 2000)
        yield (
            len(part.get("value", "")) <= 2000
            and len(part.get("action_id", "")) <= 255
            and len(part.get("url", "")) <= 3000
        )


class Slack:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.free_at: dict[str, float] = {}
        self.failures: dict[str, Json] = {}

    def record(self, name: str, entry: Json) -> None:
        with (self.folder / name).open("a") as log:
            log.write(json.dumps(entry) + "\n")

    def check_message(self, body: Json) -> None:
        channel = body.get("channel", "")
        if (failure := self.failures.get(channel)) and failure["times"] > 0:
            failure["times"] -= 1
            raise Refusal(failure.get("error", ""), failure.get("status", 200), failure.get("retry_after", 0))
        if not re.fullmatch(r"[UWCGD][A-Z0-9]{7,}", channel) or "GONE" in channel:
            raise Refusal("channel_not_found")
        if not body.get("text") and not body.get("blocks"):
            raise Refusal("no_text")
        if len(body.get("text", "")) > 40000:
            raise Refusal("msg_too_long")
        try:
            is_valid = len(blocks := body.get("blocks", [])) <= 50 and all(all(checks_of(block)) for block in blocks)
        except (KeyError, TypeError):
            is_valid = False
        if not is_valid:
            raise Refusal("invalid_blocks")

    def post_message(self, body: Json) -> Json:
        self.check_message(body)
        now = time.monotonic()
        free_at = max(self.free_at.get(body["channel"], 0), now)
        if (wait := free_at - now - (BURST - 1)) > 0:
            raise Refusal("ratelimited", 429, math.ceil(wait))
        self.free_at[body["channel"]] = free_at + 1
        self.record("slack.log", body)
        return {"channel": body["channel"], "ts": f"{time.time():.6f}"}

    def update(self, body: Json) -> Json:
        self.check_message(body)
        if not re.fullmatch(r"\d+\.\d{6}", body.get("ts", "")):
            raise Refusal("message_not_found")
        return {"channel": body["channel"], "ts": body["ts"]}

    def post_ephemeral(self, body: Json) -> Json:
        self.check_message(body)
        if not body.get("user"):
            raise Refusal("user_not_in_channel")
        return {}

    def look_up(self, body: Json) -> Json:
        address = body.get("email", "").lower()
        if not address.endswith("@example.org") or address.startswith("noslack"):
            raise Refusal("users_not_found")
        return {"user": {"id": "U" + hashlib.sha256(address.encode()).hexdigest()[:10].upper(), "deleted": False}}

    def call(self, method: str, authorization: str, body: Json) -> Json:
        methods: dict[str, Callable[[Json], Json]] = {
            "chat.postMessage": self.post_message,
            "chat.update": self.update,
            "chat.postEphemeral": self.post_ephemeral,
            "users.lookupByEmail": self.look_up,
            "auth.test": lambda body: {},
        }
        if authorization != f"Bearer {Path('/etc/gatehouse/slack-token').read_text().strip()}":
            raise Refusal("invalid_auth" if authorization else "not_authed")
        if method not in methods:
            raise Refusal("unknown_method")
        return methods[method](body)


class Handler(BaseHTTPRequestHandler):
    slack: Slack

    def answer(self, status: int, body: Json, retry_after: int = 0) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        if retry_after:
            self.send_header("Retry-After", str(retry_after))
        self.send_header("Content-Type", "application/json; charset=utf-8")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_POST(self) -> None:
        text = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        body = json.loads(text) if "json" in self.headers.get("Content-Type", "") else dict(parse_qsl(text))
        if self.path == "/fail":
            self.slack.failures[body["channel"]] = body
            return self.answer(200, {"ok": True})
        method = self.path.removeprefix("/api/")
        try:
            status, reply, retry_after = (
                200,
                {"ok": True} | self.slack.call(method, self.headers.get("Authorization", ""), body),
                0,
            )
        except Refusal as refusal:
            status, reply, retry_after = refusal.status, {"ok": False, "error": refusal.error}, refusal.retry_after
        self.slack.record(
            "slack-calls.log", {"method": method, "time": time.time(), "body": body, "status": status, "reply": reply}
        )
        self.answer(status, reply, retry_after)


if __name__ == "__main__":
    Handler.slack = Slack(Path(sys.argv[2]))
    HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
