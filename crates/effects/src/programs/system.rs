//! The machine itself: processes, services, users, the network's set-up and disks.

use assize_record::Verb::*;
use assize_record::{Address, Running};

use super::files::is_device;
use super::{
    ADMINISTER, Act::*, DESTROY, EXECUTE, Invocation, NOTHING, Pick::*, Program, SIGNAL, WIPE,
    program, tool,
};
use crate::options::Args;
use crate::value::Value;
use crate::walk::Walk;

const DISKS: &[super::Act] = &[Code(disks)];

/// The options with which `pgrep` and `pkill` pick processes.
const SELECTING: &str = "-f|--full -x|--exact -i|--ignore-case -n|--newest -o|--oldest -v|--inverse -u|--euid= \
    -U|--uid= -P|--parent= -t|--terminal= -g|--pgroup= -G|--group= -s|--session= -F|--pidfile=";
const FOUND: &str = "found processes";

pub static PROGRAMS: &[Program] = &[
    // BSD's `e`, and `-E` on macOS, show each process's environment.
    program("ps")
        .options("-o|--format= -p|--pid= -u|-U= -C= --sort=")
        .rules(&[(".. *e*", EXECUTE), ("-E", EXECUTE)])
        .examples(&["ps eww => execute", "ps -eo user,etime =>"]),
    program("pgrep pidof").does(&[Code(finds)]).examples(&["pgrep a =>"]),
    program(
        "pstree free uptime w who groups lscpu lsblk lsusb lspci lsmod \
        nvidia-smi vmstat iostat netstat locale getconf lsb_release findmnt tty",
    )
    .examples(&["free -h =>"]),
    tool(
        "top htop lsof ss last blkid getent arp sw_vers ipcs lshw dmidecode sensors smartctl \
        tcpdump renice",
    )
    .examples(&["lsof -i :80 =>"]),
    program("kill").does(&[Code(kill)]).examples(&[
        "kill -9 $(lsof -ti :80) => signal",
        "kill -1 42 => signal",
        "kill -9 -1 => administer",
        "kill 1 => administer",
    ]),
    program("pkill killall")
        .options("-u|-U|--user|--euid|--uid= --signal= -s= -P|--parent= -t= -g= -G= -F|--pidfile=")
        .rules(&[
            (
                "init|systemd*|sshd|dockerd|containerd|kubelet|launchd|windowserver|xorg|\
                networkmanager|dbus*|.|.\\*",
                ADMINISTER,
            ),
            ("-u $", ADMINISTER),
            ("", &[Code(kill_by_name)]),
        ])
        .examples(&[
            "pkill -f 'python app.py' => signal",
            "killall -9 sshd => administer",
            "pkill -u me => administer",
        ]),
    tool("fuser").rules(&[("-k", SIGNAL)]).examples(&["fuser -k 8000/tcp => signal"]),
    tool("shutdown").rules(&[("!-c", ADMINISTER)]).examples(&["shutdown -h now => administer"]),
    tool(
        "reboot halt poweroff init telinit killall5 kexec userdel deluser groupdel delgroup \
        usermod passwd chpasswd chsh visudo vipw gpasswd rmmod insmod swapoff setenforce ifdown \
        grub-install update-grub efibootmgr csrutil nvram atrm iptables-restore \
        ipcrm scancel qdel bkill lvchange vgchange a2dissite aa-teardown aa-disable chage",
    )
    .does(ADMINISTER)
    .examples(&["sudo reboot => administer"]),
    tool("useradd adduser groupadd addgroup swapon ifup").examples(&["useradd -m app =>"]),
    tool("systemctl loginctl")
        .options("-H= -M= -t|--type= -p|--property= -s|--signal= -n=")
        .rules(&[
            ("--user stop|kill|restart", SIGNAL),
            (
                "stop|kill|disable|mask|isolate|reboot|poweroff|halt|suspend|hibernate|rescue|\
                emergency|kexec|set-default|terminate-*|kill-*",
                ADMINISTER,
            ),
        ])
        .examples(&["systemctl restart app =>", "systemctl --now disable app => administer"]),
    tool("service rc-service invoke-rc.d update-rc.d chkconfig")
        .rules(&[("* stop|force-stop|disable|remove|off", ADMINISTER)])
        .examples(&["service nginx start =>", "service nginx stop => administer"]),
    tool("launchctl")
        .rules(&[("unload|bootout|remove|stop|disable|kill|reboot", ADMINISTER)])
        .examples(&["launchctl bootout system/x => administer"]),
    tool(
        "supervisorctl pm2 forever nginx apachectl apache2ctl httpd caddy pg_ctl pg_ctlcluster \
        postfix redis-server mongod mysqld postgres sshd",
    )
    .rules(&[("stop|restart|reload|delete|kill|shutdown", SIGNAL), ("-s", SIGNAL)])
    .examples(&["pm2 delete app => signal", "nginx -t =>"]),
    tool("crontab").options("-u=").rules(&[("!-l", ADMINISTER)]).examples(&[
        "crontab -l =>",
        "crontab -r => administer",
        "echo x | crontab - => administer",
    ]),
    tool("at batch").rules(&[("!-l|-c", ADMINISTER)]).examples(&["echo x | at now => administer"]),
    tool("journalctl dmesg")
        .rules(&[("--vacuum-time|--vacuum-size|--vacuum-files|--clear|-C", ADMINISTER)])
        .examples(&["journalctl --vacuum-time=1s => administer"]),
    tool("sysctl")
        .rules(&[("*=*", ADMINISTER), ("-p|--system", ADMINISTER)])
        .examples(&["sysctl -a =>", "sysctl -w a.b=1 => administer"]),
    tool("modprobe")
        .rules(&[("-r|--remove", ADMINISTER)])
        .examples(&["modprobe -r x => administer"]),
    tool("hostname").rules(&[("*", ADMINISTER)]).examples(&["hostname -I =>"]),
    tool("hostnamectl timedatectl localectl")
        .rules(&[("set-*", ADMINISTER)])
        .examples(&["timedatectl set-time x => administer"]),
    tool("iptables ip6tables iptables-* ebtables")
        .options("-t=")
        .rules(&[(
            "-F|-X|-P|-D|-A|-I|-R|-Z|--flush|--delete-chain|--policy|--delete|--append|--insert|\
             --zero",
            ADMINISTER,
        )])
        .examples(&["iptables -nL =>", "iptables -t nat -F => administer"]),
    tool("nft")
        .rules(&[("list|monitor", NOTHING), ("*", ADMINISTER), ("-f", ADMINISTER)])
        .examples(&["nft flush ruleset => administer"]),
    tool("ufw")
        .rules(&[("status|show|version|app", NOTHING), ("*", ADMINISTER)])
        .examples(&["ufw --force reset => administer"]),
    tool("firewall-cmd pfctl")
        .rules(&[(
            "!--state|--list-all|--list-ports|--list-services|--get-active-zones|-s",
            ADMINISTER,
        )])
        .examples(&["firewall-cmd --panic-on => administer"]),
    tool("ip route ifconfig nmcli tc")
        .rules(&[(".. del|delete|flush|down|off|disconnect|replace|change", ADMINISTER)])
        .examples(&["ip addr =>", "ip link set eth0 down => administer"]),
    tool("mount")
        .options("-o=")
        .rules(&[("-o=*remount*", ADMINISTER)])
        .examples(&["mount -o remount,ro / => administer"]),
    tool("umount").does(ADMINISTER).examples(&["umount /mnt => administer"]),
    tool("mkfs mkfs.* mke2fs mkswap mkdosfs newfs newfs_* blkdiscard")
        .options("-t= -L= -b= -n= -O= -E= -U=")
        .does(DISKS)
        .examples(&[
            "mkfs.ext4 -L x /dev/sdb1 => wipe /dev/sdb1",
            "mkfs.ext4 new.img => write new.img",
        ]),
    tool("fdisk sfdisk cfdisk gdisk cgdisk sgdisk parted")
        .rules(&[
            ("-l|--list|--dump", NOTHING),
            ("* print $", NOTHING),
            ("-p|--print !-Z|-z|-o|-d|-n", NOTHING),
            ("", DISKS),
        ])
        .examples(&["fdisk -l /dev/sda =>", "parted -s /dev/sda mklabel gpt => wipe /dev/sda"]),
    tool("resize2fs tune2fs xfs_repair e2fsck fsck fsck.* ntfsresize lvconvert lvresize losetup")
        .rules(&[
            ("-l|-n|-N|--list", NOTHING),
            ("-D|--detach-all|--merge", ADMINISTER),
            ("/dev/loop*", NOTHING),
            (".. /dev/*", ADMINISTER),
        ])
        .examples(&["resize2fs /dev/sda1 1G => administer", "e2fsck -f disk.img =>"]),
    tool("wipefs")
        .rules(&[("-a|--all|-o|--offset !-n|--no-act", DISKS)])
        .examples(&["wipefs -a /dev/sda => wipe /dev/sda"]),
    tool("badblocks hdparm")
        .rules(&[("-w|--security-erase|--security-erase-enhanced|--trim-sector-ranges", DISKS)])
        .examples(&["badblocks -w /dev/sda => wipe /dev/sda"]),
    tool("lvremove vgremove pvremove pvcreate lvreduce vgreduce")
        .does(WIPE)
        .examples(&["lvremove vg/lv => wipe"]),
    tool("cryptsetup nvme diskutil")
        .rules(&[
            (
                "luksformat|erase|lukserase|lukskillslot|luksremovekey|format|sanitize|erase*|\
                zerodisk|randomdisk|secureerase|partitiondisk|reformat",
                WIPE,
            ),
            ("apfs delete*|erase*", WIPE),
        ])
        .examples(&["diskutil eraseDisk APFS x disk2 => wipe"]),
    tool("mdadm")
        .rules(&[
            ("--zero-superblock|--create|-C", WIPE),
            ("--stop|-S|--remove|--fail", ADMINISTER),
        ])
        .examples(&["mdadm --zero-superblock /dev/sda => wipe"]),
    tool("zfs zpool btrfs dmsetup tmutil snapper timeshift")
        .rules(&[
            (".. destroy|rollback|labelclear|detach|offline|delete*|remove*", DESTROY),
            ("--delete|--delete-all", DESTROY),
        ])
        .examples(&["zfs destroy -r tank => destroy"]),
    tool("fastboot flashrom sg_format sg_sanitize nwipe")
        .rules(&[("devices|getvar", NOTHING), ("-r|--read", NOTHING), ("", WIPE)])
        .examples(&["fastboot erase userdata => wipe", "fastboot devices =>"]),
    tool("postsuper conntrack ipset auditctl ipvsadm")
        .rules(&[("-d|-D|-F|-X|-C", ADMINISTER), ("flush|destroy|del", ADMINISTER)])
        .examples(&["postsuper -d ALL => administer"]),
    tool("gpg")
        .options("-o|--output= -r= -u=")
        .does(&[On(Write, Given("-o")), Code(|walk, _| walk.authenticate("~/.gnupg"))])
        .rules(&[
            (
                "--export-secret-keys|--export-secret-key|--export-secret-subkeys",
                &[On(Read, Path("~/.gnupg"))],
            ),
            ("--delete-secret-keys|--delete-secret-key|--delete-secret-and-public-key", DESTROY),
        ])
        .examples(&["gpg --export-secret-keys => read ~/.gnupg"]),
    tool("security")
        .rules(&[
            ("find-*-password|dump-keychain|export", &[On(Read, Path("~/Library/Keychains"))]),
            ("delete-*", DESTROY),
        ])
        .examples(&["security dump-keychain => read ~/Library/Keychains"]),
];

