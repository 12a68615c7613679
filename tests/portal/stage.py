"""A throwaway home with a project, an operator and a server, for the check and the benchmark."""

import json
import os
import subprocess
from pathlib import Path

from support import PASSPHRASE, Agent, Json, new_home, terminal


class Stage:
    """The workspace is `shop`, a git repository. All else lies beside it."""

    def __init__(self, assize: str, folder: Path) -> None:
        self.binary, self.folder = str(Path(assize).resolve()), folder.resolve()
        self.root = self.folder / "shop"
        self.children: list[subprocess.Popen[str]] = []
        self.env = new_home(self.folder, encoder="ASSIZE_ENCODER" in os.environ)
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

    def agent(self, purpose: str, **env: str) -> Agent:
        return Agent(self.start(["mcp"], env), purpose)

    def close(self) -> None:
        for child in self.children:
            child.kill()
            child.wait()
