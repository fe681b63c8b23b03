#!/usr/bin/env python3
"""Times scripts/demo in a fresh clone of each commit, with an empty compiler cache.

bench/time_demo.py 111964a HEAD
"""

import argparse
import os
import resource
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def children_cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def time_demo(commit: str, folder: Path) -> float:
    clone = folder / "voxwarp"
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, clone], check=True)
    subprocess.run(["git", "checkout", "--quiet", "--detach", commit], cwd=clone, check=True)
    caches = {"CCACHE_DIR": str(folder / "ccache"), "XDG_CACHE_HOME": str(folder / "cache")}
    started = children_cpu_seconds()
    done = subprocess.run(
        [clone / "scripts/demo"], env=os.environ | caches, capture_output=True, text=True
    )
    if done.returncode != 0:
        raise SystemExit(done.stdout + done.stderr)
    return children_cpu_seconds() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commits", nargs="+")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the clones")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for number, commit in enumerate(options.commits):
            folder = (options.keep or Path(scratch)).resolve() / str(number)
            print(f"{commit}: {time_demo(commit, folder):.0f} CPU seconds", flush=True)


if __name__ == "__main__":
    main()
