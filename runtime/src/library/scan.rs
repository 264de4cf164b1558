//! C's `scanf` formats, with each receiving variable checked against its conversion.
//!
//! Plain numbers are parsed in the stream's buffer. All else goes to libc one conversion at a time, with the length
//! modifier that the variable's type needs.

use std::ffi::c_void;
use std::io::Result;

use super::abi::{Out, OwnedText, Text};
use super::format::{is_length_modifier, split_while};
use super::stream::Stream;
use super::tagged::{bits, is_real, is_signed, type_name, wrap};
use super::{checked, quoted};
use crate::value::*;

/// A conversion that gives a value, and the part of the format before it that gives none.
struct Item<'a> {
    before: &'a [u8],
    text: &'a [u8],
    width: &'a [u8],
    /// The letter, or a whole `[...]`.
    class: &'a [u8],
}

/// The items of a format, and what follows the last.
fn parse(format: &[u8]) -> Result<(Vec<Item<'_>>, &[u8])> {
    let mut items = Vec::new();
    let mut pending = format;
    let mut rest = format;
    while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
        let start = &rest[percent..];
        rest = &start[1..];
        if let Some(after) = rest.strip_prefix(b"%") {
            rest = after;
            continue;
        }
        let stars = split_while(&mut rest, |&byte| byte == b'*');
        let width = split_while(&mut rest, u8::is_ascii_digit);
        split_while(&mut rest, is_length_modifier);
        let Some(length) = class_length(rest).filter(|_| stars.len() <= 1) else {
            let text = &start[..start.len() - rest.len().saturating_sub(1)];
            refuse!(
                "{} is not a supported conversion, in the format {}",
                text.escape_ascii(),
                quoted(format)
            );
        };
        let class;
        (class, rest) = rest.split_at(length);
        if stars.is_empty() {
            let before = &pending[..pending.len() - start.len()];
            items.push(Item {
                before,
                text: &start[..start.len() - rest.len()],
                width,
                class,
            });
            pending = rest;
        }
    }
    Ok((items, pending))
}

fn class_length(text: &[u8]) -> Option<usize> {
    match text {
        [b'[', set @ ..] => {
            // A `]` at the start of the set is a member.
            let members = if set.starts_with(b"^") { 3 } else { 2 };
            Some(members + text.get(members..)?.iter().position(|&byte| byte == b']')? + 1)
        }
        [letter, ..] => b"diuxXofFeEgGaAcs".contains(letter).then_some(1),
        [] => None,
    }
}

impl Item<'_> {
    /// What follows the width in the conversion that reads this item into a variable of the given kind.
    fn ending(&self, kind: i32) -> Result<&'static [u8]> {
        let whole = (SAC_BOOL..=SAC_U64).contains(&kind);
        Ok(match self.class[0] {
            b's' | b'[' => refuse!("cannot give a string: use fscans, fscanl or sscanf_str"),
            b'c' if !matches!(self.width, b"" | b"1") => refuse!("cannot give more than one char"),
            b'c' if whole => b"c",
            b'c' => refuse!(
                "reads a char, but its variable has type {}",
                type_name(kind)
            ),
            b'd' | b'i' | b'u' | b'x' | b'X' | b'o' if !whole => {
                refuse!(
                    "reads an integer, but its variable has type {}",
                    type_name(kind)
                )
            }
            b'd' if kind != SAC_U64 => b"lld",
            b'd' | b'u' => b"llu",
            b'i' => b"lli",
            b'x' | b'X' => b"llx",
            b'o' => b"llo",
            _ if kind == SAC_F32 => b"f",
            _ if kind == SAC_F64 => b"lf",
            _ => refuse!(
                "reads a float or a double, but its variable has type {}",
                type_name(kind)
            ),
        })
    }

    /// The bytes that libc would store, if the item is a plain number in the stream's buffer.
    fn read_buffered(&self, stream: &mut Stream, ending: &[u8]) -> Option<[u8; 8]> {
        // A number skips white space itself. Text that equals the rest of the format also matches it.
        let prefix = self.before.trim_ascii_end();
        if !self.width.is_empty() || prefix.contains(&b'%') {
            return None;
        }
        match ending {
            b"lld" => stream.read_buffered_number(prefix).map(i64::to_ne_bytes),
            b"llu" => stream.read_buffered_number(prefix).map(u64::to_ne_bytes),
            b"lf" => stream.read_buffered_number(prefix).map(f64::to_ne_bytes),
            b"f" => {
                let [a, b, c, d] = f32::to_ne_bytes(stream.read_buffered_number(prefix)?);
                Some([a, b, c, d, 0, 0, 0, 0])
            }
            _ => None,
        }
    }
}

