//! The functions of `FileSystem` and `Dir`.

use std::ffi::CStr;
use std::fs::{self, Metadata};
use std::io::Result;
use std::os::unix::ffi::OsStrExt;

use super::abi::{Out, OwnedText, Text};
use super::errno::{SysErr, describe};
use super::{checked, quoted};

#[unsafe(no_mangle)]
extern "C" fn sac_rename(old: Text, new: Text) -> SysErr {
    SysErr::of(&fs::rename(old.path(), new.path()))
}

#[unsafe(no_mangle)]
extern "C" fn sac_remove(path: Text) -> SysErr {
    // SAFETY: the path is a C string.
    SysErr::from_status(unsafe { libc::remove(path.as_ptr()) })
}

#[unsafe(no_mangle)]
extern "C" fn sac_symlink(target: Text, link: Text) -> SysErr {
    SysErr::of(&std::os::unix::fs::symlink(target.path(), link.path()))
}

#[unsafe(no_mangle)]
extern "C" fn sac_mkdir(path: Text) -> SysErr {
    SysErr::of(&fs::create_dir(path.path()))
}

#[unsafe(no_mangle)]
extern "C" fn sac_rmdir(path: Text) -> SysErr {
    SysErr::of(&fs::remove_dir(path.path()))
}

#[unsafe(no_mangle)]
extern "C" fn sac_chdir(path: Text) -> SysErr {
    SysErr::of(&std::env::set_current_dir(path.path()))
}

#[unsafe(no_mangle)]
extern "C" fn sac_access(allowed: Out<bool>, error: Out<SysErr>, path: Text, how: i32) {
    let status = match [libc::F_OK, libc::R_OK, libc::W_OK, libc::X_OK].get(how as usize) {
        // SAFETY: the path is a C string.
        Some(&mode) => SysErr::from_status(unsafe { libc::access(path.as_ptr(), mode) }),
        None => SysErr(libc::EINVAL),
    };
    allowed.write(status == SysErr::SUCCESS);
    error.write(status);
}

fn inspect<T: Default>(
    value: Out<T>,
    error: Out<SysErr>,
    metadata: Result<Metadata>,
    fact: fn(&Metadata) -> T,
) {
    error.write(SysErr::of(&metadata));
    value.write(metadata.as_ref().map(fact).unwrap_or_default());
}

#[unsafe(no_mangle)]
extern "C" fn sac_isdir(value: Out<bool>, error: Out<SysErr>, path: Text) {
    inspect(value, error, fs::metadata(path.path()), Metadata::is_dir);
}

#[unsafe(no_mangle)]
extern "C" fn sac_isreg(value: Out<bool>, error: Out<SysErr>, path: Text) {
    inspect(value, error, fs::metadata(path.path()), Metadata::is_file);
}

#[unsafe(no_mangle)]
extern "C" fn sac_islnk(value: Out<bool>, error: Out<SysErr>, path: Text) {
    inspect(
        value,
        error,
        fs::symlink_metadata(path.path()),
        Metadata::is_symlink,
    );
}

#[unsafe(no_mangle)]
extern "C" fn sac_filesize(value: Out<u64>, error: Out<SysErr>, path: Text) {
    inspect(value, error, fs::metadata(path.path()), Metadata::len);
}

#[unsafe(no_mangle)]
extern "C" fn sac_getcwd() -> OwnedText {
    checked(|| match std::env::current_dir() {
        Ok(path) => Ok(OwnedText::new(path.as_os_str().as_bytes())),
        Err(error) => refuse!("cannot find the working directory: {error}"),
    })
}

#[unsafe(no_mangle)]
extern "C" fn sac_mkdtemp(template: Text) -> OwnedText {
    checked(|| {
        let mut name = [template.bytes(), b"\0"].concat();
        // SAFETY: the name is a writable C string.
        if unsafe { libc::mkdtemp(name.as_mut_ptr().cast()) }.is_null() {
            let reason = describe(SysErr::last());
            refuse!(
                "cannot make a directory from the template {}: {reason}",
                quoted(template.bytes())
            );
        }
        Ok(OwnedText::new(name))
    })
}