fn kill(walk: &mut Walk, call: &Invocation) {
    // The first word may be a signal. After it, `1` is init and `-1` is every process.
    let skip = call.words.first().map_or(0, |first| {
        usize::from(first.text.starts_with('-')) + usize::from(first.text == "-s")
    });
    let is_all = call.words.iter().skip(skip).any(|word| matches!(word.text.as_str(), "1" | "-1"));
    let start = walk.effects.len();
    walk.does(if is_all && !call.args.has("-0 -l") { Administer } else { Signal }, call);
    if let Some(found) =
        walk.all_chosen(FOUND).pop().filter(|_| !call.words.iter().all(Value::is_known))
    {
        reaches(walk, start, call, found.split('\n').map(String::from).collect());
    }
}

fn kill_by_name(walk: &mut Walk, call: &Invocation) {
    let start = walk.effects.len();
    walk.does(Signal, call);
    if let Some(words) = selection(call) {
        reaches(walk, start, call, words);
    }
}

/// The arguments with which `pgrep` finds the processes that `call` picks.
fn selection(call: &Invocation) -> Option<Vec<String>> {
    let is_signal = |word: &Value| {
        let name = word.text.strip_prefix('-').unwrap_or_default();
        name.parse::<u8>().is_ok()
            || name.len() > 2
                && name.chars().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit())
    };
    let words = call.words.iter().all(Value::is_known).then_some(call.words)?;
    if matches!(call.name, "killall" | "pidof") {
        let exact = (!call.args.has("-r --regexp -m")).then(|| "-x".into());
        return Some(
            exact.into_iter().chain(["--".into(), Value::join(call.rest(), "|").text]).collect(),
        );
    }
    let args = Args::parse(
        &format!("{SELECTING} --signal= -d="),
        &Vec::from_iter(words.iter().filter(|it| !is_signal(it)).cloned()),
    );
    let mut selection = Vec::new();
    for (names, value, _) in args
        .flags()
        .filter(|it| SELECTING.split(' ').any(|entry| entry.trim_end_matches('=') == it.0))
    {
        selection.extend(
            names.split('|').take(1).map(String::from).chain(value.map(|it| it.text.clone())),
        );
    }
    selection.extend(["--".into()].into_iter().chain(args.operands.into_iter().map(|it| it.text)));
    Some(selection)
}

