//! A yes is for the branch, cluster or database that the hold named, and for no other.

use serde_json::{Value, json};

use crate::project::{PASSPHRASE, Project, Ran, text};
use crate::terminal;

const FORCE: &str = "git push --force-with-lease";

/// On `feat`, whose pushed commit has been reworded. The remote also has `main`.
fn reworded() -> Project {
    let project = Project::new();
    project.shell(
        "git init -q --bare -b main ../remote.git && git remote add origin ../remote.git
        git push -qu origin main && git switch -qc feat && git commit -q --allow-empty -m draft
        git push -qu origin feat && git commit -q --allow-empty --amend -m reworded",
    );
    project.enrol();
    project
}

impl Project {
    fn colleague_pushes_to(&self, branch: &str) {
        self.shell(&format!(
            "git clone -q -b {branch} ../remote.git ../theirs && cd ../theirs
            git commit -q --allow-empty -m 'their work' && git push -q
            cd ../project && rm -rf ../theirs && git fetch -q"
        ));
    }

    fn remote_tip(&self, branch: &str) -> String {
        self.shell(&format!("git -C ../remote.git log -1 --format=%s {branch}")).trim().into()
    }

    fn approve_and_run(&self, hold: &str) -> Ran {
        self.type_in(&["approve", hold, "--run"], &[PASSPHRASE, "y"])
    }

    /// What Claude Code is told before it runs `command`.
    fn announce(&self, command: &str) -> Ran {
        let event = json!({
            "session_id": "s1", "cwd": self.root, "permission_mode": "bypassPermissions",
            "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_use_id": "1",
            "tool_input": { "command": command },
        });
        self.feed(&["hook", "claude"], event.to_string()).passed()
    }

    fn waiting(&self) -> Vec<Value> {
        self.json(&["holds"])["holds"].as_array().unwrap().clone()
    }
}

#[test]
fn a_force_push_held_on_one_branch_never_runs_on_another() {
    let project = reworded();
    project.announce(FORCE).says("deny").says("branch feat").says("draft (commit on feat)");
    let hold = text(&project.waiting()[0]["id"]);
    project.assize(&["holds"]).says("remote origin, URL ../remote.git, branch feat");
    project.shell("git switch -q main");
    project.colleague_pushes_to("main");

    project.approve_and_run(&hold).refused("branch was feat and is now main");
    project.approve(&hold).says("branch feat").says("a yes does not cover");
    project.announce(FORCE).says("deny").says("branch was feat and is now main").says("their work");
    assert_ne!(text(&project.waiting()[0]["id"]), hold, "another branch, another hold");
    assert_eq!(project.remote_tip("main"), "their work");

    project.shell("git switch -q feat");
    project.approve_and_run(&hold).passed();
    assert_eq!(
        [project.remote_tip("feat"), project.remote_tip("main")],
        ["reworded", "their work"]
    );
    project.assize(&["replay"]).passed();
}

#[test]
fn an_approval_lapses_when_other_commits_would_go() {
    let project = reworded();
    let hold = project.hold(FORCE);
    project.approve(&hold);
    project.colleague_pushes_to("feat");
    project.approve_and_run(&hold).refused("would now also lose").says("their work");
    project.assize(&["run", FORCE]).refused("does not cover this").says("their work");
    assert_eq!(project.remote_tip("feat"), "their work");
    project.approve(&hold).says("their work (commit on feat)").says("Approved.");
    project.approve_and_run(&hold).passed();
    assert_eq!(project.remote_tip("feat"), "reworded");
}

#[test]
fn a_sealed_verdict_is_not_spent_on_another_branch() {
    let project = reworded();
    let mut agent = project.client();
    let judge = json!({ "candidate": FORCE });
    project.approve(&text(&agent.call("arif_judge", judge.clone()).unwrap()["hold_id"]));
    let sealed = agent.call("arif_judge", judge).unwrap();
    assert_eq!(sealed["verdict"], "SEAL");
    let order = json!({ "seal_verdict_id": sealed["seal_verdict_id"], "manifest": "@judged" });
    project.shell("git switch -q main");
    project.colleague_pushes_to("main");
    let refusal = agent.call("arif_forge", order.clone()).unwrap_err();
    assert!(refusal.contains("branch was feat and is now main"), "{refusal}");
    project.shell("git switch -q feat");
    agent.call("arif_forge", order).unwrap();
    assert_eq!(
        [project.remote_tip("feat"), project.remote_tip("main")],
        ["reworded", "their work"]
    );
}

