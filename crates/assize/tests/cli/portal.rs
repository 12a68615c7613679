//! The portal and its API, over HTTP. `.ci/portal/check` drives the same in a browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use assize_record::Hash;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};

use crate::made_up;
use crate::project::{PASSPHRASE, Project, Ran, text};
use crate::reason::forbidden;

/// What comes before an Ed25519 key in a `SubjectPublicKeyInfo`.
const SPKI: [u8; 12] = [0x30, 0x2a, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 3, 0x21, 0];

/// A server, and the operator `ada` signed in to it.
struct Portal {
    project: Project,
    server: Child,
    address: String,
    origin: String,
    token: String,
    /// The OpenAPI description, to which every answer is held.
    document: Value,
}

#[derive(Debug)]
struct Answer {
    status: u16,
    head: String,
    body: String,
}

/// An authenticator, and what it and its browser would say.
#[derive(Clone)]
struct Device {
    key: SigningKey,
    origin: String,
    rp_id: &'static str,
    flags: u8,
}

impl Answer {
    #[track_caller]
    fn is(self, status: u16, words: &str) -> Self {
        let says = self.body.contains(words) || self.head.contains(words);
        assert!(self.status == status && says, "{status} {words:?} is not {self:#?}");
        self
    }

    #[track_caller]
    fn json(self) -> Value {
        serde_json::from_str(&self.is(200, "").body).unwrap()
    }
}

impl Portal {
    fn new() -> Self {
        let project = Project::new();
        project.enrol();
        let mut command = project.command("assize");
        command.args(["serve", "--json", "--listen", "127.0.0.1:0"]);
        let mut server = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let said = BufReader::new(server.stdout.as_mut().unwrap()).lines().next().unwrap();
        let said: Value = serde_json::from_str(&said.unwrap()).unwrap();
        let (address, origin) =
            (text(&said["listen"]), text(&said["url"]).trim_end_matches('/').into());
        let (token, document) = Default::default();
        let mut portal = Self { project, server, address, origin, token, document };
        portal.document = portal.send("GET", "/openapi.json", &[], &json!({})).json();
        portal.token = text(&portal.sign_in(PASSPHRASE).json()["token"]);
        portal
    }

