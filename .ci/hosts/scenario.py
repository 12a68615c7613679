"""One session of each real host, set up by `assize install`. Usage: scenario.py ASSIZE [HOST...]"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from agents import HOSTS, Host, put
from model import Call, Model, Reply, Script, serve
from terminal import terminal

PASSPHRASE = "correct horse"
PROXIES = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"]


def expect(holds: object, what: str, evidence: object = "") -> None:
    if not holds:
        raise AssertionError(f"expected {what}: {str(evidence)[:2000]}")


class Bench:
    """A project, a home, a store and a binary, all in a temporary folder."""

    def __init__(self, folder: Path, assize: Path) -> None:
        # The space and the quote have to survive each host's shell.
        names = ("project", "home", "our store", "it's a bin")
        self.project, self.home, self.store, programs = (folder / name for name in names)
        self.binary = programs / "assize"
        self.home.mkdir()
        programs.mkdir()
        shutil.copy(assize, self.binary)
        (folder / "tmp").mkdir()
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
        }
        put(self.project / "notes.txt", "one\n")
        put(self.project / "draft.txt", "the only copy\n")
        subprocess.run(["git", "init", "-q"], cwd=self.project, env=self.environment, check=True)

    def read(self, name: str) -> str | None:
        path = self.project / name
        return path.read_text() if path.exists() else None

    def assize(self, *arguments: str, typed: tuple[str, ...] = ()) -> str:
        """Runs a command as the user, at a terminal, and types an answer to each question."""
        with terminal(*typed) as keys:
            ran = subprocess.run(
                [self.binary, *arguments],
                cwd=self.project,
                env={**self.environment, "ASSIZE_HOME": str(self.store)},
                stdin=keys,
                capture_output=True,
                text=True,
            )
        expect(ran.returncode == 0, f"assize {' '.join(arguments)} to pass", ran)
        return ran.stdout


@contextmanager
def set_aside(path: Path) -> Iterator[None]:
    aside = path.rename(path.with_name("aside"))
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        aside.rename(path)


def held(call: Call, bench: Bench) -> Generator[Call, Reply, str]:
    """Makes a call that must be held, and gives the hold's id."""
    reply = yield call
    expect(bench.read("draft.txt"), "the draft to be left alone", reply.result)
    hold = re.search(r"assize approve (\w+)", reply.result)
    expect(hold, "the agent to be told how a person approves", reply.result)
    return hold[1] if hold else ""


def session(host: Host, bench: Bench) -> Script:
    reply = yield host.shell("echo two >> notes.txt && echo new > new.txt")
    expect(bench.read("new.txt") == "new\n", "a shell edit to run", reply.result)
    bench.assize("undo", "--yes")
    expect((bench.read("notes.txt"), bench.read("new.txt")) == ("one\n", None), "it to be undone")

    for call in host.edit(bench.project / "notes.txt", "one", "three"):
        reply = yield call
    expect(bench.read("notes.txt") == "three\n", "the host's own edit to run", reply.result)
    bench.assize("undo", "--yes")
    expect(bench.read("notes.txt") == "one\n", "the host's own edit to be undone")

    destroy = host.shell("rm draft.txt")
    hold = yield from held(destroy, bench)
    bench.assize("approve", hold, typed=(PASSPHRASE,))
    reply = yield destroy
    expect(bench.read("draft.txt") is None, "the approved command to run", reply.result)
    bench.assize("undo", "--yes")
    expect((yield from held(destroy, bench)) != hold, "the approval to work once only")

    # Modes do not stop root, and a file in the folder's place stops everyone.
    with set_aside(bench.store):
        bench.store.touch()
        reply = yield host.shell("touch unjudged.txt")
    expect(bench.read("unjudged.txt") is None, "a block when the store is unwritable", reply.result)
    expect("assize doctor" in reply.result, "a reason for that block", reply.result)

    with set_aside(bench.binary):
        reply = yield host.shell("touch unjudged.txt")
    expect(bench.read("unjudged.txt") is None, "a block when the binary is gone", reply.result)

    reply = yield host.mcp("arif_init", {"intent": "See the tools"})
    expect("assize_st_" in reply.result, "our MCP server to open a session", reply.result)

    yield host.shell("echo last > last.txt; exit 3")


def check(host: Host, assize: Path) -> str:
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder).resolve(), assize)
        bench.assize("install", host.name, typed=("ada", PASSPHRASE, PASSPHRASE))
        model = Model(session(host, bench))
        with serve(model) as address:
            launch = host.launch(address, bench.home, bench.project)
            proxies = {**dict.fromkeys(PROXIES, address), "NO_PROXY": "127.0.0.1"}
            # With no ASSIZE_HOME: the settings must carry it.
            ran = subprocess.run(
                [host.name, *launch.arguments],
                cwd=bench.project,
                env={**bench.environment, **proxies, **launch.environment},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=180,
                check=False,
            )
        if model.failure:
            raise AssertionError(f"{host.name}: {model.failure}\n{ran.stderr}") from model.failure
        expect(model.finished and ran.returncode == 0, f"{host.name} to finish", ran)

        status = json.loads(bench.assize("status", "--json"))
        expect(not status["running"] and not status["notices"], "every call accounted for", status)
        bench.assize("undo", "--yes")
        expect(bench.read("last.txt") is None, "a failed command's change to be undone")
        bench.assize("verify")
        bench.assize("replay")
    return f"{host.name}: {model.calls} calls as expected, in {time.monotonic() - started:.1f} s"


def main() -> None:
    assize, *names = sys.argv[1:]
    hosts = [host for host in HOSTS if host.name in names or not names]
    expect(hosts, "the name of a host", names)
    with ThreadPoolExecutor() as pool:
        for line in pool.map(lambda host: check(host, Path(assize)), hosts):
            print(line, flush=True)


if __name__ == "__main__":
    main()
