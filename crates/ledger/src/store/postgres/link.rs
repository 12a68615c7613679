//! One connection, used as if it blocked. A runtime of its own does the I/O, so a caller may be on
//! any thread. Writes are sent without waiting for their answers, and no wait is endless.

use std::cell::{Cell as Flag, RefCell};
use std::collections::{HashMap, VecDeque};
use std::error::Error as _;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{io, iter};

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Statement};

use super::Address;
use crate::Error;
use crate::store::PATIENCE;
use crate::store::database::{Cell, Each, Param};

/// How long an answer may take. A wait for a lock ends before this.
const ANSWER: Duration = PATIENCE.saturating_add(Duration::from_secs(2));
/// How many writes may be on their way.
const POSTED: usize = 256;
/// How many queries for one row may be.
const ASKED: usize = 32;
/// How long a goodbye may take.
const GOODBYE: Duration = Duration::from_millis(200);
/// The codes by which a server says that it is starting or stopping.
const RESTARTING: [SqlState; 3] =
    [SqlState::ADMIN_SHUTDOWN, SqlState::CRASH_SHUTDOWN, SqlState::CANNOT_CONNECT_NOW];

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build()
});

type Answer<T> = Result<T, tokio_postgres::Error>;

pub(super) struct Link {
    name: String,
    client: Arc<Client>,
    statements: RefCell<HashMap<&'static str, Statement>>,
    /// Each will say whether it did what was asked.
    posted: RefCell<VecDeque<BoxFuture<'static, Answer<bool>>>>,
    allowed: Flag<Duration>,
    /// After any failure the connection is given up, which takes back its transaction.
    failed: Flag<bool>,
    /// It comes last, so that it is dropped after the client.
    _driver: Driver,
}

impl Link {
    pub fn connect(address: &Address) -> Result<Self, Error> {
        let name = address.name.clone();
        let failed = |cause: String| Error::Postgres { name: name.clone(), cause, passing: false };
        let runtime = RUNTIME.as_ref().map_err(|error| failed(error.to_string()))?;
        let (config, tls) = (address.config.clone(), address.tls.connector()?);
        let mut connecting = runtime.spawn(async move { config.connect(tls).await });
        let connected = block_on(&mut connecting, ANSWER);
        connecting.abort();
        let connected = connected.and_then(Result::ok).ok_or_else(|| silent(&name))?;
        let (client, connection) = connected.map_err(|error| explain(&name, &error))?;
        Ok(Self {
            name,
            client: Arc::new(client),
            statements: RefCell::default(),
            posted: RefCell::default(),
            allowed: Flag::new(ANSWER),
            failed: Flag::new(false),
            _driver: Driver(runtime.spawn(connection.map(drop))),
        })
    }

    pub fn is_lost(&self) -> bool {
        self.failed.get() || self.client.is_closed()
    }

    /// Lets each answer take this long, if that is more than usual.
    pub fn allow(&self, time: Duration) {
        self.allowed.set(time.max(ANSWER));
    }

    pub fn scan(
        &self,
        sql: &'static str,
        params: &[Param<'_>],
        each: Each<'_>,
    ) -> Result<(), Error> {
        let statement = self.statement(sql)?;
        self.settle()?;
        let mut rows = pin!(self.wait(self.client.query_raw(&statement, owned(params)))?);
        while let Some(row) = self.wait(rows.try_next())? {
            if !each(std::array::from_fn(|column| cell(&row, column))) {
                break;
            }
        }
        Ok(())
    }

    /// The queries share their round trips.
    pub fn scan_each(&self, sql: &'static str, seqs: &[u64], each: Each<'_>) -> Result<(), Error> {
        let (client, statement) = (&self.client, &self.statement(sql)?);
        self.settle()?;
        let ask = |&seq: &u64| async move {
            client.query_opt(statement, &[&i64::try_from(seq).unwrap_or(i64::MAX)]).await
        };
        let mut rows = pin!(stream::iter(seqs.iter().map(ask)).buffered(ASKED));
        while let Some(row) = self.wait(rows.try_next())? {
            if let Some(row) = row {
                each(std::array::from_fn(|column| cell(&row, column)));
            }
        }
        Ok(())
    }

    pub fn post_change(&self, sql: &'static str, params: &[Param<'_>]) -> Result<(), Error> {
        let (client, statement, params) =
            (self.client.clone(), self.statement(sql)?, owned(params));
        self.post(async move { Ok(client.execute_raw(&statement, params).await? == 1) })
    }

