"""What scripts/package builds."""

import functools

from harness.fresh_site import checked
from harness.sandbox import PROJECT


@functools.cache
def built():
    return [PROJECT / line for line in checked([PROJECT / "scripts/package"]).splitlines() if line.startswith("dist/")]


def package(name, ending):
    """Such as ("gatehouse-mail", ".rpm")."""
    (found,) = [path for path in built() if path.match(f"{name}[-_][0-9]*{ending}")]
    return found
