"""Homes and `assize serve` nodes on one PostgreSQL, which `check` has started."""

import http.client
import json
import os
import random
import secrets
import subprocess
import tempfile
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from support import PASSPHRASE, credentials, new_home, terminal

ASSIZE, SERVER, ADMIN = (os.environ[name] for name in ("ASSIZE", "SERVER", "LEDGER_TEST_DATABASE"))


class RefusedError(Exception):
    """The node answered, and not with a result."""


def postgres(order):
    subprocess.check_call([Path(__file__).with_name("server"), SERVER, order])


def wait_for(reached):
    deadline = time.monotonic() + 180
    while not reached():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


class Home:
    """An ASSIZE_HOME, whose commands run in a workspace that all homes of a test have."""

    def __init__(self, folder, name):
        self.store, self.root = folder / name, folder / "project"
        self.env = new_home(folder) | {"ASSIZE_HOME": str(self.store)}

    def start(self, *words, url=None, **streams):
        env = self.env | ({"ASSIZE_DATABASE_URL": url} if url else {})
        command = [ASSIZE, "--json", *map(str, words)]
        return subprocess.Popen(command, cwd=self.root, env=env, stdout=subprocess.PIPE, **streams)

    def __call__(self, *words, url=None, typed=()):
        """Runs `assize` at a terminal, and answers each of its questions."""
        with (
            terminal(*typed) as keys,
            self.start(*words, url=url, stdin=keys, stderr=subprocess.DEVNULL) as process,
        ):
            return json.load(process.stdout)

    def must(self, *words, **options):
        result = self(*words, **options)
        assert "error" not in result and result.get("ok", True), (words, result)
        return result


class Node:
    """A running `assize serve`."""

    def __init__(self, case, home):
        options = ("--listen", "127.0.0.1:0", "--allow-local", "--workspace", ".")
        self.process = home.start("serve", *options, stderr=subprocess.DEVNULL)
        case.addCleanup(self.kill)
        self.address = json.loads(self.process.stdout.readline())["listen"]

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def call(self, verb, **arguments):
        params = {"name": f"arif_{verb}", "arguments": arguments}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": "2025-11-25",
        }
        connection = http.client.HTTPConnection(self.address, timeout=120)
        try:
            connection.request("POST", "/mcp", json.dumps(request), headers)
            answer = json.load(connection.getresponse())
        finally:
            connection.close()
        if answer.get("result", {"isError": True}).get("isError"):
            raise RefusedError(answer)
        return answer["result"]["structuredContent"]

    def session(self):
        opened = self.call("init", intent="try two nodes")
        return credentials(opened)


