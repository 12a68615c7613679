"""`history` and `restore` after many actions, and what the snapshot store takes.

Usage: history.py ASSIZE SOURCE_TREE...
"""

import json
import random
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from rig import Account, account, in_turns, milliseconds, report
from snapshot import committed

ACTIONS = 3_000


def after_many_actions(assize: Path) -> None:
    with account() as place:
        files, dice = committed(place, 1_000), random.Random(1)
        busy, quiet = (str(file) for file in files[:2])
        for call in range(ACTIONS):
            place.run(assize, "hook", "claude", feed=place.event("PreToolUse", "make", call))
            for file in files[: 1 if call else 2] + [dice.choice(files[2:])]:
                with file.open("a") as text:
                    text.write(f"edit {call}\n")
            place.run(assize, "hook", "claude", feed=place.event("PostToolUse", "make", call))

        def timed(*words: str) -> Callable[[int], float]:
            return lambda _: milliseconds(lambda: place.run(assize, *words))

        rivals = {
            "history, changed once": timed("history", quiet),
            "history, changed by each action": timed("history", busy),
            "history of the workspace": timed("history", "."),
            "restore, changed once": timed("restore", quiet, "--yes"),
            "restore, changed by each action": timed("restore", busy, "--yes"),
            "status": timed("status"),
        }
        report(f"after {ACTIONS} actions among {len(files)} files", in_turns(rivals, 11))


def stored_after(place: Account, assize: Path, command: str) -> int:
    place.run(assize, "--json", "run", command)
    return int(json.loads(place.run(assize, "--json", "gc"))["kept_bytes"])


def source_tree(assize: Path, tree: Path) -> None:
    with account() as place:
        empty = stored_after(place, assize, "touch first")
        left_out = shutil.ignore_patterns(".git", "__pycache__")
        copy = shutil.copytree(tree, place.project / "tree", symlinks=True, ignore=left_out)
        size = sum(file.lstat().st_size for file in copy.rglob("*") if file.is_file())
        stored = stored_after(place, assize, "touch second") - empty
        report(str(tree), {"its files": size / 1e6, "in the store": stored / 1e6}, "MB")


def small_changes(assize: Path) -> None:
    with account() as place:
        committed(place, 20_000)
        video, noise = place.project / "video", random.Random(1).randbytes(20_000_000)
        video.write_bytes(noise)
        first = stored_after(place, assize, "touch first")
        video.write_bytes(b"new" + noise)
        second = stored_after(place, assize, "touch second")
        third = stored_after(place, assize, "git add first")
        costs = {"3 bytes put before 20 MB": second - first, "git add": third - second}
        report("among 20,000 files", {name: cost / 1e3 for name, cost in costs.items()}, "kB")


if __name__ == "__main__":
    binary = Path(sys.argv[1]).resolve()
    for source in sys.argv[2:]:
        source_tree(binary, Path(source))
    small_changes(binary)
    after_many_actions(binary)
