"""Mean evidence recall at 10: one `remember` a turn, one `recall` a question, default settings.

Usage: score.py ASSIZE ENCODER CONVERSATIONS
"""

import asyncio
import json
import sys
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any

from mcp import Client, StdioServerParameters
from support import credentials, new_home

TARGET = 0.70


async def call(client: Client, tool: str, **arguments: object) -> dict[str, Any]:
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert isinstance(result.structured_content, dict)
    assert "warning" not in result.structured_content, result.structured_content["warning"]
    return result.structured_content


async def score(assize: str, encoder: str, conversation: dict[str, Any]) -> list[float]:
    """For each question, the share of its evidence that is recalled."""
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project")
        project.mkdir()
        env = new_home(Path(folder)) | {"ASSIZE_ENCODER": encoder}
        server = StdioServerParameters(command=assize, args=["mcp"], cwd=project, env=env)
        async with Client(server) as client:
            opened = await call(client, "arif_init", intent="keep a conversation")
            session = credentials(opened)
            turns = {}
            for turn in conversation["turns"]:
                kept = await call(
                    client, "arif_memory", mode="remember", content=turn["text"], **session
                )
                turns[kept["memory_id"]] = turn["id"]
            shares = []
            for asked in conversation["questions"]:
                found = await call(client, "arif_memory", query=asked["question"], **session)
                recalled = {turns[memory["memory_id"]] for memory in found["memories"][:10]}
                evidence = set(asked["evidence"])
                shares.append(len(evidence & recalled) / len(evidence))
            return shares


async def main(assize: str, encoder: str, file: str) -> int:
    conversations = [json.loads(line) for line in Path(file).read_text().splitlines()]
    scores = await asyncio.gather(*(score(assize, encoder, one) for one in conversations))
    shares = [share for one in scores for share in one]
    each = ", ".join(f"{mean(one):.3f}" for one in scores)
    print(f"evidence recall at 10: {mean(shares):.3f} on {len(shares)} questions ({each})")
    return int(mean(shares) < TARGET)


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
