//! The system calls that have no safe wrapper.
#![expect(unsafe_code, reason = "no maintained crate wraps seccomp's notifications")]

use std::ffi::{OsString, c_long, c_ulong};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::{io, ptr};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, Result, retry_on_intr};
use rustix::thread::UnshareFlags;

use crate::Process;

/// Once we have a call, no signal may interrupt it, however long its judge takes.
const LISTEN: c_ulong =
    libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;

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
pub(crate) fn keep_descriptors_from_children() {
    // SAFETY: this closes nothing in this process. It only marks descriptors close-on-exec.
    unsafe { libc::syscall(libc::SYS_close_range, 3u32, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
}

/// The descriptors beyond the standard three that this process was started with. Call it once,
/// before anything is opened.
pub(crate) fn inherited_descriptors() -> Vec<OwnedFd> {
    let listed = Vec::from_iter(crate::reach::entries("/proc/self/fd".as_ref()));
    // The listing's own descriptor is closed by now.
    let open = listed.iter().filter(|link| link.symlink_metadata().is_ok());
    let numbers = open.filter_map(|link| link.file_name()?.to_str()?.parse::<RawFd>().ok());
    // SAFETY: they are open, and nothing in this process knows of them.
    numbers.filter(|number| *number > 2).map(|it| unsafe { OwnedFd::from_raw_fd(it) }).collect()
}

/// Gives the system back what memory this process has freed.
pub fn release_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: any thread may call it at any time. It touches only what is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Whether the kernel knows the flags of [`filter_and_listen`]. It checks them before the program.
pub(super) fn can_listen() -> bool {
    // SAFETY: the kernel refuses the null pointer.
    let tried =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, LISTEN, 0usize) };
    checked(tried) == Err(Errno::FAULT)
}

/// False where an outer filter refuses that call.
pub(super) fn can_read_memory() -> bool {
    let byte = [1u8];
    memory(Process(std::process::id()), byte.as_ptr().expose_provenance() as u64, 1).is_some()
}

/// Up to `size` bytes of a process's memory: fewer where its mapping ends.
fn memory(process: Process, address: u64, size: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0u8; size];
    let ours = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: size };
    let iov_base = ptr::without_provenance_mut(address.try_into().ok()?);
    let theirs = libc::iovec { iov_base, iov_len: size };
    // SAFETY: the kernel writes at most `size` bytes to `bytes`, and checks the other address.
    let read = unsafe { libc::process_vm_readv(process.0 as i32, &ours, 1, &theirs, 1, 0) };
    bytes.truncate(read.try_into().ok()?);
    Some(bytes)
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
    const SET_FLAGS: u32 = 0x4008_2104;
    const SYNC_WAKE_UP: c_ulong = 1;
    let listener = install(program, LISTEN)?;
    // From Linux 6.6 on, the caller and we can hand one core back and forth, which is far quicker.
    // SAFETY: this request takes its argument by value.
    unsafe { libc::ioctl(listener as RawFd, SET_FLAGS as _, SYNC_WAKE_UP) };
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
    pub process: Process,
    id: u64,
    listener: &'a OwnedFd,
}

impl<'a> Syscall<'a> {
    /// Waits for a call. None once no confined thread is left.
    pub fn next(listener: &'a OwnedFd) -> Option<Self> {
        loop {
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
                        process: Process(call.pid),
                        id: call.id,
                        listener,
                    });
                }
                // A signal took the call away first, or the last caller is gone.
                Err(Errno::NOENT | Errno::INTR) => {
                    let mut ready = [PollFd::new(listener, PollFlags::IN)];
                    retry_on_intr(|| poll(&mut ready, None)).ok()?;
                    ready.first().filter(|ready| ready.revents().contains(PollFlags::IN))?;
                }
                Err(_) => return None,
            }
        }
    }

    /// Up to `size` bytes of the caller's memory.
    pub fn memory(&self, address: u64, size: usize) -> Option<Vec<u8>> {
        memory(self.process, address, size)
    }

    /// The path that the caller holds at `address`. Most are short.
    pub fn path(&self, address: u64) -> Option<OsString> {
        [256, libc::PATH_MAX as usize].into_iter().find_map(|size| {
            let mut bytes = self.memory(address, size)?;
            bytes.truncate(memchr::memchr(0, &bytes)?);
            Some(OsString::from_vec(bytes))
        })
    }

    /// Has the kernel carry the call out, or fail it.
    pub fn answer(self, answer: Result<()>) {
        let (error, flags) = match answer {
            Ok(()) => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Err(error) => (-error.raw_os_error(), 0),
        };
        let reply = libc::seccomp_notif_resp { id: self.id, val: 0, error, flags };
        // SAFETY: this request reads one `seccomp_notif_resp`. It fails only if the caller died.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &reply) };
    }
}
