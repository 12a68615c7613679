"""The official client, through `assize proxy`, to real servers."""

import anyio
import pytest
from bench import CLINIC, Bench, clinic_over_http, said
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult, ListRootsResult, Root

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    yield bench
    bench.assize("replay")


async def test_files_are_judged_and_can_be_put_back(bench):
    bare = StdioServerParameters(command=bench.files[0], args=bench.files[1:])
    async with Client(bare) as client:
        tools = (await client.list_tools()).tools
    # Some hosts start every server in the user's home.
    async with Client(bench.started("proxy", "--", *bench.files, cwd=bench.home)) as client:
        assert (await client.list_tools()).tools == tools
        assert "Friday" in said(await client.call_tool("read_text_file", {"path": "notes.txt"}))
        for path in (".env", "none/../.env", str(bench.root / ".env")):
            refusal = await client.call_tool("read_multiple_files", {"paths": ["notes.txt", path]})
            assert refusal.is_error and "assize approve" in said(refusal)
        hook = {"path": ".git/hooks/pre-commit", "content": "x"}
        assert "F13" in said(await client.call_tool("write_file", hook))

        edit = {"path": "notes.txt", "edits": [{"oldText": "Friday", "newText": "Monday"}]}
        assert not (await client.call_tool("edit_file", edit)).is_error
        move = {"source": "notes.txt", "destination": "plan.txt"}
        assert not (await client.call_tool("move_file", move)).is_error
        assert "Monday" in (bench.root / "plan.txt").read_text()
        bench.assize("undo", "--since", "1h", "--yes")
        assert "Friday" in (bench.root / "notes.txt").read_text()

        async with anyio.create_task_group() as group:
            for n in range(8):
                group.start_soon(client.call_tool, "write_file", {"path": f"f{n}", "content": "x"})
        assert len(list(bench.root.glob("f?"))) == 8


@pytest.mark.filterwarnings("ignore")
async def test_a_relative_path_is_taken_from_the_clients_root(bench):
    hooks = bench.root / ".git/hooks"
    hooks.mkdir(exist_ok=True)

    async def roots(_):
        return ListRootsResult(roots=[Root(uri=hooks.as_uri())])

    proxy = bench.started("proxy", "--", *bench.files)
    async with Client(proxy, list_roots_callback=roots) as client:
        with anyio.fail_after(60):
            while "hooks" not in said(await client.call_tool("list_allowed_directories")):
                await anyio.sleep(0.1)
        refusal = await client.call_tool("write_file", {"path": "pre-commit", "content": "x"})
        assert "git hook" in said(refusal)


async def test_sql_that_destroys_waits_for_a_person_and_then_passes_once(bench):
    async with Client(bench.started("proxy", "--", *bench.sqlite), mode="legacy") as client:
        assert (await client.read_resource("memo://insights")).contents
        assert (await client.get_prompt("mcp-demo", {"topic": "tea"})).messages

        async def write(query):
            return await client.call_tool("write_query", {"query": query})

        assert not (await write("INSERT INTO orders VALUES ('drop table')")).is_error
        assert "jam" in said(
            await client.call_tool("read_query", {"query": "SELECT * FROM orders"})
        )
        for query in ("UPDATE orders SET item = 1", "drop/**/table orders", "DELETE FROM orders"):
            assert "HOLD" in said(await write(query))
        assert len(bench.sql("SELECT * FROM orders")) == 4
        bench.approve()
        assert not (await write("DELETE FROM orders")).is_error
        assert bench.sql("SELECT * FROM orders") == []
        assert "HOLD" in said(await write("DELETE FROM orders"))
    bench.assize("undo", "--yes")
    assert len(bench.sql("SELECT * FROM orders")) == 4


@pytest.fixture(scope="module", params=["stdio", "http"])
def clinic(request):
    if request.param == "stdio":
        yield CLINIC
        return
    with clinic_over_http() as url:
        yield [url]


@pytest.mark.parametrize(("mode", "revision"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
async def test_progress_elicitation_and_cancellation_pass(bench, clinic, mode, revision):
    async def consent(*_):
        return ElicitResult(action="accept", content={"sure": True})

    async def progress(done, *_):
        heard.append(done)

    async def until(state):
        with anyio.fail_after(60):
            while not trace.exists() or trace.read_text() != state:
                await anyio.sleep(0.1)

    heard, trace = [], bench.home / "trace"
    proxy = bench.started("proxy", "--", *clinic)
    async with Client(proxy, mode=mode, elicitation_callback=consent) as client:
        assert client.protocol_version == revision
        async with anyio.create_task_group() as group:
            group.start_soon(client.call_tool, "get_scan", {"trace": str(trace)})
            await until("waiting")
            assert said(await client.call_tool("count_steps", progress_callback=progress)) == "9000"
            group.cancel_scope.cancel()
        await until("stopped")
        assert heard == [1]

        assert "may destroy" in said(await client.call_tool("discharge", {"patient": "Ann"}))
        bench.approve()
        assert said(await client.call_tool("discharge", {"patient": "Ann"})) == "Ann: True"
