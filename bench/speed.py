"""Assize beside nah, the quickest other guard, and the resident process's own costs.

The everyday commands are data. They are offered to each hook, and never run. The row for a
database needs PostgreSQL, MariaDB and Redis, and the one for sandlock needs `bench/peers`.

Usage: speed.py ASSIZE NAH [--earlier ASSIZE] [--rows ROW...]
"""

import argparse
import json
import os
import random
import resource
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from hook import COMMANDS, rival
from rig import REPOSITORY, Account, account, in_turns, milliseconds, report
from snapshot import committed
from support import claude_shell

sys.path.append(str(REPOSITORY / "tests/databases"))
import servers

ROUNDS = 101
ACTIONS = 3_000
Timer = Callable[[int], float]


@dataclass
class Programs:
    assize: Path
    nah: Path
    earlier: Path | None

    def builds(self) -> dict[str, Path]:
        return ({"earlier build": self.earlier} if self.earlier else {}) | {"assize": self.assize}


@dataclass
class Guarded:
    """An account in which Assize is installed for Claude Code."""

    place: Account
    assize: Path

    def hook(self, name: str, command: str, call: int) -> float:
        event = json.loads(self.place.event(name, command, call))
        if name == "PostToolUse":
            event["tool_response"] = {"stdout": "done\n", "stderr": ""}
        run = partial(self.place.run, self.assize, "hook", "claude", "--user")
        answers = []
        took = milliseconds(lambda: answers.append(run(feed=json.dumps(event))))
        if '"deny"' in answers[0] or '"ask"' in answers[0]:
            raise SystemExit(f"`{command}` was stopped, so its time would mean nothing")
        return took

    def call(self, command: str, call: int) -> tuple[float, float]:
        """The time of both hooks, and that of the confined command between them."""
        before = self.hook("PreToolUse", command, call)
        ran = milliseconds(lambda: self.place.run(*claude_shell(self.place.home, command)))
        return before + self.hook("PostToolUse", command, call), ran

    def edits(self, files: list[Path]) -> Timer:
        """A call whose code changes one file, and does not name it."""

        def turn(call: int) -> float:
            self.place.env["EDITED"] = str(random.choice(files))
            return self.call("./edit", call)[0]

        script = self.place.project / "edit"
        script.write_text('#!/bin/sh\necho edited >> "$EDITED"\n')
        script.chmod(0o755)
        return turn

    def resident(self) -> Path:
        """The resident process's folder in /proc."""
        home = f"ASSIZE_HOME={self.place.env['ASSIZE_HOME']}\0".encode()
        for process in Path("/proc").glob("[0-9]*"):
            try:
                words, variables = ((process / it).read_bytes() for it in ["cmdline", "environ"])
            except OSError:
                continue
            if b"\0--resident\0" in words and home in variables:
                return process
        raise SystemExit("no resident process has started")


@contextmanager
def guarded(assize: Path) -> Iterator[Guarded]:
    with account() as place:
        # A copy, as an install leaves it. The system caches the linker's own file less well.
        installed = Path(shutil.copy(assize, place.home / "assize"))
        place.env["SHELL"] = shutil.which("bash") or "bash"
        place.run(installed, "install", "claude")
        yield Guarded(place, installed)


def nah_hook(programs: Programs, place: Account) -> list[str | Path]:
    return [shutil.copy(programs.nah, place.home / "nah"), "hook", "claude", "run"]


def everyday(programs: Programs) -> None:
    with guarded(programs.assize) as ours, account() as theirs:
        rivals = {
            "nah": rival(theirs, *nah_hook(programs, theirs)),
            "assize": rival(ours.place, ours.assize, "hook", "claude", "--user"),
        }
        os.sync()
        title = f"the hook before {len(COMMANDS)} everyday commands (target: 0.5x)"
        report(title, in_turns(rivals, len(COMMANDS)))


def whole_call(programs: Programs, count: int) -> None:
    with guarded(programs.assize) as ours:
        place = ours.place
        edit, nah = ours.edits(committed(place, count)), nah_hook(programs, place)
        edit(-1)
        os.sync()

        def theirs(call: int) -> float:
            event = place.event("PreToolUse", "./edit", call)
            return milliseconds(lambda: place.run(*nah, feed=event))

        title = f"a call that changes one of {count:,} files (target: 1.5x)"
        report(title, in_turns({"nah's one hook": theirs, "both of ours": edit}, ROUNDS))
        process = ours.resident()
        status = dict(line.split(":") for line in (process / "status").read_text().splitlines())
        held = int(status["VmRSS"].split()[0]) * 1024
        report("its memory", {"allowed": 60 + count * 300 / 1e6, "resident": held / 1e6}, "MB")

        def used() -> int:
            threads = process.glob("task/*/schedstat")
            return sum(int(thread.read_text().split()[0]) for thread in threads)

        time.sleep(0.2)
        first = used()
        time.sleep(2)
        print(f"its CPU time in 2 idle seconds: {(used() - first) / 1e6:.2f} ms", flush=True)


