"""Each side of c2sp.org/tlog-witness, against another implementation of the other."""

import http.client
import json
import os
import subprocess
import time

import c2sp
import pytest
from support import Handler, new_home, serving

ORIGIN = "example.com/log"
LEAVES = [bytes([n]) for n in range(21)]


class Home:
    def __init__(self, folder):
        self.folder, self.env = folder, new_home(folder)

    def start(self, *words):
        command = [os.environ["ASSIZE"], *words]
        return subprocess.Popen(
            command, env=self.env, cwd=self.folder, stdout=subprocess.PIPE, encoding="utf-8"
        )

    def run(self, *words):
        process = self.start(*words)
        output, _ = process.communicate(timeout=120)
        assert process.returncode == 0, output
        return output


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


class Witness:
    """`assize witness`, as a log with two keys sees it, over one connection."""

    def __init__(self, said, keys):
        self.key, (self.log, self.spare) = said["key"], keys
        self.connection = http.client.HTTPConnection(said["listen"], timeout=60)

    def call(self, method, path, body=""):
        self.connection.request(method, path, body.encode(errors="surrogateescape"))
        self.response = self.connection.getresponse()
        return self.response.status, self.response.read().decode()

    def post(self, body):
        return self.call("POST", "/add-checkpoint", body)

    def add(self, old, leaves, proof=None):
        proof = c2sp.consistency(old, leaves) if proof is None else proof
        return self.post(c2sp.request(old, proof, self.log.note(c2sp.checkpoint(ORIGIN, leaves))))

    def latest(self):
        return self.call("GET", f"/{c2sp.sha256(ORIGIN.encode()).hex()}/checkpoint")


@pytest.fixture(params=["ed25519", "ml-dsa-44"])
def witness(home, request):
    keys = [c2sp.Key(ORIGIN), c2sp.Key(ORIGIN)]
    logs = [word for key in keys for word in ("--log", key.verifier)]
    options = ["--json", "--listen", "127.0.0.1:0", "--algorithm", request.param]
    with home.start("witness", *options, *logs) as process:
        try:
            yield Witness(json.loads(process.stdout.readline()), keys)
        finally:
            process.kill()


def test_it_cosigns_a_growing_log(witness):
    assert witness.latest()[0] == 404
    old = 0
    for size in [0, 0, 1, 2, 3, 3, 7, 8, 13, 21]:
        status, line = witness.add(old, LEAVES[:size])
        assert status == 200 and line.startswith("— ") and line.endswith("\n")
        note = witness.log.note(c2sp.checkpoint(ORIGIN, LEAVES[:size])) + line
        assert abs(c2sp.verify(witness.key, note) - time.time()) < 600
        assert witness.latest() == (200, note)
        old = size


def test_it_skips_unknown_signatures_and_keeps_extension_lines(witness):
    text = c2sp.checkpoint(ORIGIN, LEAVES) + "an extension\n"
    strangers = "".join(c2sp.Key(ORIGIN, c2sp.ML_DSA).sign(text) for _ in range(15))
    status, line = witness.post(c2sp.request(0, [], witness.spare.note(text) + strangers))
    assert status == 200
    c2sp.verify(witness.key, f"{text}\n{line}")
    assert witness.latest() == (200, witness.spare.note(text) + line)


def test_it_refuses_what_the_log_did_not_sign(witness):
    text, other = c2sp.checkpoint(ORIGIN, LEAVES), c2sp.checkpoint(ORIGIN, LEAVES[:1])
    notes = {
        witness.log.note(c2sp.checkpoint("example.com/other", LEAVES)): 404,
        c2sp.Key(ORIGIN).note(text): 403,
        f"{text}\n{witness.log.sign(other)}": 403,
        witness.log.note(text) + witness.spare.sign(other): 403,
    }
    assert {note: witness.post(c2sp.request(0, [], note))[0] for note in notes} == notes
    assert witness.latest()[0] == 404


