//! The sections of the portal. Each module has its views, and the commands that their forms post to.

mod account;
mod act;
mod agents;
pub mod ask;
pub mod constitution;
mod entry;
mod graph;
mod hold;
mod inbox;
mod memory;
mod timeline;
mod undo;
pub mod verify;

use super::route::Route;

pub fn routes() -> Vec<Route> {
    let sections = [
        inbox::routes,
        hold::routes,
        timeline::routes,
        entry::routes,
        undo::routes,
        graph::routes,
        ask::routes,
        agents::routes,
        memory::routes,
        constitution::routes,
        verify::routes,
        account::routes,
    ];
    sections.into_iter().flat_map(|routes| routes()).collect()
}
