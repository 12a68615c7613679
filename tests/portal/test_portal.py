"""One morning in the portal, in Chromium with a virtual authenticator. The tests run in order."""

import os
import re
import shutil
import threading
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from acts import scripted_model
from night import DROP, MARKUP, answer, night
from openapi_spec_validator import validate
from playwright.sync_api import expect, sync_playwright
from stage import Stage
from support import PASSPHRASE

FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
AUTHENTICATOR = {
    "protocol": "ctap2",
    "transport": "internal",
    "hasResidentKey": True,
    "hasUserVerification": True,
    "isUserVerified": True,
}
SCREENS = {"wide": {"width": 1280, "height": 860}, "narrow": {"width": 375, "height": 740}}
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def model():
    may_complete = threading.Event()
    with scripted_model(partial(answer, may_complete)) as url:
        yield SimpleNamespace(url=url, may_complete=may_complete)
        may_complete.set()


@pytest.fixture(scope="module")
def world(tmp_path_factory, model):
    stage, url = Stage(os.environ["ASSIZE"], tmp_path_factory.mktemp("portal")), model.url
    stage.write("../store/config.toml", f"[model]\nname = 'openai:scripted'\nurl = '{url}'\n")
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=FLAGS.split()
            )
            page = browser.new_page(base_url=stage.serve(), viewport=SCREENS["wide"])
            page.set_default_timeout(60_000)
            faults = []
            page.on("pageerror", lambda error: faults.append(error))
            page.on("dialog", lambda dialog: faults.append(dialog.message))
            page.on(
                "console", lambda said: "Content Security" in said.text and faults.append(said.text)
            )
            devtools = page.context.new_cdp_session(page)
            devtools.send("WebAuthn.enable")
            devtools.send("WebAuthn.addVirtualAuthenticator", {"options": AUTHENTICATOR})
            yield SimpleNamespace(stage=stage, model=model, page=page, ids={})
            assert not faults
    finally:
        stage.close()


@pytest.fixture
def page(world):
    return world.page


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def visit(page, path):
    """Opens a page, and waits until it has taken the shell's place."""
    page.goto(path)
    expect(page.locator("main h1")).not_to_have_text(
        re.compile("Not found|cannot be shown|Sign in")
    )


def sign(page):
    press(page, "Sign with your passkey")


def hears(page, words):
    expect(page.locator("#toast")).to_contain_text(words)


def look(page, name):
    """Nothing may be wider than a phone. With PORTAL_SHOTS set, pictures go to that folder."""
    folder = os.environ.get("PORTAL_SHOTS")
    for screen in ("narrow", "wide"):
        page.set_viewport_size(SCREENS[screen])
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), (name, screen)
        for scheme in ("dark", "light") if folder else ():
            page.emulate_media(color_scheme=scheme)
            whole = not page.locator("dialog[open]").count()
            page.screenshot(path=Path(folder) / f"{name}-{screen}-{scheme}.png", full_page=whole)


def test_enrol_at_the_terminal_then_add_a_passkey_and_sign_in_with_it(world, page):
    page.goto("/account")
    expect(page.locator("main")).to_contain_text("assize operator add")
    look(page, "first")
    world.stage.enrol()
    page.reload()
    page.get_by_label("Operator").fill("ada")
    page.get_by_label("Passphrase").fill(PASSPHRASE)
    page.keyboard.press("Enter")
    page.get_by_label("A name for the passkey").fill("Laptop")
    press(page, "Add a passkey")
    page.get_by_label("Passphrase").fill("a wrong guess")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("do not match")
    page.get_by_label("Passphrase").fill(PASSPHRASE)
    page.keyboard.press("Enter")
    hears(page, "enrolled")
    look(page, "account")
    press(page, "Sign out")
    expect(page).to_have_title(re.compile("Sign in"))
    look(page, "login")
    press(page, "Sign in with a passkey")
    expect(page.locator("main")).to_contain_text("assize install")
    look(page, "empty")


def test_commission_an_agent_whose_work_arrives_live(world, page):
    page.goto("/agents")
    page.get_by_label("Name", exact=True).fill("night-builder")
    press(page, "Commission")
    sign(page)
    expect(page.locator("#token")).to_be_visible()
    token = page.locator("#token pre").inner_text()
    look(page, "token")
    press(page, "Done")
    hears(page, "Commissioned")
    assert token not in page.content()
    page.goto("/")
    world.ids = night(world.stage, token)
    expect(page.locator(".hold")).to_have_count(4)
    expect(page.locator("#look")).to_contain_text("before tax")
    expect(page.locator("#look")).to_contain_text("migrate.sql")


