//! Finds the logins of a project's databases: in its `.env` files, the agent's variables and its
//! compose file.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use assize_effects::Format;
use assize_snapshot::{Engine, Login};
use assize_workspace::Site;
use serde_json::Value;

use super::listener::{engine_at, engine_of_image};

type Variables = BTreeMap<String, String>;

/// Each is read with the values of those before it.
const ENV_FILES: &[&str] = &[
    ".env",
    ".env.local",
    ".env.dev",
    ".env.development",
    ".env.development.local",
    ".env.test",
    ".envrc",
];
const COMPOSE_FILES: &[&str] = &[
    "compose.yaml",
    "compose.yml",
    "docker-compose.yml",
    "docker-compose.yaml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.dev.yml",
];
/// Folders with a project in each of theirs.
const COLLECTIONS: &[&str] = &["apps", "packages", "services"];
/// The most folders that are searched.
const FOLDERS: usize = 64;
const LARGEST_FILE: u64 = 256 << 10;
/// How far one variable is followed to another.
const DEPTH: usize = 4;

/// What the names of one server's settings begin with, and its engine if they tell that.
const GROUPS: &[(&str, Option<Engine>)] = &[
    ("DB_", None),
    ("DATABASE_", None),
    ("PG", Some(Engine::Postgres)),
    ("POSTGRES_", Some(Engine::Postgres)),
    ("MYSQL_", Some(Engine::Mysql)),
    ("MARIADB_", Some(Engine::Mysql)),
    ("REDIS_", Some(Engine::Redis)),
];

/// Each login, with where it stands.
pub(super) fn logins(site: &Site, env: &Variables) -> Vec<(Login, String)> {
    let Some(top) = site.workspace.as_deref() else { return Vec::new() };
    let mut found =
        Vec::from_iter(among(env).into_iter().map(|(login, name)| (login, format!("${name}"))));
    for folder in folders(top, &site.cwd) {
        let mut known = Variables::new();
        let source = |name: &str| assize_snapshot::name(Some(top), &folder.join(name));
        let present = names_in(&folder);
        let is_there = |name: &&&str| present.iter().any(|it| it == **name);
        for name in ENV_FILES.iter().filter(is_there) {
            let Some(Value::Object(own)) = read(&folder.join(name), Format::Variables) else {
                continue;
            };
            known.extend(
                own.into_iter().filter_map(|(name, value)| Some((name, value.as_str()?.into()))),
            );
            let filled =
                known.iter().map(|(name, it)| (name.clone(), fill(it, [&known, env], DEPTH)));
            found.extend(
                among(&filled.collect()).into_iter().map(|(login, _)| (login, source(name))),
            );
        }
        for name in COMPOSE_FILES.iter().filter(is_there) {
            let document = read(&folder.join(name), Format::Yaml).unwrap_or_default();
            let services =
                document.get("services").and_then(Value::as_object).into_iter().flatten();
            found.extend(
                services
                    .filter_map(|(_, it)| of_service(it, [env, &known]))
                    .map(|it| (it, source(name))),
            );
        }
    }
    let mut distinct: Vec<(Login, String)> = Vec::new();
    for (login, source) in found.into_iter().map(|(login, source)| (complete(login, env), source)) {
        distinct.extend(distinct.iter().all(|it| it.0 != login).then_some((login, source)));
    }
    distinct
}

/// `login` with what the variables and the defaults say of each part that it lacks.
pub(super) fn complete(mut login: Login, env: &Variables) -> Login {
    let variable = |name: &str| env.get(name).cloned().unwrap_or_default();
    if login.engine == Engine::Postgres && login.host.is_empty() {
        login.host = variable("PGHOST");
    }
    if login.password.is_empty() {
        login.password = variable(match login.engine {
            Engine::Postgres => "PGPASSWORD",
            Engine::Mysql => "MYSQL_PWD",
            Engine::Redis => "REDISCLI_AUTH",
        });
    }
    login.completed(&variable("USER"))
}

fn names_in(folder: &Path) -> Vec<std::ffi::OsString> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|it| it.file_name()).take(4 * FOLDERS * FOLDERS).collect()
}

