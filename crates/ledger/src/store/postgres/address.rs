//! A database's URL, as libpq reads one. No error repeats it, since it may hold a password.

use std::error::Error as _;
use std::net::IpAddr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, TargetSessionAttrs};

use super::tls::{Mode, Tls};
use crate::Error;

const SCHEMA: &str = "assize";
const PORT: u16 = 5432;
const CONNECTING: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(in crate::store) struct Address {
    pub url: String,
    /// How it is shown.
    pub name: String,
    pub(super) schema: String,
    pub(super) config: Config,
    pub(super) tls: Tls,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, Error> {
        let url = url.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err(bad("it does not start with postgres://"));
        }
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        if query.contains('@') || base.matches('@').count() > 1 {
            return Err(bad("write @ as %40, and ? as %3F, inside a name or a password"));
        }
        let (mut schema, mut tls, mut mode) = (SCHEMA.to_owned(), Tls::default(), None);
        let mut others = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
            match name {
                "schema" => schema = value,
                "sslmode" => mode = Some(Mode::named(&value).ok_or_else(|| bad(Mode::NAMES))?),
                "sslrootcert" => tls.roots = Some(value),
                "sslcert" => tls.certificate = Some(value),
                "sslkey" => tls.key = Some(value),
                _ => others.push(pair),
            }
        }
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        if !(1..64).contains(&schema.len()) || !schema.bytes().all(plain) {
            return Err(bad("a schema's name has 1 to 63 letters, digits and underscores"));
        }
        let mut config: Config = format!("{base}?{}", others.join("&")).parse().map_err(
            |error: tokio_postgres::Error| bad(&error.source().unwrap_or(&error).to_string()),
        )?;
        let name = name(&config, &schema).ok_or_else(|| bad("it names no host"))?;
        tls.mode = mode.unwrap_or(match is_local(&config) && tls.roots.is_none() {
            true => Mode::Prefer,
            false => Mode::VerifyFull,
        });
        // A standby may lag, so nothing is read from one.
        config.ssl_mode(tls.mode.demand()).target_session_attrs(TargetSessionAttrs::ReadWrite);
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECTING);
        }
        if config.get_application_name().is_none() {
            config.application_name("assize");
        }
        Ok(Self { url: url.to_owned(), name, schema, config, tls })
    }
}

fn name(config: &Config, schema: &str) -> Option<String> {
    let host = match config.get_hosts().first() {
        Some(Host::Tcp(name)) => name.clone(),
        Some(Host::Unix(folder)) => folder.display().to_string(),
        None => config.get_hostaddrs().first()?.to_string(),
    };
    let port = config.get_ports().first().unwrap_or(&PORT);
    let database = config.get_dbname().or(config.get_user()).unwrap_or_default();
    let schema = if schema == SCHEMA { String::new() } else { format!("?schema={schema}") };
    Some(format!("postgres://{host}:{port}/{database}{schema}"))
}

/// Whether every connection stays on this machine.
fn is_local(config: &Config) -> bool {
    let local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

fn bad(why: &str) -> Error {
    let form = "postgres://USER:PASSWORD@HOST:PORT/DATABASE";
    Error::Setup(format!("the database's URL cannot be used: {why}. Its form is {form}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_goes_unverified_by_default() {
        for (rest, mode) in [
            ("localhost/d", Mode::Prefer),
            ("127.0.0.1:5/d", Mode::Prefer),
            ("[::1]/d", Mode::Prefer),
            ("%2Frun%2Fpostgresql/d", Mode::Prefer),
            ("localhost/d?sslrootcert=ca.pem", Mode::VerifyFull),
            ("db.example/d", Mode::VerifyFull),
            ("localhost,db.example/d", Mode::VerifyFull),
            ("localhost/d?hostaddr=192.0.2.1", Mode::VerifyFull),
            ("db.example/d?sslmode=require&connect_timeout=3", Mode::Require),
        ] {
            let address = Address::parse(&format!("\u{feff}postgres://u:hunter2@{rest}\r\n"));
            let address = address.unwrap();
            assert_eq!(address.tls.mode, mode, "{rest}");
            assert!(!address.name.contains("hunter2"));
        }
    }

    #[test]
    fn a_bad_url_is_refused_without_its_password() {
        for url in [
            "mysql://u:hunter2@h/d",
            "postgres://u:a@hunter2@h/d",
            "postgres://u:a?hunter2@h/d",
            "postgres://u:hunter2@h:port/d",
            "postgres://u:hunter2@/d",
            "postgres://u:hunter2@h/d?sslmode=perhaps",
            "postgres://u:hunter2@h/d?schema=a%22b",
            "postgres://u:hunter2@h/d?colour=red",
        ] {
            let error = Address::parse(url).err().unwrap().to_string();
            assert!(error.contains("URL") && !error.contains("hunter2"), "{error}");
        }
    }
}