def test_every_page_fits(world, page):
    ids = world.ids
    pages = {
        "inbox": "/",
        "hold": ids["link"],
        "held-act": f"/holds/{ids['held_act']}",
        "timeline": "/timeline",
        "refusals": "/timeline?refused=true&agent=night-builder",
        "action": f"/entries/{ids['edit']}",
        "changes": f"/changes?session={ids['session']}",
        "act": f"/entries/{ids['act']}",
        "refusal": f"/entries/{ids['refusal']}",
        "graph": "/graph",
        "claim": f"/graph?claim={ids['act']}%23q1",
        "agent": "/agents/night-builder",
    } | {
        name: f"/{name}"
        for name in ("ask", "agents", "memories", "constitution", "verify", "reference")
    }
    for name, path in pages.items():
        visit(page, path)
        look(page, name)
    validate(page.request.get("/openapi.json").json())


def test_markup_stays_text_and_a_denial_is_sealed_with_its_note(world, page):
    page.goto("/")
    card = page.locator(f"#hold-{world.ids['marked'][:12]}")
    expect(card.locator("pre")).to_have_text(f"rm notes.txt # {MARKUP} \\u{{202e}}gpj.exe")
    expect(page.locator("main img")).to_have_count(0)
    card.get_by_label("A note for the agent").fill("I still need those notes.")
    press(card, "Deny")
    hears(page, "Denied")
    assert "I still need those notes." in str(world.stage.assize("show", world.ids["marked"]))


def test_approve_only_what_was_shown_and_it_runs_and_can_be_undone(world, page):
    drafts = world.stage.root / "drafts"
    visit(page, world.ids["link"])
    world.stage.write("drafts/later.md", "Written since.\n")
    press(page, "Approve and run")
    expect(page.locator("#sign")).to_contain_text("drafts/pricing.md")
    look(page, "sign")
    sign(page)
    hears(page, "has changed")
    expect(page.locator("main")).to_contain_text("drafts/later.md")
    press(page, "Approve and run")
    sign(page)
    expect(page.locator(".changes")).to_contain_text("drafts/later.md")
    assert not drafts.exists()

    press(page, "Undo…")
    expect(page.locator("#confirm")).to_contain_text("restores drafts/pricing.md")
    look(page, "undo")
    press(page, "Confirm")
    hears(page, "Undone")
    assert (drafts / "later.md").read_text() == "Written since.\n"


def test_attest_an_act_but_never_a_refusal_under_the_harm_floor(world, page):
    page.goto(f"/holds/{world.ids['held_act']}")
    expect(page.locator("mark")).to_have_text("is 2 days old")
    press(page, "Attest")
    sign(page)
    expect(page.locator("main")).to_contain_text("Attested by ada")
    page.goto("/timeline?attested=true")
    expect(page.locator(".moment")).to_have_count(1)

    page.goto(f"/holds/{world.ids['refusal']}")
    expect(page.locator("main")).to_contain_text("no person can lift")
    expect(page.locator("main button")).to_have_count(0)
    look(page, "void")
    forced = page.request.post(
        f"/api/holds/{world.ids['refusal']}/approve",
        data={"seen": "0" * 64, "passphrase": PASSPHRASE},
        headers={"authorization": "Bearer " + page.evaluate("localStorage.token")},
    )
    assert forced.status == 409
    assert "no person can lift" in forced.text()


def test_a_question_shows_its_passes_and_another_beside_it_is_cancelled(world, page):
    page.goto("/ask")
    page.get_by_label("Question").fill("May the orders_old table go?")
    press(page, "Ask")
    expect(page.locator("[aria-current=step]")).to_contain_text("Weigh")
    other = page.url
    page.goto("/ask")
    page.get_by_label("Question").fill(DROP)
    press(page, "Ask")
    expect(page.locator("[aria-current=step]")).to_contain_text("Weigh")
    expect(page.locator(".passes .done")).to_have_count(2)
    look(page, "asking")
    page.goto("/ask")
    press(page.locator("li", has_text="table go?"), "Cancel")
    hears(page, "Cancelled")
    page.goto(other)
    expect(page.get_by_role("alert")).to_contain_text("cancelled")
    page.goto("/ask")
    page.get_by_role("link", name=DROP).click()
    world.model.may_complete.set()
    page.get_by_role("link", name="Read the act").click()
    page.locator("summary", has_text="newest backup").press("Enter")
    expect(page.locator("mark:visible")).to_have_text("is 2 days old")


