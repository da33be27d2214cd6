"""Calls the sandbox's agent directly, as the portal would."""

import contextlib
import json
import subprocess
from pathlib import Path

from harness.sandbox import PROJECT
from harness.waiting import wait_for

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


@contextlib.contextmanager
def holding(sandbox, lock):
    """Holds one of the agent's locks. Gives a function that lists the processes that wait for it."""
    path = f"/var/lib/gatehouse-agent/locks/{lock}"
    command = [PROJECT / "scripts/sandbox", "run", "flock", path, "sh", "-c", f"stat -c %i {path}; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        inode = holder.stdout.readline().strip()

        def waiters():
            rows = [line.split() for line in sandbox.run("cat", "/proc/locks").splitlines()]
            return [row[5] for row in rows if row[1] == "->" and row[6].endswith(f":{inode}")]

        yield waiters


@contextlib.contextmanager
def stalled(sandbox, lock, start):
    """Stops the call that `start` leads to just before it takes that lock, so that later calls can overtake it."""
    with holding(sandbox, lock) as waiters:
        start()
        [pid] = wait_for(waiters)
        sandbox.run("kill", "-STOP", pid)
        wait_for(lambda: not waiters())
    try:
        yield
    finally:
        sandbox.run("kill", "-CONT", pid)


@contextlib.contextmanager
def paused_at(sandbox, system_calls, name, trace):
    """Holds the agent's calls just before those system calls on that name. Gives a function that says if one is held."""
    namespace = ["--ns", (sandbox.folder / "pid").read_text().strip(), "--nslist", "pid"]
    agent = subprocess.check_output(["pgrep", *namespace, "-oxf", "gatehouse-agent"], text=True).strip()
    pause = [f"--trace={system_calls}", f"--inject={system_calls}:delay_enter=600s", f"--trace-path={name}"]
    with subprocess.Popen(["strace", "-qfo", trace, "-p", agent, *pause]) as tracer:
        try:
            wait_for(lambda: f"TracerPid:\t{tracer.pid}\n" in Path(f"/proc/{agent}/status").read_text())
            yield lambda: f'"{name}"' in trace.read_text()
        finally:
            tracer.terminate()
