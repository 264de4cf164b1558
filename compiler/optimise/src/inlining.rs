//! Copies a function into its callers.
//!
//! Always legal outside a recursion. Pays because the callee's arrays then fold into the caller's, and its loops become
//! part of the caller's nests. Elaboration has already expanded the small functions; this takes the larger ones that are
//! called in few places, within a budget for each caller.

use saccade_ir::*;

/// In statements: of a callee that is called in several places, of all its copies, and of what one caller may gain.
const LARGEST_COPIED: usize = 700;
const MOST_COPIED: usize = 2400;
const MOST_GROWTH: usize = 3000;
/// A call costs the C compiler as much as so many statements, for what it does when an error unwinds it.
const CALL_SIZE: usize = 8;

pub fn inline_calls(program: &mut Program, remarks: &mut Remarks) {
    let recursive = recursive_functions(program);
    let mut calls = vec![0; program.functions.len()];
    for callee in program
        .functions
        .iter()
        .flat_map(|function| function.body.callees())
    {
        calls[callee.index()] += 1;
    }
    for caller in callees_first(program) {
        let is_wanted = |callee: FunctionId| {
            let function = &program.functions[callee.index()];
            let size = function.body.size() + CALL_SIZE * function.body.callees().len();
            !recursive[callee.index()]
                && !function.noinline
                && !function.library
                && function.body.effect() == Effect::None
                && size <= LARGEST_COPIED
                && size * calls[callee.index()] <= MOST_COPIED
        };
        let function = &program.functions[caller.index()];
        if !function.body.callees().into_iter().any(is_wanted) {
            continue;
        }
        let mut inliner = Inliner {
            copier: Copier::new(function),
            program,
            is_wanted: &is_wanted,
            remarks,
            room: MOST_GROWTH,
            loops: 0,
        };
        let mut expanded = inliner.rewrite();
        remove_dead_code(&mut expanded);
        program.functions[caller.index()] = expanded;
    }
}

struct Inliner<'i, 'a> {
    copier: Copier<'a>,
    program: &'a Program,
    is_wanted: &'i dyn Fn(FunctionId) -> bool,
    remarks: &'i mut Remarks,
    room: usize,
    /// How many lie around the present statement.
    loops: usize,
}

impl<'a> Rewriter<'a> for Inliner<'_, 'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        let Op::Call {
            function,
            arguments,
            ..
        } = &statement.op
        else {
            self.loops += usize::from(statement.op.is_loop());
            self.copy(statement);
            self.loops -= usize::from(statement.op.is_loop());
            return;
        };
        let callee = &self.program.functions[function.index()];
        // A call in `main` that runs once gains little, and each copy costs compile time.
        let is_hot = self.loops > 0
            || self.copier.source.body.effect() == Effect::None
            || self.copier.source.noinline;
        if !is_hot || !(self.is_wanted)(*function) || callee.body.size() > self.room {
            return self.copy(statement);
        }
        self.room -= callee.body.size();
        let arguments = self.copier.values(arguments);
        let results = self.copier.builder.inline(callee, &arguments);
        self.bind_with_types(statement, &results);
        self.remarks
            .add(statement.site, format!("`{}` is inlined", callee.name));
    }
}
