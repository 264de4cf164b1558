//! The few functions of the runtime that generated programs call.

use saccade_ir::{Argument, External, Scalar};

use crate::datum::{Datum, Frame};

pub fn call(
    external: &External,
    frame: &Frame,
    command_line: &[String],
    output: &mut String,
) -> Vec<Datum> {
    let inputs = external
        .arguments
        .iter()
        .flat_map(|argument| match argument {
            Argument::In(value) | Argument::InOut(value, _) => std::slice::from_ref(value),
            Argument::Tagged(values) => values,
            Argument::Out(_) | Argument::TaggedOut(_) | Argument::Keep(_) => &[],
        });
    let inputs: Vec<_> = inputs.map(|&value| frame.get(value)).collect();
    match (&*external.symbol, &inputs[..]) {
        ("sac_printf", [format, values @ ..]) => {
            output.push_str(&formatted(format.text(), values));
            Vec::new()
        }
        ("sac_argv", [at]) => vec![Datum::Text(
            command_line[at.integer() as usize].as_str().into(),
        )],
        ("sac_strtoi", [text, _]) => {
            let number = text
                .text()
                .parse()
                .expect("the interpreter reads only decimal numbers");
            vec![
                Datum::of_integer(Scalar::I32, number),
                Datum::Text("".into()),
            ]
        }
        ("sac_cut", sizes) => cut(
            sizes[0].integer(),
            sizes[1].integer(),
            sizes[4].integer(),
            sizes[5].integer(),
        ),
        (symbol, _) => panic!("the interpreter does not know the external {symbol}"),
    }
}

/// The height, width, number across and number of a with-loop's blocks. These are the narrowest that the runtime may choose.
fn cut(rows: i64, columns: i64, step: i64, side: i64) -> Vec<Datum> {
    let width = if side > 0 { side } else { step }.min(columns);
    let height = if width == columns {
        side.max(2)
    } else {
        side.max(1)
    };
    let across = (columns + width - 1) / width;
    let blocks = (rows + height - 1) / height * across;
    [height, width, across, blocks]
        .map(|size| Datum::of_integer(Scalar::Index, size))
        .to_vec()
}

/// Knows `%d`, `%ld` and `%.Nf`.
fn formatted(format: &str, values: &[&Datum]) -> String {
    let mut pieces = format.split('%');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for (piece, value) in pieces.zip(values) {
        let (modifier, rest) = piece
            .split_once(['d', 'f'])
            .expect("the interpreter knows the conversion");
        text += &match modifier.strip_prefix('.') {
            Some(digits) => {
                format!(
                    "{:.*}",
                    digits.parse().expect("a precision is a number"),
                    value.scalar().as_real()
                )
            }
            None => value.integer().to_string(),
        };
        text += rest;
    }
    text
}
