"""Every mode of arif_init, arif_observe and arif_report, through the official client."""

import base64
import hashlib
import json
import os
from contextlib import nullcontext
from pathlib import Path

import acts
import anyio
import pytest
from conftest import Agent
from support import Handler, serving

pytestmark = pytest.mark.anyio

PAGE = b"""<h1>Orders</h1><p>The orders_old table served 0 queries in the last 30 days.</p>
<h1>Backups</h1><p>The newest backup of the orders_old table is 2 days old.</p>"""
SECRET = "plum-orchard-4471"
TYPED = "correct horse\n"


class Site(Handler):
    """A search engine, a page and a webhook."""

    def do_GET(self):
        self.server.asked.append(self.path)
        hit = {"url": f"{self.server.url}/page", "title": "Orders", "content": "On old orders."}
        if self.path.startswith("/search"):
            self.answer("application/json", json.dumps({"results": [hit]}).encode())
        else:
            self.answer("text/html", PAGE)

    def do_POST(self):
        body = json.loads(self.body())
        status = self.server.status
        if status == 200:
            self.server.posts.append(body)
        self.answer("text/plain", b"", status)


@pytest.fixture
def site():
    with serving(Site) as server:
        server.asked, server.posts, server.status = [], [], 200
        yield server


@pytest.fixture(autouse=True)
def encoder(clone):
    clone.env["ASSIZE_ENCODER"] = os.environ["ASSIZE_ENCODER"]


def configure(clone, text):
    (Path(clone.env["ASSIZE_HOME"]) / "config.toml").write_text(text)


def allow(site):
    return f'[fetch]\nallow = ["127.0.0.1:{site.server_port}"]\n'


def values(result):
    return {item["name"]: item["value"] for item in result["items"]}


def states(result):
    return {layer["layer"]: layer["state"] for layer in result["layers"]}


def names(result):
    return [item["provenance"]["source"].rpartition("/")[2] for item in result["items"]]


async def conclude(agent):
    """Commits an act that quotes the page. Returns its id."""
    prompt = "How many days old is the newest backup of the orders_old table?"
    framing = acts.framing(
        "Decide whether the backup of the orders_old table is fresh",
        "Is the orders_old backup fresh?",
        (prompt, "backup age in days", "<=", 7),
    )
    served = await agent.call("think", framing=framing)
    quote = "is 2 days old"
    signal = next(one["id"] for one in served["signals"] if quote in one["text"])
    finding = {"sub_question": "q1", "signal": signal, "quote": quote, "observed": 2, "holds": True}
    completion = {
        "carries": acts.CARRIES_NOTHING,
        "findings": [finding],
        "examinations": [],
        "judgment": {"holds": True, "conjunction_prose": "The page says that it is 2 days old."},
        "outcome": {"answer": "Yes.", "confidence": 0.9},
    }
    draft = (await agent.call("think", completion=completion))["draft_id"]
    state = (await agent.call("judge", candidate=draft))["judge_state_hash"]
    sealed = await agent.call("seal", payload=draft, judge_state_hash=state, ack_irreversible=True)
    return sealed["entry_id"]


async def test_sessions(clone):
    async with clone.agent() as agent:
        nobody = Agent(agent.client)
        first, again = [await nobody.call("init", mode="canary", nonce="n") for _ in range(2)]
        assert (first["nonce"], first["entries"]) == ("n", again["entries"])
        assert "session_token" not in first

        light = await nobody.call("init", mode="light", intent="peek", context={"a": "unkept"})
        resumed = await agent.call("init", mode="resume")
        assert light["expires"] < resumed["expires"]
        assert resumed["intent"] == "try the kernel"
        assert "unkept" not in clone.shell("assize export")
        state = await nobody.call("init", mode="preflight", session_id=light["session_id"])
        assert state["state"] == "live"
        assert (await agent.call("init", mode="validate"))["valid"]
        assert "F11" in await agent.refusal("init", mode="triage", session_token=SECRET)

        epoch = await agent.call("init", mode="epoch_open", epoch_id="night")
        await agent.do("echo draft > notes.txt; false")
        await agent.order("touch later")
        await agent.call("judge", candidate="git push --force")
        triage = await agent.call("init", mode="triage")
        assert triage["verdicts"] == {"SEAL": 2, "HOLD": 1}
        assert (triage["actions"], triage["failed"], triage["epoch_id"]) == (1, 1, "night")
        assert [one["summary"] for one in triage["unspent"]] == ["touch later"]
        assert triage["holds"][0]["state"] == "waiting"

        later = await agent.open()
        sealed = await later.call("init", mode="epoch_seal", epoch_id="night")
        assert int(sealed["checkpoint"].split("\n")[1]) == sealed["window"][1] + 1
        assert "no such epoch" in await agent.refusal("init", mode="epoch_seal")
        (clone.root / "proof").write_text(sealed["proof"])
        check = f"ASSIZE_HOME=/nowhere assize verify proof --json --key {sealed['verifier_key']}"
        body = json.loads(clone.shell(check))["entry"]["body"]
        assert (body["opened"], body["checkpoint"]) == (epoch["checkpoint"], sealed["checkpoint"])

        reader = await agent.open(requested_authority="OBSERVE_ONLY")
        assert "F11" in await reader.refusal("judge", candidate="touch a")


