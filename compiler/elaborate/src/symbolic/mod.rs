//! Symbolic values, and the operations on them that leave IR.
//!
//! This layer knows shapes and checks, but no variables, statements or calls. [`Code`] is the function of the IR that is
//! being built. Whatever has one, such as the evaluator, gets branches, loops and generated arrays through [`Builds`].

pub mod checks;
pub mod control;
pub mod foreign;
pub mod form;
pub mod generate;
pub mod generator;
mod memo;
pub mod pattern;
mod primitive;
mod section;
pub mod select;
pub mod shape;
mod spelling;
mod structs;
pub mod tangents;
pub mod value;
pub mod vector;

use std::mem;

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_check::Definitions;
use saccade_ir::{Builder, Site, Value};
use saccade_syntax::{Diagnostic, Span};

use checks::{Leniency, Outcome, Reach, survive};
use form::Form;

pub struct Code<'e> {
    pub b: Builder,
    pub definitions: &'e Definitions<'e>,
    /// The user's code that is being evaluated, or that called the library.
    pub span: Span,
    /// The user's variables by which to call extents in messages.
    pub names: FxHashMap<Value, &'e str>,
    pub warnings: Vec<Diagnostic>,
    pub reach: Reach,
    pub leniency: Leniency,
    /// How many checks have been left out for that reason.
    pub excused: usize,
    /// In a region that is kept for its assertions, the value that depends on all of them so far.
    pub witness: Option<Value>,
    /// The branch or loop that is being built has a check that is sure to fail.
    pub holds_failure: bool,
    /// How many copies of the present code the unrolled with-loops around it make.
    pub copies: usize,
    /// What earlier attempts at each loop have found, so that nests take polynomial time.
    widened: FxHashMap<u64, Vec<Option<Form>>>,
    zero_arrays: FxHashSet<Value>,
    memo: memo::Memo,
}

impl<'e> Code<'e> {
    pub fn new(
        definitions: &'e Definitions<'e>,
        span: Span,
        reach: Reach,
        leniency: Leniency,
    ) -> Self {
        Code {
            b: Builder::new(Site::CALLER),
            definitions,
            span,
            names: FxHashMap::default(),
            warnings: Vec::new(),
            reach,
            leniency,
            excused: 0,
            witness: None,
            holds_failure: false,
            copies: 1,
            widened: FxHashMap::default(),
            zero_arrays: FxHashSet::default(),
            memo: memo::Memo::default(),
        }
    }
}

/// Something that adds to a [`Code`], and can do so under other circumstances for a while.
pub trait Builds<'e>: Sized {
    fn code(&mut self) -> &mut Code<'e>;

    /// Whether a loop that is built now is one that the user wrote.
    fn is_in_users_code(&self) -> bool;

    /// Fills a region of the IR, which the program may never enter.
    fn perhaps<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let code = self.code();
        let (reach, witness, mark) = (
            mem::replace(&mut code.reach, Reach::Perhaps),
            code.witness.take(),
            code.memo.mark(),
        );
        let result = run(self);
        let code = self.code();
        (code.reach, code.witness) = (reach, witness);
        code.memo.forget_since(mark);
        result
    }

    /// Fills the body of a loop.
    fn in_loop<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let reach = if self.is_in_users_code() {
            Reach::WithItsLoop
        } else {
            Reach::Perhaps
        };
        self.perhaps(|this| {
            this.code().reach = reach;
            run(this)
        })
    }

    fn leniently<T>(&mut self, leniency: Leniency, run: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.code().leniency;
        self.code().leniency = outer.max(leniency);
        let result = run(self);
        self.code().leniency = outer;
        result
    }

    /// Evaluates code to learn about it, and throws away what it builds.
    fn try_out<T>(&mut self, run: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<Option<T>> {
        let outside = self.code().b.depth();
        self.code().b.open();
        let result = survive(self.perhaps(run));
        // An error leaves its regions open.
        while self.code().b.depth() > outside {
            self.code().b.close(Vec::new());
        }
        Ok(result?.ok())
    }

    /// Runs the code that makes so many copies of a body.
    fn copied<T>(&mut self, copies: usize, run: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.code().copies;
        self.code().copies = outer.saturating_mul(copies.max(1));
        let result = run(self);
        self.code().copies = outer;
        result
    }
}

impl<'e> Builds<'e> for Code<'e> {
    fn code(&mut self) -> &mut Code<'e> {
        self
    }

    fn is_in_users_code(&self) -> bool {
        false
    }
}
