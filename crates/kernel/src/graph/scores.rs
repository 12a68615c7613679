//! Scores the confidence that agents stated, against what later acts found.

use std::collections::{BTreeMap, HashSet};

use assize_graph::{Calibration, outcome};
use assize_record::body::Judgment;
use assize_record::{Ground, Hash};
use serde::Serialize;
use serde_json::Value;

use super::index::Index;
use crate::journal::{Journal, Tag};
use crate::{Agent, Kernel, Result, standing};

/// An agent, and how well its confidence has held up.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct AgentScore {
    /// Its name.
    pub name: String,
    /// Its commission. `local` and the hosts have none.
    #[serde(flatten)]
    pub commission: Option<Agent>,
    /// Its Brier score.
    #[serde(flatten)]
    pub calibration: Calibration,
}

impl Kernel {
    /// The commissioned agents, and then any other that has been scored.
    pub fn agent_scores(&self) -> Result<Vec<AgentScore>> {
        let (mut scores, mut agents) = (self.calibrations()?, Vec::new());
        for agent in self.agents()? {
            let calibration = scores.remove(&agent.name).unwrap_or_default();
            agents.push(AgentScore {
                name: agent.name.clone(),
                commission: Some(agent),
                calibration,
            });
        }
        let other = |(name, calibration)| AgentScore { name, commission: None, calibration };
        Ok(agents.into_iter().chain(scores.into_iter().map(other)).collect())
    }

    fn calibrations(&self) -> Result<BTreeMap<String, Calibration>> {
        self.with_graph(|index| {
            index.rescore(self.journal())?;
            let sql = "SELECT agent, confidence, came_true FROM forecasts WHERE came_true NOT NULL";
            let mut scores = BTreeMap::<String, Calibration>::new();
            for row in index.db.prepare(sql)?.query_map([], |row| row.try_into())? {
                let (agent, confidence, came_true): (String, f64, bool) = row?;
                scores.entry(agent).or_default().score(confidence, came_true);
            }
            Ok(scores)
        })
    }
}

impl Index {
    /// Notes the outcome of each forecast about an act that has changed since the last call: the
    /// act's own confidence, and the `actor_B` of the proposals that rest on it.
    fn rescore(&self, journal: Journal<'_>) -> Result<()> {
        self.db.execute_batch("BEGIN")?;
        let mut seen = HashSet::new();
        for node in self.nodes("WHERE unscored", [])? {
            self.note(node.id, &node.agent, node.confidence, node.ground(None).as_slice())?;
            for verdict in journal.all::<Judgment>(Tag::RestsOn(node.id))?.iter().rev() {
                let Judgment { case, declared, .. } = &verdict.body;
                let ids = Vec::from_iter(case.grounds.iter().map(|ground| ground.id.as_str()));
                let id = Hash::of_parts(&[&standing::proposal(case).0, ids.join(" ").as_bytes()]);
                // A forecast counts once, and only if it came before its outcome.
                if let Some(confidence) = declared.get("actor_B").and_then(Value::as_f64)
                    && (0.0..=1.0).contains(&confidence)
                    && outcome(&case.grounds).is_none()
                    && seen.insert(id)
                {
                    let grounds = case.grounds.iter().map(|then| self.as_it_stands(then));
                    self.note(id, &case.agent, confidence, &grounds.collect::<Result<Vec<_>>>()?)?;
                }
            }
        }
        Ok(self.db.execute_batch("UPDATE acts SET unscored = 0 WHERE unscored; END")?)
    }

    fn note(&self, id: Hash, agent: &str, confidence: f64, grounds: &[Ground]) -> Result<()> {
        let row = (id.0, agent, confidence, outcome(grounds));
        self.run("INSERT OR REPLACE INTO forecasts VALUES (?, ?, ?, ?)", row)
    }

    /// A ground as it stands now, or as it stood `then` if this home does not have its act.
    fn as_it_stands(&self, then: &Ground) -> Result<Ground> {
        let Some((act, name)) = Ground::parse(&then.id) else { return Ok(then.clone()) };
        let node = self.nodes("WHERE id = ?", [act.0])?.pop();
        Ok(node.and_then(|node| node.ground(name)).unwrap_or_else(|| then.clone()))
    }
}
