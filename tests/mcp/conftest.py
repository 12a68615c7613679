"""A clone of this repository, and the official MCP client connected to Assize in it.

Each test runs twice: over `assize mcp` on standard input, and over `assize serve`.
"""

import json
import os
import subprocess
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent
from support import credentials, new_home, terminal

REPOSITORY = Path(__file__).resolve().parents[2]
ASSIZE = os.environ["ASSIZE"]


@dataclass
class Agent:
    """Calls tools with one session's credentials."""

    client: Client
    session: dict[str, str] = field(default_factory=dict)

    async def open(self, **arguments: object) -> "Agent":
        opened = await Agent(self.client).call("init", intent="try the kernel", **arguments)
        return Agent(self.client, credentials(opened))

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
    transport: str = "stdio"

    @contextmanager
    def server(self, *options: str) -> Iterator[str]:
        """Runs `assize serve`, and gives its URL."""
        command = [ASSIZE, "serve", "--json", "--listen", "127.0.0.1:0", *options]
        with subprocess.Popen(command, cwd=self.root, env=self.env, stdout=subprocess.PIPE) as run:
            try:
                assert run.stdout
                yield json.loads(run.stdout.readline())["url"]
            finally:
                run.terminate()
        assert run.returncode == 0

    @asynccontextmanager
    async def agent(self, **options: Any) -> AsyncIterator[Agent]:  # noqa: ANN401
        """An agent with a session: the one whose token is in `env`, or else `local`."""
        async with AsyncExitStack() as stack:
            if self.transport == "http":
                url = stack.enter_context(self.server("--allow-local", "--workspace", "."))
                token = self.env.get("ASSIZE_AGENT_TOKEN")
                headers = {"Authorization": f"Bearer {token}"} if token else {}
                http = httpx2.AsyncClient(headers=headers, timeout=300, trust_env=False)
                await stack.enter_async_context(http)
                client = Client(streamable_http_client(f"{url}mcp", http_client=http), **options)
            else:
                stdio = StdioServerParameters(
                    command=ASSIZE, args=["mcp"], cwd=self.root, env=self.env
                )
                client = Client(stdio, **options)
            yield await Agent(await stack.enter_async_context(client)).open()

    def shell(self, command: str, typed: str = "") -> str:
        """Runs a command as the person would, at a terminal on which `typed` is entered."""
        with terminal(*typed.splitlines()) as keys:
            return subprocess.check_output(
                ["bash", "-ec", command], cwd=self.root, env=self.env, stdin=keys, text=True
            )


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture(params=["stdio", "http"])
def clone(tmp_path: Path, request: pytest.FixtureRequest) -> Clone:
    root, env = tmp_path / "clone", new_home(tmp_path)
    subprocess.check_call(["git", "clone", "--quiet", "--no-hardlinks", REPOSITORY, root])
    env["PATH"] = f"{Path(ASSIZE).parent}:{env['PATH']}"
    return Clone(root, env, request.param)
