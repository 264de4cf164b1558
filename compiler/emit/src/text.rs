//! Types, literals and strings in C's spelling.

use std::fmt::Write;

use saccade_ir::{FunctionId, Literal, Program, Scalar, Site, Type};

use crate::references::Reference;

pub fn scalar_type(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Bool => "bool",
        Scalar::Char | Scalar::U8 => "uint8_t",
        Scalar::I8 => "int8_t",
        Scalar::I16 => "int16_t",
        Scalar::I32 => "int32_t",
        Scalar::I64 | Scalar::Index => "int64_t",
        Scalar::U16 => "uint16_t",
        Scalar::U32 => "uint32_t",
        Scalar::U64 => "uint64_t",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
    }
}

pub fn c_type(ty: &Type) -> &'static str {
    match ty {
        Type::Scalar(scalar) => scalar_type(*scalar),
        Type::Extent => "int64_t",
        Type::Handle | Type::Array(..) | Type::Buffer(..) => "sac_array",
    }
}

pub fn literal(literal: Literal) -> String {
    let text = match literal.scalar {
        Scalar::Bool => literal.is_true().to_string(),
        Scalar::F32 | Scalar::F64 => real(literal),
        Scalar::I64 | Scalar::Index if literal.as_integer() == i64::MIN.into() => {
            "INT64_MIN".to_owned()
        }
        Scalar::I32 if literal.as_integer() == i32::MIN.into() => "INT32_MIN".to_owned(),
        Scalar::I64 | Scalar::Index => format!("{}L", literal.as_integer()),
        Scalar::U64 => format!("{}UL", literal.as_integer()),
        Scalar::U32 => format!("{}U", literal.as_integer()),
        _ => literal.as_integer().to_string(),
    };
    if text.starts_with('-') {
        format!("({text})")
    } else {
        text
    }
}

fn real(literal: Literal) -> String {
    let value = literal.as_real();
    let sign = if value.is_sign_negative() { "-" } else { "" };
    let suffix = if literal.scalar == Scalar::F32 {
        "f"
    } else {
        ""
    };
    match literal.scalar {
        _ if value.is_nan() => format!("{sign}__builtin_nan{suffix}(\"\")"),
        _ if value.is_infinite() => format!("{sign}__builtin_inf{suffix}()"),
        Scalar::F32 => format!("{:?}f", value as f32),
        _ => format!("{value:?}"),
    }
}

/// A string literal. `?` is escaped against trigraphs, and octal escapes have all three digits.
pub fn string(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b'"' | b'\\' | b'?' => text.extend(['\\', byte as char]),
            b'\n' => text += "\\n",
            b' '..=b'~' => text.push(byte as char),
            _ => write!(text, "\\{byte:03o}").expect("a string grows"),
        }
    }
    text + "\""
}

pub fn site(program: &Program, site: Site) -> String {
    if program.site(site).is_some() {
        Reference::Site(site).to_string()
    } else {
        "NULL".to_owned()
    }
}

/// The letters and digits of a user's name; it is only ever part of a numbered identifier.
pub fn identifier(name: &str) -> String {
    name.chars()
        .take(40)
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
        .collect()
}

pub fn function_name(_: &Program, id: FunctionId) -> String {
    Reference::Function(id).to_string()
}
