"""Packs a whole home that one release made: its ledger, snapshots, holds, documents and memory.

usage: home_fixture.py PATH_OF_ASSIZE RELEASE

It writes crates/assize/tests/fixture/home-RELEASE.tar.gz, and needs ASSIZE_ENCODER. Snapshots
know a workspace by its path, so the tests unpack it where it was made: /tmp/assize-home-RELEASE.
"""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from pathlib import Path

import acts
from support import PASSPHRASE, Agent, Json, claude_event, new_home, terminal

CENTURY = 100 * 365 * 24 * 3600
QUOTE = "served 0 queries in the last 30 days"


class Home:
    def __init__(self, binary: Path, top: Path) -> None:
        self.binary, self.project = binary, top / "project"
        self.env = new_home(top, encoder=True) | {"PATH": "/usr/bin:/bin"}
        self.project.mkdir()

    def run(self, *argv: str | Path, given: str = "") -> str:
        return subprocess.run(
            argv, cwd=self.project, env=self.env, input=given, text=True, capture_output=True
        ).stdout

    def shell(self, script: str) -> None:
        subprocess.run(["bash", "-ec", script], cwd=self.project, env=self.env, check=True)

    def assize(self, *arguments: str, given: object = None) -> Json:
        result: Json = json.loads(
            self.run(self.binary, "--json", *arguments, given=json.dumps(given))
        )
        return result

    def sign(self, *arguments: str, then: str = "y") -> None:
        with terminal(PASSPHRASE, then) as person:
            argv = [str(self.binary), *arguments]
            subprocess.run(argv, cwd=self.project, env=self.env, stdin=person, check=True)

    def hooked(self, session: str, command: str) -> None:
        for name, script in [("PreToolUse", command), ("PostToolUse", "true")]:
            given = claude_event(name, session, self.project, "bypassPermissions", command, command)
            if '"deny"' in self.run(self.binary, "hook", "claude", given=given):
                raise SystemExit(f"{command} was refused")
            self.shell(script)


def work(home: Home) -> None:
    home.shell(
        """git init -q --template= -b main; git init -q --template= --bare ../remote.git
        echo 'A project.' > README.md; echo 'dev.db*' > .gitignore
        printf 'tidy:\\n\\trm -r notes\\n' > Makefile; git add .; git commit -qm first
        git remote add origin ../remote.git; git push -qu origin main
        mkdir notes; echo 'the only copy' > notes/idea.txt; ln -s idea.txt notes/link
        echo 'theme = dark' > ~/viewer.ini
        for name in waits approved granted denied; do echo "$name" > "$name.txt"; done"""
    )
    with sqlite3.connect(home.project / "dev.db") as database:
        database.executescript("create table t(x); insert into t values (1), (2), (3)")
    home.hooked("night", "echo 'Now with undo.' >> README.md && git commit -qam second")
    home.hooked("night", "make tidy")
    home.hooked("night", "git tag v1; echo 'theme = light' > ~/viewer.ini")
    home.hooked("rows", "sqlite3 dev.db 'insert into t values (4)'")
    home.assize("run", "echo gone > undone.txt")
    home.assize("undo")


def holds(home: Home) -> None:
    home.sign("operator", "add", "ada", then=PASSPHRASE)
    # So that the holds still stand whenever the fixture is opened.
    rules = home.run(home.binary, "policy", "show")
    lasting = re.sub(r"(?m)^(approval|hold)_seconds = \d+", rf"\1_seconds = {CENTURY}", rules)
    (home.project.parent / "rules.toml").write_text(lasting)
    home.sign("policy", "set", "../rules.toml")
    names = ["waits", "approved", "granted", "denied"]
    held = {name: home.assize("run", f"rm {name}.txt")["hold_id"] for name in names}
    home.assize("run", "git push --force origin main")
    home.sign("approve", held["approved"])
    home.sign("approve", held["granted"], "--for", "36500d")
    home.assize("deny", held["denied"], "--note", "keep it")


def knowledge(home: Home) -> None:
    report = home.project.parent / "operations.md"
    report.write_text(f"# Operations\n\nThe orders_old table {QUOTE}.\n")
    home.assize("ingest", str(report))
    question = "Is the orders_old table safe to drop?"
    asked = ("How many queries did the orders_old table serve lately?", "queries", "<=", 0)
    turn = home.assize(
        "act", "frame", "-", given=acts.framing(f"Decide this: {question}", question, asked)
    )
    finding = {"sub_question": "q1", "signal": turn["signals"][0]["id"], "quote": QUOTE}
    completion = {
        "carries": acts.CARRIES_NOTHING,
        "findings": [finding | {"observed": 0, "holds": True}],
        "judgment": {"holds": True, "conjunction_prose": "The report shows no queries."},
        "outcome": {"answer": "Yes, by the report.", "confidence": 0.9},
    }
    if home.assize("act", "submit", turn["turn"], "-", given=completion)["verdict"] != "SEAL":
        raise SystemExit("the act was refused")
    remember(home, "Deploys roll back with make undo.")


def remember(home: Home, lesson: str) -> None:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [home.binary, "mcp"], cwd=home.project, env=home.env, stdin=pipe, stdout=pipe, text=True
    ) as server:
        agent = Agent(server, "keep a lesson")
        kept = agent.call("arif_memory", mode="remember", content=lesson)["memory_id"]
        held = agent.call(
            "arif_memory", mode="promote", memory_id=kept, to_tier="L4", human_approval=True
        )
        home.sign("approve", held["hold_id"])


def main() -> None:
    binary, release = Path(sys.argv[1]).resolve(), sys.argv[2]
    top = Path(f"/tmp/assize-home-{release}")
    top.mkdir()
    try:
        home = Home(binary, top)
        for part in [work, holds, knowledge]:
            part(home)
        fixtures = Path(__file__).resolve().parent.parent / "crates/assize/tests/fixture"
        with tarfile.open(fixtures / f"home-{release}.tar.gz", "w:gz") as archive:
            archive.add(top, arcname=".")
    finally:
        shutil.rmtree(top)


if __name__ == "__main__":
    main()
