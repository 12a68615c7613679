"""Throwaway database servers on loopback, each with a user `app` who is no administrator."""

import os
import pwd
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from support import free_port, wait_for_port

PASSWORD = "open/sesame-4471"
IN_URL = "open%2Fsesame-4471"


class Server:
    """One engine. Its database `shop` is made anew by `reset`."""

    engine = ""

    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, free_port()
        self.user: dict[str, Any] = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            self.user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    @property
    def name(self) -> str:
        return f"db:{self.engine}@{self.port}/shop"

    def url(self, port: int = 0, password: str = IN_URL, host: str = "127.0.0.1") -> str:
        return f"{self.engine}://app:{password}@{host}:{port or self.port}/shop"

    def run(self, *command: str, feed: str = "") -> str:
        env = os.environ | dict.fromkeys(["PGPASSWORD", "MYSQL_PWD", "REDISCLI_AUTH"], PASSWORD)
        ran = subprocess.run(
            command, cwd=self.folder, env=env, input=feed, text=True, capture_output=True
        )
        if ran.returncode:
            raise RuntimeError(f"{command}: {ran.stderr}")
        return ran.stdout.strip()

    def prepare(self) -> list[str]:
        """Makes its files, and gives the command that serves them."""
        raise NotImplementedError

    def client(self) -> list[str]:
        """The command that takes statements on its input."""
        raise NotImplementedError

    def reset(self) -> None:
        raise NotImplementedError

    def dump(self) -> str:
        raise NotImplementedError

    def ask(self, statements: str) -> str:
        return self.run(*self.client(), feed=statements)

    def as_owner(self, *command: str) -> None:
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **self.user)


class Postgres(Server):
    engine = "postgres"

    def prepare(self) -> list[str]:
        self.as_owner("initdb", "-N", "-Dd", "-Uroot", "--auth-host=scram-sha-256", "-EUTF8")
        return ["postgres", "-Dd", "-h127.0.0.1", f"-p{self.port}", f"-k{self.folder}"]

    def client(self) -> list[str]:
        place = ["-h127.0.0.1", f"-p{self.port}", "-Uapp", "shop"]
        return ["psql", "-XAtq", "-vON_ERROR_STOP=1", *place]

    def reset(self) -> None:
        script = f"""
            SELECT format('DROP DATABASE %I WITH (FORCE)', datname) FROM pg_database
                WHERE datdba <> 10 \\gexec
            DROP ROLE IF EXISTS app; CREATE ROLE app LOGIN CREATEDB PASSWORD '{PASSWORD}';
            CREATE DATABASE shop OWNER app"""
        self.administer(script)

    def administer(self, script: str, database: str = "postgres") -> None:
        place = [f"-h{self.folder}", f"-p{self.port}", "-Uroot", database]
        self.run("psql", "-Xq", "-vON_ERROR_STOP=1", *place, feed=script)

    def dump(self) -> str:
        lines = self.run("pg_dump", "--create", *self.client()[3:]).splitlines()
        return "\n".join(line for line in lines if "restrict " not in line)


class Mysql(Server):
    engine = "mysql"

    def prepare(self) -> list[str]:
        own = ["--no-defaults", f"--datadir={self.folder}/d"]
        self.as_owner("mariadb-install-db", *own, "--auth-root-authentication-method=normal")
        place = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/s"]
        return ["mariadbd", *own, *place, "--skip-name-resolve"]

    def client(self) -> list[str]:
        return ["mariadb", "-NB", "-h127.0.0.1", f"-P{self.port}", "-uapp", "shop"]

    def reset(self) -> None:
        script = f"""
            DROP DATABASE IF EXISTS shop; DROP DATABASE IF EXISTS scratch; CREATE DATABASE shop;
            CREATE USER IF NOT EXISTS app IDENTIFIED BY '{PASSWORD}';
            GRANT ALL ON shop.* TO app; GRANT ALL ON scratch.* TO app;
            GRANT ALL ON *.* TO boss IDENTIFIED BY '{PASSWORD}'"""
        self.administer(script)

    def administer(self, script: str) -> None:
        self.run("mariadb", f"-S{self.folder}/s", "-uroot", "--password=", feed=script)

    def dump(self) -> str:
        options = ["--routines", "--skip-extended-insert"]
        return self.run(
            "mariadb-dump", "--skip-comments", "--hex-blob", *options, *self.client()[2:]
        )


class Redis(Server):
    engine = "redis"
    DUMP = """
        local all = redis.call('keys', '*'); table.sort(all)
        for at, key in ipairs(all) do
            all[at] = {key, redis.sha1hex(redis.call('dump', key)), redis.call('pexpiretime', key)}
        end
        return all"""

    @property
    def name(self) -> str:
        return f"db:redis@{self.port}/0"

    def url(self, port: int = 0, password: str = IN_URL, host: str = "127.0.0.1") -> str:
        return f"redis://:{password}@{host}:{port or self.port}/0"

    def prepare(self) -> list[str]:
        place = ["--bind", "127.0.0.1", "--port", str(self.port)]
        return ["redis-server", *place, "--requirepass", PASSWORD, "--save", ""]

    def client(self) -> list[str]:
        return ["redis-cli", "-p", str(self.port)]

    def reset(self) -> None:
        self.ask("flushall")

    def dump(self) -> str:
        return self.run(*self.client(), "eval", self.DUMP, "0")


@contextmanager
def running(kind: type[Server]) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        server = kind(Path(folder))
        quiet: dict[str, Any] = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
        with subprocess.Popen(server.prepare(), cwd=folder, **quiet, **server.user) as process:
            try:
                wait_for_port(process, server.port)
                # It may listen before it lets anyone in.
                for last in [False] * 50 + [True]:
                    try:
                        server.reset()
                        break
                    except RuntimeError:
                        if last:
                            raise
                        time.sleep(0.1)
                yield server
            finally:
                # PostgreSQL must end its workers. The others may have inherited an ignored SIGQUIT.
                process.send_signal(signal.SIGQUIT if kind is Postgres else signal.SIGKILL)
