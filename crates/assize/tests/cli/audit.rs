//! `assize audit`, and its report as a stranger checks it.

use assize_ledger::{Draft, Ledger};
use assize_record::{Hash, Timestamp};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::project::{PASSPHRASE, Project, Ran, text};
use crate::reason::{completion, framing, informed};

const SECOND: &str = "battery staple";

impl Project {
    fn report(&self, arguments: &[&str]) -> String {
        self.assize(&[&["audit"], arguments].concat()).passed().stdout
    }

    /// Verifies a report in another time zone, and with no home.
    fn check_report(&self, report: &str, more: &[&str]) -> Ran {
        self.write("../report", report);
        let mut assize = self.command("assize");
        assize.env("ASSIZE_HOME", self.home.join("none")).env("TZ", "XXX-9");
        assize.args(["verify", "../report", "--key", &self.key()]).args(more);
        assize.output().unwrap().into()
    }

    /// One event of a host's shell tool, where a person is there to be asked.
    fn host_event(&self, event: &str, command: &str) {
        let event = json!({
            "hook_event_name": event, "session_id": "s1", "cwd": self.root, "permission_mode": "default",
            "tool_name": "Bash", "tool_input": { "command": command }, "tool_use_id": command,
        });
        self.feed(&["hook", "claude"], event.to_string()).passed();
    }
}

fn now() -> String {
    Timestamp::now().to_string()
}

fn parsed(report: &str) -> Value {
    serde_json::from_str(report).unwrap()
}

fn concerns(report: &Value) -> Vec<String> {
    report["flags"].as_array().unwrap().iter().map(|flag| text(&flag["concern"])).collect()
}

/// The report in JSON, with each line of its evidence as `edit` leaves it.
fn with_evidence(report: &str, edit: impl Fn(&str) -> Option<String>) -> String {
    let line = |line: &str| {
        let decoded = BASE64_STANDARD.decode(line.trim_matches(['"', ','])).ok();
        let Some(decoded) = decoded.and_then(|bytes| String::from_utf8(bytes).ok()) else {
            return Some(format!("{line}\n"));
        };
        let (old, new) =
            (BASE64_STANDARD.encode(&decoded), BASE64_STANDARD.encode(edit(&decoded)?));
        Some(line.replace(&old, &new) + "\n")
    };
    report.lines().filter_map(line).collect()
}

/// Leaves out the entry `seq` as the format allows, so that the tree's root stays right.
fn without(report: &str, seq: &Value) -> String {
    let is_left_out = std::cell::Cell::new(false);
    with_evidence(report, |line| {
        if line.starts_with(r#"{"attachment":"#) {
            return (!is_left_out.get()).then(|| line.into());
        }
        is_left_out.set(parsed(line)["seq"] == *seq);
        let skipped = json!({ "skipped": [1, Hash::of_parts(&[&[0], line.as_bytes()])] });
        Some(if is_left_out.get() { skipped.to_string() } else { line.into() })
    })
}

