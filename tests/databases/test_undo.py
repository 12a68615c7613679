"""What an action does to a kept database is shown, and can be taken back."""

import re
import shlex
import subprocess
import time

import pytest
from servers import PASSWORD

ALCHEMY = """
import os, sqlalchemy as sa
def test_starts_clean():
    url = os.environ["DATABASE_URL"].replace("postgres:", "postgresql+psycopg:")
    engine, found, own = sa.create_engine(url.replace("mysql:", "mysql+pymysql:")), sa.MetaData(), sa.MetaData()
    with engine.begin() as db:
        db.exec_driver_sql("DROP VIEW buyers")
    found.reflect(engine, only=["people", "orders"])
    found.drop_all(engine)
    sa.Table("people", own, sa.Column("id", sa.Integer, primary_key=True))
    own.create_all(engine)
"""  # noqa: E501
DJANGO = """
import os
from django.conf import settings
from django.core.cache import cache
def test_starts_clean():
    backend = "django.core.cache.backends.redis.RedisCache"
    settings.configure(CACHES={"default": {"BACKEND": backend, "LOCATION": os.environ["DATABASE_URL"]}})
    cache.clear()
    cache.set("fixture", 1)
"""  # noqa: E501
SEQUELIZE = """
const { Sequelize, DataTypes } = require("sequelize");
require("node:test")("starts clean", async () => {
  const db = new Sequelize(process.env.DATABASE_URL, { logging: false });
  const Person = db.define("person", { name: DataTypes.TEXT }, { tableName: "people" });
  db.define("order", {}).belongsTo(Person);
  await db.sync({ force: true });
  await Person.create({ name: "fixture" });
  await db.close();
});
"""
KEYV = """
const Store = require("@keyv/redis").default;
require("node:test")("starts clean", async () => {
  const store = new Store(process.env.DATABASE_URL, { noNamespaceAffectsAll: true });
  await store.clear();
  await store.disconnect();
});
"""
LOADED = "set -a; . ./.env; "


def typed(server, statement):
    """The statement as an agent gives it to the server's client."""
    option = {"postgres": ["-c", statement], "mysql": ["-e", statement]}
    return shlex.join(server.client() + option.get(server.engine, statement.split()))


def scripted(night, server, statement):
    return night.unread(typed(server, statement))


def pick(server, sql, redis):
    return redis if server.engine == "redis" else sql


@pytest.mark.parametrize("language", ["python", "node"])
def test_a_test_run_wipes_the_data_and_undo_brings_it_back(night, server, language):
    before = server.dump()
    if language == "python":
        night.write("test_shop.py", pick(server, ALCHEMY, DJANGO))
        told = night.passes(LOADED + "pytest -q -p no:cacheprovider")
    else:
        night.write("shop.test.js", pick(server, SEQUELIZE, KEYV))
        told = night.passes(LOADED + "node --test")
    assert server.name in told and "people (" in told
    [loss] = night.lost()
    assert loss["name"] == server.name and any(it.startswith("people (") for it in loss["parts"])
    assert f"{server.name}/people: " in night.person("assize diff")
    night.person("assize undo --yes")
    assert server.dump() == before and not night.lost()
    night.person("assize undo --yes")
    night.person(f"cd / && {night.lost()[0]['command']}")
    assert server.dump() == before
    night.person("assize replay; assize verify")
    assert "sesame" not in night.person("assize export")


def test_a_migration_goes_back_with_its_file_under_a_connected_app(night, sql):
    before = sql.dump()
    migration = "ALTER TABLE people ADD age int DEFAULT 7; CREATE TABLE pets (id int PRIMARY KEY);"
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=night.env)
    with subprocess.Popen(sql.client(), **pipes) as app:
        told = night.passes(
            night.unread(f"echo '{migration}' > 2.sql; {shlex.join(sql.client())} < 2.sql")
        )
        assert "Assize" not in told and not night.lost()
        shown = night.person("assize undo --yes")
        assert "2.sql" in shown and "pets" in shown and "people, 500 -> 500 rows" in shown
        assert app.communicate("SELECT count(*) FROM buyers;")[0] == "20\n"
    assert sql.dump() == before and not (night.top / "2.sql").exists()


