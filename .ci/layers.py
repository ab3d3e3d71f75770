"""Holds src/ to the folder table in docs/architecture.md, and keeps methods' names in methods/."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# The one folder that may call each library.
KEEPERS = {
    "comm": re.compile(r"<mpi\.h>|\bMPI_[A-Z][a-z]\w*\("),
    "checkpoint": re.compile(r"<hdf5\.h>|\bH5[A-Z]+[a-z]\w*\("),
}


def documented_uses() -> dict[str, set[str]]:
    """For each row of the table, the folders in its last column."""
    page = (ROOT / "docs/architecture.md").read_text()
    rows = re.findall(r"^\| `([a-z]+)` \|.*\|(.*)\|$", page, re.MULTILINE)
    return {folder: set(re.findall(r"`([a-z]+)`", uses)) for folder, uses in rows}


def reachable(folder: str, uses: dict[str, set[str]]) -> set[str]:
    """A folder, and all that lies below it."""
    return {folder}.union(*(reachable(other, uses) for other in uses[folder]))


def method_names() -> re.Pattern[str]:
    """Matches a registered method's name in code: as a word, or as part of a longer name."""
    registry = (ROOT / "src/methods/registry.cpp").read_text().replace("\\\n", "")
    lists = re.findall(r"#define TALWEG_\w+_METHODS(.*)", registry)
    names = [name for text in lists for name in re.findall(r"\w+", text)]
    words = "|".join(names + [name.capitalize() for name in names])
    # Gauss and Newton's matrix, and Newton's iteration for a root, are not that method.
    return re.compile(rf"(?<![a-z-])(?<!coupled_)(?:{words})(?![a-z])|L-BFGS|K-FAC")


def findings(file: Path, allowed: set[str], folder: str, method: re.Pattern[str]) -> Iterator[str]:
    """What a file of that folder includes or calls, and may not."""
    for number, line in enumerate(file.read_text().splitlines(), start=1):
        place = f"{file.relative_to(ROOT)}:{number}"
        included = re.match(r'\s*#\s*include "([^"/]+)/', line)
        if included and included[1] not in allowed:
            yield f"{place}: {folder} may not include from {included[1]}"
        if folder != "methods":
            if re.match(r'\s*#\s*include "methods/\w+/', line):
                yield f"{place}: only src/methods may include a method's own headers"
            if named := method.search(re.sub(r"//.*", "", line)):
                yield f"{place}: only src/methods may name the method {named[0]}"
        code = re.sub(r'"[^"]*"|//.*', "", line)
        for keeper, call in KEEPERS.items():
            if folder != keeper and (found := call.search(code)):
                yield f"{place}: {found[0].rstrip('(')} belongs in src/{keeper}"


def main() -> int:
    """Returns 1 if any file breaks the table."""
    uses = documented_uses()
    method = method_names()
    problems: list[str] = []
    for folder in sorted(path for path in (ROOT / "src").iterdir() if path.is_dir()):
        if folder.name not in uses:
            problems.append(f"docs/architecture.md has no row for src/{folder.name}")
            continue
        allowed = reachable(folder.name, uses)
        for file in sorted(folder.rglob("*.[ch]pp")):
            problems.extend(findings(file, allowed, folder.name, method))
    for problem in problems:
        print(problem)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
