//! What the C of one function says about the rest of the program: places in the source, and other functions' names.
//!
//! An edit elsewhere changes the numbers of both. So they are written as references, which are spelt out only when the
//! functions are shared among files, in a way that leaves most files as they were.

use std::fmt::{self, Write};
use std::iter;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_ir::{EntityRef, FunctionId, Marks, Place, Program, Site};

use crate::marks::ORIGIN;
use crate::text;

/// Stands before and after a reference. String literals hold it only as an escape.
pub const BRACKET: char = '\u{1}';
/// Of a long chain of expanded calls, only so many at each end are kept.
const CALLS_AT_EACH_END: usize = 8;
/// Under [`Marks::Debug`], a function's name in C is its name in SaC, then this, then what makes it unique.
pub const END_OF_NAME: &str = "__sac_";

#[derive(Clone, Copy)]
pub enum Reference {
    Function(FunctionId),
    /// A string, as `saccade.h` describes it.
    Site(Site),
    /// A string for `SAC_CALL`.
    Call(Site, FunctionId),
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Reference::Function(function) => write!(f, "{BRACKET}:{}{BRACKET}", function.0),
            Reference::Site(site) => write!(f, "{BRACKET}{}:{BRACKET}", site.0),
            Reference::Call(site, function) => {
                write!(f, "{BRACKET}{}:{}{BRACKET}", site.0, function.0)
            }
        }
    }
}

impl Reference {
    fn parse(text: &str) -> Reference {
        let (site, function) = text.split_once(':').expect("a reference has two parts");
        match (site.parse().map(Site), function.parse().map(FunctionId)) {
            (Ok(site), Ok(function)) => Reference::Call(site, function),
            (Ok(site), Err(_)) => Reference::Site(site),
            (Err(_), function) => Reference::Function(function.expect("a reference has a number")),
        }
    }
}

pub struct Speller<'a> {
    program: &'a Program,
    marks: Marks,
    function_names: Vec<String>,
}

impl<'a> Speller<'a> {
    pub fn new(program: &'a Program, marks: Marks) -> Self {
        let mut instances: FxHashMap<String, usize> = FxHashMap::default();
        let function_names = program.functions.iter().map(|function| {
            let name = text::identifier(&function.name);
            let number = instances
                .entry(name.clone())
                .and_modify(|number| *number += 1)
                .or_default();
            if marks == Marks::Debug {
                format!("{name}{END_OF_NAME}{number}")
            } else {
                format!("sac_f{number}_{name}")
            }
        });
        Speller {
            program,
            marks,
            function_names: function_names.collect(),
        }
    }

    /// `spell_string` is given the literal of each site or call, and says what to write for it.
    pub fn spell(&self, code: &str, spell_string: &mut dyn FnMut(String) -> String) -> String {
        let mut spelt = String::with_capacity(code.len());
        for (position, piece) in code.split(BRACKET).enumerate() {
            if position % 2 == 0 {
                spelt += piece;
                continue;
            }
            let string = match Reference::parse(piece) {
                Reference::Function(function) => {
                    spelt += &self.function_names[function.index()];
                    continue;
                }
                Reference::Site(site) => self.program.site(site).map(|place| self.describe(place)),
                Reference::Call(site, function) => self.describe_call(site, function),
            };
            spelt += &string.map_or_else(
                || "NULL".to_owned(),
                |string| spell_string(text::string(string.as_bytes())),
            );
        }
        spelt
    }

    fn describe(&self, place: &Place) -> String {
        let places =
            iter::successors(Some(place), |inner| self.program.site(inner.caller?)).collect_vec();
        let hidden = CALLS_AT_EACH_END..(places.len() - 1).saturating_sub(CALLS_AT_EACH_END);
        let mut text = position(place);
        for (depth, (inner, call)) in places.iter().tuple_windows().enumerate() {
            if !hidden.contains(&depth) {
                text += &call_line(&inner.function, &position(call));
            } else if depth == hidden.start {
                text += &format!("\n  ... {} more calls", hidden.len());
            }
        }
        text
    }

    /// An error in the library has the user's call as its own site, and a host's call has no place.
    fn describe_call(&self, site: Site, callee: FunctionId) -> Option<String> {
        let (call, callee) = (
            self.program.site(site)?,
            &self.program.functions[callee.index()],
        );
        let is_from_host = self
            .program
            .site(callee.site)
            .is_some_and(|heading| position(heading) == position(call));
        (!callee.library && !is_from_host).then(|| call_line(&callee.name, &self.describe(call)))
    }

    /// Under [`Marks::Debug`], turns the origin at the end of each line into a `#line` before it.
    pub fn with_line_directives(&self, code: String) -> String {
        if self.marks != Marks::Debug {
            return code;
        }
        let mut directed = String::new();
        for line in code.lines() {
            let origin = line
                .rsplit_once(ORIGIN)
                .and_then(|(code, site)| Some((code, Site(site.parse().ok()?))));
            let (code, site) = origin.unwrap_or((line, Site::CALLER));
            let (file, line) = self
                .program
                .site(site)
                .map_or(("<saccade>", 1), |place| (&place.file, place.line));
            writeln!(
                directed,
                "#line {line} {}\n{code}",
                text::string(file.as_bytes())
            )
            .expect("a string grows");
        }
        directed
    }
}

fn position(place: &Place) -> String {
    format!("{}:{}:{}", place.file, place.line, place.column)
}

fn call_line(function: &str, call: &str) -> String {
    format!("\n  in `{function}`, called at {call}")
}
