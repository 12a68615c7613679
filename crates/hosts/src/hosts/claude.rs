//! Claude Code's tools.

use super::*;

/// Those that send files, and `NotebookEdit`, have no step of their own. Their effects are in
/// `assize-effects`.
pub const CLAUDE: Tools = Tools {
    host: "claude",
    rows: &[
        (&["Bash"], shell),
        (&["PowerShell"], powershell),
        (&["Monitor"], monitor),
        (&["Read"], read),
        (&["Grep"], search),
        (&["Write"], write),
        (&["Edit"], edit),
        (&["MultiEdit"], edits),
        (&["ExitWorktree"], worktree::exit),
        (&["SendUserMessage"], message),
        (&["Workflow"], workflow),
        (&["Glob", "LS", "ToolSearch", "WebSearch", "BashOutput"], nothing),
        (&["ListMcpResourcesTool", "RefreshMcpTools", "ReadNotifications"], nothing),
        (&["AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "StructuredOutput"], nothing),
        (&["PushNotification", "ProposeGoal", "ProposeSkills", "ReportFindings"], nothing),
        (&["ShowOnboardingRolePicker", "OfferChromeSetup"], nothing),
        (&["TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"], nothing),
        (&["CronCreate", "CronDelete", "CronList", "ScheduleWakeup"], nothing),
        // Each call of a subagent, and each inline command of a skill, comes to the hook itself.
        (&["Agent", "Task", "Skill", "SendMessage", "ListAgents"], nothing),
        (&["TaskOutput", "TaskStop", "KillShell"], nothing),
    ],
    file: &["file_path"],
    folder: &[],
    namespaces: &[],
    split: split_at_underscores,
    locate: |path, cwd| input::tidy_from_home(path.trim(), cwd),
};

fn monitor(input: &Input<'_>) -> Translation {
    if input.is_set("command") { shell(input) } else { nothing(input) }
}

fn message(input: &Input<'_>) -> Translation {
    if input.is_set("attachments") { by_arguments(input) } else { nothing(input) }
}

fn workflow(input: &Input<'_>) -> Translation {
    let script = input.texts(&["scriptPath"]).pop();
    Ok(script.map(|path| ToolCall::of([Step::Read { path: input.locate(path) }])))
}

fn edits(input: &Input<'_>) -> Translation {
    let path = input.file()?;
    let edits = input.arguments.get("edits").and_then(Value::as_array);
    let edits = edits.ok_or("no list in `edits`")?.iter();
    let step = |arguments| Input { arguments, ..*input }.replacement(path.clone());
    steps(edits.map(step).collect::<Result<Vec<_>>>()?)
}
