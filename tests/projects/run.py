"""Plays each project's commands as Claude Code would. Usage: run.py [--all] [PROJECT...]"""

import json
import os
import pwd
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any

from catalogue import PROJECTS, Project
from support import claude_event, claude_shell, free_port, new_home

# How this machine reaches its registries.
NETWORK = ("PROXY", "CERT", "CA_BUNDLE", "REGISTRY", "INDEX")


def play(project: Project, user: str, confined: bool, folder: Path) -> None:
    env = {name: it for name, it in os.environ.items() if any(w in name.upper() for w in NETWORK)}
    env |= new_home(folder) | {"PATH": os.environ["TOOLS"], "SHELL": "/bin/bash", "USER": user}
    home = Path(env["HOME"])
    top, account = home / "project", pwd.getpwnam(user)
    # Java takes the home from the account, and not from HOME.
    env |= {"PORT": str(free_port()), "JAVA_TOOL_OPTIONS": f"-Duser.home={home}"}
    top.mkdir()
    for name, text in project.files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text.lstrip("\n"))
    identity: dict[str, Any] = {}
    if account.pw_uid != os.geteuid():
        subprocess.run(["chown", "-R", f"{user}:", folder], check=True)
        identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}

    def run(*command: str, feed: str = "") -> str:
        # A file, since a server that stays would keep a pipe open.
        with tempfile.TemporaryFile("w+") as output:
            ended = subprocess.run(
                command,
                cwd=top,
                env=env,
                input=feed,
                text=True,
                stdout=output,
                stderr=output,
                timeout=600,
                **identity,
            )
            output.seek(0)
            printed = output.read()
        if ended.returncode:
            raise AssertionError(f"{command} ended with {ended.returncode}:\n{printed[-3000:]}")
        return printed

    def hooked(command: str, call: int) -> str:
        pre, post = (
            claude_event(name, "night", top, "bypassPermissions", command, str(call))
            for name in ["PreToolUse", "PostToolUse"]
        )
        answer = run("assize", "hook", "claude", feed=pre)
        answer = "" if '"permissionDecision":"allow"' in answer else answer
        printed = run(*claude_shell(home, command))
        answer += run("assize", "hook", "claude", feed=post)
        if answer.strip() or "Assize" in printed:
            raise AssertionError(f"`{command}` drew a remark:\n{answer}\n{printed[-3000:]}")
        return printed

    run("sh", "-c", "git init -q -b main && git add -A && git commit -q --allow-empty -m start")
    if confined:
        run("assize", "install", "claude")
    # The last command shows that the others were confined.
    probe = ("grep Seccomp_filters /proc/self/status; echo action=${ASSIZE_ACTION:+set}", "=set")
    for call, (command, wanted) in enumerate(project.steps + [probe] * confined):
        printed = hooked(command, call) if confined else run("bash", "-c", command)
        if wanted not in printed:
            raise AssertionError(f"`{command}` did not print {wanted!r}:\n{printed[-3000:]}")
    if confined:
        status = json.loads(run("assize", "status", "--json"))
        if status["holds"] or status["lost"]:
            raise AssertionError(f"the morning is not quiet: {status['holds']} {status['lost']}")
        run("assize", "replay")


def check(project: Project, user: str, confined: bool) -> bool:
    started, fault = time.monotonic(), ""
    with tempfile.TemporaryDirectory() as folder:
        try:
            play(project, user, confined, Path(folder).resolve())
        except (AssertionError, subprocess.TimeoutExpired) as error:
            fault = f": FAILED: {error}"
    way = "confined" if confined else "unconfined"
    print(
        f"{project.name}, as {user}, {way}, {time.monotonic() - started:.1f} s{fault}", flush=True
    )
    return not fault


def main() -> None:
    is_all, names = "--all" in sys.argv, set(sys.argv[1:]) - {"--all"}
    chosen = [it for it in PROJECTS if (it.name in names if names else is_all or it.is_quick)]
    users = ["root", "nobody"] if os.geteuid() == 0 else [pwd.getpwuid(os.geteuid()).pw_name]
    cases = list(product(chosen, users, [False, True] if is_all else [True]))
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda case: check(*case), cases))
    if not (results and all(results)):
        raise SystemExit(f"{sum(results)} of {len(results)} runs passed")


if __name__ == "__main__":
    main()
