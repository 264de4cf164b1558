//! C's `printf` formats, with each argument checked against its conversion.

use std::ffi::c_char;
use std::fmt::Arguments;
use std::io::{Result, Write};

use super::abi::{Out, OwnedText, Text};
use super::stream::Stream;
use super::tagged::{Scalar, bits, scalars, wrap};
use super::{checked, quoted};
use crate::value::SacValue;

const FLAGS: &[u8] = b"-+ #0'";
/// Rust's formatting gives libc's digits in a third of the time, but limits the precision.
const MOST_RUST_DECIMALS: i32 = 1000;

pub fn formatted<'a>(
    format: &[u8],
    arguments: impl IntoIterator<Item = Scalar<'a>>,
) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(format.len() + 64);
    let mut arguments = arguments.into_iter();
    let mut rest = format;
    while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
        out.extend_from_slice(&rest[..percent]);
        let conversion = Conversion::parse(&rest[percent..]);
        if let Err(problem) = conversion.append(&mut out, &mut arguments) {
            refuse!(
                "{} {problem}, in the format {}",
                conversion.text.escape_ascii(),
                quoted(format)
            );
        }
        rest = &rest[percent + conversion.text.len()..];
    }
    out.extend_from_slice(rest);
    Ok(out)
}

/// The text of an assertion, from its format and that format's arguments.
///
/// # Safety
/// The values are tagged truly.
pub unsafe fn formatted_message(values: &[SacValue]) -> String {
    // SAFETY: the caller's promise.
    let mut values = unsafe { scalars(values.as_ptr(), values.len() as i64) };
    let Some(Scalar::Text(format)) = values.next() else {
        return String::new();
    };
    formatted(format, values).map_or_else(
        |problem| problem.to_string(),
        |text| String::from_utf8_lossy(&text).trim_end().into(),
    )
}

/// Splits off the leading bytes that `accept` takes.
pub fn split_while<'a>(rest: &mut &'a [u8], accept: impl Fn(&u8) -> bool) -> &'a [u8] {
    let (taken, others) = rest.split_at(rest.iter().take_while(|byte| accept(byte)).count());
    *rest = others;
    taken
}

pub fn is_length_modifier(byte: &u8) -> bool {
    b"hlLqjzt".contains(byte)
}

/// One `%...`, cut into its parts.
struct Conversion<'a> {
    text: &'a [u8],
    flags: &'a [u8],
    width: &'a [u8],
    precision: Option<&'a [u8]>,
    length: &'a [u8],
    letter: Option<u8>,
}

