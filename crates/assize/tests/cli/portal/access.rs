//! Who is let in.

use serde_json::json;

use super::Portal;
use crate::project::{PASSPHRASE, text};

#[test]
fn every_described_route_exists_answers_as_described_and_is_closed_to_agents() {
    let portal = Portal::new();
    let token = portal.sign("/api/agents", json!({"name": "builder"})).json()["token"].take();
    let agent = format!("Authorization: Bearer {}", text(&token));
    let ran = text(&portal.project.run("touch made")["id"]);
    let held = portal.hold("draft").0.replace("/api/holds/", "");
    let job = text(&portal.post("/api/verify", json!({})).json()["job"]);
    let manual = include_str!("../../../../../docs/reference/portal.md");
    for (described, methods) in portal.description.0["paths"].as_object().unwrap() {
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
    let port = portal.server.address.rsplit(':').next().unwrap();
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
fn a_removed_operator_is_signed_out() {
    let portal = Portal::new();
    portal.project.type_in(&["operator", "add", "bo"], &[PASSPHRASE; 3]).passed();
    portal.project.type_in(&["operator", "remove", "ada", "--as", "bo"], &[PASSPHRASE]).passed();
    portal.get("/api/inbox").is(401, "sign in");
    portal.sign_in(PASSPHRASE).is(401, "do not match");
}
