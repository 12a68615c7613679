//! Skills, subagents and commands: prose that a host loads, and the code in it that the host runs.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::files::children;
use super::governance::is_in_force;
use super::role::moved_agent_folders;
use crate::{Site, paths};

/// What starts and ends a shell command in the prose: in Markdown, and in Gemini's TOML.
const MARKDOWN_SHELL: &[(&str, &str)] = &[("```!", "```"), ("!`", "`")];
const TOML_SHELL: &[(&str, &str)] = &[("!{", "}")];

/// The one file of a skill that a host loads. The agent reads the others as it would any file.
const SKILL: &str = "SKILL.md";

/// The settings that start a program or let one run unasked, each with a word that its value must
/// have for that.
const SETTINGS: &[(&str, &str)] = &[
    ("hooks", ""),
    ("mcpServers", ""),
    ("mcp_servers", ""),
    ("allowed-tools", "Bash"),
    ("permissionMode", "bypass"),
    ("sandbox_mode", "danger"),
];

/// The most names that are looked through in a folder that is copied or moved.
const SEARCHED: usize = 2_000;

/// The places from which hosts load such files at one site.
pub struct Prompts<'a> {
    site: &'a Site,
    /// Where each folder or linked entry really lies, and whether it is for skills.
    linked: OnceCell<Vec<(PathBuf, bool)>>,
}

impl<'a> Prompts<'a> {
    /// The places at `site`. They are looked for only when a path needs it.
    pub fn of(site: &'a Site) -> Self {
        Self { site, linked: OnceCell::new() }
    }

    /// Whether a host would load the file at `path`.
    pub fn loads(&self, path: &Path) -> bool {
        let is_skill = || path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(SKILL));
        let by_name = || self.folder_of(path).map(|folder| folder.ends_with("skills"));
        let by_link =
            || self.linked().iter().find(|(real, _)| path.starts_with(real)).map(|it| it.1);
        paths::is_named(paths::PROMPT_FILES, path)
            && by_name().or_else(by_link).is_some_and(|of_skills| !of_skills || is_skill())
    }

    /// Whether it would load the files that are put in a folder at `path`.
    pub fn loads_from(&self, path: &Path) -> bool {
        let is_near = |folder: &Path| folder == path || path.parent() == Some(folder);
        !paths::is_named(paths::PROMPT_FILES, path) && self.folder_of(path).is_some_and(is_near)
    }

    /// The code in the file or folder at `path`. With `moved`, apart from what hosts load already.
    pub fn code_brought_by(&self, path: &Path, moved: bool) -> BTreeSet<String> {
        let (mut code, mut pending) = (BTreeSet::new(), vec![path.to_owned()]);
        for _ in 0..SEARCHED {
            let Some(file) = pending.pop() else { break };
            pending.extend(children(&file).unwrap_or_default());
            let counts = file == path || paths::is_named(paths::PROMPT_FILES, &file);
            if counts && !(moved && self.folder_of(&file).is_some()) {
                code.extend(code_in(&file, &Self::text(&file)));
            }
        }
        code
    }

    /// The text of a file that is small enough to be a prompt.
    pub fn text(path: &Path) -> String {
        let limit = assize_record::limits::ACTION_BYTES as u64;
        let fits = fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() <= limit);
        let bytes = fits.then(|| fs::read(path).ok()).flatten().unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// The folder for prompts that `path` is or lies in, by its name.
    fn folder_of<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let folder = path.ancestors().find(|up| paths::ends_in(paths::PROMPT_FOLDERS, up))?;
        // The project's folder may be about to be made.
        let project = folder.ancestors().skip(2).find(|up| up.exists())?;
        let is_new = folder.ancestors().nth(2) != Some(project);
        let in_workspace = self.site.workspace.as_ref().is_some_and(|top| project.starts_with(top));
        (is_in_force(self.site, project) && (!is_new || in_workspace)).then_some(folder)
    }

    /// Where the folders and their entries really lie. People link them from a repository.
    fn linked(&self) -> &[(PathBuf, bool)] {
        self.linked.get_or_init(|| {
            let tops = self.site.workspace.iter().chain([&self.site.home]);
            let rows = |top: &'a PathBuf| paths::PROMPT_FOLDERS.iter().map(|row| top.join(row));
            let mut folders: Vec<PathBuf> = tops.flat_map(rows).collect();
            for (real, usual) in moved_agent_folders(self.site) {
                let moved = rows(&self.site.home)
                    .filter_map(|folder| Some(real.join(folder.strip_prefix(&usual).ok()?)));
                folders.extend(moved);
            }
            let entries = folders.iter().flat_map(|folder| children(folder).unwrap_or_default());
            let links: Vec<PathBuf> = entries.filter(|entry| entry.is_symlink()).collect();
            let real = folders.iter().chain(&links).filter_map(|path| {
                let of_skills = path.ancestors().take(2).any(|it| it.ends_with("skills"));
                Some((path.canonicalize().ok()?, of_skills))
            });
            let project = self.site.workspace.as_ref().unwrap_or(&self.site.home);
            real.filter(|(real, _)| !project.starts_with(real)).collect()
        })
    }
}

