//! What an operator reads before signing for a held action: what it would lose now.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use assize_gate::Constitution;
use assize_kernel::{Caller, Filed, Hold, HoldState, OpenHold, Stakes};
use assize_record::body::Judgment;
use assize_record::error::{Error, Result};
use assize_record::{Action, Case, Reason, Role, Step, Verb, drift, limits, text};
use assize_workspace::look::{committed, roles};
use rusqlite::{Connection, OpenFlags};

use crate::conceal::exact_action;
use crate::handle::Runner;
use crate::organ::{Redefinition, redefinitions_of};
use crate::prepare::Looker;
use crate::secrets::facts::mark_masked;
use crate::secrets::mask_for_prose;
use crate::site::{find_site, site_of_case};

/// How long a list of holds is searched for those with nothing at stake.
const PATIENCE: Duration = Duration::from_secs(1);

/// A held action, looked at afresh.
#[derive(Debug)]
pub struct Review {
    /// What a signature covers.
    pub stakes: Stakes,
    /// The exact action, unmasked.
    pub action: Action,
    /// The action as it was sealed, with no secret. Anyone may be shown this one.
    pub masked: Action,
    /// How the tools that it calls differ from the pinned ones.
    pub redefinitions: Vec<Redefinition>,
    /// The case as its agent last proposed it or, once it is approved, as it is now.
    expected: Case,
}

impl Review {
    /// Whether it is on a client's machine, so that its facts are those that the client reported.
    pub fn is_reported(&self) -> bool {
        self.stakes.case.reported_by.is_some()
    }

    /// The agent that proposed it, in whose name it runs.
    pub fn caller(&self) -> Caller {
        let Hold { agent, session, purpose, cwd, .. } = self.stakes.hold.clone();
        Caller { agent, session, purpose, cwd: PathBuf::from(cwd) }
    }
}

impl Runner {
    /// Looks again at what a hold would lose.
    pub fn review(&self, hold: &Filed<Judgment>) -> Result<Review> {
        let journal = self.journal();
        let Filed { seq, body: mut latest, .. } = journal.latest(hold)?;
        let proposed = latest.case.clone();
        let case = &mut latest.case;
        let sealed = journal.attachment(seq, "action")?;
        let (action, constitution) = match case.reported_by {
            None => {
                let action = exact_action(self.machine(), case.action, sealed.clone())?;
                let constitution = self.look_again(case, &action, &latest.reasons)?;
                (action, constitution)
            }
            // Only the client has the disk and the secrets, so its last report is shown. If its
            // facts have changed since, the approval will not fit them.
            Some(_) => {
                let erased =
                    || Error::Refused("its text was erased; have it proposed again".into());
                let project = journal.constitution(latest.constitution)?.charter().project.clone();
                let action = serde_json::from_str(sealed.as_ref().ok_or_else(erased)?)?;
                (action, self.kernel().constitution_with(project)?)
            }
        };
        let masked = serde_json::from_str(&sealed.unwrap_or_default())?;
        let redefinitions = redefinitions_of(journal, &case.calls)?;
        self.kernel().recheck(&latest.case.grounds)?;
        let stakes = journal.stakes(hold, latest, &constitution)?;
        let expected =
            if stakes.hold.approved_by.is_empty() { proposed } else { stakes.case.clone() };
        Ok(Review { stakes, action, masked, redefinitions, expected })
    }

    /// Closes a hold whose files or commits are no longer at stake, and says whether it did.
    pub fn close_if_moot(&mut self, id: &str) -> Result<bool> {
        let (journal, limits) = (self.journal(), self.kernel().base_constitution()?.limits);
        let Ok(OpenHold::Action(hold)) = journal.live_hold(id, &limits) else { return Ok(false) };
        let case = journal.latest(&hold)?.body.case;
        let is_moot = case.reported_by.is_none()
            && case.effects.iter().any(|it| {
                it.facts.loss.count > 0 && it.effect.verb == Verb::Delete && !it.facts.uncovered
            })
            && self.review(&hold).is_ok_and(|it| it.stakes.hold.state == HoldState::Moot);
        // Another process may have been quicker.
        Ok(is_moot && self.kernel_mut().close_hold(id, true).is_ok())
    }

