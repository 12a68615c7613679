"""The MCP door, through the official Python client, which checks each output schema."""

import json
from pathlib import Path

import anyio
import pytest
from conftest import Agent
from mcp import MCPError

pytestmark = pytest.mark.anyio


async def test_init_judge_forge_seal(clone):
    async with clone.agent() as agent:
        manifest = json.dumps({"steps": [{"write": {"path": "note.txt", "content": "hi\n"}}]})
        verdict = await agent.call("judge", candidate=manifest, niat_params={"any": 1})
        assert len(json.dumps(verdict)) < 1500
        names = ("seal_verdict_id", "judge_state_hash", "approved_action_hash")
        order = {name: verdict[name] for name in (*names, "constitutional_chain_id")}
        receipt = await agent.call("forge", mode="write", manifest=manifest, **order)
        assert receipt["changes"] == [{"path": "note.txt", "kind": "created", "foreseen": True}]
        commit = await agent.do({"steps": [{"commit": {"message": "Add a note"}}]}, mode="commit")
        assert commit["exit_status"] == 0
        assert clone.shell("git log -1 --format=%s; git show HEAD:note.txt") == "Add a note\nhi\n"

        record = {"payload": "Added a note.", "judge_state_hash": verdict["judge_state_hash"]}
        assert "ack_irreversible" in await agent.refusal("seal", **record)
        entry = await agent.call("seal", ack_irreversible=True, **record)
        assert (await agent.call("seal", mode="verify", entry_id=entry["entry_id"]))["ok"]
        assert (await agent.call("seal", mode="ledger"))["entry_id"] == entry["entry_id"]
        assert (await agent.call("seal", mode="changelog"))["entries"][0]["kind"] == "record"
        assert (await agent.call("seal", mode="audit"))["replayed"] == 2
        assert "F9" in await agent.refusal("seal", payload="I am sentient.", ack_irreversible=True)
        await agent.call("seal", mode="session_close", payload="Done.")
        assert "closed" in await agent.refusal("judge", candidate="ls")
    clone.shell("assize verify; assize undo --session --yes; test ! -e note.txt")


async def test_the_forge_runs_only_what_was_judged(clone):
    async with clone.agent() as agent:
        assert "seal_verdict_id" in await agent.refusal("forge", manifest="touch a")
        invented = {"manifest": "touch a", "seal_verdict_id": "0" * 64}
        assert "no verdict" in await agent.refusal("forge", **invented)

        order = await agent.order("touch a")
        assert "differs" in await agent.refusal("forge", **order | {"manifest": "touch a "})
        assert "judge_state_hash" in await agent.refusal("forge", judge_state_hash="1", **order)
        assert "mode commit" in await agent.refusal("forge", mode="commit", **order)
        assert "another session" in await (await agent.open()).refusal("forge", **order)
        assert (await agent.call("forge", mode="dry_run", **order))["verdict"] == "SEAL"
        assert not (clone.root / "a").exists()

        await agent.call("forge", **order)
        assert (clone.root / "a").exists()
        assert "already been used" in await agent.refusal("forge", **order)

        order = await agent.order("rm README.md")
        clone.shell("echo unsaved >> README.md")
        again = await agent.call("judge", mode="validate", seal_verdict_id=order["seal_verdict_id"])
        assert again["verdict"] == "HOLD"
        assert "README.md (edited)" in await agent.refusal("forge", **order)
        assert (clone.root / "README.md").exists()

        clone.shell("mkdir .assize; printf '[limits]\nverdict_seconds = 1' > .assize/policy.toml")
        order = await agent.order("touch late")
        await anyio.sleep(1.1)
        assert "expired" in await agent.refusal("forge", **order)


async def test_a_verdict_raced_for_runs_once(clone):
    async with clone.agent() as agent:
        arguments = agent.session | await agent.order("echo x >> count")
        async with anyio.create_task_group() as group:
            for _ in range(4):
                group.start_soon(agent.client.call_tool, "arif_forge", arguments)
    assert (clone.root / "count").read_text() == "x\n"


