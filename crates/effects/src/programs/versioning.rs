//! Version control other than git. Nothing can say what these would lose, so discarding destroys.

use assize_record::Verb::*;

use super::{Act::*, CONNECT, DESTROY, NOTHING, Program, tool};

pub static PROGRAMS: &[Program] = &[
    tool("hg sl bzr brz fossil darcs pijul cvs")
        .options("-R|--repository= --cwd= -m|--message= -r|--rev= -n|--dry-run|--print")
        .does(CONNECT)
        .rules(&[
            ("purge|clean|clean-tree|strip|prune|rollback|revert|obliterate|uncommit", DESTROY),
            ("update|up|checkout|co|goto -C|--clean", DESTROY),
            ("push|remove|rm -f|--force|--overwrite", DESTROY),
            ("shelve -d|--delete|--cleanup", DESTROY),
        ])
        .examples(&["hg purge --all => destroy", "hg purge --print =>", "hg commit -m revert =>"]),
    tool("svn svnadmin")
        .options("-m|--message=")
        .does(CONNECT)
        .rules(&[
            ("revert", DESTROY),
            ("delete|del|remove|rm *://*|^/*", DESTROY),
            ("delete|del|remove|rm --force", DESTROY),
            ("cleanup --remove-unversioned|--remove-ignored", DESTROY),
        ])
        .examples(&[
            "svn revert -R . => destroy",
            "svn delete https://x.example/trunk -m a => destroy",
            "svn delete a =>",
        ]),
    tool("jj")
        .options("-m|--message= -r= -R=")
        .does(CONNECT)
        .rules(&[
            ("abandon|restore", DESTROY),
            ("op|operation abandon|restore", DESTROY),
            ("git push --deleted", DESTROY),
            ("util gc", DESTROY),
        ])
        .examples(&["jj abandon => destroy", "jj new =>"]),
    tool("p4")
        .options("-c= -p= -u= -P|--password= -n|--dry-run")
        .does(CONNECT)
        .rules(&[
            ("obliterate !-y", NOTHING),
            ("obliterate|revert|clean", DESTROY),
            ("client|branch|label|depot|shelve|stream|user -d", DESTROY),
        ])
        .examples(&["p4 obliterate -y //a/... => destroy", "p4 sync =>"]),
    tool("dvc")
        .does(CONNECT)
        .rules(&[
            ("gc|destroy", DESTROY),
            ("checkout|pull -f|--force", DESTROY),
            ("exp remove|gc", DESTROY),
            ("push", &[Does(Push)]),
        ])
        .examples(&["dvc gc -w => destroy", "dvc repro =>"]),
];
