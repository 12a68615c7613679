//! Remotes that are folders on this machine, which a push writes to.

use assize_record::{Kind, Verb};

use super::setting;
use crate::disk;
use crate::programs::Invocation;
use crate::walk::Walk;

/// Remembers where `git remote add` or `set-url` points, for the steps after it.
pub fn remember(walk: &mut Walk, call: &Invocation) {
    if let [name, url] = call.rest() {
        walk.set(&format!("remote.{}", name.text), vec![url.clone()]);
        let key = if call.args.has("--push") { "pushurl" } else { "url" };
        let key = format!("remote.{}.{key}", name.text);
        if !call.args.has("--add") {
            walk.configure(&key, "");
        }
        walk.configure(&key, &url.text);
    }
}

/// Notes the write that a push makes, if its remote is a repository on this machine.
pub fn write_if_local(walk: &mut Walk, call: &Invocation) {
    let Some(top) = walk.top() else { return };
    let given = call.rest().first().or(call.args.value("--repo"));
    let name = given.map_or("origin", |name| &name.text);
    let section = format!("remote \"{name}\"");
    let url = walk.scalar(&format!("remote.{name}")).map(|url| url.text);
    let url =
        url.or_else(|| ["pushurl", "url"].iter().find_map(|key| setting(walk, &section, key)));
    let url = url.as_deref().unwrap_or(name);
    let path = walk.tilde(url.strip_prefix("file://").unwrap_or(url)).text;
    let path = if path.starts_with('/') { path } else { disk::join(&top, &path) };
    // Git tries these endings in turn.
    let mut folders = ["/.git", "", ".git"].into_iter().map(|ending| format!("{path}{ending}"));
    if let Some(folder) = folders.find(|it| walk.kind(&disk::join(it, "HEAD"), true) == Kind::File)
    {
        walk.touch(Verb::Write, &folder.into());
    }
}
