"""How fast output is masked, and what is masked in texts that hold no secret.

Usage: masking.py ASSIZE FOLDER_OR_LOG...
"""

import os
import subprocess
import sys
from pathlib import Path

from rig import Account, account, in_turns, milliseconds
from support import claude_shell

MEGABYTES = 200


def contents(source: Path) -> bytes:
    files = sorted(source.rglob("*")) if source.is_dir() else [source]
    texts = (it.read_bytes() for it in files if it.is_file() and ".git" not in it.parts)
    return b"\n".join(text for text in texts if b"\0" not in text)


def shown(place: Account, assize: Path, name: str, turn: int) -> tuple[float, bytes]:
    """Has Claude Code's shell print a file. Gives the milliseconds, and the output."""
    command, output = f"cat ../{name}", place.home / "shown"
    place.run(assize, "hook", "claude", feed=place.event("PreToolUse", command, turn))
    shell = claude_shell(place.home, command)
    with output.open("wb") as file:
        took = milliseconds(
            lambda: subprocess.run(
                shell, cwd=place.project, env=place.env, stdout=file, stderr=subprocess.DEVNULL
            )
        )
    return took, output.read_bytes()


def measure(place: Account, assize: Path, source: Path) -> None:
    text = contents(source)
    (place.home / "once").write_bytes(text)
    (place.home / "long").write_bytes(
        (text * (MEGABYTES * 10**6 // len(text) + 1))[: MEGABYTES * 10**6]
    )
    pairs = zip(text.split(b"\n"), shown(place, assize, "once", 0)[1].split(b"\n"), strict=True)
    masked = [ours for theirs, ours in pairs if ours != theirs]
    took = in_turns({"": lambda turn: shown(place, assize, "long", turn + 1)[0]}, 3)[""]
    rate = MEGABYTES / took * 1e3
    print(f"{source.name}: {len(text) / 1e6:.1f} MB, {len(masked)} lines masked, {rate:.0f} MB/s")
    for line in sorted(set(masked))[:5]:
        print("   ", line.strip()[:120])


def main(assize: Path, sources: list[Path]) -> None:
    with account() as place:
        place.env["SHELL"] = "/bin/bash"
        values = (f"SERVICE_{number}_KEY={os.urandom(16).hex()}\n" for number in range(20))
        (place.project / ".env").write_text("".join(values))
        place.run(assize, "install", "claude")
        for source in sources:
            measure(place, assize, source)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), [Path(it) for it in sys.argv[2:]])
