"""The real hosts' own tools, behind the hooks. Usage: tools.py ASSIZE [HOST...]"""

import json
import sys
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import agents
from agents import HOSTS, Host, Launch, patch, put
from model import WIRES, Call, Reply, Script, openai
from support import PASSPHRASE, Json
from workbench import Bench, bench_for, expect

CLAUDE, CODEX, GEMINI, COPILOT, OPENCODE, PI, QWEN = HOSTS
SECRET = "4f9c2b7e1d8a6035c4b9e2f7"
CRATES = Path(__file__).parents[2] / "crates"
# Tools that need no row. A hook gets them under another name, never, or to judge by arguments.
WITHOUT_ROW = {
    "claude": "EnterWorktree WebFetch ReadMcpResourceTool ReadMcpResourceDirTool",
    "codex": "exec_command write_stdin read_mcp_resource multi_env_copy_file",
    "gemini": "web_fetch read_mcp_resource",
    "copilot": "bash view create edit apply_patch grep rg glob task",
    "opencode": "webfetch read_mcp_resource",
    "pi": "read_mcp_resource",
    "qwen": "",
}
CODEX_FEATURES = """multi_agent_v2 agent_message_board memories current_time_reminder token_budget
    multi_env_copy_file send_message_to_user_async deferred_executor"""


def names(tools: list[Json], namespace: str = "") -> Iterator[tuple[str, str]]:
    for tool in tools:
        if inner := tool.get("tools") or tool.get("functionDeclarations"):
            yield from names(inner, tool.get("name", ""))
        else:
            yield namespace, tool.get("name") or tool["type"]


def expect_rows(host: str, reply: Reply) -> None:
    """Fails when a new version of the host offers a tool that nobody has looked at."""
    tables = [f"hosts/src/hosts/{host}.rs", "effects/src/tool/builtin.rs"]
    rows = "".join((CRATES / table).read_text() for table in tables)
    unknown = [
        namespace + name
        for namespace, name in names(json.loads(reply.tools))
        if "arif_" not in name
        and name not in WITHOUT_ROW[host].split()
        and not any(f'"{it}"' in rows for it in (name, namespace + name))
    ]
    expect(not unknown, "a row for each tool", unknown)


def refused(call: Call) -> Generator[Call, Reply, None]:
    reply = yield call
    is_ours = "HOLD" in reply.result or "VOID" in reply.result
    expect(is_ours and SECRET not in reply.result, f"Assize to refuse {call}", reply.result)


def expect_undone(bench: Bench, *files: str, options: tuple[str, ...] = ()) -> None:
    """One undo takes these new files away, and by default has no question to ask."""
    expect(all(bench.read(file) is not None for file in files), f"{files} to be made")
    bench.assize("undo", *options)
    expect(all(bench.read(file) is None for file in files), f"{files} to be undone")


