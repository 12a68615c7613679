//! The portal and its API, over HTTP. `tests/portal/check` drives the same in a browser.

mod access;
mod answers;
mod description;
mod passkeys;
mod views;

use serde_json::{Value, json};

use self::description::Description;
use crate::http::Response;
use crate::project::{PASSPHRASE, Project, text, wait_until};
use crate::serve::Server;

/// A server, and the operator `ada` signed in to it.
struct Portal {
    server: Server,
    project: Project,
    origin: String,
    token: String,
    /// Every answer is held to it.
    description: Description,
}

impl Portal {
    fn new() -> Self {
        let project = Project::new();
        project.enrol();
        let server = Server::start(&project, &[]);
        let (origin, token) = (server.url.trim_end_matches('/').into(), String::new());
        let description = Description(server.get("/openapi.json").json());
        let mut portal = Self { server, project, origin, token, description };
        portal.token = text(&portal.sign_in(PASSPHRASE).json()["token"]);
        portal
    }

    fn send(&self, method: &str, path: &str, headers: &[&str], body: &Value) -> Response {
        let headers = [headers, &["Content-Type: application/json"]].concat();
        let answer = self.server.send(&format!("{method} {path}"), &headers, &body.to_string());
        self.description.check(method, path, &answer);
        answer
    }

    fn sign_in(&self, passphrase: &str) -> Response {
        self.send("POST", "/login", &[], &json!({"operator": "ada", "passphrase": passphrase}))
    }

    fn get(&self, path: &str) -> Response {
        self.send("GET", path, &[&format!("Authorization: Bearer {}", self.token)], &json!({}))
    }

    fn post(&self, path: &str, body: Value) -> Response {
        self.send("POST", path, &[&format!("Authorization: Bearer {}", self.token)], &body)
    }

    fn sign(&self, path: &str, mut body: Value) -> Response {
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

    fn result_of(&self, started: Response) -> Value {
        let path = format!("/api/jobs/{}", text(&started.json()["job"]));
        wait_until(|| self.get(&path).json()["running"] == false);
        let mut job = self.get(&path).json();
        assert!(job["error"].is_null(), "{job}");
        job["result"].take()
    }
}
