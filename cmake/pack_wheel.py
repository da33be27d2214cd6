"""Packs client/ as a wheel, for the portal to serve. It is plain Python, so that is a zip with three files added.

pack_wheel.py CLIENT_FOLDER OUTPUT
"""

import base64
import hashlib
import sys
import tomllib
import zipfile
from pathlib import Path


def contents(folder: Path) -> dict[str, bytes]:
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    info = f"{project['name'].replace('-', '_')}-{project['version']}.dist-info"
    sources = sorted([*folder.glob("src/*/*.py"), *folder.glob("src/*/py.typed")])
    metadata = [
        "Metadata-Version: 2.1",
        f"Name: {project['name']}",
        f"Version: {project['version']}",
        f"Summary: {project['description']}",
        f"Requires-Python: {project['requires-python']}",
        *[f"Requires-Dist: {each}" for each in project["dependencies"]],
    ]
    texts = {
        "METADATA": metadata,
        "WHEEL": ["Wheel-Version: 1.0", "Generator: gatehouse", "Root-Is-Purelib: true", "Tag: py3-none-any"],
        "entry_points.txt": ["[console_scripts]", *[f"{name} = {to}" for name, to in project["scripts"].items()]],
    }
    files = {path.relative_to(folder / "src").as_posix(): path.read_bytes() for path in sources}
    files |= {f"{info}/{name}": "\n".join([*lines, ""]).encode() for name, lines in texts.items()}
    record = [
        f"{name},sha256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip('=')},{len(data)}"
        for name, data in files.items()
    ]
    return files | {f"{info}/RECORD": "\n".join([*record, f"{info}/RECORD,,", ""]).encode()}


with zipfile.ZipFile(sys.argv[2], "w") as wheel:
    for name, data in contents(Path(sys.argv[1])).items():
        entry = zipfile.ZipInfo(name)
        entry.external_attr = 0o100644 << 16
        wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