async def test_only_a_person_lifts_a_hold(clone):
    clone.shell("echo only > draft.txt")
    async with clone.agent() as agent:
        held = await agent.call("judge", candidate="rm draft.txt", human_approval=True)
        assert held["reasons"][0]["lost"] == ["draft.txt (untracked)"]
        order = {"manifest": "@judged", "seal_verdict_id": held["hold_id"]}
        assert "not SEAL" in await agent.refusal("forge", ack_irreversible=True, **order)
        clone.shell(f"assize approve {held['hold_id']}", "ada\ncorrect horse\ncorrect horse\n")
        checked = await agent.call("judge", mode="intercept", candidate="rm draft.txt")
        assert checked["verdict"] == "SEAL"
        assert "seal_verdict_id" not in checked
        order = await agent.order("rm draft.txt")
        assert (await agent.call("judge", candidate="rm draft.txt"))["verdict"] == "HOLD"
        await agent.call("forge", **order)
    assert not (clone.root / "draft.txt").exists()


async def test_a_caller_can_raise_the_risk_and_not_take_it_back(clone):
    async with clone.agent() as agent:
        for candidate, raised, verdict in [
            ("touch a", {"mode": "escalate"}, "HOLD"),
            ("touch b", {"action_class": "IRREVERSIBLE"}, "HOLD"),
            ("touch c", {"mode": "hold"}, "SABAR"),
            ("git push -f", {"action_class": "OBSERVE"}, "HOLD"),
        ]:
            for arguments in (raised, {}):
                result = await agent.call("judge", candidate=candidate, **arguments)
                assert result["verdict"] == verdict, candidate


async def test_a_session_may_discard_and_undo_its_own_work_only(clone):
    clone.shell("echo only > draft.txt")
    async with clone.agent() as agent:
        made = await agent.do("echo x > mine.txt; echo y > shared.txt")
        await agent.do("mv draft.txt moved.txt")
        clone.shell("echo more >> shared.txt")
        other = await agent.open()
        for who, name, verdict in [
            (agent, "mine.txt", "SEAL"),
            (other, "mine.txt", "HOLD"),
            (agent, "shared.txt", "HOLD"),
            (agent, "moved.txt", "HOLD"),
        ]:
            result = await who.call("judge", mode="intercept", candidate=f"rm {name}")
            assert result["verdict"] == verdict, name
        clone.shell("echo y > shared.txt")
        undo = {"steps": [{"undo": made["artifact_id"]}]}
        assert "this session" in await other.refusal("forge", **await other.order(undo))
        await agent.do(undo)
        (clone.root / "Makefile").write_text("all:\n\ttouch made\n")
        observed = await agent.do("make")
        undo = {"steps": [{"undo": observed["artifact_id"]}]}
        assert (await agent.call("judge", candidate=undo))["verdict"] == "SEAL"
    assert not (clone.root / "mine.txt").exists()


async def test_query_and_recall(clone):
    clone.shell("echo NEEDLE=secret > .env; echo 'a NEEDLE' > found.txt; ln -s /etc/passwd out")
    async with clone.agent() as agent:

        async def query(text):
            return (await agent.call("forge", mode="query", query=text))["output"]

        assert "crates/gate/\n" in await query("list")
        assert await query("read found.txt") == "a NEEDLE\n"
        found = await query("search NEEDLE")
        assert "found.txt:1:a NEEDLE" in found
        assert "\n.env:" not in f"\n{found}"
        assert "F11" in await agent.refusal("forge", mode="query", query="read .env")
        assert "outside" in await agent.refusal("forge", mode="query", query="read out")

        made = (await agent.do("echo hello | tee greeting.txt"))["artifact_id"]
        recalled = await agent.call("forge", mode="recall", query="greeting")
        assert [one["artifact_id"] for one in recalled["artifacts"]] == [made]
        whole = await agent.call("forge", mode="recall", artifact_id=made)
        assert whole["stdout"] == "hello\n"
        assert "+hello" in whole["diff"]