    fn send(&self, method: &str, path: &str, headers: &[&str], body: &Value) -> Answer {
        let (mut stream, body) = (TcpStream::connect(&self.address).unwrap(), body.to_string());
        let headers = String::from_iter(headers.iter().map(|header| format!("{header}\r\n")));
        let (host, length) = (&self.address, body.len());
        let request = format!(
            "{method} {path} HTTP/1.0\r\nHost: {host}\r\n{headers}Content-Type: application/json\r\n\
             Content-Length: {length}\r\n\r\n{body}"
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap();
        if let Some(schema) = self.described(method, path, status) {
            let fits = self.fits(schema, &serde_json::from_str(body).unwrap());
            assert_eq!(fits, Ok(()), "{path} is not as described: {body}");
        }
        Answer { status: status.parse().unwrap(), head: head.into(), body: body.into() }
    }

    fn described(&self, method: &str, path: &str, status: &str) -> Option<&Value> {
        let parts = Vec::from_iter(path.split('?').next()?.split('/'));
        let (_, methods) = self.document["paths"].as_object()?.iter().find(|(pattern, _)| {
            pattern.split('/').count() == parts.len()
                && pattern.split('/').zip(&parts).all(|(a, b)| a == *b || a.starts_with('{'))
        })?;
        let answers = &methods[method.to_lowercase()]["responses"];
        answers[status]["content"]["application/json"].get("schema")
    }

    /// Stricter than JSON Schema: a field that is not described is a fault.
    fn fits(&self, schema: &Value, value: &Value) -> Result<(), String> {
        if let Some(shape) = schema["$ref"].as_str() {
            return self.fits(self.document.pointer(shape.trim_start_matches('#')).unwrap(), value);
        }
        if let Some(choices) = schema["anyOf"].as_array() {
            return choices.iter().map(|it| self.fits(it, value)).reduce(|a, b| b.or(a)).unwrap();
        }
        match (schema["type"].as_str().unwrap(), value) {
            ("object", Value::Object(fields)) => {
                let Some(required) = schema["required"].as_array() else { return Ok(()) };
                if let Some(name) = required.iter().find(|it| !fields.contains_key(&text(it))) {
                    return Err(format!("{name} is missing"));
                }
                fields.iter().try_for_each(|(name, value)| {
                    let field = schema["properties"].get(name).ok_or(format!("{name} is new"))?;
                    self.fits(field, value).map_err(|fault| format!("{name}: {fault}"))
                })
            }
            ("array", Value::Array(items)) => {
                items.iter().try_for_each(|item| self.fits(&schema["items"], item))
            }
            ("string", Value::String(_))
            | ("integer" | "number", Value::Number(_))
            | ("boolean", Value::Bool(_))
            | ("null", Value::Null) => Ok(()),
            (kind, _) => Err(format!("it is no {kind}")),
        }
    }

    fn sign_in(&self, passphrase: &str) -> Answer {
        self.send("POST", "/login", &[], &json!({"operator": "ada", "passphrase": passphrase}))
    }

    fn get(&self, path: &str) -> Answer {
        self.send("GET", path, &[&format!("Authorization: Bearer {}", self.token)], &json!({}))
    }

    fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, &[&format!("Authorization: Bearer {}", self.token)], &body)
    }

    fn sign(&self, path: &str, mut body: Value) -> Answer {
        body["passphrase"] = PASSPHRASE.into();
        self.post(path, body)
    }

    /// Holds the deletion of a file's only copy. Returns its path in the API, and its digest.
    fn hold(&self, name: &str) -> (String, Value) {
        self.project.write(name, "the only copy\n");
        let path = format!(
            "/api/holds/{}",
            self.project.hold(&format!("rm -r {}", name.split('/').next().unwrap()))
        );
        let seen = self.get(&path).json()["seen"].take();
        (path, seen)
    }

    fn act(&self, question: &str, examinations: &[Value]) -> String {
        let mut ledger = assize_ledger::Ledger::open(&self.project.store).unwrap();
        ledger.write(|tx| made_up::append(tx, question, examinations, &[])).unwrap().to_string()
    }

    fn enrol_device(&self) -> Device {
        let key = SigningKey::from_bytes(&[7; 32]);
        let public_key = BASE64.encode([&SPKI[..], key.verifying_key().as_bytes()].concat());
        let credential = json!({"credential_id": "a2V5", "public_key": public_key, "algorithm": -8, "label": "Laptop"});
        self.sign("/api/passkeys", credential).json();
        Device { key, origin: self.origin.clone(), rp_id: "localhost", flags: 0b101 }
    }

    fn challenge(&self, path: &str, mut body: Value) -> Value {
        body["passkey"] = true.into();
        serde_json::from_str(&self.post(path, body).is(202, "challenge").body).unwrap()
    }

    fn result_of(&self, started: Answer) -> Value {
        let path = format!("/api/jobs/{}", text(&started.json()["job"]));
        loop {
            match self.get(&path).json() {
                job if job["running"] == true => std::thread::sleep(Duration::from_millis(100)),
                job if job["error"].is_null() => return job["result"].clone(),
                job => panic!("{job}"),
            }
        }
    }

    /// The summaries of all that a query of the timeline finds, through all its pages.
    fn timeline(&self, query: &str) -> Vec<String> {
        let (mut found, mut before) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("/api/timeline?{query}&before={before}")).json();
            found.extend(
                page["items"].as_array().unwrap().iter().map(|item| text(&item["summary"])),
            );
            let Some(next) = page["next"].as_u64() else { return found };
            before = next.to_string();
        }
    }
}

impl Drop for Portal {
    fn drop(&mut self) {
        self.server.kill().ok();
        self.server.wait().ok();
    }
}

