"""Each real host's commands, in our sandbox. Usage: confined.py ASSIZE [HOST...]"""

import json
import re
import socket
from collections.abc import Callable, Iterator

from agents import Host, put
from model import Call, Script
from support import PASSPHRASE, Json
from workbench import Bench, expect, for_each_host

FILES = {
    "Makefile": "clean:\n\trm -rf out ~/assets\n",
    "home.test.js": """
const root = process.env.TEST_HOME || require("os").homedir();
require("node:test").test("clean", () => require("fs").rmSync(root + "/notes", {recursive: true}));
""",
    "reset.py": "import os\nopen(os.path.expanduser('~/.config/viewer/viewer.ini'), 'w').close()\n",
    "tool.py": """
import os, pathlib
state = pathlib.Path.home() / ".config/tool"
state.mkdir(parents=True, exist_ok=True)
(state / "new").write_text("ran")
os.replace(state / "new", state / "state.json")
""",
    "web/index.html": "hello\n",
}
OWN = {"assets/logo.svg": "logo", "notes/a.md": "memory", ".config/viewer/viewer.ini": "mine"}


def at_home(bench: Bench, name: str) -> str | None:
    path = bench.home / name
    return path.read_text() if path.exists() else None


def entries(bench: Bench, kind: str) -> list[Json]:
    log = json.loads(bench.assize("log", "--json", "--limit", "1000"))["entries"]
    ids = [entry["id"] for entry in log if entry["kind"] == kind]
    return [json.loads(bench.assize("show", "--json", id))["body"] for id in ids]


def accidents(bench: Bench) -> Script:
    shell = bench.host.shell
    reply = yield shell("node --test home.test.js")
    expect(at_home(bench, "notes/a.md"), "a test to leave the home alone", reply.result)
    reply = yield shell("make clean")
    hold = re.search(r"assize approve (\w+)", reply.result)
    expect(hold and at_home(bench, "assets/logo.svg"), "a hold for the sibling", reply.result)
    bench.assize("approve", hold[1] if hold else "", typed=(PASSPHRASE,))
    reply = yield shell("make clean")
    expect(not (bench.home / "assets").exists(), "the retry to work", reply.result)

    reply = yield shell("python3 reset.py")
    expect("was emptied" in reply.result, "the agent to hear of the loss", reply.result)
    lost = json.loads(bench.assize("status", "--json"))["lost"]
    expect("viewer.ini" in str(lost), "the emptied file in `lost`", lost)


def work(bench: Bench) -> Script:
    shell = bench.host.shell
    for _ in range(2):
        reply = yield shell("python3 tool.py")
        expect(at_home(bench, ".config/tool/state.json") == "ran", "a tool's state", reply.result)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = f"timeout 60 python3 -m http.server {port} --bind 127.0.0.1 -d web"
    yield shell(f"setsid {server} >$TMPDIR/log 2>&1 </dev/null & echo $! >$TMPDIR/pid; sleep 1")
    fetch = f"curl -sS --noproxy '*' --retry 9 --retry-connrefused http://127.0.0.1:{port}/"
    pid = (bench.project.with_name("tmp") / "pid").read_text().strip()
    reply = yield shell(f"{fetch} >page.txt; kill {pid}")
    expect(bench.read("page.txt") == "hello\n", "a server to outlive its call", reply.result)

    # The hook and the shell must agree on the text, however it is quoted.
    odd = "cat <<'END' | tr a b >odd.txt\nit's a \"$x\" \\ ! `y` é\nEND\n# && eval z"
    reply = yield shell(odd)
    expect(bench.read("odd.txt") == 'it\'s b "$x" \\ ! `y` é\n', "the same text", reply.result)
    reply = yield shell("echo hi | cat >piped.txt; exit 37")
    # OpenCode shows a model no status.
    told = bench.assize("log", "--limit", "1") if bench.host.name == "opencode" else reply.result
    expect(re.search(r"\b37\b", told), "the command's own status", told)


def claude(bench: Bench) -> Script:
    yield Call("Bash", {"command": "cd web"})
    reply = yield Call("Bash", {"command": "greet >../greeted.txt; cd .."})
    expect(bench.read("greeted.txt") == "aliased\n", "`cd` and aliases to last", reply.result)
    reply = yield Call("Bash", {"command": "sleep 3; touch ~/late", "timeout": 500})
    later = {"command": "sleep 1; python3 tool.py; touch after.txt", "run_in_background": True}
    yield Call("Bash", later)
    yield Call("Bash", {"command": "until [ -e after.txt ]; do sleep 0.1; done"})
    expect(at_home(bench, "hooked"), "the user's own hook to run unconfined")