    /// The live holds, oldest first, once those with nothing at stake are closed.
    pub fn current_holds(&mut self) -> Result<Vec<Hold>> {
        let (mut holds, began) = (self.api.holds()?, Instant::now());
        let is_here = self.api.client().is_none();
        holds.retain(|hold| {
            let looks = is_here && hold.state == HoldState::Waiting && began.elapsed() < PATIENCE;
            !(looks && self.close_if_moot(&hold.id.to_string()).unwrap_or(false))
        });
        Ok(holds)
    }

    /// Puts today's facts in a held case. Returns the constitution that applies there now.
    fn look_again(
        &self,
        case: &mut Case,
        action: &Action,
        shown: &[Reason],
    ) -> Result<Constitution> {
        let site = site_of_case(self.machine(), case)?;
        let constitution = self.constitution_at(&site)?;
        let proposed = case.clone();
        // The sealed effects, since the agent's variables may differ from the operator's.
        let (held, store) = (std::mem::take(&mut case.effects), self.store_under(&constitution)?);
        let (session, own_work) = (&*case.session, &OnceCell::new());
        let looker =
            Looker { runner: self, site: &site, store: &store, session, own_work, deadline: None };
        case.effects = match action.steps.as_slice() {
            [Step::Undo(id)] => vec![self.undo_effect(id)?],
            _ if case.circumstances.during.is_some() => looker.look_again_at_attempts(held)?,
            _ => looker.observe(held.into_iter().map(|seen| seen.effect).collect())?,
        };
        // A host's read is held for a secret in the file, which the path does not show.
        for (seen, held) in case.effects.iter_mut().zip(&proposed.effects) {
            if (held.effect.verb, held.facts.role) == (Verb::Read, Role::Credential) {
                seen.facts.role = Role::Credential;
            }
        }
        mark_masked(action, &mut case.effects, || {
            proposed.effects.iter().any(|it| it.facts.masked)
        });
        case.circumstances.changed = None;
        if drift::addressed(&proposed).next().is_none() {
            return Ok(constitution);
        }
        // A destination stays the one that was held. Only what would be lost there is new.
        let here = self.prepare_here(&proposed, action)?;
        for (seen, held) in case.effects.iter_mut().zip(&proposed.effects) {
            if !held.facts.destination.is_empty() {
                seen.clone_from(
                    here.effects
                        .iter()
                        .find(|it| drift::identity(it) == drift::identity(held))
                        .unwrap_or(held),
                );
            }
        }
        let elsewhere = drift::moved(&proposed, &here).map(|change| {
            format!("Here and now it would land elsewhere, which a yes does not cover: {change}.")
        });
        let further =
            || drift::further_losses(shown, case).map(|it| format!("Since it was held, {it}."));
        case.circumstances.changed = elsewhere.or_else(further);
        Ok(constitution)
    }

    /// The case that a held action has now, with the variables of this process.
    fn prepare_here(&self, held: &Case, action: &Action) -> Result<Case> {
        let Case { agent, session, cwd, calls, circumstances, .. } = held.clone();
        let caller = Caller { agent, session, purpose: String::new(), cwd: cwd.into() };
        let (site, runner) = (self.site_in(&caller, true)?, circumstances.runner);
        Ok(self.prepare_at(&caller, site, action.clone(), Ok(calls), runner, None)?.case)
    }

    /// Refuses to run a held action from this process, unless it would do here what was held.
    pub fn check_runs_as_held(&self, review: &Review) -> Result<()> {
        let (held, id) = (&review.expected, review.stakes.hold.id.short());
        // What its code tries is judged again as it runs.
        if held.circumstances.during.is_some() {
            return Ok(());
        }
        let fault = match drift::other_than_shown(held, &self.prepare_here(held, &review.action)?) {
            Some(change) => format!("from here it is not what was held: {change}"),
            None if drift::addressed(held).any(|seen| seen.facts.destination.unresolved) => {
                "where it lands is not known ahead, and may differ from here".into()
            }
            None => return Ok(()),
        };
        Err(Error::Refused(format!(
            "nothing was run, since {fault}. `assize approve {id}` signs only for what it shows, \
             and runs nothing"
        )))
    }

