//! Statements. `return`, `break` and `continue` set flags, which guard the statements that follow.

use std::mem;

use itertools::Itertools;
use saccade_syntax::ast::{self, Literal, Number, StmtKind};
use saccade_syntax::{Span, error};

use super::environment::{Mark, Path, State};
use super::routine::{Body, Typed};
use crate::declare::Elem;
use crate::hints::counted;
use crate::tree::{Expr, ExprKind, Loop, Slot, Stmt};
use crate::visit::Node;

/// The statements after an exit nest within its test. Past this depth each stretch gets a test of its own.
const DEEPEST_GUARDS: usize = 16;

#[derive(Default)]
pub(super) struct Exits<'a> {
    /// Set while the rest of a loop's body, or of the function, is being skipped.
    leaving: Option<Slot>,
    returned: Option<Slot>,
    /// How many exits so far leave the present statement, and how many of all exits are returns.
    count: usize,
    returns: usize,
    /// How many sequences of statements are open.
    nesting: usize,
    /// Those of the present partition, or of the function outside any.
    pub loops: Vec<OpenLoop<'a>>,
}

pub(super) struct OpenLoop<'a> {
    head: Mark,
    stopped: Option<Slot>,
    breaks: Vec<Path<'a>>,
    continues: Vec<Path<'a>>,
}

#[derive(Clone, Copy)]
struct LoopSyntax<'a> {
    condition: &'a ast::Expr,
    tests_first: bool,
    /// Whether the body runs at least once.
    is_entered: bool,
    body: &'a [ast::Stmt],
    step: &'a [ast::Stmt],
}

fn always_exits(block: &[ast::Stmt]) -> bool {
    block.last().is_some_and(|last| {
        matches!(
            last.kind,
            StmtKind::Return(_) | StmtKind::Break | StmtKind::Continue
        )
    })
}

/// Whether a loop starts as `for (i = 0; i < 3; ..)` does, with a first test that is plainly true.
fn counts_between_literals(start: &[ast::Stmt], condition: &ast::Expr) -> bool {
    let number = |expr: &ast::Expr| match expr.kind {
        ast::ExprKind::Literal(Literal::Number(Number::Integer { value, .. })) => {
            Some(value as i32)
        }
        ast::ExprKind::Literal(Literal::Integer(bits, ast::BaseType::Int)) => Some(bits as i32),
        _ => None,
    };
    if let Some(StmtKind::Assign { targets, value }) = start.last().map(|last| &last.kind)
        && let ast::ExprKind::Call {
            function,
            arguments,
        } = &condition.kind
        && let (
            [target],
            [
                ast::Expr {
                    kind: ast::ExprKind::Variable(counter),
                    ..
                },
                limit,
            ],
        ) = (&targets[..], &arguments[..])
        && let (Some(first), Some(limit)) = (number(value), number(limit))
        && target.variable.text == counter.ident.text
    {
        let tests = [
            ("<", first < limit),
            ("<=", first <= limit),
            (">", first > limit),
            (">=", first >= limit),
        ];
        return tests.contains(&(&function.ident.text, true));
    }
    false
}

impl<'a> Body<'_, '_, 'a> {
    pub fn function_body(
        &mut self,
        body: &'a ast::Body,
        signature: &'a ast::Signature,
    ) -> Vec<Stmt> {
        let statements = self.block(&body.statements);
        if !self.environment.unreachable {
            self.check_references(body.end);
            if !signature.results.is_empty() {
                let message = format!("`{}` can end without a `return`", signature.name.text);
                let promise = format!(
                    "it must give {}",
                    counted(signature.results.len(), "result")
                );
                self.report(
                    error(message, body.end, "the end")
                        .with_label(signature.span.secondary(promise)),
                );
            }
        }
        let flags = self
            .exits
            .leaving
            .into_iter()
            .chain(self.exits.returned)
            .collect_vec();
        flags
            .into_iter()
            .map(|flag| self.set_flag(flag, false, body.end))
            .chain(statements)
            .collect()
    }

    pub fn block(&mut self, statements: &'a [ast::Stmt]) -> Vec<Stmt> {
        self.sequence(statements.iter().rev().collect())
    }

