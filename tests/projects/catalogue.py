"""The projects: their files, and commands with what each must print. Each command must succeed.

Where a registry has a real project with its tests, that is what is built.
"""

from dataclasses import dataclass, field


@dataclass
class Project:
    name: str
    steps: list[tuple[str, str]]
    files: dict[str, str] = field(default_factory=dict)
    is_quick: bool = False


MAKE = Project(
    "make",
    [
        ("make -j2 check", "sum 5"),
        ("make install && ~/.local/bin/sum", "sum 5"),
        ("make clean && make install", "cc"),
        ("gdb -batch -ex 'break add' -ex run -ex 'print a' -ex continue ./sum", "$1 = 2"),
    ],
    {
        "Makefile": """
CFLAGS = -g
sum: sum.o add.o
check: sum
\t./sum
install: sum
\tinstall -D sum $(HOME)/.local/bin/sum
clean:
\trm -f sum *.o
""",
        "add.c": "int add(int a, int b) { return a + b; }\n",
        "sum.c": """
#include <stdio.h>
int add(int, int);
int main() { printf("sum %d", add(2, 3)); }
""",
        ".gitignore": "sum\n*.o\n",
    },
    is_quick=True,
)

GIT = Project(
    "git",
    [
        ("git lfs install && git lfs track '*.bin'", "Tracking"),
        ("head -c 300000 /dev/urandom >model.bin && git add -A", ""),
        ("chmod +x checks/* && git -c core.hooksPath=checks commit -m model", "checked"),
        ("git init -q --bare ../remote.git && git push file://$HOME/remote.git main", "main"),
        ("git clone -b main file://$HOME/remote.git ../copy && wc -c ../copy/model.bin", "300000"),
        ("git worktree add ../side && git -C ../side lfs ls-files", "model.bin"),
        ("git worktree remove ../side && git gc -q && git fsck && git lfs fsck", "OK"),
    ],
    {"checks/pre-commit": "#!/bin/sh\necho checked | tee ~/.checks.log"},
    is_quick=True,
)

POSTGRES = Project(
    "postgres",
    [("sh test.sh", "42"), ("sh test.sh", "42")],
    {
        "test.sh": """
set -e
data=$(mktemp -d)
as=
if [ "$(id -u)" = 0 ]; then
    chown nobody "$data"
    as="setpriv --reuid nobody --regid nogroup --clear-groups"
fi
cd "$data"
$as initdb -D db -U test -A trust --no-sync >/dev/null
$as pg_ctl -D db -l log -o "-p $PORT -k $data" -w start
trap '$as pg_ctl -D db -m fast stop; rm -rf "$data"' EXIT
psql -h "$data" -p "$PORT" -U test postgres -c 'create table t as select 42 as n'
psql -h 127.0.0.1 -p "$PORT" -U test postgres -c 'select n from t'
"""
    },
    is_quick=True,
)

BROWSER = (
    "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync"
    " --disable-background-networking --disable-component-update"
    " $([ $(id -u) = 0 ] && echo --no-sandbox)"
)
CHROMIUM = Project(
    "chromium",
    [
        (f"{BROWSER} --dump-dom file://$PWD/index.html", "<p>42</p>"),
        (f"{BROWSER} --screenshot=page.png file://$PWD/index.html && ls", "page.png"),
    ],
    {"index.html": "<p></p><script>document.querySelector('p').textContent = 6 * 7</script>"},
    is_quick=True,
)

NODE = {
    "package.json": '{"name": "app", "type": "module", "scripts": {"test": "node --test"}}',
    "time.test.js": """
import ms from "ms";
import assert from "node:assert";
import test from "node:test";
test("a day", () => assert.equal(ms("1d"), 86400000));
""",
    ".gitignore": "node_modules\ndist\n*.log\n",
}
NPM = Project(
    "npm",
    [
        ("npm install ms@2.1.3 && npm test", "pass 1"),
        ("npm ci && npm test", "pass 1"),
        ("npx --yes semver@7.6.3 1.2.3 -i minor", "1.3.0"),
    ],
    NODE,
    is_quick=True,
)
PNPM = Project(
    "pnpm",
    [
        ("npm install --global --prefix ~/.local pnpm@9", "added"),
        ("~/.local/bin/pnpm add ms@2.1.3 esbuild@0.24 && ~/.local/bin/pnpm test", "pass 1"),
        ("rm -rf node_modules && ~/.local/bin/pnpm install && ~/.local/bin/pnpm test", "pass 1"),
        ("~/.local/bin/pnpm remove esbuild && ~/.local/bin/pnpm store prune", "Removed"),
    ],
    NODE,
)

