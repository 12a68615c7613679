//! Redis. The keys with one prefix count as a table, and each key as a row: its name, the time at
//! which it expires, a digest of its value, and the server's own dump of that.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use assize_record::Hash;
use base64::prelude::{BASE64_STANDARD as BASE64, Engine as _};
use redis::{Connection, ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo, cmd, pipe};

use super::image::{Image, Table};
use super::rows::{self, Writer};
use super::{Client, Fault, Rewrite, Rewritten, Server, Work, part};
use crate::system;

const BATCH: usize = 500;
/// The keys in one transaction. The server's time to watch them grows with the square of their number.
const WATCHED: usize = 2000;
const PATIENCE: Duration = Duration::from_secs(60);
/// How often it is read, while it changes meanwhile.
const TRIES: usize = 2;
/// The table of the keys that have no prefix.
const PLAIN: &str = "keys";

pub(super) struct Redis {
    connection: Connection,
    /// Redis 7 says when a key expires. Before that, only in how long.
    has_expiry_times: bool,
}

impl From<redis::RedisError> for Fault {
    fn from(error: redis::RedisError) -> Self {
        Self::Said(error.to_string())
    }
}

fn table_of(key: &[u8]) -> String {
    let prefix = key.split(|byte| *byte == b':').next().filter(|it| it.len() < key.len());
    let is_word = |it: &&str| {
        (1..=32).contains(&it.len())
            && it.bytes().all(|it| it.is_ascii_alphabetic() || b"-_.".contains(&it))
    };
    part(prefix.and_then(|it| str::from_utf8(it).ok()).filter(is_word).unwrap_or(PLAIN))
}

fn now_ms() -> i64 {
    system::nanos(SystemTime::now()) / 1_000_000
}

/// The first bytes of the dumps of a large set and a large hash, which list their members in any order.
const SET: u8 = 2;
const HASH: u8 = 4;

struct Value {
    /// 0 if it does not expire.
    expiry: i64,
    digest: String,
    dump: Vec<u8>,
}

/// A key's value as it was read, and as it shall be.
type Change = [Option<Value>; 2];

fn decode(row: &[u8]) -> Option<(Vec<u8>, Value)> {
    let mut fields = str::from_utf8(row).ok()?.split('\t');
    let (key, expiry) = (BASE64.decode(fields.next()?).ok()?, fields.next()?.parse().ok()?);
    Some((
        key,
        Value { expiry, digest: fields.next()?.into(), dump: BASE64.decode(fields.next()?).ok()? },
    ))
}

impl Redis {
    pub fn connect(Server { login, .. }: &Server) -> Result<Self, Fault> {
        let address = (login.socket()).map_or_else(
            || ConnectionAddr::Tcp(login.host.clone(), login.port),
            ConnectionAddr::Unix,
        );
        let mut account = RedisConnectionInfo::default();
        if !login.user.is_empty() {
            account = account.set_username(&login.user);
        }
        if !login.password.is_empty() {
            account = account.set_password(&login.password);
        }
        let client =
            redis::Client::open(address.into_connection_info()?.set_redis_settings(account))?;
        let mut connection = client.get_connection_with_timeout(PATIENCE)?;
        connection.set_read_timeout(Some(PATIENCE))?;
        let has_expiry_times = cmd("PEXPIRETIME").arg("").query::<i64>(&mut connection).is_ok();
        Ok(Self { connection, has_expiry_times })
    }

    fn info(&mut self) -> Result<BTreeMap<String, String>, Fault> {
        let text: String = cmd("INFO").query(&mut self.connection)?;
        let pairs = text.lines().filter_map(|line| line.split_once(':'));
        Ok(pairs.map(|(name, value)| (name.into(), value.into())).collect())
    }