impl<'a> Conversion<'a> {
    fn parse(text: &'a [u8]) -> Self {
        let amount = |rest: &mut &'a [u8]| match rest.split_first() {
            Some((b'*', others)) => &std::mem::replace(rest, others)[..1],
            _ => split_while(rest, u8::is_ascii_digit),
        };
        let mut rest = &text[1..];
        let flags = split_while(&mut rest, |byte| FLAGS.contains(byte));
        let width = amount(&mut rest);
        let precision = rest.strip_prefix(b".").map(|after_point| {
            rest = after_point;
            amount(&mut rest)
        });
        let length = split_while(&mut rest, is_length_modifier);
        let letter = rest.split_off_first().copied();
        Conversion {
            text: &text[..text.len() - rest.len()],
            flags,
            width,
            precision,
            length,
            letter,
        }
    }

    fn append<'v>(
        &self,
        out: &mut Vec<u8>,
        arguments: &mut impl Iterator<Item = Scalar<'v>>,
    ) -> Result<()> {
        let (letter, expected) = match self.letter {
            Some(letter @ (b'd' | b'i' | b'u' | b'x' | b'X' | b'o')) => (letter, "an integer"),
            Some(letter @ (b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A')) => {
                (letter, "a float or a double")
            }
            Some(b'c') => (b'c', "a char"),
            Some(b's') => (b's', "a string"),
            Some(b'%') => return out.write_all(b"%"),
            Some(b'$' | b'a'..=b'z' | b'A'..=b'Z') => refuse!("is not a supported conversion"),
            // Programs write "100%\n", and glibc prints it as it stands.
            _ => return out.write_all(self.text),
        };
        let width = amount(self.width, arguments)?;
        let precision = self
            .precision
            .map_or(Ok(-1), |digits| amount(digits, arguments))?;
        let Some(argument) = arguments.next() else {
            refuse!("has no argument")
        };
        match (letter, argument) {
            (b'c', Scalar::Whole { value, .. }) => self.pad(out, width, &[value as u8]),
            (b's', Scalar::Text(text)) => {
                let shown =
                    usize::try_from(precision).map_or(text.len(), |most| most.min(text.len()));
                self.pad(out, width, &text[..shown])
            }
            (b'd' | b'i' | b'u' | b'x' | b'X' | b'o', Scalar::Whole { kind, value }) => {
                // Only `h` and `hh` narrow a value: a long is shown in full even by `%d`.
                let bits = match self.length {
                    b"" => bits(kind).max(32),
                    b"h" => 16,
                    b"hh" => 8,
                    _ => 64,
                };
                let value = wrap(value, bits, matches!(letter, b'd' | b'i')) as i64;
                if matches!(letter, b'd' | b'i') && precision < 0 && self.only_pads() {
                    return self.append_padded(out, width, format_args!("{value}"));
                }
                let spec = self.c_spec(&[b'l', b'l', letter]);
                // SAFETY: the spec takes two ints and a long long.
                append_c(out, |to, size| unsafe {
                    libc::snprintf(to, size, spec.as_ptr(), width, precision, value)
                })
            }
            (b'f', Scalar::Real { value, .. })
                if value.is_finite() && precision <= MOST_RUST_DECIMALS && self.only_pads() =>
            {
                let decimals = usize::try_from(precision).unwrap_or(6);
                self.append_padded(out, width, format_args!("{value:.decimals$}"))
            }
            (b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A', Scalar::Real { value, .. }) => {
                let spec = self.c_spec(&[letter]);
                // SAFETY: the spec takes two ints and a double.
                append_c(out, |to, size| unsafe {
                    libc::snprintf(to, size, spec.as_ptr(), width, precision, value)
                })
            }
            _ => refuse!(
                "needs {expected}, but its argument has type {}",
                argument.type_name()
            ),
        }
    }

    /// The format for libc, with a `*` for the width and the precision.
    fn c_spec(&self, ending: &[u8]) -> [c_char; 16] {
        let flags = FLAGS.iter().filter(|flag| self.flags.contains(flag));
        let mut spec = [0; 16];
        for (place, &byte) in spec
            .iter_mut()
            .zip(b"%".iter().chain(flags).chain(b"*.*").chain(ending))
        {
            *place = byte as c_char;
        }
        spec
    }

    fn only_pads(&self) -> bool {
        self.flags.iter().all(|&flag| flag == b'-')
    }

    fn append_padded(&self, out: &mut Vec<u8>, width: i32, text: Arguments) -> Result<()> {
        let start = out.len();
        out.write_fmt(text)?;
        self.pad_from(start, out, width)
    }

    fn pad(&self, out: &mut Vec<u8>, width: i32, text: &[u8]) -> Result<()> {
        let start = out.len();
        out.try_reserve(text.len())?;
        out.extend_from_slice(text);
        self.pad_from(start, out, width)
    }

    /// Puts spaces beside the text that `out` holds from `start` on.
    fn pad_from(&self, start: usize, out: &mut Vec<u8>, width: i32) -> Result<()> {
        let spaces = (width.unsigned_abs() as usize).saturating_sub(out.len() - start);
        out.try_reserve(spaces)?;
        out.resize(out.len() + spaces, b' ');
        if width > 0 && !self.flags.contains(&b'-') {
            out[start..].rotate_right(spaces);
        }
        Ok(())
    }
}

/// A width or precision: digits, or `*` for the next argument.
fn amount<'v>(text: &[u8], arguments: &mut impl Iterator<Item = Scalar<'v>>) -> Result<i32> {
    let amount = match (text == b"*").then(|| arguments.next()) {
        None => text.iter().try_fold(0i32, |sum, digit| {
            sum.checked_mul(10)?.checked_add((digit - b'0').into())
        }),
        Some(Some(Scalar::Whole { value, .. })) => i32::try_from(value).ok(),
        Some(Some(other)) => refuse!(
            "needs an int for its *, but that argument has type {}",
            other.type_name()
        ),
        Some(None) => refuse!("has no argument for its *"),
    };
    let Some(amount) = amount else {
        refuse!("has too large a width or precision")
    };
    Ok(amount)
}

