"""A clone of this repository, and the official MCP client connected to `assize mcp` in it."""

import os
import pty
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import TextContent

REPOSITORY = Path(__file__).resolve().parents[2]
ASSIZE = os.environ["ASSIZE"]


@dataclass
class Agent:
    """Calls tools with one session's credentials."""

    client: Client
    session: dict[str, str] = field(default_factory=dict)

    async def open(self, **arguments: object) -> "Agent":
        opened = await Agent(self.client).call("init", intent="try the kernel", **arguments)
        return Agent(self.client, {name: opened[name] for name in ("session_id", "session_token")})

    async def call(self, verb: str, **arguments: object) -> dict[str, Any]:
        result = await self.client.call_tool(f"arif_{verb}", self.session | arguments)
        assert not result.is_error, result.content
        assert isinstance(result.structured_content, dict)
        return result.structured_content

    async def refusal(self, verb: str, **arguments: object) -> str:
        result = await self.client.call_tool(f"arif_{verb}", self.session | arguments)
        assert result.is_error, result.content
        assert isinstance(result.content[0], TextContent)
        return result.content[0].text

    async def order(self, candidate: object) -> dict[str, str]:
        """The arguments of arif_forge for a candidate that must be sealed."""
        verdict = await self.call("judge", candidate=candidate)
        assert verdict["verdict"] == "SEAL", verdict
        return {"seal_verdict_id": verdict["seal_verdict_id"], "manifest": "@judged"}

    async def do(self, candidate: object, **arguments: object) -> dict[str, Any]:
        return await self.call("forge", **await self.order(candidate), **arguments)


@dataclass
class Clone:
    root: Path
    env: dict[str, str]

    @asynccontextmanager
    async def agent(self) -> AsyncIterator[Agent]:
        server = StdioServerParameters(command=ASSIZE, args=["mcp"], cwd=self.root, env=self.env)
        async with Client(server) as client:
            yield await Agent(client).open()

    def shell(self, command: str, typed: str = "") -> str:
        """Runs a command as the person would, at a terminal on which `typed` is entered."""
        ours, theirs = pty.openpty()
        os.write(ours, typed.encode())
        try:
            return subprocess.check_output(
                ["bash", "-ec", command], cwd=self.root, env=self.env, stdin=theirs, text=True
            )
        finally:
            os.close(ours)
            os.close(theirs)


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture
def clone(tmp_path: Path) -> Clone:
    root, home = tmp_path / "clone", tmp_path / "home"
    home.mkdir()
    (home / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.com\n")
    subprocess.check_call(["git", "clone", "--quiet", "--no-hardlinks", REPOSITORY, root])
    path = f"{Path(ASSIZE).parent}:{os.environ['PATH']}"
    return Clone(root, {"PATH": path, "HOME": str(home), "ASSIZE_HOME": str(tmp_path / "store")})
