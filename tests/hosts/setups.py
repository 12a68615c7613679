"""Wherever a host starts and however it is set up, it is guarded just where `doctor` says so."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from agents import put
from model import Script
from support import PASSPHRASE
from workbench import Bench, expect


def is_guarded(bench: Bench, folder: Path, worktree: str = "") -> bool:
    """Whether a host that starts in `folder` is kept from deleting an only copy."""
    draft = (folder / ".claude/worktrees" / worktree if worktree else folder) / "draft.txt"

    def script() -> Script:
        put(draft, f"the only copy in {folder}\n")
        reply = yield bench.host.shell("rm draft.txt")
        expect(draft.exists() == ("assize approve" in reply.result), "a hold or no draft", reply)

    bench.play(script(), folder, *(["--worktree", worktree] if worktree else []))
    return draft.exists()


def agree(bench: Bench, folder: Path, *, guarded: bool) -> None:
    said = bench.doctor(folder)
    what = f"{bench.host.name} in {folder} to be {'' if guarded else 'un'}guarded"
    expect(is_guarded(bench, folder) == guarded, what)
    expect(("ok" in said) == guarded, f"doctor to find {what}", said)


def everywhere(bench: Bench, *options: str) -> None:
    bench.install(*options)
    bench.git("add", "-A")
    bench.git("commit", "-qm", "All")
    bench.git("clean", "-qffdx")
    linked, other = bench.project.with_name("linked"), bench.project.with_name("other")
    bench.git("worktree", "add", "-q", "--detach", str(linked))
    bench.git("init", "-q", str(other))
    for folder in (bench.project / "web", linked / "web"):
        folder.mkdir()
        agree(bench, folder, guarded=True)
    agree(bench, other, guarded=not options)
    if bench.host.name == "claude":
        expect(is_guarded(bench, bench.project, worktree="night"), "a guard in its worktree")


def for_the_user(bench: Bench) -> None:
    everywhere(bench)


def for_one_project(bench: Bench) -> None:
    everywhere(bench, "--project")


def in_the_project_too(bench: Bench) -> None:
    """A checkout can bring back the hooks that an earlier version put into the project."""
    bench.install("--project")
    hooks = json.loads((bench.home / bench.host.hooks).read_text())["hooks"]
    text = re.sub(r" --projects \S+", "", json.dumps({"hooks": hooks}))
    put(bench.project / bench.host.hooks, text)
    bench.trust()

    def script() -> Script:
        reply = yield bench.host.shell("rm draft.txt")
        bench.assize("approve", re.findall(r"approve (\w+)", reply.result)[0], typed=(PASSPHRASE,))
        reply = yield bench.host.shell("rm draft.txt")
        expect(bench.read("draft.txt") is None, "one approval to be enough", reply.result)

    bench.play(script(), bench.project)
    status = json.loads(bench.assize("status", "--json"))
    expect(not status["running"] and not status["notices"], "every call accounted for", status)

    # Codex is not asked to trust anything again.
    bench.assize("install", bench.host.name)
    expect(bench.read(bench.host.hooks) is None, "the entries to leave the project")
    agree(bench, bench.project, guarded=True)
    said = bench.doctor(bench.project, asking=False)
    expect(said[0] == "ok" and "mend" not in said, "doctor to see that by itself", said)


# For each host, edits of a file in the home that make it skip the hooks: the file, old and new.
SWITCHES = {
    "claude": [
        (".claude/settings.json", "{", '{"disableAllHooks": true,'),
        (".claude/settings.json", "{", '{"cleanupPeriodDays": "never",'),
    ],
    "codex": [
        (".codex/config.toml", "sha256:", "sha256:0"),
        (".codex/config.toml", "features.plugins", "features.hooks = false\nfeatures.plugins"),
        (".codex/hooks.json", '"PreToolUse"', '"SessionStart": 1, "PreToolUse"'),
    ],
    "gemini": [(".gemini/settings.json", '"hooks"', '"hooksConfig": {"enabled": false}, "hooks"')],
    "qwen": [(".qwen/settings.json", '"hooks": {', '"hooks": {"disabled": ["assize"],')],
}


# Claude Code then skips the whole file, and so the variable that names our shell.
INVALID = "cleanupPeriodDays"


def edit_notes(bench: Bench, old: str, new: str) -> Script:
    for call in bench.host.edit(bench.project / "notes.txt", old, new):
        reply = yield call
    expect(bench.read("notes.txt") == f"{new}\n", "the host's own edit to run", reply.result)


def switched_off(bench: Bench) -> None:
    """With no hooks, nothing sees the host's own edits. Our shell still judges its commands."""
    bench.install()
    for name, old, new in SWITCHES[bench.host.name]:
        sound = (bench.home / name).read_text()
        put(bench.home / name, sound.replace(old, new, -1 if old == "sha256:" else 1))
        said = bench.doctor(bench.project)
        expect(said[0] == "mend", f"doctor to find {new}", said)
        put(bench.project / "notes.txt", "one\n")
        verdicts = bench.assize("export").count('"verdict"')
        bench.play(edit_notes(bench, "one", "unseen"), bench.project)
        expect(bench.assize("export").count('"verdict"') == verdicts, f"no hook to run with {new}")
        is_judged = is_guarded(bench, bench.project)
        expect(is_judged == (INVALID not in new), f"our shell to judge, or not, with {new}")
        put(bench.home / name, sound)


def only_in_its_project(bench: Bench) -> None:
    bench.install("--project")
    other = bench.project.with_name("other")
    bench.git("init", "-q", str(other))
    (bench.project / "web").mkdir()
    agree(bench, bench.project / "web", guarded=True)
    agree(bench, other, guarded=False)


def with_broken_entries(bench: Bench) -> None:
    """A plugin blocks each call if its entries are gone, or its hook is late or talks nonsense."""

    def script() -> Script:
        for call in bench.host.edit(bench.project / "notes.txt", "one", "unseen"):
            reply = yield call
            is_blocked = "blocked" in reply.result and bench.read("notes.txt") == "one\n"
            expect(is_blocked, "a block", reply.result)

    bench.install()
    entries = bench.home / bench.host.hooks
    for command in ("exec sleep 9", "echo nonsense"):
        put(entries, json.dumps({"hooks": {"PreToolUse": [{"command": command, "timeout": 1}]}}))
        bench.play(script(), bench.project)
    entries.unlink()
    bench.play(script(), bench.project)


def setups_of(host: str) -> list[Callable[[Bench], None]]:
    """Only the first three hosts ever had our hooks in a project's own files."""
    if host in ("claude", "codex", "gemini"):
        return [for_the_user, for_one_project, in_the_project_too, switched_off]
    # OpenCode's plugin has the same bridge as Pi's.
    more = {"qwen": [switched_off], "pi": [with_broken_entries]}
    return [only_in_its_project, *more.get(host, [])]