impl Device {
    fn answer(&self, asked: &Value) -> Value {
        let client =
            json!({"type": "webauthn.get", "challenge": asked["challenge"], "origin": self.origin});
        let data = [&Hash::of(self.rp_id).0[..], &[self.flags, 0, 0, 0, 1]].concat();
        let signature = self.key.sign(&[&data[..], &Hash::of(client.to_string()).0].concat());
        json!({
            "credential_id": "a2V5", "authenticator_data": BASE64.encode(data),
            "client_data": BASE64.encode(client.to_string()), "signature": BASE64.encode(signature.to_bytes()),
        })
    }
}

#[test]
fn every_described_route_exists_answers_as_described_and_is_closed_to_agents() {
    let portal = Portal::new();
    let token = portal.sign("/api/agents", json!({"name": "builder"})).json()["token"].take();
    let agent = format!("Authorization: Bearer {}", text(&token));
    let ran = text(&portal.project.run("touch made")["id"]);
    let held = portal.hold("draft").0.replace("/api/holds/", "");
    let job = text(&portal.post("/api/verify", json!({})).json()["job"]);
    let manual = include_str!("../../../../docs/portal.md");
    for (described, methods) in portal.document["paths"].as_object().unwrap() {
        let id = match described.split('/').nth(2) {
            Some("holds") => &held,
            Some("jobs") => &job,
            _ => &ran,
        };
        let path = described.replace("{id}", id).replace("{name}", "builder");
        let path = path.replace("/changes", &format!("/changes?action={ran}"));
        for method in methods.as_object().unwrap().keys() {
            let method = method.to_uppercase();
            assert!(
                manual.contains(&format!("`{method} {described}`")),
                "{method} {described} is not in the manual"
            );
            for headers in
                [&[][..], &[agent.as_str()]].into_iter().filter(|_| path.starts_with("/api/"))
            {
                portal.send(&method, &path, headers, &json!({})).is(401, "sign in");
            }
            if method == "POST" {
                let answer =
                    (path != "/api/logout").then(|| portal.post(&path, json!({"stray": 1})));
                assert!(answer.is_none_or(|it| [200, 400].contains(&it.status)), "{path}");
                continue;
            }
            portal.get(&path).is(200, "");
        }
    }
    portal.send("GET", "/api/unknown", &[], &json!({})).is(401, "sign in");
    portal.get("/api/unknown").is(404, "error");
    portal.get("/api/holds/abcdef012345").is(404, "no entry");
    portal
        .send("GET", "/timeline?text=a", &[&agent], &json!({}))
        .is(303, "/login?next=%2Ftimeline%3Ftext%3Da");
    for next in ["https://example.com/x", "//example.com/x", "/.//x", "/%5Cexample.com/x"] {
        portal.get(&format!("/login?next={next}")).is(200, r#"data-next="/x""#);
    }
    portal.post("/api/logout", json!({})).json();
    portal.get("/api/inbox").is(401, "sign in");
}

#[test]
fn no_cookie_is_set_or_taken_and_a_link_alone_opens_an_empty_shell() {
    let portal = Portal::new();
    assert!(!portal.sign_in(PASSPHRASE).is(200, "assize_op_").head.contains("cookie"));
    let hold = portal.hold("draft").0.replace("/api", "");
    assert!(!portal.get(&hold).is(200, "the only copy").body.contains("assize_op_"));
    let port = portal.address.rsplit(':').next().unwrap();
    let cookie = format!("Cookie: assize-{port}={}", portal.token);
    let open = |path| portal.send("GET", path, &[&cookie], &json!({}));
    let shell = open("/verify").is(200, "default-src 'none'").is(200, "data-shell").body;
    for page in ["/", "/timeline", "/holds/abcdef012345", &hold] {
        assert_eq!(open(page).body, shell);
    }
    open("/api/export").is(401, "sign in");
    portal.send("POST", "/api/stop", &[&cookie], &json!({})).is(401, "sign in");
}

#[test]
fn guesses_are_limited_and_a_resume_is_signed_for_what_was_seen() {
    let portal = Portal::new();
    portal.post("/api/stop", json!({})).json();

    let seen = portal.get("/api/inbox").json()["seen"].take();
    portal.post("/api/resume", json!({"seen": seen})).is(400, "takes a signature");
    portal.post("/api/stop", json!({"note": "again"})).json();
    portal.sign("/api/resume", json!({"seen": seen})).is(409, "has changed");
    portal.sign("/api/resume", json!({"seen": portal.get("/api/inbox").json()["seen"]})).json();
    portal.project.run("ls");

    portal
        .post("/api/agents", json!({"name": "a", "passphrase": "a guess"}))
        .is(403, "do not match");
    for _ in 0..4 {
        portal.sign_in("a guess").is(401, "do not match");
    }
    portal.sign_in(PASSPHRASE).is(429, "retry-after");
    portal.sign("/api/agents", json!({"name": "a"})).is(429, "too many");
}

#[test]
fn an_approval_is_for_what_was_shown_and_can_run_it_and_be_undone() {
    let portal = Portal::new();
    let (path, seen) = portal.hold("art/draft");
    assert_eq!(portal.get("/api/inbox").json()["waiting"][0]["seen"], seen);
    portal.get(&path).is(200, "-the only copy");
    portal.project.write("art/later", "also the only copy");
    let approve = format!("{path}/approve");
    portal.sign(&approve, json!({"seen": seen, "run": true})).is(409, "has changed");
    let seen = portal.get(&path).is(200, "art/later").json()["seen"].take();
    let ran = portal.result_of(portal.sign(&approve, json!({"seen": seen, "run": true})));
    assert!(ran["verdict"] == "SEAL" && !portal.project.has("art"));
    portal.get(&path).is(200, "is over");

    let plan =
        portal.post("/api/undo", json!({"action": ran["id"]})).is(200, "Restore art/draft").json();
    assert!(!portal.project.has("art"));
    portal.post("/api/undo", json!({"action": ran["id"], "seen": seen})).is(409, "has changed");
    portal.post("/api/undo", json!({"action": ran["id"], "seen": plan["seen"]})).json();
    assert_eq!(portal.project.read("art/draft"), "the only copy\n");
    assert_eq!(portal.get("/api/inbox").json()["work"]["sessions"][0]["undone"], true);

    let (path, seen) = portal.hold("notes");
    portal.post(&format!("{path}/deny"), json!({"note": "I need it."})).json();
    portal.project.assize(&["run", "rm -r notes"]).refused("I need it.");
    portal.sign(&format!("{path}/approve"), json!({"seen": seen, "for": "7d"})).is(200, "Granted");
    let grant = text(&portal.get("/api/inbox").json()["grants"][0]["id"]);
    assert_eq!(portal.project.verdict("rm notes"), "SEAL");
    portal.post(&format!("/api/grants/{grant}/revoke"), json!({})).json();
    assert_eq!(portal.project.verdict("rm notes"), "HOLD");

    let refusal = text(&portal.project.frame(&forbidden())["id"]);
    portal
        .sign(&format!("/api/holds/{refusal}/approve"), json!({"seen": seen}))
        .is(409, "no person can lift");
}

#[test]
fn a_tall_action_must_be_opened_and_says_how_many_lines_it_has() {
    let portal = Portal::new();
    portal.project.write("draft", "the only copy\n");
    let held = portal.project.hold(&format!("rm draft{}ls", "\n".repeat(99)));
    assert_eq!(portal.get("/api/inbox").json()["waiting"][0]["seen"], Value::Null);
    portal.get(&format!("/holds/{held}")).is(200, "Run these 100 lines");
}

#[test]
fn a_clients_hold_is_approved_here_and_run_and_undone_there() {
    let (portal, client) = (Portal::new(), Project::new());
    let token = text(&portal.sign("/api/agents", json!({"name": "far"})).json()["token"]);
    let run = || {
        let mut command = client.command("assize");
        command.env("ASSIZE_SERVER", &portal.origin).env("ASSIZE_AGENT_TOKEN", &token);
        Ran::from(command.args(["run", "--json", "rm draft"]).output().unwrap())
    };
    client.write("draft", "the only copy\n");
    let path = format!("/api/holds/{}", text(&run().refused("HOLD").json()["hold_id"]));
    assert!(!portal.get("/").is(200, "as its client reported").body.contains("Approve and run"));
    let (approve, seen) = (format!("{path}/approve"), portal.get(&path).json()["seen"].take());
    portal.sign(&approve, json!({"seen": seen, "run": true})).is(400, "runs there");
    portal.sign(&approve, json!({"seen": seen})).is(200, "Approved");
    let ran = text(&run().passed().json()["id"]);
    for page in ["/".into(), format!("/entries/{ran}")] {
        assert!(!portal.get(&page).is(200, "undo on its client").body.contains("/api/undo"));
    }
    portal.post("/api/undo", json!({"action": ran})).is(409, "has its snapshots");
    assert_eq!(portal.get("/api/agents").json()["items"][0]["name"], "far");
}

#[test]
fn a_page_takes_in_only_part_of_a_large_impact_and_says_so() {
    let portal = Portal::new();
    let claim = [format!("{}#q1", portal.act("base", &[]))];
    let mut ledger = assize_ledger::Ledger::open(&portal.project.store).unwrap();
    ledger
        .write(|tx| (0..60).try_for_each(|_| made_up::append(tx, "above", &[], &claim).map(drop)))
        .unwrap();
    portal.act("audit", &[made_up::examination(&claim[0], "CONTRADICTED")]);
    let part = portal.get("/api/inbox").json()["fallen"][0]["impact"].take();
    let whole = portal.project.json(&["impact", &claim[0]]);
    let acts =
        |impact: &Value| (impact["acts"].as_array().unwrap().len(), impact["partial"] == true);
    assert_eq!([acts(&part), acts(&whole)], [(51, true), (61, false)]);
    portal.get("/").is(200, "There may be more");
}

#[test]
fn a_hold_shows_the_edits_and_rows_at_stake_and_no_credential() {
    let portal = Portal::new();
    portal.project.write("src/main.py", "print('hi')\nprint('new')\n");
    portal.project.write(".env", "COLOUR=vermilion\n");
    let other = Project::new();
    other.run("ls");
    let copy = format!("cp {}/ledger.db 'a?b.db'", other.store.display());
    portal.project.shell(&copy);
    let held = portal.project.hold("git checkout src && rm .env 'a?b.db'");
    let diff = text(&portal.get(&format!("/api/holds/{held}")).json()["matter"]["diff"]);
    assert!(diff.contains(" print('hi')\n-print('new')\n"), "{diff}");
    assert!(diff.contains("rows in table entries: ") && !diff.contains("vermilion"), "{diff}");
}

#[test]
fn a_passkey_signs_one_statement_and_that_verifies_offline_after_its_removal() {
    let portal = Portal::new();
    let device = portal.enrol_device();
    assert_eq!(portal.get("/api/account").json()["passkeys"][0]["label"], "Laptop");
    let (path, seen) = portal.hold("draft");
    let approve = || portal.challenge(&format!("{path}/approve"), json!({"seen": seen}));
    for (device, fault) in [
        (Device { key: SigningKey::from_bytes(&[8; 32]), ..device.clone() }, "does not match"),
        (Device { origin: "http://localhost:1".into(), ..device.clone() }, "another origin"),
        (Device { rp_id: "example.com", ..device.clone() }, "another site"),
        (Device { flags: 1, ..device.clone() }, "did not verify"),
    ] {
        portal.post("/api/assertion", device.answer(&approve())).is(409, fault);
    }
    let for_another = device.answer(&portal.challenge("/api/agents", json!({"name": "builder"})));
    approve();
    portal.post("/api/assertion", for_another).is(409, "another challenge");
    assert_eq!(portal.project.verdict("rm -r draft"), "HOLD");
    let assertion = device.answer(&approve());
    portal.post("/api/assertion", assertion.clone()).is(200, "Approved");
    portal.post("/api/assertion", assertion).is(409, "no command waits");

    let asked = portal.post("/login/challenge", json!({})).json();
    let credentials = json!({"ticket": asked["ticket"], "assertion": device.answer(&asked)});
    let visit = format!(
        "Authorization: Bearer {}",
        text(&portal.post("/login", credentials.clone()).json()["token"])
    );
    portal.post("/login", credentials).is(401, "is used");
    let too_late = device.answer(&approve());
    portal.project.assize(&["operator", "remove-passkey", "a2"]).passed();
    portal.post("/api/assertion", too_late).is(409, "not enrolled");
    portal.send("GET", "/api/inbox", &[&visit], &json!({})).is(401, "sign in");

    portal.project.run("rm -r draft");
    portal.project.write("../export", portal.get("/api/export").is(200, "webauthn:a2V5.").body);
    let key = text(&portal.get("/api/verify").json()["key"]);
    let audit =
        portal.project.assize(&["replay", "../export", "--key", &key, "--json"]).passed().json();
    assert_eq!(audit["signatures"], 3);
}

#[test]
fn what_an_agent_wrote_stays_text_on_every_page() {
    let portal = Portal::new();
    let name = "<img src=x>\u{202e}";
    let made = portal.project.run(&format!("echo '{name}' | tee '{name}.txt'"));
    portal.project.write(name, name);
    let held = portal.project.hold(&format!("rm '{name}'"));
    let act = portal.act(name, &[]);
    for path in [
        "/".into(),
        "/timeline".into(),
        "/graph".into(),
        "/agents/local".into(),
        format!("/holds/{held}"),
        format!("/entries/{}", text(&made["id"])),
        format!("/entries/{act}"),
        format!("/graph?claim={act}%23q1"),
        format!("/changes?session={}", text(&made["session"])),
    ] {
        let page = portal.get(&path).is(200, "&lt;img src=x&gt;").is(200, r"\u{202e}").body;
        assert!(!page.contains("<img src=x") && !page.contains('\u{202e}'), "{path}");
    }
    portal.project.assize(&["holds"]).says(r"\u{202e}");
}

#[test]
fn the_timeline_and_the_graph_are_filtered_and_paged() {
    let portal = Portal::new();
    portal.project.run("touch first");
    let between = assize_record::Timestamp::now();
    portal.project.run("ls");
    portal.hold("draft");
    let acts = Vec::from_iter((0..40).map(|at| portal.act(&format!("table {at}"), &[])));
    let workspace = format!("workspace={}", portal.project.root.display());
    for (query, expected) in [
        (workspace.as_str(), &["rm -r draft", "ls", "touch first"][..]),
        ("workspace=project/", &["rm -r draft", "ls", "touch first"]),
        ("agent=local&verdict=SEAL", &["ls", "touch first"]),
        ("refused=true", &["rm -r draft"]),
        ("changed=true", &["touch first"]),
        ("text=FIRST+touch&verdict=", &["touch first"]),
        (&format!("agent=local&since={between}"), &["rm -r draft", "ls"]),
        (&format!("agent=local&until={between}"), &["touch first"]),
        ("attested=true", &[]),
    ] {
        assert_eq!(portal.timeline(query), expected, "{query}");
    }
    assert_eq!(
        portal.timeline("agent=maker"),
        Vec::from_iter((0..40).rev().map(|at| format!("table {at}")))
    );
    let chain = portal.get("/api/agents/local").json();
    let kinds = chain["items"].as_array().unwrap().iter().map(|item| text(&item["kind"]));
    assert_eq!(Vec::from_iter(kinds), ["receipt", "start", "verdict"].repeat(2));
    portal.get("/api/timeline?since=yesterday").is(400, "give a time");

    let newest = portal.get("/api/graph").json();
    let rest = portal.get(&format!("/api/graph?before={}", newest["next"])).json();
    assert_eq!((&rest["nodes"][0]["id"], &rest["next"]), (&json!(acts[0]), &Value::Null));
    assert_eq!(
        newest["nodes"].as_array().unwrap().len() + rest["nodes"].as_array().unwrap().len(),
        40
    );

    portal.project.write("old", "the only copy");
    let held = text(&portal.project.json(&["run", "--because", &acts[0], "rm old"])["hold_id"]);
    portal.project.approve(&held);
    portal.act("audit", &[made_up::examination(&format!("{}#q1", acts[0]), "CONTRADICTED")]);
    assert_eq!(portal.project.json(&["holds"])["answered"][0]["state"], "fallen");
    assert_eq!(portal.get("/api/inbox").json()["fallen"][0]["question"], "table 0");
    assert_eq!(
        portal.get(&format!("/api/graph?claim={}", acts[0])).json()["edges"][0]["bearing"],
        "defeated"
    );
}

#[test]
fn an_operator_promotes_and_forgets_and_tries_a_draft_before_adopting_it() {
    let portal = Portal::new();
    let remember = json!({"mode": "remember", "content": "Deploys are on Tuesdays."});
    let mut agent = portal.project.client();
    agent.call("arif_memory", remember).unwrap();
    agent
        .call("arif_report", json!({"mode": "report", "kind": "blocked", "subject": "No login"}))
        .unwrap();
    let message = text(&portal.get("/api/inbox").json()["reports"]["messages"][0]["id"]);
    portal.post(&format!("/api/reports/{message}/read"), json!({})).json();
    let memory = portal.get("/api/memories?text=tuesdays").json()["items"][0].take();
    let (path, seen) =
        (format!("/api/memories/{}", text(&memory["memory_id"])), &memory["revision"]);
    portal
        .sign(&format!("{path}/promote"), json!({"seen": Hash::default(), "tier": "L6"}))
        .is(409, "has changed");
    portal.sign(&format!("{path}/promote"), json!({"seen": seen, "tier": "L6"})).json();
    portal.get("/memories").is(200, "L6, canon");
    portal.sign(&format!("{path}/forget"), json!({"seen": seen})).json();
    assert!(!portal.get("/api/export").body.contains("Tuesdays"));

    portal.project.run("touch made");
    let now = portal.get("/api/constitution").json();
    let draft = text(&now["text"])
        + "\n[[rule]]\nid = 'no-writes'\nfloor = 'F5'\nverdict = 'HOLD'\nverbs = ['write']\n\
           fact = 'It writes.'\nnext = 'Wait.'\nfires = [{}]\nspares = [{ verb = 'read' }]\n";
    portal.post("/api/constitution/try", json!({"text": "[[rule"})).is(400, "not valid");
    let trial = portal.result_of(portal.post("/api/constitution/try", json!({"text": draft})));
    assert_eq!(trial["mismatches"][0]["summary"], "touch made");
    portal.sign("/api/constitution", json!({"text": draft, "seen": now["hash"]})).json();
    portal
        .sign("/api/constitution", json!({"text": draft, "seen": now["hash"]}))
        .is(409, "has changed");
    assert_eq!(portal.project.verdict("touch other"), "HOLD");
    assert_eq!(
        portal.result_of(portal.post("/api/verify", json!({"replay": true})))["mismatches"],
        json!([])
    );
}

#[test]
fn the_inbox_opens_on_a_node_that_lacks_what_a_session_withholds() {
    let portal = Portal::new();
    portal.project.write("draft", "the only copy");
    let mut client = portal.project.client();
    let mut call = |tool, arguments| client.call(tool, arguments).unwrap();
    call("arif_init", json!({"mode": "opt_out"}));
    call("arif_judge", json!({"candidate": "rm draft"}));
    let verdict = call("arif_judge", json!({"candidate": "touch made"}))["seal_verdict_id"].take();
    call("arif_forge", json!({"seal_verdict_id": verdict, "manifest": "@judged"}));
    std::fs::remove_dir_all(portal.project.store.join("withheld")).unwrap();
    assert_eq!(portal.get("/api/inbox").json()["work"]["actions"], 1);
}

#[test]
fn a_removed_operator_is_signed_out() {
    let portal = Portal::new();
    portal.project.type_in(&["operator", "add", "bo"], &[PASSPHRASE; 3]).passed();
    portal.project.type_in(&["operator", "remove", "ada", "--as", "bo"], &[PASSPHRASE]).passed();
    portal.get("/api/inbox").is(401, "sign in");
    portal.sign_in(PASSPHRASE).is(401, "do not match");
}
