//! Long options, which a program declares one at a time as it reads them.

use std::fmt::Debug;
use std::io::{Result, Write};
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use super::abi::{OwnedText, Text};
use super::stream::Stream;
use super::{checked, quoted};
use crate::program;

struct Parser {
    /// The arguments that no option has taken, in their places.
    arguments: Vec<Option<Vec<u8>>>,
    wants_help: bool,
    /// For each option, how it is written and what it means.
    help: Vec<(String, String)>,
}

impl Parser {
    fn new<'a>(arguments: impl Iterator<Item = &'a [u8]>) -> Self {
        let arguments: Vec<_> = arguments.map(|argument| Some(argument.to_vec())).collect();
        let wants_help = arguments
            .iter()
            .flatten()
            .any(|argument| argument == b"--help" || argument == b"-h");
        Parser {
            arguments: if wants_help { Vec::new() } else { arguments },
            wants_help,
            help: Vec::new(),
        }
    }

    fn declare(&mut self, usage: String, help: String) -> Result<()> {
        if self.help.iter().any(|(known, _)| *known == usage) {
            refuse!("the option {usage} is declared twice: read it once, and keep its value");
        }
        self.help.push((usage, help));
        Ok(())
    }

    /// The last value that is given for this name.
    fn text(&mut self, name: &str) -> Result<Option<Vec<u8>>> {
        let (option, mut value) = (format!("--{name}"), None);
        for at in 0..self.arguments.len() {
            match self.arguments[at]
                .as_ref()
                .and_then(|argument| argument.strip_prefix(option.as_bytes()))
            {
                Some([b'=', attached @ ..]) => value = Some(attached.to_vec()),
                Some([]) => match self.arguments.get_mut(at + 1).and_then(Option::take) {
                    Some(next) if !next.starts_with(b"--") => value = Some(next),
                    _ => refuse!("{option} needs a value"),
                },
                _ => continue,
            }
            self.arguments[at] = None;
        }
        Ok(value)
    }

    fn number<T: FromStr + Debug>(
        &mut self,
        name: &str,
        default: T,
        help: &str,
        kind: &str,
    ) -> Result<T> {
        self.declare(
            format!("--{name} N"),
            format!("{help} (default: {default:?})"),
        )?;
        let Some(text) = self.text(name)? else {
            return Ok(default);
        };
        match String::from_utf8_lossy(&text).parse() {
            Ok(number) => Ok(number),
            Err(_) => refuse!("--{name} needs {kind}, not {}", quoted(&text)),
        }
    }

    fn flag(&mut self, name: &str, default: bool, help: &str) -> Result<bool> {
        let (on, off) = (format!("--{name}"), format!("--no-{name}"));
        self.declare(
            if default {
                format!("{on}, {off}")
            } else {
                on.clone()
            },
            help.to_owned(),
        )?;
        let is_flag =
            |argument: &mut Vec<u8>| argument == on.as_bytes() || argument == off.as_bytes();
        let given: Vec<_> = self
            .arguments
            .iter_mut()
            .filter_map(|argument| argument.take_if(is_flag))
            .collect();
        Ok(given.last().map_or(default, |last| last == on.as_bytes()))
    }

    /// The text to print, if help was asked for.
    fn end(&mut self, program: &str, purpose: &str) -> Result<Option<String>> {
        if let Some(argument) = self.arguments.iter().flatten().next() {
            refuse!("{} is not understood: see --help", quoted(argument));
        }
        if !self.wants_help {
            return Ok(None);
        }
        self.declare("-h, --help".to_owned(), "print this help".to_owned())?;
        let width = self
            .help
            .iter()
            .map(|(usage, _)| usage.len())
            .max()
            .unwrap_or(0);
        let lines: String = self
            .help
            .iter()
            .map(|(usage, help)| format!("  {usage:width$}  {help}\n"))
            .collect();
        Ok(Some(format!(
            "{purpose}\n\nUsage: {program} [OPTIONS]\n\n{lines}"
        )))
    }
}