/// Reads one value for each item and gives C's count. What is not read is zero.
fn scan(stream: &mut Stream, format: &[u8], results: &mut [SacValue]) -> Result<i32> {
    let (items, rest) = parse(format)?;
    for (index, item) in items.iter().enumerate() {
        let ending = match results.get(index) {
            Some(result) => item.ending(result.kind),
            None => Err(std::io::Error::other(
                "has no variable to receive its value",
            )),
        };
        if let Err(problem) = ending {
            refuse!(
                "{} {problem}, in the format {}",
                item.text.escape_ascii(),
                quoted(format)
            );
        }
    }
    for result in &mut *results {
        result.payload.i = 0;
    }
    for (count, (item, result)) in items.iter().zip(results).enumerate() {
        let ending = item.ending(result.kind)?;
        if let Some(raw) = item.read_buffered(stream, ending) {
            store(result, raw, false);
            continue;
        }
        let conversion = [item.before, b"%", item.width, ending].concat();
        let mut raw = [0u64];
        // SAFETY: the conversion stores one number or char, of at most eight bytes.
        match unsafe { run(stream, &conversion, raw.as_mut_ptr().cast()) }? {
            1 => store(result, raw[0].to_ne_bytes(), ending == b"c"),
            libc::EOF if count == 0 => return Ok(libc::EOF),
            _ => return Ok(count as i32),
        }
    }
    if items.is_empty() || !rest.is_empty() {
        // SAFETY: the rest stores nothing.
        let status = unsafe { run(stream, rest, std::ptr::null_mut()) }?;
        if items.is_empty() {
            return Ok(status);
        }
    }
    Ok(items.len() as i32)
}

/// # Safety
/// `format` must store at most one value, for which `target` has room.
unsafe fn run(stream: &mut Stream, format: &[u8], target: *mut c_void) -> Result<i32> {
    let format = [format, b"\0"].concat();
    // SAFETY: the caller's promise.
    let status = unsafe { libc::fscanf(stream.file()?, format.as_ptr().cast(), target) };
    stream.check_read().map(|()| status)
}

fn store(result: &mut SacValue, raw: [u8; 8], is_char: bool) {
    let whole = if is_char {
        raw[0].into()
    } else {
        i64::from_ne_bytes(raw)
    };
    match result.kind {
        SAC_F32 => result.payload.d = f32::from_ne_bytes([raw[0], raw[1], raw[2], raw[3]]).into(),
        SAC_F64 => result.payload.d = f64::from_ne_bytes(raw),
        SAC_BOOL => result.payload.i = (whole != 0).into(),
        kind => result.payload.i = wrap(whole.into(), bits(kind), is_signed(kind)) as i64,
    }
}

/// The one `%s` or `%[...]` item of the format, or nothing if it does not match.
fn scan_string(text: &[u8], format: &[u8]) -> Result<Vec<u8>> {
    let (items, _) = parse(format)?;
    let [
        item @ Item {
            class: [b's' | b'[', ..],
            ..
        },
    ] = &items[..]
    else {
        refuse!(
            "sscanf_str needs a format with exactly one %s or %[...], but got {}",
            quoted(format)
        );
    };
    let mut found = vec![0u8; text.len() + 1];
    let conversion = [item.before, b"%", item.width, item.class].concat();
    // SAFETY: the buffer has room for the whole text and a NUL.
    unsafe {
        run(
            &mut Stream::reading(text)?,
            &conversion,
            found.as_mut_ptr().cast(),
        )
    }?;
    found.truncate(found.iter().take_while(|&&byte| byte != 0).count());
    Ok(found)
}

