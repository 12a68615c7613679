"""A throwaway home with a project, an operator and a server, for the check and the benchmark."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from terminal import terminal

PASSPHRASE = "correct horse battery"

Json = dict[str, Any]


class Stage:
    """The workspace is `shop`, a git repository. All else lies beside it."""

    def __init__(self, assize: str, folder: Path) -> None:
        self.binary, self.folder = str(Path(assize).resolve()), folder.resolve()
        self.root = self.folder / "shop"
        self.children: list[subprocess.Popen[str]] = []
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder / "home"),
            "ASSIZE_HOME": str(self.folder / "store"),
            "ASSIZE_ENCODER": os.environ.get("ASSIZE_ENCODER", str(self.folder / "none")),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.write("../home/.gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n")
        self.write("src/cart.py", "def total(items):\n    return sum(i.price for i in items)\n")
        self.write("README.md", "# Shop\n")
        script = "git init -qb main && git add . && git commit -qm first"
        subprocess.run(["bash", "-c", script], cwd=self.root, env=self.env, check=True)

    def write(self, name: str, text: str) -> None:
        path = Path(os.path.normpath(self.root / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def start(
        self, words: list[str], env: dict[str, str], stdin: int = subprocess.PIPE
    ) -> subprocess.Popen[str]:
        with (self.folder / "log").open("a") as log:
            child = subprocess.Popen(
                [self.binary, *words],
                cwd=self.root,
                env=self.env | env,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.children.append(child)
        return child

    def assize(self, *words: str, given: Json | None = None, **env: str) -> Json:
        output, _ = self.start(["--json", *words], env).communicate(
            json.dumps(given) if given else ""
        )
        result: Json = json.loads(output)
        if "error" in result:
            raise RuntimeError(f"assize {' '.join(words)}: {result['error']}")
        return result

    def enrol(self) -> None:
        """Enrols `ada`, at a terminal."""
        with terminal(PASSPHRASE, PASSPHRASE) as keyboard:
            status = self.start(["operator", "add", "ada"], {}, keyboard).wait()
        if status:
            raise RuntimeError((self.folder / "log").read_text())

    def serve(self) -> str:
        """Starts a server, and returns its origin."""
        output = self.start(["serve", "--json", "--listen", "127.0.0.1:0"], {}).stdout
        return str(json.loads(next(output or iter(())))["url"]).rstrip("/")

    def close(self) -> None:
        for child in self.children:
            child.kill()
            child.wait()


class Agent:
    """One MCP session."""

    def __init__(self, stage: Stage, purpose: str, **env: str) -> None:
        self.server = stage.start(["mcp"], env)
        self.session: Json = {}
        client = {"name": "check", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        self.send({"id": 0, "method": "initialize", "params": hello})
        self.send({"method": "notifications/initialized"})
        opened = self.call("arif_init", intent=purpose)
        self.session = {name: opened[name] for name in ("session_id", "session_token")}

    def send(self, message: Json) -> Json:
        print(json.dumps({"jsonrpc": "2.0"} | message), file=self.server.stdin, flush=True)
        answer: Json = json.loads(next(self.server.stdout or iter(()))) if "id" in message else {}
        return answer

    def call(self, tool: str, **arguments: object) -> Json:
        params = {"name": tool, "arguments": arguments | self.session}
        answer = self.send({"id": 1, "method": "tools/call", "params": params})
        result: Json | None = answer.get("result", {}).get("structuredContent")
        if result is None or answer["result"].get("isError"):
            raise RuntimeError(f"{tool}: {answer}")
        return result

    def run(self, action: str, **arguments: object) -> Json:
        """Proposes an action, and runs it if it is sealed. Returns the verdict."""
        verdict = self.call("arif_judge", candidate=action, **arguments)
        if verdict["verdict"] == "SEAL":
            self.call("arif_forge", manifest="@judged", seal_verdict_id=verdict["seal_verdict_id"])
        return verdict