def test_grant_a_request_about_a_memory_and_try_a_draft(page):
    page.goto("/")
    press(page.locator(".hold", has_text="Tuesdays"), "Approve")
    expect(page.locator("#sign")).to_contain_text("from session")
    sign(page)
    hears(page, "Promoted to L4")
    page.goto("/constitution")
    page.get_by_text("Try a draft").click()
    draft = page.get_by_label("The draft")
    draft.fill(draft.input_value().replace("keep_days = 14", "keep_days = 30"))
    press(page, "Show its effect")
    expect(page.locator("main")).to_contain_text("would change 0")
    look(page, "trial")
    press(page, "Adopt it")
    sign(page)
    hears(page, "Adopted")


def test_an_impact_is_sorted_and_worked_through_in_place(world, page):
    stage, act = world.stage, world.ids["act"]
    stage.assize("run", "--because", f"{act}#q2", "touch backed-up")
    visit(page, f"/entries/{act}")
    expect(page.locator("summary", has_text="How many queries")).to_contain_text("defeated")
    visit(page, f"/graph?claim={act}")
    fallen, sound = (page.get_by_label(f"On what {it} stands") for it in ("no longer", "still"))
    expect(sound).to_contain_text("touch backed-up")
    expect(page.locator("main")).to_contain_text("claim weight 0.50, evidence strength 1.00")
    look(page, "impact")
    press(fallen, "Undo…")
    page.locator("#confirm button.primary, #confirm button.danger").click()
    expect(fallen).to_contain_text("undone")
    assert not (stage.root / "migrate.sql").exists()

    report = stage.folder / "reports/operations.md"
    stage.write(str(report), report.read_text().replace("is 2 days old", "is 12 days old"))
    visit(page, f"/graph?claim={act}")
    expect(fallen).to_contain_text("touch backed-up")
    expect(page.locator("main")).to_contain_text("its quote is no longer in")


def test_a_memory_of_an_ended_session_is_found_and_forgotten(world, page):
    agent = world.stage.agent("Take a note")
    agent.call("arif_memory", mode="remember", tier="L2", content="The gate code is on the door.")
    agent.call("arif_seal", mode="session_close", payload="Done.")
    world.stage.agent("Tidy up").call("arif_memory", mode="metabolize")
    visit(page, "/memories?text=gate")
    press(page.locator("article", has_text="no longer served"), "Forget")
    sign(page)
    hears(page, "Forgotten")
    expect(page.locator("main")).not_to_contain_text("gate code")


def test_a_reload_keeps_the_place_on_the_page(page):
    visit(page, "/reference")
    page.evaluate("scrollTo(0, 500)")
    page.reload()
    expect(page.locator("main")).to_be_visible()
    assert page.evaluate("scrollY") == 500
    expect(page.locator("noscript p")).to_be_hidden()


def test_the_browser_holds_nothing_that_another_port_would_get(world, page):
    visit(page, world.ids["link"])
    assert page.context.cookies() == []
    assert "drafts" not in page.request.get(page.url).text()
    assert page.request.get("/api/export").status == 401


def test_without_the_token_a_change_asks_for_a_sign_in(page):
    visit(page, "/verify")
    page.evaluate("localStorage.clear()")
    press(page, "Verify")
    press(page, "Sign in with a passkey")
    expect(page).to_have_title(re.compile("Verify"))


def test_stop_and_resume_and_all_of_it_verifies_offline(world, page):
    press(page, "Stop all work")
    press(page, "Stop")
    hears(page, "Stopped")
    look(page, "stopped")
    assert world.stage.assize("check", "ls")["verdict"] == "VOID"
    press(page, "Resume")
    sign(page)
    hears(page, "Work goes on")
    page.goto("/verify")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the export").click()
    assert download.value.suggested_filename == "assize-export.jsonl"
    key = world.stage.assize("key")["key"]
    assert world.stage.assize("replay", str(download.value.path()), "--key", key)["ok"]
    press(page, "Verify")
    expect(page.locator("main")).to_contain_text("The record is whole")
    look(page, "verified")
