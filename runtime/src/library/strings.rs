//! The functions of `String`. All are pure, and only read their arguments.

use std::ffi::c_char;
use std::io::Result;

use super::abi::{Out, OwnedText, Text, elements, owned_array};
use super::stream::is_space;
use super::{checked, non_negative, to_int};

/// Under a name of its own, by which the compiler tells strings from other external types.
#[unsafe(no_mangle)]
extern "C" fn sac_string_free(_: OwnedText) {}

/// The text before a position that may equal the length, and the text from it on.
fn split(text: Text<'_>, position: i32) -> Result<(&[u8], &[u8])> {
    let parts = usize::try_from(position)
        .ok()
        .and_then(|position| text.bytes().split_at_checked(position));
    parts.map_or_else(|| outside(text, position), Ok)
}

fn char_at(text: Text, position: i32) -> Result<u8> {
    let found = usize::try_from(position)
        .ok()
        .and_then(|position| text.prefix(position + 1).get(position));
    found.map_or_else(|| outside(text, position), |&byte| Ok(byte))
}

fn outside<T>(text: Text, position: i32) -> Result<T> {
    refuse!(
        "position {position} is outside a string of length {}",
        text.bytes().len()
    )
}

fn length(count: i32) -> usize {
    checked(|| non_negative(count, "a number of chars"))
}

