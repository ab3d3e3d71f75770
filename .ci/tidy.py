"""Runs clang-tidy on every source of a build, remembering which have passed.

Much of clang-tidy's time goes into the headers of Kokkos and GoogleTest. So the sources that a
unity build compiles together are checked together. They are pasted into one file, because some
checks look only at the main file.

A pass is keyed by clang-tidy's version and configuration, the compiler's command, and the contents
of the sources and of every project header that they include.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


@dataclass
class Unit:
    """One run of the compiler."""

    file: Path
    command: str
    sources: list[Path]

    def flags(self) -> list[str]:
        """The command without the compiler, the input, the output, and what only GCC knows."""
        words = [word for word in shlex.split(self.command) if not word.startswith("-fno-tree-")]
        beside = sorted({f"-iquote{source.parent}" for source in self.sources})
        return [*words[1 : words.index("-o")], "-Wno-unknown-warning-option", *beside]


def output_of(*command: str | Path) -> str:
    """What a command prints."""
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def units_of(build: Path) -> list[Unit]:
    """Those with C or C++ sources of this project, the longest first."""
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"]).resolve()
        sources = [file]
        if file.parent.name == "Unity":
            sources = [Path(name) for name in re.findall(r'#include "(.*)"', file.read_text())]
        if sources[0].suffix in (".c", ".cpp") and not sources[0].is_relative_to(build):
            units.append(Unit(file, entry["command"], sources))
    return sorted(units, key=lambda unit: -sum(file.stat().st_size for file in unit.sources))


def dependencies(build: Path) -> dict[Path, list[Path]]:
    """For each compiled file, the files of this project that Ninja saw it read."""
    found = {}
    for block in output_of("ninja", "-C", build, "-t", "deps").split("\n\n"):
        files = [(build / line.strip()).resolve() for line in block.splitlines()[1:]]
        if files:
            found[files[0]] = [file for file in files if file.is_relative_to(ROOT)]
    return found


def paste_together(sources: list[Path], target: Path) -> list[str]:
    """Writes the sources into one file, and returns where each of its lines comes from."""
    lines: list[str] = []
    places: list[str] = []
    for source in sources:
        own = source.read_text().splitlines()
        for number, line in enumerate(own, start=1):
            is_first_include = line.startswith("#include") and own.index(line) == number - 1
            note = "  // NOLINT(readability-duplicate-include)" if is_first_include else ""
            lines.append(line + note)
            places.append(f"{source}:{number}")
    target.write_text("\n".join(lines) + "\n")
    return places


def findings(unit: Unit, configuration: str) -> str:
    """What clang-tidy has to say of a unit. It is empty for a pass."""
    file, places = unit.sources[0], []
    if len(unit.sources) > 1:
        file = unit.file.with_suffix(f".tidy{file.suffix}")
        places = paste_together(unit.sources, file)
    command = ["clang-tidy", "--quiet", f"--config={configuration}", str(file), "--", *unit.flags()]
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    text = (result.stdout or result.stderr) if result.returncode != 0 else ""
    return re.sub(r"\S+\.tidy\.\w+:(\d+)", lambda found: places[int(found[1]) - 1], text)


def main(build: Path, passes: Path, folder: Path = ROOT) -> int:
    """Returns 1 if any source in that folder has a finding."""
    passes.mkdir(parents=True, exist_ok=True)
    reads = dependencies(build)
    version = output_of("clang-tidy", "--version")

    def check(unit: Unit) -> bool:
        configuration = output_of("clang-tidy", "--dump-config", unit.sources[0], "--")
        key = hashlib.sha256(
            (version + configuration + unit.command.replace(str(ROOT), "")).encode()
        )
        for file in reads[unit.file]:
            key.update(file.read_bytes())
        stamp = passes / key.hexdigest()
        if not stamp.exists() and (text := findings(unit, configuration)):
            print(text, flush=True)
            return False
        stamp.touch()
        return True

    units = [unit for unit in units_of(build) if unit.sources[0].is_relative_to(folder)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(check, units)).count(False)
    sources = sum(len(unit.sources) for unit in units)
    print(f"clang-tidy: {sources} sources in {len(units)} runs, {failures} with findings")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*(Path(word).resolve() for word in sys.argv[1:])))