class Case(unittest.TestCase):
    """Each test has a database of its own, and a role that is no superuser."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        subprocess.check_call(["git", "init", "--quiet", self.folder / "project"])
        self.first, self.second = Home(self.folder, "first"), Home(self.folder, "second")
        name, self.password = "n" + secrets.token_hex(4), secrets.token_hex(8)
        role = f"CREATE ROLE {name} LOGIN PASSWORD '{self.password}@'"
        database = f"CREATE DATABASE {name} OWNER {name}"
        subprocess.check_call(["psql", "-Xq", ADMIN, "-c", role, "-c", database])
        self.base = f"postgres://{name}:{self.password}%40@localhost:{urlsplit(ADMIN).port}/{name}"
        self.url = f"{self.base}?sslrootcert={SERVER}/ca.pem"

    def pair(self):
        """Moves the first home to PostgreSQL, and has the second join it."""
        self.first.must("operator", "add", "ada", typed=[PASSPHRASE] * 2)
        self.first.must("run", "echo before > moved.txt")
        root = self.first.must("verify")["root"]
        moved = self.first.must("ledger", "move", url=self.url, typed=[PASSPHRASE])
        self.assertIn("ledger join", self.second("status", url=self.url)["error"])
        self.join()
        self.assertEqual([moved["root"], self.second.must("verify")["root"]], [root, root])

    def join(self):
        file = self.folder / "invitation"
        self.first.must("ledger", "invite", file, typed=[PASSPHRASE])
        self.second.must("ledger", "join", file)
        file.unlink()

    def test_tls_is_verified_as_libpq_would_and_no_password_is_shown(self):
        by_address = self.base.replace("localhost", "127.0.0.1")
        ours, other = f"sslrootcert={SERVER}/ca.pem", f"sslrootcert={SERVER}/stranger.pem"
        for url, fault in [
            (self.url, None),
            (f"{self.base}?sslmode=require", None),
            (f"{self.base}?sslmode=disable", None),
            (f"{by_address}?sslmode=verify-ca&{ours}", None),
            (f"{self.base}?sslrootcert={SERVER}/server.pem", None),
            (f"{by_address}?{ours}", "not valid for name"),
            (f"{self.base}?{other}", "certificate"),
            (f"{self.base}?sslmode=require&{other}", "certificate"),
            (f"{self.base}?sslmode=verify-full", "certificate"),
            (f"{self.base}?sslrootcert=/missing", "/missing"),
            (self.base.replace("%40", "x"), "password authentication failed"),
            (self.base + "x", "does not exist"),
            (self.base + "?schema=other", "holds no ledger"),
        ]:
            shown = self.first("ledger", "show", url=url)
            self.assertNotIn(self.password, str(shown))
            self.assertIn(fault or "current_key", shown.get("error", shown), url)
        ran = self.first.must(
            "run", 'env > env.txt; echo "$ASSIZE_DATABASE_URL" >> env.txt', url=self.url
        )
        self.assertEqual(ran["verdict"], "SEAL")
        self.assertNotIn(self.password, (self.first.root / "env.txt").read_text())

    def test_keys_and_backups_across_nodes(self):
        self.pair()
        self.second.must("ledger", "rotate", typed=[PASSPHRASE])
        self.first.must("check", "ls")
        self.first.must("ledger", "revoke", typed=[PASSPHRASE])
        self.assertIn("ledger join", self.second("check", "ls")["error"])
        self.join()
        self.second.must("check", "ls")
        root = self.first.must("ledger", "backup", self.folder / "backup")["root"]
        third = Home(self.folder, "third")
        self.assertEqual(third.must("ledger", "restore", self.folder / "backup")["root"], root)
        self.assertEqual(third.must("replay")["root"], self.second.must("replay")["root"])
        third.must("undo")
        self.assertFalse((third.root / "moved.txt").exists())

    def test_two_nodes_lose_nothing_when_one_is_killed_and_postgres_crashes(self):
        self.pair()
        nodes = [Node(self, home) for home in (self.first, self.second)]
        session, given, done = nodes[0].session(), ([], []), threading.Event()

        def load(client):
            while not done.is_set():
                try:
                    verdict = nodes[client % 2].call("judge", candidate="ls", **session)
                    given[client % 2].append(verdict["seal_verdict_id"])
                except (OSError, ValueError, http.client.HTTPException, RefusedError):
                    time.sleep(0.1)

        def both_go_on():
            before = [len(ids) for ids in given]
            wait_for(lambda: all(len(ids) > n + 4 for ids, n in zip(given, before, strict=True)))
            time.sleep(chance.random() / 10)

        chance = random.Random(1)
        with ThreadPoolExecutor(8) as pool:
            clients = [pool.submit(load, client) for client in range(8)]
            try:
                both_go_on()
                nodes[1].kill()
                nodes[1] = Node(self, self.second)
                for ending in ("crash", "stop"):
                    both_go_on()
                    postgres(ending)
                    postgres("start")
                both_go_on()
            finally:
                done.set()
        [client.result() for client in clients]
        acknowledged = given[0] + given[1]
        log = {entry["id"] for entry in self.second.must("log", "--limit", 100000)["entries"]}
        self.assertEqual(len(acknowledged), len(log.intersection(acknowledged)))
        self.assertEqual(self.first.must("replay")["root"], self.second.must("verify")["root"])

    def test_an_approval_that_both_nodes_race_for_runs_once(self):
        self.pair()
        nodes = [Node(self, home) for home in (self.first, self.second)] * 2
        session, root = nodes[0].session(), self.first.root
        (root / "only-copy.txt").write_text("work\n")
        candidate = "echo ran >> runs.txt; rm -f only-copy.txt"
        hold = nodes[0].call("judge", candidate=candidate, **session)["hold_id"]
        self.second.must("approve", hold, typed=[PASSPHRASE, "y"])

        def forge(node):
            with suppress(RefusedError):
                return node.call("forge", seal_verdict_id=sealed[0], manifest="@judged", **session)

        with ThreadPoolExecutor(4) as pool:
            verdicts = pool.map(
                lambda node: node.call("judge", candidate=candidate, **session), nodes
            )
            sealed = [it["seal_verdict_id"] for it in verdicts if it["verdict"] == "SEAL"]
            self.assertEqual(len(sealed), 1)
            self.assertEqual(sum(map(bool, pool.map(forge, nodes))), 1)
        self.assertEqual((root / "runs.txt").read_text(), "ran\n")
        self.first.must("replay")

    def test_a_node_leaves_alone_what_another_is_running(self):
        self.pair()
        root = self.first.root
        with self.first.start("run", "touch begun; until [ -e end ]; do sleep 0.1; done") as slow:
            try:
                wait_for((root / "begun").exists)
                self.second.must("run", "echo other > other.txt")
            finally:
                (root / "end").touch()
            slow.communicate()
        receipts = [it for it in self.first.must("log")["entries"] if it["kind"] == "receipt"]
        self.assertEqual(["exit" in it["summary"] for it in receipts], [True] * 3, receipts)


if __name__ == "__main__":
    unittest.main()
