//! `assize serve`: MCP over HTTP, who is let in, and operating it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::http::{self, Response};
use crate::project::{Project, text, wait_until};

/// The options that let agents act in the project.
const HERE: &[&str] = &["--workspace", "."];

/// A running `assize serve`. Its log is the file `log` beside the workspace.
pub struct Server {
    process: Child,
    pub address: String,
    pub url: String,
}

/// An agent's session over HTTP.
pub struct Session<'a> {
    server: &'a Server,
    token: &'a str,
    credentials: Value,
}

impl Server {
    pub fn start(project: &Project, options: &[&str]) -> Self {
        Self::of(project, &mut project.command("assize"), options)
    }

    pub fn of(project: &Project, assize: &mut Command, options: &[&str]) -> Self {
        let log = std::fs::File::create(project.root.join("../log")).unwrap();
        assize.args(["serve", "--json", "--listen", "127.0.0.1:0"]).args(options);
        let mut process = assize.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let listening: Value = serde_json::from_str(&line).unwrap();
        Self { process, address: text(&listening["listen"]), url: text(&listening["url"]) }
    }

    pub fn send(&self, line: &str, headers: &[&str], body: &str) -> Response {
        http::send(&self.address, line, headers, body)
    }

    pub fn get(&self, path: &str) -> Response {
        self.send(&format!("GET {path}"), &[], "")
    }

    pub fn post(&self, path: &str, token: &str, body: &Value) -> Response {
        self.post_with(path, token, "User-Agent: test", body)
    }

    fn post_with(&self, path: &str, token: &str, header: &str, body: &Value) -> Response {
        let headers = [
            header,
            &format!("Authorization: Bearer {token}"),
            "Content-Type: application/json",
            "Accept: application/json, text/event-stream",
            "MCP-Protocol-Version: 2025-11-25",
        ];
        self.send(&format!("POST {path}"), &headers, &body.to_string())
    }

    pub fn rpc(&self, token: &str, method: &str, params: Value) -> Response {
        self.post(
            "/mcp",
            token,
            &json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
        )
    }

