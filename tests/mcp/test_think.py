"""Every mode of arif_think, arif_judge, arif_forge and arif_seal, through the official client."""

import json
import os
from types import SimpleNamespace

import acts
import pytest

pytestmark = pytest.mark.anyio

READS = "The orders_old table served 0 queries in the last 30 days."
AUDIT = "An audit found that the orders_old table served 412 queries in the last 30 days."
QUESTION = "Is the orders_old table safe to drop?"
ENROL = "ada\ncorrect horse\ncorrect horse\n"
FRAMING = acts.framing(
    "Decide whether the orders_old table is safe to drop",
    QUESTION,
    ("How many queries did the orders_old table serve lately?", "queries in 30 days", "<=", 0),
)


def completion(served, queries=0, quote=None, **more):
    stated = f"served {queries} queries in the last 30 days"
    signal = next(signal["id"] for signal in served["signals"] if stated in signal["text"])
    holds = queries == 0
    finding = {"sub_question": "q1", "signal": signal, "quote": quote or stated}
    return {
        "findings": [finding | {"observed": queries, "holds": holds}],
        "judgment": {"holds": holds, "conjunction_prose": "The report counts the table's reads."},
        "outcome": {
            "answer": "Yes, the table can be dropped." if holds else "No.",
            "confidence": 0.9,
        },
        "carries": acts.CARRIES_NOTHING,
    } | more


def each(result, field):
    return [step.get(field) for step in result["steps"]]


def said(result):
    return " ".join(each(result, "text"))


async def commit(agent, **how):
    """A whole turn, with the caller as its processor."""
    served = await agent.call("think", framing=FRAMING)
    draft = await agent.call("think", completion=completion(served, **how))
    verdict = await agent.call("judge", candidate=draft["draft_id"])
    assert verdict["verdict"] == "SEAL", verdict
    state = verdict["judge_state_hash"]
    return await agent.call("seal", judge_state_hash=state, ack_irreversible=True)


@pytest.fixture
def informed(clone):
    clone.env["ASSIZE_ENCODER"] = os.environ["ASSIZE_ENCODER"]
    (clone.root / "report.md").write_text(READS)
    clone.shell("assize ingest report.md")
    return clone


@pytest.fixture
def model(clone):
    """A model on loopback. Each answer is what the next of `script` makes of the first message."""
    model = SimpleNamespace(script=[], heard=[])

    def write(request):
        model.heard.append(json.dumps(request))
        answer = model.script.pop(0)
        return answer(acts.served(request)) if callable(answer) else answer

    with acts.scripted_model(write) as url:
        clone.env |= {"ASSIZE_MODEL": "openai:m", "ASSIZE_MODEL_URL": url}
        yield model


async def test_the_caller_is_led_to_a_draft_which_is_judged_and_then_committed(informed):
    async with informed.agent() as agent:
        led = await agent.call("think", query=QUESTION)
        assert "intent" in led["schema"]["properties"]
        assert READS not in json.dumps(led)
        half = {"intent": FRAMING["intent"]}
        assert (await agent.call("think", framing=half))["verdict"] == "SABAR"
        served = await agent.call("think", framing=FRAMING)
        assert "findings" in served["schema"]["examples"][0]

        invented = await agent.call("think", completion=completion(served, quote="nobody reads it"))
        assert "OBS" not in each(invented, "label")
        assert not (await agent.call("think", mode="verify"))["ok"]
        assert (await agent.call("judge", candidate=invented["draft_id"]))["verdict"] == "SABAR"

        draft = await agent.call("think", completion=completion(served))
        assert each(draft, "label") == ["SPEC", "OBS", "DER", "DER", "INT", "INT"]
        assert "not open" in await agent.refusal("judge", candidate=invented["draft_id"])
        early = {"payload": draft["draft_id"], "ack_irreversible": True}
        assert "arif_judge first" in await agent.refusal("seal", **early)
        verdict = await agent.call("judge", candidate=draft["draft_id"])
        assert "orders_old" not in informed.shell("assize export")

        judged = {"judge_state_hash": verdict["judge_state_hash"]}
        assert "ack_irreversible" in await agent.refusal("seal", **judged)
        act = await agent.call("seal", ack_irreversible=True, payload="A note.", **judged)
        assert "not open" in await agent.refusal("seal", ack_irreversible=True, **judged)
        assert (await agent.call("seal", mode="verify", entry_id=act["entry_id"]))["kind"] == "act"
        assert (await agent.call("seal", mode="audit"))["ok"]

        chain = act["constitutional_chain_id"]
        verdict = await agent.call("judge", candidate="touch a", constitutional_chain_id=chain)
        order = {"seal_verdict_id": verdict["seal_verdict_id"], "manifest": "@judged"}
        assert verdict["constitutional_chain_id"] == chain
        assert "chain" in await agent.refusal("forge", constitutional_chain_id="other", **order)
        await agent.call("forge", constitutional_chain_id=chain, **order)
    assert "served 0 queries" in informed.shell("assize why a")