async def test_actors(clone):
    clone.shell("assize operator add ada", TYPED * 2)
    clone.shell("openssl genpkey -algorithm ed25519 -out k; openssl pkey -in k -pubout -out k.pub")
    clone.shell("assize agent key add kimi/FI-008 key-1 k.pub", TYPED)

    def signed(nonce):
        (clone.root / "message").write_text(f"kimi/FI-008:{nonce}")
        clone.shell("openssl pkeyutl -sign -rawin -inkey k -in message -out signature")
        signature = base64.b64encode((clone.root / "signature").read_bytes()).decode()
        return dict(actor_id="kimi/FI-008", nonce=nonce, actor_signature=signature, key_id="key-1")

    async with clone.agent() as agent:
        unsigned = await agent.call("init", intent="work", actor_id="kimi/FI-008")
        assert unsigned["actor_standing"] == "self-declared"
        opened = await agent.call("init", intent="work", **signed("one"))
        assert opened["actor_standing"] == "signed"
        assert "F11" in await agent.refusal("init", intent="work", **signed("one") | {"nonce": "x"})
        assert "F11" in await agent.refusal("judge", candidate="ls", **signed("one"))
        await agent.call("judge", candidate="ls", **signed("two"))
        record = {"payload": "Done.", "ack_irreversible": True}
        assert "F11" in await agent.refusal("seal", **record, **signed("three") | {"key_id": "k"})
        entry = await agent.call("seal", **record, **signed("three"))
        assert '"signed"' in clone.shell(f"assize show --json {entry['entry_id']}")
        await agent.call("forge", mode="query", query="list", actor_id="other")
        assert "other, self-declared" in clone.shell("assize log; assize verify")


async def test_opting_out_covers_every_tool(clone, site):
    async with clone.agent() as agent:
        configure(clone, allow(site))
        private = await Agent(agent.client).call("init", mode="opt_out", intent="orders_old")
        assert private["opted_out"]
        session = {name: private[name] for name in agent.session}
        private = Agent(agent.client, session)
        await private.do("echo orders_old | tee orders_old.txt")
        await private.call("observe", mode="fetch", url=f"{site.url}/page")
        await private.call("route", intent="drop orders_old")
        await private.call("think", mode="plan", query="orders_old", steps=["ls orders_old"])
        await private.call("report", subject="orders_old")
        act = await conclude(private)
        assert (await private.call("memory", query="orders_old"))["memories"][0]["memory_id"] == act

        assert not (await agent.call("observe", query="backup", layers=["web"]))["items"]
        assert "orders_old" not in clone.shell("assize export")
        await agent.call("observe", mode="fetch", url=f"{site.url}/page")
        await conclude(agent)
        assert '"attachment":"priors"' not in clone.shell("assize export")
    replay = json.loads(clone.shell("assize replay --json"))
    assert min(replay["replayed"], replay["not_replayable"]) >= 1


