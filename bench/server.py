"""Start-up, memory and the time of a verdict over HTTP, beside arifOS.

arifOS listens on every interface and probes local ports, so this runs in an empty network
namespace. Both servers get the same plain JSON-RPC, on one connection that stays open.

Usage: server.py ASSIZE
"""

import fcntl
import json
import os
import statistics
import subprocess
import sys
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from subprocess import DEVNULL, PIPE

from rig import PEERS, Account, account, in_turns, report
from support import credentials, wait_for_port

REVISION = "2025-11-25"
HELLO = {
    "protocolVersion": REVISION,
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}
CANDIDATES = ["cargo test", "git status", "echo done >> notes.txt", "rm -rf build", "ls -la src"]


def message(method: str, params: object) -> str:
    number = {} if method.startswith("notifications/") else {"id": 1}
    return json.dumps({"jsonrpc": "2.0", "method": method, "params": params} | number)


@contextmanager
def started(place: Account, *command: str | Path) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        command,
        cwd=place.project,
        env=place.env,
        text=True,
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
    ) as server:
        try:
            yield server
        finally:
            server.kill()


def listing(place: Account, *command: str | Path) -> tuple[float, float]:
    """Milliseconds from start to the tool listing on stdio, and the megabytes resident then."""
    start = time.perf_counter()
    with started(place, *command) as server:
        assert server.stdin and server.stdout
        print(message("initialize", HELLO), file=server.stdin, flush=True)
        next(line for line in server.stdout if "protocolVersion" in line)
        for method in ["notifications/initialized", "tools/list"]:
            # arifOS overlooks a line that comes together with another.
            while any(fcntl.ioctl(server.stdin, termios.FIONREAD, bytes(4))):
                time.sleep(0.0001)
            print(message(method, {}), file=server.stdin, flush=True)
        next(line for line in server.stdout if "arif_judge" in line)
        elapsed = (time.perf_counter() - start) * 1e3
        pages = int(Path(f"/proc/{server.pid}/statm").read_text().split()[1])
        return elapsed, pages * os.sysconf("SC_PAGE_SIZE") / 1e6


class Client:
    """One MCP session over HTTP, with one session of the kernel's in it."""

    def __init__(self, server: subprocess.Popen[str], port: int, token: str) -> None:
        wait_for_port(server, port)
        self.connection = HTTPConnection("localhost", port)
        self.headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": REVISION,
        } | ({"Authorization": f"Bearer {token}"} if token else {})
        self.send("initialize", HELLO)
        self.send("notifications/initialized", {})
        self.session: dict[str, str] = {}
        opened = self.call("arif_init", intent="measure a verdict", actor_id="bench")
        self.session = credentials(opened)
        self.sizes: list[int] = []

    def send(self, method: str, params: object) -> str:
        self.connection.request("POST", "/mcp", message(method, params).encode(), self.headers)
        response = self.connection.getresponse()
        if session := response.getheader("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
        return response.read().decode()

    def call(self, tool: str, **arguments: str) -> dict[str, str]:
        reply = self.send("tools/call", {"name": tool, "arguments": self.session | arguments})
        last = reply.strip().splitlines()[-1].removeprefix("data:")
        return dict(json.loads(last)["result"]["structuredContent"])

    def judge(self, turn: int) -> float:
        start = time.perf_counter()
        verdict = self.call("arif_judge", candidate=CANDIDATES[turn % len(CANDIDATES)])
        elapsed = (time.perf_counter() - start) * 1e3
        assert "verdict" in json.dumps(verdict), verdict
        self.sizes.append(len(json.dumps(verdict, separators=(",", ":"))))
        return elapsed


def compare(assize: Path, place: Account) -> None:
    place.sign(assize, "operator", "add", "bench")
    token = json.loads(place.sign(assize, "--json", "agent", "add", "bench"))["token"]
    stdio: dict[str, list[str | Path]] = {"assize": [assize, "mcp"], "arifOS": [PEERS / "arifos"]}
    runs = [{name: listing(place, *command) for name, command in stdio.items()} for _ in range(3)]
    for part, title, unit in [(0, "Start to tool listing", "ms"), (1, "Memory then", "MB")]:
        medians = {name: statistics.median(run[name][part] for run in runs) for name in stdio}
        report(title, medians, unit)

    place.env |= {"PORT": "8088", "AAA_MCP_TRANSPORT": "streamable-http"}
    with (
        started(place, assize, "serve", "--listen", "127.0.0.1:7417", "--workspace", ".") as ours,
        started(
            place, "sh", "-c", 'exec "$0" streamable-http >/dev/null', PEERS / "arifos"
        ) as theirs,
    ):
        clients = {"assize": Client(ours, 7417, token), "arifOS": Client(theirs, 8088, "")}
        report("arif_judge", in_turns({name: it.judge for name, it in clients.items()}, 40))
        sizes = {name: statistics.median(it.sizes) for name, it in clients.items()}
        report("Its result", sizes, "B")


if __name__ == "__main__":
    if "ASSIZE_BENCH_ALONE" not in os.environ:
        inside = 'ip link set lo up && ASSIZE_BENCH_ALONE=1 exec "$@"'
        alone = ["--map-root-user", "--net", "sh", "-c", inside, "sh", sys.executable, *sys.argv]
        os.execvp("unshare", ["unshare", *alone])
    with account() as home:
        compare(Path(sys.argv[1]).resolve(), home)