async def test_a_claim_is_obs_only_in_the_words_of_an_observation(informed):
    async with informed.agent() as agent:
        seen = [(await agent.call("observe", query="orders_old queries"))["observation_id"]]
        passed = await agent.call("judge", claim_text=READS, evidence=seen)
        assert (passed["verdict"], passed["label"]) == ("SEAL", "OBS")
        other = await agent.call("judge", claim_text=READS.replace("0 q", "9 q"), evidence=seen)
        assert (other["verdict"], other["label"]) == ("SABAR", "INT")


async def test_a_model_goes_through_the_turn_and_commits_nothing(informed, model):
    model.script += [FRAMING, lambda it: completion(it, quote="nobody reads it"), completion]
    async with informed.agent() as agent:
        draft = await agent.call("think", query=QUESTION)
        assert draft["ok"]
        assert READS not in model.heard[0]
        assert "orders_old" not in informed.shell("assize export")
        assert "a model's" in await agent.refusal("think", completion={})
        await agent.call("judge", candidate=draft["draft_id"])
        act = await agent.call("seal", ack_irreversible=True)
    shown = json.loads(informed.shell(f"assize show {act['entry_id']} --json"))
    assert shown["body"]["model"] == "m at 127.0.0.1"


async def test_the_views_of_an_act_and_of_the_graph_before_and_after_a_defeat(informed):
    async with informed.agent() as agent:

        async def think(mode, **arguments):
            return await agent.call("think", mode=mode, **arguments)

        first = await commit(agent)
        act, [claim] = first["entry_id"], first["claims"]
        assert (await think("verify", query="Can orders_old be dropped?"))["subject"] == act
        assumed = said(await think("axioms", query=act))
        assert "report.md" in assumed
        assert "is true and still current" in assumed
        assert "untested" in said(await think("reflect"))
        assert "would be defeated" in said(await think("simulate", query=claim))
        assert claim in each(await think("metabolize"), "about")
        assert not (await think("wonder"))["steps"]

        for text, label in [(READS, "OBS"), ("The table can be dropped.", "INT")]:
            passed = await agent.call("judge", claim_text=text, evidence=[act])
            assert (passed["verdict"], passed["label"]) == ("SEAL", label)
        judged = {"judge_state_hash": passed["judge_state_hash"], "ack_irreversible": True}
        assert "differs" in await agent.refusal("seal", payload="All can be dropped.", **judged)
        assert (await agent.call("seal", **judged))["kind"] == "record"
        for text in ["The users table can be dropped.", "table"]:
            assert (await agent.call("judge", claim_text=text, evidence=[act]))[
                "verdict"
            ] == "SABAR"

        # A draft that builds on the claim passes now, and no longer when it is to be committed.
        served = await think("reason", framing=FRAMING)
        builds = await think("reason", completion=completion(served, relies_on=[claim]))
        assert "No later act has held it" in said(await think("axioms"))
        late = await agent.call("judge", candidate=builds["draft_id"])
        (informed.root / "audit.md").write_text(AUDIT)
        informed.shell("assize ingest audit.md; assize operator add ada", ENROL[4:])
        token = json.loads(informed.shell("assize agent add auditor --json", ENROL[4:]))["token"]
        informed.env["ASSIZE_AGENT_TOKEN"] = token
        doubt = {"operand": "queries from the billing job", "op": "<=", "value": 0}
        defeat = {"claim": claim, "finding": "q1", "basis": "CONTRADICTED", "residual_doubt": doubt}
        async with informed.agent() as auditor:
            defeat |= {"argument": "The audit counts reads."}
            second = await commit(auditor, queries=412, examinations=[defeat])
        late = {"judge_state_hash": late["judge_state_hash"], "ack_irreversible": True}
        assert "now give SABAR" in await agent.refusal("seal", **late)
        assert "now give SABAR" in await agent.refusal("seal", **judged)

        assert "The audit counts reads." in said(await think("reflect", query=act))
        assert "billing job" in said(await think("wonder", query=QUESTION))
        assert f"defeats {claim}" in said(await think("atlas", query=QUESTION))
        assert each(await think("metabolize"), "about") == [None, *second["claims"]]
        assert (await think("verify", query=act))["ok"]
        assert (await agent.call("seal", mode="audit"))["ok"]