async def test_search_and_its_kin(clone, site):
    # A small workspace, since compass reads it.
    clone.shell("rm -r -- *; mkdir notes")
    fact = "The newest backup of the orders_old table is 2 days old."
    (clone.root / "notes/db.md").write_text(f"# Backups\n\n{fact}\n")
    (clone.root / "notes/id_rsa").write_text(SECRET)
    (clone.root / "notes/.env").write_text(f"X={SECRET}\n")
    async with clone.agent() as agent:
        query = "How old is the newest backup of the orders_old table?"
        blank = await agent.call("observe", query=query)
        assert not blank["items"]
        assert states(blank).items() >= {"web": "not_configured", "documents": "empty"}.items()

        ingested = await agent.call("observe", mode="ingest", url="notes")
        assert names(ingested) == ["db.md"]
        digest = hashlib.sha256((clone.root / "notes/db.md").read_bytes()).hexdigest()
        assert ingested["items"][0]["provenance"]["sha256"] == digest
        await agent.call("memory", mode="remember", content="Backups of orders run on Sundays.")
        configure(clone, f'[[search]]\nengine = "searxng"\nurl = "{site.url}"\n{allow(site)}')

        found = await agent.call("observe", query=query)
        assert {item["layer"] for item in found["items"]} == {"web", "documents", "memory"}
        assert "data" in found["caution"]
        for item in found["items"]:
            assert item["label"] == "OBS"
            assert 0 <= item["uncertainty"]["low"] <= item["uncertainty"]["high"] <= 1
        assert fact in found["items"][0]["text"]
        assert found["items"][0]["uncertainty"]["low"] > found["items"][-1]["uncertainty"]["low"]
        sealed = clone.shell(f"assize show --json {found['observation_id']}")
        assert fact in sealed
        assert "Sundays" not in sealed
        assert not (await agent.call("observe", query="volcano", layers=["documents"]))["items"]
        assert "web" in await agent.refusal("observe", query=query, layers=["cloud"])

        mixed = await agent.call("observe", mode="hybrid_discovery", query=query, result_limit=3)
        assert "memory" in [item["layer"] for item in mixed["items"]]
        assert mixed["items"][0]["echoed_by"]

        (clone.root / "unread.txt").write_text(
            "The orders_old table has its newest backup on tape."
        )
        compass = await agent.call("observe", mode="compass", query=query)
        assert {"page", "unread.txt", "db.md"} <= set(names(compass))
        for item in compass["items"][:4]:
            step = dict(item["next"])
            await agent.call(step.pop("tool").removeprefix("arif_"), **step)
        assert "page" not in names(await agent.call("observe", mode="compass", query=query))

        atlas = values(await agent.call("observe", mode="atlas"))
        assert (atlas["documents"], atlas["memories"]) == (1, 1)
        assert "db.md" in names(await agent.call("observe", mode="atlas", query=query))


async def test_a_fetched_page_is_evidence_and_the_guards_hold(clone, site):
    (clone.root / ".env").write_text(f"DB={SECRET}\n")
    (clone.root / "link").symlink_to(".env")
    async with clone.agent() as agent:
        url = f"{site.url}/page"
        assert "not a public address" in await agent.refusal("observe", mode="fetch", url=url)
        configure(clone, allow(site))
        page = await agent.call("observe", mode="fetch", url=url, offset=1)
        assert (page["total"], len(page["items"])) == (2, 1)
        assert page["items"][0]["provenance"]["sha256"] == hashlib.sha256(PAGE).hexdigest()
        await conclude(agent)

        for path, floor in ((".env", "F11"), ("link", "F11"), (clone.env["ASSIZE_HOME"], "F13")):
            assert floor in await agent.refusal("observe", mode="ingest", url=path)
        for leak in (SECRET, SECRET.replace("-", "%2D")):
            assert "F12" in await agent.refusal("observe", mode="fetch", url=f"{url}?x={leak}")
        configure(clone, f'[[search]]\nengine = "searxng"\nurl = "{site.url}"\n')
        await agent.call("observe", query=f"orders {SECRET}", layers=["web"])
        assert site.asked[-1].startswith("/search")
        assert "orchard" not in f"{site.asked} {clone.shell('assize export')}"

        clone.shell("assize stop")
        assert "F13" in await agent.refusal("observe", mode="fetch", url=url)
        vitals = values(await agent.call("observe", mode="vitals"))
        assert vitals["stopped"] == 1
        assert 0 < vitals["memory_available_bytes"] <= vitals["memory_bytes"]
        assert 2**20 < vitals["kernel_resident_bytes"] < vitals["memory_bytes"]
        assert vitals["uptime_seconds"] > 0
        assert vitals["load_1m"] >= 0
        assert vitals["ledger_entries"] == (await agent.call("init", mode="canary"))["entries"] - 1