async def test_a_started_process_lasts_as_long_as_its_session(clone):
    def running():
        return [p for p in Path("/proc").glob("[0-9]*/cwd") if p.exists() and p.samefile(docs)]

    docs = clone.root / "docs"
    async with clone.agent() as agent:
        late = "until test -e go; do sleep .1; done; rm Cargo.toml; cd docs; sleep 60"
        await agent.do({"steps": [{"start": late}]})
        await agent.do("true")
        (clone.root / "go").touch()
        with anyio.fail_after(10):
            while not running():
                await anyio.sleep(0.05)
        await agent.call("seal", mode="session_close", payload="Done.")
        assert not running()
    clone.shell("assize undo --session --force; test -e Cargo.toml")


async def test_tokens_survive_a_restart_and_expire_and_nonces_work_once(clone):
    async with clone.agent() as agent:
        session, order = agent.session, await agent.order("touch a")
        await agent.call("judge", candidate="ls", nonce="n1")
        first, second = [await agent.open(idempotency_key="k") for _ in range(2)]
        assert first.session == second.session != session
    async with clone.agent() as fresh:
        agent = Agent(fresh.client, session)
        assert (await agent.call("init", mode="resume"))["intent"] == "try the kernel"
        assert (await agent.call("init", mode="validate"))["valid"]
        await agent.call("forge", **order)
        assert "nonce" in await agent.refusal("judge", candidate="ls", nonce="n1")
        stolen = fresh.session["session_token"]
        assert "F11" in await agent.refusal("judge", candidate="ls", session_token=stolen)

        clone.shell("mkdir .assize; printf '[limits]\nsession_seconds = 0' > .assize/policy.toml")
        lapsed = await agent.open()
        assert "expired" in await lapsed.refusal("judge", candidate="ls")
        assert (await lapsed.call("init", mode="preflight"))["state"] == "expired"
    assert session["session_token"] not in clone.shell("assize export")


async def test_bad_input_names_the_field(clone):
    async with clone.agent() as agent:
        for verb, arguments, cause in [
            ("init", {"intent": " "}, "intent"),
            ("init", {"mode": "dream"}, "`mode` must be one of"),
            ("judge", {}, "`candidate`"),
            ("judge", {"candidate": 7}, "`candidate` must be a string"),
            ("judge", {"candidate": "x" * 5_000_000}, "over the limit"),
            ("judge", {"candidate": "ls", "evidence": [2**60]}, "2^53"),
            ("forge", {"force": True}, "no argument `force`"),
            ("seal", {"payload": "x", "ack_irreversible": True}, "SEAL verdict"),
        ]:
            assert cause in await agent.refusal(verb, **arguments)
        with pytest.raises(MCPError):
            await agent.call("judge", candidate="x" * 17_000_000)


def test_openssh_reads_an_operators_key_and_verifies_their_signature(clone):
    clone.shell("assize operator add ada", "correct horse\ncorrect horse\n")
    entries = json.loads(clone.shell("assize log --json"))["entries"]
    (entry,) = (it["id"] for it in entries if it["kind"] == "operator")
    signed = json.loads(clone.shell(f"assize show {entry} --json"))["body"]
    key = clone.shell('ssh-keygen -y -P "correct horse" -f "$ASSIZE_HOME"/keys/operators/ada.*')
    assert key.strip() == signed["statement"]["says"]["key"]
    (clone.root / "signers").write_text(f"ada {key}")
    (clone.root / "signature").write_text(signed["signature"])
    statement = json.dumps(signed["statement"], sort_keys=True, separators=(",", ":"))
    (clone.root / "statement").write_text(statement)
    verify = "ssh-keygen -Y verify -f signers -I ada -n assize -s signature < statement"
    assert "Good" in clone.shell(verify)
