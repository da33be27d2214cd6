"""Writes a C table of files, named by their paths from a folder: embed.py SYMBOL FOLDER OUTPUT FILE..."""

import sys
from pathlib import Path


def main(symbol: str, folder: Path, output: Path, paths: list[Path]) -> None:
    files = sorted(path for path in paths if not path.name.startswith("."))
    lines = ['#include "base/embedded.h"', f"const struct embedded_file {symbol}[] = {{"]
    for path in files:
        content = path.read_bytes()
        literal = "".join(f"\\{byte:03o}" for byte in content)
        lines.append(f'{{"{path.relative_to(folder)}", {{"{literal}", {len(content)}}}}},')
    output.write_text("\n".join([*lines, "{0}};", ""]))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), [Path(name) for name in sys.argv[4:]])
