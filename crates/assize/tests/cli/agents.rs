//! Agents and their tokens.

use serde_json::json;

use crate::project::{PASSPHRASE, Project, Ran, text};

impl Project {
    /// Commissions an agent, signed by `ada`. Returns its token.
    pub fn commission(&self, name: &str) -> String {
        let said = self.type_in(&["agent", "add", name], &[PASSPHRASE]).passed();
        let said = said.stdout + &said.stderr;
        said.split_whitespace().find(|word| word.starts_with("assize_at_")).unwrap().into()
    }

    /// Runs `assize` with an agent's token.
    pub fn assize_as(&self, token: &str, arguments: &[&str]) -> Ran {
        let mut command = self.command("assize");
        command.env("ASSIZE_AGENT_TOKEN", token).args(arguments).output().unwrap().into()
    }
}

#[test]
fn a_token_names_its_agent_until_it_is_revoked() {
    let project = Project::new();
    project.enrol();
    project.assize(&["agent", "add", "scout"]).refused("only a person");
    let token = project.commission("scout");

    let ran = project.assize_as(&token, &["run", "--json", "touch a"]).passed().json();
    assert_eq!(project.json(&["show", &text(&ran["id"])])["chain"], "agent:scout");
    project.run(&format!("echo {token}"));
    assert!(!project.assize(&["export"]).passed().stdout.contains(&token));

    let input = json!({"command": "ls"});
    let event = json!({"hook_event_name": "PreToolUse", "session_id": "s1", "cwd": project.root, "tool_name": "Bash", "tool_input": input});
    project.write("../event", event.to_string());
    project.shell(&format!("ASSIZE_AGENT_TOKEN={token} assize hook claude < ../event"));
    assert_eq!(project.json(&["log", "--session", "s1"])["entries"][0]["chain"], "agent:scout");
    let denied = project.shell("ASSIZE_AGENT_TOKEN=wrong assize hook claude < ../event");
    assert!(denied.contains("deny") && denied.contains("no agent's"), "{denied}");

    for wrong in ["", "assize_at_0"] {
        project.assize_as(wrong, &["run", "touch b"]).refused("no agent's");
        project.assize_as(wrong, &["mcp"]).refused("no agent's");
    }
    project.assize(&["agent", "revoke", "scout"]).passed();
    project.assize_as(&token, &["run", "touch b"]).refused("revoked");
    assert!(!project.has("b"));
    project.assize(&["agent", "list"]).says("revoked");
    project.assize(&["agent", "add", "Scout"]).refused("a-z");
    assert_eq!(project.verdict("assize agent add other"), "VOID");
    assert_eq!(project.verdict("assize agent list; assize graph; assize why a"), "SEAL");
    assert_eq!(project.json(&["verify"])["signatures"], 3);
}