/// The top, the working folder, and the folders in which a part of the project may have its settings.
fn folders(top: &Path, cwd: &Path) -> Vec<PathBuf> {
    let below = |folder: PathBuf| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let entries = entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
        let has_settings =
            |it: &PathBuf| [".env", ".env.local"].iter().any(|name| it.join(name).is_file());
        entries.map(|it| it.path()).take(FOLDERS).filter(has_settings)
    };
    let mut all = Vec::from_iter(
        COLLECTIONS.iter().map(|it| top.join(it)).chain([top.into()]).flat_map(below),
    );
    all.extend([top, cwd].map(PathBuf::from));
    all.sort();
    all.dedup();
    all
}

fn read(path: &Path, format: Format) -> Option<Value> {
    path.metadata().ok().filter(|it| it.is_file() && it.len() <= LARGEST_FILE)?;
    format.parse(&String::from_utf8_lossy(&fs::read(path).ok()?))
}

/// `text` with the value of each `${NAME}`, `${NAME:-DEFAULT}` and `$NAME` that is known.
fn fill(text: &str, sources: [&Variables; 2], depth: usize) -> String {
    let mut parts = text.split('$');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(part.len());
        let (inner, rest) =
            part.strip_prefix('{').and_then(|it| it.split_once('}')).unwrap_or(part.split_at(end));
        let (name, default) =
            inner.split_once('-').map_or((inner, None), |(name, it)| (name, Some(it)));
        let name = name.split([':', '?']).next().unwrap_or(name);
        let value = sources.iter().find_map(|it| it.get(name)).map(String::as_str).or(default);
        match value.filter(|_| depth > 0 && filled.len() < 4096) {
            Some(value) => filled.extend([&fill(value, sources, depth - 1), rest]),
            // A password may have a dollar in it.
            None => filled.extend(["$", part]),
        }
    }
    filled
}

/// The logins that some variables give, each with the name of one of those.
fn among(all: &Variables) -> Vec<(Login, String)> {
    let urls = all.iter().filter_map(|(name, value)| {
        let mut login = Login::parse(value)?;
        // As in SPRING_DATASOURCE_URL and SPRING_DATASOURCE_PASSWORD.
        let beside = |ends: &str| {
            ends.split(' ').find_map(|end| all.get(&format!("{}{end}", name.strip_suffix("URL")?)))
        };
        for (part, ends) in [(&mut login.user, "USERNAME USER"), (&mut login.password, "PASSWORD")]
        {
            part.extend(beside(ends).filter(|_| part.is_empty()).cloned());
        }
        Some((login, name.clone()))
    });
    let groups = GROUPS.iter().filter_map(|&(start, engine)| {
        let get = |ends: &str| {
            let value = ends.split(' ').find_map(|end| all.get(&format!("{start}{end}")));
            value.filter(|it| !matches!(it.as_str(), "" | "null")).cloned()
        };
        let port = get("PORT TCP_PORT").and_then(|it| it.parse().ok());
        let named = get("CONNECTION ENGINE DIALECT CLIENT TYPE DRIVER");
        let by_name = named.as_ref().map(|it| it.rsplit('.').next().and_then(Engine::named));
        let usual =
            [Engine::Postgres, Engine::Mysql].into_iter().find(|it| Some(it.port()) == port);
        let by_port = || usual.or_else(|| engine_at(port?));
        let engine = engine.or_else(|| by_name.unwrap_or_else(by_port))?;
        let (host, database) = (get("SOCKET HOST SERVER"), get("DATABASE NAME DB"));
        let is_named = if engine == Engine::Redis { host.is_some() } else { database.is_some() };
        let [host, user, password, database] =
            [host, get("USERNAME USER"), get("PASSWORD PASS PWD"), database]
                .map(Option::unwrap_or_default);
        let login =
            Login { engine, host, port: port.unwrap_or(engine.port()), user, password, database };
        is_named.then(|| (login, format!("{start}*")))
    });
    urls.chain(groups).collect()
}

