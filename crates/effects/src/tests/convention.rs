//! Programs that no table knows. `ours` is installed.

use super::check;

#[test]
fn finds_the_verb_wherever_it_stands() {
    check(&[
        "ours --site a org team member remove b => destroy",
        "ours deleteBucket a => destroy",
        "ours deleteall /a => destroy",
        "ours vm.destroy a => destroy",
        "ours logs delete a => destroy",
        "ours index clear a => destroy",
        "ours --action=delete => destroy",
        "ours fs -rm -r /a => destroy",
        "ours merge 3 --delete-branch => destroy",
        "ours --unregister a => destroy",
        "ours run --full-refresh => destroy",
        "ours import --drop-existing => destroy",
        "ours site empty --yes => destroy",
        "ours import --replace-all a.zip => destroy",
        "ours files delete a.pdf => destroy",
        "ours node drain a => administer",
        "ours cluster stop => administer",
        "ours deploy web => publish",
        "acmedelete a => destroy",
        "trash-empty => destroy",
        "Remove-AcmeGroup -Name a => destroy",
        "ours exec prod -- dropdb a => destroy",
        "./scripts/drop_db.sh prod => destroy",
    ]);
}

#[test]
fn leaves_alone_what_only_looks_or_rehearses() {
    check(&[
        "ours delete --help =>",
        "ours delete -h =>",
        "ours delete help =>",
        "ours help delete =>",
        "ours purge -dry-run =>",
        "ours deploy status =>",
        "ours backup restore list =>",
        "ours list --deleted --delete-protection =>",
        "ours sync --delete=false --no-purge =>",
        "ours search delete =>",
        "ours --title delete =>",
        "ours --remove-unused --drop-last remove.txt a.rb =>",
        "ours pages remove -p 1 in.pdf out.pdf =>",
        "ours train.py --truncate =>",
        "ours cache purge =>",
        "ours stop =>",
        "acme-undelete a =>",
        "acmedelete --version =>",
        "python clean_data.py; ./todo delete 3 =>",
    ]);
}
