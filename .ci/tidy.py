"""Runs clang-tidy on every source of a build, remembering which have passed.

A pass is keyed by clang-tidy's version and configuration, the compiler's command, and the contents
of the source and of every project header that it includes.
"""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def output_of(*command: str | Path) -> str:
    """What a command prints."""
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def dependencies(build: Path) -> dict[Path, list[Path]]:
    """For each source, the files of this project that Ninja saw it read, itself first."""
    found = {}
    for block in output_of("ninja", "-C", build, "-t", "deps").split("\n\n"):
        files = [(build / line.strip()).resolve() for line in block.splitlines()[1:]]
        if files:
            found[files[0]] = [file for file in files if file.is_relative_to(ROOT)]
    return found


def main(build: Path, passes: Path) -> int:
    """Returns 1 if any source has a finding."""
    passes.mkdir(parents=True, exist_ok=True)
    reads = dependencies(build)
    version = output_of("clang-tidy", "--version")

    def check(entry: dict[str, str]) -> bool:
        source = Path(entry["file"]).resolve()
        key = hashlib.sha256((version + entry["command"].replace(str(ROOT), "")).encode())
        key.update(output_of("clang-tidy", "-p", build, "--dump-config", source).encode())
        for file in reads[source]:
            key.update(file.read_bytes())
        stamp = passes / key.hexdigest()
        if stamp.exists():
            return True
        command = ["clang-tidy", "-p", str(build), "--quiet", str(source)]
        result = subprocess.run(command, check=False, capture_output=True, text=True)
        if result.returncode == 0:
            stamp.touch()
        else:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    entries = json.loads((build / "compile_commands.json").read_text())
    sources = [
        entry
        for entry in entries
        if entry["file"].endswith((".c", ".cpp")) and not Path(entry["file"]).is_relative_to(build)
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(check, sources)).count(False)
    print(f"clang-tidy: {len(sources)} sources, {failures} with findings")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2])))
