//! The values of numbers, characters and strings.

use std::num::ParseFloatError;

use crate::ast::{BaseType, Literal, Number};

/// The value of a number token, or what is wrong with it.
pub fn number(text: &str) -> Result<Literal, String> {
    let text = text.to_ascii_lowercase();
    let (radix, exponent_letter, rest) = match text.strip_prefix("0x") {
        Some(rest) => (16, 'p', rest),
        None => (10, 'e', text.as_str()),
    };
    let (mantissa, rest) = split_while(rest, |c| c.is_digit(radix) || c == '.');
    let (exponent, suffix) = match rest.strip_prefix(exponent_letter) {
        Some(rest) => {
            let (exponent, suffix) =
                split_while(rest, |c| c.is_ascii_digit() || matches!(c, '+' | '-'));
            (Some(exponent), suffix)
        }
        None => (None, rest),
    };
    if matches!(mantissa, "" | ".")
        || exponent.is_some_and(|digits| !digits.ends_with(|c: char| c.is_ascii_digit()))
    {
        return Err("digits are missing".into());
    }
    if mantissa.matches('.').count() > 1 {
        return Err("it has more than one point".into());
    }
    if suffix == "j" {
        return Err("a complex number is written `Complex::toc(0.0, 1.0)`".into());
    }
    if exponent.is_none() && !mantissa.contains('.') && !matches!(suffix, "f" | "d") {
        let radix = if radix == 10 && mantissa.starts_with('0') {
            8
        } else {
            radix
        };
        return integer(mantissa, radix, suffix);
    }
    let decimal = &text[..text.len() - suffix.len()];
    let (double, float) = match (radix, exponent) {
        (10, _) => {
            let describe = |error: ParseFloatError| error.to_string();
            (
                decimal.parse().map_err(describe)?,
                decimal.parse().map_err(describe)?,
            )
        }
        (_, Some(exponent)) => hexadecimal_real(mantissa, exponent),
        (_, None) => return Err("a hexadecimal real needs an exponent, such as `p0`".into()),
    };
    match suffix {
        "" => Ok(Literal::Number(Number::Real { double, float })),
        "f" => Ok(Literal::Float(float)),
        "d" => Ok(Literal::Double(double)),
        _ => Err(format!(
            "the suffix of a real is `f` or `d`, not `{suffix}`"
        )),
    }
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()))
}

fn integer(digits: &str, radix: u32, suffix: &str) -> Result<Literal, String> {
    let base = match suffix {
        "b" => BaseType::Byte,
        "s" => BaseType::Short,
        "" | "i" => BaseType::Int,
        "l" => BaseType::Long,
        "ll" => BaseType::LongLong,
        "ub" => BaseType::UByte,
        "us" => BaseType::UShort,
        "u" | "ui" => BaseType::UInt,
        "ul" => BaseType::ULong,
        "ull" => BaseType::ULongLong,
        _ => return Err(format!("`{suffix}` is not the suffix of a type")),
    };
    if !digits.chars().all(|c| c.is_digit(radix)) {
        return Err("after a leading 0 the digits are octal".into());
    }
    if suffix.is_empty() {
        let value =
            u128::from_str_radix(digits, radix).map_err(|_| "it needs more than 128 bits")?;
        return Ok(Literal::Number(Number::Integer {
            value,
            fits_int: value <= i32::MAX as u128,
        }));
    }
    let value = u64::from_str_radix(digits, radix).map_err(|_| "it needs more than 64 bits")?;
    Ok(Literal::Integer(value, base))
}

fn hexadecimal_real(mantissa: &str, exponent: &str) -> (f64, f32) {
    // Far beyond the range of a double, whatever the digits.
    const EXTREME: i32 = 1 << 30;
    let extreme = if exponent.starts_with('-') {
        -EXTREME
    } else {
        EXTREME
    };
    let mut exponent = exponent.parse().unwrap_or(extreme).clamp(-EXTREME, EXTREME);
    exponent -= 4 * mantissa
        .split_once('.')
        .map_or(0, |(_, fraction)| fraction.len() as i32);
    let mut bits = 0_u64;
    for digit in mantissa.chars().filter_map(|c| c.to_digit(16)) {
        if bits >> 60 == 0 {
            bits = bits << 4 | u64::from(digit);
        } else {
            // Digits that do not fit can only break a tie in rounding.
            bits |= u64::from(digit != 0);
            exponent += 4;
        }
    }
    // Two factors, since a single power of two could leave the range where the product does not.
    let exponent = exponent.clamp(-2000, 2000);
    let scaled =
        |digits: f64| digits * 2_f64.powi(exponent / 2) * 2_f64.powi(exponent - exponent / 2);
    (scaled(bits as f64), scaled(f64::from(bits as f32)) as f32)
}

/// The bytes between the quotes of a closed literal.
pub fn unescape(quoted: &[u8]) -> Vec<u8> {
    let mut rest = &quoted[1..quoted.len() - 1];
    let mut bytes = Vec::with_capacity(rest.len());
    loop {
        let byte;
        (byte, rest) = match rest {
            [] => return bytes,
            [b'\\', b'0'..=b'7', ..] => code(&rest[1..], 8, 3),
            [b'\\', b'x', digit, ..] if digit.is_ascii_hexdigit() => code(&rest[2..], 16, 2),
            [b'\\', letter, rest @ ..] => (escaped(*letter), rest),
            [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
    }
}

fn code(text: &[u8], radix: u32, most_digits: usize) -> (u8, &[u8]) {
    let digits = text
        .iter()
        .take(most_digits)
        .map_while(|&byte| char::from(byte).to_digit(radix));
    let (value, length) = digits.fold((0, 0), |(value, length), digit| {
        (value * radix + digit, length + 1)
    });
    (value as u8, &text[length..])
}

fn escaped(letter: u8) -> u8 {
    match letter {
        b'a' => 0x07,
        b'b' => 0x08,
        b'f' => 0x0c,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 0x0b,
        other => other,
    }
}
