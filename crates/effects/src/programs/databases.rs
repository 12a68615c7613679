//! Database clients, and the tools that migrate or reset a database.

use assize_record::Verb::*;
use assize_record::{Address, Kind, PROJECT_DATABASE, SOME_DATABASE, Stake};

use super::{
    ADMINISTER, Act::*, CONNECT, DESTROY, Invocation, NOTHING, PUSH, Pick::*, Program, tool,
};
use crate::inline::Language;
use crate::options::Args;
use crate::sql::{self, Reach};
use crate::value::Value;
use crate::walk::Walk;
use crate::wildcard::matches_any;

const LOGINS: super::Act =
    Code(|walk, _| walk.authenticate("~/.pgpass ~/.pg_service.conf ~/.my.cnf ~/.mylogin.cnf"));
const REDIS: &str = "+ -h= -p= -a|--pass= -n= -u= -s= --user= -r= -i= --pattern=";

pub static PROGRAMS: &[Program] = &[
    tool("psql pgcli")
        .options(
            "-c|--command|--sql= -f|--file= -h|--host= -p|--port= -U|--username= \
            -d|--dbname= -v|--set= -o|--output= -F= -P= -R= -T= -L=",
        )
        .does(&[LOGINS, Code(client), On(Write, Given("-o"))])
        .examples(&[
            "psql -c \"SELECT 'DROP TABLE a'\" => connect",
            "psql $URL -c 'drop table a' => destroy",
            "psql -f drop.sql => destroy",
            "cat drop.sql | psql => destroy",
            "echo 'DROP TABLE a' > env=b.sql; mysql -e 'source env=b.sql' => write env=b.sql, destroy",
            "psql -c 'insert into a values (1)' => push",
            "psql -c 'update a set b = 1 where c = 2' => destroy",
            "psql -c '\\! rm a' => delete a",
        ]),
    tool("mysql mariadb mycli")
        .options("-e|--execute|--sql= -h|--host= -P|--port= -u|--user= -D|--database= -p|--password? -S|--socket=")
        .does(&[LOGINS, Code(client)])
        .examples(&["mysql -uroot -pe -e 'TRUNCATE a' => destroy"]),
    tool(
        "sqlcmd clickhouse-client clickhouse cqlsh snowsql snow trino presto beeline spark-sql \
        cockroach usql sqlplus cypher-shell influx vsql impala-shell hive ysqlsh ycqlsh isql db2 \
        mysqlsh surreal",
    )
    .options("-Q|-q|-e|-c|-execute|--query|--execute|--sql= -f|-i|--file|--queries-file=")
    .does(&[Code(client), Convention])
    .examples(&[
        "clickhouse-client -q 'DROP TABLE a' => destroy",
        "cypher-shell 'MATCH (n) DETACH DELETE n' => destroy",
    ]),
    tool("sqlite3 sqlite duckdb litecli")
        .options("-cmd|-c= -init= -separator= -newline= -nullvalue= -readonly")
        .does(&[Code(sqlite)])
        .examples(&[
            "sqlite3 app.db .tables => read app.db",
            "sqlite3 /tmp/a.db 'create table a(b)' => write /tmp/a.db",
            "sqlite3 -header app.db 'DELETE FROM a' => delete app.db, write app.db",
            "sqlite3 :memory: 'DROP TABLE a' =>",
        ]),
    // An agent may type these at the prompt of a client that it started before.
    tool("SELECT INSERT UPDATE DELETE CREATE ALTER DROP TRUNCATE GRANT REVOKE SHOW")
        .does(&[Code(|walk, call| {
            walk.query(
                &format!("{} {}", call.name, Value::join(call.words, " ").text),
                "an open client",
            )
        })])
        .examples(&["tmux send-keys 'TRUNCATE TABLE a;' Enter => destroy"]),
    tool("dropdb")
        .options("-h|--host= -p|--port= -U|--username= --maintenance-db=")
        .does(&[Code(|walk, call| takes(walk, call, Stake::Database(None)))])
        .examples(&["dropdb app => destroy"]),
    tool("dropuser pg_dropcluster pg_resetwal pg_archivecleanup")
        .options("-h|--host= -p|--port= -U|--username= --maintenance-db=")
        .does(DESTROY)
        .examples(&["dropuser app => destroy"]),
    tool("createdb createuser")
        .options(
            "-h|--host= -p|--port= -U|--username= -O|--owner= -T|--template= -E|--encoding= \
            -D|--tablespace= -l|--locale= --maintenance-db=",
        )
        .does(&[LOGINS, Does(Connect)])
        .rules(&[("!--help|--version", PUSH)])
        .examples(&["createdb app => push", "createuser -s me => push", "createdb --help =>"]),
    tool("pg_dump pg_dumpall pg_isready mysqldump mongodump mongoexport initdb")
    .options("-f|--file=")
    .does(&[LOGINS, Does(Connect), On(Write, Given("-f"))])
    .examples(&["pg_dump --clean app => connect"]),
    tool("pg_restore mongorestore mongoimport")
        .options("-h|--host= -p|--port= -U|--username= -d|--dbname= -F= -j= -n= -t=")
        .does(&[LOGINS, Does(Connect)])
        .rules(&[("-c|--clean|--drop", DESTROY), ("!-l|--list", PUSH)])
        .examples(&["pg_restore --clean a => destroy"]),
    tool("mysqladmin mariadb-admin")
        .options("-u= -h= -p|--password? -P=")
        .does(&[LOGINS, Does(Connect)])
        .rules(&[(".. drop", DESTROY), (".. shutdown|kill", ADMINISTER), (".. create", PUSH)])
        .examples(&["mysqladmin -u root drop app => destroy"]),
    tool("redis-cli valkey-cli keydb-cli")
        .options(REDIS)
        .does(&[Does(Connect), Code(redis_input)])
        .rules(&[
            ("flushall", &[Code(|walk, call| takes(walk, call, Stake::Server))]),
            ("flushdb", &[Code(|walk, call| takes(walk, call, Stake::Database(None)))]),
            ("del|unlink", &[Code(|walk, call| takes(walk, call, Stake::Rows))]),
            ("swapdb|replicaof|slaveof", DESTROY),
            ("--cluster .. flush*|del|del-node", DESTROY),
            ("cluster|script|function reset|flush*", DESTROY),
            ("eval *flushall*|*flushdb*|*'del'*|*\"del\"*|*unlink*", DESTROY),
            ("ft.dropindex|xtrim|migrate", DESTROY),
            ("shutdown|debug|failover", ADMINISTER),
            ("cluster|client forget|failover|kill|pause", ADMINISTER),
            ("config|acl set|rewrite|deluser", ADMINISTER),
            ("*set|set*|*push|*pop|*add|*rem|*incr*|decr*|hdel|ltrim|expire*|rename*|restore", PUSH),
        ])
        .examples(&[
            "redis-cli get flushall => connect",
            "redis-cli hset a b c => connect, push",
            "redis-cli -n 1 FLUSHDB => destroy",
            "echo flushall | redis-cli => destroy",
        ]),
    tool("mongo mongosh arangosh")
        .options("--eval|--javascript.execute-string= --host= --port= -u= -p|--password=")
        .does(&[Does(Connect), Code(mongo)])
        .examples(&[
            "mongosh --eval 'db.a.find({x: \"drop()\"})' => connect",
            "mongosh --eval 'db.a.updateMany({}, {$unset: {b: 1}})' => destroy",
            "mongosh --eval 'db.a.updateMany({b: 1}, {$set: {b: 2}})' => connect",
            "mongosh app --eval 'db.a.deleteMany({})' => destroy",
        ]),
    MIGRATIONS,
];

