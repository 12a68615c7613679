//! Build folders that are deleted, and large files that are written over.

use super::*;

fn with_build() -> Night {
    let night = Night::new();
    night.shell(
        "echo /build >> .gitignore; echo {} > package.json; git add .; git commit -qm build
        mkdir -p build/deep; echo 'eight hours' > build/results.csv; seq 99 > build/deep/out.js
        ln -s deep build/link; git clone -q . build/clone; cd build/clone
        git commit -q --allow-empty -m unpushed",
    );
    night
}

#[test]
fn a_build_folder_comes_back_however_it_went() {
    let night = with_build();
    let before = night.tree();
    let commands = [
        "rm -rf build".into(),
        "rm -rf build/deep build/results.csv".into(),
        night.unread("git clean -ffdxq build"),
        night.unread("rm -rf build"),
        night.unread("python3 -c 'import shutil; shutil.rmtree(\"build\")'"),
        night.unread(
            ": >> build/results.csv; rm -rf build; mkdir build; echo anew > build/results.csv",
        ),
    ];
    for command in commands {
        night.bash(&command).passed();
        assert!(!night.has("build/deep"), "{command}");
        assert!(
            night.last_receipt()["changed"].as_u64() <= Some(3),
            "a folder stands for its files"
        );
        night.assize(&["undo", "--yes"]).passed().says("Undone");
        assert_eq!(night.tree(), before, "{command}");
        assert_eq!(night.shell("git -C build/clone log -1 --format=%s"), "unpushed\n");
    }
    assert_eq!(night.json(&["status"])["lost"], serde_json::json!([]));
    night.code("rm -rf build").passed().says("build was deleted");
}

#[test]
fn another_projects_build_folder_comes_back_too() {
    let night = Night::new();
    night.shell(
        "git init -q ~/other; cd ~/other; echo dist > .gitignore; echo {} > package.json
        mkdir -p dist node_modules/a; echo release > dist/app.tgz; echo a > node_modules/a/a.js",
    );
    let before = night.home_files();
    night.code("cd ~/other; rm -rf dist node_modules").passed();
    night.assize(&["undo", "--yes"]).passed();
    assert_eq!(night.home_files(), before);
}

#[test]
fn a_build_that_drops_its_own_files_costs_no_copy() {
    let night = with_build();
    night.code("perl -e 'unlink \"build/deep/out.js\"'; touch build/deep/new.js").passed();
    assert_eq!(night.shell("ls ../store/snapshots/built"), "");
}

#[test]
fn a_source_folder_with_the_mark_of_an_environment_is_kept() {
    let night = Night::new();
    night.shell("mkdir -p env/lib; touch env/pyvenv.cfg; echo 'my code' > env/tool.py");
    night.code("echo > env/tool.py").passed();
    night.assize(&["undo", "--yes"]).passed();
    assert_eq!(night.read("env/tool.py"), "my code\n");
}

#[test]
fn a_file_too_large_for_a_snapshot_is_kept_just_before_it_is_written_over() {
    let night = Night::new();
    night.enrol();
    let policy = night.assize(&["policy", "show"]).stdout.replace("file_mib = 256", "file_mib = 1");
    night.write("../policy.toml", policy);
    night
        .type_in(&["policy", "set", "../policy.toml"], &[crate::project::PASSPHRASE, "y"])
        .passed();
    night.shell("head -c 3000000 /dev/urandom | tee model.bin ~/a.bin > ~/b.bin");
    night.code(": > ~/a.bin; echo more >> ~/b.bin").passed();
    night.assize(&["undo", "--yes"]).passed();
    night.shell("cmp model.bin ~/a.bin && cmp model.bin ~/b.bin");
    let before = night.tree();
    night.code("printf changed | dd of=model.bin bs=1 seek=1500000 conv=notrunc").passed();
    assert_eq!(night.last_receipt()["uncovered"][0]["why"], "linked");
    night.assize(&["undo", "--yes"]).passed();
    assert_eq!(night.tree(), before);
}