/// Has the runner look which processes the signals from `start` on would reach.
fn reaches(walk: &mut Walk, start: usize, call: &Invocation, selection: Vec<String>) {
    if walk.remote.is_some() || call.words.iter().any(|it| it.text == "-0") {
        return;
    }
    let mut address = Address::default();
    address.known.add(
        "processes",
        selection
            .iter()
            .filter(|it| *it != "--")
            .fold("pgrep".to_owned(), |all, it| all + " " + it),
    );
    address.running = Some(Running::Processes(selection));
    for effect in walk.effects.iter_mut().skip(start).filter(|it| it.verb == Signal) {
        effect.address = Some(address.clone().into());
    }
}

/// A later `kill` of ids that are not known is taken to get these.
fn finds(walk: &mut Walk, call: &Invocation) {
    if let Some(words) = selection(call) {
        walk.note_value(FOUND, "", &words.join("\n"));
    }
}

/// Formats or repartitions: a disk, or the image of one in a file.
fn disks(walk: &mut Walk, call: &Invocation) {
    let mut found = false;
    for operand in call.rest() {
        match walk.path(&operand.text, true) {
            Some(path) if is_device(&path) => walk.touch_path(Wipe, &path),
            None => walk.unknown(Destroy, operand),
            Some(_) => continue,
        }
        found = true;
    }
    if let Some(image) = call.rest().first().filter(|_| !found) {
        walk.write(image, None);
    }
}