/// # Safety
/// `results` must point to `count` values that nothing else uses.
unsafe fn variables<'a>(results: *mut SacValue, count: i64) -> &'a mut [SacValue] {
    // SAFETY: the caller's promise.
    if count == 0 {
        &mut []
    } else {
        unsafe { std::slice::from_raw_parts_mut(results, count as usize) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_fscanf(
    read: Out<i32>,
    stream: &mut Stream,
    format: Text,
    results: *mut SacValue,
    count: i64,
) {
    // SAFETY: compiled code passes `count` results.
    read.write(checked(|| {
        scan(stream, format.bytes(), unsafe { variables(results, count) })
    }));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_scanf(read: Out<i32>, format: Text, results: *mut SacValue, count: i64) {
    // SAFETY: the same contract.
    unsafe { sac_fscanf(read, &mut Stream::input(), format, results, count) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_sscanf(
    read: Out<i32>,
    text: Text,
    format: Text,
    results: *mut SacValue,
    count: i64,
) {
    // SAFETY: compiled code passes `count` results.
    let results = unsafe { variables(results, count) };
    read.write(checked(|| {
        scan(&mut Stream::reading(text.bytes())?, format.bytes(), results)
    }));
}

#[unsafe(no_mangle)]
extern "C" fn sac_sscanf_str(text: Text, format: Text) -> OwnedText {
    OwnedText::new(checked(|| scan_string(text.bytes(), format.bytes())))
}

fn variable(kind: i32) -> SacValue {
    SacValue {
        kind,
        length: 0,
        payload: Payload { i: 0 },
    }
}

/// Defines an external for each type that reads one item and says whether that worked.
macro_rules! item_scanners {
    ($($name:ident: $type:ty = $kind:ident in $field:ident,)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(worked: Out<bool>, value: Out<$type>, stream: &mut Stream) {
            let format = if $kind == SAC_CHAR { b"%c" } else if is_real($kind) { b"%f" } else { b"%d" };
            let mut results = [variable($kind)];
            worked.write(checked(|| scan(stream, format, &mut results)) == 1);
            // SAFETY: all fields are plain numbers, and this one belongs to the kind.
            value.write(unsafe { results[0].payload.$field } as $type);
        }
    )*};
}

item_scanners! {
    sac_scan_char: u8 = SAC_CHAR in i,
    sac_scan_i8: i8 = SAC_I8 in i,
    sac_scan_i16: i16 = SAC_I16 in i,
    sac_scan_i32: i32 = SAC_I32 in i,
    sac_scan_i64: i64 = SAC_I64 in i,
    sac_scan_u8: u8 = SAC_U8 in i,
    sac_scan_u16: u16 = SAC_U16 in i,
    sac_scan_u32: u32 = SAC_U32 in i,
    sac_scan_u64: u64 = SAC_U64 in i,
    sac_scan_f32: f32 = SAC_F32 in d,
    sac_scan_f64: f64 = SAC_F64 in d,
}

#[unsafe(no_mangle)]
extern "C" fn sac_scan_bool(worked: Out<bool>, value: Out<bool>, stream: &mut Stream) {
    let byte = checked(|| stream.read_byte());
    worked.write(byte.is_some());
    value.write(!matches!(byte, None | Some(b'0' | b'f')));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The count and the values, or the error.
    fn scanned(text: &str, format: &str, kinds: &[i32]) -> String {
        let mut results: Vec<_> = kinds.iter().map(|&kind| variable(kind)).collect();
        match scan(
            &mut Stream::reading(text.as_bytes()).unwrap(),
            format.as_bytes(),
            &mut results,
        ) {
            Ok(count) => results
                .iter()
                .fold(format!("{count}:"), |mut shown, result| {
                    shown.push(' ');
                    // SAFETY: `scan` stores what the kinds say.
                    unsafe { result.write_to(&mut shown) }.unwrap();
                    shown
                }),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn values_take_the_types_of_their_variables() {
        let kinds = [SAC_I32, SAC_F64, SAC_F32, SAC_CHAR];
        assert_eq!(
            scanned("-3 2.5 1.25 x", "%d %f %lf %c", &kinds),
            "4: -3 2.5 1.25 'x'"
        );
        assert_eq!(
            scanned("18446744073709551615 ff", "%d %x", &[SAC_U64, SAC_U8]),
            "2: 18446744073709551615 255"
        );
        assert_eq!(
            scanned("a] 50% 1234", "%*[]a] %d%% %2d", &[SAC_I32, SAC_I64]),
            "2: 50 12"
        );
    }

    #[test]
    fn plain_and_other_numbers_mix() {
        assert_eq!(
            scanned(
                "1,2.5 , 0x10;7e1x",
                "%d,%f , %f;%f",
                &[SAC_I32, SAC_F32, SAC_F64, SAC_F64]
            ),
            "4: 1 2.5 16.0 70.0"
        );
        assert_eq!(scanned("1 2.5 3 ", "%d%d%d", &[SAC_I32; 3]), "2: 1 2 0");
        assert_eq!(scanned("1 -2 +3 ", "%d%u%d", &[SAC_U8; 3]), "3: 1 254 3");
    }

    #[test]
    fn the_count_is_that_of_c() {
        assert_eq!(scanned("31/x", "%d/%d", &[SAC_I32; 2]), "1: 31 0");
        assert_eq!(scanned("31", "%d/%d", &[SAC_I32; 2]), "1: 31 0");
        assert_eq!(scanned("x", "%d", &[SAC_I32]), "0: 0");
        assert_eq!(scanned("", "%d", &[SAC_I32]), "-1: 0");
    }

    #[test]
    fn mismatches_are_errors() {
        assert!(
            scanned("1", "%d", &[SAC_F64])
                .starts_with("%d reads an integer, but its variable has type double")
        );
        assert!(scanned("1", "%d %lf", &[SAC_I32]).starts_with("%lf has no variable"));
        assert!(scanned("1", "%s", &[SAC_STRING]).starts_with("%s cannot give a string"));
        assert!(scanned("1", "%9c", &[SAC_CHAR]).starts_with("%9c cannot give more than one char"));
        assert!(scanned("1", "%n", &[SAC_I32]).starts_with("%n is not a supported conversion"));
        assert!(scanned("1", "%[a", &[]).starts_with("%[ is not a supported conversion"));
    }

    #[test]
    fn one_string_is_cut_from_a_text() {
        assert_eq!(scan_string(b"key=value more", b"key=%s").unwrap(), b"value");
        assert_eq!(scan_string(b"7 a b;c", b"%*d %[^;]").unwrap(), b"a b");
        assert_eq!(scan_string(b"other", b"key=%s").unwrap(), b"");
        assert!(scan_string(b"a b", b"%s %s").is_err());
    }
}
