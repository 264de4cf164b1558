//! Checks, and the ways in which evaluation can stop.

use itertools::Itertools;
use saccade_check::MAX_RANK;
use saccade_ir::{Scalar, Site, Value};
use saccade_syntax::{Diagnostic, error};

use super::Code;
use super::vector::Vector;

pub enum Stop {
    /// The program never gets past this point: a check is sure to fail, or else a loop never ends.
    Dead(Option<Failure>),
    Errors(Vec<Diagnostic>),
}

/// Which checks are left out, in code of which only the shapes are wanted. Each level includes those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Leniency {
    #[default]
    Strict,
    /// A bad selection or division gives zero, and a bad update does nothing.
    Indices,
    /// Constraints and the checks of the library's array functions are skipped. Primitives still guard memory.
    Conditions,
    /// The same holds in pure functions that are not expanded, which are built again for that.
    Calls,
}

/// When the code that is being evaluated runs, provided that the program gets as far as the code before it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Reach {
    Always,
    /// Whenever the user's loop around it is entered.
    WithItsLoop,
    #[default]
    Perhaps,
}

#[derive(Clone)]
pub struct Failure {
    /// With a name or `?` for each value that is not known.
    pub message: String,
    pub site: Site,
}

pub type Outcome<T> = Result<T, Stop>;

/// Tells a path that ends from a program that is refused.
pub fn survive<T>(outcome: Outcome<T>) -> Outcome<Result<T, Option<Failure>>> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Dead(failure)) => Ok(Err(failure)),
        Err(error) => Err(error),
    }
}

/// What stands for one `{}` of a message.
#[derive(Clone, Copy)]
pub enum Shown<'v> {
    Scalar(Value),
    Vector(&'v Vector),
}

/// Users' text, made fit to be part of a message.
pub fn quoted(text: &str) -> String {
    text.split_whitespace().join(" ").replace("{}", "{ }")
}

impl Code<'_> {
    pub fn holds(&self, condition: Value) -> bool {
        self.b.decide(condition) == Some(true)
    }

    pub fn require(&mut self, condition: Value, message: &str, shown: &[Shown]) -> Outcome<()> {
        match self.b.decide(condition) {
            Some(true) => {}
            Some(false) => return Err(self.fail(message, shown)),
            None => {
                let (message, values) = self.spell_out(message, shown);
                self.b.check(condition, message, values);
            }
        }
        Ok(())
    }

    /// Whether a check is to be left out, because only shapes are wanted.
    pub fn excuses(&mut self, condition: Value) -> bool {
        let is_excused = self.leniency > Leniency::Strict && !self.holds(condition);
        self.excused += usize::from(is_excused);
        is_excused
    }

    /// A check that is sure to fail. It is an error now if the program is sure to reach it, and a warning if only the
    /// entry of a loop is in doubt.
    pub fn fail(&mut self, message: &str, shown: &[Shown]) -> Stop {
        let (message, values) = self.spell_out(message, shown);
        let known = message
            .split("{}")
            .map(str::to_owned)
            .interleave(values.iter().map(|&value| self.name_of(value)))
            .collect::<String>();
        match self.reach {
            Reach::Always => return self.refuse(known, "this always fails"),
            Reach::WithItsLoop if self.leniency == Leniency::Strict => {
                let label = self
                    .span
                    .primary("this fails as soon as its loop is entered");
                self.warnings
                    .push(Diagnostic::warning().with_message(&known).with_label(label));
            }
            Reach::WithItsLoop | Reach::Perhaps => {}
        }
        let never = self.b.bool(false);
        self.b.check(never, message, values);
        Stop::Dead(Some(Failure {
            message: known,
            site: self.b.site,
        }))
    }

    pub fn refuse(&self, message: impl ToString, label: impl ToString) -> Stop {
        Stop::Errors(vec![error(message, self.span, label)])
    }

    /// Repeats a failure after the region that holds it. That region gives no value, so it may be dropped.
    pub fn rule_out(&mut self, reached: Value, failure: Option<Failure>) {
        if let Some(Failure { message, site }) = failure {
            let avoided = self.b.not(reached);
            let outer = std::mem::replace(&mut self.b.site, site);
            self.b.check(avoided, message, Vec::new());
            self.b.site = outer;
        }
    }

    /// Puts known integers into the message, and gives each other element of a short vector a `{}` of its own.
    fn spell_out(&mut self, message: &str, shown: &[Shown]) -> (String, Vec<Value>) {
        let mut values = Vec::new();
        let mut place = |code: &Self, value: Value| {
            let is_number = !matches!(
                code.b.ty(value).element(),
                Some(Scalar::Bool | Scalar::Char)
            );
            match code
                .b
                .as_literal(value)
                .filter(|literal| is_number && !literal.scalar.is_real())
            {
                Some(literal) => literal.as_integer().to_string(),
                None => {
                    values.push(value);
                    "{}".to_owned()
                }
            }
        };
        let places = shown.iter().map(|&item| match item {
            Shown::Scalar(value) => place(self, value),
            Shown::Vector(Vector::Known(items)) => {
                format!(
                    "[{}]",
                    items.iter().map(|&item| place(self, item)).format(",")
                )
            }
            Shown::Vector(Vector::Open(array)) => {
                let whole = self.whole(array, 0);
                place(self, whole)
            }
        });
        let message = message
            .split("{}")
            .map(str::to_owned)
            .interleave(places.collect_vec())
            .collect();
        (message, values)
    }

    pub fn limit_rank(&self, rank: usize) -> Outcome<()> {
        if rank > MAX_RANK {
            return Err(self.refuse(
                "this array has too many axes",
                format!("the limit is {MAX_RANK}"),
            ));
        }
        Ok(())
    }
}
