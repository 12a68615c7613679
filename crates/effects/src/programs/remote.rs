//! Programs that give commands to other machines, beside `ssh`.

use assize_record::Verb::*;

use super::network::may_overwrite;
use super::{
    ADMINISTER, Act, Act::*, DESTROY, Invocation, NOTHING, PUBLISH, Pick::*, Program, convention,
    service, tool,
};
use crate::options::Args;
use crate::value::Value;
use crate::walk::Walk;

/// Gives the operands to a shell on the other machine.
pub const SHELL: &[Act] = &[ShellThere(All)];
/// Gives it the value of `--command`.
pub const COMMAND: &[Act] = &[ShellThere(Given("--command"))];

pub static PROGRAMS: &[Program] = &[
    service("ansible ansible-playbook", "~/.ssh")
        .options("-a|--args|--command= -m= -i= -u= -e= -l= -C|--check")
        .rules(&[
            ("-C|--syntax-check|--list-hosts|--list-tasks|--version", NOTHING),
            ("-a=*state=absent*", DESTROY),
            ("-a=*state=stopped*", ADMINISTER),
            ("-m=*reboot", ADMINISTER),
            ("-a", COMMAND),
            ("*.yml|*.yaml", PUBLISH),
        ])
        .examples(&[
            "ansible all -a 'rm -r /srv' => destroy",
            "ansible-playbook site.yml => publish",
        ]),
    service("salt salt-ssh salt-call salt-run salt-key salt-cloud", "~/.ssh")
        .rules(&[
            (".. test=true", NOTHING),
            (".. cmd.*", SHELL),
            (".. state.apply|state.highstate|state.sls", PUBLISH),
            ("-d|-D", DESTROY),
        ])
        .examples(&[
            "salt '*' cmd.run 'rm -rf /data' => destroy",
            "salt '*' pkg.remove a => destroy",
            "salt '*' test.ping =>",
        ]),
    service("pdsh clush pssh parallel-ssh dsh mussh", "~/.ssh")
        .options("+ -w= -x= -g= -h= -H= -l= -t= -f= -p= -m= -R=")
        .rules(&[("", SHELL)])
        .examples(&["pdsh -w a,b 'rm -rf /data' => destroy", "pssh -h hosts -i uptime =>"]),
    service("knife bolt tsh kamal cap dokku", "~/.ssh ~/.chef ~/.tsh")
        .rules(&[("ssh *", SHELL), ("command run", SHELL), ("app|server exec", SHELL)])
        .examples(&["knife ssh 'role:web' 'sudo reboot' => administer", "knife node list =>"]),
    tool("adb")
        .options("+ -s= -H= -P= -t=")
        .rules(&[("shell", SHELL), ("uninstall", DESTROY), ("reboot", ADMINISTER)])
        .examples(&["adb shell rm -r /sdcard/DCIM => destroy", "adb devices =>"]),
    service("sftp ftp lftp ncftp smbclient cadaver", "~/.ssh ~/.netrc")
        .options("-e|-c|--command= -b|--file= -i= -P= -o= -u|-U|--auth=")
        .rules(&[("", &[Code(dialogue)])])
        .examples(&[
            "sftp host <<< 'rm a' => destroy",
            "lftp -e 'mirror -R --delete . /; quit' host => destroy",
            "sftp host <<< 'put a /srv/a' => destroy",
            "sftp host <<< 'put a /tmp/a' =>",
            "sftp host <<< 'get delete' =>",
        ]),
    service("nsupdate zkCli.sh zookeeper-shell zookeeper-shell.sh hbase kadmin kadmin.local", "")
        .options("-q|--command= -k= -server=")
        .does(&[Code(dialogue)])
        .examples(&[
            "echo 'update delete a.example A' | nsupdate => destroy",
            "zkCli.sh -server h deleteall /a => destroy",
        ]),
];

impl Walk<'_> {
    /// Judges by convention each line of what is said to a program with commands of its own.
    pub fn converse(&mut self, text: &Value, call: &Invocation) {
        for line in text.split("\n;") {
            let words = line.split(" \t\r");
            if !self.spend(16 + words.len()) {
                return;
            }
            let name = words.first().map_or("", |word| &word.text);
            let args = Args::parse("", &words);
            let said = Invocation { name: "", words: &words, args, matched: 0 };
            let verb = match name {
                "put" | "mput" => may_overwrite(said.args.operand(2)).then_some(Destroy),
                "cd" | "lcd" | "mkdir" => None,
                "mrm" | "mdelete" | "deltree" => Some(Destroy),
                _ => convention::verb(&said, true),
            };
            if let Some(verb) = verb {
                let said = said.address(words.len());
                self.named(
                    verb,
                    &format!("what `{}` names, through {}", said.trim(), call.quoted()),
                );
            }
        }
    }
}

fn dialogue(walk: &mut Walk, call: &Invocation) {
    let files = call.args.values("--file").into_iter().filter(|file| file.text != "-");
    let mut texts: Vec<Value> = files.map(|file| walk.open(file)).collect();
    texts.extend(call.args.values("--command").into_iter().cloned());
    texts.push(walk.open_stdin());
    walk.converse(&Value::join(&texts, "\n"), call);
}