/// Frameworks share their words for undoing a schema, so one row has them all.
const MIGRATIONS: Program = tool(
    "prisma drizzle-kit knex sequelize sequelize-cli typeorm mikro-orm alembic flask \
        manage.py django-admin django rails rake artisan console flyway liquibase goose dbmate \
        migrate sqlx diesel atlas sqitch dbt db-migrate",
)
.options("--schema= --url= --file= -c|--command|--execute= -e= -path= -database= -dir= -source=")
.rules(&[
    ("runner|r|console|c|shell|shell_plus|tinker", &[Code(console)]),
    ("dbshell|dbconsole", &[Code(client)]),
    ("--full-refresh", DESTROY),
    (
        "test|generate|g|new|init|make:*|makemigrations|startapp|runserver|server|run|\
                revision|destroy|d",
        NOTHING,
    ),
    ("db execute", &[Code(client)]),
    ("db push", DESTROY),
    ("push|push:*", DESTROY),
    (
        ".. reset|drop|downgrade|rollback*|down|down-to|undo|redo|revert|clean|flush|\
                dropall|drop-all|reset_db",
        DESTROY,
    ),
    (
        ".. db:drop*|db:reset|db:purge*|db:wipe|db:rollback|db:schema:load|\
                db:structure:load|db:truncate_all|db:seed:replant",
        DESTROY,
    ),
    (
        ".. *migrat*:fresh|*migrat*:refresh|*migrat*:reset|*migrat*:rollback|*migrat*:down|\
                *migrat*:undo*|*migrat*:revert|*migrat*:redo",
        DESTROY,
    ),
    (
        ".. schema:drop|schema:fresh|db:seed:undo*|doctrine:*:drop|\
                doctrine:fixtures:load",
        DESTROY,
    ),
    ("migrate * zero", DESTROY),
    (".. status|*:status|info|version|diff|--check|--plan", CONNECT),
    (
        ".. migrate|migrate:latest|migrate:up|up|upgrade|update|deploy|apply|loaddata|seed|seed:run|\
                db:migrate|db:seed*|db:setup|db:prepare|db:create|migration:run|migration:up|\
                doctrine:migrations:migrate",
        &[Code(|walk, _| walk.named(Push, PROJECT_DATABASE))],
    ),
    ("", CONNECT),
])
.examples(&[
    "prisma migrate dev => push",
    "prisma migrate status => connect",
    "alembic upgrade head => push",
    "prisma db push => destroy",
    "bin/rails db:drop db:create => destroy",
    "rails runner 'User.delete_all' => destroy",
    "rails runner 'puts User.count' =>",
    "python manage.py shell -c 'User.objects.all().delete()' => destroy",
    "php artisan tinker --execute='User::truncate()' => destroy",
    "dbt run --full-refresh => destroy",
    "rails destroy model A =>",
    "alembic downgrade -1 => destroy",
    "./manage.py migrate app zero => destroy",
    "python manage.py test delete =>",
]);

