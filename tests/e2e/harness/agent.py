"""Calls the sandbox's agent directly, as the portal would."""

import json
from pathlib import Path

CLIENT = Path(__file__).with_name("agent_client.py").read_text()


def call_agent(sandbox, verb, *, caller="gatehouse", **arguments):
    """Returns the result or the error, with any data under "data"."""
    return json.loads(
        sandbox.run("python3", "-c", CLIENT, user=caller, stdin=json.dumps({"verb": verb, "arguments": arguments}))
    )


def refusal(sandbox, verb, **arguments):
    reply = call_agent(sandbox, verb, **arguments)
    assert reply.get("code") in ("forbidden", "conflict") and not reply["data"], reply
    return reply["message"]
