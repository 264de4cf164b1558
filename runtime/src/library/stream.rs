//! A C stream that knows its name, so that every failure is an error that says which file it was.

use std::borrow::Cow;
use std::ffi::c_char;
use std::io::{Error, Result, Write};
use std::ptr::null_mut;
use std::str::FromStr;

use libc::FILE;

use super::abi::Text;
use super::errno::{SysErr, describe};
use super::format::split_while;
use super::quoted;
use crate::program;

unsafe extern "C" {
    static mut stdin: *mut FILE;
    static mut stdout: *mut FILE;
    static mut stderr: *mut FILE;
    fn putc_unlocked(byte: i32, file: *mut FILE) -> i32;
}

/// The start of glibc's `FILE`. Its `getc_unlocked` and `feof_unlocked` are macros over these fields, so they cannot change.
#[repr(C)]
struct Buffer {
    flags: i32,
    next: *const u8,
    end: *const u8,
}

const END_SEEN: i32 = 0x10;

/// A `File`, `TermFile` or `BinFile`.
pub struct Stream {
    name: Cow<'static, str>,
    state: State,
    /// Other threads of a host may use it, so reads must take its lock, which costs more than reading a byte.
    is_shared: bool,
    /// Room for a word that is being read, kept so that a long file of numbers allocates it once.
    pub token: Vec<u8>,
}

enum State {
    Standard(*mut FILE),
    File(*mut FILE),
    Pipe(*mut FILE),
    NeverOpened(SysErr),
    Closed,
}

impl Stream {
    fn standard(name: &'static str, file: *mut FILE) -> Self {
        Stream {
            name: name.into(),
            state: State::Standard(file),
            is_shared: program::arguments().is_empty(),
            token: Vec::new(),
        }
    }

    pub fn input() -> Self {
        // SAFETY: libc sets its three streams before any of our code runs.
        Self::standard("standard input", unsafe { stdin })
    }

    pub fn output() -> Self {
        // SAFETY: as in `input`.
        Self::standard("standard output", unsafe { stdout })
    }

    pub fn errors() -> Self {
        // SAFETY: as in `input`.
        Self::standard("standard error", unsafe { stderr })
    }

    pub fn open(path: Text, mode: Text) -> Self {
        // SAFETY: both are C strings.
        Self::opened(
            unsafe { libc::fopen(path.as_ptr(), mode.as_ptr()) },
            State::File,
            path.bytes(),
        )
    }

    /// Opens a file with the flags of POSIX's `open`.
    pub fn open_with_flags(path: Text, flags: i32) -> Self {
        let mode = match flags & libc::O_ACCMODE {
            libc::O_RDONLY => c"r",
            libc::O_WRONLY => c"w",
            _ => c"r+",
        };
        // SAFETY: the path is a C string, and the descriptor is new.
        let file = unsafe { stream_on(libc::open(path.as_ptr(), flags, 0o600), mode.as_ptr()) };
        Self::opened(file, State::File, path.bytes())
    }

    /// Creates a file from a template that ends in `XXXXXX`, and gives its name too.
    pub fn temporary(template: &[u8]) -> (Self, Vec<u8>) {
        let mut name = [template, b"\0"].concat();
        // SAFETY: the name is a writable C string, and the descriptor is new.
        let file = unsafe { stream_on(libc::mkstemp(name.as_mut_ptr().cast()), c"w+".as_ptr()) };
        name.pop();
        (Self::opened(file, State::File, &name), name)
    }

    pub fn pipe(command: Text, mode: Text) -> Self {
        // SAFETY: both are C strings.
        Self::opened(
            unsafe { libc::popen(command.as_ptr(), mode.as_ptr()) },
            State::Pipe,
            command.bytes(),
        )
    }

    /// A stream that reads a copy of `text`.
    pub fn reading(text: &[u8]) -> Result<Self> {
        // SAFETY: without a buffer from us, libc allocates one and frees it on closing.
        let file = unsafe { libc::fmemopen(null_mut(), text.len() + 1, c"w+".as_ptr()) };
        let mut stream = Self::opened(file, State::File, b"");
        stream.name = "the string".into();
        stream.write_all(text)?;
        stream.seek(0, libc::SEEK_SET)?;
        Ok(stream)
    }