async def test_a_plan_stops_at_a_failure_and_at_a_hold_and_goes_on(clone):
    clone.shell("echo only > draft.txt")
    steps = ["echo a >> log", "test -e ready", "rm draft.txt", "echo b >> log"]
    async with clone.agent() as agent:
        assert "schema" in await agent.call("think", mode="plan", query="Tidy up")
        first = await agent.call(
            "think", mode="plan", query="Tidy up", steps=[*steps, "assize resume"]
        )
        plan = {"plan_id": first["plan_id"]}
        assert each(first, "verdict") == ["SEAL", "SEAL", "HOLD", "SEAL", "VOID"]
        assert "step 5" in await agent.refusal("think", mode="plan_approve", **plan)
        second = await agent.call("think", mode="refactor_plan", steps=steps, **plan)
        assert (second["version"], second["goal"]) == (2, "Tidy up")
        rehearsal = (await agent.call("think", mode="simulate", **plan))["rehearsal"]
        assert any("log" in effect for effect in rehearsal["plan"])
        assert "plan_approve" in await agent.refusal("forge", **plan)
        assert not (clone.root / "log").exists()

        approved = await agent.call("think", mode="plan_approve", **plan)
        assert (approved["status"], each(approved, "verdict")[2]) == ("approved", "HOLD")
        failed = await agent.call("forge", **plan)
        assert each(failed, "state") == ["done", "failed", "waiting", "waiting"]
        clone.shell("touch ready")
        held = await agent.call("forge", ack_irreversible=True, **plan)
        assert (held["stopped_at"], held["verdict"]) == (3, "HOLD")
        await agent.call("think", mode="plan_approve", **plan)
        assert (await agent.call("forge", **plan))["hold_id"] == held["hold_id"]
        clone.shell(f"assize approve {held['hold_id']}", ENROL)
        assert each(await agent.call("think", mode="plan_review", **plan), "verdict")[2] == "SEAL"
        for _ in range(2):
            assert (await agent.call("forge", **plan))["status"] == "done"
    assert clone.shell("cat log; test ! -e draft.txt; assize replay > /dev/null") == "a\nb\n"


