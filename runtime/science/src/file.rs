//! Reading and writing whole files, with errors that name them.

use std::fs::{self, File, Permissions};
use std::io::{BufWriter, Error, ErrorKind, Read, Result, Write, stderr, stdout};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use saccade_runtime::library::abi::{Text, reserved};
use saccade_runtime::library::{checked, quoted};
use saccade_runtime::refuse;
use tempfile::NamedTempFile;

use crate::loaded::Loaded;

pub type Output<'a> = BufWriter<&'a File>;

/// Stops the program if the file cannot be read or decoded.
pub fn load(name: Text, decode: impl FnOnce(File) -> Result<Loaded>) -> Box<Loaded> {
    checked(|| {
        open(name.path())
            .and_then(decode)
            .map(Box::new)
            .map_err(|cause| failure("read", name.bytes(), &cause))
    })
}

pub fn contents(mut file: File) -> Result<Vec<u8>> {
    let mut bytes = reserved(file.metadata()?.len() as usize)?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Stops the program if the file cannot be encoded or written. An old file of that name is then as it was.
pub fn save(name: Text, encode: impl Fn(&mut Output) -> Result<()>) {
    checked(|| {
        replace(name.path(), &encode).map_err(|cause| failure("write", name.bytes(), &cause))
    });
}

pub fn failure(verb: &str, name: &[u8], cause: &Error) -> Error {
    Error::other(format!("cannot {verb} {}: {cause}", quoted(name)))
}

fn open(path: &Path) -> Result<File> {
    if fs::metadata(path)?.file_type().is_char_device() {
        refuse!("it is a device, not a file");
    }
    File::open(path)
}

type Encode<'a> = &'a dyn Fn(&mut Output) -> Result<()>;

/// Where the bytes for a name go.
pub enum Target {
    /// A device, a pipe or a standard stream, which takes them as they come.
    Stream(File),
    /// A file, which is replaced when all are written. It keeps its permissions.
    Replaced(PathBuf, Option<Permissions>),
}

pub fn target(path: &Path) -> Result<Target> {
    if let Some(stream) = standard_stream_at(path) {
        // SAFETY: a null pointer means every stream. What the program has printed must come first.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        return Ok(Target::Stream(stream));
    }
    // Opening the old file honours its write protection, which renaming would not.
    let old = match File::options().append(true).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return match fs::read_link(path) {
                Ok(link) => target(&path.with_file_name(link)),
                Err(_) => Ok(Target::Replaced(path.into(), None)),
            };
        }
        old => old?,
    };
    let metadata = old.metadata()?;
    Ok(if metadata.is_file() {
        Target::Replaced(path.canonicalize()?, Some(metadata.permissions()))
    } else {
        Target::Stream(old)
    })
}

fn replace(path: &Path, encode: Encode) -> Result<()> {
    match target(path)? {
        Target::Stream(stream) => write_buffered(&stream, encode),
        Target::Replaced(path, permissions) => write_beside(&path, permissions, |draft| {
            write_buffered(draft.as_file(), encode)
        }),
    }
}

/// `/dev/stdout` may lead to a file, and replacing that would lose the rest of the program's output.
fn standard_stream_at(path: &Path) -> Option<File> {
    let wanted = fs::metadata(path).ok()?;
    [
        stdout().as_fd().try_clone_to_owned(),
        stderr().as_fd().try_clone_to_owned(),
    ]
    .into_iter()
    .filter_map(|stream| stream.ok().map(File::from))
    .find(|stream| {
        stream
            .metadata()
            .is_ok_and(|it| (it.dev(), it.ino()) == (wanted.dev(), wanted.ino()))
    })
}

pub fn write_beside(
    path: &Path,
    permissions: Option<Permissions>,
    write: impl FnOnce(&NamedTempFile) -> Result<()>,
) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let draft = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder);
    // The draft's name would only confuse the message.
    let draft = draft.map_err(|error| error.kind())?;
    if let Some(permissions) = permissions {
        draft.as_file().set_permissions(permissions)?;
    }
    write(&draft)?;
    // Some file systems report a full disk only now.
    draft.as_file().sync_data()?;
    draft.persist(path)?;
    Ok(())
}

fn write_buffered(file: &File, encode: Encode) -> Result<()> {
    let mut buffered = BufWriter::with_capacity(1 << 16, file);
    encode(&mut buffered)?;
    buffered.flush()
}
