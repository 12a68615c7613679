//! `graph.db`. It catches up with the ledger at each use, and is made anew if it cannot be trusted.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use assize_graph::{Address, Claim, Examines, Node, Store, Tally};
use assize_ledger::Query;
use assize_record::act::{Act, Framing, Reasoning, Recheck};
use assize_record::error::{Error, Result};
use assize_record::{Ground, Hash};
use rusqlite::{Connection, Params};

use crate::journal::{Filed, Journal};
use crate::machine::remove_if_present;

/// Raise it whenever the tables, or the rules of standing, change.
const FORMAT: u32 = 3;
const SCHEMA: &str = "
CREATE TABLE acts (seq INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, node TEXT NOT NULL,
    digest BLOB NOT NULL, authority INTEGER, unscored INTEGER, fell INTEGER) STRICT;
CREATE INDEX by_authority ON acts (authority) WHERE authority > 0;
CREATE INDEX by_unscored ON acts (unscored) WHERE unscored;
CREATE INDEX by_fell ON acts (fell) WHERE fell IS NOT NULL;
CREATE TABLE reliances (act INTEGER, claim INTEGER, seq INTEGER, PRIMARY KEY (act, claim, seq))
    STRICT, WITHOUT ROWID;
CREATE TABLE examiners (act INTEGER, seq INTEGER, PRIMARY KEY (act, seq)) STRICT, WITHOUT ROWID;
CREATE TABLE conditions (key TEXT, seq INTEGER, PRIMARY KEY (key, seq)) STRICT, WITHOUT ROWID;
CREATE TABLE words (word TEXT, seq INTEGER, PRIMARY KEY (word, seq)) STRICT, WITHOUT ROWID;
CREATE TABLE vectors (seq INTEGER PRIMARY KEY, encoder TEXT NOT NULL, vector BLOB NOT NULL) STRICT;
CREATE TABLE projects (project TEXT NOT NULL, seq INTEGER PRIMARY KEY) STRICT;
CREATE TABLE files (path TEXT, seq INTEGER, PRIMARY KEY (path, seq)) STRICT, WITHOUT ROWID;
CREATE INDEX files_by_act ON files (seq);
CREATE TABLE checks (seq INTEGER PRIMARY KEY, stamps BLOB NOT NULL) STRICT;
CREATE TABLE rechecks (seq INTEGER PRIMARY KEY, id BLOB NOT NULL) STRICT;
CREATE TABLE forecasts (id BLOB PRIMARY KEY, agent TEXT NOT NULL, confidence REAL NOT NULL,
    came_true INTEGER) STRICT, WITHOUT ROWID;
";
/// How many entries of the ledger are gone through in one transaction.
const STRIDE: u64 = 4096;
/// Under how many of its words an act is found.
pub const INDEXED_WORDS: usize = 24;
/// How long to wait for another process, which may be rebuilding it.
const PATIENCE: Duration = Duration::from_secs(300);

/// The index, up to date, and this process's alone while it lives.
pub struct GraphIndex {
    db: Connection,
}

impl Journal<'_> {
    /// Makes the graph's index anew from the ledger.
    pub fn rebuild_graph(self) -> Result<()> {
        let (_lock, file) = self.lock_graph()?;
        GraphIndex::anew(&file, self).map(drop)
    }

    /// The sealed act behind a node.
    pub fn act_of(self, node: &Node) -> Result<Filed<Act>> {
        self.get(node.id)?.ok_or_else(|| damaged("it is not of this ledger"))
    }

    /// Reads the graph. `read` must not write to the ledger, or come here again.
    pub fn with_graph<T>(self, read: impl Fn(&GraphIndex) -> Result<T>) -> Result<T> {
        let (_lock, file) = self.lock_graph()?;
        match GraphIndex::open(&file, self).and_then(|index| read(&index)) {
            Err(Error::Index(_)) => read(&GraphIndex::anew(&file, self)?),
            result => result,
        }
    }

    /// SQLite's own locks would not do, since a damaged file is replaced.
    fn lock_graph(self) -> Result<(File, std::path::PathBuf)> {
        let (folder, began) = (self.machine.folder("graph")?, Instant::now());
        let path = folder.join("lock");
        let lock = File::create(&path).map_err(Error::io(&path))?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok((lock, folder.join("graph.db"))),
                Err(TryLockError::WouldBlock) if began.elapsed() < PATIENCE => {
                    std::thread::sleep(Duration::from_millis(5));
                }
                Err(error) => return Err(Error::io(&path)(error.into())),
            }
        }
    }
}

