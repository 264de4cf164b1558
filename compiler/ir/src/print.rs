//! The IR as text. Values are numbered in order of appearance, so the text does not depend on dead ones.

use std::cell::RefCell;
use std::fmt::{self, Write};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::*;

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, function) in self.functions.iter().enumerate() {
            write!(
                f,
                "{}{} {function}",
                if at == 0 { "" } else { "\n" },
                FunctionId(at as u32)
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let printer = Printer {
            values: &self.values,
            names: RefCell::default(),
        };
        writeln!(
            f,
            "{}{}{}",
            self.name,
            if self.cold { " cold" } else { "" },
            printer.region(&self.body, 0)
        )
    }
}

struct Printer<'a> {
    values: &'a Values,
    names: RefCell<FxHashMap<Value, usize>>,
}

impl Printer<'_> {
    fn value(&self, value: Value) -> String {
        if let Some(literal) = self.values.as_literal(value) {
            return literal.to_string();
        }
        let mut names = self.names.borrow_mut();
        let next = names.len();
        format!("v{}", names.entry(value).or_insert(next))
    }

    fn list(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.value(value)).join(", ")
    }

    fn typed(&self, values: &[Value]) -> String {
        let ty = |value: Value| match self.values.ty(value) {
            Type::Scalar(scalar) => scalar.name().to_owned(),
            Type::Extent => "extent".to_owned(),
            Type::Handle => "handle".to_owned(),
            Type::Array(element, extents) => format!("{}[{}]", element.name(), self.list(extents)),
        };
        values
            .iter()
            .map(|&value| format!("{}: {}", self.value(value), ty(value)))
            .join(", ")
    }

    fn axis(&self, axis: Axis) -> String {
        format!("{}..{}", self.value(axis.lower), self.value(axis.upper))
    }

    fn region(&self, region: &Region, depth: usize) -> String {
        let indent = "  ".repeat(depth);
        let mut text = if region.params.is_empty() {
            String::new()
        } else {
            format!(" |{}|", self.typed(&region.params))
        };
        text += " {\n";
        for statement in &region.statements {
            let results = self.typed(&statement.results);
            let equals = if results.is_empty() { "" } else { " = " };
            let _ = write!(
                text,
                "{indent}  {results}{equals}{}",
                self.op(&statement.op)
            );
            statement
                .op
                .regions()
                .for_each(|inner| text += &self.region(inner, depth + 1));
            text.push('\n');
        }
        if !region.results.is_empty() {
            let _ = writeln!(text, "{indent}  yield {}", self.list(&region.results));
        }
        text + &indent + "}"
    }

    fn op(&self, op: &Op) -> String {
        let mut operands = Vec::new();
        op.for_each_operand(|operand| operands.push(operand));
        match op {
            Op::Pure(expr) => self.expr(expr),
            Op::With(with) => {
                let axes = with.axes.iter().map(|&axis| self.axis(axis)).join(", ");
                format!(
                    "with [{axes}] {}",
                    with.outputs
                        .iter()
                        .map(|&output| self.output(output))
                        .join(", ")
                )
            }
            Op::If { condition, .. } => format!("if {}", self.value(*condition)),
            Op::While { inits, .. } => format!("while ({})", self.list(inits)),
            Op::For { axis, inits, .. } => {
                format!("for {} ({})", self.axis(*axis), self.list(inits))
            }
            Op::Call {
                function,
                arguments,
                ..
            } => format!("call {function}({})", self.list(arguments)),
            Op::External(external) => {
                format!("external {}({})", external.symbol, self.list(&operands))
            }
            Op::GlobalGet(global) => format!("get {global}"),
            Op::GlobalSet(global, value) => format!("set {global}, {}", self.value(*value)),
            Op::Check(check) => {
                format!(
                    "check {} else {:?} ({})",
                    self.value(check.condition),
                    check.message,
                    self.list(&check.values)
                )
            }
            Op::Hide(value) => format!("hide {}", self.value(*value)),
            Op::Memory(Memory::Load(buffer, index)) => {
                format!("load {}[{}]", self.value(*buffer), self.list(index))
            }
            Op::Memory(Memory::Prefetch(buffer, index)) => {
                format!("prefetch {}[{}]", self.value(*buffer), self.list(index))
            }
            Op::Memory(Memory::Store(buffer, index, value)) => {
                format!(
                    "store {}[{}] = {}",
                    self.value(*buffer),
                    self.list(index),
                    self.value(*value)
                )
            }
            Op::Memory(Memory::Allocate {
                reuse: Some(old), ..
            }) => format!("allocate or reuse {}", self.value(*old)),
            Op::Memory(Memory::Allocate { scratch, .. }) => {
                if *scratch { "scratch" } else { "allocate" }.to_owned()
            }
            Op::Memory(Memory::Running(fold, element)) => {
                format!("running {fold} {}", self.value(*element))
            }
            Op::Memory(Memory::Append { .. }) => format!("append {}", self.list(&operands)),
            Op::Memory(Memory::Zeroed) => "zeroed".to_owned(),
            Op::Memory(Memory::Unique(value)) => format!("unique {}", self.value(*value)),
            Op::Memory(Memory::Seal(value)) => format!("seal {}", self.value(*value)),
            Op::Memory(Memory::Retain(value)) => format!("retain {}", self.value(*value)),
            Op::Memory(Memory::Release(value)) => format!("release {}", self.value(*value)),
            Op::Sweep(sweep) => {
                let folds = sweep
                    .folds
                    .iter()
                    .map(|&(op, start)| format!(" {}", self.output(Output::Fold(op, start))));
                let (axis, interior) = (self.axis(sweep.axis), self.axis(sweep.interior));
                format!(
                    "sweep {axis} interior {interior} unroll {}{}",
                    sweep.pace.unroll,
                    folds.format(",")
                )
            }
            Op::Parallel(parallel) => {
                let uneven = if parallel.uneven { " uneven" } else { "" };
                format!(
                    "parallel {} work {}{uneven}",
                    self.value(parallel.blocks),
                    self.value(parallel.work)
                )
            }
        }
    }

    fn output(&self, output: Output) -> String {
        match output {
            Output::Fresh => "fresh".to_owned(),
            Output::Into(base) => format!("into({})", self.value(base)),
            Output::Fold(op, start) => format!("fold({}, {})", lower_case(op), self.value(start)),
            Output::Combine(start) => format!("combine({})", self.value(start)),
        }
    }

    fn expr(&self, expr: &Expr) -> String {
        match expr {
            Expr::Literal(literal) => literal.to_string(),
            Expr::Affine(form) => form.render(|atom| self.value(atom)),
            Expr::Unary(UnaryOp::NonNegative, a) => format!("{} >= 0", self.value(*a)),
            Expr::Unary(UnaryOp::IsZero, a) => format!("{} == 0", self.value(*a)),
            Expr::Unary(op, a) => format!("{} {}", lower_case(op), self.value(*a)),
            Expr::Binary(op, a, b) => format!("{} {}", lower_case(op), self.list(&[*a, *b])),
            Expr::Math(function, operands) => {
                format!("{} {}", function.name(), self.list(operands))
            }
            Expr::MulAdd(a, b, c) => format!("muladd {}", self.list(&[*a, *b, *c])),
            Expr::Unset => "unset".to_owned(),
            Expr::Convert(_, a) => format!("convert {}", self.value(*a)),
            Expr::Select(condition, a, b) => format!("select {}", self.list(&[*condition, *a, *b])),
            Expr::Text(bytes) => format!("\"{}\"", bytes.escape_ascii()),
            Expr::Constant(elements) => format!("[{}]", elements.iter().format(", ")),
            Expr::Pack(elements) => format!("[{}]", self.list(elements)),
            Expr::Sel(array, index) | Expr::Slice(array, index) => {
                format!("{}[{}]", self.value(*array), self.list(index))
            }
            Expr::Reshape(array) => format!("reshape {}", self.value(*array)),
            Expr::Update(array, index, new) => {
                format!(
                    "update {}[{}] = {}",
                    self.value(*array),
                    self.list(index),
                    self.value(*new)
                )
            }
            Expr::Resize(array, first, kept) => {
                format!("resize {}", self.list(&[*array, *first, *kept]))
            }
            Expr::Undefined => "undefined".to_owned(),
        }
    }
}

fn lower_case(name: impl fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

impl Affine {
    /// As in C: `2 * i - n + 1`.
    pub fn render(&self, mut name: impl FnMut(Value) -> String) -> String {
        let terms =
            self.terms
                .iter()
                .map(|&(atom, coefficient)| match coefficient.unsigned_abs() {
                    1 => (coefficient < 0, name(atom)),
                    size => (coefficient < 0, format!("{size} * {}", name(atom))),
                });
        let constant = (self.constant != 0 || self.terms.is_empty())
            .then(|| (self.constant < 0, self.constant.unsigned_abs().to_string()));
        let mut text = String::new();
        for (negative, term) in terms
            .chain(constant)
            .sorted_by_key(|(negative, _)| *negative)
        {
            text += match (text.is_empty(), negative) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            };
            text += &term;
        }
        text
    }
}
