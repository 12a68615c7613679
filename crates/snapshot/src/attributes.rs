//! Extended attributes, as one object: for each, its name, a NUL, the length of its value, and that.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use assize_record::Hash;

use crate::Error;
use crate::store::objects::Objects;
use crate::tree::Node;

/// The system gives these to every new file by itself.
const OF_SYSTEM: [&[u8]; 2] = [b"security.selinux", b"com.apple.provenance"];

/// Stores the attributes of a file or folder, if it has any that can be read.
pub(crate) fn keep(objects: &Objects, path: &Path) -> Result<Option<Hash>, Error> {
    let mut bytes = Vec::new();
    for name in
        xattr::list(path).into_iter().flatten().filter(|it| !OF_SYSTEM.contains(&it.as_bytes()))
    {
        if let Ok(Some(value)) = xattr::get(path, &name) {
            let size = (value.len() as u64).to_le_bytes();
            bytes.extend([name.as_bytes(), &[0], &size, &value].concat());
        }
    }
    (!bytes.is_empty()).then(|| objects.put([bytes])).transpose()
}

/// Gives a new file or folder those of `node`, as far as this user and its file system allow.
pub(crate) fn restore(objects: &Objects, path: &Path, node: &Node) -> Result<(), Error> {
    let bytes = node.attributes.map(|hash| objects.get(hash)).transpose()?.unwrap_or_default();
    let mut rest = bytes.as_slice();
    let mut next = || {
        let name = CStr::from_bytes_until_nul(rest).ok()?;
        let (size, tail) = rest.get(name.count_bytes() + 1..)?.split_first_chunk()?;
        let (value, tail) = tail.split_at_checked(u64::from_le_bytes(*size).try_into().ok()?)?;
        rest = tail;
        Some((name, value))
    };
    while let Some((name, value)) = next() {
        let _ = xattr::set(path, OsStr::from_bytes(name.to_bytes()), value);
    }
    Ok(())
}
