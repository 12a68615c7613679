//! Views of the argument graph, and its join to actions. The kernel keeps its index.

mod around;
mod impact;
mod priors;
mod scores;
mod view;
mod why;

pub(crate) use around::{around, supposing_fallen};
pub use around::{graph_page, neighbourhood};
pub use impact::{
    Consequence, Fall, Impact, Remembered, fall_notices, fallen_claims, glance_at_impact, impact_of,
};
pub(crate) use priors::{bearing_on, node_of};
pub use scores::{AgentScore, agent_scores};
pub use view::{Argument, ArgumentClaim, Edge, Graph, whole_graph};
pub use why::{Why, explain};
