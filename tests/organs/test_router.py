"""Every mode of `arif_route`, through the official client, in front of real servers."""

import json
from pathlib import Path

import acts
import pytest
from a2a.types import Message, Role, SendMessageRequest
from a2a.utils.proto_utils import validate_proto_required_fields
from bench import Bench, clinic_over_http, said
from google.protobuf.json_format import ParseDict
from mcp import Client
from support import credentials

pytestmark = pytest.mark.anyio
INTENTS = json.loads(Path(__file__).with_name("intents.json").read_text())


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("router"))
    with clinic_over_http() as url:
        bench.configure(
            files={"command": [*bench.files[:-1], "${workspace}"]},
            db={"command": bench.sqlite},
            WELL={"url": url, "trusted": True},
        )
        yield bench
    bench.assize("replay")


@pytest.fixture(scope="module")
async def client(bench):
    async with Client(bench.started("mcp")) as client:
        yield client


@pytest.fixture(scope="module")
async def arif(client):
    """Calls a verb, and gives its result or the text of its refusal."""
    opened = (await client.call_tool("arif_init", {"intent": "try the router"})).structured_content
    session = credentials(opened)

    async def call(verb="route", **arguments):
        result = await client.call_tool(f"arif_{verb}", session | arguments)
        return said(result) if result.is_error else result.structured_content

    return call


async def test_the_listing_is_small(client):
    (tool,) = (tool for tool in (await client.list_tools()).tools if tool.name == "arif_route")
    listed = {"description": tool.description, "inputSchema": tool.input_schema}
    assert len(json.dumps(listed, separators=(",", ":"))) <= 1400


async def test_status_and_kernel(arif, bench):
    organs = {it["organ"]: it for it in (await arif(mode="status"))["organs"]}
    connected = {name for name, it in organs.items() if it["connected"]}
    assert connected == {"files", "db", "WELL", "A-FORGE"} == set(organs) - {"GEOX", "WEALTH"}
    assert organs["WELL"]["transport"] == "http" and "read_query" in organs["db"]["tools"]
    (db,) = (await arif(mode="status", organ="db"))["organs"]
    assert all(tool["description"] and tool["input_schema"] for tool in db["tools"])
    kernel = (await arif(mode="kernel"))["kernel"]
    assert kernel["entries"] == bench.assize("verify")["entries"]
    assert (kernel["organs_configured"], kernel["stopped"]) == (3, False)


async def test_route(arif):
    absent = await arif(intent="interpret this seismic section")
    assert (absent["organ"], absent["connected"], "tool" in absent) == ("GEOX", False, False)
    assert (await arif(task="assess portfolio risk"))["organ"] == "WEALTH"
    found = await arif(intent="which tables does the database have?")
    assert (found["organ"], found["tool"], found["connected"]) == ("db", "list_tables", True)
    nothing = await arif(intent="translate this poem into French")
    assert not nothing["fits"] and "organ" not in nothing
    chosen = await arif(intent="assess portfolio risk", organ="well")
    assert chosen["organ"] == "WELL"
    assert "needs `intent`" in await arif()


@pytest.mark.parametrize("name", INTENTS)
async def test_triage_ranks_and_is_accurate(arif, name):
    wanted = {intent: to for to, intents in INTENTS[name].items() for intent in intents}
    intents, routes = list(wanted), []
    for start in range(0, len(intents), 50):
        batch = (await arif(mode="triage", intents=intents[start : start + 50]))["routes"]
        scores = [it.get("score", 0) for it in batch]
        assert scores == sorted(scores, reverse=True)
        routes += batch
    organs = tools = 0
    for route in routes:
        organ, _, tool = wanted[route["intent"]].partition(":")
        right = route.get("organ", "none") == organ
        organs += right
        tools += right and (not tool or route["tool"] in tool.split("|"))
    print(
        f"\n{name}: of {len(routes)}, {organs} have the right organ and {tools} the right tool too"
    )
    assert organs >= 0.75 * len(routes)


async def test_outcomes_move_later_routes(arif, bench):
    intent, alike = "how many jars of jam were ordered?", "how many jars of honey were ordered?"
    assert (await arif(intent=alike)).get("tool") != "read_query"
    tried = {"mode": "metabolize", "intent": intent, "organ": "db", "organ_tool": "read_query"}
    entry = await arif(**tried, outcome="success")
    assert bench.assize("show", entry["entry_id"])["kind"] == "routing"
    assert (await arif(intent=alike))["tool"] == "read_query"
    assert (await arif(intent="assess portfolio risk"))["organ"] == "WEALTH"
    await arif(**tried, outcome="failure")
    assert (await arif(intent=intent)).get("tool") != "read_query"
    assert "outcome" in await arif(**tried)


async def test_delegate_gives_a_valid_a2a_message(arif):
    result = await arif(mode="delegate", intent="assess portfolio risk", arguments={"years": 5})
    message = ParseDict(result["message"], Message())
    validate_proto_required_fields(SendMessageRequest(message=message))
    assert (message.role, message.parts[0].text) == (Role.ROLE_USER, "assess portfolio risk")
    assert message.parts[1].data.struct_value["organ"] == "WEALTH"


async def test_only_reads_are_called(arif):
    notes = await arif(organ_tool="read_text_file", arguments={"path": "notes.txt"})
    assert (notes["organ"], notes["result"]) == ("files", "The launch is on Friday.")
    assert "75" in (await arif(organ_tool="score_sleep", arguments='{"hours": 7.5}'))["result"]
    assert (await arif(organ_tool="read_text_file", arguments={"path": ".env"}))[
        "verdict"
    ] == "HOLD"
    for tool, arguments in [
        ("write_file", {"path": "a", "content": "x"}),
        ("read_query", {"query": "SELECT 1; DROP TABLE orders"}),
        ("append_insight", {"insight": "tea sells"}),
    ]:
        assert "arif_judge" in await arif(organ_tool=tool, arguments=arguments)
    assert "not connected" in await arif(organ="GEOX", organ_tool="interpret")


async def test_a_turn_can_quote_a_result(arif, bench):
    query = "SELECT count(*) AS order_count FROM orders"
    result = await arif(organ="db", organ_tool="read_query", arguments={"query": query})
    framing = acts.framing(
        "Decide whether the orders table holds any orders",
        "Does the orders table hold any orders?",
        ("How many orders does the orders table hold?", "order count", ">=", 1),
    )
    (bench.home / "framing.json").write_text(json.dumps(framing))
    signals = bench.assize("act", "frame", str(bench.home / "framing.json"))["signals"]
    assert any(query in it["source"] and it["text"] == result["result"] for it in signals), signals


async def test_any_other_call_goes_through_judge_and_forge(arif, bench):
    def step(query):
        call = {"organ": "db", "tool": "write_query", "arguments": {"query": query}}
        return json.dumps({"steps": [{"call": call}]})

    assert (await arif("judge", candidate=step("DROP TABLE orders")))["verdict"] == "HOLD"
    verdict = await arif("judge", candidate=step("INSERT INTO orders VALUES ('oat')"))
    done = await arif("forge", seal_verdict_id=verdict["seal_verdict_id"], manifest="@judged")
    assert [change["path"] for change in done["changes"]] == ["shop.db"]
    assert len(bench.sql("SELECT * FROM orders")) == 4
    bench.assize("undo", "--yes")
    assert len(bench.sql("SELECT * FROM orders")) == 3