def sizes(programs: Programs) -> None:
    for count in [100, 10_000, 100_000]:
        whole_call(programs, count)


def kept(programs: Programs, kind: type[servers.Server], fill: str) -> None:
    with (
        servers.running(kind) as server,
        guarded(programs.assize) as plain,
        guarded(programs.assize) as keeping,
    ):
        server.ask(fill)
        rivals = {
            "with none": plain.edits(committed(plain.place, 100)),
            f"with {server.engine}": keeping.edits(committed(keeping.place, 100)),
        }
        keeping.place.run(keeping.assize, "db", "add", server.url())
        title = "that call with a kept database that has not changed (target: 5 ms more)"
        report(title, in_turns(rivals, ROUNDS))


def database(programs: Programs) -> None:
    tools = sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1:]
    os.environ["PATH"] = os.pathsep.join([os.environ["PATH"], *map(str, tools), "/usr/sbin"])
    kept(programs, servers.Postgres, "CREATE TABLE numbers AS SELECT generate_series(1, 100000)")
    kept(programs, servers.Mysql, "CREATE TABLE numbers AS SELECT seq FROM seq_1_to_100000")
    kept(programs, servers.Redis, "".join(f"set number:{n} {n}\n" for n in range(10_000)))


def confined_start(programs: Programs) -> None:
    with guarded(programs.assize) as ours:
        place, bash = ours.place, ["bash", "-c", "true"]
        committed(place, 100)
        rivals: dict[str, Timer] = {
            "bash -c true": lambda _: milliseconds(lambda: place.run(*bash)),
            "assize": lambda call: ours.call("true", call)[1],
        }

        def sandlock() -> None:
            sandbox = import_module("sandlock").Sandbox(
                fs_readable=["/"], fs_writable=[str(place.home)], cwd=place.project, env=place.env
            )
            if not sandbox.run(bash).success:
                raise SystemExit("sandlock failed")

        if find_spec("sandlock"):
            rivals["sandlock, as a library"] = lambda _: milliseconds(sandlock)
        os.sync()
        report("starting a confined command (target: 3 ms more)", in_turns(rivals, ROUNDS))


def first_snapshot(programs: Programs) -> None:
    with account() as place:
        committed(place, 100_000)
        figures = {}
        for name, build in programs.builds().items():
            place.env["ASSIZE_HOME"] = str(place.home.parent / name)
            os.sync()
            event = place.event("PreToolUse", "make", 0)
            figures[name] = milliseconds(partial(place.run, build, "hook", "claude", feed=event))
        report("the first snapshot of 100,000 files (target: 0.5x, or 4 s)", figures)


def cpu_time(work: Callable[[], object]) -> float:
    """That of the processes which `work` waits for, in milliseconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    work()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1e3


def long_session(programs: Programs) -> None:
    figures: dict[str, dict[str, float]] = {}
    for name, build in programs.builds().items():
        with account() as place:
            files, dice = committed(place, 1_000), random.Random(1)
            for call in range(ACTIONS):
                place.run(build, "hook", "claude", feed=place.event("PreToolUse", "make", call))
                with dice.choice(files).open("a") as text:
                    text.write(f"edit {call}\n")
                place.run(build, "hook", "claude", feed=place.event("PostToolUse", "make", call))
            # So that no work is done where it is not counted.
            place.env["ASSIZE_RESIDENT"] = "off"
            for words in ["status", "diff --session bench", "undo --session bench --yes"]:
                took = cpu_time(partial(place.run, build, *words.split()))
                figures.setdefault(words, {})[name] = took
    for (words, times), target in zip(figures.items(), [60, 230, 513], strict=True):
        report(f"CPU time of `{words}` after {ACTIONS:,} actions (0.33x, or {target} ms)", times)


ROWS = [everyday, sizes, database, confined_start, first_snapshot, long_session]

if __name__ == "__main__":
    names = [row.__name__ for row in ROWS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assize", type=Path)
    parser.add_argument("nah", type=Path, help="nah 1.3.1 or later")
    parser.add_argument("--earlier", type=os.path.abspath, help="a build to compare with")
    parser.add_argument("--rows", nargs="+", choices=names, default=names)
    given = parser.parse_args()
    for row in ROWS:
        if row.__name__ in given.rows:
            row(Programs(given.assize.resolve(), given.nah.resolve(), given.earlier))
