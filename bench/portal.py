"""Times every page of the portal on a large ledger, and fails if one takes over 200 ms.

cargo build --release --bin assize --example fill
python3 bench/portal.py target/release/assize [ENTRIES]
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from pathlib import Path

sys.path += [
    str(Path(__file__).resolve().parents[1] / folder) for folder in ("tests", "tests/portal")
]

from stage import Stage
from support import PASSPHRASE

LIMIT_MS = 200
SAMPLES = 7


def work(stage: Stage) -> dict[str, str]:
    """One session of ordinary work with a hold, a denial and a refusal. Returns ids from it."""
    agent = stage.agent("Tidy the shop")
    for step in range(3):
        agent.run("ls")
        agent.run("cat README.md")
        edit = agent.run(f"echo {step} >> src/cart.py")
    for name in ("draft", "notes"):
        stage.write(name, "the only copy\n")
    stage.assize("deny", agent.run("rm notes")["hold_id"])
    agent.run("please tidy everything up")
    agent.call("arif_memory", mode="remember", content="The cart rounds to cents.")
    hold = agent.run("rm draft")["hold_id"]
    return {"action": edit["seal_verdict_id"], "hold": hold, "session": agent.session["session_id"]}


def measure(stage: Stage, entries: int) -> bool:
    stage.enrol()
    ids = work(stage)
    subprocess.run(
        [Path(stage.binary).parent / "examples" / "fill", str(entries)], env=stage.env, check=True
    )
    # A running server adds each act to the graph's index as it comes. These came all at once.
    act = stage.assize("graph")["nodes"][0]["id"]
    origin = stage.serve()
    headers = {"Content-Type": "application/json"}

    def fetch(path: str, body: bytes | None = None) -> bytes:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(urllib.request.Request(origin + path, body, headers)) as answer:
            return bytes(answer.read())

    credentials = json.dumps({"operator": "ada", "passphrase": PASSPHRASE}).encode()
    headers["Authorization"] = "Bearer " + json.loads(fetch("/login", credentials))["token"]
    size = json.loads(fetch("/api/pulse"))["entries"]
    middle = f"before={size // 2}"
    filters = [
        *("", middle, "refused=true", "attested=true", "changed=true", "verdict=VOID"),
        *("agent=local", "agent=nobody", "text=cart", "text=nowhere", "until=2020-01-01T00:00"),
        f"workspace={urllib.parse.quote(str(stage.root))}",
        f"session={ids['session']}",
    ]
    pages = [
        *("/", f"/?{middle}", "/?hours=168", f"/holds/{ids['hold']}"),
        *(f"/timeline?{query}" for query in filters),
        *(f"/entries/{ids['action']}", f"/changes?session={ids['session']}", f"/entries/{act}"),
        *("/graph", f"/graph?{middle}", f"/graph?claim={act}", "/ask"),
        *("/agents", "/agents/local", "/agents/nobody", "/memories", "/memories?text=nowhere"),
        *("/constitution", "/verify", "/account", "/reference"),
    ]
    print(f"{size} entries\n{'median':>8} {'slowest':>8} {'KiB':>5}  page")
    worst = 0.0
    for page in pages:
        times = []
        for _ in range(SAMPLES):
            began = time.perf_counter()
            kib = len(fetch(page)) >> 10
            times.append((time.perf_counter() - began) * 1000)
        worst = max(worst, *times)
        print(f"{statistics.median(times):5.0f} ms {max(times):5.0f} ms {kib:5}  {page:.60}")
    print(f"The slowest answer took {worst:.0f} ms, and the limit is {LIMIT_MS} ms.")
    return worst <= LIMIT_MS


def main(assize: str, entries: str = "100000") -> None:
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage(assize, Path(folder))
        try:
            sys.exit(not measure(stage, int(entries)))
        finally:
            stage.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