impl GraphIndex {
    fn anew(file: &Path, journal: Journal<'_>) -> Result<Self> {
        remove_if_present(&file.with_extension("db-journal"))?;
        remove_if_present(file)?;
        Self::open(file, journal)
    }

    fn open(file: &Path, journal: Journal<'_>) -> Result<Self> {
        let db = Connection::open(file).map_err(damaged)?;
        match db.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(damaged)? {
            0 => db
                .execute_batch(&format!("BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT}; END"))
                .map_err(damaged)?,
            FORMAT => {}
            _ => return Err(damaged("it has another format")),
        }
        let mut index = Self { db };
        index.catch_up(journal)?;
        Ok(index)
    }

    fn catch_up(&mut self, journal: Journal<'_>) -> Result<()> {
        let last = self.nodes("ORDER BY seq DESC LIMIT 1", [])?.pop();
        if let Some(last) = &last
            && journal.reader.at(last.seq)?.is_none_or(|sealed| sealed.id != last.id)
        {
            return Err(damaged("it is not of this ledger"));
        }
        // Asked first, so that the acts which these are about are all taken in below.
        let rechecked = journal.last::<Recheck>(None)?.map_or(0, |it| it.seq);
        let newest = journal.last::<Act>(None)?.map_or(0, |act| act.seq);
        for after in (last.map_or(0, |last| last.seq)..newest).step_by(STRIDE as usize) {
            let before = Some(newest.min(after + STRIDE) + 1);
            let acts = journal.find(Query { after: Some(after), before, ..Query::default() })?;
            self.run("BEGIN", [])?;
            acts.iter().rev().try_for_each(|act| self.add(act))?;
            self.run("END", [])?;
        }
        self.take_rechecks(journal, rechecked)
    }

    /// Staleness changes no attack, so it does not matter how these lie among the acts.
    fn take_rechecks(&mut self, journal: Journal<'_>, newest: u64) -> Result<()> {
        let last = self.rows::<(u64, [u8; 32])>("SELECT seq, id FROM rechecks", [])?.pop();
        if let Some((seq, id)) = last
            && journal.reader.at(seq)?.is_none_or(|sealed| sealed.id.0 != id)
        {
            return Err(damaged("it is not of this ledger"));
        }
        let after = last.map_or(0, |(seq, _)| seq);
        if after >= newest {
            return Ok(());
        }
        let query = Query { after: Some(after), before: Some(newest + 1), ..Query::default() };
        self.run("BEGIN", [])?;
        for Filed { id, seq, body, .. } in journal.find::<Recheck>(query)?.iter().rev() {
            // Its act may be withheld in another node's home.
            let Some((act, Some(name))) = Ground::parse(&body.claim) else { continue };
            if let Some(node) = self.nodes("WHERE id = ?", [act.0])?.pop()
                && let Some((claim, _)) = node.claim(name)
            {
                assize_graph::set_stale(self, claim, body.stale.then_some(*seq))?;
            }
            self.run("DELETE FROM rechecks", [])?;
            self.run("INSERT INTO rechecks VALUES (?, ?)", (seq, id.0))?;
        }
        self.run("END", [])
    }

    fn add(&mut self, Filed { id, seq, time, body }: &Filed<Act>) -> Result<()> {
        let Reasoning { framing, completion, .. } = &body.reasoning;
        let asked = &framing.logic.sub_questions;
        let claims = asked.iter().map(|asked| Claim {
            name: asked.id.clone(),
            holds: completion.finding(&asked.id).and_then(|finding| finding.holds),
            tally: Tally::default(),
        });
        let mut examines = Vec::new();
        for examination in &completion.examinations {
            let by = asked.iter().position(|asked| asked.id == examination.finding);
            let by = by.ok_or_else(|| damaged("an examination names no finding of its act"))?;
            let claim = self.address(&examination.claim)?;
            self.run("INSERT OR IGNORE INTO examiners VALUES (?, ?)", (claim.act, seq))?;
            examines.push(Examines { by, claim, bearing: examination.basis.bearing() });
        }
        let relies_on = completion.relies_on.iter().map(|claim| self.address(claim));
        let relies_on = relies_on.collect::<Result<std::collections::BTreeSet<_>>>()?;
        for asked in asked {
            let key = assize_graph::condition(&asked.standard.operand);
            self.run("INSERT OR IGNORE INTO conditions VALUES (?, ?)", (key, seq))?;
        }
        for word in assize_graph::words(&topic(framing), INDEXED_WORDS) {
            self.run("INSERT INTO words VALUES (?, ?)", (word, seq))?;
        }
        for cited in body.reasoning.all_quoted().filter(|it| it.is_file()) {
            self.run("INSERT OR IGNORE INTO files VALUES (?, ?)", (&cited.source, seq))?;
        }
        let project = body.served_in().unwrap_or_default();
        self.run("INSERT INTO projects VALUES (?, ?)", (project, seq))?;
        let node = Node {
            seq: *seq,
            id: *id,
            agent: body.agent.clone(),
            time: *time,
            confidence: completion.outcome.confidence.get(),
            rollup: framing.logic.rollup,
            claims: claims.collect(),
            examines,
            relies_on: relies_on.into_iter().collect(),
            unsound: 0,
            built_on: 0,
        };
        assize_graph::add(self, node)
    }

