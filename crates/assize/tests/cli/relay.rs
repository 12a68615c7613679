//! Remote mode: a client gathers facts and keeps snapshots, and the server judges and records.

use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};

use crate::mcp::Client;
use crate::project::{PASSPHRASE, Project, Ran, changes, text};
use crate::serve::{Server, team};

/// A server, and a workspace with one file that is not committed.
struct Team {
    office: Project,
    server: Server,
    work: Project,
    scout: String,
    rival: String,
}

/// An agent on a machine. All machines see the workspace at the same path.
struct Machine<'a> {
    work: &'a Project,
    url: &'a str,
    token: &'a str,
    home: &'a str,
}

impl Team {
    fn new() -> Self {
        let ((office, scout, rival), work) = (team(), Project::new());
        work.write("draft.txt", "the only copy\n");
        Self { server: Server::start(&office, &[]), office, work, scout, rival }
    }

    fn scout(&self) -> Machine<'_> {
        Machine { work: &self.work, url: &self.server.url, token: &self.scout, home: "store" }
    }

    /// Posts to the relay as a client that was written by hand would.
    fn post(&self, token: &str, machine: &Value, name: &str, content: Value) -> (u16, Value) {
        let version = env!("CARGO_PKG_VERSION").rsplit_once('.').unwrap().0;
        let body = json!({"version": version, "machine": machine, "content": content});
        let answer = self.server.post(&format!("/relay/{name}"), token, &body);
        (answer.status, answer.parsed())
    }

    fn body(&self, id: &Value) -> Value {
        self.office.json(&["show", &text(id)])["body"].take()
    }

    fn check_record(&self) {
        self.office.assize(&["verify"]).passed();
        self.office.assize(&["replay"]).passed();
    }
}

impl Machine<'_> {
    fn command(&self, program: &str) -> Command {
        let mut command = self.work.command(program);
        command.env("ASSIZE_HOME", self.work.store.with_file_name(self.home));
        command.env("ASSIZE_SERVER", self.url).env("ASSIZE_AGENT_TOKEN", self.token);
        command
    }

    fn assize(&self, arguments: &[&str]) -> Ran {
        self.command("assize").args(arguments).output().unwrap().into()
    }

    #[track_caller]
    fn run(&self, command: &str) -> Value {
        self.assize(&["run", "--json", command]).passed().json()
    }

    #[track_caller]
    fn hold(&self, command: &str) -> String {
        text(&self.assize(&["run", "--json", command]).refused("HOLD").json()["hold_id"])
    }

    /// Writes a host's event to a file, and gives the redirection that reads it.
    fn event(&self, name: &str, command: &str) -> &'static str {
        let event = json!({
            "hook_event_name": name, "session_id": "s1", "cwd": self.work.root, "tool_name": "Bash",
            "tool_input": {"command": command}, "tool_use_id": command,
            "permission_mode": "bypassPermissions",
        });
        self.work.write("../event", event.to_string());
        "< ../event"
    }

    fn hook(&self, name: &str, command: &str, options: &str) -> Ran {
        let line = format!("assize hook claude {options} {}", self.event(name, command));
        self.command("bash").args(["-c", &line]).output().unwrap().into()
    }
}

#[test]
fn a_client_runs_and_undoes_while_the_server_keeps_the_record() {
    let team = Team::new();
    let scout = team.scout();
    let ran = scout.run("echo hi > made.txt");
    assert_eq!(changes(&ran), ["created made.txt"]);
    let story = team.office.json(&["show", &text(&ran["id"])]);
    assert_eq!(story["chain"], "agent:scout");
    let machine = text(&story["body"]["case"]["reported_by"]);
    assert_eq!(story["receipts"][0]["reported_by"], machine);
    let kept = team.work.shell("find ../store");
    assert!(kept.contains("snapshots") && !kept.contains("ledger"), "{kept}");

    scout.assize(&["check", "rm draft.txt"]).refused("HOLD");
    scout.assize(&["diff"]).passed().says("+hi");
    scout.assize(&["status"]).passed().says("made.txt");
    scout.assize(&["log"]).passed().says("echo hi");
    scout.assize(&["show", &text(&ran["id"])]).passed().says("made.txt");
    team.office.assize(&["undo", "--yes", &text(&ran["id"])]).refused(&machine);
    scout.assize(&["undo", "--yes"]).passed();
    assert!(!team.work.has("made.txt"));
    for command in ["stop", "export", "verify"] {
        scout.assize(&[command]).refused(&team.server.url);
    }

    team.work.write(".assize/policy.toml", "[limits]\nverdict_seconds = 0");
    scout.assize(&["run", "touch late"]).refused("expired");
    team.office.assize(&["stop"]).passed();
    scout.assize(&["run", "ls"]).refused("stopped");
    team.check_record();
}

