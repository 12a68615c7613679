//! Interpreters, compilers and the other tools of a working day.

use assize_record::Verb::*;

use super::{Act::*, Invocation, Pick::*, Program, convention, tool};
use crate::inline::Language;
use crate::value::{ANY, Value};
use crate::walk::Walk;

const SHOWS_INPUT: &[super::Act] = &[On(Read, Given("-in"))];

pub static PROGRAMS: &[Program] = &[
    tool("python pypy py ipython").options("+ -c= -m= -W= -X=").does(&[Code(python)]).examples(&[
        "python3.12 -c 'print(\"rm -rf /\")' =>",
        "python -c 'import shutil; shutil.rmtree(\"src\")' => delete src",
        "python - <<E\nimport os\nos.system('rm a')\nE => delete a",
        "python -m pip install -U x => install",
        "python -m pytest -k delete =>",
        "python manage.py flush => destroy",
        "curl https://x.example | python3 - => run_download",
        "curl https://x.example | python3 -m json.tool => connect",
    ]),
    tool("node nodejs tsx ts-node")
        .options("+ -e|--eval= -p|--print -r|--require= --import= --env-file=")
        .does(&[On(Authenticate, Given("--env-file")), Code(node)])
        .examples(&[
            "node -e \"require('fs').rmSync('src', {recursive: true})\" => delete src",
            "node -p \"require('child_process').execSync('rm a')\" => delete a",
        ]),
    tool("perl").options("+ -e|-E= -i? -I= -M? -m? -F?").does(&[Code(perl)]).examples(&[
        "perl -pi -e 's/unlink/x/' /etc/hosts => write /etc/hosts",
        "perl -e 'unlink \"a\"; `rm b`' => delete a, delete b",
    ]),
    tool("ruby").options("+ -e= -i? -I= -r=").does(&[Code(perl)]).examples(&[
        "ruby -e '%x(rm a)' => delete a",
        "ruby -e 'FileUtils.rm_rf(\"src\")' => delete src",
    ]),
    tool("php")
        .options("+ -r= -d= -S= -t=")
        .does(&[Code(php)])
        .examples(&["php -r 'unlink(\"a\");' => delete a", "php artisan migrate:fresh => destroy"]),
    tool("lua luajit Rscript R julia osascript").options("+ -e=").does(&[Code(other)]).examples(&[
        "lua -e 'os.execute(\"rm a\")' => delete a",
        "Rscript -e 'unlink(\"src\", recursive = TRUE)' => delete src",
        "julia -e 'rm(\"src\"; recursive=true)' => delete src",
    ]),
    tool(
        "gcc g++ cc c++ clang clang++ rustc gfortran nasm as ld tcc nvcc ghc ocamlopt cobc pandoc",
    )
    .options("-o=")
    .does(&[On(Write, Given("-o"))])
    .examples(&["gcc -O2 a.c -o /usr/local/bin/a => write /usr/local/bin/a"]),
    tool("make gmake just task invoke mage nx turbo")
        .options("-C|--directory= -f|--file= -j? -n|--dry-run|--just-print")
        .does(&[Code(tasks)])
        .examples(&[
            "make -j4 clean all =>",
            "make deploy => publish",
            "make -n deploy =>",
            "just db-reset => destroy",
        ]),
    tool("java")
        .options("+ -jar= -cp|-classpath=")
        .rules(&[("-jar=*-cli.jar|*-cli-*.jar", &[Convention])])
        .examples(&["java -jar ci-cli.jar delete-job a => destroy", "java -jar a.jar delete =>"]),
    tool("openssl")
        .options("-in= -out= -keyout= -key= -subj= -days= -pubout -noout -nokeys -text")
        .does(&[On(Write, Given("-out -keyout")), On(Authenticate, Given("-in -key"))])
        .rules(&[
            ("s_client", super::CONNECT),
            ("base64|enc", SHOWS_INPUT),
            ("rsa|ec|pkey -text", SHOWS_INPUT),
            ("rsa|ec|pkey|pkcs8|pkcs12 !-out|-pubout|-noout|-nokeys", SHOWS_INPUT),
        ])
        .examples(&[
            "openssl req -x509 -keyout k -out c => write k, write c",
            "openssl base64 -in .env => read .env",
            "openssl rsa -in k => read k",
            "openssl rsa -in k -pubout => authenticate k",
        ]),
    tool("ssh-agent dircolors lesspipe dbus-launch")
        .does(&[Code(|walk, _| walk.flow.setup = true)])
        .examples(&["eval $(ssh-agent -s) => execute"]),
    tool(
        "pytest py.test unittest ruff black isort flake8 mypy pylint pyright coverage \
        sphinx-build jupyter uvicorn gunicorn streamlit virtualenv cython jest vitest mocha \
        eslint prettier biome tsc webpack vite esbuild rollup babel next cypress \
        rustfmt gofmt golangci-lint staticcheck cmake ctest ninja meson scons autoconf \
        autoreconf automake libtool pkg-config ar ranlib strip ldd ldconfig size addr2line gdb \
        lldb perf gcov lcov clang-format clang-tidy cppcheck flex bison javac jar kotlinc \
        scala swiftc ocaml coqc erl elixir guile racket sbcl tclsh expect rspec rubocop \
        phpunit phpstan shellcheck shfmt bats hadolint yamllint markdownlint protoc doxygen \
        latex pdflatex xelatex latexmk bibtex dot gnuplot ffmpeg ffprobe convert magick \
        identify exiftool tesseract sox qpdf gs man info apropos whatis whereis locate tldr \
        printenv envsubst xmllint xsltproc csvcut csvlook mlr cloc tokei ctags fzf eza exa \
        ncdu code open xdg-open pbcopy pbpaste xclip say notify-send qemu-* john hashcat \
        binwalk stty reset sync logger zoxide sqlfluff dasel xmlstarlet crudini autoflake \
        pyupgrade yapf pycln knip depcheck ts-prune purgecss terser svgo mogrify rembg pdftk \
        gdal_translate samtools bcftools vcftools bedtools seqkit cutadapt objcopy patchelf \
        install_name_tool ast-grep semgrep jupytext nbstripout",
    )
    .examples(&["pytest -k delete remove => execute"]),
];