#[test]
fn a_report_says_who_approved_what_and_cannot_be_changed() {
    let project = Project::new();
    project.enrol();
    project.type_in(&["operator", "add", "bo"], &[PASSPHRASE, SECOND, SECOND]).passed();
    project.write("<b>draft", "the only copy");
    let command = "rm '<b>draft' # </pre><script>alert(1)</script>\u{202e}";
    project.run("echo before the window");
    let hold = project.hold(command);
    let from = now();
    project.type_in(&["approve", &hold, "--as", "bo"], &[SECOND]).passed();
    project.run(command);
    let to = now();
    project.run("true");
    project.run("echo after the window");

    let window = ["--from", &from, "--to", &to];
    let (page, data) =
        (project.report(&window), project.report(&[&window[..], &["--json"]].concat()));
    let report = parsed(&data);
    let approval = &report["decisions"][0];
    assert_eq!((&approval["operator"], &approval["enrolled_by"]), (&json!("bo"), &json!(["ada"])));
    assert_eq!(approval["action"]["exact"]["steps"][0]["run"], command);
    assert_eq!(approval["shown"][0]["lost"][0], "<b>draft (untracked)");
    let kinds = report["entries"].as_array().unwrap().iter().map(|entry| text(&entry["kind"]));
    assert_eq!(kinds.collect::<Vec<_>>(), ["approval", "verdict", "start", "receipt"]);
    assert!(
        page.contains("<b>bo</b>, enrolled by ada") && page.contains("would lose &lt;b&gt;draft")
    );
    for absent in ["<script", "\u{202e}", "http://", "https://", "echo before", "echo after"] {
        assert!(!page.contains(absent), "{absent}");
    }

    for report in [&page, &data] {
        project.check_report(report, &[]).passed().says("all 4 entries");
        project
            .check_report(&format!("\u{feff}{}\r\n", report.replace('\n', "\r\n")), &[])
            .passed();
        project.check_report(&report.replacen("ada", "eve", 1), &[]).refused("was changed");
        project.check_report(&format!("{report}More."), &[]).refused("was changed");
        project.check_report(report.get(..report.len() - 400).unwrap(), &[]).refused("evidence");
    }
    assert!(!project.has("../home/none"));
    Project::new().check_report(&page, &[]).refused("not signed by the key");

    let forged = with_evidence(&data, |line| Some(line.replace("HOLD", "SEAL")));
    project.check_report(&forged, &[]).refused("signature does not match");
    let reworded =
        with_evidence(&data, |line| Some(line.replace(r#"{\"run\":\"rm"#, r#"{\"run\":\"ls"#)));
    project.check_report(&reworded, &[]).refused("missing or was changed");
    for name in ["action", "texts"] {
        let start = format!(r#"{{"attachment":"{name}""#);
        let mute =
            with_evidence(&data, |line| Some(line.into()).filter(|_| !line.starts_with(&start)));
        project.check_report(&mute, &[]).refused(&format!("the {name} of entry"));
    }
    project
        .check_report(&without(&data, &report["entries"][3]["seq"]), &[])
        .refused("was left out");
    project.check_report(&without(&data, &report["operators"][1]["seq"]), &[]).refused("named bo");
    let narrowed = with_evidence(&data, |line| {
        let mut cover = parsed(line);
        let Some(end) = cover.pointer_mut("/window/entries/end") else { return Some(line.into()) };
        *end = json!(end.as_u64().unwrap() - 1);
        Some(cover.to_string())
    });
    project.check_report(&narrowed, &[]).refused("does not fit its window");

    project.shell("assize export > ../export");
    assert_eq!(
        project.report(&[&["../export", "--key", &project.key()], &window[..]].concat()),
        page
    );
}

#[test]
fn a_report_flags_where_the_record_proves_less() {
    let project = Project::new();
    project.enrol();
    let plain = text(&project.run("echo private > a.txt")["id"]);
    project.run("touch b.txt");
    assert_eq!(concerns(&parsed(&project.report(&["--json"]))), [""; 0]);

    project.write("draft.txt", "a person's own");
    project.host_event("PreToolUse", "rm draft.txt");
    project.shell("rm draft.txt");
    project.host_event("PostToolUse", "rm draft.txt");
    project.host_event("PostToolUse", "touch unjudged");
    project.host_event("PreToolUse", "touch unfinished");
    let to = now();
    project.type_in(&["erase", &plain], &[PASSPHRASE, "y"]).passed();
    project.run("true");

    let data = project.report(&["--json", "--to", &to]);
    let report = parsed(&data);
    let expected = ["no_receipt", "host_confirmed", "no_receipt", "no_receipt", "erasure"];
    assert_eq!(concerns(&report), expected, "{}", report["flags"]);
    let erasure = &report["flags"][4]["seq"];
    assert_eq!(&report["actions"][0]["action"]["erased_by"], erasure);
    project.check_report(&data, &[]).passed().says("5 flags");
    project.check_report(&without(&data, erasure), &[]).refused("no erasure names it");
}

#[test]
#[ignore = "needs the model"]
fn a_report_quotes_the_evidence_behind_an_action() {
    let project = informed();
    let turn = project.frame(&framing());
    let act = text(&project.submit(&turn, &completion(&turn)).passed().json()["id"]);
    project.run("true");
    let from = now();
    project.assize(&["run", "--because", &act, "rm README.md"]).passed();
    let data = project.report(&["--json", "--from", &from]);
    let report = parsed(&data);
    let action = report["actions"].as_array().unwrap().iter().find(|it| it["within"] == true);
    assert_eq!(action.unwrap()["acts"][0]["findings"][1]["quote"], "is 2 days old");
    assert_eq!(concerns(&report), ["not_blind"]);
    let page = project.report(&["--from", &from]);
    assert!(page.contains("<blockquote>is 2 days old</blockquote>"));
    project.check_report(&page, &[]).passed();
    project.check_report(&without(&data, &report["acts"][0]["seq"]), &[]).refused("rests on");
}

#[test]
fn a_report_answers_to_witnesses_and_kept_checkpoints() {
    let project = Project::new();
    let witness = project.witnessed();
    project.run("true");
    project.shell("assize checkpoint > ../kept");
    project.run("echo earlier");
    let from = now();
    project.run("echo within");
    project.check_report(&project.report(&[]), &["--witness", &witness.key]).refused("too few");
    project.assize(&["cosign"]).passed();

    let demands = ["--witness", &witness.asked(), "--checkpoint", "../kept"];
    let page = project.report(&["--from", &from, "--checkpoint", "../kept"]);
    project.check_report(&page, &demands).passed().says("uncovered: 0");
    let to = now();
    project.run("echo later");
    project.assize(&["cosign"]).passed();
    project.check_report(&page, &demands).refused("an old copy");
    let closed = project.report(&["--from", &from, "--to", &to, "--checkpoint", "../kept"]);
    project.run("echo later still");
    project.assize(&["cosign"]).passed();
    project.check_report(&closed, &demands).passed();
}

#[test]
fn any_window_gives_a_report_that_verifies() {
    let project = Project::new();
    project.run("true");
    let between = [now(), now()];
    project.run("true");
    let today = Timestamp::now().strftime("%Y-%m-%d").to_string();
    let windows: [(&[&str], &str); 4] = [
        (&["--to", "2001-01-01"], "all 0 entries"),
        (&["--from", "2999-01-01"], "all 0 entries"),
        (&["--from", &between[0], "--to", &between[1]], "all 0 entries"),
        (&["--from", "1h", "--to", &today], "all 8 entries"),
    ];
    for (window, count) in windows {
        let mut audit = project.command("assize");
        audit.env("TZ", "UTC0").args(["audit", "-o", "../written"]).args(window);
        Ran::from(audit.output().unwrap()).passed().says("assize verify ../written --key");
        project.check_report(&project.read("../written"), &[]).passed().says(count);
    }
    project.assize(&["audit", "--from", "1h", "--to", "2h"]).refused("must come before");
    project.assize(&["audit", "-o", "src"]).refused("not a regular file");
    project.check_report("<html>", &[]).refused("evidence is missing");
}

#[test]
fn a_report_shows_nothing_of_a_session_that_opted_out() {
    let project = Project::new();
    project.write("zq-notes.txt", "the only copy");
    let mut client = project.client();
    client.call("arif_init", json!({"mode": "opt_out"})).unwrap();
    let held = client.call("arif_judge", json!({"candidate": "rm zq-notes.txt"})).unwrap();
    project.assize(&["deny", &text(&held["hold_id"]), "--note", "keep zq-notes"]).passed();
    let data = project.report(&["--json"]);
    assert_eq!(concerns(&parsed(&data)), ["withheld"]);
    for report in [data, project.report(&[])] {
        assert!(!report.contains("zq-notes"));
        project.check_report(&report, &[]).passed();
    }
}

#[test]
fn a_report_lists_a_kind_that_it_does_not_know_and_flags_a_client_once() {
    let project = Project::new();
    let draft = || Draft {
        time: Timestamp::now(),
        kind: "novel".into(),
        chain: "agent:far".into(),
        tags: Vec::new(),
        body: json!({"summary": "something new", "reported_by": "laptop"}),
        attachments: Vec::new(),
    };
    let mut ledger = Ledger::open(&project.store).unwrap();
    ledger.write(|tx| tx.append(draft()).and_then(|_| tx.append(draft()))).unwrap();
    let data = project.report(&["--json"]);
    assert_eq!(parsed(&data)["entries"][2]["summary"], "something new");
    assert_eq!(concerns(&parsed(&data)), ["client_reported"]);
    project.check_report(&data, &[]).passed();
}

#[test]
fn a_report_outlives_the_release_that_wrote_it() {
    let project = Project::new();
    project.run("true");
    let data = project.report(&["--json"]);
    let release = concat!(r#""release":""#, env!("CARGO_PKG_VERSION"));
    let older = with_evidence(&data, |line| Some(line.replace(release, r#""release":"0.0.1"#)));
    assert_ne!(older, data);
    project.check_report(&older, &[]).passed();
    project.check_report(&older.replace("summary", "gist"), &[]).refused("had other words");
    let afresh = ["../report", "--key", &project.key(), "--json"];
    assert_eq!(project.report(&afresh), data);
    project.assize(&[&["audit", "--from", "1h"], &afresh[..]].concat()).refused("keeps its window");
}