/// Appends what `snprintf` writes, calling it again if the first guess at the size was too small.
fn append_c(out: &mut Vec<u8>, snprintf: impl Fn(*mut c_char, usize) -> i32) -> Result<()> {
    let start = out.len();
    let mut room = 40;
    loop {
        out.try_reserve(room)?;
        out.resize(start + room, 0);
        let Ok(length) = usize::try_from(snprintf(out[start..].as_mut_ptr().cast(), room)) else {
            refuse!("gives too long a text");
        };
        if length < room {
            out.truncate(start + length);
            return Ok(());
        }
        room = length + 1;
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_fprintf(
    stream: &mut Stream,
    format: Text,
    values: *const SacValue,
    count: i64,
) {
    // SAFETY: compiled code passes `count` tagged values.
    checked(|| {
        stream.write_all(&formatted(format.bytes(), unsafe {
            scalars(values, count)
        })?)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_printf(format: Text, values: *const SacValue, count: i64) {
    // SAFETY: the same contract.
    unsafe { sac_fprintf(&mut Stream::output(), format, values, count) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_sprintf(
    result: Out<OwnedText>,
    format: Text,
    values: *const SacValue,
    count: i64,
) {
    // SAFETY: compiled code passes `count` tagged values.
    result.write(OwnedText::new(checked(|| {
        formatted(format.bytes(), unsafe { scalars(values, count) })
    })));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::*;

    fn text(format: &str, arguments: &[Scalar]) -> String {
        match formatted(format.as_bytes(), arguments.iter().copied()) {
            Ok(bytes) => String::from_utf8(bytes).unwrap(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn fixed_point_has_the_digits_of_libc() {
        let mut bits = 1u64;
        for round in 0..20_000 {
            bits = bits.wrapping_mul(6364136223846793005).wrapping_add(1);
            // Short binary fractions lie halfway between two decimal ones.
            let value = match round % 3 {
                0 => f64::from_bits(bits),
                1 => (bits as i64 >> 50) as f64 / 64.0,
                _ => bits as i64 as f64 * 1e-18,
            };
            let arguments = [(round % 23).into(), value.into()];
            assert_eq!(
                text("%12.*f", &arguments),
                text("%12.*F", &arguments).to_lowercase()
            );
        }
        assert_eq!(
            text("%.1f %.0f", &[(-0.0).into(), (-0.5).into()]),
            "-0.0 -0"
        );
    }

    #[test]
    fn flags_widths_and_precisions_are_those_of_c() {
        let integers = text(
            "[%5d] [%-5d] [%05d] [%+d] [% d] [%.4d] [%#x] [%o]",
            &[42.into(); 8],
        );
        assert_eq!(
            integers,
            "[   42] [42   ] [00042] [+42] [ 42] [0042] [0x2a] [52]"
        );
        let reals = text(
            "[%f] [%-6.1lf] [%.f] [%.2E] [%g]",
            &[(42.0 / 9.0).into(); 5],
        );
        assert_eq!(reals, "[4.666667] [4.7   ] [5] [4.67E+00] [4.66667]");
        assert_eq!(
            text("[%6s] [%-6s] [%.2s]", &[Scalar::Text(b"word"); 3]),
            "[  word] [word  ] [wo]"
        );
        assert_eq!(
            text(
                "[%*.*f] [%*c]",
                &[7.into(), 2.into(), 0.5.into(), (-2).into(), 113.into()]
            ),
            "[   0.50] [q ]"
        );
        assert_eq!(text("%5000d", &[1.into()]).len(), 5000);
    }

    #[test]
    fn integers_of_any_width_are_accepted() {
        let long = Scalar::Whole {
            kind: SAC_I64,
            value: -20_000_000_000,
        };
        let yes = Scalar::Whole {
            kind: SAC_BOOL,
            value: 1,
        };
        let arguments = [long, (-1).into(), (-1).into(), 257.into(), yes];
        assert_eq!(
            text("%d %ld %x %hhu %d", &arguments),
            "-20000000000 -1 ffffffff 1 1"
        );
    }

    #[test]
    fn stray_percent_signs_and_surplus_arguments_are_harmless() {
        assert_eq!(text("100%% (50%) 5%", &[1.into()]), "100% (50%) 5%");
    }

    #[test]
    fn mismatches_name_the_conversion_and_the_type() {
        let message =
            r#"%d needs an integer, but its argument has type double, in the format "mean %d\n""#;
        assert_eq!(text("mean %d\n", &[2.5.into()]), message);
        assert!(
            text("%5s", &[1.into()])
                .starts_with("%5s needs a string, but its argument has type int")
        );
        assert!(text("%d %f", &[1.into()]).starts_with("%f has no argument"));
        assert!(text("%n", &[1.into()]).starts_with("%n is not a supported conversion"));
        assert!(text("%99999999999d", &[1.into()]).contains("too large a width"));
    }
}
