//! How well an agent's confidence has matched what later acts found.

use assize_record::{Ground, Standing};
use serde::Serialize;

/// An agent's Brier score.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Calibration {
    /// The mean squared error of its confidence: 0 is perfect, and always saying 0.5 gives 0.25.
    pub brier: Option<f64>,
    /// Over how many statements.
    pub scored: u32,
}

impl Calibration {
    /// Scores one statement of confidence.
    pub fn score(&mut self, confidence: f64, right: bool) {
        let error = (confidence - f64::from(u8::from(right))).powi(2);
        self.scored += 1;
        self.brier =
            Some(self.brier.map_or(error, |mean| mean + (error - mean) / f64::from(self.scored)));
    }
}

/// Whether confidence in all of `grounds` has proved right. None until one is defeated or all are
/// upheld. To be superseded is not to have been wrong.
pub fn outcome(grounds: &[Ground]) -> Option<bool> {
    if grounds.iter().any(|ground| ground.standing == Standing::Defeated) {
        return Some(false);
    }
    (!grounds.is_empty() && grounds.iter().all(|ground| ground.held)).then_some(true)
}