    /// The value of each of `keys` that is there.
    fn values(&mut self, keys: &[Vec<u8>]) -> Result<Vec<Option<Value>>, Fault> {
        let (mut ask, is_exact) = (pipe(), self.has_expiry_times);
        for key in keys {
            ask.cmd(if is_exact { "PEXPIRETIME" } else { "PTTL" }).arg(key).cmd("DUMP").arg(key);
        }
        let (now, answers) =
            (now_ms(), ask.query::<Vec<(i64, Option<Vec<u8>>)>>(&mut self.connection)?);
        let expiry = |time: i64| match time {
            ..0 => 0,
            _ if is_exact => time,
            // To the second, so that two readings agree.
            _ => (now + time) / 1000 * 1000 + 1000,
        };
        let value = |(key, (time, dump)): (&Vec<u8>, (i64, Option<Vec<u8>>))| {
            let Some(dump) = dump else { return Ok(None) };
            let mut members: Vec<Vec<Vec<u8>>> = match dump.first() {
                Some(&SET) => vec![cmd("SMEMBERS").arg(key).query(&mut self.connection)?],
                Some(&HASH) => {
                    let pairs: Vec<Vec<u8>> =
                        cmd("HGETALL").arg(key).query(&mut self.connection)?;
                    pairs.chunks(2).map(Vec::from).collect()
                }
                _ => Vec::new(),
            };
            members.iter_mut().filter(|_| dump.first() == Some(&SET)).for_each(|it| it.sort());
            members.sort();
            let digest = match members.is_empty() {
                true => Hash::of(&dump),
                false => Hash::of(
                    members.iter().flatten().flat_map(|it| Hash::of(it).0).collect::<Vec<_>>(),
                ),
            };
            Ok(Some(Value { expiry: expiry(time), digest: digest.short(), dump }))
        };
        keys.iter().zip(answers).map(value).collect()
    }

    /// Fails if one of `keys` is no longer as it was read.
    fn check(&mut self, keys: &[Vec<u8>], changes: &[Change]) -> Result<(), Fault> {
        for ((key, [read, _]), present) in keys.iter().zip(changes).zip(self.values(keys)?) {
            let read = read.as_ref();
            let read = read.filter(|it| present.is_some() || !(1..=now_ms()).contains(&it.expiry));
            if read.map(|it| &it.digest) != present.as_ref().map(|it| &it.digest) {
                return Err(Fault::Changed(table_of(key)));
            }
        }
        Ok(())
    }

    /// Writes all of `changes` or none.
    fn replace(&mut self, keys: &[Vec<u8>], changes: &[Change]) -> Result<(), Fault> {
        cmd("WATCH").arg(keys).exec(&mut self.connection)?;
        self.check(keys, changes)?;
        let mut all = pipe();
        all.atomic();
        for (key, [_, target]) in keys.iter().zip(changes) {
            match target {
                None => all.cmd("DEL").arg(key),
                Some(Value { expiry, dump, .. }) => {
                    all.cmd("RESTORE").arg(key).arg(expiry).arg(dump).arg(&["REPLACE", "ABSTTL"])
                }
            };
        }
        let done: Option<Vec<redis::Value>> = all.query(&mut self.connection)?;
        done.map(drop).ok_or_else(|| Fault::Changed(PLAIN.into()))
    }

    fn read_once(&mut self, earlier: &Image, work: Work<'_>) -> Result<Image, Fault> {
        let (mut tables, mut cursor) = (BTreeMap::<String, BTreeSet<Vec<u8>>>::new(), 0);
        loop {
            let mut scan = cmd("SCAN");
            scan.arg(cursor).arg("COUNT").arg(4 * BATCH);
            let (next, keys): (u64, Vec<Vec<u8>>) = scan.query(&mut self.connection)?;
            for key in keys {
                tables.entry(table_of(&key)).or_default().insert(key);
            }
            match next {
                0 => break,
                _ if system::is_past(work.deadline) => return Err(Fault::OutOfTime),
                _ => cursor = next,
            }
        }
        let mut image = Image::default();
        for (name, keys) in tables {
            let (mut rows, mut table) = (Writer::new(work), Table::default());
            for keys in Vec::from_iter(keys).chunks(BATCH) {
                for (key, value) in keys.iter().zip(self.values(keys)?) {
                    let Some(Value { expiry, digest, dump }) = value else { continue };
                    let identity = format!("{}\t{expiry}\t{digest}", BASE64.encode(key));
                    let row = format!("{identity}\t{}", BASE64.encode(dump));
                    rows.add_as(row.as_bytes(), identity.as_bytes())?;
                }
            }
            rows.finish(&mut table, earlier.tables.get(&name))?;
            image.tables.insert(name, table);
        }
        Ok(image)
    }
}

