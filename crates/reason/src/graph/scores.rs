//! Scores the confidence that agents stated, against what later acts found.

use std::collections::{BTreeMap, HashSet};

use assize_graph::{Calibration, outcome};
use assize_kernel::{Agent, GraphIndex, Journal, Kernel, Tag, proposal_key};
use assize_record::body::Judgment;
use assize_record::error::Result;
use assize_record::{Ground, Hash};
use serde::Serialize;
use serde_json::Value;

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

/// The commissioned agents, and then any other that has been scored.
pub fn agent_scores(kernel: &Kernel) -> Result<Vec<AgentScore>> {
    let (mut scores, mut agents) = (calibrations(kernel)?, Vec::new());
    for agent in kernel.agents()? {
        let calibration = scores.remove(&agent.name).unwrap_or_default();
        agents.push(AgentScore { name: agent.name.clone(), commission: Some(agent), calibration });
    }
    let other = |(name, calibration)| AgentScore { name, commission: None, calibration };
    Ok(agents.into_iter().chain(scores.into_iter().map(other)).collect())
}

fn calibrations(kernel: &Kernel) -> Result<BTreeMap<String, Calibration>> {
    kernel.journal().with_graph(|index| {
        rescore(index, kernel.journal())?;
        let sql = "SELECT agent, confidence, came_true FROM forecasts WHERE came_true NOT NULL";
        let mut scores = BTreeMap::<String, Calibration>::new();
        for (agent, confidence, came_true) in index.rows::<(String, f64, bool)>(sql, [])? {
            scores.entry(agent).or_default().score(confidence, came_true);
        }
        Ok(scores)
    })
}

/// Notes the outcome of each forecast about an act that has changed since the last call: the
/// act's own confidence, and the `actor_B` of the proposals that rest on it.
fn rescore(index: &GraphIndex, journal: Journal<'_>) -> Result<()> {
    let note = |id: Hash, agent: &str, confidence: f64, grounds: &[Ground]| {
        let row = (id.0, agent, confidence, outcome(grounds));
        index.run("INSERT OR REPLACE INTO forecasts VALUES (?, ?, ?, ?)", row)
    };
    index.run("BEGIN", [])?;
    let mut seen = HashSet::new();
    for node in index.nodes("WHERE unscored", [])? {
        note(node.id, &node.agent, node.confidence, node.ground(None).as_slice())?;
        for verdict in journal.all::<Judgment>(Tag::RestsOn(node.id))?.iter().rev() {
            let Judgment { case, declared, .. } = &verdict.body;
            let ids = Vec::from_iter(case.grounds.iter().map(|ground| ground.id.as_str()));
            let id = Hash::of_parts(&[&proposal_key(case).0, ids.join(" ").as_bytes()]);
            // A forecast counts once, and only if it came before its outcome.
            if let Some(confidence) = declared.get("actor_B").and_then(Value::as_f64)
                && (0.0..=1.0).contains(&confidence)
                && outcome(&case.grounds).is_none()
                && seen.insert(id)
            {
                let grounds = case.grounds.iter().map(|then| as_it_stands(index, then));
                note(id, &case.agent, confidence, &grounds.collect::<Result<Vec<_>>>()?)?;
            }
        }
    }
    index.run("UPDATE acts SET unscored = 0 WHERE unscored", [])?;
    index.run("END", [])
}

/// A ground as it stands now, or as it stood `then` if this home does not have its act.
fn as_it_stands(index: &GraphIndex, then: &Ground) -> Result<Ground> {
    let Some((act, name)) = Ground::parse(&then.id) else { return Ok(then.clone()) };
    let node = index.nodes("WHERE id = ?", [act.0])?.pop();
    Ok(node.and_then(|node| node.ground(name)).unwrap_or_else(|| then.clone()))
}