    /// A diff from each small text file that would be lost or overwritten to what would be left of
    /// it: the new text, the last commit's, or nothing. For an SQLite file, its rows. Credentials
    /// are left out, and so are a client's files.
    pub fn loss(&self, review: &Review) -> Result<String> {
        if review.is_reported() {
            return Ok(String::new());
        }
        let Case { cwd, workspace, effects, .. } = &review.stakes.case;
        let site = find_site(self.machine(), cwd.as_ref())?;
        let written = review.action.steps.iter().filter_map(|step| match step {
            Step::Write { path, content } => Some((site.cwd.join(path), Some(content.clone()))),
            _ => None,
        });
        let (workspace, role) = (Path::new(workspace), roles(&site));
        let lost = effects.iter().flat_map(|seen| &seen.facts.loss.items);
        let lost = lost.map(|lost| (workspace.join(&lost.name), None));
        let (mut diff, mut shown) = (String::new(), BTreeSet::new());
        for (path, new) in written.chain(lost).take(limits::LISTED_LOSSES) {
            let Ok(status) = path.symlink_metadata() else { continue };
            let hidden = role(&path) == Role::Credential;
            if !status.is_file() || hidden || !shown.insert(path.clone()) {
                continue;
            }
            let account = (status.len() <= FILE_BYTES).then(|| hunks(&path, new)).flatten();
            let counted = || (status.len() <= DATABASE_BYTES).then(|| rows(&path).ok()).flatten();
            if let Some(account) = account.or_else(counted).filter(|it| !it.is_empty()) {
                let name = path.strip_prefix(workspace).unwrap_or(&path).to_string_lossy();
                diff += &format!("diff --git a/{0} b/{0}\n{account}", text::line(&name));
            }
        }
        Ok(mask_for_prose(self.machine(), &site.cwd).text(&diff))
    }
}

/// The largest file that is shown.
const FILE_BYTES: u64 = 32 * 1024;
/// Lines on the two sides of a diff, whose cost can grow with their square.
const MOST_LINES: usize = 2_000;
/// The largest database whose rows are counted, and how many of its tables.
const DATABASE_BYTES: u64 = 64 << 20;
const TABLES: usize = 50;

fn hunks(path: &Path, new: Option<String>) -> Option<String> {
    let old = std::fs::read_to_string(path).ok().filter(|old| !old.contains('\0'))?;
    let new = new.or_else(|| String::from_utf8(committed(path, FILE_BYTES)?).ok());
    let new = new.unwrap_or_default();
    let short = old.lines().chain(new.lines()).count() <= MOST_LINES;
    let patch = short.then(|| diffy::create_patch(&old, &new).to_string())?;
    patch.splitn(3, '\n').nth(2).map(str::to_owned)
}

/// How many rows each table of an SQLite file has, but for those still in its write-ahead log.
fn rows(path: &Path) -> rusqlite::Result<String> {
    // As immutable, so that looking takes no lock and leaves no file beside it.
    let spelled =
        path.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let db = Connection::open_with_flags(format!("file:{spelled}?immutable=1"), flags)?;
    let mut tables = db.prepare(
        "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT GLOB 'sqlite_*' \
         ORDER BY name LIMIT ?",
    )?;
    let line = |name: rusqlite::Result<String>| {
        let name = name?;
        let count = format!("SELECT count(*) FROM \"{}\"", name.replace('"', "\"\""));
        let count: u64 = db.query_row(&count, [], |row| row.get(0))?;
        Ok(format!(" rows in table {}: {count}\n", text::line(&name)))
    };
    tables.query_map([TABLES], |row| row.get(0))?.map(line).collect()
}
