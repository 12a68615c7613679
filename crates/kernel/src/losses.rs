//! The turns of a session, and the only copies that went in a workspace.

use assize_record::error::{Error, Result, within};
use assize_record::upkeep::{CopyLost, LossSettled, Prompt};
use assize_record::{Hash, limits};
use serde::{Deserialize, Serialize};

use crate::handle::Kernel;
use crate::journal::{Chain, Filed, Journal, Tag, Tx};
use crate::prompts::WORDS;
use crate::request::{Request, Sender};

/// Seals what the runner has found in a workspace between actions.
#[derive(Default, Serialize, Deserialize)]
pub struct NoteWorkspace {
    /// The workspace.
    pub workspace: String,
    /// The agent and the session whose turn begins there.
    pub prompt: Option<(String, String)>,
    /// The words of its prompt, masked.
    #[serde(default)]
    pub words: String,
    /// What went, by no known action.
    pub losses: Vec<CopyLost>,
    /// The losses that are settled, and whether each has come back.
    pub settled: Vec<(Hash, bool)>,
}

impl Request for NoteWorkspace {
    const NAME: &'static str = "workspace";
    type Reply = ();

    fn validate(&mut self, from: &Sender<'_>) -> Result<()> {
        self.workspace = from.place(&self.workspace)?;
        if let Some((agent, session)) = &mut self.prompt {
            agent.clone_from(&from.agent);
            from.check_session(session)?;
        }
        within("the prompt", &self.words, limits::OUTPUT_BYTES)?;
        check_losses(&self.losses)
    }

    fn apply(self, kernel: &mut Kernel) -> Result<()> {
        let Self { workspace, prompt, words, losses, settled } = self;
        let here = Tag::Workspace(&workspace);
        kernel.write(|tx| {
            tx.seal_losses(&workspace, None, losses)?;
            for (loss, is_back) in settled {
                let known = tx.journal().get::<CopyLost>(loss)?;
                if known.is_none_or(|it| it.body.workspace != workspace) {
                    return Err(Error::Input(format!(
                        "{} is no loss in {workspace}",
                        loss.short()
                    )));
                }
                if !tx.journal().has(Tag::Settles(loss))? {
                    let body = LossSettled { workspace: workspace.clone(), loss, is_back };
                    tx.append(Chain::Kernel, &[here, Tag::Settles(loss)], body, &[])?;
                }
            }
            let Some((agent, session)) = prompt else { return Ok(()) };
            let body = Prompt { session: session.clone(), workspace: workspace.clone() };
            tx.append(
                Chain::Agent(&agent),
                &[here, Tag::Session(&session)],
                body,
                &[(WORDS, &words)],
            )
            .map(drop)
        })
    }
}

pub(crate) fn check_losses(losses: &[CopyLost]) -> Result<()> {
    if losses.len() > limits::LISTED_CHANGES {
        return Err(Error::Input(format!("at most {} losses go at once", limits::LISTED_CHANGES)));
    }
    losses.iter().try_for_each(|loss| within("a name", &loss.name, limits::NOTE_BYTES))
}

impl Tx<'_, '_> {
    /// Seals the losses in `workspace`, by an action of a session or by nobody known. Two processes
    /// may find the same one.
    pub(crate) fn seal_losses(
        &mut self,
        workspace: &str,
        author: Option<(Hash, &str)>,
        losses: Vec<CopyLost>,
    ) -> Result<()> {
        for loss in losses {
            let key =
                Tag::Once(Hash::of_parts(&[b"loss", &loss.snapshots[0].0, loss.name.as_bytes()]));
            let earlier = self.journal().last_sealed::<CopyLost>(key)?;
            if earlier.map(|it| self.journal().has(Tag::Settles(it.id))).transpose()? == Some(false)
            {
                continue;
            }
            let mut tags = vec![key, Tag::Workspace(workspace)];
            tags.extend(author.iter().flat_map(|it| [Tag::Action(it.0), Tag::Session(it.1)]));
            let (workspace, action) = (workspace.into(), author.map(|(action, _)| action));
            self.append(Chain::Kernel, &tags, CopyLost { workspace, action, ..loss }, &[])?;
        }
        Ok(())
    }
}

impl Journal<'_> {
    /// The losses that are not settled, in one workspace or in all, newest first.
    pub fn open_losses(self, workspace: Option<&str>) -> Result<Vec<Filed<CopyLost>>> {
        let here = || workspace.map(Tag::Workspace);
        let mut losses = self.all::<CopyLost>(here())?;
        if !losses.is_empty() {
            let settled = self.all::<LossSettled>(here())?.into_iter().map(|it| it.body.loss);
            let settled = std::collections::HashSet::<Hash>::from_iter(settled);
            losses.retain(|loss| !settled.contains(&loss.id));
        }
        Ok(losses)
    }
}