    pub fn session<'a>(&'a self, token: &'a str) -> Session<'a> {
        let mut session = Session { server: self, token, credentials: json!({}) };
        let opened = session.call("arif_init", json!({"intent": "try the server"})).unwrap();
        session.credentials =
            json!({"session_id": opened["session_id"], "session_token": opened["session_token"]});
        session
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

impl Session<'_> {
    /// A tool's result, or its refusal.
    pub fn call(&self, tool: &str, mut arguments: Value) -> Result<Value, String> {
        arguments.as_object_mut().unwrap().extend(self.credentials.as_object().unwrap().clone());
        let params = json!({"name": tool, "arguments": arguments});
        crate::mcp::outcome(&self.server.rpc(self.token, "tools/call", params).json()["result"])
    }

    fn judge(&self, candidate: &str) -> Value {
        self.call("arif_judge", json!({"candidate": candidate})).unwrap()
    }

    fn run(&self, candidate: &str) -> Value {
        let verdict = &self.judge(candidate)["seal_verdict_id"];
        self.call("arif_forge", json!({"seal_verdict_id": verdict, "manifest": "@judged"})).unwrap()
    }

    fn read(&self, path: &str) -> String {
        self.server
            .rpc(self.token, "resources/read", json!({"uri": format!("assize://{path}")}))
            .body
    }
}

/// A project with an operator, and the tokens of the agents `scout` and `rival`.
pub fn team() -> (Project, String, String) {
    let project = Project::new();
    project.enrol();
    let [scout, rival] = ["scout", "rival"].map(|name| project.commission(name));
    (project, scout, rival)
}

#[test]
fn each_request_acts_for_the_bearer_of_its_token_alone() {
    let (project, scout, rival) = team();
    let mut assize = project.command("assize");
    let server = Server::of(&project, assize.env("ASSIZE_AGENT_TOKEN", &rival), HERE);
    server.send("POST /mcp", &[], "").is(401, "www-authenticate: Bearer");
    assert_eq!(server.rpc("wrong", "tools/list", json!({})).status, 401);

    let (ours, theirs) = (server.session(&scout), server.session(&rival));
    for (session, chain) in [(&ours, "agent:scout"), (&theirs, "agent:rival")].repeat(2) {
        let verdict = text(&session.judge("ls")["seal_verdict_id"]);
        assert_eq!(project.json(&["show", &verdict])["chain"], chain);
    }
    let stolen = Session { credentials: ours.credentials.clone(), ..server.session(&rival) };
    assert!(stolen.call("arif_judge", json!({"candidate": "ls"})).unwrap_err().contains("F11"));

    project.write("draft.txt", "the only copy");
    let (ran, held) = (text(&ours.run("echo plan B")["artifact_id"]), ours.judge("rm draft.txt"));
    let hold = text(&held["hold_id"]);
    assert_eq!(held["hold_url"], format!("{}holds/{hold}", server.url));
    for (path, word) in [
        (format!("ledger/entries/{ran}"), "plan B"),
        (format!("ledger/entries/{hold}"), "draft.txt"),
        ("ledger/entries".into(), "plan B"),
        ("holds".into(), "draft.txt"),
    ] {
        assert!(ours.read(&path).contains(word), "{path}");
        assert!(!theirs.read(&path).contains(word), "{path}");
    }

    let recalled =
        |session: &Session| session.call("arif_forge", json!({"mode": "recall"})).unwrap();
    assert!(recalled(&ours).to_string().contains("plan B"));
    assert!(!recalled(&theirs).to_string().contains("plan B"));

    project.assize(&["agent", "revoke", "scout"]).passed();
    server.rpc(&scout, "tools/list", json!({})).is(401, "revoked");
}

#[test]
fn a_token_acts_only_in_the_folder_that_the_server_was_given() {
    let (project, scout, _) = team();
    project.assize(&["serve", "--workspace", "README.md"]).refused("give --workspace a folder");
    let earlier = Server::start(&project, HERE).session(&scout).credentials;
    let touch = || json!({"candidate": "touch a"});
    let bare = Server::start(&project, &[]);
    assert!(bare.session(&scout).call("arif_judge", touch()).unwrap_err().contains("--workspace"));
    for server in [bare, Server::start(&project, &["--workspace", "src"])] {
        let resumed = Session { server: &server, token: &scout, credentials: earlier.clone() };
        let refusal = resumed.call("arif_judge", touch()).unwrap_err();
        assert!(refusal.contains("that session was opened in"), "{refusal}");
    }
    let server = Server::start(&project, HERE);
    Session { server: &server, token: &scout, credentials: earlier }.run("touch a");
    assert!(project.has("a"));
}

#[test]
fn a_call_with_no_token_is_let_in_only_on_request_and_on_loopback() {
    let (project, scout, _) = team();
    let public = ["serve", "--allow-local", "--url", "https://assize.example"];
    project.assize(&public).refused("loopback only");
    project.assize(&["serve", "--url", "https://assize.example/path"]).refused("no path");
    let mut assize = project.command("assize");
    let server = Server::of(&project, assize.env("ASSIZE_AGENT_TOKEN", &scout), &["--allow-local"]);
    project.assize(&["serve", "--listen", &server.address]).refused("cannot listen");
    server.session(&scout);
    let params = json!({"name": "arif_init", "arguments": {"intent": "work"}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let headers = ["Content-Type: application/json", "Accept: application/json, text/event-stream"];
    assert_eq!(server.send("POST /mcp", &headers, &call.to_string()).status, 200);
    assert_eq!(project.json(&["log"])["entries"][0]["chain"], "agent:local");
    assert_eq!(server.rpc("wrong", "tools/list", json!({})).status, 401);
}

#[test]
fn every_route_checks_host_and_origin() {
    let project = Project::new();
    let server = Server::start(&project, &["--url", "https://assize.example"]);
    for header in [
        "Host: other.example",
        "Host: localhost.other.example",
        "Host: other.example@localhost",
        "Origin: https://other.example",
        "Origin: http://assize.example",
        "Origin: http://127.0.0.1:1",
        "Origin: null",
    ] {
        for line in ["POST /mcp", "GET /", "GET /healthz", "GET /metrics", "GET /nowhere"] {
            assert_eq!(server.send(line, &[header], "").status, 403, "{line} {header}");
        }
    }
    let own = format!("Origin: http://{}", server.address);
    for headers in [&["Host: assize.example", "Origin: https://assize.example"][..], &[&own]] {
        assert_eq!(server.send("GET /healthz", headers, "").status, 200, "{headers:?}");
    }
}

#[test]
fn one_agent_past_its_limits_holds_up_no_other() {
    let (project, scout, rival) = team();
    let server = Server::start(&project, &["--rate", "1", "--max-body", "500"]);
    server.rpc(&scout, "ping", json!({"padding": "x".repeat(500)})).is(413, "500 bytes");
    let mut answers = (0..200).map(|_| server.rpc(&scout, "ping", json!({})));
    assert!(answers.find(|answer| answer.status == 429).unwrap().head.contains("retry-after: 1"));
    assert_eq!(server.rpc(&rival, "ping", json!({})).status, 200);
}

#[test]
fn a_message_with_too_many_values_is_not_parsed() {
    let (project, scout, _) = team();
    let server = Server::start(&project, &[]);
    server.rpc(&scout, "ping", json!({"a": vec![0; 100_001]})).is(413, "100000 values");
    server.post("/relay/judge", &scout, &json!(vec![0; 500_001])).is(413, "500000 values");
    server.post("/login", "", &json!({"a": vec![0; 33_000]})).is(413, "limit");
}

#[test]
fn a_client_cancels_its_own_call_and_no_other() {
    let (project, scout, rival) = team();
    let server = Server::start(&project, HERE);
    let [ours, theirs] = [(); 2].map(|()| {
        let client = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
        let head = server.rpc(&scout, "initialize", hello).head;
        head.lines().find(|line| line.starts_with("mcp-session-id")).unwrap().to_owned()
    });
    let session = server.session(&scout);
    let command = "touch began; until [ -e go ]; do sleep 0.1; done; touch went; sleep 300";
    let mut arguments = session.credentials.clone();
    arguments["seal_verdict_id"] = session.judge(command)["seal_verdict_id"].clone();
    arguments["manifest"] = json!("@judged");
    let params = json!({"name": "arif_forge", "arguments": arguments});
    let call = json!({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params});
    let cancel =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}});
    let answer = std::thread::scope(|threads| {
        let running = threads.spawn(|| server.post_with("/mcp", &scout, &ours, &call));
        wait_until(|| project.has("began"));
        server.post_with("/mcp", &scout, &theirs, &cancel);
        server.post_with("/mcp", &rival, &ours, &cancel);
        project.write("go", "");
        wait_until(|| project.has("went"));
        server.post_with("/mcp", &scout, &ours, &cancel);
        running.join().unwrap()
    });
    assert_eq!(answer.json()["result"]["structuredContent"]["exit_status"], 130);
}