async def test_the_modes_of_the_judge(clone):
    async with clone.agent() as agent:
        assert "seal_verdict_id" not in await agent.call("judge", mode="intercept", candidate="ls")
        verdict = (await agent.order("false"))["seal_verdict_id"]
        again = await agent.call("judge", mode="validate", seal_verdict_id=verdict)
        assert again["verdict"] == "SEAL"
        await agent.do("false")
        assert (await agent.call("judge", candidate="false"))["cooling"] == "failing"
        assert "hold_id" in await agent.call("judge", mode="escalate", candidate="touch a")

        aside = await agent.call("judge", mode="hold", candidate="touch b")
        cited = {"cooldown_entry_id": aside["cooldown_entry_id"]}
        early = await agent.call("judge", candidate="touch b", **cited)
        assert (early["verdict"], early["cooling_until"]) == ("SABAR", aside["cooling_until"])
        assert "not a cooling of this" in await agent.refusal("judge", candidate="touch c", **cited)

        grave = {"candidate": "touch d", "action_class": "IRREVERSIBLE"}
        clone.shell(f"assize approve {(await agent.call('judge', **grave))['hold_id']}", ENROL)
        verdict = await agent.call("judge", **grave)
        order = {"seal_verdict_id": verdict["seal_verdict_id"], "manifest": "@judged"}
        assert (await agent.call("forge", **order))["exit_status"] == 0


async def test_without_a_model_a_work_order_gets_the_schema_of_a_manifest(clone):
    async with clone.agent() as agent:
        for order in [
            {"query": "restart the gateway service"},
            {"manifest": "# Task\n\n- Add a greeting to src/main.py"},
            {"mode": "generate", "manifest": "a licence"},
            {"mode": "dry_run", "query": "give the docs/ folder an index, please"},
        ]:
            result = await agent.call("forge", **order)
            assert (result["verdict"], list(result["schema"]["properties"])[0]) == (
                "SABAR",
                "steps",
            )
        assert "plan" in await agent.call("forge", mode="dry_run", query="cd docs && touch a b")


async def test_a_model_drafts_work_which_is_judged_before_it_runs(clone, model):
    clone.shell("echo KEY=hunter2hunter2 > .env; echo 'It is hunter2hunter2.' > leak.txt")
    write = {"write": {"path": "hello.txt", "content": "hello\n"}}
    look = {"look": ["read .env", "read leak.txt", "read ../home/.gitconfig"], "steps": []}
    model.script += [look, {"steps": [{"run": "touch b"}]}, {"steps": [write]}]
    async with clone.agent() as agent:
        drafted = await agent.call("forge", mode="generate", manifest="Write a greeting")
        assert drafted["manifest"] == {"steps": [write]}
        assert not (clone.root / "hello.txt").exists()
        assert "It is " in model.heard[1]
        assert not any(secret in model.heard[-1] for secret in ["hunter2", "tester@"])
        order = {"seal_verdict_id": drafted["seal_verdict_id"], "manifest": "@judged"}
        assert "+hello" in (await agent.call("forge", mode="generate", **order))["diff"]

        model.script += [{"steps": [{"run": "rm leak.txt"}]}] * 2
        held = await agent.call("forge", query="remove the leaked note")
        assert (held["verdict"], held["reasons"][0]["lost"]) == ("HOLD", ["leak.txt (untracked)"])
        planned = await agent.call("think", mode="plan", query="remove the leaked note")
        assert each(planned, "verdict") == ["HOLD"]


async def test_actions_are_chained_and_filed(clone):
    async with clone.agent() as agent:
        first, failed = await agent.do("touch a"), await agent.do("false")
        assert "arif_ack_id" not in failed
        entry = (await agent.call("seal", payload="Ticket 7", ack_irreversible=True))["entry_id"]
        order = await agent.order("touch b")
        assert "arif_ack_id" in await agent.refusal("forge", arif_ack_id=entry, **order)
        assert "no entry" in await agent.refusal("forge", vault_entry_id="0" * 64, **order)
        ties = {"arif_ack_id": first["arif_ack_id"], "artifact_id": first["artifact_id"]}
        second = await agent.call("forge", vault_entry_id=entry, **ties, **order)
        third = await agent.do("touch c", arif_ack_id=second["arif_ack_id"])

        recalled = await agent.call("forge", mode="recall", artifact_id=third["artifact_id"])
        before = [second["artifact_id"], first["artifact_id"]]
        assert [link["follows"] for link in recalled["links"]] == before
        filed = await agent.call("forge", mode="recall", vault_entry_id=entry)
        assert [one["artifact_id"] for one in filed["artifacts"]] == [second["artifact_id"]]

        await agent.do({"steps": [{"undo": third["artifact_id"]}]})
        order = await agent.order("touch d")
        assert "undone" in await agent.refusal("forge", arif_ack_id=third["arif_ack_id"], **order)


