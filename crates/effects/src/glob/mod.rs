//! The files that a pattern matches, as each shell and its options have it.

mod pattern;
mod qualifiers;

use std::collections::VecDeque;

use assize_record::shell::ShellOption::*;
use assize_record::shell::{Shell, ShellName};
use assize_record::{Kind, Verb};

use self::pattern::Pattern;
use self::qualifiers::Fault;
use crate::disk::{self, Disk, MATCHES, PATH_BYTES};
use crate::value::{self, ALL, ANY, NAME};
use crate::walk::Walk;
use crate::wildcard;

/// Entries that one `**` looks at, past which it stands for all of its folder.
const ENTRIES: usize = 40_000;

/// Whether `shell` would look for files that match `text`.
pub fn is_pattern(text: &str, shell: &Shell) -> bool {
    let signs = if shell.has(ExtendedGlob) { "<|^#~" } else { "<|" };
    wildcard::is_pattern(text)
        || (shell.is_zsh() && pattern::unescaped(text).any(|(_, c)| signs.contains(c)))
}

impl Walk<'_> {
    /// The words that the shell makes of `pattern`. None if that cannot be worked out.
    pub fn words_of(&mut self, pattern: &str) -> Option<Vec<String>> {
        let mut shell = self.scope.shell.clone();
        if shell.has(NoGlob) || !is_pattern(pattern, &shell) {
            return Some(vec![wildcard::literal(pattern)]);
        }
        if !shell.is_zsh() && self.scalar("GLOBIGNORE").is_some_and(|it| !it.text.is_empty()) {
            shell.options.insert(DotGlob);
        }
        let mut may_vanish = shell.has(NullGlob);
        let (mut names, mut plain) = (Vec::new(), pattern);
        if let Some((base, qualifiers)) = qualifiers::split(pattern, &shell) {
            let qualifiers = qualifiers.inspect_err(|fault| {
                if *fault == Fault::RunsCode {
                    self.begin("the shell");
                    self.unknown(Verb::Execute, &"the code in a pattern's qualifier".into());
                }
            });
            let qualifiers = qualifiers.ok()?;
            let mut qualified = shell.clone();
            qualified.options.extend(qualifiers.dots.then_some(DotGlob));
            let matches = self.matches(base, &qualified)?;
            names = qualifiers.apply(self, matches)?;
            (may_vanish, plain) = (may_vanish || qualifiers.may_vanish, base);
        }
        // Hosts differ in whether they turn qualifiers off, so then both readings count.
        if plain == pattern || shell.has(NoBareGlobQual) {
            // Qualifiers such as `(/)` make no valid group, and then the command does not run.
            let more = self.matches(pattern, &shell).or((plain != pattern).then(Vec::new))?;
            names.retain(|name| !more.contains(name));
            names.extend(more);
        }
        let is_sure = value::is_known(pattern) && self.folder().is_known() && self.remote.is_none();
        if names.is_empty() && !(may_vanish && is_sure) {
            names.push(wildcard::literal(plain));
        }
        Some(names)
    }

    /// The names that `pattern` matches where no shell reads it, as in Python's `glob`.
    pub fn glob(&mut self, pattern: &str) -> Vec<String> {
        let shell = Shell { options: [GlobStar].into(), ..ShellName::Bash.into() };
        self.matches(pattern, &shell).unwrap_or_else(|| vec![ANY.into()])
    }

    /// The names that `pattern` matches from any folder that the shell may be in.
    pub fn matches(&mut self, pattern: &str, shell: &Shell) -> Option<Vec<String>> {
        if pattern.contains(ANY) || pattern.len() > PATH_BYTES {
            return Some(Vec::new());
        }
        // All that a root or a home holds is that root or home.
        if let Some(above) = pattern.strip_suffix("**/*").or(pattern.strip_suffix('*'))
            && let above = wildcard::literal(above)
            && (above.is_empty() || above.ends_with('/'))
            && self.holds_home(&format!("{above}."))
        {
            return Some(vec![format!("{above}{ALL}")]);
        }
        let (pattern, excluded) = pattern::exclusions(pattern, shell)?;
        let segments = segments(pattern, shell)?;
        let mut names = Vec::new();
        for folder in self.scope.folders.clone() {
            if value::is_known(&folder) || pattern.starts_with('/') {
                names.extend(Search { disk: &self.disk, folder: &folder, shell }.run(&segments));
            }
        }
        let is_deep = segments.iter().any(|it| matches!(it, Segment::Folders { .. }));
        for name in names.iter_mut().filter(|name| is_deep && name.ends_with(ALL)) {
            // A search that is too large says nothing of all the rest of a home.
            if self.holds_home(name) {
                *name = name.replace(ALL, &format!("{ANY}/{}", disk::name(pattern)));
            }
        }
        names.retain(|name| {
            !value::is_known(name) || !excluded.iter().any(|it| it.matches(name) == Some(true))
        });
        names.sort();
        names.dedup();
        self.spend(names.len() + pattern.len() / 8);
        Some(names)
    }
}

/// What stands between two slashes of a pattern.
enum Segment {
    Name(String),
    Pattern(Pattern),
    /// `**/`: no folder or any number of them. `***/` follows links.
    Folders {
        follows: bool,
    },
}