impl Client for Redis {
    fn mark(&mut self) -> Result<Option<String>, Fault> {
        let mut info = self.info()?;
        if info.get("cluster_enabled").is_some_and(|it| it == "1") {
            return Err(Fault::Said("it is part of a cluster".into()));
        }
        if info.get("role").is_some_and(|it| it != "master") {
            return Err(Fault::Said("it is a replica of another server".into()));
        }
        // The count of changes starts anew at each save.
        let counted = ["run_id", "rdb_changes_since_last_save", "rdb_last_save_time", "rdb_saves"];
        info.retain(|name, _| counted.contains(&name.as_str()) || name.starts_with("db"));
        info.values_mut().for_each(|it| it.truncate(it.find(",avg_ttl").unwrap_or(it.len())));
        Ok(Some(format!("{info:?}")))
    }

    fn databases(&mut self) -> Result<Vec<(String, u64)>, Fault> {
        let info = self.info()?;
        let counts = Vec::from_iter(info.iter().filter_map(|(name, value)| {
            let count: u64 = value.strip_prefix("keys=")?.split(',').next()?.parse().ok()?;
            Some((name.strip_prefix("db")?.to_owned(), count))
        }));
        let memory =
            info.get("used_memory_dataset").and_then(|it| it.parse().ok()).unwrap_or(0_u64);
        let each = memory.div_ceil(counts.iter().map(|(_, count)| count).sum::<u64>().max(1));
        Ok(counts.into_iter().map(|(name, count)| (name, count * each)).collect())
    }

    fn read(&mut self, database: &str, earlier: &Image, work: Work<'_>) -> Result<Image, Fault> {
        cmd("SELECT").arg(database).exec(&mut self.connection)?;
        let mut image = Image::default();
        for _ in 0..TRIES {
            let mark = self.mark()?;
            image = self.read_once(earlier, work)?;
            if self.mark()? == mark {
                break;
            }
        }
        Ok(image)
    }

    fn write(&mut self, rewrite: Rewrite<'_>, work: Work<'_>) -> Result<Rewritten, Fault> {
        let none = Image::default();
        let mut changes = BTreeMap::<Vec<u8>, Change>::new();
        for (_, now, target) in
            rewrite.now.unwrap_or(&none).differences(rewrite.target.unwrap_or(&none))
        {
            for (side, table) in [now, target].into_iter().enumerate() {
                rows::each::<Fault>(work.objects, table.unwrap_or(&Table::default()), |row| {
                    let (key, value) =
                        decode(row).ok_or(Fault::Said("its copy is damaged".into()))?;
                    let [now, target] = changes.entry(key).or_default();
                    *(if side == 0 { now } else { target }) = Some(value);
                    Ok(())
                })?;
            }
        }
        let state = |it: &Option<Value>| it.as_ref().map(|it| (it.expiry, it.digest.clone()));
        changes.retain(|_, [now, target]| state(now) != state(target));
        cmd("SELECT").arg(rewrite.database).exec(&mut self.connection)?;
        let (keys, changes): (Vec<_>, Vec<_>) = changes.into_iter().unzip();
        let batches = || keys.chunks(WATCHED).zip(changes.chunks(WATCHED));
        // A conflict is found before anything is written.
        batches().skip(1).try_for_each(|(keys, changes)| self.check(keys, changes))?;
        for (at, (keys, changes)) in batches().enumerate() {
            self.replace(keys, changes).map_err(|fault| match fault {
                Fault::Changed(table) if at > 0 => Fault::Said(format!(
                    "a key of {table} changed meanwhile, so only {} keys were written; try again",
                    at * WATCHED
                )),
                other => other,
            })?;
        }
        Ok(Rewritten { found: rewrite.now.cloned(), target: rewrite.target.cloned() })
    }
}
