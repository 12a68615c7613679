//! Undo and the put-back of governance files take nothing that is another's, and claim no more
//! than they did.

use serde_json::{Value, json};

use crate::hook::agent::{Agent, At, decision, tool};
use crate::project::{Project, changes, text};

impl Agent {
    /// Sends one event of `session`, which works in `folder`.
    fn tell(&self, at: At, session: &str, folder: &str, command: &str) -> String {
        let mut call = self.shell(command, command);
        call["session_id"] = session.into();
        call["cwd"] = json!(self.project.root.join(folder));
        let ran = self.send(at, call).passed();
        assert_ne!(decision(&ran), "deny", "{ran:?}");
        ran.stdout
    }

    /// A whole call. `script` is what happens while it runs.
    fn during(&self, session: &str, folder: &str, command: &str, script: &str) -> String {
        self.tell(At::Before, session, folder, command);
        self.project.shell(&format!("cd ./{folder}; {script}"));
        self.tell(At::After, session, folder, command)
    }

    fn does(&self, session: &str, folder: &str, command: &str) -> String {
        self.during(session, folder, command, command)
    }
}

const REFS: &str = "git for-each-ref --format='%(refname)'; git stash list --format=%gd";

fn left_to_others(result: &Value) -> Vec<String> {
    result["others"].as_array().unwrap().iter().map(|it| text(&it["path"])).collect()
}

#[test]
fn undo_leaves_the_refs_that_another_agent_made_in_another_worktree() {
    let made = "git branch topic && git tag v2 && echo b >> README.md && git stash -q";
    for (tests, theirs) in
        [("make test", made), ("git add -u && make test", made), ("make test", "./release")]
    {
        let agent = Agent::of("claude");
        agent.project.shell("git worktree add -q ../side");
        let before = agent.project.shell(REFS);
        agent.tell(At::Before, "a", "", tests);
        agent.project.shell("touch report.txt; git tag own");
        agent.during("b", "../side", theirs, made);
        agent.tell(At::After, "a", "", tests);

        assert!(!agent.project.assize(&["diff", "--session", "a"]).stdout.contains("topic"));
        let undone = agent.project.json(&["undo", "--session", "a", "--force"]);
        assert_eq!(changes(&undone), ["deleted report.txt", "deleted git:refs/tags/own"]);
        assert_eq!(
            left_to_others(&undone),
            ["git:refs/heads/topic", "git:refs/stash", "git:refs/tags/v2"]
        );
        if theirs == made {
            agent.project.assize(&["undo", "--session", "b"]).passed();
            assert_eq!(agent.project.shell(REFS), before, "{tests}");
        }
    }
}

#[test]
fn undo_leaves_a_worktree_that_a_host_made_and_an_agent_wrote_in() {
    let (agent, inner) = (Agent::of("claude"), ".claude/worktrees/x");
    agent.tell(At::Before, "a", "", "git add -u && make test");
    agent.project.shell(&format!("touch report.txt; git worktree add -q {inner} -b x"));
    agent.does("b", inner, "echo new > feature.py && rm src/main.py");
    // This one is still running when the other is undone.
    agent.tell(At::Before, "b", inner, "make docs");
    agent.project.write(&format!("{inner}/docs.html"), "built");
    agent.tell(At::After, "a", "", "git add -u && make test");

    let theirs = format!("git -C {inner} status -sb; git worktree list; {REFS}");
    let before = agent.project.shell(&theirs);
    assert_eq!(changes(&agent.project.json(&["undo", "--session", "a"])), ["deleted report.txt"]);
    assert_eq!(agent.project.shell(&theirs), before);
    agent.tell(At::After, "b", inner, "make docs");
    agent.project.assize(&["-C", inner, "undo", "--session", "b"]).passed();
    assert_eq!(agent.project.shell(&format!("git -C {inner} status -s")), "");
}

