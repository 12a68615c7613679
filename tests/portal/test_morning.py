"""The digest of a night, and answers that race with agents. Each test has a home of its own."""

import json
import os
import shutil
import subprocess
import time

import pytest
from playwright.sync_api import expect, sync_playwright
from stage import Stage
from support import PASSPHRASE, claude_event, terminal
from test_portal import FLAGS, SCREENS, hears, look, press, visit


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=FLAGS.split()
        )


@pytest.fixture
def stage(tmp_path_factory):
    stage = Stage(os.environ["ASSIZE"], tmp_path_factory.mktemp("work"))
    stage.enrol()
    yield stage
    stage.close()


@pytest.fixture
def page(browser, stage):
    page, faults = browser.new_page(base_url=stage.serve(), viewport=SCREENS["wide"]), []
    page.on("pageerror", lambda error: faults.append(error))
    page.goto("/")
    page.get_by_label("Operator").fill("ada")
    sign(page)
    expect(page.locator("main h1")).to_have_text("Inbox")
    yield page
    page.close()
    assert not faults


def sign(page):
    page.get_by_label("Passphrase").fill(PASSPHRASE)
    page.keyboard.press("Enter")


def shell(stage, command, folder=None):
    return subprocess.run(
        ["bash", "-c", command], cwd=folder or stage.root, env=stage.env, capture_output=True
    )


