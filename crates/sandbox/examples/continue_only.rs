//! The least that supervising a command can cost: it is asked about each call on files, reads
//! nothing, and answers "continue". `bench/confine.py` sets Assize beside it.
//!
//! Usage: continue_only PROGRAM [ARGUMENT...]

#[cfg(not(target_os = "linux"))]
fn main() {}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "no maintained crate wraps seccomp's notifications")]
fn main() -> std::io::Result<()> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter};

    let op = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    let calls = [
        libc::SYS_openat,
        libc::SYS_mkdirat,
        libc::SYS_unlinkat,
        libc::SYS_symlinkat,
        libc::SYS_linkat,
        libc::SYS_renameat2,
        libc::SYS_fchmod,
        libc::SYS_fchmodat,
        libc::SYS_fchown,
        libc::SYS_fchownat,
    ];
    let mut program = vec![op(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for call in calls {
        program.push(op(BPF_JMP | BPF_JEQ, call as u32, 1));
        program.push(op(BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0));
    }
    program.push(op(BPF_RET, libc::SECCOMP_RET_ALLOW, 0));

    // The filter binds only this thread and its children, so the other must start first.
    let (send, listeners) = std::sync::mpsc::channel();
    std::thread::spawn(move || listeners.into_iter().for_each(answer));
    rustix::thread::set_no_new_privs(true)?;
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    // SAFETY: the kernel only reads `program` and the instructions that it points to.
    match unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &program) } {
        -1 => return Err(std::io::Error::last_os_error()),
        listener => send.send(listener as i32).map_err(std::io::Error::other)?,
    }
    let mut words = std::env::args_os().skip(1);
    let status =
        std::process::Command::new(words.next().unwrap_or_default()).args(words).status()?;
    std::process::exit(status.code().unwrap_or(1))
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "no maintained crate wraps seccomp's notifications")]
fn answer(listener: i32) {
    const SET_FLAGS: u32 = 0x4008_2104;
    const SYNC_WAKE_UP: libc::c_ulong = 1;
    let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
    // SAFETY: the first request takes a value, and the others the one structure that they are given.
    unsafe {
        libc::ioctl(listener, SET_FLAGS as _, SYNC_WAKE_UP);
        loop {
            let mut call: libc::seccomp_notif = std::mem::zeroed();
            libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call);
            let reply = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
            libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &reply);
        }
    }
}
