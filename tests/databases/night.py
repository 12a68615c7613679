"""A project behind Claude Code's hook and shell, and the person who reads it in the morning."""

import json
import os
import subprocess
import tempfile
from itertools import count
from pathlib import Path

from support import PASSPHRASE, Json, claude_event, claude_shell, new_home, terminal


class Night:
    def __init__(self, folder: Path) -> None:
        self.env = new_home(folder) | {"SHELL": "/bin/bash", "USER": "tester"}
        self.env |= {"NODE_PATH": os.environ.get("NODE_PATH", ""), "PYTHONDONTWRITEBYTECODE": "1"}
        self.home = Path(self.env["HOME"])
        self.top, self.calls, self.session = self.home / "shop", count(), "night"
        self.top.mkdir()
        self.write(".gitignore", ".env\n")
        # Its text shows nothing of what it runs.
        self.write("run.pl", "exec 'bash', '-ec', `cat ../code`;\n")
        self.person("git init -q -b main && git add -A && git commit -qm start")
        self.person("assize install claude")

    def write(self, name: str, text: str) -> None:
        (self.top / name).write_text(text)

    def run(self, *command: str, feed: str = "") -> tuple[int, str]:
        # A file, since a server that stays would keep a pipe open.
        with tempfile.TemporaryFile("w+") as output:
            ran = subprocess.run(
                command,
                cwd=self.top,
                env=self.env,
                input=feed,
                text=True,
                stdout=output,
                stderr=output,
                timeout=600,
            )
            output.seek(0)
            return ran.returncode, output.read()

    def person(self, command: str, *, fails: bool = False) -> str:
        status, said = self.run("bash", "-ec", command)
        if bool(status) != fails:
            raise AssertionError(f"`{command}` ended with {status}:\n{said}")
        return said

    def sign(self, *words: str) -> None:
        with terminal(PASSPHRASE, PASSPHRASE if words[0] == "operator" else "y") as keyboard:
            command = ["assize", *words]
            subprocess.run(command, cwd=self.top, env=self.env, stdin=keyboard, check=True)

    def set_limit(self, mib: int) -> None:
        rules = self.person("assize policy show")
        self.write("../rules.toml", rules.replace("database_mib = 256", f"database_mib = {mib}"))
        self.sign("operator", "add", "ada")
        self.sign("policy", "set", "../rules.toml")

    def json(self, words: str) -> Json:
        return dict(json.loads(self.person(f"assize --json {words}")))

    def hook(self, event: str, command: str, call: int) -> str:
        feed = claude_event(event, self.session, self.top, "bypassPermissions", command, str(call))
        return self.run("assize", "hook", "claude", feed=feed)[1]

    def agent(self, command: str) -> tuple[bool, str]:
        """Whether a call succeeded, and all that the agent is told."""
        call = next(self.calls)
        if '"deny"' in (answer := self.hook("PreToolUse", command, call)):
            return False, answer
        status, said = self.run(*claude_shell(self.home, command))
        return status == 0, said + self.hook("PostToolUse", command, call)

    def passes(self, command: str) -> str:
        is_done, said = self.agent(command)
        if not is_done:
            raise AssertionError(f"`{command}` failed:\n{said}")
        return said

    def is_held(self, command: str) -> str:
        is_done, said = self.agent(command)
        if is_done or "HOLD" not in said:
            raise AssertionError(f"`{command}` was not held:\n{said}")
        return said

    def unread(self, code: str) -> str:
        self.write("../code", code)
        return "perl run.pl"

    def lost(self) -> list[Json]:
        return list(self.json("status")["lost"])
