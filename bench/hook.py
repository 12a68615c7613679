"""The whole hook process on everyday commands: beside its peers, and on a long ledger.

The commands are data. They are offered to each hook, and never run.

Usage: hook.py ASSIZE peers | hook.py ASSIZE ledger FILL
"""

import json
import sys
from collections.abc import Callable
from contextlib import ExitStack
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
    return lambda n: float(scorer.stopped(hook, COMMANDS[n], place.project, place.env, n)[1])


def main(assize: Path, mode: str, *fill: str) -> None:
    with ExitStack() as stack:

        def fresh(entries: int = 0) -> Account:
            place = stack.enter_context(account())
            if entries:
                place.run(Path(*fill).resolve(), str(entries))
            return place

        if mode == "peers":
            rivals = {
                "assize": rival(fresh(), assize, "hook", "claude"),
                "cc-safety-net": rival(fresh(), PEERS / "cc-safety-net", "hook", "--coding-cli"),
                "nah": rival(fresh(), PEERS / "nah", "_claude-hook"),
            }
        else:
            sizes = [1_000, 1_000_000]
            rivals = {f"{n:,} entries": rival(fresh(n), assize, "hook", "claude") for n in sizes}
        report(f"{len(COMMANDS)} everyday commands", in_turns(rivals, len(COMMANDS)))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), *sys.argv[2:])
