"""A snapshot of a large project with one file changed, beside git, jj and nono.

Assize's figure is a whole hook process before `make`: the verdict, the snapshot and two durable
entries. Git's and jj's are whole processes too. Nono's is one call of its library.

Usage: snapshot.py ASSIZE [FILES...]
"""

import os
import random
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from rig import PEERS, Account, account, in_turns, milliseconds, report

FILE_BYTES = 4096
PER_FOLDER = 100
ROUNDS = 11


def fill(project: Path, count: int) -> list[Path]:
    words = random.Random(1)
    files = [project / f"d{n // PER_FOLDER**2}/d{n // PER_FOLDER}/f{n}.txt" for n in range(count)]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(words.randbytes(FILE_BYTES // 2).hex())
    return files


def committed(place: Account, count: int) -> list[Path]:
    files = fill(place.project, count)
    # Packed at once, as in a clone. Git also distrusts a file as new as its index.
    time.sleep(1.1)
    place.run("git", "-c", "core.bigFileThreshold=1", "add", ".")
    place.run("git", "commit", "--quiet", "--message", "Start")
    return files


def compare(assize: Path, count: int) -> None:
    with account() as ours, account() as theirs:
        files, others = committed(ours, count), fill(theirs.project, count)
        # jj keeps its state in the project, so it has a copy of its own.
        theirs.run(PEERS / "jj", "--quiet", "git", "init", "--colocate")
        nono = import_module("nono_py").SnapshotManager(
            str(ours.home / "nono"), [str(ours.project)]
        )
        nono.create_baseline()

        def hook(name: str, turn: int) -> float:
            event = ours.event(name, "make", turn)
            return milliseconds(lambda: ours.run(assize, "hook", "claude", feed=event))

        def action(turn: int) -> float:
            before = hook("PreToolUse", turn)
            hook("PostToolUse", turn)
            return before

        def after_edit(among: list[Path], work: Callable[[int], float], turn: int) -> float:
            with random.choice(among).open("a") as file:
                file.write("edited\n")
            return work(turn)

        def timed(work: Callable[..., object], *given: object) -> Callable[[int], float]:
            return lambda _: milliseconds(lambda: work(*given))

        rivals: dict[str, Callable[[int], float]] = {
            "git status": partial(after_edit, files, timed(ours.run, "git", "status")),
            "assize hook": partial(after_edit, files, action),
            "jj status": partial(after_edit, others, timed(theirs.run, PEERS / "jj", "status")),
            "nono": partial(after_edit, files, timed(nono.create_incremental)),
        }
        # A hook stops copying at its deadline, so the first snapshot is taken with none.
        first = milliseconds(lambda: ours.run(assize, "--json", "run", "touch first"))
        theirs.run(PEERS / "jj", "status")
        os.sync()
        title = f"{count} files, of which Assize's first snapshot took {first / 1e3:.1f} s"
        report(title, in_turns(rivals, ROUNDS))


if __name__ == "__main__":
    for size in map(int, sys.argv[2:] or ["10000", "100000"]):
        compare(Path(sys.argv[1]).resolve(), size)