def test_later_changes_stay_or_are_named(night, server):
    drop = pick(server, "DELETE FROM people WHERE id < 10", "del people:1 people:7")
    add = pick(server, "INSERT INTO people (name) VALUES ('later')", "hset people:later name x")
    count = pick(
        server, "SELECT count(*) FROM people", "eval \"return #redis.call('keys','p*')\" 0"
    )
    night.passes(scripted(night, server, drop))
    server.ask(add + pick(server, "; INSERT INTO tags VALUES (1)", "\nset tags 1"))
    assert "keeps the later edits" in night.person("assize undo --yes")
    assert server.ask(count) == "501" and server.ask(pick(server, "SELECT * FROM tags", "get tags"))
    server.ask(add.replace("later", "last"))

    name = pick(server, "UPDATE people SET name = '{}' WHERE id = 7", "hset people:7 name {}")
    night.passes(scripted(night, server, name.format("agent")))
    server.ask(name.format("mine"))
    mine = server.dump()
    assert f"{server.name}/people" in night.person("assize undo --yes", fails=True)
    assert server.dump() == mine
    short = "db:" + server.name.split("/")[1]
    assert "by `perl run.pl`" in night.person(f"assize history {short}/people")
    night.person(f"assize restore {short} --yes")
    read = pick(server, "SELECT name FROM people WHERE id = 7", "hget people:7 name")
    assert server.ask(read) == "agent"


def test_what_an_app_does_for_an_action_counts(night, sql):
    statements = "DELETE FROM orders; INSERT INTO tags VALUES (1)"
    app = f"until [ -e ../asked ]; do sleep 0.05; done; {typed(sql, statements)}; touch ../done"
    with subprocess.Popen(["bash", "-c", app], cwd=night.top, env=night.env):
        call = "touch ../asked; until [ -e ../done ]; do sleep 0.05; done; rm ../asked"
        assert "orders (20 rows)" in night.passes(night.unread(call))
    action = night.lost()[0]["author"]["id"]
    assert "tags" in night.person("assize undo --yes").split("leaves")[1]
    counts = "SELECT count(*) FROM orders; SELECT count(*) FROM tags"
    assert sql.ask(counts).split() == ["20", "1"]
    night.person(f"assize undo {action} --all --yes")
    assert sql.ask(counts).split() == ["20", "0"]


