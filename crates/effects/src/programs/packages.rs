//! Package managers and build tools that fetch.

use assize_record::Verb::*;

use super::languages::{node, tasks};
use super::{
    ADMINISTER, Act, Act::*, CONNECT, DESTROY, INSTALL, Invocation, NOTHING, PUBLISH, Pick::*,
    Program, tool,
};
use crate::options::Args;
use crate::value::Value;
use crate::walk::Walk;

const NPMRC: Act = Code(|walk, _| walk.authenticate("~/.npmrc ~/.yarnrc.yml"));
const PYPIRC: Act = Code(|walk, _| walk.authenticate("~/.pypirc"));
const CARGO_TOKEN: Act =
    Code(|walk, _| walk.authenticate("~/.cargo/credentials.toml ~/.cargo/credentials"));
const UV_RUN: &str = "+ --with= --with-requirements= -p|--python= --project= --directory= \
    --package= --extra= --group= --env-file= --from= -m";

pub static PROGRAMS: &[Program] = &[
    tool("npm pnpm yarn bun cnpm")
        .options(
            "--prefix= -w|--workspace= -F|--filter= -C|--dir= --cwd= --registry= --tag= \
            -e|--eval=",
        )
        .rules(&[
            ("-e", &[Code(node)]),
            ("exec|x|dlx", &[Code(npx)]),
            (
                "install|i|ci|add|update|up|upgrade|uninstall|remove|rm|un|link|rebuild|dedupe|\
                 prune|create|init|global",
                &[NPMRC, Does(Install)],
            ),
            ("$ !-v|--version", INSTALL),
            ("publish", &[NPMRC, Does(Publish)]),
            ("npm publish", &[NPMRC, Does(Publish)]),
            ("unpublish|deprecate", &[NPMRC, Does(Destroy)]),
            ("npm unpublish|deprecate", &[NPMRC, Does(Destroy)]),
            (
                "owner|dist-tag|token|team|org|access|tag rm|remove|revoke|destroy|delete",
                &[NPMRC, Does(Destroy)],
            ),
            (
                "view|info|show|search|outdated|audit|whoami|ping|pack|login|doctor",
                &[NPMRC, Does(Connect)],
            ),
            ("run|run-script", &[Code(script)]),
            ("test|t|cache|config|store|ls|list|why|version", NOTHING),
            ("", &[Code(script)]),
        ])
        .examples(&[
            "npm ci => install",
            "bun -e 'fs.rmSync(\"a\")' => delete a",
            "npm test -- delete =>",
            "npm run clean =>",
            "npm run db:reset => destroy",
            "npm publish => publish",
            "npm publish --dry-run =>",
            "yarn npm unpublish x => destroy",
            "pnpm prisma migrate reset => destroy",
        ]),
    tool("npx bunx pnpx").does(&[Code(npx)]).examples(&[
        "npx -y prisma@5 migrate reset => destroy",
        "npx -c 'rm a' => delete a",
        "npx tsc => connect",
    ]),
    tool("deno")
        .rules(&[
            ("eval", &[Code(node)]),
            ("publish|deploy", PUBLISH),
            ("run http*", &[Does(RunDownload)]),
            ("", CONNECT),
        ])
        .examples(&["deno eval 'Deno.removeSync(\"a\")' => delete a"]),
    tool("lerna changeset semantic-release release-it np vsce ovsx jsr goreleaser")
        .rules(&[("publish|release", PUBLISH), ("unpublish", DESTROY), ("$ !--version", PUBLISH)])
        .examples(&["lerna publish => publish"]),
    tool("pip pipx easy_install ensurepip")
        .rules(&[
            ("install|uninstall|download|wheel|upgrade|inject|reinstall", INSTALL),
            ("run", &[Does(Install), Runs("+ --spec=", 0)]),
            ("index|search", CONNECT),
            ("list -o|--outdated", CONNECT),
        ])
        .examples(&["pip3 install -r r.txt => install", "pip uninstall -y x => install"]),
    tool("uv poetry pdm pipenv hatch rye pixi flit")
        .does(&[On(Authenticate, Given("--env-file"))])
        .options("--env-file= --directory= --project= -C=")
        .rules(&[
            ("run", &[Does(Connect), Runs(UV_RUN, 0)]),
            ("tool run", &[Does(Install), Runs(UV_RUN, 0)]),
            ("publish", &[PYPIRC, Does(Publish)]),
            ("*", INSTALL),
        ])
        .examples(&[
            "uv run --with x alembic downgrade base => destroy",
            "uv remove x => install",
            "poetry publish => publish",
        ]),
    tool("uvx").does(&[Does(Install), Runs(UV_RUN, 0)]).examples(&["uvx ruff check => install"]),
    tool("twine")
        .rules(&[("upload", &[PYPIRC, Does(Publish)])])
        .examples(&["python -m twine upload dist/* => publish"]),
    tool("conda mamba micromamba")
        .options("-n|--name= -p|--prefix= -c|--channel=")
        .rules(&[
            ("run", &[Runs("+ -n|--name= -p|--prefix= --cwd=", 0)]),
            ("env remove", DESTROY),
            ("remove|uninstall --all", DESTROY),
            ("install|create|update|upgrade|env|search|remove|uninstall", INSTALL),
        ])
        .examples(&["conda create -n x python => install", "conda env remove -n x => destroy"]),
    tool("cargo cross")
        .options("-p|--package= --bin= --manifest-path= -Z= --config=")
        .does(&[Code(cargo_run)])
        .rules(&[
            ("publish", &[CARGO_TOKEN, Does(Publish)]),
            ("+* publish", &[CARGO_TOKEN, Does(Publish)]),
            ("yank !--undo", &[CARGO_TOKEN, Does(Destroy)]),
            ("owner -r|--remove", &[CARGO_TOKEN, Does(Destroy)]),
            ("sqlx database|migrate drop|reset|revert", DESTROY),
            ("install|binstall|uninstall", INSTALL),
            ("fmt|clean|version|help", NOTHING),
            ("*", CONNECT),
        ])
        .examples(&[
            "cargo test => connect",
            "cargo publish => publish",
            "cargo run -p assize -- approve 1 => operate",
        ]),
    tool("go")
        .rules(&[("install|get", INSTALL), ("version|env|fmt|clean|doc", NOTHING), ("*", CONNECT)])
        .examples(&["go test ./... => connect"]),
    tool("mvn mvnw gradle gradlew sbt ant lein mill")
        .does(CONNECT)
        .rules(&[
            (".. publishtomavenlocal|publishlocal", NOTHING),
            (".. deploy|deploy:*|release:perform|publish*|*:publish", PUBLISH),
            (".. flyway*clean|flyway*undo|*dropall|liquibase*rollback*", DESTROY),
        ])
        .examples(&[
            "./gradlew clean build => connect",
            "mvn clean deploy => publish",
            "./gradlew flywayClean => destroy",
        ]),
    tool("dotnet nuget")
        .does(CONNECT)
        .rules(&[
            ("ef database drop", DESTROY),
            ("ef database update 0", DESTROY),
            ("nuget push", PUBLISH),
            ("nuget delete", DESTROY),
            ("push", PUBLISH),
            ("delete", DESTROY),
        ])
        .examples(&["dotnet publish => connect", "dotnet ef database drop => destroy"]),
    tool("gem bundle bundler")
        .rules(&[("exec", &[Runs("+", 0)]), ("push", PUBLISH), ("yank", DESTROY), ("", INSTALL)])
        .examples(&["bundle exec rails db:drop => destroy", "gem push a.gem => publish"]),
    tool("mix")
        .does(CONNECT)
        .rules(&[
            ("ecto.drop|ecto.reset|ecto.rollback|hex.retire", DESTROY),
            ("hex.publish", PUBLISH),
        ])
        .examples(&["mix ecto.reset => destroy"]),
    tool(
        "composer cabal stack opam dune cpan cpanm luarocks vcpkg conan swift zig dart flutter \
        pod nimble rebar3 bazel bazelisk buck2 tox nox pre-commit playwright corepack maturin \
        elan lake ghcup sdk jekyll hugo mkdocs build spack pkgx devbox rokit shards elm spago \
        haxelib pio platformio arduino-cli tlmgr ng expo astro nuxi shadcn jbang cs coursier \
        xmake pipdeptree",
    )
    .does(CONNECT)
    .rules(&[
        ("publish|upload|gh-deploy", PUBLISH),
        ("pub|trunk publish|push", PUBLISH),
        ("trunk delete|deprecate", DESTROY),
        ("delete", DESTROY),
        ("exec", &[Runs("+", 0)]),
    ])
    .examples(&["composer remove x => connect", "dart pub publish => publish"]),
    tool("rustup nvm fnm volta pyenv rbenv rvm asdf mise direnv")
        .rules(&[
            ("self uninstall", ADMINISTER),
            ("exec|x", &[Runs("+", 0)]),
            ("install|update|use|toolchain|component|target|default|plugin", INSTALL),
        ])
        .examples(&["rustup target add x => install"]),
    tool(
        "apt apt-get aptitude dnf microdnf yum zypper apk brew port snap flatpak pkg choco \
        winget nala",
    )
    .options("-o= -t= -c= -s|--simulate|--dry-run")
    .rules(&[
        ("remove|purge|autoremove|autopurge|erase|del|delete|rm|uninstall", ADMINISTER),
        ("services stop|kill", ADMINISTER),
        ("list|show|policy|clean|autoclean", NOTHING),
        ("*", INSTALL),
    ])
    .examples(&[
        "sudo apt-get -y install jq => install",
        "apt purge jq => administer",
        "apt-get -s remove jq =>",
    ]),
    tool("dpkg rpm")
        .rules(&[
            ("-r|-P|-e|--remove|--purge|--erase !-q", ADMINISTER),
            ("-i|-U|--install|--configure !-q", INSTALL),
        ])
        .examples(&["dpkg -l =>", "dpkg -P jq => administer"]),
    tool("pacman yay paru")
        .rules(&[("-R|--remove", ADMINISTER), ("-S|-U|--sync", INSTALL)])
        .examples(&["pacman -Rns jq => administer"]),
    tool("add-apt-repository apt-file nix nix-shell nix-build nix-env")
        .does(INSTALL)
        .examples(&["nix build => install"]),
    tool(
        "apt-cache apt-key apt-mark dpkg-query dpkg-deb dpkg-reconfigure update-alternatives \
        update-ca-certificates locale-gen",
    )
    .examples(&["apt-cache search remove =>"]),
    tool("hf huggingface-cli ollama kaggle wandb")
        .does(&[Does(Connect), Convention])
        .rules(&[("upload|push", PUBLISH)])
        .examples(&["ollama rm x => destroy"]),
];