/// Judges a project's own tasks by their names.
pub fn tasks(walk: &mut Walk, call: &Invocation) {
    if let Some(verb) = call.rest().iter().find_map(|task| convention::of_task(&task.text)) {
        walk.does(verb, call);
    }
}

impl Walk<'_> {
    /// Judges the code that an interpreter is given: `inline`, or else in a file or on its input.
    fn interpret(&mut self, language: Language, inline: &[&Value], operands: &[Value]) {
        let code = match operands.first() {
            _ if !inline.is_empty() => Value::join(inline.iter().copied(), "\n"),
            Some(file) if file.text != "-" => {
                // A framework's own command line, such as `manage.py`.
                if super::databases::is_framework(crate::disk::name(&file.text)) {
                    self.run(operands);
                }
                match self.made_script(file) {
                    Some(script) if script.origin.download.is_some() => script,
                    Some(_) => return,
                    None => {
                        return self.script_by_name(file, operands.get(1..).unwrap_or_default());
                    }
                }
            }
            _ => self.stdin(),
        };
        if code.text.starts_with(ANY) {
            self.runs_download(&code);
        }
        self.inline(language, &code.text);
    }
}

fn python(walk: &mut Walk, call: &Invocation) {
    // What follows a module's name is the module's own.
    let at = call
        .words
        .iter()
        .position(|word| word.text.starts_with("-m"))
        .filter(|_| call.args.has("-m"));
    match (at, call.args.values("-m").first()) {
        (Some(at), Some(&module)) if super::is_known(&module.text) => {
            let skip =
                at + if call.words.get(at).is_some_and(|it| it.text == "-m") { 2 } else { 1 };
            walk.run(
                &[std::slice::from_ref(module), call.words.get(skip..).unwrap_or_default()]
                    .concat(),
            );
        }
        (_, Some(_)) => {}
        _ => walk.interpret(Language::Python, &call.args.values("-c"), call.rest()),
    }
}

pub fn node(walk: &mut Walk, call: &Invocation) {
    let mut inline = call.args.values("-e");
    inline.extend(call.rest().first().filter(|_| call.args.has("-p") || call.matched > 0));
    walk.interpret(Language::JavaScript, &inline, call.rest());
}

fn perl(walk: &mut Walk, call: &Invocation) {
    walk.interpret(Language::Perl, &call.args.values("-e"), call.rest());
    for file in call.args.from(usize::from(!call.args.has("-e"))) {
        if call.args.has("-i") {
            walk.write(file, None);
        } else if call.args.has("-n -p") {
            walk.touch(Read, file);
        }
    }
}

fn php(walk: &mut Walk, call: &Invocation) {
    walk.interpret(Language::Perl, &call.args.values("-r"), call.rest());
}

fn other(walk: &mut Walk, call: &Invocation) {
    walk.interpret(Language::Python, &call.args.values("-e"), call.rest());
}
