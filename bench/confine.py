"""What confinement adds to a compile, a test suite and the unpacking of many files.

Usage: confine.py ASSIZE [ROUNDS], with the peers' Python.
"""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from rig import Account, account, in_turns, milliseconds, report
from support import claude_shell

MANIFEST = """
package = { name = "app", version = "0.1.0", edition = "2021" }
dependencies.mlua = { version = "0.10", features = ["lua54", "vendored"] }
"""
# Each leaves its results in `made`.
WORK = {
    "a compile: mlua, with Lua's C": "cargo build --quiet --offline --target-dir made",
    "a test suite: idna's, by pytest": "python3 -m pytest -q -o cache_dir=made idna-3.10/tests",
    "unpacking 30,000 files": "mkdir made && tar -xf ../files.tar -C made",
}


def furnish(place: Account, assize: Path) -> None:
    rust = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    place.env |= {name: it for name, it in os.environ.items() if "CERT" in name}
    place.env["PATH"] = f"{rust}/bin:{Path(sys.executable).parent}:{place.env['PATH']}"
    place.env |= {"SHELL": "/bin/bash", "PYTHONPATH": "idna-3.10"}
    (place.project / "Cargo.toml").write_text(MANIFEST)
    place.run("sh", "-c", "mkdir src && echo 'fn main() {}' >src/main.rs && cargo fetch --quiet")
    place.run("pip", "download", "--quiet", "--no-deps", "--no-binary", "idna", "idna==3.10")
    place.run("tar", "-xf", "idna-3.10.tar.gz")
    with tarfile.open(place.home / "files.tar", "w") as archive:
        for number in range(30_000):
            text = f"value = {number}\n".encode() * 100
            member = tarfile.TarInfo(f"{number // 1000}/{number // 50}/{number}.py")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    place.run(assize, "install", "claude")


def rivals(place: Account, assize: Path, command: str) -> dict[str, Callable[[int], float]]:
    bash, home = ["bash", "-c", command], str(place.home)

    def afresh(work: Callable[[], object], before: Callable[[], object] = lambda: None) -> float:
        shutil.rmtree(place.project / "made", ignore_errors=True)
        before()
        os.sync()
        return milliseconds(work)

    def under(*prefix: str | Path) -> Callable[[int], float]:
        return lambda _: afresh(lambda: place.run(*prefix, *bash))

    def hook(name: str, turn: int) -> None:
        place.run(assize, "hook", "claude", feed=place.event(name, command, turn))

    def confined(turn: int) -> float:
        shell = claude_shell(place.home, command)
        took = afresh(lambda: place.run(*shell), lambda: hook("PreToolUse", turn))
        print(f"  (the hook after it: {milliseconds(lambda: hook('PostToolUse', turn)):.0f} ms)")
        return took

    def sandlock() -> None:
        sandbox = import_module("sandlock").Sandbox(
            fs_readable=["/"], fs_writable=[home, "/tmp", "/dev"], cwd=place.project, env=place.env
        )
        result = sandbox.run(bash)
        if not result.success:
            raise SystemExit(f"sandlock failed: {result}")

    binds = ["--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/tmp", "--bind", home, home]
    return {
        "unconfined": under(),
        "assize": confined,
        "a supervisor that only continues": under(assize.parent / "examples/continue_only"),
        "sandlock": lambda _: afresh(sandlock),
        "bubblewrap": under("bwrap", *binds),
    }


def main(assize: Path, rounds: int) -> None:
    with account() as place:
        furnish(place, assize)
        for title, command in WORK.items():
            report(title, in_turns(rivals(place, assize, command), rounds))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 5)
