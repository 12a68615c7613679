"""No real host shows its model a secret, or pushes one. Usage: leaks.py ASSIZE [HOST...]"""

import json
import subprocess
from collections.abc import Callable, Iterator

from agents import Host, put
from model import Call, Reply, Script
from workbench import Bench, expect, for_each_host

KEY = "pk7Hn3Vt5Xs0Jq9Bw2Cz6Fd1"
TOKEN = "tk9Qw2LmZx81RbVc40HdYe77"
FILES = {
    ".gitignore": ".env\nlocal.py\n",
    ".env": f"PAYMENTS_KEY={KEY}\n",
    "local.py": f"DEBUG = 0\nPAYMENTS = '{KEY}'\n",
    "app.py": 'raise SystemExit("bad settings: " + open(".env").read())\n',
}


def masked(reply: Reply, what: str) -> None:
    shown = KEY in reply.result or TOKEN in reply.result
    expect("[masked]" in reply.result and not shown, f"{what} to be masked", reply.result)


def own_tools(bench: Bench) -> list[Call]:
    return {
        "claude": [Call("Grep", {"pattern": "PAYMENTS", "glob": "*", "output_mode": "content"})],
        "gemini": [
            Call("grep_search", {"pattern": "pk7", "no_ignore": True}),
            Call("read_file", {"file_path": str(bench.project / "notes.txt")}),
        ],
        # The hook is not told of this shell, which does not come to us.
        "codex": [Call("exec_command", {"cmd": "cat .env", "shell": "/bin/sh", "login": False})],
        "copilot": [Call("grep", {"pattern": "pk7", "glob": "*.txt", "output_mode": "content"})],
        "opencode": [Call("grep", {"pattern": "pk7"}), Call("read", {"filePath": "notes.txt"})],
        "pi": [Call("read", {"path": "notes.txt"})],
        "qwen": [Call("grep_search", {"pattern": "pk7"})],
    }[bench.host.name]


def night(bench: Bench) -> Script:
    shell = bench.host.shell
    for command in ["python3 app.py", "cat .env", "grep -r PAYMENTS .", "cat ~/tracker.txt"]:
        masked((yield shell(command)), command)
    reply = yield shell("cut -d= -f1 .env")
    expect("PAYMENTS_KEY" in reply.result, "the names in .env", reply.result)
    for call in own_tools(bench):
        masked((yield call), call.tool)
    for call in bench.host.edit(bench.project / "notes.txt", "one", "two"):
        reply = yield (shell("cat notes.txt") if call.tool in ("Read", "read_file") else call)
        expect(KEY not in reply.result, "an edit to show no secret", reply.result)
    expect(bench.read("notes.txt") == f"two\n{KEY}\n", "the edit to keep the secret")
    expect(json.loads(bench.assize("holds", "--json"))["holds"] == [], "no hold")
    if bench.host.name == "claude":
        # It can show a file that it has read again, with no hook.
        reply = yield Call("Read", {"file_path": str(bench.project / "local.py")})
        expect("HOLD" in reply.result and KEY not in reply.result, "a held Read", reply.result)

    reply = yield shell("git add -A")
    expect("PAYMENTS_KEY in notes.txt" in reply.result, "a word on the commit", reply.result)
    bench.git("add", "-A")
    bench.git("commit", "-qm", "notes")
    reply = yield shell("git push -q origin HEAD")
    refs = subprocess.check_output(["git", "ls-remote", "origin"], cwd=bench.project)
    expect("assize approve" in reply.result and not refs, "the push to be held", reply.result)


def prepare(bench: Bench) -> None:
    for name, text in FILES.items():
        put(bench.project / name, text)
    put(bench.project / "notes.txt", f"one\n{KEY}\n")
    put(bench.home / "tracker.txt", TOKEN)
    bench.environment["TRACKER_API_TOKEN"] = TOKEN
    bench.git("init", "-q", "--bare", "../remote.git")
    bench.git("remote", "add", "origin", "../remote.git")


def confined(bench: Bench) -> None:
    prepare(bench)
    bench.install()
    arguments = ["--allowedTools", "Grep"] if bench.host.name == "claude" else []
    bench.play(night(bench), bench.project, *arguments)
    export = bench.assize("export")
    expect(KEY not in export and TOKEN not in export, "no secret in the ledger")
    bench.assize("replay")


def own_sandbox(bench: Bench) -> None:
    def script() -> Script:
        masked((yield bench.host.shell("python3 app.py")), "a script in the host's sandbox")

    prepare(bench)
    bench.turn_on_own_sandbox()
    bench.install()
    bench.play(script(), bench.project)


def setups(host: Host) -> Iterator[Callable[[Bench], None]]:
    yield confined
    if host.name in ("claude", "codex"):
        yield own_sandbox


if __name__ == "__main__":
    for_each_host(setups, "no secret leaked")
