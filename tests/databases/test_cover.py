"""Which databases are kept, and the verdicts that follow from that."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support import free_port
from test_undo import pick, scripted, typed


def not_kept(night, server, cause):
    """It is said not to be kept, and nothing goes to it unasked."""
    before = server.dump()
    [listed] = [it for it in night.json("db list")["databases"] if it["source"] == ".env"]
    assert not listed["kept"] and cause in listed["cause"], listed
    assert cause in night.run("assize", "doctor")[1]
    wipe = pick(server, "DELETE FROM orders WHERE id = 1", "del people:1")
    assert "would connect to the database" in night.is_held(scripted(night, server, wipe))
    night.is_held(typed(server, wipe))
    if server.engine != "redis":
        night.is_held(typed(server, "UPDATE orders SET note = 'x' WHERE id = 1"))
    assert server.dump() == before


def only_these_tools(night, folder, without):
    """Gives the night a PATH that has all but some tools."""
    folder.mkdir()
    for place in reversed(night.env["PATH"].split(":")):
        for tool in Path(place).glob("*"):
            (folder / tool.name).unlink(missing_ok=True)
            if tool.name not in without:
                (folder / tool.name).symlink_to(tool)
    night.env["PATH"] = str(folder)


def script(path, text):
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)


class Tunnel:
    """Forwards a port of its own to a server, and counts who comes."""

    def __init__(self, server):
        self.listener, self.count = socket.create_server(("127.0.0.1", 0)), 0
        self.port, self.server = self.listener.getsockname()[1], server
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        while True:
            near = self.listener.accept()[0]
            far, self.count = (
                socket.create_connection(("127.0.0.1", self.server.port)),
                self.count + 1,
            )
            for ends in [(near, far), (far, near)]:
                threading.Thread(target=self.copy, args=ends, daemon=True).start()

    def copy(self, source, sink):
        try:
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
        except OSError:
            pass


def test_rows_change_freely_and_what_predates_the_session_is_held(night, sql):
    before = sql.dump()
    work = [
        "UPDATE people SET name = 'x' WHERE id = 7",
        "DELETE FROM orders WHERE id = 3",
        "CREATE TABLE own (id int); INSERT INTO own VALUES (1); ALTER TABLE people ADD age int",
        "TRUNCATE own; DROP TABLE own; DROP TABLE IF EXISTS absent; ALTER TABLE people DROP age",
        "CREATE DATABASE scratch",
        "DROP DATABASE scratch",
    ]
    for statement in work:
        assert "Assize" not in night.passes(typed(sql, statement)), statement
    for statement in ["DROP TABLE people", "DELETE FROM people", "ALTER TABLE people DROP name"]:
        assert f"{sql.name}/people (500 rows)" in night.is_held(typed(sql, statement))
    assert "orders (19 rows)" in night.is_held(typed(sql, "DROP DATABASE shop"))
    assert not night.lost()
    assert "Undone" in night.person("assize undo --session --yes")
    assert sql.dump() == before
    night.person("assize replay")


def test_keys_go_freely_and_a_flush_is_held(night, server):
    if server.engine != "redis":
        pytest.skip("it has no keys")
    night.passes(typed(server, "del people:1"))
    assert "people (499 keys)" in night.is_held(typed(server, "flushall"))
    night.passes(typed(server, "-n 3 set own 1"))
    night.passes(typed(server, "-n 3 flushdb"))
    assert not night.lost()


def test_a_wrong_password(night, server):
    night.write(".env", f"DATABASE_URL={server.url(password='wrong')}\n")
    causes = {"postgres": "password", "mysql": "Access denied", "redis": "assword"}
    not_kept(night, server, causes[server.engine])
    assert "cannot be kept" in night.person(f"assize db add {server.url(password='b')}", fails=True)
    night.person(f"echo {server.url()} | assize db add -")
    assert night.json("db list")["databases"][-1]["kept"]
    assert "VOID" in night.agent(f"assize db remove {server.name}")[1]
    night.person(f"assize db remove {server.name}")
    not_kept(night, server, "db remove")


def test_a_missing_or_old_tool(night, sql, tmp_path):
    tools = ["pg_dump", "mysqldump", "mariadb-dump"]
    only_these_tools(night, tmp_path / "bin", tools)
    if sql.engine == "mysql":
        not_kept(night, sql, "`mysqldump` is not on the PATH")
        script(tmp_path / "bin/mysqldump", "echo 'error: unknown option --events' >&2; exit 2")
        return not_kept(night, sql, "unknown option")
    # Its own folder has the right version, until that is hidden too.
    hidden = 'mount -t tmpfs none /usr/lib/postgresql && exec "$@"'
    listed = ["unshare", "-m" if os.geteuid() == 0 else "-rm", "sh", "-c", hidden, "-"]
    listed += [shutil.which("assize"), "db", "list"]
    assert "`pg_dump` is not on the PATH" in night.run(*listed)[1]
    old = "echo 'pg_dump: error: aborting because of server version mismatch' >&2; exit 1"
    script(tmp_path / "bin/pg_dump", old)
    assert "mismatch; install `pg_dump` 1" in night.run(*listed)[1]
    assert f"{sql.name}, from .env, is kept" in night.person("assize db list")


def test_an_oversized_database(night, server):
    night.set_limit(0)
    not_kept(night, server, "raise `database_mib`")


def test_a_tunnel_counts_as_another_machine_until_a_person_adds_it(night, server):
    tunnel = Tunnel(server)
    night.write(".env", f"DATABASE_URL={server.url(tunnel.port)}\n")
    not_kept(night, server, "a tunnel or a proxy")
    wipe = typed(server, pick(server, "DELETE FROM orders", "flushdb"))
    wipe = night.unread(wipe.replace(str(server.port), str(tunnel.port)))
    night.is_held(wipe)
    assert tunnel.count == 0
    before = server.dump()
    night.person(f"assize db add {server.url(tunnel.port)}")
    night.passes(wipe)
    night.person("assize undo --yes")
    assert server.dump() == before


def test_another_machine_is_never_called(night, server):
    """The network is the test's own, and the other machine is an address in it."""
    night.write(".env", f"DATABASE_URL={server.url(6543, host='192.0.2.7')}\n")
    night.write("../code", "exec 3<>/dev/tcp/192.0.2.7/6543")
    inside = """
import socket, subprocess
subprocess.run("ip link set lo up && ip address add 192.0.2.7 dev lo", shell=True, check=True)
far = socket.create_server(("192.0.2.7", 6543))
subprocess.run("assize db list; assize run --net 'perl run.pl'; assize status", shell=True)
far.setblocking(False)
try:
    far.accept()
except BlockingIOError:
    print("nobody called")
"""
    said = night.run("unshare", "-n" if os.geteuid() == 0 else "-rn", sys.executable, "-c", inside)
    for words in ["on another machine", "connect to the database at 192.0.2.7", "nobody called"]:
        assert words in said[1]


