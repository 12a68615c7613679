//! Scores the confidence that agents stated, against what later acts found.

use std::collections::{BTreeMap, HashMap, HashSet};

use assize_graph::{Calibration, Node, outcome};
use assize_record::body::Judgment;
use assize_record::{Ground, Hash};
use serde::Serialize;
use serde_json::Value;

use crate::journal::Tag;
use crate::{Agent, Kernel, Result, standing};

/// An agent, and how well its confidence has held up.
#[derive(Clone, Debug, Serialize)]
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
        let examined = self.with_graph(|index| index.nodes("WHERE examined", []))?;
        let by_id: HashMap<Hash, &Node> = examined.iter().map(|node| (node.id, node)).collect();
        let now = |then: &Ground| {
            let now = Ground::parse(&then.id).and_then(|(act, name)| by_id.get(&act)?.ground(name));
            now.unwrap_or_else(|| then.clone())
        };
        let mut scores = BTreeMap::<String, Calibration>::new();
        let mut score = |agent: &str, confidence, right: Option<bool>| {
            if let Some(right) = right {
                scores.entry(agent.into()).or_default().score(confidence, right);
            }
        };
        let mut seen = HashSet::new();
        for node in &examined {
            score(&node.agent, node.confidence, outcome(node.ground(None).as_slice()));
            for verdict in self.journal().all::<Judgment>(Tag::RestsOn(node.id))?.iter().rev() {
                let Judgment { case, declared, .. } = &verdict.body;
                let ids = Vec::from_iter(case.grounds.iter().map(|ground| ground.id.clone()));
                // A forecast counts once, and only if it came before its outcome.
                if let Some(confidence) = declared.get("actor_B").and_then(Value::as_f64)
                    && (0.0..=1.0).contains(&confidence)
                    && outcome(&case.grounds).is_none()
                    && seen.insert((standing::proposal(case), ids))
                {
                    let grounds = Vec::from_iter(case.grounds.iter().map(now));
                    score(&case.agent, confidence, outcome(&grounds));
                }
            }
        }
        Ok(scores)
    }
}