#[test]
fn a_grant_covers_one_branch_and_no_commit_of_a_colleague() {
    let project = reworded();
    let granted = project.type_in(&["approve", &project.hold(FORCE), "--for", "1h"], &[PASSPHRASE]);
    granted.passed().says("URL ../remote.git, branch feat).");
    project.assize(&["holds"]).says("branch feat), in");
    project.run(FORCE);
    project.shell("git commit -q --allow-empty --amend -m again");
    project.run(FORCE);
    assert_eq!(project.remote_tip("feat"), "again");

    project.colleague_pushes_to("feat");
    project.assize(&["run", FORCE]).refused("not pushed from here");
    project.shell("git switch -q main");
    project.assize(&["run", FORCE]).refused("branch was feat and is now main");
    project.assize(&["replay"]).passed();
}

#[test]
fn a_grant_for_a_push_with_a_lease_covers_none_without() {
    let project = reworded();
    project.type_in(&["approve", &project.hold(FORCE), "--for", "1h"], &[PASSPHRASE]).passed();
    for command in [
        format!("git fetch -q && {FORCE}"),
        format!("git remote update; {FORCE}"),
        format!("until {FORCE}; do git fetch; done"),
        "git -c remote.origin.push=+refs/heads/feat:refs/heads/feat push --force-with-lease".into(),
    ] {
        project.assize(&["check", &command]).refused("the grant is for a push with a lease");
    }
    assert_eq!(project.verdict(&format!("{FORCE} && git fetch")), "SEAL");
    project.assize(&["replay"]).passed();
}

#[test]
fn a_push_names_each_ref_that_it_would_change() {
    let project = reworded();
    project.shell(
        "git tag v1 main && git branch old origin/feat && git push -q origin old && git branch -qD old
        git remote add fork https://me:sesame-seed@code.example/fork.git",
    );
    for (command, wanted) in [
        ("git push -f origin HEAD", "URL ../remote.git, branch feat."),
        ("git push origin +feat:main", "URL ../remote.git, branch main."),
        ("git push -f origin $(git branch --show-current)", "../remote.git, branch feat."),
        ("git push -f origin $(cat name)", "ref (not known ahead)"),
        ("git push -f ../remote.git feat", "draft (commit on feat)"),
        ("git push -f fork", "remote fork, URL https://code.example/fork.git, branch feat."),
        ("git push -f --all", "branch feat, branch main."),
        ("git push -f --tags", "../remote.git, tag v1."),
        ("git push --mirror", "deleted branch old"),
        ("git push --prune origin 'refs/heads/*:refs/heads/*'", "main, deleted branch old."),
        ("git push origin --delete old v1", "deleted branch old, deleted tag v1."),
        ("git push origin :old :feat", "draft (commit on old)"),
        ("git symbolic-ref HEAD refs/heads/main && git push -f", "../remote.git, branch main."),
        ("git switch main && git push -f", "../remote.git, branch main."),
        ("git checkout -q main 2>&1 | tail; git push -f", "branch main, branch feat."),
        ("git checkout -b new && git push -f origin HEAD", "../remote.git, branch new."),
        ("git reset --soft @~ && git push -f origin main", "if an earlier step drops them"),
        ("git -c push.default=matching push -f", "branch feat, branch main."),
        ("git -c remote.pushDefault=fork push -f", "remote fork"),
        ("git config branch.feat.pushRemote fork && git push -f", "remote fork"),
        ("git remote set-url origin /a.git && git push -f", "remote origin, URL /a.git, branch"),
        ("git -c url./b/.pushInsteadOf=../ push -f", "URL /b/remote.git"),
        (
            "git -c push.default=upstream -c branch.feat.merge=refs/heads/main push -f",
            "branch main.",
        ),
        ("git -c remote.origin.push=+refs/heads/feat:refs/heads/main push", "branch main."),
        ("git -c remote.origin.mirror push", "deleted branch old"),
        ("gh pr merge -d", "repository ../remote.git, branch feat."),
        ("git reset --hard @~", "It affects branch feat."),
    ] {
        project.assize(&["check", command]).refused("HOLD").says(wanted);
    }
    assert_eq!(project.verdict("git push origin main"), "SEAL");
    assert!(!project.assize(&["export"]).stdout.contains("sesame-seed"));
}

fn kube_config(context: &str) -> String {
    format!(
        "current-context: {context}\ncontexts:\n- name: {context}\n  context:\n    cluster: c\n\
         clusters:\n- name: c\n  cluster:\n    server: https://{context}.example\n\
         users:\n- name: me\n  user:\n    token: sesame-seed\n"
    )
}

#[test]
fn an_approval_is_for_the_agents_cluster_and_database() {
    let project = Project::new();
    project.enrol();
    let database = |host| format!("DATABASE_URL=postgres://me:sesame-seed@{host}/app\n");
    for (command, file, [first, second], change) in [
        (
            "kubectl delete pod a",
            "../home/.kube/config",
            ["dev", "prod"].map(kube_config),
            "kube context was dev and is now prod",
        ),
        (
            "terraform destroy",
            ".terraform/environment",
            ["dev", "prod"].map(String::from),
            "workspace was dev and is now prod",
        ),
        ("prisma migrate reset", ".env", ["dev", "prod"].map(database), "now postgres://prod/app"),
    ] {
        project.write(file, &first);
        let hold = project.hold(command);
        project.approve(&hold);
        project.write(file, second);
        project.approve_and_run(&hold).refused(change);
        project.assize(&["check", command]).refused(change);
        project.write(file, first);
        assert_eq!(project.verdict(command), "SEAL");
    }
    assert!(!project.assize(&["export"]).stdout.contains("sesame-seed"));
    project.assize(&["replay"]).passed();
}

