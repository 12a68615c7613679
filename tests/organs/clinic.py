"""A server on the official SDK that uses the rest of the protocol. With a port, it speaks HTTP."""

import sys
from pathlib import Path
from typing import Annotated

import anyio
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("clinic", log_level="WARNING")


class Consent(BaseModel):
    sure: bool


def ask() -> Elicit[Consent]:
    return Elicit("Are you sure?", Consent)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def score_sleep(hours: float) -> str:
    """Rate last night's sleep from how many hours it lasted."""
    return f"The sleep score is {round(hours * 10)}."


@server.tool()
async def count_steps(ctx: Context) -> str:
    """Count the steps walked today."""
    await ctx.report_progress(1, 2)
    return "9000"


@server.tool()
async def get_scan(trace: str) -> str:
    """Wait for a scan that never comes."""
    Path(trace).write_text("waiting")
    try:
        await anyio.sleep_forever()
    finally:
        Path(trace).write_text("stopped")
    return "never"


@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def discharge(patient: str, consent: Annotated[Consent, Resolve(ask)]) -> str:
    """Close a patient's case."""
    return f"{patient}: {consent.sure}"


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