    /// Takes over a stream that a user's C function has returned.
    pub fn adopted(file: *mut FILE) -> Self {
        let mut standard = [Self::input(), Self::output(), Self::errors()].into_iter();
        standard
            .find(|stream| matches!(stream.state, State::Standard(own) if own == file))
            .unwrap_or_else(|| {
                let mut stream = Self::opened(file, State::File, b"");
                stream.name = "the file from C".into();
                stream.is_shared = true;
                stream
            })
    }

    fn opened(file: *mut FILE, state: fn(*mut FILE) -> State, name: &[u8]) -> Self {
        let state = if file.is_null() {
            State::NeverOpened(SysErr::last())
        } else {
            state(file)
        };
        Stream {
            name: quoted(name).into(),
            state,
            is_shared: false,
            token: Vec::new(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether opening worked.
    pub fn status(&self) -> SysErr {
        if let State::NeverOpened(error) = self.state {
            error
        } else {
            SysErr::SUCCESS
        }
    }

    /// The open C stream.
    #[inline]
    pub fn file(&self) -> Result<*mut FILE> {
        match self.state {
            State::Standard(file) | State::File(file) | State::Pipe(file) => Ok(file),
            State::NeverOpened(_) | State::Closed => Err(self.why_not_open()),
        }
    }

    #[cold]
    fn why_not_open(&self) -> Error {
        Error::other(match self.state {
            State::NeverOpened(error) => {
                format!("{} could not be opened: {}", self.name, describe(error))
            }
            _ => format!("{} is closed", self.name),
        })
    }

    /// The open C stream, which the caller must close.
    pub fn surrender(&mut self) -> Result<*mut FILE> {
        let file = self.file()?;
        self.state = State::Closed;
        Ok(file)
    }

    #[inline]
    fn ensure(&self, worked: bool, action: &str) -> Result<()> {
        if worked { Ok(()) } else { self.failure(action) }
    }

    #[cold]
    fn failure(&self, action: &str) -> Result<()> {
        let reason = describe(SysErr::last());
        refuse!("cannot {action} {}: {reason}", self.name)
    }

    /// Tells a read that failed from one that met the end.
    pub fn check_read(&self) -> Result<()> {
        // SAFETY: `file` gives only open streams.
        self.ensure(unsafe { libc::ferror(self.file()?) } == 0, "read from")
    }

    /// The stream's buffer, where it can be read without a call or a lock.
    #[inline]
    fn buffer(&mut self) -> Option<&mut Buffer> {
        let (State::Standard(file) | State::File(file) | State::Pipe(file)) = self.state else {
            return None;
        };
        // SAFETY: the stream is open, and no other thread uses it.
        (cfg!(target_env = "gnu") && !self.is_shared).then(|| unsafe { &mut *file.cast() })
    }

    /// Takes the next byte if it is in the buffer and `accept` does; nothing if it is not in the buffer.
    #[inline]
    pub fn read_buffered(&mut self, accept: impl Fn(u8) -> bool) -> Option<Option<u8>> {
        let buffer = self.buffer().filter(|buffer| buffer.next < buffer.end)?;
        // SAFETY: the bytes before the end have been read from the file.
        let byte = Some(unsafe { *buffer.next }).filter(|&byte| accept(byte));
        buffer.next = buffer.next.wrapping_add(byte.is_some().into());
        Some(byte)
    }

    /// Takes `prefix`, white space and a plain decimal number, if the buffer holds them and a delimiter after them.
    /// Otherwise it takes nothing, and the caller reads byte by byte, which is several times slower.
    #[inline]
    pub fn read_buffered_number<T: FromStr>(&mut self, prefix: &[u8]) -> Option<T> {
        let buffer = self.buffer().filter(|buffer| buffer.next < buffer.end)?;
        // SAFETY: the bytes before the end have been read from the file.
        let bytes = unsafe {
            std::slice::from_raw_parts(buffer.next, buffer.end.offset_from_unsigned(buffer.next))
        };
        let mut rest = bytes.strip_prefix(prefix)?;
        split_while(&mut rest, |&byte| is_space(byte));
        let word = split_while(&mut rest, |byte| {
            matches!(byte, b'0'..=b'9' | b'.' | b'-' | b'+' | b'e' | b'E')
        });
        if rest.first()?.is_ascii_alphabetic() {
            return None;
        }
        // SAFETY: the word is ASCII.
        let number = unsafe { str::from_utf8_unchecked(word) }.parse().ok()?;
        buffer.next = rest.as_ptr();
        Some(number)
    }

    #[inline]
    pub fn read_byte(&mut self) -> Result<Option<u8>> {
        self.read_if(|_| true)
    }

    #[inline(never)]
    fn read_from_file(&mut self) -> Result<Option<u8>> {
        // SAFETY: `file` gives only open streams.
        let byte = u8::try_from(unsafe { libc::fgetc(self.file()?) }).ok();
        if byte.is_none() {
            self.check_read()?;
        }
        Ok(byte)
    }

    pub fn unread(&mut self, byte: u8) -> Result<()> {
        // SAFETY: `file` gives only open streams.
        self.ensure(
            unsafe { libc::ungetc(byte.into(), self.file()?) } != libc::EOF,
            "put a char back into",
        )
    }

    /// Takes the next byte only if `accept` does.
    #[inline]
    pub fn read_if(&mut self, accept: impl Fn(u8) -> bool) -> Result<Option<u8>> {
        if let Some(byte) = self.read_buffered(&accept) {
            return Ok(byte);
        }
        match self.read_from_file()? {
            Some(byte) if !accept(byte) => self.unread(byte).map(|()| None),
            byte => Ok(byte),
        }
    }

    /// Takes bytes while `accept` does, but at most `limit`.
    pub fn read_while(&mut self, limit: usize, accept: impl Fn(u8) -> bool) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < limit
            && let Some(byte) = self.read_if(&accept)?
        {
            bytes.push(byte);
        }
        Ok(bytes)
    }

    /// Skips white space, and comments from `#` to the end of the line.
    pub fn skip_layout(&mut self) -> Result<()> {
        while let Some(byte) = self.read_if(|byte| is_space(byte) || byte == b'#')? {
            while byte == b'#' && self.read_if(|byte| byte != b'\n')?.is_some() {}
        }
        Ok(())
    }

    /// Skips a UTF-8 byte order mark, where no other text can start with its first byte.
    pub fn skip_byte_order_mark(&mut self) -> Result<()> {
        if self.read_if(|byte| byte == 0xEF)?.is_some()
            && self.read_while(2, |_| true)? != [0xBB, 0xBF]
        {
            refuse!("unexpected byte 0xEF in {}", self.name);
        }
        Ok(())
    }

    /// Appends up to `count` raw doubles to `values`, which must have room for them.
    pub fn read_doubles(&mut self, values: &mut Vec<f64>, count: usize) -> Result<()> {
        let room = &mut values.spare_capacity_mut()[..count];
        // SAFETY: there is room for `count` doubles, and any bytes are a double.
        unsafe {
            let read = libc::fread(
                room.as_mut_ptr().cast(),
                size_of::<f64>(),
                count,
                self.file()?,
            );
            values.set_len(values.len() + read);
        }
        self.check_read()
    }

    /// `at_end`, if the buffer can tell.
    #[inline]
    pub fn buffer_is_at_end(&mut self) -> Option<bool> {
        Some(self.buffer()?.flags & END_SEEN != 0)
    }

    pub fn at_end(&mut self) -> Result<bool> {
        // SAFETY: `file` gives only open streams.
        Ok(unsafe { libc::feof(self.file()?) } != 0)
    }

    #[inline]
    pub fn write_byte(&mut self, byte: u8) -> Result<()> {
        let put = if self.is_shared {
            libc::fputc
        } else {
            putc_unlocked
        };
        // SAFETY: `file` gives only open streams, and one that is not shared needs no lock.
        let status = unsafe { put(byte.into(), self.file()?) };
        self.ensure(status != libc::EOF, "write to")
    }

    pub fn seek(&mut self, offset: i64, base: i32) -> Result<()> {
        // SAFETY: `file` gives only open streams.
        self.ensure(
            unsafe { libc::fseek(self.file()?, offset, base) } == 0,
            "seek in",
        )
    }

    pub fn position(&self) -> Result<usize> {
        // SAFETY: `file` gives only open streams.
        let position = unsafe { libc::ftell(self.file()?) };
        self.ensure(position >= 0, "tell the position in")?;
        Ok(position as usize)
    }

    /// Closes the stream if it is open and ours, and says whether the last data could be written.
    pub fn release(&mut self) -> SysErr {
        // SAFETY: the stream is open, and the new state keeps it from being used again.
        SysErr::from_status(unsafe {
            match std::mem::replace(&mut self.state, State::Closed) {
                State::File(file) => libc::fclose(file),
                State::Pipe(file) => libc::pclose(file),
                State::Standard(_) | State::NeverOpened(_) | State::Closed => 0,
            }
        })
    }

    /// Like `release`, but a failure is an error.
    pub fn close(&mut self) -> Result<()> {
        match self.release() {
            SysErr::SUCCESS => Ok(()),
            error => Err(Error::other(format!(
                "cannot write to {}: {}",
                self.name,
                describe(error)
            ))),
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        // SAFETY: `file` gives only open streams.
        let written = unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), self.file()?) };
        self.ensure(written == bytes.len(), "write to")
            .map(|()| written)
    }