def hook(stage, name, command="", session="s1", folder=None, **more):
    folder = folder or stage.root
    event = json.loads(claude_event(name, session, folder, "bypassPermissions", command, ""))
    words, given = [stage.binary, "hook", "claude"], json.dumps(event | more)
    ran = subprocess.run(words, input=given, env=stage.env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return '"deny"' not in ran.stdout


def call(stage, command, **where):
    """One call of Claude Code's shell tool."""
    if not hook(stage, "PreToolUse", command, **where):
        return
    ran = shell(stage, command, where.get("folder"))
    output = (ran.stdout + ran.stderr).decode()
    if ran.returncode:
        error = f"Exit code {ran.returncode}\n{output}"
        hook(stage, "PostToolUseFailure", command, error=error, **where)
    else:
        hook(stage, "PostToolUse", command, tool_response={"stdout": output}, **where)


def hold(stage, name, **env):
    stage.write(name, "the only copy\n")
    return stage.assize("run", f"rm -r {name.split('/')[0]}", **env)["hold_id"]


def card(page, held):
    return page.locator(f"#hold-{held[:12]}")


def state(stage, held):
    listed = stage.assize("holds")
    return next(it["state"] for it in listed["holds"] + listed["answered"] if it["id"] == held)


def adopt(stage, old, new):
    stage.write("../draft.toml", stage.assize("policy", "show")["constitution"].replace(old, new))
    with terminal(PASSPHRASE) as keyboard:
        assert not stage.start(["policy", "set", "../draft.toml"], {}, keyboard).wait()


def edit_draft(page, old, new):
    visit(page, "/constitution")
    page.get_by_text("Try a draft").click()
    draft = page.get_by_label("The draft")
    draft.fill(draft.input_value().replace(old, new, 1))


def test_a_running_action_says_so_and_an_interrupted_one_can_be_undone(stage, page):
    running = stage.start(["run", "touch made; sleep 60"], {}, subprocess.DEVNULL)
    while not (stage.root / "made").exists():
        time.sleep(0.05)
    visit(page, "/timeline")
    expect(page.locator(".moment", has_text="touch made")).to_contain_text("running")
    visit(page, "/")
    expect(page.locator("main")).not_to_contain_text("No agent has worked")
    page.locator("#running a").click()
    expect(page.locator("main")).to_contain_text("still running")
    running.kill()
    running.wait()
    page.reload()
    expect(page.locator(".changes")).to_contain_text("made")
    expect(page.get_by_role("button", name="Undo…")).to_be_visible()


def test_a_hold_shows_what_became_of_it(stage, page):
    grown, committed = hold(stage, "out/a"), hold(stage, "b")
    stage.write("out/later", "later\n")
    visit(page, f"/holds/{grown}")
    press(page, "Approve")
    sign(page)
    hears(page, "Approved")
    expect(card(page, grown)).to_have_count(0)
    shell(stage, "git add b; git commit -qm b")
    visit(page, f"/holds/{committed}")
    expect(page.locator("main")).to_contain_text("nothing was at stake any more")
    expect(page.locator("main")).not_to_contain_text("approved")


def test_a_refresh_keeps_the_note_and_what_is_under_the_pointer(stage, page):
    first = hold(stage, "a")
    card(page, first).get_by_label("A note for the agent").press_sequentially("Not th")
    card(page, first).get_by_role("button", name="Deny").hover()
    second = hold(stage, "b")
    expect(card(page, second)).to_be_visible()
    page.keyboard.type("at one.")
    page.mouse.down()
    page.mouse.up()
    hears(page, "Denied")
    assert [state(stage, first), state(stage, second)] == ["denied", "waiting"]
    assert "Not that one." in str(stage.assize("show", first))

    page.evaluate("scrollTo(0, 0)")
    third = hold(stage, "c")
    card(page, third).get_by_role("button", name="Deny").hover()
    stage.assize("dismiss", third)
    expect(card(page, third)).to_have_count(0)
    page.mouse.down()
    page.mouse.up()
    hears(page, "did nothing")
    assert state(stage, second) == "waiting"


def test_a_stale_page_does_not_overrule_a_denial(stage, page):
    held = hold(stage, "a")
    visit(page, f"/holds/{held}")
    stage.assize("deny", held)
    press(page, "Approve")
    sign(page)
    hears(page, "has changed")
    assert state(stage, held) == "denied"


def test_what_cannot_be_run_does_not_offer_it(stage, page):
    with terminal(PASSPHRASE) as keyboard:
        output, _ = stage.start(["--json", "agent", "add", "scout"], {}, keyboard).communicate()
    held = hold(stage, "a", ASSIZE_AGENT_TOKEN=json.loads(output)["token"])
    stage.assize("agent", "revoke", "scout")
    stage.write("../home/.ssh/id_rsa", "a key\n")
    key = {"file_path": str(stage.folder / "home/.ssh/id_rsa")}
    assert not hook(stage, "PreToolUse", tool_name="Read", tool_input=key)
    visit(page, "/")
    expect(page.locator(".hold button", has_text="Approve")).to_have_text(["Approve"])
    expect(page.locator("main")).to_contain_text("its agent is revoked")
    visit(page, f"/holds/{held}")
    expect(page.locator("main")).to_contain_text("scout is revoked")
    expect(page.locator("main button", has_text="Approve")).to_have_count(0)


def test_undo_takes_the_chosen_files_and_the_page_shows_what_is_left(stage, page):
    call(stage, "seq 300000 > a.txt; echo last > z.txt; printf '\\033[31mred\\033[0m\\n'")
    visit(page, "/timeline")
    page.locator(".moment a", has_text="seq").click()
    expect(page.locator("section", has_text="stdout").locator("pre")).to_have_text("red")
    page.get_by_role("link", name="Choose files").click()
    expect(page.locator("figure", has_text="z.txt")).to_contain_text("+last")
    expect(page.locator("main")).to_contain_text("more lines")
    stage.write("z.txt", "mine\n")
    press(page, "Undo…")
    expect(page.get_by_role("alert")).to_contain_text("choose the other files")
    page.get_by_text("Undo only some files").click()
    page.get_by_label("a.txt").check()
    look(page, "choose")
    press(page, "Undo these…")
    press(page, "Confirm")
    hears(page, "ndone")
    assert not (stage.root / "a.txt").exists()
    visit(page, "/changes?session=s1")
    expect(page.locator("figcaption")).to_have_text(["z.txt"])


def test_a_draft_is_kept_warned_of_and_tried_beside_the_rules_in_force(stage, page):
    hold(stage, "a")
    adopt(stage, 'HOLD"\nverbs = ["delete", "wipe"]', 'VOID"\nverbs = ["delete", "wipe"]')
    edit_draft(page, "verdict_seconds = 600", "verdict_seconds = 0")
    press(page, "Show its effect")
    expect(page.locator("main")).to_contain_text("would change 0 of 1")
    expect(page.locator("main")).to_contain_text("no action that is sealed could run")
    page.go_back()
    expect(page.get_by_label("The draft")).to_be_visible()
    assert "verdict_seconds = 0" in page.get_by_label("The draft").input_value()
    adopt(stage, "keep_days = 14", "keep_days = 30")
    press(page, "Show its effect")
    expect(page.get_by_role("alert")).to_contain_text("it would revert that")
    press(page, "Start again")
    edit_draft(page, 'verdict = "VOID"', 'verdict = "SABAR"')
    press(page, "Show its effect")
    expect(page.locator("main")).to_contain_text("no longer stop agents")


def test_a_rule_that_a_project_once_had_can_be_tried(stage, page):
    rule = (
        '[[rule]]\nid = "quiet"\nfloor = "F6"\nverdict = "HOLD"\nverbs = ["signal"]\n'
        'fact = "No."\nnext = "Wait."\nfires = [{}]\nspares = [{ verb = "read" }]\n'
    )
    stage.write(".assize/policy.toml", rule)
    stage.assize("check", "ls")
    edit_draft(page, "[[rule]]", f"{rule}[[rule]]")
    press(page, "Show its effect")
    expect(page.locator("main")).to_contain_text("would change 0 of 1")


PROMPTS = {
    "shop": ["Add discount codes to the cart", "Speed up the search page", "Tidy up", "Fix typos"],
    "billing": ["Round VAT for each line", "Retry failed charges", "Drop Python 3.9", "Add types"],
    "docs": ["Rewrite the install guide", "Fix broken links", "Add a FAQ", "Shorten the README"],
}


def test_a_night_of_300_actions_in_three_projects(stage, page):
    for turn in range(4):
        for name, prompts in PROMPTS.items():
            where = {"session": f"{name}-{turn}", "folder": stage.folder / name}
            shell(stage, f"[ -d ../{name} ] || git clone -q . ../{name}")
            hook(stage, "UserPromptSubmit", prompt=prompts[3 - turn], **where)
            for step in range(25):
                call(stage, f"echo {step} >> src/part_{turn}{step % 6}.py", **where)
    where = {"session": "billing-3", "folder": stage.folder / "billing"}
    failure = "FAILED tests/test_vat.py::test_rounding - assert 19.99 == 20.00"
    stage.write("../billing/Makefile", f"test:\n\t@echo '{failure}'; false\n")
    call(stage, "make -s test", **where)
    stage.write("notes/pricing.md", "Members get a tenth off.\n")
    stage.write("clean.pl", "unlink glob 'notes/*';\n")
    call(stage, "perl clean.pl", session="shop-3")
    stage.write("../docs/drafts/faq.md", "How do I pay?\n")
    call(stage, "git clean -fd drafts", session="docs-3", folder=stage.folder / "docs")

    visit(page, "/")
    headings = ["Lost", "Waiting for you", "Failed, and not passed since", "What was done"]
    expect(page.locator("main h2")).to_have_text(headings)
    expect(page.locator("#failed")).to_contain_text("assert 19.99 == 20.00")
    row = page.locator("#done li.spread", has_text="Round VAT for each line")
    expect(row).to_contain_text("its last test run failed")
    look(page, "morning")
    page.get_by_text("6 more", exact=True).click()
    expect(page.locator("#done li.spread:visible")).to_have_count(12)
    expect(page.locator(".figures strong")).to_have_text(["1", "1", "1", "301"])
    page.get_by_role("link", name="1 failed").click()
    expect(page.locator(".moment")).to_have_count(1)