fn segments(pattern: &str, shell: &Shell) -> Option<Vec<Segment>> {
    let mut shell = shell.clone();
    let mut pattern = pattern;
    if let Some(rest) = pattern.strip_prefix("(#i)").filter(|_| shell.has(ExtendedGlob)) {
        pattern = rest;
        shell.options.insert(NoCaseGlob);
    }
    let (mut segments, mut parts) = (Vec::new(), pattern.split('/').peekable());
    while let Some(mut part) = parts.next() {
        let (stars, is_last) =
            (part.bytes().take_while(|&b| b == b'*').count(), parts.peek().is_none());
        let is_whole = stars == part.len()
            && if shell.is_zsh() { !is_last } else { stars == 2 && shell.has(GlobStar) };
        if matches!(stars, 2 | 3) && (is_whole || shell.has(GlobStarShort)) {
            if !matches!(segments.last(), Some(Segment::Folders { .. })) || stars == 3 {
                segments.push(Segment::Folders { follows: stars == 3 });
            }
            if is_whole && !is_last {
                continue;
            }
            part = part.get(stars - 1..)?;
        }
        // Where case is ignored, zsh ignores it in plain names too.
        let is_caseless =
            shell.is_zsh() && shell.has(NoCaseGlob) && part.contains(char::is_alphabetic);
        segments.push(match is_pattern(part, &shell) || part.contains(NAME) || is_caseless {
            true => Segment::Pattern(Pattern::of_name(part, &shell)?),
            false => Segment::Name(wildcard::literal(part)),
        });
    }
    Some(segments)
}

/// A path that matches so far, spelled as the shell would.
struct Found {
    shown: String,
    /// Its physical path, if it is known to be a folder.
    place: Option<String>,
}

struct Search<'s, 'd> {
    disk: &'s Disk<'d>,
    folder: &'s str,
    shell: &'s Shell,
}

impl Search<'_, '_> {
    /// Where the matches cannot be listed or are too many, the answer has all of the folder above
    /// the first wildcard.
    fn run(&self, segments: &[Segment]) -> Vec<String> {
        let mut found = vec![Found { shown: String::new(), place: None }];
        let (mut everything, mut is_partial) = (None, false);
        for (index, segment) in segments.iter().enumerate() {
            let slash = if index + 1 < segments.len() { "/" } else { "" };
            if !matches!(segment, Segment::Name(_)) && everything.is_none() {
                everything = found.first().map(|it| format!("{}{ALL}", it.shown));
            }
            let mut next = Vec::new();
            for path in found {
                is_partial |= match segment {
                    Segment::Name(name) => {
                        next.extend(self.named(path, name, slash));
                        None
                    }
                    Segment::Pattern(pattern) => self.list(&path, pattern, slash, &mut next).err(),
                    Segment::Folders { follows } => self.descend(path, *follows, &mut next).err(),
                }
                .is_some();
                if next.len() > MATCHES && matches!(segment, Segment::Pattern(_)) {
                    return everything.into_iter().collect();
                }
            }
            found = next;
        }
        let mut names: Vec<String> = found.into_iter().map(|it| it.shown).collect();
        names.retain(|path| match self.disk.kind(&self.resolve(path, false)) {
            Kind::Absent => false,
            kind => !path.is_empty() && (kind == Kind::Folder || !path.ends_with('/')),
        });
        if names.len() > MATCHES {
            return everything.into_iter().collect();
        }
        names.extend(everything.filter(|_| is_partial));
        names
    }

    fn resolve(&self, shown: &str, follow: bool) -> String {
        self.disk.resolve(&disk::join(self.folder, shown), follow)
    }

    fn place(&self, path: &Found) -> Option<String> {
        let resolved = || Some(self.resolve(&path.shown, true));
        path.place.clone().or_else(|| resolved().filter(|it| self.disk.kind(it) == Kind::Folder))
    }

    fn named(&self, path: Found, name: &str, slash: &str) -> Option<Found> {
        // After `**` there are many paths, and resolving each would be slow.
        let is_absent = |place| self.disk.kind(&disk::join(place, name)) == Kind::Absent;
        let is_entry = !matches!(name, "" | "." | "..");
        (!is_entry || !path.place.as_deref().is_some_and(is_absent))
            .then(|| Found { shown: format!("{}{name}{slash}", path.shown), place: None })
    }

    fn list(&self, path: &Found, pattern: &Pattern, slash: &str, found: &mut Vec<Found>) -> Whole {
        let Some(place) = self.place(path) else { return Ok(()) };
        let names = self.disk.list(&place).ok_or(Partial)?;
        let names = names.iter().filter(|name| pattern.matches(name) != Some(false));
        let shown = names.map(|name| format!("{}{name}{slash}", path.shown));
        found.extend(shown.map(|shown| Found { shown, place: None }));
        Ok(())
    }

    /// Adds `start` and the folders below it, the shallowest first.
    fn descend(&self, start: Found, follows: bool, found: &mut Vec<Found>) -> Whole {
        let mut pending = VecDeque::from_iter(self.place(&start).map(|it| (start.shown, it)));
        let (limit, mut whole) = (self.disk.listed() + ENTRIES, Ok(()));
        while let Some((shown, place)) = pending.pop_front() {
            if self.disk.listed() > limit || shown.len() > PATH_BYTES {
                return Err(Partial);
            }
            let names = self.disk.list(&place);
            whole = whole.and(names.as_ref().map(drop).ok_or(Partial));
            for name in names.iter().flatten() {
                if name.starts_with('.') && !self.shell.has(DotGlob) {
                    continue;
                }
                let (shown, path) = (format!("{shown}{name}/"), disk::join(&place, name));
                match self.disk.kind(&path) {
                    Kind::Folder => pending.push_back((shown, path)),
                    Kind::Link if follows => {
                        let link = Found { shown, place: None };
                        pending.extend(self.place(&link).map(|place| (link.shown, place)));
                    }
                    // Bash may look into a link to a folder, but goes no deeper.
                    Kind::Link if !self.shell.is_zsh() => found.push(Found { shown, place: None }),
                    _ => {}
                }
            }
            found.push(Found { shown, place: Some(place) });
        }
        whole
    }
}

/// Some names could not be listed.
struct Partial;
type Whole = Result<(), Partial>;