    pub fn post_batch(&self, sql: String) -> Result<(), Error> {
        let client = self.client.clone();
        self.post(async move { client.batch_execute(&sql).await.map(|()| true) })
    }

    /// Waits for the answer to all that was posted.
    pub fn settle(&self) -> Result<(), Error> {
        self.check_sound()?;
        for request in self.posted.take() {
            if !self.wait(request)? {
                self.failed.set(true);
                return Err(Error::fault("the database dropped a row as it was written"));
            }
        }
        Ok(())
    }

    fn post(
        &self,
        request: impl Future<Output = Answer<bool>> + Send + 'static,
    ) -> Result<(), Error> {
        self.check_sound()?;
        if self.posted.borrow().len() >= POSTED {
            self.settle()?;
        }
        let mut request = request.boxed();
        // The first poll sends it.
        if let Some(answer) = (&mut request).now_or_never() {
            request = std::future::ready(answer).boxed();
        }
        self.posted.borrow_mut().push_back(request);
        Ok(())
    }

    fn statement(&self, sql: &'static str) -> Result<Statement, Error> {
        if let Some(statement) = self.statements.borrow().get(sql) {
            return Ok(statement.clone());
        }
        self.settle()?;
        let statement = self.wait(self.client.prepare(sql))?;
        self.statements.borrow_mut().insert(sql, statement.clone());
        Ok(statement)
    }

    fn wait<T>(&self, request: impl Future<Output = Answer<T>>) -> Result<T, Error> {
        let answer = block_on(request, self.allowed.get()).ok_or_else(|| silent(&self.name));
        let answer = answer.and_then(|answer| answer.map_err(|error| explain(&self.name, &error)));
        answer.inspect_err(|_| self.failed.set(true))
    }

    fn check_sound(&self) -> Result<(), Error> {
        if !self.failed.get() {
            return Ok(());
        }
        let cause = "the connection failed earlier".into();
        Err(Error::Postgres { name: self.name.clone(), cause, passing: true })
    }
}

/// The task that reads and writes the socket.
struct Driver(JoinHandle<()>);

impl Drop for Driver {
    fn drop(&mut self) {
        block_on(&mut self.0, GOODBYE);
        self.0.abort();
    }
}

struct Sleeper(Thread);

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Tokio's own refuses to run inside a runtime.
fn block_on<T>(future: impl Future<Output = T>, limit: Duration) -> Option<T> {
    let mut future = pin!(tokio::task::unconstrained(future));
    let (waker, began) = (Waker::from(Arc::new(Sleeper(thread::current()))), Instant::now());
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(output);
        }
        thread::park_timeout(limit.checked_sub(began.elapsed())?);
    }
}

fn owned(params: &[Param<'_>]) -> Vec<Box<dyn ToSql + Sync + Send>> {
    let owned = |param: &Param<'_>| -> Box<dyn ToSql + Sync + Send> {
        match *param {
            Param::Int(number) => Box::new(number),
            Param::Text(text) => Box::new(text.map(|text| text.as_bytes().to_vec())),
            Param::Bytes(bytes) => Box::new(bytes.to_vec()),
        }
    };
    params.iter().map(owned).collect()
}

fn cell(row: &tokio_postgres::Row, column: usize) -> Cell<'_> {
    let cell = match row.columns().get(column).map(|column| column.type_()) {
        None => Ok(None),
        Some(&Type::INT8) => row.try_get(column).map(|int: Option<_>| int.map(Cell::signed)),
        Some(_) => row.try_get(column).map(|bytes: Option<_>| bytes.map(Cell::Bytes)),
    };
    cell.map_or(Cell::Other, |cell| cell.unwrap_or(Cell::Null))
}

fn silent(name: &str) -> Error {
    Error::Postgres { name: name.into(), cause: "it does not answer".into(), passing: false }
}

fn explain(name: &str, error: &tokio_postgres::Error) -> Error {
    let (cause, passing) = match error.as_db_error() {
        Some(said) if *said.code() == SqlState::LOCK_NOT_AVAILABLE => return Error::Busy(PATIENCE),
        Some(said) => (said.message().to_owned(), RESTARTING.contains(said.code())),
        None => {
            let causes = iter::successors(error.source(), |&cause| cause.source());
            let io = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
            // That is how a refused certificate arrives.
            let passing = io.is_some_and(|io| io.kind() != io::ErrorKind::InvalidData);
            let text = causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"));
            (text, passing || error.is_closed())
        }
    };
    Error::Postgres { name: name.into(), cause, passing }
}
