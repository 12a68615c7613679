"""What keeping a database costs, beside the server's own dump tool.

Usage: databases.py ASSIZE [MEGABYTES...], with PostgreSQL's programs on the PATH.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from rig import REPOSITORY, Account, account, in_turns, milliseconds, report

sys.path.append(str(REPOSITORY / "tests/databases"))
import servers

# For each engine: how many rows make a megabyte, and the statements that fill `large` with `{}` of
# them, change a small table, and empty the large one.
WORK = {
    "postgres": (
        4_600,
        """CREATE TABLE small (id int); CREATE TABLE large (id int PRIMARY KEY, note text);
        INSERT INTO large SELECT n, md5(n::text) || repeat(' words', 16) || md5((-n)::text)
        FROM generate_series(1, {}) n; VACUUM""",
        "INSERT INTO small VALUES (1)",
        "TRUNCATE large",
    ),
    "mysql": (
        5_000,
        """CREATE TABLE small (id int); CREATE TABLE large (id int PRIMARY KEY, note text);
        INSERT INTO large SELECT seq, concat(md5(seq), repeat(' words', 16), md5(seq * 3))
        FROM seq_1_to_{}; ANALYZE TABLE large""",
        "INSERT INTO small VALUES (1)",
        "TRUNCATE large",
    ),
    "redis": (
        900,
        """eval "for n = 1, {} do local hash = redis.sha1hex(n) \
        redis.call('set', 'large:' .. n, hash:rep(24)) end" 0""",
        "incr small",
        "flushall",
    ),
}


def allow_large(place: Account, assize: Path) -> None:
    rules = place.run(assize, "policy", "show").replace("database_mib = 256", "database_mib = 2048")
    (place.home / "rules.toml").write_text(rules)
    place.sign(assize, "operator", "add", "bench")
    place.sign(assize, "policy", "set", "../rules.toml", confirms=True)


def measure(assize: Path, server: servers.Server, megabytes: int) -> None:
    rows, fill, touch, wipe = WORK[server.engine]
    server.reset()
    server.ask(fill.format(rows * megabytes))
    own = {
        "postgres": ["pg_dump", "-f/dev/null", *server.client()[3:]],
        "mysql": ["mariadb-dump", "-r/dev/null", *server.client()[2:]],
        "redis": [*server.client(), "--rdb", "copy.rdb"],
    }[server.engine]
    if server.engine == "redis":
        server.ask("config set repl-diskless-sync-delay 0")
    with account() as place:
        allow_large(place, assize)
        place.run(assize, "run", "touch first")
        (place.project / ".env").write_text(f"DATABASE_URL={server.url()}\n")

        def timed(*words: str, after: str = "") -> Callable[[int], float]:
            def turn(_: int) -> float:
                server.ask(after)
                return milliseconds(partial(place.run, assize, *words))

            return turn

        figures = {"its own dump tool": milliseconds(partial(server.run, *own))}
        figures["the first copy"] = timed("status")(0)
        again = {
            "unchanged": timed("status"),
            "a small change": timed("status", after=touch),
        }
        figures |= in_turns(again, 3)
        server.ask(wipe)
        place.run(assize, "status")
        name = server.name + "/large"
        figures["restoring all rows"] = timed("restore", name, "--yes")(0)
        report(f"{server.engine}, {megabytes} MB", figures)


if __name__ == "__main__":
    for kind in [servers.Postgres, servers.Mysql, servers.Redis]:
        with servers.running(kind) as started:
            for size in sys.argv[2:] or ["10", "1000"]:
                measure(Path(sys.argv[1]).resolve(), started, int(size))