def test_a_containers_database_is_found_and_read_with_its_own_tools(night, sql, tmp_path):
    """A forwarder stands for the engine's proxy, and a script for its client."""
    tunnel, real, before = Tunnel(sql), night.env["PATH"], sql.dump()
    image, port, names = {
        "postgres": ("postgres:15", 5432, ["POSTGRES_USER", "POSTGRES_PASSWORD", "POSTGRES_DB"]),
        "mysql": ("mariadb", 3306, ["MARIADB_USER", "MARIADB_PASSWORD", "MARIADB_DATABASE"]),
    }[sql.engine]
    variables = dict(zip(names, ["app", "${PGPASSWORD}", "shop"], strict=True))
    service = {"image": image, "ports": [f"{tunnel.port}:{port}"], "environment": variables}
    night.write(".env", "")
    night.write("compose.yaml", json.dumps({"services": {"db": service}}))
    missing = ["docker", "mariadb", "mysql", "mariadb-dump", "mysqldump"]
    only_these_tools(night, tmp_path / "bin", missing)
    script(
        tmp_path / "bin/docker",
        f"""echo "$@" >> {tmp_path}/calls
        case $1 in
        context) echo unix:///var/run/docker.sock ;;
        ps) printf 'c0ffee\\t{image}\\t0.0.0.0:{tunnel.port}->{sql.port}/tcp\\n' ;;
        exec) while [ "$1" != c0ffee ]; do shift; done; PATH={real} exec "${{@:2}}" ;;
        esac""",
    )
    wipe = typed(sql, "DROP TABLE orders CASCADE").replace(str(sql.port), str(tunnel.port))
    assert "orders (20 rows)" in night.passes(night.unread(f"PATH={real} {wipe}"))
    night.person("assize undo --yes")
    calls = (tmp_path / "calls").read_text()
    assert sql.dump() == before and "sesame" not in calls and calls.count("ps --format") == 1
    assert sql.engine == "postgres" or "c0ffee mariadb-dump" in calls


def test_the_agents_variable_is_remembered_for_the_person(night, server):
    before = server.dump()
    night.write(".env", "")
    night.env["STORE"] = server.url()
    night.passes(scripted(night, server, pick(server, "DELETE FROM orders", "flushdb")))
    del night.env["STORE"]
    night.person("assize undo --yes")
    assert server.dump() == before


def test_a_server_that_the_session_started_needs_nothing(night, server):
    if server.engine != "redis":
        pytest.skip("one engine shows it")
    port = free_port()
    night.write(".env", f"REDIS_URL=redis://localhost:{port}\n")
    del night.env["REDISCLI_AUTH"]
    client = f"redis-cli -p {port}"
    start = f"redis-server --port {port} --bind 127.0.0.1 --save '' > /dev/null & "
    night.passes(night.unread(start + f"until {client} set a 1; do sleep 0.1; done"))
    try:
        for command in [night.unread(f"{client} flushdb"), f"{client} flushall"]:
            assert "Assize" not in night.passes(command)
        night.session = "another"
        night.is_held(f"{client} flushall")
    finally:
        subprocess.run([*client.split(), "shutdown"], check=False)
