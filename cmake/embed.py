"""Writes a C table of the files in a folder: embed.py SYMBOL FOLDER OUTPUT."""

import sys
from pathlib import Path


def main(symbol: str, folder: Path, output: Path) -> None:
    files = sorted(path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
    lines = ['#include "base/embedded.h"', f"const struct embedded_file {symbol}[] = {{"]
    for path in files:
        content = path.read_bytes()
        literal = "".join(f"\\{byte:03o}" for byte in content)
        lines.append(f'{{"{path.relative_to(folder)}", {{"{literal}", {len(content)}}}}},')
    output.write_text("\n".join([*lines, "{0}};", ""]))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
