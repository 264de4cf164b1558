//! `GetOpt`: POSIX short options.

use std::ffi::CString;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::abi::{OwnedText, Text};
use super::stream::Stream;
use super::{checked, non_negative};
use crate::program::arguments;

const END: u8 = 0;

struct Options {
    /// The argument to look at next.
    index: usize,
    /// How many letters of that argument have been taken.
    taken: usize,
    letter: u8,
    value: Vec<u8>,
    complain: bool,
}

static OPTIONS: Mutex<Options> = Mutex::new(Options::new());

fn options() -> MutexGuard<'static, Options> {
    OPTIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Options {
    const fn new() -> Self {
        Options {
            index: 1,
            taken: 0,
            letter: END,
            value: Vec::new(),
            complain: true,
        }
    }

    /// The next option's letter, or what is wrong with it.
    fn next(&mut self, arguments: &[CString], known: &[u8]) -> Result<u8, &'static str> {
        self.value.clear();
        let letters = match arguments
            .get(self.index)
            .map(|argument| argument.to_bytes())
        {
            Some(b"--") => {
                self.index += 1;
                return Ok(END);
            }
            Some([b'-', letters @ ..]) if !letters.is_empty() => &letters[self.taken..],
            _ => return Ok(END),
        };
        self.letter = letters[0];
        let attached = &letters[1..];
        let place = known
            .iter()
            .position(|&letter| letter == self.letter && letter != b':');
        let has_value = place.is_some_and(|place| known.get(place + 1) == Some(&b':'));
        if has_value || attached.is_empty() {
            (self.index, self.taken) = (self.index + 1, 0);
        } else {
            self.taken += 1;
        }
        if has_value && attached.is_empty() {
            self.value.extend(
                arguments
                    .get(self.index)
                    .ok_or("option requires an argument")?
                    .to_bytes(),
            );
            self.index += 1;
        } else if has_value {
            self.value.extend(attached);
        }
        place.map(|_| self.letter).ok_or("invalid option")
    }
}

#[unsafe(no_mangle)]
extern "C" fn sac_getopt(known: Text) -> u8 {
    checked(|| {
        let mut options = options();
        options.next(arguments(), known.bytes()).or_else(|problem| {
            if options.complain {
                let program = arguments()[0].to_bytes();
                let message = [
                    program,
                    b": ",
                    problem.as_bytes(),
                    b" -- '",
                    &[options.letter],
                    b"'\n",
                ]
                .concat();
                Stream::errors().write_all(&message)?;
            }
            Ok(b'?')
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn sac_optarg() -> OwnedText {
    OwnedText::new(&options().value)
}

#[unsafe(no_mangle)]
extern "C" fn sac_optopt() -> u8 {
    options().letter
}

#[unsafe(no_mangle)]
extern "C" fn sac_optind() -> i32 {
    options().index as i32
}

#[unsafe(no_mangle)]
extern "C" fn sac_set_optind(index: i32) {
    let index = checked(|| non_negative(index, "the index of an argument"));
    let mut options = options();
    (options.index, options.taken) = (index.max(1), 0);
}

#[unsafe(no_mangle)]
extern "C" fn sac_opterr() -> bool {
    options().complain
}

#[unsafe(no_mangle)]
extern "C" fn sac_set_opterr(complain: bool) {
    options().complain = complain;
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each option up to the end, as its letter or problem, its value and the next index.
    fn walk(line: &str) -> Vec<String> {
        let arguments: Vec<_> = line
            .split(' ')
            .map(|word| CString::new(word).unwrap())
            .collect();
        let mut options = Options::new();
        let mut steps = Vec::new();
        loop {
            let step = options.next(&arguments, b"vn:o:");
            let name = step.map_or_else(String::from, |letter| letter.escape_ascii().to_string());
            steps.push(format!(
                "{name} [{}] {}",
                options.value.escape_ascii(),
                options.index
            ));
            if step == Ok(END) {
                return steps;
            }
        }
    }

    #[test]
    fn options_are_grouped_and_values_attached_or_next() {
        let steps = [
            "v [] 2",
            "n [12] 4",
            "o [file] 5",
            "invalid option [] 5",
            "v [] 6",
            r"\x00 [] 7",
        ];
        assert_eq!(walk("program -v -n 12 -ofile -xv -- -rest"), steps);
        assert_eq!(
            walk("program -vn"),
            ["v [] 1", "option requires an argument [] 2", r"\x00 [] 2"]
        );
        assert_eq!(walk("program - -v"), [r"\x00 [] 1"]);
    }
}
