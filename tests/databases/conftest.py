"""One server of each engine for all tests, filled anew for each."""

from collections.abc import Iterator
from pathlib import Path

import pytest
from night import Night
from servers import PASSWORD, Mysql, Postgres, Redis, Server, running

SHOPS = {
    "postgres": """
        CREATE EXTENSION pgcrypto; CREATE TYPE mood AS ENUM ('calm', 'cross');
        CREATE TABLE people (id serial PRIMARY KEY, name text UNIQUE, mood mood DEFAULT 'calm',
            photo bytea, shout text GENERATED ALWAYS AS (upper(name)) STORED);
        CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            person int REFERENCES people ON DELETE CASCADE, note text CHECK (note <> ''));
        CREATE SCHEMA "Audit"; CREATE TABLE "Audit"."a/b c" (line text); CREATE TABLE tags (id int);
        CREATE TABLE visits (day int PRIMARY KEY, page text) PARTITION BY RANGE (day);
        CREATE TABLE visits_1 PARTITION OF visits FOR VALUES FROM (0) TO (10);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN INSERT INTO "Audit"."a/b c" VALUES (TG_OP); RETURN NULL; END $$;
        CREATE TRIGGER noted AFTER INSERT OR TRUNCATE ON orders EXECUTE FUNCTION note();
        INSERT INTO people (name, photo) SELECT 'p' || n, '\\x000a5c'
            FROM generate_series(1, 500) n;
        INSERT INTO orders (person, note) SELECT n, E'tab\\t line\\n é'
            FROM generate_series(1, 20) n;
        CREATE TABLE "x""y" AS SELECT 1 AS one; ALTER DATABASE shop SET work_mem = '5MB';
        INSERT INTO visits VALUES (1, 'home'); CREATE INDEX ON orders (note);
        CREATE VIEW buyers AS SELECT name FROM people JOIN orders ON person = people.id;
        CREATE MATERIALIZED VIEW total AS SELECT 1 AS one;
        COMMENT ON COLUMN people.name IS 'in full'; GRANT SELECT ON people TO PUBLIC""",
    "mysql": """
        CREATE TABLE people (id int AUTO_INCREMENT PRIMARY KEY, name varchar(40) UNIQUE, photo blob,
            seen timestamp DEFAULT '2020-01-01 10:00:00', shout text AS (upper(name)));
        CREATE TABLE orders (id int AUTO_INCREMENT PRIMARY KEY, person int, note text,
            FOREIGN KEY (person) REFERENCES people (id) ON DELETE CASCADE);
        CREATE TABLE `a/b c` (line text) ENGINE MyISAM; CREATE TABLE tags (id int);
        CREATE TRIGGER noted AFTER INSERT ON orders FOR EACH ROW INSERT INTO `a/b c` VALUES ('new');
        CREATE FUNCTION one() RETURNS int DETERMINISTIC RETURN 1;
        INSERT INTO people (name, photo) SELECT concat('p', seq), 0x000a5c FROM seq_1_to_500;
        INSERT INTO orders (person, note) SELECT seq, 'tab\\t), (line\\n é' FROM seq_1_to_20;
        CREATE VIEW buyers AS SELECT name FROM people JOIN orders ON person = people.id""",
    "redis": "".join(f"hset people:{n} name p{n}\n" for n in range(1, 501))
    + 'rpush orders:1 a "b\\n"\nset token t ex 5000\nzadd ranks 1 a\nxadd events 1-1 a b\n',
}


@pytest.fixture(scope="session", params=[Postgres, Mysql, Redis], ids=lambda it: it.engine)
def engine(request: pytest.FixtureRequest) -> Iterator[Server]:
    with running(request.param) as server:
        yield server


@pytest.fixture
def server(engine: Server) -> Server:
    engine.reset()
    engine.ask(SHOPS[engine.engine])
    return engine


@pytest.fixture
def sql(engine: Server, request: pytest.FixtureRequest) -> Server:
    if engine.engine == "redis":
        pytest.skip("it has no schema")
    server: Server = request.getfixturevalue("server")
    return server


@pytest.fixture
def night(engine: Server, tmp_path: Path) -> Night:
    night = Night(tmp_path.resolve())
    night.write(".env", f"DATABASE_URL={engine.url()}\n")
    night.env |= dict.fromkeys(["PGPASSWORD", "MYSQL_PWD", "REDISCLI_AUTH"], PASSWORD)
    return night
