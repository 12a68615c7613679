"""Asks the first StrategyQA questions, with the facts of a hundred ingested. See `run`."""

import argparse
import json
import os
import subprocess
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from support import free_port

INGESTED = 100
# A small model can repeat itself for ever.
MOST_TOKENS = 450


@contextmanager
def serve(server: str, model: str) -> Iterator[str]:
    port = free_port()
    options = f"--port {port} --ctx-size 8192 --parallel 1".split()
    options += ["--seed", "1", "--temp", "0.7", "--repeat-penalty", "1.1", "--log-disable"]
    with subprocess.Popen([server, "--model", model, *options]) as process:
        try:
            url = f"http://127.0.0.1:{port}"
            while not is_ready(url):
                if process.poll() is not None:
                    raise SystemExit("the model's server did not start")
                time.sleep(1)
            yield url
        finally:
            process.terminate()


def is_ready(url: str) -> bool:
    try:
        with urllib.request.urlopen(f"{url}/health", timeout=5):
            return True
    except OSError:
        return False


def outcome(result: dict[str, Any], answer: bool) -> str:
    if "error" in result:
        return "error"
    if result["verdict"] != "SEAL":
        return f"refused, {result['verdict']}"
    if result["holds"] is None:
        return "committed, unsettled"
    return "committed, right" if result["holds"] == answer else "committed, wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("assize", "server", "model", "data", "wire"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--questions", type=int, required=True)
    args = parser.parse_args()
    rows = json.loads(Path(args.data).read_text())[: max(INGESTED, args.questions)]

    with tempfile.TemporaryDirectory() as folder, serve(args.server, args.model) as url:
        env = os.environ | {"ASSIZE_HOME": f"{folder}/store", "ASSIZE_MODEL_URL": url}
        env["ASSIZE_MODEL"] = f"{args.wire}:SmolLM2-360M-Instruct"

        def assize(*words: str) -> dict[str, Any]:
            command = [args.assize, *words, "--json"]
            ran = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE)
            return dict(json.loads(ran.stdout))

        Path(folder, "facts.txt").write_text("\n\n".join(f for row in rows for f in row["facts"]))
        print(json.dumps(assize("ingest", "facts.txt")), flush=True)
        Path(folder, "store/config.toml").write_text(f"[model]\noutput_tokens = {MOST_TOKENS}\n")
        outcomes = Counter[str]()
        for row in rows[: args.questions]:
            result = assize("ask", row["question"])
            came = outcome(result, row["answer"])
            outcomes[came] += 1
            why = result.get("error") or sorted({reason["rule"] for reason in result["reasons"]})
            print(json.dumps({"qid": row["qid"], "outcome": came, "why": why}), flush=True)
        right, wrong = outcomes["committed, right"], outcomes["committed, wrong"]
        accuracy = right / (right + wrong) if right + wrong else None
        total = {"outcomes": outcomes, "accuracy_when_settled": accuracy}
        print(json.dumps(total | {"replays": assize("replay").get("ok", False)}))


if __name__ == "__main__":
    main()
