//! The seccomp filter: which system calls are refused, and which the supervisor is asked about.

use std::ffi::{c_int, c_long};
use std::mem::offset_of;

use assize_record::Network;
use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
use libc::{SECCOMP_RET_ALLOW as ALLOW, SECCOMP_RET_USER_NOTIF as ASK, seccomp_data, sock_filter};

use super::calls;

/// The kernel's name for our architecture. All of these are 64-bit and little-endian.
pub(super) const ARCH: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(0xc000_00b7)
} else if cfg!(target_arch = "riscv64") {
    Some(0xc000_00f3)
} else {
    None
};

/// From here on, numbers belong to x32, a second set of the same calls.
const X32: u32 = 0x4000_0000;

/// What the filter has to look after.
pub(super) struct Watch {
    pub network: Network,
    /// The command is a host's, whose tools may mount.
    pub hosted: bool,
    /// Signals, which older Landlock does not cover.
    pub signals: bool,
}

/// The first rule that fits a call decides.
struct Rule {
    call: c_long,
    /// An argument's index, a mask, and the value under that mask.
    when: Option<(usize, c_int, c_int)>,
    then: u32,
}

fn always(call: c_long, then: u32) -> Rule {
    Rule { call, when: None, then }
}

fn when(call: c_long, argument: usize, value: c_int, then: u32) -> Rule {
    Rule { call, when: Some((argument, !0, value)), then }
}

/// The calls that open a file with flags that are `value` under `mask`.
fn opening(mask: c_int, value: c_int, then: u32) -> impl Iterator<Item = Rule> {
    calls::OPENS.iter().map(move |&(call, flags)| Rule {
        call,
        when: Some((flags, mask, value)),
        then,
    })
}

fn fail(error: c_int) -> u32 {
    libc::SECCOMP_RET_ERRNO | error as u32
}

impl Watch {
    pub fn program(&self) -> Vec<sock_filter> {
        compile(self.rules())
    }

    /// With nobody to check an address, there is no loopback either. Older Landlock does not cover
    /// `truncation`.
    pub fn program_without_listener(&self, truncation: bool) -> Vec<sock_filter> {
        let families = [libc::AF_INET, libc::AF_INET6].into_iter();
        let closed = families.filter(|_| self.network != Network::Open);
        let mut rules = Vec::from_iter(
            closed.map(|family| when(libc::SYS_socket, 0, family, fail(libc::EACCES))),
        );
        if truncation {
            rules.push(always(libc::SYS_truncate, fail(libc::EACCES)));
            rules.push(always(libc::SYS_openat2, fail(libc::ENOSYS)));
            let mask = libc::O_ACCMODE | libc::O_TRUNC;
            rules.extend(opening(mask, libc::O_RDONLY | libc::O_TRUNC, fail(libc::EACCES)));
        }
        compile(rules.into_iter().chain(self.rules().into_iter().filter(|rule| rule.then != ASK)))
    }

    fn rules(&self) -> Vec<Rule> {
        let mut rules = vec![
            // Its requests pass no filter. Libraries fall back to plain calls.
            always(libc::SYS_io_uring_setup, fail(libc::ENOSYS)),
            // These two type into a terminal.
            when(libc::SYS_ioctl, 1, libc::TIOCSTI as c_int, fail(libc::EPERM)),
            when(libc::SYS_ioctl, 1, libc::TIOCLINUX as c_int, fail(libc::EPERM)),
            // Neither shows us a path: the first has none, and the second hides its caller's memory.
            always(libc::SYS_open_by_handle_at, fail(libc::EPERM)),
            when(libc::SYS_prctl, 0, libc::PR_SET_DUMPABLE, fail(0)),
            always(libc::SYS_connect, ASK),
            always(libc::SYS_bind, ASK),
        ];
        if self.network != Network::Open {
            // SCTP can connect through a socket option.
            rules.push(when(libc::SYS_socket, 2, libc::IPPROTO_SCTP, fail(libc::EPROTONOSUPPORT)));
            let families = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
            rules.extend(families.map(|family| when(libc::SYS_socket, 0, family, ALLOW)));
            rules.push(always(libc::SYS_socket, fail(libc::EAFNOSUPPORT)));
            // With no address, it goes where the socket was connected.
            rules.push(when(libc::SYS_sendto, 5, 0, ALLOW));
            let sends = [libc::SYS_sendto, libc::SYS_sendmsg, libc::SYS_sendmmsg];
            rules.extend(sends.map(|call| always(call, ASK)));
        }
        if self.signals {
            rules.push(always(libc::SYS_kill, ASK));
            rules.push(always(libc::SYS_pidfd_send_signal, fail(libc::ENOSYS)));
        }
        for only_looks in [libc::O_DIRECTORY, libc::O_PATH] {
            rules.extend(opening(only_looks, only_looks, ALLOW));
        }
        rules.extend(opening(0, 0, ASK));
        rules.extend(calls::OTHERS.iter().chain(calls::OLDER).map(|call| always(*call, ASK)));
        // A mount could show a folder under a name that we do not know it by.
        let then =
            |call| if self.hosted || call == libc::SYS_chroot { ASK } else { fail(libc::EPERM) };
        rules.extend(calls::NEW_ROOTS.iter().map(|call| always(*call, then(*call))));
        rules
    }
}

fn compile(rules: impl IntoIterator<Item = Rule>) -> Vec<sock_filter> {
    let op = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| op(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let skip_unless = |value: u32, count: u8| op(BPF_JMP | BPF_JEQ, value, 0, count);
    let answer = |action: u32| op(BPF_RET, action, 0, 0);
    let number = load(offset_of!(seccomp_data, nr));

    let mut program = vec![
        load(offset_of!(seccomp_data, arch)),
        skip_unless(ARCH.unwrap_or(0), 2),
        number,
        op(BPF_JMP | BPF_JGE, X32, 0, 1),
        answer(fail(libc::ENOSYS)),
    ];
    for Rule { call, when, then } in rules {
        match when {
            None => program.extend([skip_unless(call as u32, 1), answer(then)]),
            Some((argument, mask, value)) => program.extend([
                skip_unless(call as u32, 5),
                // The kernel reads these arguments as 32 bits, so the low half is all.
                load(offset_of!(seccomp_data, args) + argument * size_of::<u64>()),
                op(BPF_ALU | BPF_AND, mask as u32, 0, 0),
                skip_unless(value as u32, 1),
                answer(then),
                number,
            ]),
        }
    }
    program.push(answer(ALLOW));
    program
}
