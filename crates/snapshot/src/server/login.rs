//! Where a database is, and how to get in.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use assize_record::Hash;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::{PREFIX, part};

/// A kind of server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    /// PostgreSQL.
    Postgres,
    /// MySQL or MariaDB.
    Mysql,
    /// Redis or Valkey.
    Redis,
}

/// Each engine's name, its port, the words that stand for it in a URL or an image's name, and the
/// folders in which its packages put their socket.
const ENGINES: [(&str, u16, &[&str], &[&str]); 3] = [
    (
        "postgres",
        5432,
        &["postgres", "postgresql", "pgsql", "pg", "postgis", "pgvector"],
        &["/run/postgresql", "/var/run/postgresql", "/tmp"],
    ),
    (
        "mysql",
        3306,
        &["mysql", "mysql2", "mariadb", "trilogy"],
        &["/run/mysqld", "/var/run/mysqld", "/var/lib/mysql", "/tmp"],
    ),
    ("redis", 6379, &["redis", "valkey"], &["/run/redis", "/var/run/redis"]),
];

impl Engine {
    const ALL: [Self; 3] = [Self::Postgres, Self::Mysql, Self::Redis];

    fn row(self) -> (&'static str, u16, &'static [&'static str], &'static [&'static str]) {
        let [postgres, mysql, redis] = ENGINES;
        match self {
            Self::Postgres => postgres,
            Self::Mysql => mysql,
            Self::Redis => redis,
        }
    }

    /// The one that a URL's scheme, a driver or a container's image is named for.
    pub fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.row().2.contains(&word.to_lowercase().as_str()))
    }

    /// Its usual port.
    pub fn port(self) -> u16 {
        self.row().1
    }

    /// The sockets at which a server on `port` answers, as its packages set it up.
    pub fn sockets(self, port: u16) -> Vec<PathBuf> {
        let names = match self {
            Self::Postgres => vec![format!(".s.PGSQL.{port}")],
            _ if port != self.port() => Vec::new(),
            Self::Mysql => vec!["mysqld.sock".into(), "mysql.sock".into()],
            Self::Redis => vec!["redis-server.sock".into(), "redis.sock".into()],
        };
        let folders = self.row().3.iter().map(Path::new);
        folders.flat_map(|folder| names.iter().map(move |name| folder.join(name))).collect()
    }
}

/// One database on one server. It prints as its name, with no password.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Login {
    /// The kind of server.
    pub engine: Engine,
    /// A name, an address, or the path of a socket. For PostgreSQL that may be the socket's folder.
    pub host: String,
    /// The port.
    pub port: u16,
    /// May be empty.
    pub user: String,
    /// May be empty.
    pub password: String,
    /// For Redis, its number.
    pub database: String,
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}

