//! Codex's tools.

use super::*;

pub const CODEX: Tools = Tools {
    host: "codex",
    rows: &[
        (&["Bash"], shell),
        (&["apply_patch"], patch),
        (&["view_image"], read),
        (&["update_plan", "tool_search", "web_search", "webrun", "request_permissions"], nothing),
        (&["request_user_input", "request_user_input_async"], nothing),
        (&["send_message_to_user_async", "new_context", "get_context_remaining"], nothing),
        (&["curr_time", "sleep", "wait", "wait_for_environment"], nothing),
        (&["list_mcp_resources", "list_mcp_resource_templates"], nothing),
        (&["get_goal", "create_goal", "update_goal"], nothing),
        // Each call of a subagent comes to the hook itself.
        (&["spawn_agent", "wait_agent", "resume_agent", "close_agent", "interrupt_agent"], nothing),
        (&["send_input", "send_message", "followup_task"], nothing),
        (&["list_agents", "list_agent_models"], nothing),
        (&["create_channel", "get_channels", "subscribe", "unsubscribe", "list_threads"], nothing),
        (&["collaborationpost", "read_post", "read_thread", "search_posts"], nothing),
        // Their paths name Codex's own notes and skills, and no file of the workspace.
        (&["memorieslist", "memoriesread", "memoriessearch", "add_ad_hoc_note"], nothing),
        (&["noteslist_files_by_prefix", "notesread_file", "notessearch_contents"], nothing),
        (&["notesappend_to_file", "noteswrite_file", "skillslist", "skillsread"], nothing),
        (&["list_windows", "list_items", "read_item", "historysearch_contents"], nothing),
    ],
    file: &["path"],
    folder: &[],
    namespaces: &[
        "collaboration",
        "multi_agent_v1",
        "goals",
        "clock",
        "memories",
        "history",
        "image_gen",
    ],
    split: split_at_underscores,
    locate: input::tidy_from_home,
};

fn patch(input: &Input<'_>) -> Translation {
    steps([Step::Patch(input.text(&["command"])?.into())])
}
