//! Pi.

use std::path::{Path, PathBuf};

use assize_record::Step;
use assize_record::text::quote;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::confine::{real_bash, script};
use crate::event::{Input, Tools, Translation, nothing, search, shell, steps, tidy_from_home};
use crate::host::{Host, Layout, Override, Setup, Switches};
use crate::plugin::{self, Plugin};
use crate::settings::Dialect;
use crate::system::{Result, named, named_absolute};

const ENTRIES: &str = ".pi/agent/assize-hooks.json";
const SETTINGS: &str = "settings.json";

pub static PI: Host = Host {
    name: "pi",
    title: "Pi",
    hooks: plugin::HOOKS,
    tools: TOOLS,
    setup: Setup {
        programs: &["pi"],
        files: (ENTRIES, ENTRIES),
        user_files: || Ok(plugin::user_files(named_absolute("PI_CODING_AGENT_DIR")?)),
        dialect: Dialect { comments: false, byte_order_mark: true },
        plugin: Some(Plugin {
            path: "extensions/assize.js",
            source: include_str!("../../plugins/pi.js"),
        }),
        last_step: "Restart Pi.",
        ..plugin::SETUP
    },
    switches: Switches { file: settings, ..Switches::NONE },
    shell: Some(Override {
        scripts: |user, start| {
            let start = start.replace("$text", "$2");
            let text = format!(
                "[[ $# == 2 && $1 == -c ]] && {start} \"$BASH\" -c\nexec -a bash \"$BASH\" \"$@\""
            );
            vec![(shell_path(user), script(&real_bash(), &text))]
        },
        variables: |user| vec![("shellPath", shell_path(user))],
        command: without_prefix,
        ids: (None, Some("PI_SESSION_ID")),
        ..Override::USUAL
    }),
    borrower: None,
};

const TOOLS: Tools = Tools {
    host: "pi",
    rows: &[
        (&["bash"], shell),
        (&["powershell"], |input| {
            let command = quote(input.text(&["command"])?);
            Ok(Some(input.running(format!("pwsh -Command {command}"))))
        }),
        (&["read"], |input| steps(files(input)?.map(|path| Step::Read { path }))),
        (&["grep"], search),
        (&["write"], write),
        (&["edit"], edit),
        (&["find", "ls", "tool_search"], nothing),
        (&["list_mcp_resources", "list_mcp_resource_templates"], nothing),
        // Each call that its script makes comes to the extension itself.
        (&["codemode"], nothing),
    ],
    locate,
    masks_reads: true,
    exit_status: plugin::exit_status,
    ..Tools::USUAL
};

/// The user's settings lie in `.pi/agent`, and a project's in `.pi`.
fn settings(layout: &Layout) -> PathBuf {
    match Layout::of_user(&PI).is_ok_and(|user| user.hooks == layout.hooks) {
        true => layout.folder().join(SETTINGS),
        false => layout.folder().with_file_name(SETTINGS),
    }
}

fn shell_path(user: &Layout) -> PathBuf {
    user.folder().join("hooks/assize-shell")
}

/// Pi puts the user's `shellCommandPrefix` on a line before the command.
fn without_prefix(text: &str) -> Option<String> {
    let user = Layout::of_user(&PI).ok()?;
    let project = named("PWD").map(|folder| folder.join(".pi").join(SETTINGS));
    project.into_iter().chain([settings(&user)]).find_map(|file| {
        let settings = user.read(&file).ok()?.value().ok()?;
        let prefix = settings.get("shellCommandPrefix")?.as_str()?;
        Some(text.strip_prefix(prefix)?.strip_prefix('\n')?.into())
    })
}

/// It takes a `file:` address for a path.
fn locate(path: &str, cwd: &Path) -> String {
    let addressed = path.strip_prefix("file://").and_then(|rest| {
        let path = rest.get(rest.find('/')?..)?.split(['?', '#']).next()?;
        Some(percent_decode_str(path).decode_utf8_lossy())
    });
    tidy_from_home(addressed.as_deref().unwrap_or(path), cwd)
}

/// The file that a tool works on. Older versions drop a leading `@`, so both names count.
fn files<'a>(input: &'a Input<'_>) -> Result<impl Iterator<Item = String> + 'a> {
    let given = input.text(&["path"])?;
    Ok([given].into_iter().chain(given.strip_prefix('@')).map(|path| input.locate(path)))
}

fn write(input: &Input<'_>) -> Translation {
    let content = input.text(&["content"])?;
    steps(files(input)?.map(|path| Step::Write { path, content: content.into() }))
}

fn edit(input: &Input<'_>) -> Translation {
    let edits = input.arguments.get("edits").and_then(Value::as_array);
    let mut all = Vec::new();
    for arguments in edits.ok_or("no list in `edits`")? {
        let edit = Input { arguments, ..*input };
        let (old, new) = (edit.text(&["oldText"])?, edit.text(&["newText"])?);
        let step = |path| Step::Replace { path, old: old.into(), new: new.into(), all: false };
        all.extend(files(input)?.map(step));
    }
    steps(all)
}
