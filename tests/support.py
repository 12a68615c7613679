"""What the suites and benchmarks share: a throwaway home, a terminal, servers and an MCP client."""

import json
import os
import pty
import shlex
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PASSPHRASE = "correct horse"
END_OF_INPUT = "\x04"


def new_home(folder: Path, *, encoder: bool = False) -> dict[str, str]:
    """Makes a user's home in `folder`, and gives an environment whose store lies beside it."""
    home = folder / "home"
    home.mkdir(parents=True, exist_ok=True)
    (home / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.com\n")
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "ASSIZE_HOME": str(folder / "store"),
        "ASSIZE_ENCODER": os.environ["ASSIZE_ENCODER"] if encoder else str(folder / "none"),
        "GIT_CONFIG_NOSYSTEM": "1",
    }


@contextmanager
def terminal(*answers: str) -> Iterator[int]:
    """A standard input on which the answers are typed ahead. A further question gets none."""
    ours, theirs = pty.openpty()
    try:
        os.write(ours, ("".join(f"{answer}\n" for answer in answers) + END_OF_INPUT).encode())
        yield theirs
    finally:
        os.close(ours)
        os.close(theirs)


def claude_event(name: str, session: str, folder: Path, mode: str, command: str, call: str) -> str:
    """What Claude Code sends to a hook about a shell command."""
    return json.dumps(
        {
            "session_id": session,
            "transcript_path": "",
            "cwd": str(folder),
            "permission_mode": mode,
            "hook_event_name": name,
            "tool_name": "Bash",
            "tool_use_id": call,
            "tool_input": {"command": command},
        }
    )


def claude_shell(home: Path, command: str) -> list[str]:
    """How Claude Code starts a command, once `install` has set up its shell."""
    text = f"true && eval {shlex.quote(command)} < /dev/null && pwd -P >| /dev/null"
    return [str(home / ".claude/hooks/assize-shell"), text]


class Handler(BaseHTTPRequestHandler):
    """A handler of requests that logs nothing."""

    def body(self) -> bytes:
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def answer(self, media: str, body: bytes, status: int = 200) -> None:
        self.send_response(status)
        self.send_header("Content-Type", media)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"


@contextmanager
def serving(handler: type[Handler]) -> Iterator[Server]:
    with Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def wait_for_port(server: subprocess.Popen[Any], port: int) -> None:
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise RuntimeError(f"{server.args!r} ended before it listened")


def request(server: subprocess.Popen[str], method: str, **params: object) -> Json:
    """The result of one JSON-RPC request, over a server's standard input and output."""
    message = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
    print(json.dumps(message), file=server.stdin, flush=True)
    reply = next(it for it in map(json.loads, server.stdout or []) if it.get("id") == method)
    if "result" not in reply:
        raise RuntimeError(f"{method}: {reply}")
    return dict(reply["result"])


def credentials(opened: Json) -> dict[str, str]:
    """What later calls need from the result of `arif_init`."""
    return {name: opened[name] for name in ("session_id", "session_token")}


class Agent:
    """One session in a running `assize mcp`."""

    def __init__(self, server: subprocess.Popen[str], purpose: str) -> None:
        self.server = server
        self.session: dict[str, str] = {}
        hello = {"capabilities": {}, "clientInfo": {"name": "check", "version": "1"}}
        request(server, "initialize", protocolVersion="2025-06-18", **hello)
        ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        print(json.dumps(ready), file=server.stdin, flush=True)
        self.session = credentials(self.call("arif_init", intent=purpose))

    def call(self, tool: str, **arguments: object) -> Json:
        result = request(self.server, "tools/call", name=tool, arguments=arguments | self.session)
        if result.get("isError"):
            raise RuntimeError(f"{tool}: {result}")
        return dict(result["structuredContent"])

    def run(self, action: str, **arguments: object) -> Json:
        """Proposes an action, and runs it if it is sealed. Returns the verdict."""
        verdict = self.call("arif_judge", candidate=action, **arguments)
        if verdict["verdict"] == "SEAL":
            self.call("arif_forge", manifest="@judged", seal_verdict_id=verdict["seal_verdict_id"])
        return verdict