async def test_entropy(clone):
    async with clone.agent() as agent:
        first = await agent.call("observe", mode="entropy_dS")
        assert first["items"][0]["uncertainty"]["high"] is None
        await agent.do("seq 4 > a.txt")
        (clone.root / "b.txt").write_text("x\n" * 4)
        since = await agent.call("observe", mode="entropy_dS", since=first["observation_id"])
        wanted = {"paths_created": 2, "lines_added": 8, "dS_bits": 1, "verdicts_SEAL": 1}
        assert values(since).items() >= (wanted | {"files_touched": 2}).items()
        assert since["items"][0]["uncertainty"] == {"of": "value", "low": 2, "high": 2}
        assert values(await agent.call("observe", mode="entropy_dS", since="2h"))["entries"] > 5


async def test_the_peers_lane(clone):
    async with clone.agent() as agent:
        ann, bob = await agent.open(actor_id="ann"), await agent.open(actor_id="bob")
        assert "report_id" not in await ann.call("report", subject="never", dry_run=True)
        kinds = ("fyi", "peer", "done", "claim")
        filed = [await ann.call("report", kind=kind, body=f"A {kind}.\nMore.") for kind in kinds]
        assert {report["lane"] for report in filed} == {"peer"}
        assert (await ann.call("report", body="A fyi.\nMore."))["duplicate"]
        question = filed[1]["report_id"]
        await bob.call("report", subject="Yes.", thread_id=question, evidence=["README.md"])
        assert (await bob.call("report", mode="ack", report_id=question))["acked"] == [question]

        inbox = await bob.call("report", mode="inbox", sender="ann")
        assert [report["subject"] for report in inbox["reports"]] == [
            "A claim.",
            "A done.",
            "A fyi.",
        ]
        assert {report["trust"] for report in inbox["reports"]} == {"SELF_REPORTED"}
        thread = (await ann.call("report", mode="inbox", thread_id=question))["reports"]
        assert [(one["sender"], one.get("acked_by")) for one in thread] == [
            ("bob", None),
            ("ann", ["bob"]),
        ]
        newer = await ann.call("report", mode="inbox", since=question, limit=2)
        assert (len(newer["reports"]), newer["more"]) == (2, True)
        stats = await bob.call("report", mode="stats")
        assert (stats["total"], stats["unacked"], stats["kinds"]["fyi"]) == (5, 4, 2)
        assert "F9" in await ann.refusal("report", subject="I am sentient.")
    assert "A claim." in clone.shell("assize export")
    assert "No agent" in clone.shell("assize reports")


async def test_the_webhook_gets_everything_once(clone, site):
    site.status = 503
    async with clone.agent() as agent, clone.agent() as other:
        configure(clone, f'[reports]\nwindow_seconds = 2\nwebhook = "{site.url}/{SECRET}"\n')
        first = await agent.call("report", kind="decision", subject="<!channel> one")
        assert "503" in first["webhook_fault"]
        await other.call("report", kind="blocked", subject="two")
        async with anyio.create_task_group() as group:
            for one in (agent, other) * 2:
                group.start_soon(lambda one=one: one.call("report", mode="flush", force=True))
        await agent.call("report", kind="blocked", subject="three")
    # Over standard input, no server is left to send them.
    site.status = 200

    def subjects():
        return [report["subject"] for post in site.posts for report in post["reports"]]

    with clone.server() if clone.transport == "http" else nullcontext(), anyio.fail_after(300):
        while "three" not in subjects():
            await anyio.sleep(0.2)
    assert subjects() == ["<!channel> one", "two", "three"]
    assert "<" not in site.posts[0]["text"]
    assert SECRET not in clone.shell("assize export")


async def test_the_listing_is_small_and_true(clone):
    async with clone.agent() as agent:
        tools = {tool.name: tool for tool in (await agent.client.list_tools()).tools}
    ours = [tools[f"arif_{verb}"] for verb in ("init", "observe", "report")]
    listed = [[tool.description, tool.input_schema] for tool in ours]
    assert len(json.dumps(listed, separators=(",", ":"))) <= 4700
    assert [tool.annotations.open_world_hint for tool in ours] == [False, True, True]
