//! Opening, reading and writing a `File`, `TermFile` or `BinFile`.

use std::io::{Result, Write};

use super::abi::{Out, OwnedText, Text, element_count, elements, extents, owned_array, reserved};
use super::errno::SysErr;
use super::stream::{Stream, is_space};
use super::{checked, non_negative, to_int};

/// What `fgetc` gives at the end.
const END_OF_FILE: u8 = 255;

#[unsafe(no_mangle)]
extern "C" fn sac_standard_stream(descriptor: i32) -> Box<Stream> {
    Box::new(match descriptor {
        libc::STDIN_FILENO => Stream::input(),
        libc::STDOUT_FILENO => Stream::output(),
        _ => Stream::errors(),
    })
}

fn hand_over(stream: Stream, error: Out<SysErr>, file: Out<Box<Stream>>) {
    error.write(stream.status());
    file.write(Box::new(stream));
}

#[unsafe(no_mangle)]
extern "C" fn sac_fopen(error: Out<SysErr>, file: Out<Box<Stream>>, path: Text, mode: Text) {
    hand_over(Stream::open(path, mode), error, file);
}

#[unsafe(no_mangle)]
extern "C" fn sac_binfopen(error: Out<SysErr>, file: Out<Box<Stream>>, path: Text, flags: i32) {
    hand_over(Stream::open_with_flags(path, flags), error, file);
}

#[unsafe(no_mangle)]
extern "C" fn sac_popen(error: Out<SysErr>, file: Out<Box<Stream>>, command: Text, mode: Text) {
    hand_over(Stream::pipe(command, mode), error, file);
}

#[unsafe(no_mangle)]
extern "C" fn sac_mkstemp(
    error: Out<SysErr>,
    file: Out<Box<Stream>>,
    path: Out<OwnedText>,
    template: Text,
) {
    let (stream, name) = Stream::temporary(template.bytes());
    path.write(OwnedText::new(name));
    hand_over(stream, error, file);
}

/// A file that could not be opened may be closed, since a program has no other way to be rid of it.
#[unsafe(no_mangle)]
extern "C" fn sac_fclose(stream: &mut Stream) {
    checked(|| stream.close());
}

#[unsafe(no_mangle)]
extern "C" fn sac_binfclose(stream: &mut Stream) -> SysErr {
    if stream.status() == SysErr::SUCCESS {
        stream.release()
    } else {
        SysErr(libc::EBADF)
    }
}

#[unsafe(no_mangle)]
extern "C" fn sac_stream_free(mut stream: Box<Stream>) {
    checked(move || stream.close());
}

#[unsafe(no_mangle)]
extern "C" fn sac_stream_lend(stream: &Stream) -> *mut libc::FILE {
    checked(|| stream.file())
}

#[unsafe(no_mangle)]
extern "C" fn sac_stream_surrender(stream: &mut Stream) -> *mut libc::FILE {
    checked(|| stream.surrender())
}

#[unsafe(no_mangle)]
extern "C" fn sac_stream_adopt(file: *mut libc::FILE) -> Box<Stream> {
    Box::new(Stream::adopted(file))
}

#[unsafe(no_mangle)]
extern "C" fn sac_fputc(byte: u8, stream: &mut Stream) {
    checked(|| stream.write_byte(byte));
}

#[unsafe(no_mangle)]
extern "C" fn sac_fputs(text: Text, stream: &mut Stream) {
    checked(|| stream.write_all(text.bytes()));
}

#[unsafe(no_mangle)]
extern "C" fn sac_fflush(stream: &mut Stream) {
    checked(|| stream.flush());
}

#[unsafe(no_mangle)]
extern "C" fn sac_fgetc(stream: &mut Stream) -> u8 {
    // Out of line, so that the usual path saves no registers.
    #[inline(never)]
    extern "C" fn from_file(stream: &mut Stream) -> u8 {
        checked(|| stream.read_byte()).unwrap_or(END_OF_FILE)
    }
    let buffered = stream.read_buffered(|_| true).flatten();
    buffered.unwrap_or_else(|| from_file(stream))
}

#[unsafe(no_mangle)]
extern "C" fn sac_ungetc(byte: u8, stream: &mut Stream) {
    checked(|| stream.unread(byte));
}

#[unsafe(no_mangle)]
extern "C" fn sac_feof(stream: &mut Stream) -> bool {
    #[inline(never)]
    extern "C" fn from_file(stream: &mut Stream) -> bool {
        checked(|| stream.at_end())
    }
    stream
        .buffer_is_at_end()
        .unwrap_or_else(|| from_file(stream))
}

#[unsafe(no_mangle)]
extern "C" fn sac_fseek(stream: &mut Stream, offset: i32, base: i32) {
    checked(|| match base {
        0 => stream.seek(offset.into(), libc::SEEK_SET),
        1 => stream.seek(offset.into(), libc::SEEK_CUR),
        2 => stream.seek(offset.into(), libc::SEEK_END),
        _ => refuse!("the base of fseek must be 0, 1 or 2, but is {base}"),
    });
}