struct Dir {
    /// Null if opening failed, and after closing.
    handle: *mut libc::DIR,
    status: SysErr,
    name: String,
}

impl Dir {
    fn open(path: Text) -> Self {
        // SAFETY: the path is a C string.
        let handle = unsafe { libc::opendir(path.as_ptr()) };
        let status = if handle.is_null() {
            SysErr::last()
        } else {
            SysErr::SUCCESS
        };
        Dir {
            handle,
            status,
            name: quoted(path.bytes()),
        }
    }

    fn handle(&self) -> Result<*mut libc::DIR> {
        match self.status {
            SysErr::SUCCESS if self.handle.is_null() => {
                refuse!("the directory {} is closed", self.name)
            }
            SysErr::SUCCESS => Ok(self.handle),
            error => refuse!(
                "the directory {} could not be opened: {}",
                self.name,
                describe(error)
            ),
        }
    }

    /// The next name other than `.` and `..`; empty at the end.
    fn next_name(&mut self) -> Result<OwnedText> {
        // SAFETY: the directory is open, and an entry lives until the next call on it.
        while let Some(entry) = std::ptr::NonNull::new(unsafe { libc::readdir(self.handle()?) }) {
            // SAFETY: an entry's name is a C string; it may be shorter than its field, so no reference is made.
            let name =
                unsafe { CStr::from_ptr((&raw const (*entry.as_ptr()).d_name).cast()) }.to_bytes();
            if !matches!(name, b"." | b"..") {
                return Ok(OwnedText::new(name));
            }
        }
        Ok(OwnedText::new(""))
    }
}

impl Drop for Dir {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the directory is open, and nothing uses it after this.
            unsafe { libc::closedir(self.handle) };
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn sac_opendir(error: Out<SysErr>, dir: Out<Box<Dir>>, path: Text) {
    error.write(dir.write(Box::new(Dir::open(path))).status);
}

#[unsafe(no_mangle)]
extern "C" fn sac_readdir(dir: &mut Dir) -> OwnedText {
    checked(|| dir.next_name())
}

#[unsafe(no_mangle)]
extern "C" fn sac_closedir(dir: &mut Dir) {
    let name = std::mem::take(&mut dir.name);
    *dir = Dir {
        handle: std::ptr::null_mut(),
        status: SysErr::SUCCESS,
        name,
    };
}

#[unsafe(no_mangle)]
extern "C" fn sac_rewinddir(dir: &mut Dir) {
    // SAFETY: `handle` gives only open directories.
    unsafe { libc::rewinddir(checked(|| dir.handle())) }
}

#[unsafe(no_mangle)]
extern "C" fn sac_telldir(dir: &mut Dir) -> i64 {
    // SAFETY: `handle` gives only open directories.
    unsafe { libc::telldir(checked(|| dir.handle())) }
}

#[unsafe(no_mangle)]
extern "C" fn sac_seekdir(dir: &mut Dir, position: i64) {
    // SAFETY: `handle` gives only open directories.
    unsafe { libc::seekdir(checked(|| dir.handle()), position) }
}

#[unsafe(no_mangle)]
extern "C" fn sac_dir_free(_dir: Box<Dir>) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_lists_its_entries_until_it_is_closed() {
        let mut dir = Dir::open(c"src/library".into());
        let names = std::iter::repeat_with(|| dir.next_name().unwrap().text());
        let names: Vec<_> = names.take_while(|name| !name.is_empty()).collect();
        assert_eq!(names.len(), fs::read_dir("src/library").unwrap().count());
        sac_closedir(&mut dir);
        assert_eq!(
            dir.handle().unwrap_err().to_string(),
            r#"the directory "src/library" is closed"#
        );
    }
}