def test_it_refuses_what_does_not_extend_its_checkpoint(witness):
    not_empty = witness.log.note(f"{ORIGIN}\n0\n{c2sp.b64(bytes(32))}\n")
    assert witness.post(c2sp.request(0, [], not_empty))[0] == 422
    assert witness.add(0, LEAVES[:5], [bytes(32)])[0] == 422
    assert witness.add(3, LEAVES[:5]) == (409, "0\n")
    assert witness.add(0, LEAVES[:5])[0] == 200
    before, fork = witness.latest(), [b"other", *LEAVES[1:]]
    for old, size in [(0, 9), (4, 9), (6, 9), (3, 3)]:
        assert witness.add(old, LEAVES[:size]) == (409, "5\n")
        assert witness.response.getheader("Content-Type") == "text/x.tlog.size"
    assert witness.add(5, LEAVES[:4], [])[0] == 400
    assert witness.add(5, fork[:5])[0] == 422
    assert witness.add(5, fork[:9])[0] == 422
    assert witness.add(5, LEAVES[:5], [bytes(32)])[0] == 422
    assert witness.add(5, LEAVES[:9], [])[0] == 422
    assert witness.add(5, LEAVES[:9], [bytes(32)] * 63)[0] == 422
    assert witness.latest() == before


def test_it_refuses_a_malformed_request(witness):
    note = witness.log.note(c2sp.checkpoint(ORIGIN, LEAVES))
    sound = c2sp.request(0, [], note)
    bodies = [
        "",
        note,
        sound[:-1],
        sound + "\udcff",
        sound.replace("\n", "\r\n"),
        sound.replace("\n21\n", "\n021\n"),
        *(sound.replace("old 0", f"old {size}") for size in ["00", "+0", "-1", "", " 0", 2**64]),
        c2sp.request(0, [bytes(31)], note),
        c2sp.request(0, [bytes(32)] * 64, note),
    ]
    assert [witness.post(body)[0] for body in bodies] == [400] * len(bodies)
    assert witness.call("GET", "/add-checkpoint")[0] == 405
    assert witness.post(sound)[0] == 200


@pytest.mark.parametrize("kind", [c2sp.COSIGNATURE, c2sp.ML_DSA])
def test_a_ledger_is_cosigned_by_another_witness(home, kind):
    key, log, requests = c2sp.Key("example.com/w", kind), home.run("key").strip(), []

    class Other(Handler):
        def do_POST(self):
            body = self.body().decode()
            requests.append((self.path, body))
            text = body.split("\n\n")[1] + "\n"
            lines = c2sp.Key("unknown", kind).sign(text) + key.sign(text)
            self.answer("text/plain", lines.encode())

    with serving(Other) as server:
        url = f"{server.url}/prefix/"
        config = f'[[witness.servers]]\nkey = "{key.verifier}"\nurl = "{url}"\n'
        (home.folder / "store/config.toml").write_text(config)
        for word in ["one", "two", "three"]:
            entry = json.loads(home.run("check", "--json", f"echo {word}"))["id"]
            home.run("cosign")

    lines = home.run("export").splitlines()
    leaves = [line.encode() for line in lines if line.startswith('{"attachments":')]
    old = 0
    for path, body in requests:
        note = body.split("\n\n", 1)[1]
        c2sp.verify(log, note)
        tree = leaves[: int(note.split("\n")[1])]
        assert note.startswith(c2sp.checkpoint(log.split("+")[0], tree))
        assert path == "/prefix/add-checkpoint"
        assert body == c2sp.request(old, c2sp.consistency(old, tree), note)
        old = len(tree)
    assert len(requests) == 3
    home.run("verify", "--witness", key.verifier)
    note = home.run("prove", entry).split("\n\n", 1)[1]
    assert c2sp.verify(key.verifier, note) > c2sp.verify(log, note)
