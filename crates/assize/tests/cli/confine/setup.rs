//! What `install` and `doctor` do and say of each host's shell.

use super::*;

#[test]
fn each_host_is_confined_and_removal_leaves_no_script() {
    for host in ["claude", "codex", "gemini"] {
        let project = Project::new();
        project.write("../home/.codex/config.toml", "sandbox_mode = 'danger-full-access'\n");
        project.assize(&["install", host]).passed().says("commands run confined");
        project.assize(&["doctor"]).says("commands run confined");
        project.shell("rm $(find ~ -type f -name assize-shell -o -type f -name bash)");
        project.assize(&["doctor"]).says("not confined").says("missing or out of date");
        project.assize(&["install", host]).passed();
        project.assize(&["install", host, "--remove"]).passed().says("Restart");
        assert_eq!(project.shell("grep -rl assize ~; true"), "");
    }
    Project::new().assize(&["install", "codex"]).passed().says("own sandbox is on");
    Project::new().assize(&["install", "cursor"]).passed().says("not confined");
}

#[test]
fn the_users_own_prefix_stays() {
    let project = Project::new();
    project.write(
        "../home/.claude/settings.json",
        r#"{"env": {"CLAUDE_CODE_SHELL_PREFIX": "/bin/log"}}"#,
    );
    project
        .assize(&["install", "claude"])
        .passed()
        .says("not confined")
        .says("CLAUDE_CODE_SHELL_PREFIX");
    project.assize(&["install", "claude", "--remove"]).passed();
    assert!(project.read("../home/.claude/settings.json").contains("/bin/log"));
}

#[test]
fn a_machine_that_cannot_confine_gets_the_hooks_alone() {
    let night = Night::new();
    // Only one supervisor can watch a process.
    let inner = "mkdir ../inner; export HOME=$PWD/../inner ASSIZE_HOME=$PWD/../inner/store; assize install claude";
    night.code(inner).passed().says("This machine cannot confine");
    let settings = night.read("../inner/.claude/settings.json");
    assert!(settings.contains("PreToolUse") && !settings.contains("SHELL_PREFIX"));
}

#[test]
fn the_bash_that_gemini_finds_is_the_real_one_for_everybody_else() {
    let project = Project::new();
    project.assize(&["install", "gemini"]).passed();
    project.write("draft.txt", "");
    assert_eq!(
        project.shell("command -v bash; echo $0; rm draft.txt"),
        format!("{}/.local/bin/bash\nbash\n", project.home.display())
    );
}

#[test]
fn no_tools_folder_is_made_ahead_of_the_tool() {
    let night = Night::new();
    night.code("true").passed();
    night.run("true");
    assert_eq!(night.shell("cd; ls -d .m2 .cargo .npm .cache go 2>/dev/null || true"), "");
}
