//! The system calls that have no safe wrapper.
#![expect(unsafe_code, reason = "no maintained crate wraps seccomp's notifications")]

use std::ffi::{OsString, c_long, c_ulong};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::{io, ptr};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, Result, retry_on_intr};
use rustix::thread::UnshareFlags;

fn checked(returned: impl Into<c_long>) -> Result<c_long> {
    match returned.into() {
        -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
        value => Ok(value),
    }
}

/// The version of Landlock's interface, or less than 1 without it.
pub(super) fn landlock_version() -> i32 {
    const ASK_VERSION: c_ulong = 1;
    // SAFETY: with this flag the kernel touches no memory.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) as i32 }
}

/// A descriptor that our caller's caller left open would be a way around the file rules.
pub(super) fn keep_descriptors_from_children() {
    // SAFETY: this closes nothing in this process. It only marks descriptors close-on-exec.
    unsafe { libc::syscall(libc::SYS_close_range, 3u32, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
}

pub(super) fn unshare(namespaces: UnshareFlags) -> Result<()> {
    // SAFETY: only unsharing the table of descriptors is unsound, and that is left out.
    unsafe { rustix::thread::unshare_unsafe(namespaces - UnshareFlags::FILES) }
}

/// Makes every mount of this mount namespace read-only.
pub(super) fn freeze_mounts() -> Result<()> {
    // `struct mount_attr`: flags to set, flags to clear, propagation and a user namespace.
    let change: [u64; 4] = [libc::MOUNT_ATTR_RDONLY, 0, 0, 0];
    let (call, root, size) = (libc::SYS_mount_setattr, c"/".as_ptr(), size_of_val(&change));
    // SAFETY: the path ends in a NUL, and `change` has the size that is passed.
    checked(unsafe { libc::syscall(call, libc::AT_FDCWD, root, libc::AT_RECURSIVE, &change, size) })
        .map(drop)
}

/// Puts this thread under a filter.
pub(super) fn filter(program: &[libc::sock_filter]) -> Result<()> {
    install(program, 0).map(drop)
}

/// Puts this thread under a filter, and returns where the calls that it hands over arrive.
pub(super) fn filter_and_listen(program: &[libc::sock_filter]) -> Result<OwnedFd> {
    // Once we have a call, no signal may restart it, or we would carry it out twice.
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let listener = install(program, flags)?;
    // SAFETY: with that flag the call returns a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as RawFd) })
}

fn install(program: &[libc::sock_filter], flags: c_ulong) -> Result<c_long> {
    let len = program.len().try_into().map_err(|_| Errno::INVAL)?;
    let program = libc::sock_fprog { len, filter: program.as_ptr().cast_mut() };
    // SAFETY: the kernel only reads `program` and the `len` instructions that it points to.
    checked(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
    })
}

/// A system call of a confined thread, which waits for our answer.
pub(super) struct Syscall<'a> {
    pub number: c_long,
    pub arguments: [u64; 6],
    pub thread: u32,
    id: u64,
    listener: &'a OwnedFd,
}

pub(super) enum Answer {
    /// The kernel carries it out, under Landlock.
    Proceed,
    /// We carried it out.
    Done,
    Failed(Errno),
    /// It returns this file, close-on-exec or not.
    Opened(OwnedFd, bool),
}

impl<'a> Syscall<'a> {
    /// Waits for a call. None once no confined thread is left.
    pub fn next(listener: &'a OwnedFd) -> Option<Self> {
        loop {
            let mut ready = [PollFd::new(listener, PollFlags::IN)];
            retry_on_intr(|| poll(&mut ready, None)).ok()?;
            ready.first().filter(|ready| ready.revents().contains(PollFlags::IN))?;
            let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
            let mut call = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
            // SAFETY: this request fills one zeroed `seccomp_notif`.
            match checked(unsafe {
                libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call)
            }) {
                Ok(_) => {
                    let (number, arguments) = (call.data.nr.into(), call.data.args);
                    return Some(Self {
                        number,
                        arguments,
                        thread: call.pid,
                        id: call.id,
                        listener,
                    });
                }
                // A signal took the call away first.
                Err(Errno::NOENT | Errno::INTR) => {}
                Err(_) => return None,
            }
        }
    }

    /// Up to `size` bytes of the caller's memory: fewer where its mapping ends.
    pub fn memory(&self, address: u64, size: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0u8; size];
        let ours = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: size };
        let iov_base = ptr::without_provenance_mut(address.try_into().ok()?);
        let theirs = libc::iovec { iov_base, iov_len: size };
        // SAFETY: the kernel writes at most `size` bytes to `bytes`, and checks the other address.
        let read = unsafe { libc::process_vm_readv(self.thread as i32, &ours, 1, &theirs, 1, 0) };
        bytes.truncate(read.try_into().ok()?);
        Some(bytes)
    }

    /// The path that the caller holds at `address`.
    pub fn path(&self, address: u64) -> Option<OsString> {
        let mut bytes = self.memory(address, libc::PATH_MAX as usize)?;
        bytes.truncate(memchr::memchr(0, &bytes)?);
        Some(OsString::from_vec(bytes))
    }

    /// The caller's own `name` in `/proc`.
    pub fn proc(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.thread).into()
    }

    pub fn answer(self, answer: Answer) {
        let listener = self.listener.as_raw_fd();
        let (error, flags) = match answer {
            Answer::Proceed => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Answer::Done => (0, 0),
            Answer::Failed(error) => (-error.raw_os_error(), 0),
            Answer::Opened(file, close_on_exec) => {
                let gift = libc::seccomp_notif_addfd {
                    id: self.id,
                    flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
                    srcfd: file.as_raw_fd() as u32,
                    newfd: 0,
                    newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
                };
                // SAFETY: this request reads one `seccomp_notif_addfd`.
                let sent = unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &gift) };
                let Err(error) = checked(sent) else { return };
                (-error.raw_os_error(), 0)
            }
        };
        let reply = libc::seccomp_notif_resp { id: self.id, val: 0, error, flags };
        // SAFETY: this request reads one `seccomp_notif_resp`. It fails only if the caller died.
        unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &reply) };
    }
}