impl Login {
    /// Reads a URL, also as JDBC or SQLAlchemy spell it, or the pairs that libpq takes. None for any other text.
    pub fn parse(url: &str) -> Option<Self> {
        if !url.contains("://") && url.split(' ').any(|it| it.starts_with("dbname=")) {
            let pairs = url
                .split_whitespace()
                .map(|it| it.replace('\'', "").replace('%', "%25").replace('&', "%26"));
            return Self::parse(&format!("postgres://?{}", Vec::from_iter(pairs).join("&")));
        }
        let (scheme, rest) = url.trim().trim_start_matches("jdbc:").split_once("://")?;
        let driver = scheme.split('+').next()?;
        let engine = Engine::named(driver).or((driver == "rediss").then_some(Engine::Redis))?;
        // People leave `/`, `?` and `@` in a password as they are.
        let has_query = |it: &str| it.split_once('?').is_some_and(|(_, query)| query.contains('='));
        let at = rest.rmatch_indices('@').map(|(at, _)| at);
        let at = at.into_iter().find(|at| !rest.get(..*at).is_some_and(has_query));
        let (account, place) =
            at.map_or(Some(("", rest)), |at| rest.get(..at).zip(rest.get(at + 1..)))?;
        let (user, password) = account.split_once(':').unwrap_or((account, ""));
        let (place, query) = place.split_once('?').unwrap_or((place, ""));
        let (address, database) = place.split_once('/').unwrap_or((place, ""));
        let (host, port) = match address.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok()?),
            None => (address, engine.port()),
        };
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let [host, user, password, database] =
            [host.trim_matches(['[', ']']), user, password, database].map(decode);
        let mut login = Self { engine, host, port, user, password, database };
        for (name, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
            match name {
                "host" | "hostaddr" | "socket" | "unix_socket" | "socketPath" => {
                    login.host = decode(value)
                }
                "port" => login.port = value.parse().ok()?,
                "user" => login.user = decode(value),
                "password" => login.password = decode(value),
                "dbname" | "db" => login.database = decode(value),
                _ => {}
            }
        }
        Some(login)
    }

    /// The same with what a client would assume for each part that is missing, as the system's `user`.
    pub fn completed(mut self, user: &str) -> Self {
        let or = |part: &mut String, default: &str| {
            if part.is_empty() {
                *part = default.into();
            }
        };
        match self.engine {
            Engine::Postgres => {
                let socket = self.engine.sockets(self.port).into_iter().find(|it| it.exists());
                or(&mut self.host, socket.as_deref().and_then(Path::to_str).unwrap_or_default());
                or(&mut self.user, user);
                or(&mut self.database, &self.user);
            }
            Engine::Mysql => or(&mut self.user, user),
            Engine::Redis => or(&mut self.database, "0"),
        }
        or(&mut self.host, "localhost");
        self
    }

    /// The socket at which it answers, if it has no address.
    pub fn socket(&self) -> Option<PathBuf> {
        let path = Some(Path::new(&self.host)).filter(|it| it.is_absolute())?;
        let name = format!(".s.PGSQL.{}", self.port);
        let is_folder = self.engine == Engine::Postgres && !path.ends_with(&name);
        Some(if is_folder { path.join(name) } else { path.into() })
    }

    /// Whether its address is one of this machine. A tunnel may still lead further.
    pub fn is_local(&self) -> bool {
        let is_own = |ip: IpAddr| ip.to_canonical().is_loopback() || ip.is_unspecified();
        self.socket().is_some() || self.host == "localhost" || self.host.parse().is_ok_and(is_own)
    }

    /// The name of its server, such as `db:postgres` or `db:postgres@5433`.
    pub fn server(&self) -> String {
        let (engine, usual, ..) = self.engine.row();
        let place = match self.socket().filter(|it| !self.engine.sockets(self.port).contains(it)) {
            Some(socket) => {
                format!("@{:.6}", Hash::of(socket.as_os_str().as_encoded_bytes()).short())
            }
            None if !self.is_local() => format!("@{}:{}", part(&self.host), self.port),
            None if self.port != usual => format!("@{}", self.port),
            None => String::new(),
        };
        format!("{PREFIX}{engine}{place}")
    }

    /// The name of its database, such as `db:postgres/shop`, or with none that of its server.
    pub fn name(&self) -> String {
        match self.database.as_str() {
            "" => self.server(),
            database => format!("{}/{}", self.server(), part(database)),
        }
    }
}

#[test]
fn urls_are_read_as_people_write_them() {
    let read = |url: &str| Login::parse(url).map(|it| (it.completed("ada").name(), url.to_owned()));
    for (url, name) in [
        ("postgresql+psycopg://app:pw@localhost/shop?sslmode=disable", "db:postgres/shop"),
        ("postgres://app:p@ss/w?rd@127.0.0.1:5433/shop", "db:postgres@5433/shop"),
        ("postgres://[::1]/a%2Fb", "db:postgres/a%2Fb"),
        ("postgres://localhost/shop?host=prod.example", "db:postgres@prod.example:5432/shop"),
        ("jdbc:mariadb://localhost:3306/shop?user=a&password=b@c", "db:mysql/shop"),
        ("host=localhost port=5433 dbname=shop password=a@b", "db:postgres@5433/shop"),
        ("redis://:pw@localhost:6380", "db:redis@6380/0"),
    ] {
        assert_eq!(read(url), Some((name.into(), url.into())));
    }
    assert_eq!(Login::parse("postgres://a:p@ss/w?rd@h/d").unwrap().password, "p@ss/w?rd");
    assert!(read("https://a:b@localhost/c").is_none() && read("redis://h:port").is_none());
}