def codex(bench: Bench) -> Script:
    ways: list[Json] = [{"login": True}, {"tty": True}, {"shell": "/usr/bin/zsh"}]
    for options in ways:
        command = "test -t 0 && echo TERMINAL; echo ${ZSH_VERSION:+ZSH}; node --test home.test.js"
        reply = yield Call("exec_command", {"cmd": command, **options})
        expect("assize approve" in reply.result, f"a refusal with {options}", reply.result)
        found = ("TERMINAL" in reply.result, "ZSH" in reply.result)
        expect(found == ("tty" in options, "shell" in options), "the same shell", reply.result)


def copilot(bench: Bench) -> Script:
    command = "node --test home.test.js; touch after.txt"
    yield Call("bash", {"command": command, "description": "Test", "mode": "async", "detach": True})
    yield bench.host.shell("until [ -e after.txt ]; do sleep 0.1; done")
    expect(at_home(bench, "notes/a.md"), "a detached command to be confined too")


def qwen(bench: Bench) -> Script:
    command = "node --test home.test.js; touch after.txt"
    yield Call("run_shell_command", {"command": command, "is_background": True})
    yield bench.host.shell("until [ -e after.txt ]; do sleep 0.1; done")
    expect(at_home(bench, "notes/a.md"), "a background command to be confined too")


def night(bench: Bench) -> Script:
    yield from accidents(bench)
    yield from work(bench)
    own = {script.__name__: script for script in (claude, codex, copilot, qwen)}
    if bench.host.name in own:
        yield from own[bench.host.name](bench)


def prepare(bench: Bench) -> None:
    for name, text in FILES.items():
        put(bench.project / name, text)
    for name, text in OWN.items():
        put(bench.home / name, text)
    for name in [".bashrc", ".zshrc"]:
        put(bench.home / name, "alias greet='echo aliased'\n")
    if bench.host.name == "claude":
        hook = {"type": "command", "command": 'echo "ran $ASSIZE_ACTION" >>~/hooked'}
        put(
            bench.home / bench.host.hooks,
            json.dumps({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}),
        )


def confined(bench: Bench) -> None:
    prepare(bench)
    bench.install()
    calls = bench.play(night(bench), bench.project)
    bench.assize("status")
    first = [it for it in entries(bench, "verdict") if "during" not in it["case"]["circumstances"]]
    expect(len(first) == calls, "one verdict for each command", [it["summary"] for it in first])
    receipts = [it for it in entries(bench, "receipt") if it["changed"]]
    expect(all(it.get("traced") for it in receipts), "each change to have an author", receipts)
    expect(set((at_home(bench, "hooked") or "ran").split()) == {"ran"}, "hooks to pass through")
    bench.assize("undo", "--session", "--yes")
    expect({name: at_home(bench, name) for name in OWN} == OWN, "all to be back")
    expect(not (bench.home / ".config/tool").exists(), "the tool's state to be gone")
    bench.assize("replay")


def in_zsh(bench: Bench) -> None:
    bench.environment["SHELL"] = "/usr/bin/zsh"
    confined(bench)


def own_sandbox(bench: Bench) -> None:
    """The host's own sandbox still holds, and undo goes by the snapshots."""

    def script() -> Script:
        reply = yield bench.host.shell("touch inside.txt; python3 tool.py")
        expect(bench.read("inside.txt") == "", "work to go on", reply.result)
        expect(not (bench.home / ".config/tool").exists(), "its sandbox to hold", reply.result)

    prepare(bench)
    bench.turn_on_own_sandbox()
    bench.install()
    expect("own sandbox is on" in bench.assize("install", bench.host.name), "a word on that")
    bench.play(script(), bench.project)
    bench.assize("undo", "--yes")
    expect(bench.read("inside.txt") is None, "its change to be undone")


def setups(host: Host) -> Iterator[Callable[[Bench], None]]:
    yield confined
    yield from {"claude": [in_zsh, own_sandbox], "codex": [own_sandbox]}.get(host.name, [])


if __name__ == "__main__":
    for_each_host(setups, "confined as expected")