def test_a_dropped_database_or_schema_comes_back(night, sql):
    before, wipes = sql.dump(), [typed(sql, "DROP DATABASE shop")]
    if sql.engine == "postgres":
        wipes = [wipes[0].replace(" shop ", " postgres ")]
        wipes += [typed(sql, "DROP TABLE visits_1, people CASCADE")]
        wipes += [typed(sql, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")]
    for wipe in wipes:
        assert "people (500 rows)" in night.passes(night.unread(wipe))
        night.person("assize undo --yes")
        assert sql.dump() == before


def test_an_unchanged_server_is_not_logged_in_to_for_each_call(night, server):
    if server.engine == "postgres":
        pytest.skip("it counts logins only some time after them")

    def logins():
        said = server.ask(pick(server, "SHOW GLOBAL STATUS LIKE 'Connections'", "info stats"))
        return int(re.search(r"(?:Connections\t|total_connections_received:)(\d+)", said)[1])

    def logins_of_a_call():
        before = logins()
        night.passes(night.unread("true"))
        # The second question was one.
        return logins() - before - 1

    # InnoDB goes on writing for a while after a commit.
    assert any(logins_of_a_call() == 0 for _ in range(50))
    wipe = scripted(night, server, pick(server, "DELETE FROM orders", "flushall"))
    assert "no other copy" in night.passes(wipe)


def test_a_user_with_few_connections_keeps_them_all(night, sql):
    # A user of its own, since the resident processes of earlier tests are still connected.
    made, limited, connections = {
        "postgres": (
            f"CREATE ROLE few LOGIN PASSWORD '{PASSWORD}' IN ROLE app",
            "ALTER ROLE few CONNECTION LIMIT 4",
            "pg_stat_activity WHERE usename = 'few'",
        ),
        "mysql": (
            f"GRANT ALL ON *.* TO few IDENTIFIED BY '{PASSWORD}'",
            "ALTER USER few WITH MAX_USER_CONNECTIONS 4",
            "information_schema.processlist WHERE user = 'few'",
        ),
    }[sql.engine]
    sql.administer(made)
    night.write(".env", f"DATABASE_URL={sql.url().replace('app', 'few')}\n")
    night.passes(night.unread("true"))
    sql.administer(limited)
    night.passes(night.unread("true"))
    assert night.json("db list")["databases"][0]["kept"]
    client = [word.replace("app", "few") for word in sql.client()]
    counts = (sql.run(*client, feed=f"SELECT count(*) FROM {connections}") for _ in range(50))
    assert "1" in counts


def test_a_wipe_that_no_hook_saw_is_found(night, server):
    before = server.dump()
    night.passes(night.unread("true"))
    server.ask(pick(server, "DELETE FROM orders WHERE id = 1", "del people:1"))
    assert not night.lost()
    server.ask(pick(server, "DELETE FROM orders", "flushall"))
    [loss] = night.lost()
    assert loss["author"] is None
    night.person(loss["command"])
    assert not night.lost() and server.dump() != before


def test_a_restore_that_fails_changes_nothing(night, sql):
    night.passes(night.unread(typed(sql, "DELETE FROM orders") + "; touch made"))
    sql.ask("ALTER TABLE orders ADD CONSTRAINT small CHECK (char_length(note) < 3)")
    now = sql.dump()
    assert "small" in night.person("assize undo --yes", fails=True)
    assert sql.dump() == now and (night.top / "made").exists()


@pytest.mark.parametrize("victim", ["assize", "connection"])
def test_a_kill_during_a_restore_loses_nothing(night, server, victim):
    many = {
        "postgres": "INSERT INTO tags SELECT generate_series(1, 200000)",
        "mysql": "INSERT INTO tags SELECT seq FROM seq_1_to_200000",
        "redis": "eval \"for n = 1, 30000 do redis.call('set', 'tags:' .. n, n) end\" 0",
    }
    writer = {
        "postgres": "SELECT pid FROM pg_stat_activity WHERE query LIKE 'COPY%FROM STDIN'",
        "mysql": "SELECT id FROM information_schema.processlist WHERE info LIKE 'INSERT%'",
        "redis": "client list",
    }
    server.ask(many[server.engine])
    before = server.dump()
    night.passes(scripted(night, server, pick(server, "DROP TABLE tags", "flushdb")))
    action = night.lost()[0]["author"]["id"]
    with subprocess.Popen(["assize", "undo", "--yes"], cwd=night.top, env=night.env) as undo:
        while True:
            found = server.ask(writer[server.engine])
            if server.engine == "redis":
                watching = [it for it in found.splitlines() if "cmd=watch" in it]
                watching += [it for it in found.splitlines() if "multi=-1" not in it]
                found = "".join(it[3:].split()[0] for it in watching[:1])
            if found:
                break
            assert undo.poll() is None, "the restore ended before it could be stopped"
        end = {"postgres": "SELECT pg_terminate_backend({})", "mysql": "KILL {}"}
        if victim == "assize":
            undo.kill()
        else:
            server.ask(end.get(server.engine, "client kill id {}").format(found))
    for _ in range(100):
        if server.engine == "redis" or not server.ask(writer[server.engine]):
            break
        time.sleep(0.1)
    if server.dump() != before:
        night.run("assize", "undo", action, "--yes")
    assert server.dump() == before


def test_an_unchanged_table_costs_no_space_again(night, sql):
    rows = "SELECT md5(n::text) FROM generate_series(1, 60000) n"
    rows = rows if sql.engine == "postgres" else "SELECT md5(seq) FROM seq_1_to_60000"
    sql.ask(f"CREATE TABLE large (hash text); INSERT INTO large {rows}")
    night.passes(night.unread("true"))
    first = night.json("gc")["kept_bytes"]
    night.passes(typed(sql, "INSERT INTO tags VALUES (1)"))
    assert first > 1e6 and night.json("gc")["kept_bytes"] - first < 1e5
    night.person("assize undo --yes")
    assert sql.ask("SELECT count(*) FROM tags") == "0"


def test_an_app_that_keeps_writing_loses_no_row_to_undo_or_redo(night, sql):
    night.passes(scripted(night, sql, "DELETE FROM orders; ALTER TABLE people ADD age int"))
    insert = typed(sql, "INSERT INTO orders (person, note) VALUES (1, 'app')")
    app = f"until [ -e ../stop ]; do {insert} && echo >> ../written; done"
    count = "SELECT count(*) FROM orders WHERE note {} 'app'"
    with subprocess.Popen(["bash", "-c", app], cwd=night.top, env=night.env):
        try:
            for earlier in ["20", "0", "20"]:
                night.person("assize undo --yes")
                assert sql.ask(count.format("<>")) == earlier
        finally:
            night.write("../stop", "")
    assert int(sql.ask(count.format("="))) == len((night.home / "written").read_text()) > 3


def test_every_value_comes_back_exactly(night, sql):
    read = "SELECT id, a + 0e0, b, c, d FROM odd ORDER BY id"
    sql.ask(
        """CREATE TABLE odd (id int PRIMARY KEY, a float(24), b text, c bit(1), d text);
        INSERT INTO odd VALUES (1, 51.507351, 'NULL', b'1', NULL),
            (2, 16777216, 'it''s', b'0', '')"""
    )
    before = sql.ask(read)
    for wipe in ["DELETE FROM odd WHERE id = 1", "UPDATE odd SET b = 'x'", "DROP TABLE odd"]:
        night.passes(scripted(night, sql, wipe))
        night.person("assize undo --yes")
        assert sql.ask(read) == before


def test_what_an_administrator_defined_is_never_dropped_for_good(night, sql):
    if sql.engine == "postgres":
        sql.administer("CREATE FUNCTION theirs() RETURNS int LANGUAGE sql AS 'SELECT 1'", "shop")
    else:
        sql.administer("CREATE TRIGGER shop.t BEFORE INSERT ON shop.people FOR EACH ROW SET @a = 1")
    before = sql.dump()
    wipe = "DROP TABLE people CASCADE" if sql.engine == "postgres" else "DELETE FROM people"
    night.passes(scripted(night, sql, wipe))
    if sql.engine == "mysql":
        wiped = sql.dump()
        assert "assize db add" in night.person("assize undo --yes", fails=True)
        assert sql.dump() == wiped
        night.person(f"assize db add {sql.url().replace('app:', 'boss:')}")
    night.person("assize undo --yes")
    assert sql.dump() == before


def test_a_table_stays_the_persons_under_a_new_name(night, sql):
    night.passes(typed(sql, "ALTER TABLE orders RENAME TO old"))
    assert "old (20 rows)" in night.is_held(typed(sql, "DROP TABLE old"))


def test_an_action_that_makes_a_database_too_large_can_be_undone(night, sql):
    before = sql.dump()
    night.set_limit(12 if sql.engine == "postgres" else 1)
    rows = "SELECT md5(n::text) FROM generate_series(1, 150000) n"
    rows = rows if sql.engine == "postgres" else "SELECT md5(seq) FROM seq_1_to_90000"
    grow = f"DELETE FROM orders; CREATE TABLE large (a text); INSERT INTO large {rows}"
    grow += "; ANALYZE TABLE large" if sql.engine == "mysql" else ""
    assert "orders (20 rows)" in night.passes(scripted(night, sql, grow))
    assert "database_mib" in night.person("assize db list")
    night.person("assize undo --yes")
    assert sql.dump() == before


def test_a_large_hash_is_unchanged_in_whatever_order_it_is_dumped(night, server):
    if server.engine != "redis":
        pytest.skip("it has no hashes")
    fill = "eval \"for n = {} do redis.call('hset', 'cart:1', n, n) end\" 0"
    server.ask(fill.format("1, 700"))
    night.passes(scripted(night, server, "hset cart:1 7 agent"))
    server.ask(f"del cart:1\n{fill.format('700, 1, -1')}\nhset cart:1 7 agent")
    night.person("assize undo --yes")
    assert server.ask("hget cart:1 7") == "7"


def test_later_rows_are_never_cut_to_an_earlier_type(night, sql):
    sql.ask("CREATE TABLE prices (id int PRIMARY KEY, price decimal(9, 2))")
    wider = {"postgres": "ALTER price TYPE", "mysql": "MODIFY price"}[sql.engine]
    night.passes(scripted(night, sql, f"ALTER TABLE prices {wider} decimal(12, 5)"))
    sql.ask("INSERT INTO prices VALUES (1, 0.00123)")
    assert "prices" in night.person("assize undo --yes", fails=True)
    assert sql.ask("SELECT price FROM prices") == "0.00123"


AWKWARD = {
    "postgres": [
        (
            "CREATE TABLE b (id int DEFAULT nextval('orders_id_seq'))",
            "ALTER TABLE orders ADD c int",
        ),
        (
            "CREATE TYPE pair AS (a int); CREATE TABLE c AS SELECT ROW(1)::pair AS p",
            "ALTER TYPE pair ADD ATTRIBUTE b text",
        ),
        (
            """CREATE TABLE zones AS SELECT 1 AS id;
            CREATE FUNCTION known(int) RETURNS bool LANGUAGE sql AS 'SELECT $1 IN (TABLE zones)';
            CREATE TABLE a (zone int CHECK (known(zone))); INSERT INTO a VALUES (1)""",
            "DELETE FROM a; DELETE FROM zones",
        ),
    ],
    "mysql": [
        (
            "DELIMITER ;;\nCREATE PROCEDURE p() BEGIN\nDROP TABLE IF EXISTS tags;\nEND;;",
            "CREATE PROCEDURE other() SELECT 1",
        ),
        (
            "CREATE TABLE f (b longblob); INSERT INTO f VALUES (repeat(0x00, 9000000))",
            "ALTER TABLE f ADD c int",
        ),
        (
            "INSERT INTO tags VALUES (1), (1), (2)",
            "DELETE FROM tags LIMIT 1; INSERT INTO tags SET id=3",
        ),
    ],
}


def test_awkward_schemas_go_back_and_forth(night, sql):
    for setup, change in AWKWARD[sql.engine]:
        sql.ask(setup)
        states = [sorted(sql.dump().splitlines())]
        night.passes(scripted(night, sql, change))
        states.append(sorted(sql.dump().splitlines()))
        for wanted in [*states, states[0]]:
            night.person("assize undo --yes")
            assert sorted(sql.dump().splitlines()) == wanted, change


def test_more_keys_than_one_transaction_takes_come_back(night, server):
    if server.engine != "redis":
        pytest.skip("it has no keys")
    server.ask("""eval "for n = 1, 4500 do redis.call('set', 'many:' .. n, n) end" 0""")
    before = server.dump()
    night.passes(scripted(night, server, "flushall"))
    assert server.dump() != before
    night.person("assize undo --yes")
    assert server.dump() == before