    fn address(&self, claim: &str) -> Result<Address> {
        let unknown = || damaged("an act cites a claim that is not before it");
        let Some((act, Some(name))) = Ground::parse(claim) else { return Err(unknown()) };
        Ok(self.act(act)?.claim(name).ok_or_else(unknown)?.0)
    }

    /// An act that the ledger had before the index was opened.
    pub fn act(&self, id: Hash) -> Result<Node> {
        self.nodes("WHERE id = ?", [id.0])?.pop().ok_or_else(|| damaged("an act is missing"))
    }

    /// The acts that an SQL clause selects.
    pub fn nodes(&self, clause: &str, params: impl Params) -> Result<Vec<Node>> {
        let read = |(json, digest): (String, [u8; 32])| {
            let node = serde_json::from_str(&json).ok().filter(|_| Hash::of(&json).0 == digest);
            node.ok_or_else(|| damaged("a row is damaged"))
        };
        let sql = format!("SELECT node, digest FROM acts {clause}");
        self.rows(&sql, params)?.into_iter().map(read).collect()
    }

    /// The rows that a query gives.
    pub fn rows<T>(&self, sql: &str, params: impl Params) -> Result<Vec<T>>
    where
        T: for<'a> TryFrom<&'a rusqlite::Row<'a>, Error = rusqlite::Error>,
    {
        let mut query = self.db.prepare_cached(sql).map_err(damaged)?;
        query.query_map(params, |row| row.try_into()).and_then(Iterator::collect).map_err(damaged)
    }

    /// Runs a statement.
    pub fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.db.prepare_cached(sql).and_then(|mut it| it.execute(params)).map(drop).map_err(damaged)
    }
}

impl Store for GraphIndex {
    type Error = Error;

    fn node(&self, seq: u64) -> Result<Node> {
        self.nodes("WHERE seq = ?", [seq])?.pop().ok_or_else(|| damaged("an act is missing"))
    }

    fn reliers(&self, Address { act, claim }: Address) -> Result<Vec<u64>> {
        let sql = "SELECT seq FROM reliances WHERE act = ? AND claim = ?";
        Ok(self.rows(sql, (act, claim))?.into_iter().map(|(seq,)| seq).collect())
    }

    fn insert(&mut self, node: &Node) -> Result<()> {
        for Address { act, claim } in &node.relies_on {
            self.run("INSERT INTO reliances VALUES (?, ?, ?)", (act, claim, node.seq))?;
        }
        self.update(node)
    }

    fn update(&mut self, node: &Node) -> Result<()> {
        let json = serde_json::to_string(node)?;
        let authority = if node.stands() { node.built_on } else { 0 };
        // Any change to an examined act may change the scores that hang on it.
        let unscored = node.claims.iter().any(|claim| claim.tally.examined);
        let fallen = node.claims.iter().filter(|claim| !claim.stands());
        let fell = fallen.filter_map(Claim::down_since).max();
        let row = (node.seq, node.id.0, &json, Hash::of(&json).0, authority, unscored, fell);
        self.run("INSERT OR REPLACE INTO acts VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    }
}

/// What an act is about.
pub fn topic(framing: &Framing) -> String {
    format!("{} {}", framing.intent.statement, framing.logic.question)
}

fn damaged(fault: impl std::fmt::Display) -> Error {
    Error::Index(format!(
        "the graph's index cannot be used ({fault}); run `assize verify`, then `assize graph --rebuild`"
    ))
}