#[test]
fn probes_metrics_and_the_log_tell_what_happens_and_no_secret() {
    let (project, scout, _) = team();
    let server = Server::start(&project, HERE);
    assert_eq!(server.get("/readyz").status, 200);
    let session = server.session(&scout);
    session.judge("git push --force origin main");
    server.get(&format!("/{scout}?token={scout}"));
    let metrics = server.get("/metrics").body;
    for line in [
        r#"assize_http_requests_total{route="/mcp",status="200"} 2"#,
        r#"assize_tool_calls_total{tool="arif_judge",outcome="ok"} 1"#,
        r#"assize_verdicts_total{verdict="HOLD"} 1"#,
        "assize_holds_waiting 1",
    ] {
        assert!(metrics.contains(line), "{line} is not in {metrics}");
    }

    let anchor = project.store.join("ledger.checkpoint");
    std::fs::write(anchor, "damaged").unwrap();
    assert_eq!((server.get("/readyz").status, server.get("/healthz").status), (503, 200));
    wait_until(|| project.read("../log").contains(r#""status":503"#));
    let log = project.read("../log");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["agent"] == "scout" && line["route"] == "/mcp"));
    assert!(!(log + &metrics).contains("assize_at_"));
}

#[test]
fn at_shutdown_an_action_may_finish_or_else_is_ended_with_a_receipt() {
    let (project, scout, _) = team();
    for (grace, command, status) in [("120", "sleep 1", 0), ("0", "sleep 300", 130)] {
        let mut server = Server::start(&project, &[HERE, &["--grace", grace]].concat());
        let command = format!("touch began{grace}; {command}");
        let receipt = std::thread::scope(|threads| {
            let running = threads.spawn(|| server.session(&scout).run(&command));
            wait_until(|| project.has(&format!("began{grace}")));
            server.signal(Signal::TERM);
            running.join().unwrap()
        });
        assert_eq!(receipt["exit_status"], status);
        assert!(server.process.wait().unwrap().success());
    }
    project.assize(&["verify"]).passed();
}

#[test]
fn a_hold_on_standard_input_has_a_link_while_a_server_runs() {
    let project = Project::new();
    let mut client = project.client();
    let mut link = || {
        let held = client.call("arif_judge", json!({"candidate": "git push --force origin main"}));
        held.unwrap()["hold_url"].take()
    };
    assert!(link().is_null());
    let server = Server::start(&project, &[]);
    assert!(text(&link()).starts_with(&format!("{}holds/", server.url)));
    drop(server);
    assert!(link().is_null());
}

#[test]
fn the_listing_is_small_and_fits_every_model() {
    let project = Project::new();
    let listing = project.client().request("tools/list", json!({}));
    let tools = listing["tools"].as_array().unwrap();
    let read = |tool: &Value| {
        for keyword in ["allOf", "anyOf", "oneOf"] {
            assert!(
                tool["inputSchema"].get(keyword).or(tool["outputSchema"].get(keyword)).is_none()
            );
        }
        json!({"name": tool["name"], "description": tool["description"], "inputSchema": tool["inputSchema"]})
    };
    let size = Value::from_iter(tools.iter().map(read)).to_string().len();
    assert_eq!(tools.len(), 9);
    assert!(size < 16_384, "{size} bytes");
}
