"""A project with a database, the servers that work on them, and ways to reach those."""

import json
import os
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from mcp import StdioServerParameters
from mcp.types import CallToolResult, TextContent
from support import PASSPHRASE, free_port, new_home, terminal, wait_for_port

ASSIZE = os.environ["ASSIZE"]
SERVERS = Path(os.environ["SERVERS"])
CLINIC = [sys.executable, str(Path(__file__).with_name("clinic.py"))]


class Bench:
    def __init__(self, folder: Path) -> None:
        self.root, self.home, self.store = (folder / name for name in ("project", "home", "store"))
        for made in (self.root, self.home, self.store):
            made.mkdir(mode=0o700)
        self.env = new_home(folder, encoder=True)
        (self.root / "notes.txt").write_text("The launch is on Friday.\n")
        (self.root / ".env").write_text("API_KEY=not-for-agents\n")
        subprocess.check_call(["git", "init", "--quiet", self.root], env=self.env)
        self.sql("CREATE TABLE orders (item TEXT)")
        self.sql("INSERT INTO orders VALUES ('tea'), ('jam'), ('rye')")

        files = SERVERS / "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
        self.files = ["node", str(files), str(self.root)]
        self.sqlite = [
            "env",
            f"PYTHONPATH={SERVERS / 'sqlite'}",
            f"PYTHONPYCACHEPREFIX={SERVERS / 'bytecode'}",
            str(SERVERS / "sqlite/bin/mcp-server-sqlite"),
            f"--db-path={self.root / 'shop.db'}",
        ]

    def sql(self, statement: str) -> list[Any]:
        with closing(sqlite3.connect(self.root / "shop.db")) as database, database:
            return database.execute(statement).fetchall()

    def configure(self, **organs: dict[str, object]) -> None:
        lines = []
        for name, table in organs.items():
            lines += [
                f"[organ.{name}]",
                *(f"{key} = {json.dumps(it)}" for key, it in table.items()),
            ]
        (self.store / "config.toml").write_text("\n".join(lines))

    def started(self, *arguments: str, cwd: Path | None = None) -> StdioServerParameters:
        return StdioServerParameters(
            command=ASSIZE, args=list(arguments), cwd=cwd or self.root, env=self.env
        )

    def assize(self, *arguments: str, typed: str = "n\n") -> dict[str, Any]:
        """Runs a command as the person would, at a terminal on which `typed` is entered."""
        with terminal(*typed.splitlines()) as keys:
            command = [ASSIZE, "--json", *arguments]
            output = subprocess.check_output(command, cwd=self.root, env=self.env, stdin=keys)
        return dict(json.loads(output))

    def approve(self) -> None:
        """Becomes the first operator, and approves the last hold."""
        self.assize("operator", "add", "ada", typed=f"{PASSPHRASE}\n" * 2)
        self.assize("approve", self.assize("holds")["holds"][-1]["id"], typed=f"{PASSPHRASE}\ny\n")


@contextmanager
def clinic_over_http() -> Iterator[str]:
    port = free_port()
    with subprocess.Popen([*CLINIC, str(port)]) as server:
        try:
            wait_for_port(server, port)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            server.kill()


def said(result: CallToolResult) -> str:
    return "".join(part.text for part in result.content if isinstance(part, TextContent))