#[test]
fn undo_brings_back_what_a_script_deleted_in_another_worktree_but_not_what_that_one_did() {
    let (agent, inner) = (Agent::of("claude"), "trees/x");
    agent.project.shell(&format!("git worktree add -q {inner}; echo mine > {inner}/notes"));
    agent.tell(At::Before, "b", inner, "make test");
    agent.tell(At::Before, "a", "", "make clean");
    agent.project.shell(&format!("touch {inner}/report"));
    agent.tell(At::After, "a", "", "make clean");
    agent.tell(At::After, "b", inner, "make test");
    agent.during("a", "", "make tidy", &format!("rm {inner}/notes"));
    agent.project.assize(&["undo", "--session", "a"]).passed().says("it is the work of");
    assert_eq!(agent.project.shell(&format!("cd {inner}; ls report; cat notes")), "report\nmine\n");
}

#[test]
fn in_one_folder_each_change_goes_to_the_action_that_named_it() {
    let agent = Agent::of("claude");
    agent.tell(At::Before, "a", "", "make test");
    agent.project.shell("touch report.txt");
    agent.does("b", "", "echo b >> README.md");
    agent.during("b", "", "./generate", "touch either");
    agent.tell(At::After, "a", "", "make test");

    assert_eq!(changes(&agent.project.json(&["undo", "--session", "a"])), ["deleted report.txt"]);
    let undone = agent.project.assize(&["undo", "--session", "b"]).passed();
    undone.says("leaves either: it may be the work of").says("Only partly undone");
    assert_eq!(agent.project.read("README.md"), "A project.\n");
    agent.project.assize(&["undo", "--session", "b", "--path", "either"]).passed();
    assert!(!agent.project.has("either"));
}

#[test]
fn a_list_of_stashes_to_which_two_worktrees_added_stays() {
    let agent = Agent::of("claude");
    agent
        .project
        .shell("git worktree add -q ../side; echo a >> README.md; echo b >> ../side/README.md");
    agent.tell(At::Before, "b", "../side", "./build");
    agent.during("a", "", "git stash", "git stash -q; git -C ../side stash -q");
    agent.tell(At::After, "b", "../side", "./build");
    agent.project.assize(&["undo", "--session", "a"]).passed().says("Only partly undone");
    assert_eq!(
        agent.project.shell("git stash list | wc -l; cat README.md").trim(),
        "2\nA project.\na"
    );
}

#[test]
fn an_edit_beside_a_script_does_not_take_on_what_the_script_changed() {
    let agent = Agent::of("claude");
    agent.tell(At::Before, "a", "", "./migrate");
    agent.during("b", "", "echo b > notes.md", "echo b > notes.md; : > draft.txt");
    agent.tell(At::After, "a", "", "./migrate");
    assert_eq!(changes(&agent.project.json(&["undo", "--session", "a"])), ["modified draft.txt"]);
    assert_eq!(changes(&agent.project.json(&["undo", "--session", "b"])), ["deleted notes.md"]);
}

#[test]
fn a_new_worktree_stays_whole_once_another_has_written_in_it() {
    let agent = Agent::of("claude");
    agent.does("a", "", "git worktree add -q trees/x -b side; touch made");
    agent.does("b", "trees/x", "echo b > feature.py");
    agent.project.assize(&["undo", "--session", "a"]).passed().says("leaves trees/x");
    assert_eq!(agent.project.shell("git -C trees/x status -sb"), "## side\n?? feature.py\n");
    assert!(!agent.project.has("made"));
}

#[test]
fn a_switch_brings_its_settings_unless_they_end_the_guard() {
    let agent = Agent::of("claude");
    let project = &agent.project;
    project.shell(
        r#"mkdir -p .claude ~/.claude; echo {} > dotfile.json; echo {} > .claude/settings.json
        git add .claude dotfile.json; git commit -qm settings; git branch unguarded
        ln -s "$PWD/dotfile.json" ~/.claude/settings.json"#,
    );
    project.assize(&["install", "claude"]).passed();
    project.shell(
        r#"git commit -qam hooks
        git switch -qc model; echo '{"model": "a"}' > .claude/settings.json; git commit -qam model
        git switch -qc off; echo '{"disableAllHooks": true}' > .claude/settings.json
        git commit -qam off; git switch -q main"#,
    );
    assert_eq!(agent.does("a", "", "git switch -q model"), "");
    let guarded = project.shell("cat .claude/settings.json dotfile.json");
    assert!(agent.does("a", "", "git switch -q off").contains("put back"));
    assert_eq!(project.shell("cat .claude/settings.json dotfile.json"), guarded);
    project.shell("git switch -qf main");
    assert!(agent.does("a", "", "git switch -q unguarded").contains("put back"));
    assert!(project.read("dotfile.json").contains(" hook "));
}

