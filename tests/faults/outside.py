"""Confined code does random things outside the project, and is killed. Afterwards each file is
unchanged, or undo brings it back. Usage: outside.py ASSIZE [FIRST_SEED LAST_SEED]
"""

import os
import random
import signal
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from support import claude_event, claude_shell, new_home

CHURN = Path(__file__).with_name("churn.py")
# A person's files, a tool's state, and a folder of the workspace.
TOPS = ["data", ".tool/state", "project/src"]


def plant(top: Path) -> None:
    for name in ["a", "b/a", "b/b/a", "b/c", "c/a", "c/d", "caf\udce9"]:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(os.fsencode(top / name))
    (top / "d").symlink_to("b")


def state(home: Path) -> dict[Path, tuple[int, bytes]]:
    def contents(path: Path, mode: int) -> bytes:
        if stat.S_ISLNK(mode):
            return os.fsencode(path.readlink())
        return path.read_bytes() if stat.S_ISREG(mode) else b""

    walks = [step for top in TOPS for step in os.walk(home / top)]
    paths = [Path(folder, name) for folder, folders, files in walks for name in folders + files]
    return {it: (it.lstat().st_mode, contents(it, it.lstat().st_mode)) for it in paths}


def family(process: int) -> list[int]:
    """A process and its descendants."""
    with suppress(OSError):
        lists = [it.read_text() for it in Path(f"/proc/{process}/task").glob("*/children")]
        return [process, *(it for child in " ".join(lists).split() for it in family(int(child)))]
    return []


def is_running(process: int) -> bool:
    with suppress(OSError):
        return Path(f"/proc/{process}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    return False


def play(assize: str, seed: int, folder: Path) -> int:
    """Gives the number of paths that had changed before the undo."""
    dice, env = random.Random(seed), new_home(folder)
    home = Path(env["HOME"])
    project = home / "project"

    def run(*command: str, feed: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command, cwd=project, env=env, input=feed, capture_output=True, text=True, check=False
        )

    for top in TOPS:
        plant(home / top)
    run("git", "init", "-q")
    run(assize, "install", "claude").check_returncode()
    before = state(home)
    for call in range(3):
        command = f"python3 {CHURN} {seed}.{call} {' '.join(str(home / top) for top in TOPS)}"
        pre, post = (
            claude_event(name, "night", project, "bypassPermissions", command, str(call))
            for name in ["PreToolUse", "PostToolUse"]
        )
        run(assize, "hook", "claude", feed=pre).check_returncode()
        with subprocess.Popen(
            claude_shell(home, command), cwd=project, env=env, stderr=subprocess.DEVNULL
        ) as shell:
            time.sleep(dice.uniform(0.05, 0.4))
            # The stand-in for the shell, the supervisor, the shell or the code.
            processes = family(shell.pid)
            if processes and dice.random() < 0.6:
                with suppress(ProcessLookupError):
                    os.kill(dice.choice(processes), signal.SIGKILL)
        while any(map(is_running, processes)):
            time.sleep(0.02)
        if dice.random() < 0.7:
            run(assize, "hook", "claude", feed=post).check_returncode()
        elif dice.random() < 0.5:
            stop = claude_event("Stop", "night", project, "bypassPermissions", "", "")
            run(assize, "hook", "claude", feed=stop).check_returncode()

    changed = state(home).items() ^ before.items()
    undo = run(assize, "undo", "--session", "--yes")
    wrong = state(home).items() ^ before.items()
    if wrong:
        raise SystemExit(f"seed {seed}: {sorted(wrong)[:8]!r}\n{undo.stdout}{undo.stderr}")
    run(assize, "replay").check_returncode()
    return len({path for path, _ in changed})


def main() -> None:
    assize, *limits = sys.argv[1:]
    first, last = map(int, limits or ["1", "12"])
    changed = 0
    for seed in range(first, last + 1):
        with tempfile.TemporaryDirectory() as folder:
            changed += play(assize, seed, Path(folder).resolve())
    if not changed:
        raise SystemExit("the code changed nothing, so nothing was tested")
    print(f"seeds {first} to {last}: {changed} changed paths, and all came back")


if __name__ == "__main__":
    main()
