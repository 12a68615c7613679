//! A process's connections to one database. It opens another only when all are in use, so a process
//! with one thread has one.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::database::{Database, Each, Location, Param, Rows};
use super::locked;
use crate::Error;

/// How many queries may be under way at once. Transactions come on top.
const READERS: usize = 8;
/// How long to wait for a server that is restarting, and between tries.
const RESTART: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Pool {
    pub location: Location,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    idle: VecDeque<Box<dyn Database>>,
    reading: usize,
    waiting: usize,
}

/// Readers and writers use opposite ends of the pool, so that the writer's cache stays warm.
#[derive(Clone, Copy)]
pub(super) enum Use {
    Read,
    Write,
}

impl Pool {
    pub fn open(location: Location) -> Result<Self, Error> {
        let state = State { idle: [location.open()?].into(), ..State::default() };
        Ok(Self { location, state: Mutex::new(state), freed: Condvar::new() })
    }

    /// A connection on which `start` has run. If an old one proves to be lost, it runs once more.
    pub fn take(
        &self,
        purpose: Use,
        mut start: impl FnMut(&dyn Database) -> Result<(), Error>,
    ) -> Result<Box<dyn Database>, Error> {
        let idle = match purpose {
            Use::Read => locked(&self.state).idle.pop_front(),
            Use::Write => locked(&self.state).idle.pop_back(),
        };
        if let Some(db) = idle {
            match start(&*db) {
                Ok(()) => return Ok(db),
                Err(error) if error.is_lasting() || !db.is_lost() => {
                    self.put(purpose, db);
                    return Err(error);
                }
                // What ended this one has ended the others.
                Err(_) => drop(std::mem::take(&mut locked(&self.state).idle)),
            }
        }
        let db = self.connect()?;
        start(&*db)?;
        Ok(db)
    }

    /// Takes a connection back, and ends its transaction.
    pub fn put(&self, purpose: Use, db: Box<dyn Database>) {
        if !db.is_lost() && db.rollback().is_ok() {
            match purpose {
                Use::Read => locked(&self.state).idle.push_front(db),
                Use::Write => locked(&self.state).idle.push_back(db),
            }
        }
    }

    /// Runs `work` on a connection on which `start` has run.
    pub fn with<T>(
        &self,
        start: impl FnMut(&dyn Database) -> Result<(), Error>,
        work: impl FnOnce(&dyn Database) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let db = self.take(Use::Read, start)?;
        let done = work(&*db);
        self.put(Use::Read, db);
        done
    }

    fn ask(
        &self,
        each: Each<'_>,
        query: impl Fn(&dyn Database, Each<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let _reading = self.enter();
        let (mut begun, mut outcome) = (false, Ok(()));
        let start = |db: &dyn Database| {
            let done = query(db, &mut |row| {
                begun = true;
                each(row)
            });
            // A query that has handed out rows must not run again.
            if begun {
                outcome = done;
                return Ok(());
            }
            done
        };
        self.with(start, |_| Ok(()))?;
        outcome
    }

    fn connect(&self) -> Result<Box<dyn Database>, Error> {
        let began = Instant::now();
        loop {
            match self.location.open() {
                Err(Error::Postgres { passing: true, .. }) if began.elapsed() < RESTART => {
                    thread::sleep(PAUSE);
                }
                done => return done,
            }
        }
    }

    fn enter(&self) -> Reading<'_> {
        let mut state = locked(&self.state);
        state.waiting += 1;
        let full = |state: &mut State| state.reading >= READERS;
        state = self.freed.wait_while(state, full).unwrap_or_else(PoisonError::into_inner);
        state.waiting -= 1;
        state.reading += 1;
        Reading(self)
    }
}

/// One of the places for queries.
struct Reading<'a>(&'a Pool);

impl Drop for Reading<'_> {
    fn drop(&mut self) {
        let mut state = locked(&self.0.state);
        state.reading -= 1;
        if state.waiting > 0 {
            self.0.freed.notify_one();
        }
    }
}

impl Rows for Pool {
    fn scan(&self, sql: &'static str, params: &[Param<'_>], each: Each<'_>) -> Result<(), Error> {
        self.ask(each, |db, each| db.scan(sql, params, each))
    }

    fn scan_each(&self, sql: &'static str, seqs: &[u64], each: Each<'_>) -> Result<(), Error> {
        self.ask(each, |db, each| db.scan_each(sql, seqs, each))
    }
}