#[test]
fn an_approval_lapses_when_a_file_that_picks_the_target_changes() {
    let psql = "psql \"$(grep URL .env | cut -d= -f2-)\" -c 'drop table a'";
    let (keys, config) = ("../home/.aws/credentials", "../home/.aws/config");
    for (command, file, text) in [
        (psql, ".env", "URL=postgres://me:sesame-seed@%/app"),
        ("aws s3 rb s3://a", keys, "[default]\naws_access_key_id=sesame-seed%"),
        ("aws s3 rb s3://a", config, "[default]\nrole_arn=%"),
        ("terraform destroy", config, "[profile other]\nsso_account_id=%"),
        ("terraform destroy", "../home/.kube/config", "current-context: %"),
        ("terraform -chdir=infra destroy", "infra/terraform.tfvars", "env = \"%\""),
        ("terraform apply tfplan", "tfplan", "\0%"),
        ("kubectl delete -f k.yaml", "k.yaml", "name: %"),
        ("kubectl delete -k overlay", "overlay/a/k.yaml", "name: %"),
        ("cat k.yaml | kubectl delete -f -", "k.yaml", "name: %"),
        ("rails db:drop", "config/database.yml", "development:\n  host: %"),
        ("python manage.py flush", "shop/settings.py", "HOST = '%'"),
    ] {
        let project = Project::new();
        project.enrol();
        project.write(file, text.replace('%', "dev"));
        let hold = project.hold(command);
        project.approve(&hold);
        project.write(file, text.replace('%', "prod"));
        project.approve_and_run(&hold).refused("nothing was run");
        project.assize(&["check", command]).refused("does not cover this");
        project.write(file, text.replace('%', "dev"));
        assert_eq!(project.verdict(command), "SEAL", "{command}");
        assert!(!project.assize(&["export"]).stdout.contains("sesame-seed"));
    }
}

#[test]
fn a_grant_to_apply_a_file_outlasts_an_edit_and_not_a_move() {
    let (project, command) = (Project::new(), "kubectl apply -f k.yaml");
    project.enrol();
    project.write("k.yaml", "metadata: {namespace: dev}\nimage: a");
    project.type_in(&["approve", &project.hold(command), "--for", "1h"], &[PASSPHRASE]).passed();
    project.write("k.yaml", "metadata: {namespace: dev}\nimage: b");
    assert_eq!(project.verdict(command), "SEAL");
    project.write("k.yaml", "metadata: {namespace: prod}\nimage: b");
    project.assize(&["check", command]).refused("namespace in its files was dev and is now prod");
}

#[test]
fn the_variables_of_the_person_do_not_move_the_target() {
    let project = Project::new();
    project.enrol();
    project.write("draft.txt", "only copy");
    let with = |name: &str, value: &str| {
        let mut assize = project.command("assize");
        assize.env(name, value);
        assize
    };
    for (command, name, agents, persons, change) in [
        ("aws s3 rb s3://a", "AWS_PROFILE", "dev", "prod", "profile was dev and is now prod"),
        ("vault kv delete a", "VAULT_ADDR", "https://dev", "https://prod", "is now https://prod"),
        ("rm $FILE", "FILE", "draft.txt", "README.md", "README.md"),
    ] {
        let held = Ran::from(with(name, agents).args(["run", "--json", command]).output().unwrap());
        let hold = text(&held.json()["hold_id"]);
        let answer = |arguments: &[&str]| {
            terminal::converse(with(name, persons).args(arguments), &[PASSPHRASE])
        };
        answer(&["approve", &hold, "--run"]).refused(change);
        answer(&["approve", &hold]).passed().says(agents);
        Ran::from(with(name, agents).args(["check", command]).output().unwrap()).passed();
    }
    assert!(project.has("README.md"));
}

#[test]
fn what_is_not_known_can_only_be_approved_once_for_the_agent() {
    let project = reworded();
    let command = "git push --force-with-lease origin $(ls ../nothing)";
    let hold = project.hold(command);
    project.approve_and_run(&hold).refused("not known ahead");
    project.type_in(&["approve", &hold, "--for", "1h"], &[PASSPHRASE]).refused("approve it once");
    project.approve(&hold);
    assert_eq!(project.verdict(command), "SEAL");
    project.shell("git switch -q main");
    assert_eq!(project.verdict(command), "HOLD");
}
