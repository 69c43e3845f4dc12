//! Replacing a file atomically, for model files and everything else that bosky writes.

use std::fs::{self, File, Metadata, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::errors::make_io_error;
use crate::Result;

/// A temporary file in the directory of a target path, which [`AtomicFile::commit`] renames to the
/// target. If it is dropped instead, it is removed and the target is unchanged.
#[derive(Debug)]
pub struct AtomicFile {
    /// The caller's path, for error messages.
    path: PathBuf,
    /// `path` as an absolute path, with symbolic links resolved.
    target: PathBuf,
    temporary_path: PathBuf,
    file: File,
}

impl AtomicFile {
    /// Creates the temporary file. `path` may be a symbolic link, whose target need not exist.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::create_temporary_file(path).map_err(|source| make_io_error(path, source))
    }

    /// The temporary file's path, for a writer that opens files itself.
    pub fn temporary_path(&self) -> &Path {
        &self.temporary_path
    }

    /// Appends `bytes` to the temporary file.
    pub fn write_all(&mut self, bytes: &[u8]) -> Result<()> {
        (self.file.write_all(bytes)).map_err(|source| make_io_error(&self.path, source))
    }

    /// Copies the target's owner and permissions to the temporary file, syncs it and renames it.
    pub fn commit(self) -> Result<()> {
        (self.rename_over_target()).map_err(|source| make_io_error(&self.path, source))
    }

    fn create_temporary_file(path: &Path) -> io::Result<Self> {
        let existing = read_metadata(path)?;
        // A rename would replace a device or a pipe. It already fails for a directory.
        if (existing.as_ref()).is_some_and(|metadata| !metadata.is_file() && !metadata.is_dir()) {
            return Err(io::Error::other("not a regular file"));
        }
        // `read_metadata` has rejected a cycle of links.
        let mut target = std::path::absolute(path)?;
        while target.is_symlink() {
            target = target.with_file_name(fs::read_link(&target)?);
        }
        // The name does not contain the target's, which may already have the maximum length.
        let random = RandomState::new().hash_one(std::process::id());
        let temporary_path = target.with_file_name(format!(".bosky-{random:016x}"));
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        if existing.is_some() {
            // The contents stay private until the target's permissions are copied.
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        Ok(Self {
            file: options.write(true).create_new(true).open(&temporary_path)?,
            path: path.into(),
            target,
            temporary_path,
        })
    }

    fn rename_over_target(&self) -> io::Result<()> {
        #[cfg(unix)]
        if let Some(metadata) = read_metadata(&self.target)?.filter(Metadata::is_file) {
            permissions::copy_permissions(&self.target, &metadata, &self.file)?;
        }
        self.file.sync_all()?;
        #[cfg(unix)]
        let directory = File::open(self.target.with_file_name("."))?;
        fs::rename(&self.temporary_path, &self.target)?;
        #[cfg(unix)]
        directory.sync_all()?;
        Ok(())
    }
}

impl Drop for AtomicFile {
    fn drop(&mut self) {
        // After a commit there is nothing to remove.
        _ = fs::remove_file(&self.temporary_path);
    }
}

/// Follows symbolic links. Returns `None` if the file does not exist.
fn read_metadata(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

#[cfg(unix)]
mod permissions {
    use std::fs::{File, Metadata, Permissions};
    use std::io::{self, ErrorKind};
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
    use std::path::Path;

    use xattr::FileExt;

    /// The extended attribute in which Linux keeps a file's POSIX ACL.
    const ACL_ATTRIBUTE: &str = "system.posix_acl_access";

    /// Copies the owner, group, ACL and mode of `source` to `file`. If the process lacks the
    /// privileges for that, `file` grants less access than `source`, never more.
    pub fn copy_permissions(source: &Path, metadata: &Metadata, file: &File) -> io::Result<()> {
        let has_same_group = fchown(file, None, Some(metadata.gid())).is_ok();
        let acl = ignore_unsupported(xattr::get(source, ACL_ATTRIBUTE))?;
        let mode = metadata.mode() & 0o777;
        let (acl, mode) = match (has_same_group, acl) {
            (true, acl) => (acl, mode),
            // A different group moves users between the group and other classes, so both classes
            // get only the permissions that they had in common.
            (false, None) => {
                let common = (mode >> 3) & mode & 0o7;
                (None, (mode & 0o700) | (common << 3) | common)
            }
            (false, Some(_)) => (None, mode & 0o700),
        };
        if let Some(acl) = acl {
            file.set_xattr(ACL_ATTRIBUTE, &acl)?;
        } else if ignore_unsupported(file.get_xattr(ACL_ATTRIBUTE))?.is_some() {
            // This ACL was inherited from the directory's default ACL.
            file.remove_xattr(ACL_ATTRIBUTE)?;
        }
        file.set_permissions(Permissions::from_mode(mode))?;
        // Only a privileged process may change the owner. Otherwise the current user remains it.
        _ = fchown(file, Some(metadata.uid()), None);
        Ok(())
    }

    /// Returns no ACL on systems other than Linux, and on file systems without ACL support.
    fn ignore_unsupported(acl: io::Result<Option<Vec<u8>>>) -> io::Result<Option<Vec<u8>>> {
        match acl {
            _ if cfg!(not(target_os = "linux")) => Ok(None),
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
            result => result,
        }
    }
}