fn with_parser<T>(
    name: Text,
    help: Text,
    body: impl FnOnce(&mut Parser, &str, &str) -> Result<T>,
) -> T {
    static PARSER: Mutex<Option<Parser>> = Mutex::new(None);
    checked(|| {
        let mut parser = PARSER.lock().unwrap_or_else(PoisonError::into_inner);
        let arguments = program::arguments()
            .iter()
            .skip(1)
            .map(|argument| argument.to_bytes());
        let parser = parser.get_or_insert_with(|| Parser::new(arguments));
        body(
            parser,
            &String::from_utf8_lossy(name.bytes()),
            &String::from_utf8_lossy(help.bytes()),
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn sac_option_int(name: Text, default: i32, help: Text) -> i32 {
    with_parser(name, help, |parser, name, help| {
        parser.number(name, default, help, "a whole number that fits an int")
    })
}

#[unsafe(no_mangle)]
extern "C" fn sac_option_long(name: Text, default: i64, help: Text) -> i64 {
    with_parser(name, help, |parser, name, help| {
        parser.number(name, default, help, "a whole number that fits a long")
    })
}

#[unsafe(no_mangle)]
extern "C" fn sac_option_float(name: Text, default: f32, help: Text) -> f32 {
    with_parser(name, help, |parser, name, help| {
        parser.number(name, default, help, "a number")
    })
}

#[unsafe(no_mangle)]
extern "C" fn sac_option_double(name: Text, default: f64, help: Text) -> f64 {
    with_parser(name, help, |parser, name, help| {
        parser.number(name, default, help, "a number")
    })
}

#[unsafe(no_mangle)]
extern "C" fn sac_option_text(name: Text, default: Text, help: Text) -> OwnedText {
    let given = with_parser(name, help, |parser, name, help| {
        let shown = if default.bytes().is_empty() {
            "none".to_owned()
        } else {
            quoted(default.bytes())
        };
        parser.declare(
            format!("--{name} TEXT"),
            format!("{help} (default: {shown})"),
        )?;
        parser.text(name)
    });
    OwnedText::new(given.as_deref().unwrap_or(default.bytes()))
}

#[unsafe(no_mangle)]
extern "C" fn sac_option_flag(name: Text, default: bool, help: Text) -> bool {
    with_parser(name, help, |parser, name, help| {
        parser.flag(name, default, help)
    })
}

#[unsafe(no_mangle)]
extern "C" fn sac_options_end(purpose: Text) {
    let name = program::arguments().first().map_or(c"", |name| name);
    if let Some(help) = with_parser(name.into(), purpose, Parser::end) {
        checked(|| Stream::output().write_all(help.as_bytes()));
        std::process::exit(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(line: &str) -> Result<String> {
        let mut parser = Parser::new(line.split_whitespace().map(str::as_bytes));
        let n = parser.number("n", 200, "cells", "a whole number")?;
        let nu = parser.number("nu", 0.5, "viscosity", "a number")?;
        let plot = parser.flag("plot", true, "draw")?;
        Ok(parser
            .end("flow", "Flows.")?
            .unwrap_or(format!("{n} {nu} {plot}")))
    }

    #[test]
    fn values_and_faults() {
        for (line, expected) in [
            ("", "200 0.5 true"),
            ("--no-plot --nu -1e-3 --n=7 --n 8", "8 -0.001 false"),
            ("--n 1e3", r#"--n needs a whole number, not "1e3""#),
            ("--nu abc", r#"--nu needs a number, not "abc""#),
            ("--nu --n 3 4", "--nu needs a value"),
            ("--m 3", r#""--m" is not understood: see --help"#),
        ] {
            assert_eq!(
                run(line).unwrap_or_else(|error| error.to_string()),
                expected
            );
        }
    }

    #[test]
    fn help_lists_the_options_whatever_else_is_given() {
        let options = "  --n N              cells (default: 200)\n  --nu N             viscosity (default: 0.5)\n  \
                       --plot, --no-plot  draw\n  -h, --help         print this help\n";
        assert_eq!(
            run("--n x -h").unwrap(),
            format!("Flows.\n\nUsage: flow [OPTIONS]\n\n{options}")
        );
    }
}
