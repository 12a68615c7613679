//! Cursor's tools. It does not document the arguments of `Write` and `Delete`, so those have no row.

use super::*;

pub const CURSOR: Tools = Tools {
    host: "cursor",
    rows: &[
        (&["Shell"], shell),
        (&["Read", "ReadFile"], read),
        (&["Grep"], search),
        (&["Task"], nothing),
    ],
    file: &["file_path", "path"],
    folder: &["working_directory", "cwd"],
    namespaces: &[],
    split,
    locate: input::tidy_from_home,
};

/// The event for all tools names no server. A tool with one of our names is passed over here, and
/// judged at `beforeMCPExecution`, which does.
fn split(name: &str) -> Option<(&str, &str)> {
    let tool = name.strip_prefix("MCP:")?;
    Some((if has_tool(tool) { SERVER } else { "mcp" }, tool))
}