/// The login of a compose file's service, if it is a database with a port on this machine.
fn of_service(service: &Value, sources: [&Variables; 2]) -> Option<Login> {
    let text = |value: &Value| value.as_str().map(|it| fill(it, sources, DEPTH));
    let engine = engine_of_image(&text(service.get("image")?)?)?;
    let published = |port: &Value| {
        let (outer, inner) = match text(port) {
            Some(short) => short
                .trim_end_matches("/tcp")
                .rsplit_once(':')
                .map(|(a, b)| (a.to_owned(), b.to_owned()))?,
            None => (text(port.get("published")?)?, text(port.get("target")?)?),
        };
        outer.rsplit(':').next()?.parse::<u16>().ok().filter(|_| inner == engine.port().to_string())
    };
    let port = service.get("ports")?.as_array()?.iter().find_map(published)?;
    let own: Variables = match service.get("environment") {
        Some(Value::Object(all)) => {
            all.iter().filter_map(|(name, it)| Some((name.clone(), text(it)?))).collect()
        }
        Some(Value::Array(all)) => all
            .iter()
            .filter_map(|it| text(it)?.split_once('=').map(|(a, b)| (a.into(), b.into())))
            .collect(),
        _ => Variables::new(),
    };
    // An `env_file` is most often the `.env` beside it.
    let shared = service.get("env_file").map(|_| sources[1]);
    let get = |names: &str| {
        names.split(' ').find_map(|it| own.get(it).or_else(|| shared?.get(it))).cloned()
    };
    let root = get("MYSQL_ROOT_PASSWORD MARIADB_ROOT_PASSWORD");
    let (user, password, database) = match engine {
        Engine::Postgres => (
            get("POSTGRES_USER").or(Some("postgres".into())),
            get("POSTGRES_PASSWORD"),
            get("POSTGRES_DB"),
        ),
        Engine::Mysql => match get("MYSQL_USER MARIADB_USER").filter(|_| root.is_none()) {
            None => (Some("root".into()), root, get("MYSQL_DATABASE MARIADB_DATABASE")),
            user => (
                user,
                get("MYSQL_PASSWORD MARIADB_PASSWORD"),
                get("MYSQL_DATABASE MARIADB_DATABASE"),
            ),
        },
        Engine::Redis => {
            let words = match service.get("command") {
                Some(Value::Array(words)) => {
                    Vec::from_iter(words.iter().filter_map(text)).join(" ")
                }
                other => other.and_then(text).unwrap_or_default(),
            };
            let given = words.split_whitespace().skip_while(|it| *it != "--requirepass").nth(1);
            (
                None,
                given.map(|it| it.trim_matches(['"', '\'']).into()).or(get("REDIS_PASSWORD")),
                None,
            )
        }
    };
    let [user, password, database] = [user, password, database].map(Option::unwrap_or_default);
    Some(Login { engine, host: "127.0.0.1".into(), port, user, password, database })
}

#[test]
fn logins_are_found_as_projects_write_them() {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().canonicalize().unwrap().join("shop");
    let laravel = "\u{feff}DB_CONNECTION=mysql\r\nDB_HOST=127.0.0.1\r\nDB_DATABASE=\"shop\" # ours\r\n\
                   DB_USERNAME=root\r\nDB_PASSWORD=a$b\r\nREDIS_HOST=localhost\r\nREDIS_PASSWORD=null\r\nPW=open\r\n";
    let compose = "services:\n  db:\n    image: docker.io/postgis/postgis:16\n    ports: ['127.0.0.1:${PORT:-5440}:5432']\n    \
                   environment:\n      - POSTGRES_PASSWORD=${PW}\n  hidden: {image: redis}\n  \
                   cache: {image: 'valkey/valkey:8', command: [--requirepass, pw], ports: [{target: 6379, published: 6390}]}\n";
    for (name, text) in [
        (".env", laravel),
        (".env.production", "DATABASE_URL=postgres://localhost/live"),
        (
            "apps/api/.env",
            "export NAME=api\nURL=postgres://app:pw@localhost/${NAME}\nDB_CONNECTION=sqlite\nDB_DATABASE=a",
        ),
        ("compose.yaml", compose),
    ] {
        fs::create_dir_all(top.join(name).parent().unwrap()).unwrap();
        fs::write(top.join(name), text).unwrap();
    }
    let site = Site::discover(
        &top,
        &folder.path().join("home"),
        &folder.path().join("store"),
        &Variables::new(),
    );
    let env = Variables::from([("CACHE".into(), "redis://localhost:7000/2".into())]);
    let found = logins(&Site { workspace: Some(top), ..site.unwrap() }, &env);
    let found = Vec::from_iter(
        found.iter().map(|(it, source)| format!("{} {} {source}", it.name(), it.password)),
    );
    let wanted = [
        "db:redis@7000/2  $CACHE",
        "db:mysql/shop a$b .env",
        "db:redis/0  .env",
        "db:postgres@5440/postgres open compose.yaml",
        "db:redis@6390/0 pw compose.yaml",
        "db:postgres/api pw apps/api/.env",
    ];
    assert_eq!(found, wanted);
}