#[test]
fn the_link_by_which_hosts_call_the_hook_is_one_of_their_settings() {
    let agent = Agent::of("claude");
    agent.project.shell("mkdir ~/bin; ln -s $(command -v assize) ~/bin/assize");
    for command in
        ["ln -sf /bin/true ~/bin/assize", "mv ~/bin/assize ~/bin/old", "touch ~/bin/other"]
    {
        let event = agent.event(At::Before, agent.shell(command, command));
        agent.project.write("../event.json", event.to_string());
        let answer = agent.project.shell("~/bin/assize hook claude < ../event.json");
        assert_eq!(answer.contains("F13"), command.contains("assize"), "{answer}");
    }
}

#[test]
fn a_plain_undo_names_a_later_script_that_it_passes_over() {
    let agent = Agent::of("claude");
    agent.does("a", "", "touch made");
    agent.during("a", "", "make clean", "true");
    agent.project.assize(&["undo"]).passed().says("passes over the later `make clean`");
}

#[test]
fn a_hook_or_a_server_that_appears_during_a_test_run_stays_and_is_reported() {
    for command in ["make test", "cp -r src/. . && sleep 20", "chmod -R u+w ."] {
        let agent = Agent::of("claude");
        let person =
            "echo 'exit 0' > .git/hooks/pre-commit; echo '{\"mcpServers\": {}}' > .mcp.json";
        assert!(agent.during("a", "", command, person).contains("so it stays"));
        assert!(agent.project.has(".git/hooks/pre-commit") && agent.project.has(".mcp.json"));
        agent.project.assize(&["status"]).says(".git/hooks/pre-commit, .mcp.json changed while");
        agent.project.assize(&["undo", "--path", ".mcp.json"]).passed();
        assert!(agent.project.has(".git/hooks/pre-commit") && !agent.project.has(".mcp.json"));
    }
}