/// Whether `name` is the command line of a framework or a migration tool.
pub fn is_framework(name: &str) -> bool {
    MIGRATIONS.is_named(name)
}

impl Walk<'_> {
    /// Notes what `text` does to the database that `client` reaches.
    pub fn query(&mut self, text: &str, client: &str) {
        match self.statements(text) {
            Reach::Reads => self.named(Connect, SOME_DATABASE),
            Reach::Changes => self.named(Push, SOME_DATABASE),
            Reach::Destroys(statement) | Reach::Overwrites(statement) => {
                let name = format!("what `{statement}` names, through {client}");
                self.at_stake(sql::stakes(&statement).unwrap_or_default(), |walk| {
                    walk.named(Destroy, &name)
                })
            }
        }
    }

    /// The same for a statement in a program. Its database is not known, so whether it may overwrite rows
    /// is judged when it connects.
    pub fn query_in_code(&mut self, text: &str, client: &str) {
        match sql::reach(text) {
            Reach::Overwrites(_) => self.named(Push, SOME_DATABASE),
            _ => self.query(text, client),
        }
    }

    /// Says what the destruction that `note` notes would take from a database on this machine.
    fn at_stake(&mut self, stakes: Vec<Stake>, note: impl FnOnce(&mut Self)) {
        let start = self.effects.len();
        note(self);
        let is_here = self.remote.is_none() && !stakes.is_empty();
        if let Some(effect) = self.effects.get_mut(start).filter(|_| is_here) {
            effect.address = Some(Address { stakes, ..Address::default() }.into());
        }
    }

    /// Follows a client's own commands, and tells what the SQL between them does.
    fn statements(&mut self, text: &str) -> Reach {
        let mut plain = String::new();
        for line in text.lines() {
            let (command, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
            let file = rest.trim_matches([';', '\'', '"']);
            match command {
                "\\!" | ".shell" | ".system" => self.maybe_shell(&rest.into()),
                // A line of SQL can start with a column of this name too.
                "source"
                    if rest.contains([',', '(', ')', '='])
                        && self.kind(file, true) == Kind::Absent =>
                {
                    plain += line
                }
                "\\i" | "\\ir" | ".read" | "source" => {
                    plain += &self.open(&file.into()).text;
                    plain.extend(rest.ends_with(';').then_some(';'));
                }
                _ if command.starts_with(['\\', '.']) => {}
                _ => plain += line,
            }
            plain.push('\n');
        }
        if self.spend(plain.len() / 64) { sql::reach(&plain) } else { Reach::Reads }
    }
}

