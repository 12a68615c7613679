//! The variables that a step's shell gets.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use assize_record::{Step, secrets};

use super::Env;
use super::plan::Plan;
use super::reach::Reach;
use assize_workspace::paths;
use assize_workspace::site::resolve;

/// Variables that would give the judged bytes another meaning.
const DROPPED: &[&str] = &[
    "BASH_ENV",
    "ENV",
    "BASH_FUNC_*",
    "BASH_COMPAT",
    "BASH_XTRACEFD",
    "BASHOPTS",
    "SHELLOPTS",
    "POSIXLY_CORRECT",
    "POSIX_PEDANTIC",
    "CDPATH",
    "GLOBIGNORE",
    "EXECIGNORE",
    "IFS",
    "PS4",
    "NULLCMD",
    "READNULLCMD",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
];

/// Nobody is there to page, edit or answer.
const UNATTENDED: &[(&str, &str)] = &[
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
];

pub(super) const SSH_AGENT: &str = "SSH_AUTH_SOCK";

pub(super) fn for_step(plan: &Plan, step: &Step, reach: Option<&Reach>) -> Env {
    let mut env = plan.env.clone();
    env.retain(|name, _| {
        !paths::is_named(DROPPED, Path::new(name)) && !is_withheld(name, plan, step)
    });
    env.extend(UNATTENDED.iter().map(|(name, value)| ((*name).into(), (*value).into())));
    env.insert("PWD".into(), plan.site.cwd.to_string_lossy().into());
    env.entry("HOME".into()).or_insert_with(|| plan.site.home.to_string_lossy().into());
    if let Some(reach) = reach.filter(|reach| !reach.write.allows_all(&temp_folder(&env)))
        && let Some(own) = plan.site.scratch.iter().find_map(|scratch| own_temp(scratch, reach))
    {
        env.insert("TMPDIR".into(), own.to_string_lossy().into());
    }
    if plan.shell.is_zsh() {
        // Zsh keeps here-documents in files, and does not look at `TMPDIR`.
        env.insert("TMPPREFIX".into(), temp_folder(&env).join("zsh").to_string_lossy().into());
    }
    env
}

/// Whether `name` holds a secret that `step` has no claim to.
pub(super) fn is_withheld(name: &str, plan: &Plan, step: &Step) -> bool {
    let asked = matches!(step, Step::Run(text) | Step::Start(text) if names(text, name));
    (secrets::is_secret_name(name) || name == SSH_AGENT) && !asked && plan.allowance.read.is_empty()
}

/// Whether `variable` stands in `text` as a whole word.
pub(super) fn names(text: &str, variable: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == variable)
}

pub(super) fn temp_folder(env: &Env) -> PathBuf {
    resolve(Path::new(env.get("TMPDIR").map_or("/tmp", String::as_str)))
}

/// A folder of this user's in `scratch`, for when the usual one cannot be opened whole. It stays,
/// so that one action finds what `mktemp` made for another.
fn own_temp(scratch: &Path, reach: &Reach) -> Option<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = scratch.join(format!("assize-tmp-{user}"));
    let _ = DirBuilder::new().mode(0o700).create(&folder);
    let found = fs::symlink_metadata(&folder).ok()?;
    (found.is_dir() && found.uid() == user && reach.write.allows_all(&folder)).then_some(folder)
}