    /// `waiting` has the next statement last.
    fn sequence(&mut self, mut waiting: Vec<&'a ast::Stmt>) -> Vec<Stmt> {
        self.exits.nesting += 1;
        let mut out = self.until_exit(&mut waiting);
        while let Some(next) = waiting.last() {
            let leaving = self.leaving();
            out.push(self.unless(leaving, next.span, |body| {
                match body.exits.nesting < DEEPEST_GUARDS {
                    true => body.sequence(mem::take(&mut waiting)),
                    false => body.until_exit(&mut waiting),
                }
            }));
        }
        self.exits.nesting -= 1;
        out
    }

    /// Takes the waiting statements up to the first that may exit.
    fn until_exit(&mut self, waiting: &mut Vec<&'a ast::Stmt>) -> Vec<Stmt> {
        let (exits, mut out) = (self.exits.count, Vec::new());
        while self.exits.count == exits
            && let Some(statement) = waiting.pop()
        {
            let StmtKind::If {
                condition,
                then,
                otherwise,
            } = &statement.kind
            else {
                self.statement(statement, &mut out);
                continue;
            };
            // What follows an arm that exits belongs to the other arm, and then needs no flag.
            let nests = self.exits.nesting < DEEPEST_GUARDS;
            let mut rest = |joins: bool| {
                if joins && nests {
                    mem::take(waiting)
                } else {
                    Vec::new()
                }
            };
            let mut arms = [
                rest(always_exits(otherwise) && !always_exits(then)),
                rest(always_exits(then)),
            ];
            arms[0].extend(then.iter().rev());
            arms[1].extend(otherwise.iter().rev());
            out.push(self.branch(condition, arms));
        }
        out
    }

    fn unless(
        &mut self,
        flag: Slot,
        span: Span,
        statements: impl FnOnce(&mut Self) -> Vec<Stmt>,
    ) -> Stmt {
        let writes = self.writes.len();
        let otherwise = statements(self);
        Stmt::If {
            condition: self.load(flag, span).expr,
            then: Vec::new(),
            otherwise,
            joined: self.written_since(writes),
        }
    }

