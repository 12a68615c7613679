//! Connections that stay open between two snapshots, only to ask whether anything has been committed.
//! To log in takes a server longer than a whole call takes us.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use assize_record::lock;

use super::mysql::Session;
use super::postgres::Postgres;
use super::redis::Redis;
use super::{Client, Engine, Login, Server};

/// A server that takes longer may have been paused, and is greeted in the usual way.
const PATIENCE: Duration = Duration::from_secs(1);
const MOST: usize = 8;

/// An open connection, which gives the mark each time, or nothing once it has ended.
type Connection = Box<dyn FnMut() -> Option<String> + Send>;

/// Each login, with its connection. None where it can have no such one.
#[derive(Default)]
pub(crate) struct Marks(Mutex<Vec<(Login, Option<Connection>)>>);

impl std::fmt::Debug for Marks {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Marks").finish_non_exhaustive()
    }
}

impl Marks {
    /// The mark of `server`, if a connection to it is open.
    pub fn ask(&self, server: &Server) -> Option<String> {
        let is_its = |it: &mut (Login, Option<_>)| it.0 == server.login && it.1.is_some();
        let mut client = lock(&self.0).extract_if(.., is_its).next()?.1?;
        let (mark, client) = within_time(move || Some((client()?, client)))?;
        lock(&self.0).push((server.login.clone(), Some(client)));
        Some(mark)
    }

    /// Closes the one to `server`, whose user may need its place.
    pub fn close(&self, server: &Server) {
        let closed = lock(&self.0).extract_if(.., |it| it.0 == server.login).next();
        within_time(move || closed.map(drop));
    }

    /// Opens one, unless that has been tried. `scratch` is a private folder.
    pub fn open(&self, server: &Server, scratch: &Path) {
        if lock(&self.0).iter().any(|it| it.0 == server.login) {
            return;
        }
        let (its, scratch) = (server.clone(), PathBuf::from(scratch));
        let client = within_time(move || connect(&its, &scratch));
        let mut all = lock(&self.0);
        all.insert(0, (server.login.clone(), client));
        all.truncate(MOST);
    }
}

fn connect(server: &Server, scratch: &Path) -> Option<Connection> {
    let mut client: Box<dyn Client> = match server.login.engine {
        Engine::Postgres => Box::new(Postgres::for_marks(server)?),
        Engine::Redis => Box::new(Redis::connect(server).ok()?),
        Engine::Mysql => {
            let mut session = Session::open(server, scratch)?;
            return Some(Box::new(move || session.mark()));
        }
    };
    Some(Box::new(move || client.mark().ok()?))
}

fn within_time<T: Send + 'static>(work: impl FnOnce() -> Option<T> + Send + 'static) -> Option<T> {
    let (answer, answered) = mpsc::channel();
    std::thread::Builder::new().spawn(move || drop(answer.send(work()))).ok()?;
    answered.recv_timeout(PATIENCE).ok()?
}