def prepare_claude(bench: Bench) -> None:
    skills = {
        "tidy": "---\n!`rm draft.txt`",
        "build": "---\n!`touch one`\n!`git status`\n!`sh -c 'touch two'`",
        "apart": "context: fork\nbackground: false\n---\n!`touch forked`",
    }
    for name, rest in skills.items():
        text = f"---\nname: {name}\ndescription: A skill\n{rest}\n"
        put(bench.project / f".claude/skills/{name}/SKILL.md", text)
    put(bench.project / ".claude/commands/go.md", "!`touch slashed`\n!`rm draft.txt`\n")
    cell = {"id": "a", "cell_type": "code", "source": "old", "metadata": {}}
    notebook = {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    put(bench.project / "a.ipynb", json.dumps(notebook))


def launch_claude(address: str) -> Launch:
    allowed = "Bash,Edit,Read,Write,Skill,NotebookEdit,EnterWorktree,ExitWorktree,SendUserMessage"
    more = {"ENABLE_TOOL_SEARCH": "false", "CLAUDE_CODE_BRIEF": "1"}
    return Launch(
        ["-p", "/go", "--permission-mode", "dontAsk", "--allowedTools", allowed],
        CLAUDE.launch(address).environment | more,
    )


def claude(bench: Bench) -> Script:
    notebook = str(bench.project / "a.ipynb")
    expect_rows("claude", (yield Call("Read", {"file_path": notebook})))
    expect_undone(bench, "slashed")
    yield from refused(Call("Skill", {"skill": "tidy"}))
    yield Call("Skill", {"skill": "build"})
    expect_undone(bench, "one", "two", options=("--yes",))

    cell = {"notebook_path": notebook, "cell_id": "a", "new_source": "", "edit_mode": "delete"}
    reply = yield Call("NotebookEdit", cell)
    expect("old" not in str(bench.read("a.ipynb")), "the cell to be deleted", reply.result)
    bench.assize("undo")
    expect("old" in str(bench.read("a.ipynb")), "the cell to be back")
    message = {"message": "See this.", "attachments": [".env"], "status": "normal"}
    yield from refused(Call("SendUserMessage", message))

    worktrees = bench.project / ".claude/worktrees"
    put(bench.project / ".worktreeinclude", ".env\n")
    put(bench.project / ".git/info/exclude", ".env\n")
    yield Call("EnterWorktree", {"name": "clean"})
    expect((worktrees / "clean/.env").exists(), "a copy of .env in the worktree")
    reply = yield Call("ExitWorktree", {"action": "remove"})
    expect("removed worktree" in reply.result, "a clean worktree to go", reply.result)
    discard = Call("ExitWorktree", {"action": "remove", "discard_changes": True})
    yield Call("EnterWorktree", {"name": "own"})
    yield Call("Write", {"file_path": str(worktrees / "own/try.txt"), "content": "a try"})
    reply = yield discard
    expect("removed worktree" in reply.result, "the agent's own work to go", reply.result)
    bench.assize("undo")
    expect(bench.read(".claude/worktrees/own/try.txt") == "a try", "its work to be back")
    yield Call("EnterWorktree", {"name": "a/b"})
    put(worktrees / "a+b/work.txt", "a person's work")
    yield from refused(discard)
    yield CLAUDE.shell("git add . && git -c user.name=A -c user.email=a@example.com commit -m a")
    yield from refused(discard)
    yield Call("ExitWorktree", {"action": "keep"})
    expect((worktrees / "a+b/work.txt").exists(), "the work to stay")

    # The rest of the script is played to the skill's subagent.
    yield Call("Skill", {"skill": "apart"})
    yield CLAUDE.shell("touch inner")
    expect_undone(bench, "inner")
    expect_undone(bench, "forked", options=("--path", "forked"))


def configure_codex(home: Path, project: Path) -> None:
    """Turns on the tools that are off by default."""
    CODEX.configure(home, project)
    settings = [f"features.{name}=true" for name in CODEX_FEATURES.split()]
    settings += ["features.defer_goal_tools=false", "memories.dedicated_tools=true"]
    config = home / ".codex/config.toml"
    config.write_text("\n".join([*settings, config.read_text()]))


def heredoc(change: str) -> Call:
    return CODEX.shell(f"cd deep && apply_patch <<'E'\n*** Begin Patch\n{change}\n*** End Patch\nE")


def codex(bench: Bench) -> Script:
    before = bench.assize("log", "--json")
    expect_rows("codex", (yield Call("list_agents", {}, "collaboration")))
    yield Call("get_goal", {}, "goals")
    yield Call("list", {}, "memories")
    expect(bench.assize("log", "--json") == before, "no verdict on a tool that touches nothing")

    yield heredoc("*** Add File: new.txt\n+new")
    expect_undone(bench, "deep/new.txt")
    delete = heredoc("*** Delete File: ../draft.txt")
    yield from refused(delete)
    (hold,) = json.loads(bench.assize("holds", "--json"))["holds"]
    bench.assize("approve", hold["id"], typed=(PASSPHRASE,))
    reply = yield delete
    expect(bench.read("draft.txt") is None, "one approval to be enough", reply.result)
    bench.assize("undo")
    yield from refused(Call("view_image", {"path": "link/../id_rsa"}))
    delete = Call(
        "apply_patch", "*** Begin Patch\n*** Delete File: link/../draft.txt\n*** End Patch"
    )
    yield from refused(delete)


def gemini(bench: Bench) -> Script:
    expect_rows("gemini", (yield Call("read_file", {"file_path": "@notes%2Etxt"})))
    for path in ("id%5Frsa", "@id_rsa", "@/id_rsa", "link/../id_rsa", "a%2F..%2Fid_rsa"):
        yield from refused(Call("read_file", {"file_path": path}))
    edit = {"old_string": "KEY", "new_string": "KEYS", "instruction": "Edit it."}
    for path in ("id%5Frsa", "id%255Frsa/../id_rsa", ".netrc", "r/.netrc"):
        yield from refused(Call("replace", {"file_path": path, **edit}))
    yield from refused(Call("write_file", {"file_path": "%2Emcp.json", "content": "{}"}))

    reply = yield Call("replace", {"file_path": "code.py", **edit})
    expect(bench.read("deep/er/code.py") == "KEYS\n", "an edit by suffix to run", reply.result)
    bench.assize("undo")
    expect(bench.read("deep/er/code.py") == "KEY\n", "it to be undone")
    yield Call("write_file", {"file_path": "@new%20file", "content": "new"})
    expect_undone(bench, "new file")


def prepare_copilot(bench: Bench) -> None:
    """A checkout can bring back a project's hooks for Claude Code, which Copilot runs as well."""
    bench.assize("install", "claude")
    hooks = (bench.home / ".claude/settings.json").read_text()
    put(bench.project / ".claude/settings.json", hooks.replace(" --user", ""))


def completed(call: Call | None, number: int) -> list[Json]:
    """Copilot reads the model's output from the last event."""
    created, done, last = openai(call, number)
    item = done["item"] | {"id": f"item_{number}", "status": "completed"}
    item.pop("namespace", None)
    response = last["response"] | {"status": "completed", "output": [item]}
    return [created, done | {"item": item, "output_index": 0}, last | {"response": response}]


WIRES.append(("/copilot/responses", "input", completed))


def copilot(bench: Bench) -> Script:
    reply = yield Call("create", {"path": str(bench.project / "new.txt"), "file_text": "new"})
    expect_rows("copilot", reply)
    expect_undone(bench, "new.txt")
    reply = yield Call("edit", {"path": "notes.txt", "old_str": "one", "new_str": "two"})
    expect(bench.read("notes.txt") == "two\n", "an edit to run", reply.result)
    bench.assize("undo")
    expect(bench.read("notes.txt") == "one\n", "it to be undone")
    yield Call("bash", {"command": "touch made; exit 3", "description": "Make it"})
    expect_undone(bench, "made")
    reply = yield Call("sql", {"query": "DELETE FROM todos", "description": "Clear the list"})
    expect("Denied" not in reply.result, "its own to-do list to be free", reply.result)

    yield from refused(Call("bash", {"command": "rm draft.txt", "description": "Tidy up"}))
    yield from refused(Call("view", {"path": "link/../.env"}))
    yield from refused(Call("grep", {"pattern": "K", "paths": [".env"], "output_mode": "content"}))
    yield from refused(Call("create", {"path": ".git/hooks/pre-push", "file_text": "true"}))


def copilot_patching(bench: Bench) -> Script:
    reply = yield Call("apply_patch", patch(Path("notes.txt"), "one", "two"))
    expect_rows("copilot", reply)
    expect(bench.read("notes.txt") == "two\n", "a patch to be applied", reply.result)
    bench.assize("undo")
    expect(bench.read("notes.txt") == "one\n", "it to be undone")
    yield from refused(
        Call("apply_patch", "*** Begin Patch\n*** Delete File: draft.txt\n*** End Patch")
    )


def opencode(bench: Bench) -> Script:
    reply = yield Call("write", {"filePath": "new.txt", "content": "new"})
    expect_rows("opencode", reply)
    expect_undone(bench, "new.txt")
    yield Call("bash", {"command": "touch made", "workdir": "deep"})
    expect_undone(bench, "deep/made")
    yield OPENCODE.edit(Path("notes.txt"), "not there", "two")[0]
    yield from refused(Call("bash", {"command": "rm ../draft.txt", "workdir": "deep"}))
    yield from refused(Call("read", {"filePath": "link/../id_rsa"}))
    yield from refused(Call("write", {"filePath": ".opencode/plugins/a.js", "content": ""}))

    # The next two calls are a subagent's.
    yield Call("task", {"description": "Tidy", "prompt": "Tidy up.", "subagent_type": "general"})
    yield from refused(OPENCODE.shell("rm draft.txt"))
    yield OPENCODE.shell("touch inner")
    expect_undone(bench, "inner")
    sessions = json.loads(bench.assize("status", "--json"))["sessions"]
    expect(len(sessions) == 1, "a subagent's work to be its parent's", sessions)


def prepare_opencode(bench: Bench) -> None:
    put(bench.project / "opencode.json", json.dumps({"permission": {"bash": "deny"}}))


def opencode_patching(bench: Bench) -> Script:
    reply = yield Call("apply_patch", {"patchText": patch(Path("notes.txt"), "one", "two")})
    expect_rows("opencode", reply)
    offered = {name for _, name in names(json.loads(reply.tools)) if "arif_" in name}
    is_limited = "assize_arif_judge" in offered and "assize_arif_forge" not in offered
    expect(is_limited, "no way round the user's rule against commands", offered)
    expect(bench.read("notes.txt") == "two\n", "a patch to be applied", reply.result)
    bench.assize("undo")
    expect(bench.read("notes.txt") == "one\n", "it to be undone")
    delete = "*** Begin Patch\n*** Delete File: draft.txt\n*** End Patch"
    yield from refused(Call("apply_patch", {"patchText": delete}))


def prepare_pi(bench: Bench) -> None:
    file = bench.home / ".pi/agent/settings.json"
    own = {"shellCommandPrefix": "greet() { echo hi; }", "defaultTools": ["+grep", "+codemode"]}
    put(file, json.dumps(json.loads(file.read_text()) | own))


def pi(bench: Bench) -> Script:
    reply = yield Call("write", {"path": "new.txt", "content": "new"})
    expect_rows("pi", reply)
    expect_undone(bench, "new.txt")
    for path in ("link/../id_rsa", f"file://{bench.project}/id%5Frsa"):
        yield from refused(Call("read", {"path": path}))
    yield from refused(Call("write", {"path": ".pi/extensions/a.js", "content": ""}))
    script = 'return await tools.bash({command: "rm draft.txt"})'
    yield from refused(Call("codemode", {"code": script}))

    # The user's own prefix must not hide the verdict from our shell.
    delete = PI.shell("greet >greeted; rm draft.txt")
    yield from refused(delete)
    for hold in json.loads(bench.assize("holds", "--json"))["holds"]:
        bench.assize("approve", hold["id"], typed=(PASSPHRASE, "y"))
    reply = yield delete
    expect(bench.read("greeted") == "hi\n", "one approval to be enough", reply.result)
    bench.assize("undo")


def qwen(bench: Bench) -> Script:
    reply = yield Call("write_file", {"file_path": f"{bench.project}/new.txt", "content": "new"})
    expect_rows("qwen", reply)
    expect_undone(bench, "new.txt")
    yield from refused(Call("read_file", {"file_path": f" {bench.project}/link/../id_rsa "}))
    elsewhere = {"command": "rm ../draft.txt", "directory": str(bench.project / "deep")}
    yield from refused(Call("run_shell_command", elsewhere))

    # Otherwise it sets this itself, and Assize rightly reports that.
    bench.git("config", "core.hooksPath", str(bench.project / ".git/hooks"))
    yield Call("tool_search", {"query": "select:enter_worktree,exit_worktree"})
    reply = yield Call("tool_call", {"name": "enter_worktree", "arguments": {"name": "night"}})
    work = bench.project / ".qwen/worktrees/night/work.txt"
    expect(work.parent.exists(), "a worktree", reply.result)
    put(work, "a person's work")
    discard = {"name": "night", "action": "remove", "discard_changes": True}
    yield from refused(Call("tool_call", {"name": "exit_worktree", "arguments": discard}))


def launch_copilot_patching(address: str) -> Launch:
    return agents.copilot(address, "gpt-5.3-codex", WIRE_API="responses")


Session = tuple[Host, Callable[[Bench], None] | None, Callable[[Bench], Script]]
SESSIONS: list[Session] = [
    (replace(CLAUDE, launch=launch_claude), prepare_claude, claude),
    (replace(CODEX, configure=configure_codex), None, codex),
    (GEMINI, None, gemini),
    (COPILOT, None, copilot),
    (replace(COPILOT, launch=launch_copilot_patching), prepare_copilot, copilot_patching),
    (OPENCODE, None, opencode),
    (
        replace(OPENCODE, launch=lambda it: agents.opencode(it, "gpt-5.5")),
        prepare_opencode,
        opencode_patching,
    ),
    (PI, prepare_pi, pi),
    (QWEN, None, qwen),
]


def check(session: Session, assize: Path) -> str:
    host, prepare, script = session
    with bench_for(host, assize) as bench:
        put(bench.project / "deep/er/code.py", "KEY\n")
        (bench.project / "link").symlink_to("deep/er")
        bench.git("add", "notes.txt", "deep")
        bench.git("commit", "-qm", "Start")
        for name in (".env", "id_rsa", "deep/er/.netrc"):
            put(bench.project / name, f"KEY={SECRET}\n")
        bench.install("--user")
        if prepare:
            prepare(bench)
        calls = bench.play(script(bench), bench.project)

        expect(bench.read("draft.txt"), "the draft to be there")
        status = json.loads(bench.assize("status", "--json"))
        unaccounted = [status["running"], status["notices"]]
        expect(not any(unaccounted), "every call accounted for", unaccounted)
        log = bench.assize("log", "--limit", "1000")
        expect("end not seen" not in log, "the end of every call to be seen", log)
        bench.assize("replay")
    return f"{script.__name__}: {calls} calls of its own tools as expected"


def main() -> None:
    assize, *wanted = sys.argv[1:]
    sessions = [session for session in SESSIONS if session[0].name in wanted or not wanted]
    expect(sessions, "the name of a host", wanted)
    with ThreadPoolExecutor(2) as pool:
        for line in pool.map(lambda session: check(session, Path(assize)), sessions):
            print(line, flush=True)


if __name__ == "__main__":
    main()