#[test]
fn a_long_session_is_undone_in_few_requests() {
    const ACTIONS: u64 = 24;
    let team = Team::new();
    let (scout, rival) =
        (team.scout(), Machine { token: &team.rival, home: "rival", ..team.scout() });
    for number in 0..ACTIONS {
        let command = format!("echo {number} > {number}.txt");
        scout.hook("PreToolUse", &command, "").passed();
        team.work.shell(&command);
        scout.hook("PostToolUse", &command, "").passed();
        match number {
            // The undo of the session must know of this one, which lies among its actions.
            5 => drop(scout.assize(&["undo", "--yes"]).passed()),
            9 => drop(rival.run("ls")),
            _ => {}
        }
    }
    team.work.write("5.txt", "a person's");
    let requests = || {
        let metrics = team.server.get("/metrics").body;
        let counts = metrics.lines().filter(|it| it.starts_with("assize_http_requests_total"));
        counts.map(|it| it.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum::<u64>()
    };
    for (words, said) in
        [(["diff", "--session", "s1"], "+23"), (["undo", "--session=s1", "-y"], "23.txt")]
    {
        let before = requests();
        scout.assize(&words).passed().says(said);
        assert!(requests() - before < 2 * ACTIONS, "{words:?}: {}", requests() - before);
    }
    assert_eq!(team.work.shell("ls [0-9]*.txt").trim(), "5.txt");
    team.check_record();
}

#[test]
fn a_hold_is_approved_on_the_server_for_one_run_on_one_machine() {
    let team = Team::new();
    let (scout, elsewhere) = (team.scout(), Machine { home: "other", ..team.scout() });
    let command = "API_TOKEN=hunter2hunter2 rm draft.txt";
    let hold = scout.hold(command);
    scout.assize(&["holds"]).passed().says("rm draft.txt");
    scout.assize(&["approve", &hold]).refused("run that there");
    team.office.assize(&["approve", "--run", &hold]).refused("just approve it");
    team.office.approve(&hold).says("client reported").says("draft.txt (untracked)");
    assert_ne!(elsewhere.hold(command), hold);
    let ran = scout.run(command);
    assert!(!team.work.has("draft.txt"));
    elsewhere.assize(&["undo", "--yes"]).refused("no action has changed");
    elsewhere.assize(&["undo", "--yes", &text(&ran["id"])]).refused("ran on");
    scout.assize(&["undo", "--yes"]).passed();

    let hold = scout.hold(command);
    team.office.type_in(&["approve", &hold, "--for", "1h"], &[PASSPHRASE, "y"]).passed();
    elsewhere.hold("rm draft.txt");
    scout.run("rm draft.txt");
    assert!(!team.office.assize(&["export"]).stdout.contains("hunter2"));
    team.check_record();
}

#[test]
fn a_hook_asks_the_server_and_an_installed_one_needs_no_variable() {
    let team = Team::new();
    let scout = team.scout();
    scout.hook("PreToolUse", "rm draft.txt", "").passed().says("deny").says("HOLD");
    scout.hook("PreToolUse", "touch a", "").passed().says("allow");
    team.work.shell("touch a");
    scout.hook("PostToolUse", "touch a", "").passed();
    scout.hook("PreToolUse", "rm a", "").passed().says("allow");
    scout.hook("Stop", "", "").passed();
    scout.hook("PostToolUse", "touch unseen", "").passed();
    scout.assize(&["status"]).passed().says("with no verdict");
    scout.assize(&["undo", "--yes"]).passed();
    assert!(!team.work.has("a"));

    Machine { token: "wrong", ..team.scout() }.assize(&["install", "claude"]).refused("token");
    scout.assize(&["install", "claude"]).passed().says(&team.server.url);
    let settings = team.work.read("../home/.claude/settings.json");
    assert!(!(settings.clone() + &team.work.read("../home/.claude.json")).contains(&team.scout));
    let settings: Value = serde_json::from_str(&settings).unwrap();
    let hook = text(&settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]);
    team.work.shell(&format!("({hook}) {}", scout.event("PreToolUse", "echo installed")));
    team.office.assize(&["log"]).passed().says("echo installed");
    scout.assize(&["doctor"]).says("judges and records for scout").says("fail closed");
    team.check_record();
}