    fn branch(&mut self, condition: &'a ast::Expr, arms: [Vec<&'a ast::Stmt>; 2]) -> Stmt {
        let condition = self.condition(condition);
        let (mark, writes) = (self.environment.mark(), self.writes.len());
        let [(then, first), (otherwise, second)] =
            arms.map(|arm| (self.sequence(arm), self.environment.undo(mark)));
        self.environment.join([first, second]);
        Stmt::If {
            condition,
            then,
            otherwise,
            joined: self.written_since(writes),
        }
    }

    fn statement(&mut self, statement: &'a ast::Stmt, out: &mut Vec<Stmt>) {
        let span = statement.span;
        match &statement.kind {
            StmtKind::Assign { targets, value } => self.assignment(targets, value, span, out),
            StmtKind::CompoundAssign {
                target,
                operator,
                value,
            } => self.update(target, operator, Some(value), span, out),
            StmtKind::Step { target, operator } => self.update(target, operator, None, span, out),
            StmtKind::Expr(value) => self.assignment(&[], value, span, out),
            StmtKind::If { .. } => unreachable!("a sequence checks its own branches"),
            StmtKind::While { condition, body } => {
                self.repetition(
                    LoopSyntax {
                        condition,
                        tests_first: true,
                        is_entered: false,
                        body,
                        step: &[],
                    },
                    out,
                );
            }
            StmtKind::DoWhile { body, condition } => {
                self.repetition(
                    LoopSyntax {
                        condition,
                        tests_first: false,
                        is_entered: true,
                        body,
                        step: &[],
                    },
                    out,
                );
            }
            StmtKind::For {
                start,
                condition,
                step,
                body,
            } => {
                out.extend(self.block(start));
                let is_entered = counts_between_literals(start, condition);
                self.repetition(
                    LoopSyntax {
                        condition,
                        tests_first: true,
                        is_entered,
                        body,
                        step,
                    },
                    out,
                );
            }
            StmtKind::Return(values) => self.give_results(values, span, out),
            StmtKind::Break => self.leave_iteration(true, span, out),
            StmtKind::Continue => self.leave_iteration(false, span, out),
        }
    }

    fn repetition(&mut self, syntax: LoopSyntax<'a>, out: &mut Vec<Stmt>) {
        let (uses, size) = (self.routine.uses.len(), self.routine.size);
        let (writes, exits, returns) = (self.writes.len(), self.exits.count, self.exits.returns);
        let span = syntax.condition.span;
        let (condition, mut body, open, back) = loop {
            let (condition, body, open) = self.iteration(syntax);
            let back = self.environment.undo(open.head);
            if !self.environment.spoil(&back) {
                break (condition, body, open, back);
            }
            // The errors so far stand: they are those of the first iteration.
            self.routine.uses.truncate(uses);
            self.routine.size = size;
        };
        let is_endless = matches!(
            syntax.condition.kind,
            ast::ExprKind::Literal(Literal::Bool(true))
        );
        let skipped = (!syntax.is_entered).then(Default::default);
        self.environment.join(
            [skipped, back]
                .into_iter()
                .filter(|_| !is_endless)
                .chain(open.breaks),
        );
        let leaving = self.exits.leaving.filter(|_| self.exits.count != exits);
        body.splice(..0, leaving.map(|flag| self.set_flag(flag, false, span)));
        let condition = match open.stopped {
            Some(flag) => {
                out.push(self.set_flag(flag, false, span));
                let operands = Box::new([
                    self.load(flag, span).expr,
                    Typed::bool(false, span).expr,
                    condition,
                ]);
                Expr {
                    kind: ExprKind::Conditional {
                        operands,
                        rebound: self.rebound_by(syntax.condition),
                    },
                    span,
                }
            }
            None => condition,
        };
        let carried = self.written_since(writes);
        let uses = uses..self.routine.uses.len();
        out.push(Stmt::Loop(Loop {
            condition,
            tests_first: syntax.tests_first,
            body,
            carried,
            has_results: true,
            uses,
        }));
        let returned = self
            .exits
            .returned
            .filter(|_| self.exits.returns != returns);
        let value = returned
            .map_or(Typed::bool(false, span), |flag| self.load(flag, span))
            .expr;
        out.extend(leaving.map(|flag| Stmt::Assign {
            targets: vec![flag],
            value,
        }));
        self.exits.count = exits + usize::from(returned.is_some());
        self.routine.size += 1;
        self.routine.has_loops = true;
    }

    /// The unique variables of a condition, which it can only be passing by reference.
    fn rebound_by(&self, condition: &ast::Expr) -> Vec<Slot> {
        let mut slots = Vec::new();
        Node::Expr(condition).walk(&mut |node| {
            if let Node::Expr(ast::Expr {
                kind: ast::ExprKind::Variable(name),
                ..
            }) = node
                && let Some(State::Bound(binding)) = self.environment.get(&name.ident.text)
                && self.definitions.is_unique(self.elem_of(binding.slot))
            {
                slots.push(binding.slot);
            }
        });
        slots
    }

    /// One iteration of a loop, from its head to its head.
    fn iteration(&mut self, syntax: LoopSyntax<'a>) -> (Expr, Vec<Stmt>, OpenLoop<'a>) {
        let head = self.environment.mark();
        let first_test = syntax.tests_first.then(|| self.condition(syntax.condition));
        self.exits.loops.push(OpenLoop {
            head,
            stopped: None,
            breaks: Vec::new(),
            continues: Vec::new(),
        });
        let mut body = self.block(syntax.body);
        let mut open = self.exits.loops.pop().expect("the loop is still open");
        let end = self.environment.undo(head);
        self.environment.join(open.continues.drain(..).chain([end]));

        match open.stopped {
            Some(flag) => {
                body.push(self.unless(flag, syntax.condition.span, |body| body.block(syntax.step)))
            }
            None => body.extend(self.block(syntax.step)),
        }
        (
            first_test.unwrap_or_else(|| self.condition(syntax.condition)),
            body,
            open,
        )
    }

    fn set_flag(&mut self, flag: Slot, value: bool, span: Span) -> Stmt {
        self.writes.push(flag);
        Stmt::Assign {
            targets: vec![flag],
            value: Typed::bool(value, span).expr,
        }
    }

    fn flag(&mut self, existing: Option<Slot>) -> Slot {
        existing.unwrap_or_else(|| self.temporary(Elem::BOOL))
    }

    fn leaving(&mut self) -> Slot {
        let flag = self.flag(self.exits.leaving);
        *self.exits.leaving.insert(flag)
    }

    fn stop_loop(&mut self, position: usize, span: Span) -> Stmt {
        let flag = self.flag(self.exits.loops[position].stopped);
        self.exits.loops[position].stopped = Some(flag);
        self.set_flag(flag, true, span)
    }

    fn exit(&mut self, span: Span, out: &mut Vec<Stmt>) {
        let leaving = self.leaving();
        out.push(self.set_flag(leaving, true, span));
        self.exits.count += 1;
        self.environment.unreachable = true;
    }

    fn leave_iteration(&mut self, is_break: bool, span: Span, out: &mut Vec<Stmt>) {
        let Some(open) = self.exits.loops.last_mut() else {
            let word = if is_break { "break" } else { "continue" };
            let label = if self.partition_depth > 0 {
                "a partition cannot be left early"
            } else {
                "there is no loop here"
            };
            return self.report(error(
                format!("`{word}` must stand in a `while`, `do` or `for` loop"),
                span,
                label,
            ));
        };
        let paths = if is_break {
            &mut open.breaks
        } else {
            &mut open.continues
        };
        paths.push(self.environment.path_since(open.head));
        if is_break {
            out.push(self.stop_loop(self.exits.loops.len() - 1, span));
        }
        self.exit(span, out);
    }

    fn give_results(&mut self, values: &'a [ast::Expr], span: Span, out: &mut Vec<Stmt>) {
        let Some(signature) = self.signature.filter(|_| self.partition_depth == 0) else {
            return self.report(error(
                "`return` cannot stand in a with-loop",
                span,
                "a partition cannot be left early",
            ));
        };
        let results = self.routine.results.clone();
        let assignments = match values {
            [value] if results.len() > 1 && gives_several(value) => {
                let (expr, elems) = self.values(value, &vec![None; results.len()]);
                vec![(expr, elems)]
            }
            _ => {
                let wanted = |at: usize| results.get(at).map(|&slot| self.elem_of(slot));
                let wanted = (0..values.len()).map(wanted).collect_vec();
                values
                    .iter()
                    .zip(wanted)
                    .rev()
                    .map(|(value, wanted)| self.values(value, &[wanted]))
                    .collect()
            }
        };
        let mut given: usize = assignments.iter().map(|(_, elems)| elems.len()).sum();
        if given != results.len() {
            let message = format!(
                "`{}` must return {}",
                signature.name.text,
                counted(results.len(), "value")
            );
            let diagnostic = error(
                message,
                span,
                format!("this returns {}", counted(given, "value")),
            );
            self.report(diagnostic.with_label(signature.span.secondary("its signature")));
        } else {
            for (value, elems) in assignments {
                let positions = given - elems.len()..given;
                given = positions.start;
                for (position, elem) in positions.clone().zip(elems) {
                    let reason = format!("this result of `{}`", signature.name.text);
                    let reason = Some((signature.results[position].span, &*reason));
                    self.expect_at(elem, value.span, self.elem_of(results[position]), reason);
                }
                self.writes.extend(&results[positions.clone()]);
                out.push(Stmt::Assign {
                    targets: results[positions].to_vec(),
                    value,
                });
            }
        }
        self.check_references(span);
        if !self.exits.loops.is_empty() {
            let returned = self.flag(self.exits.returned);
            self.exits.returned = Some(returned);
            out.push(self.set_flag(returned, true, span));
            out.extend((0..self.exits.loops.len()).map(|position| self.stop_loop(position, span)));
        }
        self.exits.returns += 1;
        self.exit(span, out);
    }

    /// A function hands its reference parameters back as it ends.
    fn check_references(&mut self, end: Span) {
        for parameter in self
            .signature
            .iter()
            .flat_map(|signature| &signature.parameters)
            .filter(|p| p.reference)
            .collect_vec()
        {
            self.check_reference(&parameter.name.text, end);
        }
    }

    pub fn check_reference(&mut self, name: &str, end: Span) {
        if let Some(State::Consumed(_, consumed)) = self.environment.get(name) {
            let message =
                format!("the reference parameter `{name}` has no value when the function ends");
            self.report(
                error(message, end, "it is handed back here")
                    .with_label(consumed.secondary("passed on here")),
            );
        }
    }
}

fn gives_several(value: &ast::Expr) -> bool {
    matches!(&value.kind, ast::ExprKind::With(with) if with.operations.len() > 1)
}