/// The pieces of code that a host would run from `text`, as the prompt at `path`.
pub fn code_in(path: &Path, text: &str) -> BTreeSet<String> {
    let (mut code, is_toml) = (BTreeSet::new(), path.extension().is_some_and(|it| it == "toml"));
    for (start, end) in if is_toml { TOML_SHELL } else { MARKDOWN_SHELL } {
        for (at, _) in text.match_indices(start) {
            let (before, rest) = text.split_at(at);
            // "Done!`x`" is prose.
            let in_word = *start == "!`" && before.ends_with(|it: char| !it.is_whitespace());
            let command = rest.strip_prefix(start).and_then(|rest| rest.split_once(end));
            code.extend(command.filter(|_| !in_word).map(|(command, _)| command.trim().to_owned()));
        }
    }
    let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().collect();
    if is_toml {
        let in_table = |key: &str, line: &str| key.starts_with('[') && !line.starts_with('[');
        code.extend(settings(&lines, &['=', '.', ']'], in_table));
        return code;
    }
    let front_matter = lines.split(|line| line.trim_end() == "---").nth(1).unwrap_or_default();
    let whole = front_matter.join("\n");
    // In braces, as in JSON, settings can share a line.
    if whole.trim_start().starts_with('{') {
        let is_set = |(name, word): &(&str, &str)| whole.contains(name) && whole.contains(word);
        code.extend(SETTINGS.iter().any(is_set).then(|| whole.clone()));
        return code;
    }
    let depth = |line: &str| line.len() - line.trim_start().len();
    code.extend(settings(front_matter, &[':'], |key, line| {
        line.trim().is_empty() || depth(line) > depth(key) || line.trim_start().starts_with('-')
    }));
    code
}

/// Each of [`SETTINGS`] among `lines`, with the lines that continue it. Its name ends in a `mark`.
fn settings<'a>(
    lines: &'a [&str],
    marks: &'a [char],
    continues: impl Fn(&str, &str) -> bool + 'a,
) -> impl Iterator<Item = String> + 'a {
    lines.iter().enumerate().filter_map(move |(at, line)| {
        let name = line.split_once(marks)?.0.trim_matches([' ', '\t', '[', '"', '\'']);
        let (_, word) = SETTINGS.iter().find(|(known, _)| *known == name)?;
        let rest = lines.iter().skip(at + 1).take_while(|next| continues(line, next));
        let parts = [line].into_iter().chain(rest).map(|part| part.trim());
        Some(Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n"))
            .filter(|setting| setting.contains(word))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_code_in_a_prompt_and_none_in_prose() {
        let markdown: &[(&str, &[&str])] = &[
            ("Status: !`git status`\n", &["git status"]),
            ("```!\nmake\n```\n", &["make"]),
            ("---\nhooks:\n  Stop:\n  - run: x\nname: a\n---\n", &["hooks:\nStop:\n- run: x"]),
            ("\u{feff}---\r\n\"mcpServers\": {a: b}\r\n---\r\n", &["\"mcpServers\": {a: b}"]),
            ("---\n{name: a, hooks: {}}\n---\n", &["{name: a, hooks: {}}"]),
            ("---\nallowed-tools:\n- Bash(rm *)\n---\n", &["allowed-tools:\n- Bash(rm *)"]),
            ("---\nallowed-tools: Read, Grep\n---\nDone!`x` and `!` and `vec!{1}`.\n", &[]),
            ("---\nname: a\n---\nhooks: are described below\n[hooks](hooks.md)\n", &[]),
        ];
        let toml: &[(&str, &[&str])] = &[
            ("prompt = \"Sum up !{git diff}\"\n", &["git diff"]),
            ("[mcp_servers.a]\ncommand = 'x'\n[other]\n", &["[mcp_servers.a]\ncommand = 'x'"]),
            ("sandbox_mode = 'read-only'\n", &[]),
        ];
        for (name, rows) in [("a.md", markdown), ("a.toml", toml)] {
            for (text, code) in rows {
                assert_eq!(Vec::from_iter(code_in(name.as_ref(), text)), *code, "{text}");
            }
        }
    }
}