#[test]
fn without_an_answer_from_the_server_the_gate_is_closed() {
    let team = Team::new();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let slow = format!("http://{}", silent.local_addr().unwrap());
    let late = Machine { url: &slow, ..team.scout() }.hook("PreToolUse", "touch a", "--timeout 3");
    assert!(late.says(&slow).says("blocked").status != 1);

    let stopped = Server::start(&team.office, &[]);
    let gone = stopped.url.clone();
    drop(stopped);
    for (machine, cause) in [
        (Machine { url: &gone, ..team.scout() }, "cannot be reached"),
        (Machine { token: "wrong", ..team.scout() }, "refuses the token"),
        (Machine { url: "http://assize.invalid", ..team.scout() }, "loopback only"),
        (Machine { url: "", ..team.scout() }, "ASSIZE_SERVER"),
    ] {
        machine.hook("PreToolUse", "touch a", "").passed().says("deny").says(cause);
        assert_eq!(machine.assize(&["run", "touch a"]).refused(cause).status, 126);
        machine.assize(&["doctor"]).refused(cause);
    }
    assert!(!team.work.has("a"));
}

#[test]
fn mcp_acts_on_the_client_and_hands_the_other_verbs_to_the_server() {
    let team = Team::new();
    let mut agent = Client::of(&mut team.scout().command("assize"));
    let judge = |agent: &mut Client, candidate: Value| {
        agent.call("arif_judge", json!({"candidate": candidate, "actor_id": "ann"})).unwrap()
    };
    let run = |agent: &mut Client, candidate: Value, after: &Value| {
        let verdict = judge(agent, candidate)["seal_verdict_id"].take();
        let order =
            json!({"seal_verdict_id": verdict, "manifest": "@judged", "arif_ack_id": after});
        let receipt = agent.call("arif_forge", order.clone()).unwrap();
        assert!(agent.call("arif_forge", order).unwrap_err().contains("already been used"));
        receipt
    };
    let first = run(&mut agent, json!("echo one > a"), &Value::Null);
    let second = run(&mut agent, json!("echo two > b"), &first["arif_ack_id"]);
    run(&mut agent, json!({"steps": [{"undo": second["artifact_id"]}]}), &Value::Null);
    assert!(team.work.has("a") && !team.work.has("b"));
    let read = agent.call("arif_forge", json!({"mode": "query", "query": "read a"})).unwrap();
    assert_eq!(read["output"], "one\n");
    let held = judge(&mut agent, json!("rm draft.txt"));
    assert!(text(&held["hold_url"]).starts_with(&team.server.url));
    let once = json!({"candidate": "ls", "nonce": "n"});
    agent.call("arif_judge", once.clone()).unwrap();
    assert!(agent.call("arif_judge", once).unwrap_err().contains("nonce"));
    let cooling = agent.call("arif_judge", json!({"mode": "hold", "candidate": "touch c"}));
    assert_eq!(cooling.unwrap()["verdict"], "SABAR");

    let lesson = json!({"mode": "remember", "content": "The tests need a database."});
    agent.call("arif_memory", lesson).unwrap();
    let recall = json!({"mode": "recall", "query": "database"});
    assert!(agent.call("arif_memory", recall).unwrap().to_string().contains("need a database"));
    let search = agent.call("arif_observe", json!({"query": "database", "layers": ["memory"]}));
    assert!(search.unwrap().to_string().contains("need a database"));
    agent.call("arif_init", json!({"mode": "opt_out"})).unwrap();
    run(&mut agent, json!("echo private > p"), &Value::Null);
    agent.call("arif_seal", json!({"mode": "session_close", "payload": "Done."})).unwrap();
    assert!(agent.call("arif_judge", json!({"candidate": "ls"})).unwrap_err().contains("closed"));
    assert!(!team.office.assize(&["export"]).stdout.contains("echo private"));
    team.check_record();

    let direct = team.server.session(&team.scout);
    let readme = team.office.root.join("README.md");
    for (tool, arguments) in [
        ("arif_judge", json!({"candidate": "ls"})),
        ("arif_forge", json!({"mode": "query", "query": format!("read {}", readme.display())})),
        ("arif_observe", json!({"mode": "ingest", "query": readme})),
        ("arif_observe", json!({"mode": "entropy_dS"})),
    ] {
        let refusal = direct.call(tool, arguments).unwrap_err();
        assert!(refusal.contains("cannot reach"), "{refusal}");
    }
}

#[test]
fn an_agent_reads_nothing_of_another() {
    let team = Team::new();
    let (scout, rival) = (team.scout(), Machine { token: &team.rival, ..team.scout() });
    let (ran, hold) =
        (text(&scout.run("echo plan B | tee plan")["id"]), scout.hold("rm draft.txt"));
    for id in [&ran, &hold] {
        rival.assize(&["show", id]).refused("no entry");
    }
    for command in ["log", "holds", "status"] {
        let shown = rival.assize(&[command]).passed().stdout;
        assert!(!shown.contains("plan") && !shown.contains("draft"), "{shown}");
    }
    let seq = &team.office.json(&["show", &ran])["seq"];
    let ask =
        |token| team.post(token, &json!("box"), "ask", json!({"attachment": [seq, "action"]})).1;
    assert!(ask(&team.rival).is_null() && ask(&team.scout).is_string());
    let session = team.server.session(&team.rival);
    let changelog = session.call("arif_seal", json!({"mode": "changelog"})).unwrap();
    assert!(!changelog.to_string().contains("plan B"));
    session.call("arif_forge", json!({"mode": "recall", "artifact_id": ran})).unwrap_err();
}

