//! Gemini CLI's tools. It repairs the paths that a model gives it only after the hook has answered,
//! so the same repairs are made here.

use std::collections::VecDeque;

use ignore::WalkBuilder;
use percent_encoding::percent_decode_str;

use super::input::tidy;
use super::*;

/// Gemini seeks a file in 50 folders. It may skip some that we go through, so we go through more.
const SEARCHED_FOLDERS: usize = 200;
/// It edits none of them if it finds several.
const MOST_FOUND: usize = 16;

pub const GEMINI: Tools = Tools {
    host: "gemini",
    rows: &[
        (&["run_shell_command"], shell),
        (&["read_file"], read_file),
        (&["read_many_files"], read_many),
        (&["grep_search", "search_file_content"], search),
        (&["write_file"], write_file),
        (&["replace"], replace),
        (&["glob", "list_directory", "google_web_search", "get_internal_docs"], nothing),
        (&["list_background_processes", "read_background_output", "list_mcp_resources"], nothing),
        (&["ask_user", "enter_plan_mode", "exit_plan_mode", "write_todos"], nothing),
        (&["tracker_create_task", "tracker_update_task", "tracker_add_dependency"], nothing),
        (&["tracker_get_task", "tracker_list_tasks", "tracker_visualize"], nothing),
        (&["invoke_agent", "activate_skill", "complete_task", "update_topic"], nothing),
    ],
    file: &["file_path"],
    folder: &["dir_path"],
    namespaces: &[],
    // The event names the server of an MCP tool.
    split: |_| None,
    locate: decoded,
};

fn read_file(input: &Input<'_>) -> Translation {
    let given = input.text(&["file_path"])?;
    let path = input.locate(&cleaned(given, input.cwd));
    // Gemini's resolver knows such addresses, though this tool may hand it none.
    let addressed = given.strip_prefix("file://").and_then(|rest| rest.get(rest.find('/')?..));
    let paths = [path].into_iter().chain(addressed.map(|path| input.locate(path)));
    steps(paths.map(|path| Step::Read { path }))
}

fn read_many(input: &Input<'_>) -> Translation {
    let aims = input.texts(&["include"]).into_iter().flat_map(aims);
    steps(aims.map(|aim| Step::Read { path: below(".", &aim) }))
}

fn write_file(input: &Input<'_>) -> Translation {
    let path = input.locate(&cleaned(input.text(&["file_path"])?, input.cwd));
    steps([Step::Write { path, content: input.text(&["content"])?.into() }])
}

/// Its result shows the lines around the change, so it reads the file too.
fn replace(input: &Input<'_>) -> Translation {
    let (given, cwd) = (cleaned(input.text(&["file_path"])?, input.cwd), input.cwd);
    let direct = input.locate(&given);
    let creates = input.text(&["old_string"])?.is_empty();
    if creates {
        return steps([input.replacement(direct)?]);
    }
    let found = match cwd.join(&direct).canonicalize() {
        _ if Path::new(&given).is_absolute() => Vec::new(),
        Ok(real) => vec![real],
        Err(_) => Some(with_suffix(cwd, &given, true))
            .filter(|found| !found.is_empty())
            .unwrap_or_else(|| with_suffix(cwd, &given, false)),
    };
    // What it has found is decoded once more.
    let shown = |path: &PathBuf| path.strip_prefix(cwd).unwrap_or(path).display().to_string();
    let mut paths = Vec::from_iter(found.iter().map(|path| input.locate(&shown(path))));
    paths.extend(paths.is_empty().then_some(direct));
    let both = |path: String| Ok([input.replacement(path.clone())?, Step::Read { path }]);
    steps(paths.into_iter().map(both).collect::<Result<Vec<_>>>()?.concat())
}

/// `path` without its NULs, and without a leading `@` that is no part of a name on the disk.
fn cleaned(path: &str, cwd: &Path) -> String {
    let path = path.replace('\0', "");
    let Some(marked) = path.strip_prefix('@') else { return path };
    let rest = marked.trim_start_matches(['/', '\\']);
    let first = rest.split(['/', '\\']).next().unwrap_or_default();
    let exists = |path: &str| cwd.join(tidy(path, cwd)).exists();
    let is_name = exists(&path) || (rest == marked && exists(&format!("@{first}")));
    if is_name || rest.is_empty() { path } else { rest.into() }
}

/// `path` with each `%XX` decoded, in the folder's part too. One bad escape leaves it all as it is.
fn decoded(path: &str, cwd: &Path) -> String {
    let path = tidy(path, cwd);
    let whole = cwd.join(&path).to_string_lossy().into_owned();
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let has_escapes = whole.contains('%') && whole.split('%').skip(1).all(is_escape);
    let decoded = percent_decode_str(&whole).decode_utf8().ok().filter(|_| has_escapes);
    decoded.map_or(path, |decoded| tidy(&decoded, cwd))
}

/// The files below `root` whose paths end in `suffix`, the shallowest first. Whether Gemini
/// `ignores` what git does is a setting.
fn with_suffix(root: &Path, suffix: &str, ignores: bool) -> Vec<PathBuf> {
    let (name, suffix) = (Path::new(suffix).file_name(), suffix.replace('\\', "/"));
    let (mut folders, mut found) = (VecDeque::from([root.to_owned()]), Vec::new());
    for _ in 0..SEARCHED_FOLDERS {
        let Some(folder) = folders.pop_front() else { break };
        let mut walk = WalkBuilder::new(folder);
        walk.standard_filters(ignores).hidden(false).ignore(false).git_global(false);
        if ignores {
            walk.add_custom_ignore_filename(".geminiignore");
        }
        let entries = walk.max_depth(Some(1)).sort_by_file_name(Ord::cmp).build().flatten();
        for entry in entries.filter(|entry| entry.depth() == 1 && entry.file_name() != ".git") {
            let fits = || entry.path().to_string_lossy().replace('\\', "/").ends_with(&suffix);
            match entry.file_type() {
                Some(kind) if kind.is_dir() => folders.push_back(entry.into_path()),
                Some(kind) if kind.is_file() && Some(entry.file_name()) == name && fits() => {
                    found.push(entry.into_path());
                }
                _ => {}
            }
        }
    }
    found.truncate(MOST_FOUND);
    found
}
