//! What a server's command line shows: the folders that it serves, and a name for it.

use std::path::{Path, PathBuf};

use assize_record::Hash;

/// Programs whose first operand, if it is a folder, is code and no data.
const INTERPRETERS: [&str; 4] = ["node", "python", "bun", "deno"];
/// More than any server is given. Each is one more reading of every relative path.
const MOST_FOLDERS: usize = 32;

/// The folders that a client's `roots` and a `command`, started in `cwd`, give to a server.
pub(crate) fn served(command: &[String], cwd: &Path, roots: &[PathBuf]) -> Vec<PathBuf> {
    let program = command.first().and_then(|program| program.rsplit('/').next()).unwrap_or("");
    let code = usize::from(INTERPRETERS.iter().any(|name| program.starts_with(name)));
    let value = |word: &String| {
        cwd.join(
            word.strip_prefix('-').and_then(|it| it.split_once('=')).map_or(&**word, |it| it.1),
        )
    };
    let named = command.iter().skip(1 + code).filter(|word| !word.is_empty()).map(value);
    let mut folders = Vec::new();
    for folder in roots.iter().cloned().chain(named).flat_map(|path| path.canonicalize()) {
        if folder.is_dir() && !folders.contains(&folder) && folders.len() < MOST_FOLDERS {
            folders.push(folder);
        }
    }
    folders
}

/// The folders from which a server may take a relative path. One that serves some folders is not
/// at work in a home or a root, where it may merely have been started.
pub(crate) fn bases(mut served: Vec<PathBuf>, cwd: &Path, home: &Path) -> Vec<String> {
    if served.is_empty() || !(home.starts_with(cwd) || served.iter().any(|it| it == cwd)) {
        served.push(cwd.into());
    }
    served.iter().filter_map(|folder| folder.to_str()).map(Into::into).collect()
}

/// A name for a server that the operator has not named. It stands for this command alone.
pub(crate) fn name(command: &[String], cwd: &Path) -> String {
    // A script is the same from any folder, and another folder's script is another server.
    let exact = |word: &String| match cwd.join(word) {
        script if script.is_file() && is_script(word) => script.to_string_lossy().into_owned(),
        _ => word.clone(),
    };
    let id = Hash::of(Vec::from_iter(command.iter().map(exact)).join("\0")).short();
    let words = || command.iter().filter(|word| !word.starts_with('-') && !word.contains("://"));
    // Of a URL only the host is shown, since the rest may hold a key.
    let host =
        || command.first()?.split_once("://")?.1.split(['/', '?']).next()?.rsplit('@').next();
    let telling = |part: &&str| part.contains("mcp") || part.contains("server");
    let told = words().find_map(|word| word.rsplit('/').find(telling));
    let script = || words().find(|word| is_script(word)).or(command.first())?.rsplit('/').next();
    let plain = |c: &char| c.is_ascii_alphanumeric() || "._-".contains(*c);
    let label =
        told.or_else(host).or_else(script).unwrap_or_default().chars().take_while(plain).take(40);
    format!("{}@{id}", String::from_iter(label))
}

fn is_script(word: &str) -> bool {
    [".js", ".mjs", ".ts", ".py", ".sh", ".rb", ".jar"].iter().any(|end| word.ends_with(end))
}