#[test]
fn the_server_takes_only_facts_from_a_client() {
    let team = Team::new();
    let scout = team.scout();
    let (ran, hold) = (scout.run("touch a")["id"].take(), json!(scout.hold("rm draft.txt")));
    let [spent, mut case] = [&ran, &hold].map(|id| team.body(id)["case"].take());
    let machine = &case["reported_by"].clone();
    let entries = team.office.json(&["log"])["entries"].take();
    let of_kind = |kind: &str| {
        let entry = entries.as_array().unwrap().iter().find(|entry| entry["kind"] == kind);
        entry.unwrap()["id"].clone()
    };
    let (start, receipt) = (team.body(&of_kind("start")), team.body(&of_kind("receipt")));

    let grant = json!({
        "entry": ran, "operator": "ada", "rule": team.body(&hold)["reasons"][0]["rule"],
        "target": case["effects"][0]["target"],
    });
    (case["grants"], case["agent"], case["reported_by"]) =
        (json!([grant]), json!("rival"), Value::Null);
    let action = json!({"steps": [{"run": "rm draft.txt"}]}).to_string();
    let docket = json!({"case": case, "summary": "rm", "text": action, "purpose": "tidy"});
    let judging = json!({"docket": docket, "purpose": "Run", "declared": {}, "because": []});
    let (_, verdict) = team.post(&team.scout, machine, "judge", judging);
    assert_eq!((&verdict["verdict"], &verdict["case"]["agent"]), (&json!("HOLD"), &json!("scout")));
    assert_eq!(verdict["case"]["reported_by"], *machine);

    let nested = |open: &str, close: &str, levels| {
        let when = format!("{}true{}", open.repeat(levels), close.repeat(levels));
        let project = format!(
            "[[rule]]\nid = 'deep'\nfloor = 'F1'\nverdict = 'VOID'\nverbs = ['propose']\n\
             when = '{when}'\nfact = 'f'\nnext = 'n'\nfires = [{{}}]\nspares = [{{}}]"
        );
        let docket =
            json!({"case": case, "project": project, "summary": "", "text": action, "purpose": ""});
        let judging = json!({"docket": docket, "purpose": "Check", "declared": {}, "because": []});
        team.post(&team.scout, machine, "judge", judging).0
    };
    assert_eq!([nested("(", ")", 128), nested("(", ")", 4000)], [200, 400]);
    assert_eq!([nested("if 1then ", " else 1", 500), nested("1+", "", 4000)], [200, 200]);

    let starting = |verdict: &Value, fresh: &Value| {
        let mut start = start.clone();
        start["verdict"] = verdict.clone();
        json!({"start": start, "fresh": fresh})
    };
    let mut filed = start.clone();
    (filed["id"], filed["seq"], filed["time"]) = (ran.clone(), json!(1), verdict["time"].clone());
    let closing = json!({
        "start": filed, "receipt": receipt, "notices": [], "outputs": ["", "", ""],
        "usurped": false, "cut": false,
    });
    let size = || team.post(&team.scout, machine, "ask", json!("size")).1;
    let before = size();
    for (token, machine, name, content, fault) in [
        (&team.scout, machine, "start", starting(&hold, &case), "not SEAL"),
        (&team.scout, machine, "start", starting(&ran, &spent), "already been used"),
        (&team.scout, machine, "start", starting(&ran, &case), "not the action"),
        (&team.scout, machine, "start", starting(&Value::Null, &Value::Null), "not the action"),
        (&team.rival, machine, "start", starting(&ran, &spent), "no action of this agent"),
        (&team.rival, machine, "finish", closing.clone(), "no action of this agent"),
        (&team.scout, &json!("other"), "finish", closing, "on this machine"),
        (&team.scout, &json!("a:b"), "ask", json!("size"), "machine's name"),
        (&team.scout, machine, "append", json!({}), "no such request"),
        (&team.scout, machine, "judge", json!([]), "cannot be read"),
    ] {
        let (status, answer) = team.post(token, machine, name, content);
        assert!(status / 100 == 4 && text(&answer["error"]).contains(fault), "{fault}: {answer}");
    }
    assert_eq!(size(), before);
    team.check_record();
}
