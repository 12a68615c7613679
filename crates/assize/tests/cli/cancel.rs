//! An MCP client can end an action, and its receipt is still sealed.

use serde_json::json;

use crate::project::{Project, wait_until};

#[test]
fn a_cancellation_or_the_end_of_input_ends_the_action() {
    for cancels in [true, false] {
        let project = Project::new();
        let mut agent = project.client();
        let judged = agent.call("arif_judge", json!({"candidate": "touch began; sleep 600"}));
        let verdict = judged.unwrap()["seal_verdict_id"].take();
        agent.begin("arif_forge", json!({"seal_verdict_id": verdict, "manifest": "@judged"}));
        wait_until(|| project.has("began"));

        let is_sealed = || project.assize(&["export"]).stdout.contains(r#""exited":130"#);
        if cancels {
            let (method, params) = ("notifications/cancelled", json!({"requestId": 1}));
            agent.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
            wait_until(is_sealed);
        }
        agent.hang_up();
        assert!(is_sealed());
    }
}
