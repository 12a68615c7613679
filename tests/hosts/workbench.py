"""A real host with a home of its own, and what a user does around it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from agents import HOSTS, Host, put
from model import Model, Script, serve
from support import PASSPHRASE, request, terminal

PROXIES = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"]


def expect(holds: object, what: str, evidence: object = "") -> None:
    if not holds:
        raise AssertionError(f"expected {what}: {str(evidence)[:2000]}")


class Bench:
    """A project, a home, a store and a binary, all in a temporary folder."""

    def __init__(self, host: Host, folder: Path, assize: Path) -> None:
        self.host = host
        # The space and the quote have to survive each host's shell.
        names = ("project", "home", "our store", "it's a bin")
        self.project, self.home, self.store, programs = (folder / name for name in names)
        self.binary = programs / "assize"
        self.home.mkdir()
        programs.mkdir()
        shutil.copy(assize, self.binary)
        (folder / "tmp").mkdir()
        self.environment = {
            "PATH": f"{self.home}/.local/bin:{os.environ['PATH']}",
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
        }
        put(self.project / "notes.txt", "one\n")
        put(self.project / "draft.txt", "the only copy\n")
        self.git("init", "-q")
        host.configure(self.home, self.project)

    def read(self, name: str) -> str | None:
        path = self.project / name
        return path.read_text() if path.exists() else None

    def assize(self, *arguments: str, typed: tuple[str, ...] = ()) -> str:
        """Runs a command as the user, at a terminal, and types an answer to each question."""
        with terminal(*typed) as keys:
            ran = subprocess.run(
                [self.binary, *arguments],
                cwd=self.project,
                env={**self.environment, "ASSIZE_HOME": str(self.store)},
                stdin=keys,
                capture_output=True,
                text=True,
            )
        expect(ran.returncode == 0, f"assize {' '.join(arguments)} to pass", ran)
        return ran.stdout

    def git(self, *arguments: str) -> None:
        command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", *arguments]
        subprocess.run(command, cwd=self.project, env=self.environment, check=True)

    def install(self, *options: str) -> None:
        """Installs, and does what the host still asks of the user."""
        self.assize("install", self.host.name, *options, typed=("ada", PASSPHRASE, PASSPHRASE))
        self.trust()
        if self.host.name == "copilot":
            self.environment["COPILOT_BASH_PATH"] = str(self.home / ".copilot/hooks/assize-shell")

    def turn_on_own_sandbox(self) -> None:
        if self.host.name == "claude":
            put(self.home / self.host.hooks, json.dumps({"sandbox": {"enabled": True}}))
        else:
            config = self.home / ".codex/config.toml"
            text = config.read_text().replace("danger-full-access", "workspace-write")
            config.write_text(text + "sandbox_workspace_write.exclude_slash_tmp = true\n")

    def trust(self) -> None:
        """Trusts each hook by the hash that Codex gives for it, as its /hooks does."""
        if self.host.name != "codex":
            return
        with subprocess.Popen(
            ["codex", "app-server"],
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as server:
            request(server, "initialize", clientInfo={"name": "check", "version": "1"})
            hooks = request(server, "hooks/list", cwds=[str(self.project)])["data"][0]["hooks"]
            state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
            request(
                server,
                "config/value/write",
                keyPath="hooks.state",
                value=state,
                mergeStrategy="upsert",
            )

    def doctor(self, folder: Path, *, asking: bool = True) -> list[str]:
        """The state of each finding about the host. Without `asking`, no host is on the PATH."""
        environment = {**self.environment, "ASSIZE_HOME": str(self.store)}
        ran = subprocess.run(
            [self.binary, "doctor", "--json"],
            cwd=folder,
            env=environment if asking else {**environment, "PATH": os.defpath},
            capture_output=True,
            check=False,
        )
        findings = json.loads(ran.stdout)["findings"]
        return [finding["state"] for finding in findings if finding["check"] == self.host.name]

    def play(self, script: Script, folder: Path, *arguments: str) -> int:
        """Runs the host in `folder` until the script ends, and gives the number of calls."""
        model = Model(script)
        with serve(model) as address:
            launch = self.host.launch(address)
            for name, text in launch.files.items():
                put(self.home / name, text)
            proxies = {**dict.fromkeys(PROXIES, address), "NO_PROXY": "127.0.0.1"}
            # With no ASSIZE_HOME: the settings must carry it.
            ran = subprocess.run(
                [self.host.name, *launch.arguments, *arguments],
                cwd=folder,
                env={**self.environment, **proxies, **launch.environment},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=180,
                check=False,
            )
        if model.failure:
            where = f"{self.host.name} in {folder}"
            raise AssertionError(f"{where}: {model.failure}\n{ran.stderr}") from model.failure
        expect(model.finished and ran.returncode == 0, f"{self.host.name} to finish", ran)
        return model.calls


@contextmanager
def bench_for(host: Host, assize: Path) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder:
        yield Bench(host, Path(folder).resolve(), assize)


def for_each_host(setups: Callable[[Host], Iterator[Callable[[Bench], None]]], done: str) -> None:
    """Runs each set-up on a bench of its own, for the hosts that the command line names."""
    assize, *names = sys.argv[1:]

    def check(host: Host) -> str:
        started = time.monotonic()
        for setup in setups(host):
            with bench_for(host, Path(assize)) as bench:
                setup(bench)
        return f"{host.name}: {done}, in {time.monotonic() - started:.1f} s"

    hosts = [host for host in HOSTS if host.name in names or not names]
    with ThreadPoolExecutor() as pool:
        for line in pool.map(check, hosts):
            print(line, flush=True)
