"""What the other tests take for granted of the sandbox."""

LIST_CHILDREN_AFTER_SLOW_HELPERS = r"""
slow=$(mktemp -d)
for name in getent grep; do
    printf '#!/bin/sh\n/usr/bin/%s "$@"\nexec sleep 0.5 >&-\n' "$name" >"$slow/$name"
    chmod +x "$slow/$name"
done
PATH=$slow:$PATH /opt/gatehouse/sandbox/run-as root cat /proc/thread-self/children
rm -r "$slow"
"""


def test_a_command_inherits_no_child_process(sandbox):
    """The signal at a stray child's end makes ps fail."""
    assert sandbox.run("sh", "-ec", LIST_CHILDREN_AFTER_SLOW_HELPERS) == ""