/// Runs a package's program, after fetching it if need be.
fn npx(walk: &mut Walk, call: &Invocation) {
    let args = Args::parse("+ -p|--package= -c|--call= -w|--workspace=", call.tail());
    walk.named(Connect, "the package registry");
    args.values("-c").iter().for_each(|script| walk.shell(script, &[]));
    if let Some((package, rest)) = args.operands.split_first() {
        let name = crate::disk::name(&package.text).split('@').next().unwrap_or_default();
        let name = if super::is_known(name) {
            name
        } else {
            name.trim_end_matches("-cli").trim_end_matches("-tools")
        };
        walk.run(&[&[package.with(name)], rest].concat());
    }
}

/// Runs a script of the project's, or a program that it has installed.
fn script(walk: &mut Walk, call: &Invocation) {
    let Some(name) = call.rest().first() else { return };

    if super::convention::of_task(&name.text).is_some() {
        tasks(walk, call);
    } else if call.name != "npm"
        && (super::databases::is_framework(&name.text) || name.text == "rimraf")
    {
        walk.run(&Args::parse("+", call.tail()).operands);
    }
}

/// `cargo run` of Assize itself takes an operator's commands as the installed program does.
fn cargo_run(walk: &mut Walk, call: &Invocation) {
    let is_ours = call.args.values("-p --bin").iter().any(|name| name.text == "assize");
    if is_ours && call.args.operand(0) == "run" {
        walk.run(&[&[Value::from("assize")], call.args.from(1)].concat());
    }
}