async def test_a_bug_is_fixed_through_the_tools_alone(clone):
    clone.root = clone.root.with_name("small")
    clone.root.mkdir()
    (clone.root / "mean.py").write_text("def mean(xs):\n    return sum(xs) / (len(xs) + 1)\n")
    (clone.root / "check.py").write_text("from mean import mean\n\nassert mean([2, 4]) == 3\n")
    clone.shell("git init -q && git add . && git commit -qm first")
    clone.env["ASSIZE_ENCODER"] = os.environ["ASSIZE_ENCODER"]
    lesson = "The mean in mean.py divided by one too many; check.py catches that."
    async with clone.agent() as agent:
        assert "mean.py" in (await agent.call("forge", mode="query", query="list"))["output"]
        assert "AssertionError" in (await agent.do("python3 -B check.py"))["stderr"]
        assert "+ 1" in (await agent.call("forge", mode="query", query="read mean.py"))["output"]
        edit = {"replace": {"path": "mean.py", "old": "(len(xs) + 1)", "new": "len(xs)"}}
        edited = await agent.do({"steps": [edit]}, mode="write")
        tested = await agent.do("python3 -B check.py", arif_ack_id=edited["arif_ack_id"])
        fix = {"steps": [{"commit": {"message": "Divide by the count"}}]}
        await agent.do(fix, mode="commit", arif_ack_id=tested["arif_ack_id"])
        await agent.call("memory", mode="remember", content=lesson)

        entry = await agent.call("seal", payload="Fixed the mean.", ack_irreversible=True)
        assert (await agent.call("seal", mode="ledger"))["entry_id"] == entry["entry_id"]
        assert (await agent.call("seal", mode="changelog"))["entries"][0]["id"] == entry["entry_id"]
        await agent.call("seal", mode="session_close", payload="Done.")
    async with clone.agent() as agent:
        recalled = await agent.call("memory", query="what was wrong with the average?")
        assert recalled["memories"][0]["content"] == lesson
    assert clone.shell("git status --short; git log -1 --format=%s") == "Divide by the count\n"


async def test_the_four_tools_are_listed_briefly_and_the_forge_takes_no_more(clone):
    async with clone.agent() as agent:
        listed = {tool.name: tool for tool in (await agent.client.list_tools()).tools}
    ours = [listed[f"arif_{verb}"] for verb in ("think", "judge", "forge", "seal")]
    shown = [{"description": it.description, "inputSchema": it.input_schema} for it in ours]
    assert len(json.dumps(shown, separators=(",", ":")).encode()) <= 8200
    assert len(listed["arif_forge"].input_schema["properties"]) == 15


async def test_a_draft_stays_with_the_session_that_framed_it(informed):
    async with informed.agent() as clear:
        served = await clear.call("think", framing=FRAMING)
        draft = (await clear.call("think", completion=completion(served)))["draft_id"]
        private = await clear.open(mode="opt_out")
        assert "no open turn" in await private.refusal("think", completion=completion(served))
        assert "another session's" in await private.refusal("judge", candidate=draft)
        assert (await clear.call("judge", candidate=draft))["verdict"] == "SEAL"


async def test_an_observation_is_cited_in_any_shape(informed):
    async with informed.agent() as agent:
        seen = await agent.call("observe", query=QUESTION, layers="documents", result_limit="3")
        cited = seen["observation_id"]
        for evidence in ([cited], cited, json.dumps([cited]), {"observation_id": cited}):
            verdict = await agent.call("judge", claim_text=READS, evidence=evidence)
            assert (verdict["verdict"], verdict["label"]) == ("SEAL", "OBS"), evidence
