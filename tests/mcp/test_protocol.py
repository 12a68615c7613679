"""Both revisions of the protocol: the listing, resources, prompts and the link to a hold."""

import json
from contextlib import nullcontext

import pytest
from mcp import MCPError
from mcp.types import ElicitResult, ResourceTemplateReference

pytestmark = pytest.mark.anyio
revisions = pytest.mark.parametrize(
    ("mode", "revision"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")]
)


async def read(agent, path):
    return (await agent.client.read_resource(f"assize://{path}")).contents[0].text


@revisions
async def test_tools_resources_and_prompts(clone, mode, revision):
    async with clone.agent(mode=mode) as agent:
        client = agent.client
        assert client.protocol_version == revision
        tools = (await client.list_tools()).tools
        assert len(tools) == 9
        assert all(tool.output_schema and tool.annotations for tool in tools)
        made = (await agent.do("echo hello | tee a.txt"))["artifact_id"]

        for resource in (await client.list_resources()).resources:
            (contents,) = (await client.read_resource(resource.uri)).contents
            assert contents.mime_type == resource.mime_type
            assert not any(word in contents.text.lower() for word in ("lethal", "primum", "weapon"))
        assert await read(agent, "constitution") == clone.shell("assize policy show")
        floors = json.loads(await read(agent, "floors"))["floors"]
        assert [floor["floor"] for floor in floors] == [f"F{n}" for n in range(1, 14)]
        assert {"id": "stopped", "verdict": "VOID"} in floors[12]["rules"]
        entries = json.loads(await read(agent, "ledger/entries"))["entries"]
        head = json.loads(await read(agent, "ledger/head"))
        assert (head["size"], head["key"]) == (len(entries), clone.shell("assize key").strip())
        story = json.loads(await read(agent, f"ledger/entries/{made}"))
        assert story["attachments"]["stdout"] == "hello\n"
        (template,) = (await client.list_resource_templates()).resource_templates
        reference = ResourceTemplateReference(type="ref/resource", uri=template.uri_template)
        found = await client.complete(reference, {"name": "id", "value": made[:8]})
        assert found.completion.values == [made]
        for path in ("nothing", "ledger/entries/zz", f"ledger/entries/{'0' * 64}"):
            with pytest.raises(MCPError):
                await read(agent, path)

        for prompt in (await client.list_prompts()).prompts:
            arguments = {argument.name: "the value" for argument in prompt.arguments or []}
            text = (await client.get_prompt(prompt.name, arguments)).messages[0].content.text
            assert text.endswith("the value") == bool(arguments)
        with pytest.raises(MCPError, match="task"):
            await client.get_prompt("change")


@revisions
async def test_a_hold_is_brought_to_a_person_and_their_click_approves_nothing(
    clone, mode, revision
):
    opened = []

    async def open_link(_, request):
        opened.append(request.url)
        return ElicitResult(action="accept")

    clone.shell("echo only > draft.txt")
    with clone.server() if clone.transport == "stdio" else nullcontext():
        async with clone.agent(mode=mode, elicitation_callback=open_link) as agent:
            await agent.order("ls")
            held = await agent.call("judge", candidate="rm draft.txt", nonce="once")
            (hold,) = json.loads(await read(agent, "holds"))["holds"]
    assert (held["verdict"], hold["state"]) == ("HOLD", "waiting")
    assert held["hold_url"].endswith(f"/holds/{hold['id']}")
    # With no session, a server of the older revision cannot know what the client can do.
    knows = (clone.transport, revision) != ("http", "2025-11-25")
    assert opened == [held["hold_url"]] * knows