/// A position, or -1 for none.
fn position(found: Option<usize>) -> i32 {
    found.map_or(-1, |position| checked(|| to_int(position)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_string_from_chars(chars: *const u8, count: i32) -> OwnedText {
    // SAFETY: the library checks that the vector has `count` chars.
    OwnedText::new(unsafe { elements(chars, count as usize) })
}

#[unsafe(no_mangle)]
extern "C" fn sac_string_chars(text: Text, _length: i32) -> *mut u8 {
    owned_array(text.bytes())
}

#[unsafe(no_mangle)]
extern "C" fn sac_strlen(text: Text) -> i32 {
    checked(|| to_int(text.bytes().len()))
}

#[unsafe(no_mangle)]
extern "C" fn sac_strsel(text: Text, position: i32) -> u8 {
    checked(|| char_at(text, position))
}

#[unsafe(no_mangle)]
extern "C" fn sac_strcat(first: Text, second: Text) -> OwnedText {
    OwnedText::joined(&[first.bytes(), second.bytes()])
}

#[unsafe(no_mangle)]
extern "C" fn sac_strncat(first: Text, second: Text, count: i32) -> OwnedText {
    OwnedText::joined(&[first.bytes(), second.prefix(length(count))])
}

#[unsafe(no_mangle)]
extern "C" fn sac_strtake(text: Text, count: i32) -> OwnedText {
    OwnedText::new(checked(|| split(text, count)).0)
}

#[unsafe(no_mangle)]
extern "C" fn sac_strdrop(text: Text, count: i32) -> OwnedText {
    OwnedText::new(checked(|| split(text, count)).1)
}

#[unsafe(no_mangle)]
extern "C" fn sac_strext(text: Text, position: i32, count: i32) -> OwnedText {
    let (_, rest) = checked(|| split(text, position));
    OwnedText::new(&rest[..length(count).min(rest.len())])
}

#[unsafe(no_mangle)]
extern "C" fn sac_strmod(text: Text, position: i32, byte: u8) -> OwnedText {
    let (before, rest) = checked(|| char_at(text, position).and_then(|_| split(text, position)));
    OwnedText::joined(&[before, &[byte], &rest[1..]])
}

#[unsafe(no_mangle)]
extern "C" fn sac_strovwt(text: Text, position: i32, new: Text) -> OwnedText {
    let (before, rest) = checked(|| split(text, position));
    OwnedText::joined(&[
        before,
        new.bytes(),
        rest.get(new.bytes().len()..).unwrap_or_default(),
    ])
}

#[unsafe(no_mangle)]
extern "C" fn sac_strins(text: Text, position: i32, new: Text) -> OwnedText {
    let (before, rest) = checked(|| split(text, position));
    OwnedText::joined(&[before, new.bytes(), rest])
}

#[unsafe(no_mangle)]
extern "C" fn sac_strncmp(first: Text, second: Text, count: i32) -> i32 {
    // SAFETY: both are C strings.
    unsafe { libc::strncmp(first.as_ptr(), second.as_ptr(), length(count)) }
}

#[unsafe(no_mangle)]
extern "C" fn sac_strncasecmp(first: Text, second: Text, count: i32) -> i32 {
    // SAFETY: both are C strings.
    unsafe { libc::strncasecmp(first.as_ptr(), second.as_ptr(), length(count)) }
}

#[unsafe(no_mangle)]
extern "C" fn sac_strchr(text: Text, wanted: u8) -> i32 {
    position(text.bytes().iter().position(|&byte| byte == wanted))
}

#[unsafe(no_mangle)]
extern "C" fn sac_strrchr(text: Text, wanted: u8) -> i32 {
    position(text.bytes().iter().rposition(|&byte| byte == wanted))
}

#[unsafe(no_mangle)]
extern "C" fn sac_strstr(text: Text, wanted: Text) -> i32 {
    // SAFETY: both are C strings.
    let found = unsafe { libc::strstr(text.as_ptr(), wanted.as_ptr()) };
    position((!found.is_null()).then(|| found.addr() - text.as_ptr().addr()))
}

/// How many leading bytes are in `set`, or, if not `inside`, are not.
fn span(text: &[u8], set: Text, inside: bool) -> usize {
    let mut members = [false; 256];
    for &byte in set.bytes() {
        members[usize::from(byte)] = true;
    }
    text.iter()
        .take_while(|&&byte| members[usize::from(byte)] == inside)
        .count()
}

#[unsafe(no_mangle)]
extern "C" fn sac_string_span(text: Text, set: Text, inside: bool) -> i32 {
    position(Some(span(text.bytes(), set, inside)))
}

fn first_token<'a>(text: &'a [u8], separators: Text) -> (&'a [u8], &'a [u8]) {
    let text = &text[span(text, separators, true)..];
    text.split_at(span(text, separators, false))
}

#[unsafe(no_mangle)]
extern "C" fn sac_strtok(
    token: Out<OwnedText>,
    rest: Out<OwnedText>,
    text: Text,
    separators: Text,
) {
    let parts = first_token(text.bytes(), separators);
    token.write(OwnedText::new(parts.0));
    rest.write(OwnedText::new(parts.1));
}

fn without_trailing(text: &[u8], strip: impl Fn(u8) -> bool) -> &[u8] {
    &text[..text
        .iter()
        .rposition(|&byte| !strip(byte))
        .map_or(0, |last| last + 1)]
}

#[unsafe(no_mangle)]
extern "C" fn sac_ltrim(text: Text) -> OwnedText {
    let bytes = text.bytes();
    OwnedText::new(&bytes[bytes.iter().take_while(|&&byte| is_space(byte)).count()..])
}

#[unsafe(no_mangle)]
extern "C" fn sac_rtrim(text: Text) -> OwnedText {
    OwnedText::new(without_trailing(text.bytes(), is_space))
}

#[unsafe(no_mangle)]
extern "C" fn sac_chomp(text: Text) -> OwnedText {
    OwnedText::new(without_trailing(text.bytes(), |byte| {
        matches!(byte, b'\r' | b'\n')
    }))
}

/// Runs one of C's `strto*` functions, and hands over its value and the text that it did not read.
fn parse<T>(
    value: Out<T>,
    rest: Out<OwnedText>,
    text: Text,
    parser: impl FnOnce(*mut *mut c_char) -> T,
) {
    let mut end = text.as_ptr().cast_mut();
    value.write(parser(&mut end));
    rest.write(OwnedText::new(text.rest(end)));
}

#[unsafe(no_mangle)]
extern "C" fn sac_strtoi(value: Out<i32>, rest: Out<OwnedText>, text: Text, base: i32) {
    checked(|| match base {
        0 | 2..=36 => Ok(()),
        _ => refuse!("the base of a number must be 0 or from 2 to 36, but is {base}"),
    });
    // SAFETY: the text is a C string.
    parse(
        value,
        rest,
        text,
        |end| unsafe { libc::strtol(text.as_ptr(), end, base) } as i32,
    );
}

#[unsafe(no_mangle)]
extern "C" fn sac_strtof(value: Out<f32>, rest: Out<OwnedText>, text: Text) {
    // SAFETY: the text is a C string.
    parse(value, rest, text, |end| unsafe {
        libc::strtof(text.as_ptr(), end)
    });
}

#[unsafe(no_mangle)]
extern "C" fn sac_strtod(value: Out<f64>, rest: Out<OwnedText>, text: Text) {
    // SAFETY: the text is a C string.
    parse(value, rest, text, |end| unsafe {
        libc::strtod(text.as_ptr(), end)
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cutting_and_changing_count_from_zero() {
        let word = Text::from(c"saccade");
        assert_eq!(sac_strext(word, 2, 3).text(), "cca");
        assert_eq!(sac_strext(word, 5, 9).text(), "de");
        assert_eq!(sac_strdrop(word, 7).text(), "");
        assert_eq!(sac_strins(word, 3, c"--".into()).text(), "sac--cade");
        assert_eq!(sac_strovwt(word, 5, c"ABC".into()).text(), "saccaABC");
        assert_eq!(sac_strmod(word, 6, b'E').text(), "saccadE");
        assert_eq!(sac_strncat(word, c"12345".into(), 2).text(), "saccade12");
        assert_eq!(sac_chomp(c"line \r\n".into()).text(), "line ");
    }

    #[test]
    fn positions_outside_are_errors() {
        let word = Text::from(c"abc");
        assert_eq!(
            char_at(word, 3).unwrap_err().to_string(),
            "position 3 is outside a string of length 3"
        );
        assert!(char_at(word, -1).is_err());
        assert!(split(word, 4).is_err());
    }

    #[test]
    fn searches_give_positions() {
        let text = Text::from(c"one, two;three");
        assert_eq!(
            [
                sac_strchr(text, b'e'),
                sac_strrchr(text, b'e'),
                sac_strchr(text, b'z')
            ],
            [2, 13, -1]
        );
        assert_eq!(
            [c"two", c"four", c""].map(|wanted| sac_strstr(text, wanted.into())),
            [5, -1, 0]
        );
        assert_eq!(
            first_token(b", two;three", c",; ".into()),
            (&b"two"[..], &b";three"[..])
        );
    }
}
