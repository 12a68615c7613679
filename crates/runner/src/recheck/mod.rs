//! Finds the claims whose files no longer bear them out, and seals that they are stale, or are no longer.

mod author;
mod sources;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use assize_evidence::Library;
use assize_kernel::{Chain, Filed, Kernel, Machine, Tag};
use assize_ledger::ERASED;
use assize_record::act::{Act, Cited, Recheck};
use assize_record::error::Result;
use assize_record::{Ground, Hash};
use assize_snapshot::Difference;

use crate::connection::open_kernel_on;
use crate::handle::Runner;
use crate::site::find_site;
pub use author::commits_made;
pub use sources::{Source, Sources};

/// The library of documents, as `project` has it. With none it has them all.
pub fn open_library(machine: &Machine, project: Option<&str>) -> Result<Library> {
    Ok(Library::open(&machine.store.join("library.db"))?.of_project(project.unwrap_or_default()))
}

/// The project to which evidence and acts in `cwd` belong. A repository's worktrees are one. None
/// outside any workspace.
pub fn project_of(machine: &Machine, cwd: &Path) -> Result<Option<String>> {
    let site = find_site(machine, cwd)?;
    let main =
        site.git_common.as_deref().filter(|git| git.ends_with(".git")).and_then(Path::parent);
    site.workspace.as_deref().map(|top| assize_kernel::spell(main.unwrap_or(top))).transpose()
}

/// Checks some acts and all that they rely on. One whose files are as they were at its last check
/// costs a look at their status.
pub(crate) fn before_use(kernel: &Kernel, acts: &[Hash]) -> Result<()> {
    let checks = kernel.journal().with_graph(|index| {
        let mut pending = acts.iter().map(|id| index.act(*id)).collect::<Result<Vec<_>>>()?;
        let (mut seen, mut checks) = (HashSet::new(), Vec::new());
        while let Some(node) = pending.pop() {
            if !seen.insert(node.seq) {
                continue;
            }
            for relied in node.relies_on.iter().filter(|it| !seen.contains(&it.act)) {
                pending.extend(index.nodes("WHERE seq = ?", [relied.act])?);
            }
            let files =
                index.rows::<(String,)>("SELECT path FROM files WHERE seq = ?", [node.seq])?;
            let stamps = files.iter().map(|(path,)| Some(assize_evidence::stamp(path.as_ref())?.0));
            let now = stamps.collect::<Option<Vec<_>>>().map(|all| Hash::of(all.concat()).0);
            let then =
                index.rows::<([u8; 32],)>("SELECT stamps FROM checks WHERE seq = ?", [node.seq])?;
            if !files.is_empty() && (now.is_none() || then.first().map(|it| it.0) != now) {
                checks.push((node.id, node.seq, now));
            }
        }
        Ok(checks)
    })?;
    let mut sources = Sources::new(kernel);
    for (act, seq, stamps) in checks {
        check_files(&mut sources, act, None)?;
        if let Some(stamps) = stamps {
            let note = "INSERT OR REPLACE INTO checks VALUES (?, ?)";
            kernel.journal().with_graph(|index| index.run(note, (seq, stamps)))?;
        }
    }
    Ok(())
}

/// Checks each act that quotes a file of which `changed` is true. Returns what it sealed.
pub fn recheck_files(
    kernel: &Kernel,
    changed: impl Fn(&Path) -> bool,
    action: Option<Hash>,
) -> Result<Vec<Recheck>> {
    let journal = kernel.journal();
    if journal.last::<Act>(None)?.is_none() {
        return Ok(Vec::new());
    }
    let acts = journal.with_graph(|index| {
        let mut acts = BTreeSet::new();
        for (path,) in index.rows::<(String,)>("SELECT DISTINCT path FROM files", [])? {
            if changed(path.as_ref()) {
                let quoting = "SELECT seq, id FROM files JOIN acts USING (seq) WHERE path = ?";
                acts.extend(index.rows::<(u64, [u8; 32])>(quoting, [path])?);
            }
        }
        Ok(acts)
    })?;
    let (mut sources, mut sealed) = (Sources::new(kernel), Vec::new());
    for (_, act) in acts {
        sealed.extend(check_files(&mut sources, Hash(act), action)?);
    }
    Ok(sealed)
}

impl Runner {
    /// Checks the claims on the files that an action changed. Whatever keeps it from that is met
    /// again before anything rests on them, and must not cost the action its receipt.
    pub(crate) fn recheck_changed(&self, action: Hash, differences: &[Difference]) {
        let paths =
            HashSet::<&Path>::from_iter(differences.iter().filter_map(|it| it.path.as_deref()));
        if !paths.is_empty() && self.api.client().is_none() {
            let changed = |file: &Path| file.ancestors().any(|it| paths.contains(it));
            recheck_files(self.kernel(), changed, Some(action)).ok();
        }
    }
}

fn check_files(sources: &mut Sources<'_>, act: Hash, action: Option<Hash>) -> Result<Vec<Recheck>> {
    let (kernel, mut sealed) = (sources.kernel, Vec::new());
    let act = kernel.journal().known::<Act>(act)?;
    let reasoning = &act.body.reasoning;
    for sub in reasoning.framing.logic.sub_questions.iter().filter(|it| it.prompt != ERASED) {
        let Some(fault) = sources.fault(&act, sub, &mut |_| Source::Unchanged)? else { continue };
        // Only `assize recheck` looks at a page or a probe, so only that can lift what they caused.
        let is_of_files = reasoning.quoted(&sub.id).all(|(cited, _)| Cited::is_file(cited));
        if fault.is_some() || is_of_files {
            sealed.extend(seal_recheck(kernel, (&act, &sub.id), fault, action)?);
        }
    }
    Ok(sealed)
}

/// Seals that the claim `name` is stale for this `fault` or, with none, that it is not, unless the
/// ledger says so already. Returns what it sealed.
pub fn seal_recheck(
    kernel: &Kernel,
    (act, name): (&Filed<Act>, &str),
    fault: Option<String>,
    action: Option<Hash>,
) -> Result<Option<Recheck>> {
    let (claim, stale) = (format!("{}#{name}", act.id), fault.is_some());
    let own = Tag::Keyed("recheck", Hash::of(&claim));
    let is_news = |last: Option<Filed<Recheck>>| last.is_some_and(|it| it.body.stale) != stale;
    if !is_news(kernel.journal().last(own)?) {
        return Ok(None);
    }
    let found = fault.map_or("stands again".into(), |fault| format!("is stale: {fault}"));
    let summary = kernel.machine().mask(&format!("{} {found}", Ground::short(&claim)));
    // Those who ask are reading, so this has a handle of its own.
    open_kernel_on(kernel.machine().clone())?.write(|tx| {
        if !is_news(tx.journal().last(own)?) {
            return Ok(None);
        }
        // As for an act: no writer may copy it to the graph's index while it might be rolled back.
        tx.ledger.commit_before_others();
        let recheck = Recheck { summary, claim, stale, action };
        Ok(Some(tx.append(Chain::Kernel, &[own, Tag::About(act.id)], recheck, &[])?.body))
    })
}