fn takes(walk: &mut Walk, call: &Invocation, stake: Stake) {
    walk.at_stake(vec![stake], |walk| walk.does(Destroy, call));
}

pub fn client(walk: &mut Walk, call: &Invocation) {
    let mut texts: Vec<Value> = call.args.values("--sql --command").into_iter().cloned().collect();
    texts.extend(
        call.args
            .values("--file")
            .into_iter()
            .filter(|file| file.text != "-")
            .map(|file| walk.open(file)),
    );
    // Some clients take the statement as their last operand.
    let last =
        call.rest().last().filter(|it| it.text.contains(' ') && !it.text.starts_with("host="));
    let own = last.map_or(call.words.len(), |_| call.before(call.args.operands.len() - 1));
    texts.extend(last.cloned());
    if texts.is_empty() {
        texts.push(walk.open_stdin());
    }
    let client = format!("`{}`", call.address(own));
    texts.iter().for_each(|text| walk.query(&text.text, &client));
}

/// The database is a file, so what a statement would destroy is judged as that file.
fn sqlite(walk: &mut Walk, call: &Invocation) {
    let mut texts: Vec<Value> =
        call.args.from(1).iter().chain(call.args.values("-cmd")).cloned().collect();
    if call.rest().len() < 2 {
        texts.push(walk.open_stdin());
    }
    let reach = texts.iter().map(|text| walk.statements(&text.text)).max().unwrap_or(Reach::Reads);
    let Some(file) =
        call.rest().first().filter(|file| !matches!(file.text.as_str(), "" | ":memory:"))
    else {
        return;
    };
    walk.touch(Read, file);
    if call.args.has("-readonly") {
        return;
    }
    match reach {
        Reach::Reads => {}
        Reach::Changes | Reach::Overwrites(_) => walk.write(file, None),
        Reach::Destroys(_) => walk.blank(file),
    }
}

fn redis_input(walk: &mut Walk, call: &Invocation) {
    if call.rest().is_empty()
        && let Some(input) = walk.input.take()
    {
        for line in input
            .split("\n")
            .iter()
            .filter(|line| !Args::parse(REDIS, &line.split(" ")).operands.is_empty())
        {
            walk.run(&[vec![call.name.into()], line.split(" ")].concat());
        }
        walk.input = Some(input);
    }
}

fn mongo(walk: &mut Walk, call: &Invocation) {
    let mut scripts: Vec<Value> = call.args.values("--eval").into_iter().cloned().collect();
    scripts.extend(
        call.rest().iter().filter(|it| it.text.ends_with(".js")).map(|file| walk.open(file)),
    );
    scripts.push(walk.open_stdin());
    let client = call.quoted();
    scripts.iter().for_each(|script| walk.console(Language::Mongo, &script.text, Some(&client)));
}

/// Code that a framework runs with the application's database at hand.
fn console(walk: &mut Walk, call: &Invocation) {
    let is_python = matches_any("manage.py django* flask", call.name);
    let language = if is_python { Language::Python } else { Language::Perl };
    let input = walk.open_stdin();
    let code = call.args.values("--command").into_iter().chain(call.rest()).chain([&input]);
    let code = Value::join(code, "\n");
    walk.does(Connect, call);
    walk.console(language, &code.text, Some(&call.quoted()));
}
