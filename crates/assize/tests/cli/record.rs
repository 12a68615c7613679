//! The record, as a stranger checks it.

use serde_json::json;

use crate::project::{PASSPHRASE, Project, Ran, text};

#[test]
fn a_stranger_verifies_and_replays_an_export_with_no_home() {
    let project = Project::new();
    let id = text(&project.run("echo hello > hello.txt")["id"]);
    project.hold("rm hello.txt");
    project.shell(&format!("assize export > ../ledger.jsonl; assize prove {id} > ../proof"));
    let key = project.assize(&["key"]).stdout;
    let stranger = |command: &str, file: &str, key: &str| {
        let mut assize = project.command("assize");
        assize.env("ASSIZE_HOME", project.home.join("none")).args([command, file, "--key", key]);
        Ran::from(assize.output().unwrap())
    };
    stranger("verify", "../ledger.jsonl", &key).passed();
    stranger("replay", "../ledger.jsonl", &key).passed().says("2 verdicts");
    stranger("verify", "../proof", &key).passed().says(id.get(..12).unwrap());
    assert!(!project.has("../home/none"));

    let other = Project::new().assize(&["key"]).stdout;
    assert_eq!(stranger("verify", "../ledger.jsonl", &other).status, 1);
    project.write(
        "../forged.jsonl",
        project.read("../ledger.jsonl").replace(r#""HOLD""#, r#""SEAL""#),
    );
    assert_eq!(stranger("verify", "../forged.jsonl", &key).refused("entry 5").status, 1);
}

#[test]
fn secrets_are_masked_before_sealing() {
    let project = Project::new();
    let token = format!("ghp_{}", "x7".repeat(18));
    project.run(&format!("echo {token} | tee token.txt"));
    project.run("echo 'DATABASE=plainly-secret' > .env");
    project.run(r#"{"steps": [{"write": {"path": ".env.local", "content": "also-secret"}}]}"#);
    project.run("sed -i s/plainly-secret/newer-value/ .env");
    project.write("Makefile", "all:\n\tcat .env\n\tmv .env old.txt\n");
    assert_eq!(project.run("make")["verdict"], "SEAL");
    let mut command = project.command("assize");
    Ran::from(
        command
            .env("MY_TOKEN", "from-the-environment")
            .args(["run", "echo $MY_TOKEN"])
            .output()
            .unwrap(),
    )
    .says("[masked]");
    assert_eq!(project.read("token.txt").trim(), token);
    let export = project.assize(&["export"]).stdout;
    for secret in [&token, "plainly-secret", "newer-value", "also-secret", "from-the-environment"] {
        assert!(!export.contains(secret), "{secret}");
    }
    project.assize(&["replay"]).passed();
}

#[test]
fn a_value_from_the_env_file_is_masked_wherever_an_agent_repeats_it() {
    let project = Project::new();
    project.write(".env", "NODE_ENV=production\nBILLING=plainly-secret\n");
    let (mut client, said) = (project.client(), "use plainly-secret in production");
    for (tool, arguments) in [
        ("arif_init", json!({"intent": said})),
        ("arif_judge", json!({"candidate": format!("echo {said} > said.txt"), "domain": said})),
        ("arif_judge", json!({"claim_text": said})),
        ("arif_seal", json!({"payload": format!("Now {said}"), "ack_irreversible": true})),
        ("arif_memory", json!({"mode": "remember", "content": said})),
        ("arif_report", json!({"subject": said, "body": said})),
    ] {
        client.call(tool, arguments).unwrap();
    }
    project.verdict("git plainly-secret");
    project.run(&format!("echo {said} > said.txt"));
    assert_eq!(project.read("said.txt").trim(), said);
    let export = project.assize(&["export"]).stdout;
    assert!(!export.contains("plainly-secret"));
    assert!(export.contains("use [masked] in production"));
}

#[test]
fn a_mask_hides_no_target_from_a_grant_or_a_rule() {
    let project = Project::new();
    project.enrol();
    project.write(".env", "SPARE=shop-spare\nLIVE=shop-live\n");
    let delete = |name| format!("kubectl delete namespace shop-{name}");
    project
        .type_in(&["approve", &project.hold(&delete("spare")), "--for", "1h"], &[PASSPHRASE, "y"])
        .passed();
    assert_eq!(["spare", "live"].map(|name| project.verdict(&delete(name))), ["SEAL", "HOLD"]);

    let rule = r#"[[rule]]
        id = "live"
        floor = "F6"
        verdict = "VOID"
        verbs = ["connect", "push"]
        when = 'context.target like "*shop-live*"'
        fact = "{by} would reach {target}."
        next = "Use the spare."
        fires = [{ target = "shop-live" }]
        spares = [{}]"#;
    project.write(".assize/policy.toml", rule);
    let fetch = "curl https://shop-live.example/x";
    project.assize(&["check", fetch]).refused("masked as a secret");
    project.write(".env", "LIVE_NAME=shop-live\n");
    assert_eq!(project.verdict(fetch), "VOID");
    project.assize(&["replay"]).passed();
}

#[test]
fn what_would_not_read_back_is_not_sealed() {
    let project = Project::new();
    let odd = json!({"b": 1, "$serde_json::private::RawValue": "x"});
    let mut client = project.client();
    client.call("arif_init", json!({"intent": "look around"})).unwrap();
    let judged = client.call("arif_judge", json!({"candidate": "ls", "niat_params": odd}));
    assert!(judged.unwrap_err().contains("cannot seal"));
    project.assize(&["verify"]).passed();
}

#[test]
fn every_json_result_is_one_object() {
    let project = Project::new();
    let id = text(&project.run("echo hello > hello.txt")["id"]);
    for command in [
        &["log"][..],
        &["show", &id],
        &["diff"],
        &["status"],
        &["holds"],
        &["key"],
        &["export"],
        &["prove", &id],
        &["verify"],
        &["replay"],
        &["gc"],
        &["policy", "test"],
        &["policy", "show"],
        &["operator", "list"],
        &["undo", "--dry-run"],
        &["undo"],
        &["stop"],
    ] {
        let ran = project.assize(&[command, &["--json"]].concat()).passed();
        assert!(ran.json().is_object() && ran.stderr.is_empty(), "{ran:?}");
    }
    for command in [
        &["show", "abcdef"][..],
        &["show", "?"],
        &["deny", &id],
        &["nonsense"],
        &["status", "--since", "soon"],
    ] {
        assert!(project.json(command)["error"].is_string(), "{command:?}");
    }
}

#[test]
fn a_store_that_cannot_be_written_runs_nothing() {
    let project = Project::new();
    std::fs::write(&project.store, "not a folder").unwrap();
    assert_eq!(project.assize(&["run", "touch a"]).refused("store").status, 126);
    assert!(!project.has("a"));
}
