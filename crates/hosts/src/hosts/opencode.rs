//! OpenCode. Our plugin also gives it the MCP server and the shell, so none of its settings change.

use std::path::PathBuf;

use assize_record::Step;
use assize_record::shell::Shell;
use assize_record::shell::ShellName::{Bash, Zsh};

use crate::confine::{real_bash, script};
use crate::event::{
    Input, Tools, Translation, edit, nothing, read, search, shell, steps, tidy, write,
};
use crate::host::{Host, Layout, Off, Override, Setup, Switches};
use crate::plugin::{self, Plugin};
use crate::shell::{configured, name_of, start_up_files, variable};
use crate::system::named_absolute;

const ENTRIES: &str = ".config/opencode/assize-hooks.json";

/// The shells whose commands Assize can read. The plugin leaves any other as it is.
const SHELLS: &[&str] = &["bash", "zsh", "sh", "dash", "ksh"];

pub static OPENCODE: Host = Host {
    name: "opencode",
    title: "OpenCode",
    hooks: plugin::HOOKS,
    tools: TOOLS,
    setup: Setup {
        programs: &["opencode"],
        files: (ENTRIES, ENTRIES),
        user_files: || {
            Ok(plugin::user_files(named_absolute("XDG_CONFIG_HOME")?.map(|it| it.join("opencode"))))
        },
        plugin: Some(Plugin {
            path: "plugins/assize.js",
            source: include_str!("../../plugins/opencode.js"),
        }),
        last_step: "Restart OpenCode.",
        ..plugin::SETUP
    },
    switches: Switches { variables: &[("OPENCODE_PURE", Off::Set)], ..Switches::NONE },
    shell: Some(Override { scripts, ids: (None, Some("ASSIZE_HOST_SESSION")), ..Override::USUAL }),
    borrower: None,
};

const TOOLS: Tools = Tools {
    host: "opencode",
    rows: &[
        (&["bash"], shell),
        (&["read"], read),
        (&["grep"], |input| input.renamed(&[("include", "glob")], search)),
        (&["write"], write),
        (&["edit"], |input| input.renamed(EDIT_ARGUMENTS, edit)),
        (&["apply_patch"], patch),
        (&["glob", "list", "lsp", "websearch", "codesearch", "invalid"], nothing),
        (&["list_mcp_resources", "list_mcp_resource_templates"], nothing),
        (&["question", "todowrite", "todoread", "plan_enter", "plan_exit"], nothing),
        // Each call of a subagent comes to the plugin itself.
        (&["task", "skill"], nothing),
    ],
    file: &["filePath"],
    folder: &["workdir"],
    // The event names the server of an MCP tool.
    split: |_| None,
    locate: tidy,
    shell: |_| Some(user_shell()),
    masks_reads: true,
    exit_status: plugin::exit_status,
    ..Tools::USUAL
};

const EDIT_ARGUMENTS: &[(&str, &str)] =
    &[("oldString", "old_string"), ("newString", "new_string"), ("replaceAll", "replace_all")];

fn patch(input: &Input<'_>) -> Translation {
    steps([Step::Patch(input.text(&["patchText"])?.into())])
}

/// The plugin names it in `SHELL`. With `-c`, zsh reads only its first start-up file, and bash none.
fn user_shell() -> Shell {
    let name = variable("SHELL").and_then(|it| name_of(&it)).unwrap_or(Bash);
    let files = Vec::from_iter(start_up_files(name).into_iter().take(usize::from(name == Zsh)));
    configured(name, &files, str::trim_start)
}

/// Only an agent's commands come as `-c TEXT`. What the user types starts a login shell.
fn scripts(user: &Layout, start: &str) -> Vec<(PathBuf, String)> {
    let (folder, bash) = (user.folder().join("hooks/assize-shell"), real_bash());
    let one = |name: &str| {
        let text = format!(
            "shell=${{ASSIZE_REAL_SHELL:-{name}}}\n\
             [[ $# == 2 && $1 == -c ]] && {} \"$shell\" -c\n\
             exec \"$shell\" \"$@\"",
            start.replace("$text", "$2")
        );
        (folder.join(name), script(&bash, &text))
    };
    SHELLS.iter().copied().map(one).collect()
}