    fn flush(&mut self) -> Result<()> {
        // SAFETY: `file` gives only open streams.
        self.ensure(unsafe { libc::fflush(self.file()?) } == 0, "write to")
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.release();
    }
}

/// C's `isspace`.
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// A stream that owns `descriptor`, or null with `errno` set.
///
/// # Safety
/// Nothing else may own the descriptor, and `mode` must be a C string.
unsafe fn stream_on(descriptor: i32, mode: *const c_char) -> *mut FILE {
    if descriptor < 0 {
        return null_mut();
    }
    // SAFETY: the caller's promise.
    unsafe {
        let file = libc::fdopen(descriptor, mode);
        if file.is_null() {
            libc::close(descriptor);
        }
        file
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_could_not_be_opened_says_why_when_used() {
        let mut stream = Stream::open(c"no/such/file".into(), c"r".into());
        assert_eq!(stream.status(), SysErr(libc::ENOENT));
        let message = stream.read_byte().unwrap_err().to_string();
        assert_eq!(
            message,
            r#""no/such/file" could not be opened: No such file or directory"#
        );
    }

    #[test]
    fn only_a_whole_plain_number_is_taken_from_the_buffer() {
        let taken = |text: &str| {
            let mut stream = Stream::reading(format!("!{text}").as_bytes()).unwrap();
            stream.read_byte().unwrap();
            let number = stream.read_buffered_number::<f64>(b",");
            let rest = stream.read_while(usize::MAX, |_| true).unwrap();
            (number, String::from_utf8(rest).unwrap())
        };
        assert_eq!(taken(", \n-1.5e2] 7"), (Some(-150.0), "] 7".into()));
        for other in [",12", ",0x10 ", ",1d3 ", ",1e+ ", ",1-2 ", ",inf ", " 1 "] {
            assert_eq!(taken(other), (None, other.into()));
        }
    }

    #[test]
    fn a_closed_stream_cannot_be_used() {
        let mut stream = Stream::reading(b"x").unwrap();
        stream.close().unwrap();
        assert_eq!(
            stream.read_byte().unwrap_err().to_string(),
            "the string is closed"
        );
    }

    #[test]
    fn a_full_disk_is_an_error() {
        let mut stream = Stream::open(c"/dev/full".into(), c"w".into());
        stream.write_all(b"buffered").unwrap();
        assert_eq!(
            stream.close().unwrap_err().to_string(),
            r#"cannot write to "/dev/full": No space left on device"#
        );
    }

    #[test]
    fn reading_an_output_file_is_an_error_and_not_its_end() {
        let mut stream = Stream::open(c"/dev/null".into(), c"w".into());
        assert!(
            stream
                .read_byte()
                .unwrap_err()
                .to_string()
                .starts_with("cannot read from")
        );
    }
}
