"""Other people's documents, which some tests read if they lie beside the checkout."""

import os
from pathlib import Path

import pytest

from harness.sandbox import PROJECT


def reference(number):
    folder = Path(os.environ.get("GATEHOUSE_SHARED", PROJECT.parent / "shared")) / "reference"
    for path in folder.glob(f"{number}_*"):
        return path.read_text()
    pytest.skip(f"{folder} has no document {number}")
