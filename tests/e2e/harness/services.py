"""Restarts the sandbox's services, with their own config or another."""

import contextlib

from harness.sandbox import script

CONFIGS = {
    "portal": "/etc/gatehouse/gatehouse.conf",
    "agent": "/etc/gatehouse/agent.conf",
    "slurmctld": "/etc/slurm/slurm.conf",
}


def restart(service):
    control = "/opt/gatehouse/sandbox/service"
    script("run", "sh", "-c", f"{control} stop {service} && {control} start {service}")


@contextlib.contextmanager
def configured(sandbox, service, change, awaits_cluster=True):
    """Runs a service with a changed config. `change` is lines to add, or a function of the config's text. Yields a
    function that puts another change in its place."""
    before = sandbox.run("cat", CONFIGS[service]) + "\n"

    def use(change):
        sandbox.run("tee", CONFIGS[service], stdin=change(before) if callable(change) else f"{before}{change}\n")
        restart(service)
        if awaits_cluster:
            sandbox.await_cluster()

    try:
        use(change)
        yield use
    finally:
        use(lambda text: text)
