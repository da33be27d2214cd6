"""The stand-in for Slack (sandbox/inside/slack.py), and requests to the portal as Slack would sign them."""

import json
import time
from pathlib import Path
from urllib.parse import urlencode

from slack_sdk.models.blocks import Block
from slack_sdk.signature import SignatureVerifier

from harness.clients import Visitor, error_of
from harness.waiting import wait_for

ADMIN_CHANNEL = "C0ADMINS0"


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines(keepends=True) if line.endswith("\n")]


def validate(message):
    """Has Slack's own SDK check the blocks."""
    for raw in message.get("blocks", []):
        block = Block.parse(raw)
        assert block is not None, raw
        block.to_dict()
    return message


def words_of(message):
    """Every piece of text in a message, on one line each."""
    if isinstance(message, dict):
        return "\n".join(filter(None, (words_of(value) for key, value in message.items() if key != "type")))
    return (
        "\n".join(map(words_of, message)) if isinstance(message, list) else message if isinstance(message, str) else ""
    )


class Slack:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.secret = sandbox.run("cat", "/etc/gatehouse/slack-signing-secret")

    def to(self, channel, words=""):
        """The accepted messages to a member or a channel that hold these words."""
        return [
            validate(each)
            for each in lines_of(self.sandbox.info["slack_log"])
            if each["channel"] == channel and words in words_of(each)
        ]

    def await_one(self, channel, words="", count=1, timeout=30):
        """Returns the latest, once there are `count`."""
        wait_for(lambda: len(self.to(channel, words)) >= count, timeout, lambda: f"{words} in {self.to(channel)}")
        return self.to(channel, words)[-1]

    def calls(self, method):
        """Every call, accepted or not, each with its `time`, `body`, `status` and `reply`."""
        return [call for call in lines_of(self.sandbox.folder / "slack-calls.log") if call["method"] == method]

    def fail(self, channel, times=1, **failure):
        """Makes the next calls for a channel answer with this `status`, `error` and `retry_after`."""
        Visitor(self.sandbox.info["slack_url"]).request(
            "POST", "/fail", json={"channel": channel, "times": times, **failure}
        )

    def link(self, person):
        """Links a person by their email, and returns their member id."""
        person.api.post("/slack/link")
        return person.api.get("/slack")["member_id"]

    def set_channel(self, lead, group, channel):
        lead.api.post("/slack/codes", target=channel, group=group)
        reply = lead.visitor().post("/slack/proof", code=self.code_in(channel))
        assert reply.ok, error_of(reply)

    def code_in(self, channel):
        return self.await_one(channel, "code")["blocks"][0]["text"]["text"]

    def send(self, path, fields, age=0, secret=None, tamper=""):
        body, timestamp = urlencode(fields), str(int(time.time()) - age)
        signature = SignatureVerifier(secret or self.secret).generate_signature(timestamp=timestamp, body=body)
        headers = {
            "X-Slack-Request-Timestamp": timestamp,
            "X-Slack-Signature": signature,
            "Content-Type": "application/x-www-form-urlencoded",
        }
        return Visitor(self.sandbox.url).request("POST", path, data=body + tamper, headers=headers)

    def command(self, member, text=""):
        reply = self.send("/slack/command", {"command": "/cluster", "user_id": member, "text": text})
        assert reply.status_code == 200 and reply.json()["response_type"] == "ephemeral", reply.text
        return words_of(validate(reply.json()))

    def press(self, member, message, action):
        [button] = [
            each for block in message["blocks"] for each in block.get("elements", []) if each.get("action_id") == action
        ]
        payload = {
            "type": "block_actions",
            "user": {"id": member},
            "channel": {"id": message["channel"]},
            "actions": [button],
        }
        assert self.send("/slack/interact", {"payload": json.dumps(payload)}).status_code == 200
