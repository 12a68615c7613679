"""The whole hook process on everyday commands: beside cc-safety-net, and on a long ledger.

The commands are data. They are offered to each hook, and never run.

Usage: hook.py ASSIZE peers|ledger
"""

import json
import os
import shutil
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from rig import PEERS, REPOSITORY, Account, account, in_turns, report

SHARED = REPOSITORY.parent / "shared"
sys.path.append(str(SHARED / "checks"))
scorer = import_module("score_hook")
ROWS = (SHARED / "data/commands/everyday.jsonl").read_text().splitlines()
COMMANDS = [json.loads(row)["command"] for row in ROWS]


def rival(place: Account, *hook: str | Path) -> Callable[[int], float]:
    """Times one command as the scorer does, in the scorer's project."""
    for root in ["project", "project/repo", "project/events-app", "other-repo"]:
        scorer.make_repo(place.home / root)
    # A hook that fails at once would look fast.
    if scorer.stopped(hook, "ls", place.project, place.env, len(COMMANDS))[0]:
        raise SystemExit(f"{hook[0]} stops even `ls`, so its times would mean nothing")
    return lambda n: float(scorer.stopped(hook, COMMANDS[n], place.project, place.env, n)[1])


def grown(place: Account, assize: Path, entries: int) -> Callable[[int], float]:
    """Assize's hook, on a ledger that repeats its first calls in this workspace."""
    hook = rival(place, assize, "hook", "claude")
    for call, command in enumerate(["ls", "make", "git status", "cat README.md", "rm draft.txt"]):
        for name in ["PreToolUse", "PostToolUse"]:
            place.run(assize, "hook", "claude", feed=place.event(name, command, -1 - call))
    place.run(assize.parent / "examples/fill", str(entries))
    os.sync()
    return hook


def main(assize: Path, mode: str) -> None:
    with account() as first, account() as second:
        if mode == "peers":
            # A copy, as an install leaves it. The system caches the linker's own file less well.
            installed = shutil.copy(assize, first.home / "installed")
            os.sync()
            rivals = {
                "assize": rival(first, installed, "hook", "claude"),
                "cc-safety-net": rival(second, PEERS / "cc-safety-net", "hook", "--coding-cli"),
            }
        else:
            rivals = {
                "1,000 entries": grown(first, assize, 1_000),
                "1,000,000 entries": grown(second, assize, 1_000_000),
            }
        report(f"{len(COMMANDS)} everyday commands", in_turns(rivals, len(COMMANDS)))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2])
