//! What a statement would take from a database. The verdict follows from whether that is kept.

use std::path::{Path, PathBuf};
use std::time::Instant;

use assize_record::error::Result;
use assize_record::programs::DATABASE_CLIENTS;
use assize_record::{
    Destination, Effect, Facts, Observed, PROJECT_DATABASE, SOME_DATABASE, Stake, Target, Verb,
};
use assize_snapshot::{Engine, Login, Store};
use assize_workspace::Site;

use super::listener::{endpoint_of, is_started_by, label_of};
use crate::handle::Runner;

/// Whether an effect says that it changes a database.
pub(crate) fn is_statement(Observed { effect, facts }: &Observed) -> bool {
    let is_named = matches!(&effect.target, Target::Named(it) if it == SOME_DATABASE || it == PROJECT_DATABASE);
    let changes = matches!(effect.verb, Verb::Push | Verb::Destroy);
    changes && (facts.kept || is_named || engine_of(effect).is_some())
}

/// Whether they change a kept database, and run no code but its client.
pub(crate) fn is_only_statements(effects: &[Observed]) -> bool {
    let is_plain = |it: &Observed| !it.effect.verb.runs_code() || engine_of(&it.effect).is_some();
    effects.iter().any(|it| it.facts.kept) && effects.iter().all(is_plain)
}

fn engine_of(effect: &Effect) -> Option<Engine> {
    let row = DATABASE_CLIENTS.iter().find(|(_, clients)| clients.contains(&effect.by.program()));
    Engine::named(row?.0)
}

/// The one database that a client is sure to reach.
fn login_of(effect: &Effect, destination: &Destination) -> Option<Login> {
    let setting = |name: &str| {
        let mut values =
            destination.settings.iter().filter(|it| it.0 == name).map(|it| it.1.clone());
        Some(values.next().unwrap_or_default()).filter(|_| values.next().is_none())
    };
    let (engine, port) =
        (engine_of(effect).filter(|_| !destination.unresolved)?, setting("port")?.parse().ok()?);
    let (host, socket) = (setting("host")?, setting("socket")?);
    // Given `localhost`, MySQL's client takes its socket and pays no heed to the port.
    let is_socket = engine == Engine::Mysql && host == "localhost";
    let host = if is_socket && !socket.is_empty() { socket } else { host };
    let port = if is_socket { engine.port() } else { port };
    Some(Login {
        engine,
        host,
        port,
        user: String::new(),
        password: String::new(),
        database: setting("database")?,
    })
}

impl Runner {
    /// Makes an ordinary change of a destruction in a database, if that takes only rows which snapshots
    /// hold, or the session's own work. Otherwise says what is at stake, if the database is kept.
    pub(crate) fn weigh_statement(
        &self,
        (store, site, session): (&Store, &Site, &str),
        (effect, facts): (&mut Effect, &mut Facts),
        stakes: &[Stake],
        deadline: Option<Instant>,
    ) -> Result<()> {
        let Some((login, top)) =
            login_of(effect, &facts.destination).zip(site.workspace.as_deref())
        else {
            return Ok(());
        };
        let is_own = login.is_local() && is_started_by(&label_of(session), &endpoint_of(&login));
        let (databases, server) = (self.keep_databases(store, site, deadline)?, login.server());
        let on_server =
            || databases.covers.iter().filter(|it| Path::new(&it.name).starts_with(&server));
        let is_whole = on_server().any(|it| it.gap.is_none() && it.server.whole);
        let (timeline, mut lost) = (store.timeline()?, Vec::new());
        let name_of = |database: &str| {
            PathBuf::from(Login { database: database.into(), ..login.clone() }.name())
        };
        let is_kept = |name: &Path| {
            let cover = on_server().find(|it| name == Path::new(&it.name));
            cover.map_or(is_whole && name != Path::new(&server), |it| it.gap.is_none())
        };
        let (mut all_kept, is_mysql) = (true, login.engine == Engine::Mysql);
        for stake in stakes {
            let (names, stake) = match stake.clone() {
                Stake::Server => {
                    (on_server().map(|it| it.name.clone().into()).collect(), Stake::Server)
                }
                Stake::Database(Some(name)) => (vec![name_of(&name)], Stake::Server),
                Stake::Schema(name) if is_mysql => (vec![name_of(&name)], Stake::Server),
                Stake::Table { schema: Some(database), name, column } if is_mysql => {
                    (vec![name_of(&database)], Stake::Table { schema: None, name, column })
                }
                stake => (vec![name_of(&login.database)], stake),
            };
            all_kept &= !names.is_empty();
            for name in names {
                let rows =
                    is_kept(&name).then(|| timeline.rows_at_stake((top, &name), &stake, session));
                let rows = rows.transpose()?.flatten();
                all_kept &= rows.is_some();
                lost.extend(rows.into_iter().flatten());
            }
        }
        facts.kept = all_kept;
        match all_kept {
            true if !lost.is_empty() => facts.loss = lost.into_iter().collect(),
            _ if all_kept || is_own => effect.verb = Verb::Push,
            _ => {}
        }
        Ok(())
    }
}
