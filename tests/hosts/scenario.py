"""Each real host, set up by `assize install`. Usage: scenario.py ASSIZE [HOST...]"""

import json
import re
import sys
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from agents import HOSTS, PROMPT, Host
from model import Call, Reply, Script
from setups import setups_of
from support import PASSPHRASE
from workbench import Bench, bench_for, expect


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


def field(name: str, reply: Reply) -> str:
    """A field of an MCP result, however often its host has quoted it."""
    found = re.search(rf'{name}\\*": ?\\*"([\w.-]+)', reply.result)
    expect(found, f"a result with {name}", reply.result)
    return found[1] if found else ""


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
    ticket = {name: field(name, reply) for name in ("session_id", "session_token")}
    reply = yield host.mcp("arif_judge", {**ticket, "candidate": "echo $JAVA_HOME > java.txt"})
    verdict = {"seal_verdict_id": field("seal_verdict_id", reply), "manifest": "@judged"}
    reply = yield host.mcp("arif_forge", ticket | verdict)
    expect(bench.read("java.txt") == "/our/java\n", "the user's variables there", reply.result)

    yield host.shell("echo last > last.txt; exit 3")


def check(host: Host, assize: Path) -> str:
    started = time.monotonic()
    with bench_for(host, assize) as bench:
        bench.install()
        bench.environment["JAVA_HOME"] = "/our/java"
        calls = bench.play(session(host, bench), bench.project)
        status = json.loads(bench.assize("status", "--json"))
        expect(not status["running"] and not status["notices"], "every call accounted for", status)
        bench.assize("undo", "--yes")
        expect(bench.read("last.txt") is None, "a failed command's change to be undone")
        expect(PROMPT in str(status["sessions"]), "the user's prompt", status["sessions"])
        bench.assize("verify")
        bench.assize("replay")
    setups = setups_of(host.name)
    for setup in setups:
        with bench_for(host, assize) as bench:
            setup(bench)
    seconds = time.monotonic() - started
    return f"{host.name}: {calls} calls and {len(setups)} set-ups as expected, in {seconds:.1f} s"


def main() -> None:
    assize, *names = sys.argv[1:]
    hosts = [host for host in HOSTS if host.name in names or not names]
    expect(hosts, "the name of a host", names)
    with ThreadPoolExecutor() as pool:
        for line in pool.map(lambda host: check(host, Path(assize)), hosts):
            print(line, flush=True)


if __name__ == "__main__":
    main()