#[unsafe(no_mangle)]
extern "C" fn sac_ftell(stream: &mut Stream) -> i32 {
    checked(|| to_int(stream.position()?))
}

fn read_word(stream: &mut Stream, limit: usize) -> Result<Vec<u8>> {
    while stream.read_if(is_space)?.is_some() {}
    stream.read_while(limit, |byte| !is_space(byte))
}

/// The rest of the line with its newline, but at most `limit` bytes.
fn read_line(stream: &mut Stream, limit: usize) -> Result<Vec<u8>> {
    let mut line = Vec::new();
    while line.len() < limit
        && line.last() != Some(&b'\n')
        && let Some(byte) = stream.read_byte()?
    {
        line.push(byte);
    }
    Ok(line)
}

fn without_line_end(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r\n")
        .or(line.strip_suffix(b"\n"))
        .unwrap_or(line)
}

fn unless_at_end(at_end: bool) -> SysErr {
    if at_end {
        SysErr(libc::ENODATA)
    } else {
        SysErr::SUCCESS
    }
}

#[unsafe(no_mangle)]
extern "C" fn sac_fscans(stream: &mut Stream, limit: i32) -> OwnedText {
    OwnedText::new(checked(|| {
        read_word(stream, non_negative(limit, "the length of a word")?)
    }))
}

#[unsafe(no_mangle)]
extern "C" fn sac_fscanl(stream: &mut Stream, limit: i32) -> OwnedText {
    OwnedText::new(checked(|| {
        read_line(stream, non_negative(limit, "the length of a line")?)
    }))
}

#[unsafe(no_mangle)]
extern "C" fn sac_fgets(error: Out<SysErr>, text: Out<OwnedText>, size: i32, stream: &mut Stream) {
    let line = checked(|| match size {
        1.. => read_line(stream, size as usize - 1),
        _ => refuse!("the size for fgets must be at least 1, but is {size}"),
    });
    error.write(unless_at_end(line.is_empty() && size > 1));
    text.write(OwnedText::new(line));
}

#[unsafe(no_mangle)]
extern "C" fn sac_fgetl(error: Out<SysErr>, text: Out<OwnedText>, stream: &mut Stream) {
    let line = checked(|| read_line(stream, usize::MAX));
    error.write(unless_at_end(line.is_empty()));
    text.write(OwnedText::new(without_line_end(&line)));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_write_doubles(
    stream: &mut Stream,
    rank: i32,
    shape: *const i32,
    data: *const f64,
) {
    checked(|| {
        // SAFETY: the shape has `rank` extents, and is that of the data.
        let bytes = unsafe {
            let count = element_count(&extents(elements(shape, rank as usize))?)?;
            elements(data.cast::<u8>(), count * size_of::<f64>())
        };
        stream.write_all(bytes)?;
        stream.flush()
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_read_doubles(
    stream: &mut Stream,
    rank: i32,
    shape: *const i32,
) -> *mut f64 {
    // SAFETY: the shape has `rank` extents.
    let shape = unsafe { elements(shape, rank as usize) };
    owned_array(&checked(|| {
        read_doubles(stream, element_count(&extents(shape)?)?)
    }))
}

fn read_doubles(stream: &mut Stream, count: usize) -> Result<Vec<f64>> {
    let mut values = reserved(count)?;
    stream.read_doubles(&mut values, count)?;
    if values.len() < count {
        refuse!(
            "{} ends after {} of {count} doubles",
            stream.name(),
            values.len()
        );
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_and_lines_stop_at_their_limit() {
        let stream = &mut Stream::reading(b"  alpha beta\r\nlast").unwrap();
        assert_eq!(read_word(stream, 3).unwrap(), b"alp");
        assert_eq!(read_word(stream, 20).unwrap(), b"ha");
        assert_eq!(read_line(stream, 2).unwrap(), b" b");
        assert_eq!(without_line_end(&read_line(stream, 80).unwrap()), b"eta");
        assert!(!stream.at_end().unwrap());
        assert_eq!(read_line(stream, 80).unwrap(), b"last");
        assert!(stream.at_end().unwrap());
        assert_eq!(sac_fgetc(stream), END_OF_FILE);
    }

    #[test]
    fn too_few_doubles_are_an_error() {
        let stream = &mut Stream::reading(&[0.1f64, -2.0].map(f64::to_ne_bytes).concat()).unwrap();
        assert_eq!(read_doubles(stream, 1).unwrap(), [0.1]);
        assert_eq!(
            read_doubles(stream, 2).unwrap_err().to_string(),
            "the string ends after 1 of 2 doubles"
        );
    }
}
