"""What the benchmarks share: a throwaway account, and timing in turns."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support import PASSPHRASE, claude_event, new_home, terminal

REPOSITORY = Path(__file__).resolve().parents[1]
PEERS = REPOSITORY / "target/peers/bin"


@dataclass
class Account:
    """A home with one project in it."""

    home: Path
    project: Path
    env: dict[str, str]

    def run(self, *command: str | Path, feed: str = "") -> str:
        return subprocess.run(
            command,
            cwd=self.project,
            env=self.env,
            input=feed,
            text=True,
            stdout=PIPE,
            check=True,
        ).stdout

    def sign(self, *command: str | Path, confirms: bool = False) -> str:
        """Runs an operator's command, with the passphrase typed at each prompt."""
        with terminal(PASSPHRASE, "y" if confirms else PASSPHRASE) as keyboard:
            return subprocess.check_output(
                command, cwd=self.project, env=self.env, stdin=keyboard, stderr=DEVNULL, text=True
            )

    def event(self, name: str, command: str, call: int) -> str:
        return claude_event(name, "bench", self.project, "default", command, f"call-{call}")


@contextmanager
def account() -> Iterator[Account]:
    # Hooks take the temp folder for scratch, and it may be in memory, where a sync is free.
    cache = Path.home() / ".cache"
    cache.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        env = new_home(Path(folder))
        home = Path(env["HOME"])
        (home / "project").mkdir()
        made = Account(home, home / "project", env)
        made.run("git", "init", "--quiet", "--initial-branch", "main")
        yield made


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e3


def in_turns(rivals: Mapping[str, Callable[[int], float]], rounds: int) -> dict[str, float]:
    """Each rival's median. They take turns, so that a noisy moment falls on all alike."""
    times = [{name: rival(turn) for name, rival in rivals.items()} for turn in range(rounds)]
    return {name: statistics.median(turn[name] for turn in times) for name in rivals}


def report(title: str, figures: Mapping[str, float], unit: str = "ms") -> None:
    """Prints each figure, and how many times the first one it is."""
    print(title)
    first = next(iter(figures.values()))
    for name, figure in figures.items():
        print(f"  {name:34}{figure:10.2f} {unit}{figure / first:9.2f}x", flush=True)