FETCH = "curl -sS --noproxy '*' --retry 30 --retry-delay 1 --retry-connrefused 127.0.0.1:$PORT"
VITE = Project(
    "vite",
    [
        ("npm install vite@6", "added"),
        (
            "nohup node_modules/.bin/vite --host 127.0.0.1 --port $PORT >dev.log 2>&1 &"
            f" echo $! >pid.log; {FETCH}/main.js",
            "first",
        ),
        (f"sed -i s/first/second/ main.js && sleep 2 && {FETCH}/main.js", "second"),
        ("kill $(cat pid.log); cat dev.log", "page reload main.js"),
        ("npx vite build && npx vite build", "built in"),
    ],
    NODE
    | {
        "index.html": '<script type="module" src="/main.js"></script>',
        "main.js": 'document.title = "first";',
    },
)

UNPACK = (
    ".venv/bin/pip download -q --no-deps --no-binary idna -d /tmp/sdist$PORT idna==3.10"
    " && tar -xf /tmp/sdist$PORT/idna-3.10.tar.gz --strip-components 1 --no-same-owner"
    " && rm -r /tmp/sdist$PORT"
)
PIP = Project(
    "pip",
    [
        ("python3 -m venv .venv && .venv/bin/pip install pytest pytest-xdist", "Successfully"),
        (UNPACK, ""),
        (".venv/bin/pip install -e . && .venv/bin/pytest -q -n 2", "passed"),
        (".venv/bin/pip uninstall -y pytest-xdist && .venv/bin/pip cache purge", "removed"),
        ("printf 'next\\np 6*7\\nquit\\n' | python3 -m pdb idna/package_data.py", "42"),
    ],
    {".gitignore": ".venv\n"},
)
UV = Project(
    "uv",
    [
        ("python3 -m pip install --user --break-system-packages uv", "Successfully"),
        ("~/.local/bin/uv init --lib --name app && ~/.local/bin/uv add --dev pytest", "pytest"),
        ("~/.local/bin/uv run pytest -q", "1 passed"),
        ("~/.local/bin/uv tool install pycodestyle && ~/.local/bin/uv build", "Successfully built"),
        ("~/.local/bin/uv tool uninstall pycodestyle && ~/.local/bin/uv cache clean", "Removed"),
    ],
    {"test_app.py": "import app\n\n\ndef test_hello():\n    assert app.hello()\n"},
)

CARGO = Project(
    "cargo",
    [
        ("cargo info semver@1.0.23 && cp -r ~/.cargo/registry/src/*/semver-1.0.23/* .", "semver"),
        ("cargo test", "test result: ok"),
        ("cargo clean && cargo new --bin ~/tool && cargo install --path ~/tool", "Installed"),
        ("cargo install --force --path ~/tool && cargo uninstall tool", "Removing"),
    ],
    {".gitignore": "target\n"},
)

GO = Project(
    "go",
    [
        ("cp -rL $(go env GOROOT)/src/container/list . && go mod init example.com/app", "creating"),
        ("go vet ./... && go test ./...", "ok"),
        ("go install . && go install -ldflags=-s . && ~/go/bin/app", "built"),
        ("go env -w GOFLAGS=-mod=mod && go clean -cache -testcache && go env GOFLAGS", "-mod=mod"),
    ],
    {"main.go": 'package main\n\nfunc main() { println("built") }\n'},
)

# Debian's repository stands in for Maven Central.
MAVEN = Project(
    "maven",
    [
        ("mkdir ~/.m2 && cp -rL /usr/share/maven-repo ~/.m2/repository; ls ~/.m2", "repository"),
        ("sh pom.sh >pom.xml && mvn --offline --batch-mode test", "Tests run: 1, Failures: 0"),
        ("rm -rf target && mvn --offline --batch-mode test", "BUILD SUCCESS"),
    ],
    {
        "pom.sh": """
echo '<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId>
<artifactId>app</artifactId><version>1</version><properties>
<maven.compiler.source>17</maven.compiler.source><maven.compiler.target>17</maven.compiler.target>
</properties><dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId>
<version>4.x</version></dependency></dependencies><build><plugins>'
for plugin in maven-compiler-plugin maven-resources-plugin maven-surefire-plugin; do
    version=$(ls /usr/share/maven-repo/org/apache/maven/plugins/$plugin | grep -m1 '^[0-9]')
    echo "<plugin><artifactId>$plugin</artifactId><version>$version</version></plugin>"
done
echo '</plugins></build></project>'
""",
        "src/test/java/SumTest.java": """
public class SumTest {
    @org.junit.Test public void adds() { org.junit.Assert.assertEquals(5, 2 + 3); }
}
""",
        ".gitignore": "target\n",
    },
)

PROJECTS = [MAKE, GIT, POSTGRES, CHROMIUM, NPM, PNPM, VITE, PIP, UV, CARGO, GO, MAVEN]
