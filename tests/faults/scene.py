"""A project in which a command meets a fault, and what must hold afterwards."""

import json
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from support import new_home

SCENES = ("first", "run", "rollback", "undo")
# Git ignores it, so only Assize's own processes open it.
IGNORED = "data/out.txt"
REFUSED = 126

SETUP = f"""
git init -q -b main; mkdir src old data; echo /data > .gitignore; echo only > {IGNORED}
for f in README.md src/a src/b old/c; do echo $f > $f; done; ln -s a src/link
git add .; git commit -qm first
"""
COMMAND = "rm -r old; touch old; mv src/a src/moved; chmod +x src/b; ln -sfn b src/link"

Ran = subprocess.CompletedProcess[str]


class BrokenError(Exception):
    """A promise did not hold."""


def require(holds: bool, promise: str) -> None:
    if not holds:
        raise BrokenError(promise)


class Scene:
    """The project lies in `stage`. `wings` is for what no fault may reach."""

    def __init__(self, name: str, assize: Path, stage: Path, wings: Path) -> None:
        self.name, self.assize, self.base = name, str(assize), stage / name
        self.root, self.saved = self.base / "project", wings / name
        self.tally = wings / f"{name}.tally"
        # Faults strike the traced process, so that must do all the work.
        self.env = new_home(self.base) | {"ASSIZE_RESIDENT": "off"}
        self.root.mkdir()
        self.passes("bash", "-ec", SETUP)
        if name != "first":
            self.passes(self.assize, "run", "touch earlier; git add earlier")
        self.before = self.tree()

        steps = [
            {"write": {"path": IGNORED, "content": "new\n"}},
            {"write": {"path": "new/deep/file", "content": "new\n" * 5000}},
            {"run": f"echo ran >> {self.tally}; {COMMAND}"},
            {"commit": {"message": "second"}},
            *([{"run": "false"}] if name == "rollback" else []),
        ]
        self.command = [self.assize, "run", json.dumps({"steps": steps})]
        if name == "undo":
            self.passes(*self.command)
            self.command = [self.assize, "undo"]
        self.start = self.tree()
        shutil.copytree(self.base, self.saved, symlinks=True)

    def reset(self) -> None:
        shutil.rmtree(self.base)
        shutil.copytree(self.saved, self.base, symlinks=True)
        self.tally.write_text("")

    def run(self, words: Sequence[str]) -> Ran:
        return subprocess.run(
            words,
            cwd=self.root,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )

    def passes(self, *words: str) -> str:
        ran = self.run(words)
        require(ran.returncode == 0, f"{words[1]} passes, but: {ran.stdout}{ran.stderr}")
        return ran.stdout

    def tree(self) -> dict[str, object]:
        """Every file with its mode, the commit, the index, and any stray file in git's folder."""
        git = "git rev-parse HEAD; git ls-files -s; find .git -name '.assize*' -o -name '*.lock'"
        tree: dict[str, object] = {".git": self.run(["bash", "-c", git]).stdout}
        for path in self.root.rglob("*"):
            name = path.relative_to(self.root)
            if path.is_symlink():
                tree[str(name)] = path.readlink()
            elif name.parts[0] != ".git":
                tree[str(name)] = (path.stat().st_mode, path.is_file() and path.read_bytes())
        return tree

    def expect(self, wanted: dict[str, object], promise: str) -> None:
        found = self.tree()
        wrong = sorted(name for name in {*found, *wanted} if found.get(name) != wanted.get(name))
        require(not wrong, f"{promise}, but these differ: {wrong}")

    def recover(self, ran: Ran) -> str:
        """Checks every promise once the fault is over. Returns how the command had ended."""
        require("panicked" not in ran.stderr, "it does not crash")
        self.passes(self.assize, "verify")
        status = json.loads(self.passes(self.assize, "status", "--json"))
        require(not status["running"], "nothing is still under way")
        entries = [json.loads(line) for line in self.passes(self.assize, "export").splitlines()]
        starts = sum(entry.get("kind") == "start" for entry in entries)
        receipts = [entry["body"] for entry in entries if entry.get("kind") == "receipt"]
        require(starts == len(receipts), "each start has one receipt")
        unseen = [it["action"] for it in receipts if it["ending"] == "unreported"]
        named = [it["action"] for it in status["notices"] if "interrupted" in it["text"]]
        require(unseen == named, "status names what was interrupted")

        runs = len(self.tally.read_text().splitlines())
        if (
            ran.returncode == REFUSED and "SEAL" not in ran.stderr
        ) or "nothing was undone" in ran.stderr:
            require(runs == 0, "what is refused has not run")
            self.expect(self.start, "what is refused changes nothing")
        if ran.returncode == 0 and self.name == "undo":
            self.expect(self.before, "an undo that succeeds is whole")
        if self.tree() != self.before:
            self.passes(self.assize, "undo")
            self.expect(self.before, "undo gives back the exact tree")
            if self.name == "undo":
                self.passes(self.assize, "undo")
                self.expect(self.start, "the undo can be undone")
        require(len(self.tally.read_text().splitlines()) == runs <= 1, "it ran at most once")
        return "interrupted" if unseen else f"exit {ran.returncode}"