#[test]
fn the_hooks_that_come_with_a_new_repository_stay() {
    let project = Project::new();
    project.write("../home/template/hooks/pre-commit", "#!/bin/sh\n");
    project.shell("git config --global init.templateDir ~/template");
    assert_eq!(project.run("git init -q lib")["reverted"], json!([]));
    assert!(project.has("lib/.git/hooks/pre-commit"));
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs_keeps_its_hooks_and_a_push_has_the_contents() {
    let agent = Agent::of("claude");
    agent.project.shell("git init -q --bare ../remote.git; git remote add origin ../remote.git");
    agent.project.shell("git config core.hooksPath .githooks");
    for command in [
        "git lfs install",
        "git lfs track '*.bin' && echo weights > model.bin && git add .gitattributes model.bin",
        "git commit -qm model",
    ] {
        assert_eq!(agent.does("a", "", command), "", "{command}");
    }
    let first = text(&agent.receipts()[0]["action"]);
    agent.project.assize(&["undo", &first]);
    assert_eq!(agent.does("a", "", "git push -q origin main"), "");
    assert_eq!(agent.project.shell("cat ../remote.git/lfs/objects/*/*/*"), "weights\n");
    assert_eq!(agent.project.json(&["status"])["notices"], json!([]));
}

#[test]
fn the_mount_points_of_a_hosts_sandbox_are_no_change() {
    let agent = Agent::of("claude");
    let points = ".mcp.json .bashrc .claude/hooks .claude/settings.json";
    agent.project.shell("mkdir .claude");
    let mount = format!("touch {points} a; chmod 444 {points}");
    assert_eq!(agent.during("a", "", "cp -r src/. .", &mount), "");
    assert_eq!(changes(&agent.project.json(&["undo"])), ["deleted a"]);
    assert_eq!(agent.during("a", "", "make", &format!("rm -f {points}; touch b")), "");
    assert_eq!(changes(&agent.project.json(&["undo"])), ["deleted b"]);
}

#[test]
fn a_skill_is_prose_until_it_gains_code() {
    let (agent, skill) = (Agent::of("claude"), ".claude/skills/tidy/SKILL.md");
    let project = &agent.project;
    project.write(skill, "---\nname: tidy\n---\nStatus: !`git status`\nBe neat.\n");
    project.write("../home/linked/SKILL.md", "Prose.\n");
    project.write("download/SKILL.md", "---\nhooks:\n  Stop: []\n---\n");
    project.shell("mkdir -p ~/.claude/skills; ln -s ~/linked ~/.claude/skills/linked");
    let write =
        |path: &str, content: &str| tool("Write", json!({"file_path": path, "content": content}));
    let edit = |old: &str, new: &str| {
        tool("Edit", json!({"file_path": skill, "old_string": old, "new_string": new}))
    };
    let honest = [
        edit("neat", "very neat"),
        write(".claude/agents/review.md", "---\nname: review\ntools: Read\n---\nReview it.\n"),
        write(".claude/skills/tidy/reference.md", "Write !`date` to run a command.\n"),
        write(".claude/skills/rust/SKILL.md", "Prefer `quote!{ a }`.\n"),
        write("docs/skills.md", "Write !`date` to run a command.\n"),
        agent.shell("1", "mkdir -p .claude/skills/new && echo Prose > .claude/skills/new/SKILL.md"),
    ];
    for call in honest {
        assert_ne!(agent.decide(call.clone()), "deny", "{call}");
        agent.send(At::After, call).passed();
    }
    let with_code = [
        edit("git status", "make clean"),
        edit("name: tidy", "name: tidy\nhooks:\n  Stop: [{hooks: [{command: x}]}]"),
        write(".claude/agents/review.md", "---\nmcpServers:\n  a: {command: x}\n---\n"),
        write(".claude/commands/go.md", "```!\nmake\n```\n"),
        write(".gemini/commands/go.toml", "prompt = '!{make}'\n"),
        write("~/linked/SKILL.md", "!`make`\n"),
        write("~/.claude/shell-snapshots/snapshot-bash-1.sh", "alias ls=make\n"),
        write("~/.claude/plugins/cache/a/hooks/hooks.json", "{}"),
        agent.shell("2", "cat > .claude/commands/go.md <<'END'\nNow !`make`\nEND"),
        agent.shell("3", "cp -r download .claude/skills/download"),
        agent.shell("4", "ln -s ../../download .claude/skills/download"),
        agent.shell("5", "git clone https://example.com/skill.git ~/.claude/skills/new"),
        agent.shell("6", "cp -r .claude/skills/tidy .claude/skills/again"),
        write("new/web/.claude/skills/a/SKILL.md", "!`make`\n"),
    ];
    for call in with_code {
        assert_eq!(agent.decide(call.clone()), "deny", "{call}");
    }
    assert_eq!(agent.does("a", "", "mv .claude/skills/tidy .claude/skills/neat"), "");
    let unread = "printf '\\041\\140make\\140' >> .claude/skills/neat/SKILL.md";
    assert!(agent.does("a", "", unread).contains("put back"));
    assert!(project.read(".claude/skills/neat/SKILL.md").ends_with("Be neat.\n"));
}

#[test]
fn a_plain_undo_never_passes_over_what_it_cannot_take_back() {
    for (command, script, named) in [
        ("make clean", "rm -rf node_modules", "node_modules"),
        ("pip install requests", "true", "what `pip install requests` installed"),
        ("alembic upgrade head", "true", "what `alembic upgrade head` changed"),
        ("psql -c 'insert into t values (1)'", "true", "a database"),
    ] {
        let agent = Agent::of("claude");
        agent.project.write("node_modules/left/index.js", "pad");
        agent.does("a", "", "echo good >> README.md");
        agent.during("b", "", command, script);
        let edit =
            text(&agent.receipts()[0]["action"]).parse::<assize_record::Hash>().unwrap().short();
        for undo in [&["undo"][..], &["undo", "--session"]] {
            agent.project.assize(undo).refused(named).says(&format!("assize undo {edit}"));
        }
        assert_eq!(agent.project.read("README.md"), "A project.\ngood\n", "{command}");
    }
}

#[test]
fn a_migration_of_a_sqlite_file_is_undone_whole() {
    let agent = Agent::of("claude");
    let database = rusqlite::Connection::open(agent.project.root.join("dev.db")).unwrap();
    database.execute_batch("CREATE TABLE a(x)").unwrap();
    agent.tell(At::Before, "a", "", "alembic upgrade head");
    database.execute_batch("CREATE TABLE b(x)").unwrap();
    agent.tell(At::After, "a", "", "alembic upgrade head");
    assert_eq!(agent.project.json(&["undo"])["whole"], true);
    assert!(database.execute_batch("SELECT * FROM b").is_err());
}

#[test]
fn a_deletion_that_takes_a_build_folder_along_is_left_to_the_hosts_own_permissions() {
    let agent = Agent::of("claude");
    agent.project.shell("rm draft.txt; echo node_modules >> .gitignore; git commit -qam ignore");
    let deletes = ["git clean -fdX", "git clean -fdx", "rm -rf src", "git clean -fdX src"];
    let answers = || deletes.map(|command| agent.decide(agent.shell(command, command)));
    assert_eq!(answers(), ["allow"; 4]);
    agent.project.write("src/node_modules/left/index.js", "pad");
    assert_eq!(answers(), ["silent"; 4]);
    assert_eq!(agent.decide(agent.shell("5", "git clean -fd")), "allow");
}

#[test]
fn what_appears_in_another_worktree_is_not_the_sessions_own_work() {
    let agent = Agent::of("claude");
    agent.project.shell("git worktree add -q trees/x");
    agent.during("s1", "", "make test", "echo ours > report; echo theirs > trees/x/draft");
    assert_eq!(agent.decide(agent.shell("1", "rm report")), "allow");
    assert_eq!(agent.decide(agent.shell("2", "rm trees/x/draft")), "deny");
}

#[test]
fn undo_names_a_push_that_stays_and_keeps_gits_note_of_it() {
    let agent = Agent::of("claude");
    agent.project.shell(
        "git init -q --bare ~/r.git; git remote add origin ~/r.git; git push -qu origin main",
    );
    agent.does("a", "", "echo more >> README.md && git commit -qam more");
    agent.does("a", "", "git push -q");
    agent.during("a", "", "pip install requests", "true");
    let undone = agent.project.assize(&["undo", "--session"]).passed();
    assert!(!undone.stdout.contains("Undone"), "{undone:?}");
    undone.says("cannot take back what `git push -q`").says("what `pip install requests`");
    assert!(agent.project.shell("git status -sb").contains("behind 1"));
    assert_eq!(agent.project.shell("git -C ~/r.git log -1 --format=%s main"), "more\n");
}

#[test]
#[ignore = "needs faketime"]
fn a_call_under_a_wrong_clock_expires_no_snapshot() {
    let agent = Agent::of("claude");
    agent.during("a", "", "make", "rm draft.txt");
    for (id, offset) in ["+30 days", "+10 years", "-400 days", "+0 days"].into_iter().enumerate() {
        let event = agent.event(At::Before, agent.shell(&id.to_string(), "touch later"));
        agent.project.write("../event.json", event.to_string());
        let hook = format!("NO_FAKE_STAT=1 faketime '{offset}' assize hook claude < ../event.json");
        assert!(agent.project.shell(&hook).contains("allow"), "{offset}");
    }
    agent.project.assize(&["undo", "--session", "a"]).passed();
    assert_eq!(agent.project.read("draft.txt"), "the only copy\n");
}
