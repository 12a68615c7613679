//! Grants: an operator lifts some holds, in one workspace or in all, for a time or for good.

use assize_record::body::{Grant, Revocation, Signed, Statement};
use assize_record::error::{Error, Result};
use assize_record::{Case, Hash, Lifted, Target, Waiver};
use jiff::SignedDuration;

use crate::handle::Kernel;
use crate::holds::Stakes;
use crate::identity::Signer;
use crate::journal::{Chain, Filed, Journal, Tag};

/// The tag of a grant that holds in every workspace.
const EVERYWHERE: Tag<'static> = Tag::Keyed("everywhere", Hash([0; 32]));

impl Journal<'_> {
    /// The grants that could bear on `case`.
    pub fn waivers(self, case: &Case) -> Result<Vec<Waiver>> {
        let whole = Target::Path(case.workspace.clone());
        let bears = |lifted: &Lifted| {
            lifted.is_for(&Default::default(), &whole, &Default::default())
                || case.effects.iter().any(|it| {
                    lifted.is_for(&it.effect.by, &it.effect.target, &it.facts.destination)
                })
                || case.calls.iter().any(|it| {
                    lifted.is_for(
                        &it.tool.as_str().into(),
                        &Target::Named(it.name()),
                        &Default::default(),
                    )
                })
        };
        let mut signed = self.all::<Signed<Grant>>(Tag::Workspace(&case.place()))?;
        signed.extend(self.all(EVERYWHERE)?);
        signed.retain(|it| bears(&it.body.statement.says.lifted));
        let waiver = |Filed { id, body, .. }: Filed<Statement<Grant>>| Waiver {
            entry: id,
            operator: body.operator,
            lifted: body.says.lifted,
        };
        Ok(self.in_force(signed)?.into_iter().map(waiver).collect())
    }

    /// The grants that are in force.
    pub fn grants(self) -> Result<Vec<Filed<Statement<Grant>>>> {
        self.in_force(self.all(None)?)
    }

    fn in_force(self, signed: Vec<Filed<Signed<Grant>>>) -> Result<Vec<Filed<Statement<Grant>>>> {
        let mut live = Vec::new();
        for Filed { id, seq, time, body } in signed {
            if body.statement.says.expires.is_none_or(|it| it > self.now())
                && !self.has(Tag::About(id))?
            {
                let roster = self.roster()?;
                if !roster.has_removed(&body.statement.operator) {
                    live.push(Filed { id, seq, time, body: roster.check(body)? });
                }
            }
        }
        Ok(live)
    }
}

impl Kernel {
    /// Signs a grant.
    pub fn allow(&mut self, signer: &Signer, grant: Grant) -> Result<Filed<Statement<Grant>>> {
        let place = grant.workspace.clone();
        self.seal_signed(signer, &[place.as_deref().map_or(EVERYWHERE, Tag::Workspace)], grant)
    }

    /// Signs one for each rule and target among these stakes.
    pub fn grant(
        &mut self,
        signer: &Signer,
        stakes: &Stakes,
        lifetime: SignedDuration,
    ) -> Result<Vec<Filed<Statement<Grant>>>> {
        stakes.check_grantable()?;
        let (hold, expires) = (Some(stakes.hold.id), Some(self.now().checked_add(lifetime)?));
        let sign = |lifted| {
            self.allow(
                signer,
                Grant { hold, lifted, workspace: Some(stakes.case.place()), expires },
            )
        };
        stakes.grantable().map(sign).collect()
    }

    /// Ends a grant.
    pub fn revoke(&mut self, id: &str) -> Result<Hash> {
        let grant = self.journal().entry(id)?.id;
        if !self.journal().grants()?.iter().any(|live| live.id == grant) {
            return Err(Error::Input(format!(
                "{id} is no grant in force; `assize allow` lists them"
            )));
        }
        let tags = [Tag::About(grant)];
        self.write(|tx| tx.append(Chain::Kernel, &tags, Revocation { grant }, &[]))?;
        Ok(grant)
    }
}
