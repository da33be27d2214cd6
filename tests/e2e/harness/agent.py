"""Calls the sandbox's agent directly, as the portal would."""

import json
from pathlib import Path

CLIENT = Path(__file__).with_name("agent_client.py").read_text()


def call_agent_at_once(sandbox, times, verb, /, *, caller="gatehouse", **arguments):
    call = json.dumps({"verb": verb, "arguments": arguments})
    replies = sandbox.run("python3", "-c", CLIENT, str(times), user=caller, stdin=call)
    return [json.loads(reply) for reply in replies.splitlines()]


def call_agent(sandbox, verb, **arguments):
    """Returns the result or the error, with any data under "data"."""
    return call_agent_at_once(sandbox, 1, verb, **arguments)[0]


def refusal(sandbox, verb, **arguments):
    reply = call_agent(sandbox, verb, **arguments)
    assert reply.get("code") in ("forbidden", "conflict") and not reply["data"], reply
    return reply["message"]
