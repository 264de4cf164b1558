//! The IR as text, which [`crate::parse`] reads back. Values are numbered in order of appearance, so the text does not
//! depend on dead ones. It leaves out sites, exports, linkage and the names of variables.

use std::cell::RefCell;
use std::fmt::{self, Write};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::*;

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, function) in self.functions.iter().enumerate() {
            let id = FunctionId::new(at);
            let gap = if at == 0 { "" } else { "\n" };
            write!(
                f,
                "{gap}{id}{} {function}",
                flags([(self.entry == Some(id), "entry")])
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let borrowed = self
            .body
            .params
            .iter()
            .zip(&self.borrowed)
            .filter(|(_, is_borrowed)| **is_borrowed);
        let printer = Printer {
            values: &self.values,
            names: RefCell::default(),
            borrowed: borrowed
                .map(|(&param, _)| param)
                .filter(|&param| self.values.ty(param).is_counted())
                .collect(),
            classes: RefCell::default(),
        };
        let marks = flags([
            (self.library, "library"),
            (self.noinline, "noinline"),
            (self.cold, "cold"),
            (self.only_directs, "directs"),
        ]);
        writeln!(
            f,
            "{}{marks}{}",
            quoted(self.name.as_bytes()),
            printer.region(&self.body, 0)
        )
    }
}

struct Printer<'a> {
    values: &'a Values,
    names: RefCell<FxHashMap<Value, usize>>,
    borrowed: Vec<Value>,
    /// Those of the sweeps so far.
    classes: RefCell<FxHashMap<Value, Class>>,
}

/// The words that hold, each after a space.
fn flags<const N: usize>(flags: [(bool, &str); N]) -> String {
    flags
        .into_iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, word)| format!(" {word}"))
        .collect()
}

fn quoted(bytes: &[u8]) -> String {
    format!("\"{}\"", bytes.escape_ascii())
}

impl Printer<'_> {
    fn number(&self, value: Value) -> Value {
        let mut names = self.names.borrow_mut();
        let next = names.len();
        Value::new(*names.entry(value).or_insert(next))
    }

    fn value(&self, value: Value) -> String {
        match self.values.as_literal(value) {
            Some(literal) => literal.to_string(),
            None => self.number(value).to_string(),
        }
    }

    fn place(&self, array: Value, index: &[Value]) -> String {
        format!("{}[{}]", self.value(array), self.list(index))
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
            Type::Buffer(element, extents) => {
                format!("buffer {}[{}]", element.name(), self.list(extents))
            }
        };
        let manner = |value: Value| match self.classes.borrow().get(&value) {
            Some(Class::Varying) => " varying".to_owned(),
            Some(&Class::Stride(stride)) if stride != 0 => format!(" stride {stride}"),
            _ => flags([
                (self.borrowed.contains(&value), "borrowed"),
                (self.values[value].is_unordered, "unordered"),
            ]),
        };
        values
            .iter()
            .map(|&value| format!("{}: {}{}", self.value(value), ty(value), manner(value)))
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
            if let Op::Sweep(sweep) = &statement.op {
                text.extend(sweep.streams.iter().map(|&stream| self.stream(stream)));
            }
            text.push('\n');
        }
        if !region.results.is_empty() {
            let _ = writeln!(text, "{indent}  yield {}", self.list(&region.results));
        }
        text + &indent + "}"
    }

    fn op(&self, op: &Op) -> String {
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
                effect,
            } => format!(
                "call {function}({}){}",
                self.list(arguments),
                effect_word(*effect)
            ),
            Op::External(external) => self.external(external),
            Op::GlobalGet(global) => format!("get {global}"),
            Op::GlobalSet(global, value) => format!("set {global}, {}", self.value(*value)),
            Op::Check(check) => {
                format!(
                    "check {} else {} ({})",
                    self.value(check.condition),
                    quoted(check.message.as_bytes()),
                    self.list(&check.values)
                )
            }
            Op::Hide(value) => format!("hide {}", self.value(*value)),
            Op::Memory(memory) => self.memory(memory),
            Op::Sweep(sweep) => self.sweep(sweep),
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

    fn external(&self, external: &External) -> String {
        let argument = |argument: &Argument| match argument {
            Argument::In(value) => self.value(*value),
            Argument::Out(result) => format!("out {result}"),
            Argument::InOut(value, result) => format!("inout {} {result}", self.value(*value)),
            Argument::Tagged(values) => format!("tagged({})", self.list(values)),
            Argument::TaggedOut(results) => format!("tagged_out({})", results.iter().format(", ")),
            Argument::Keep(value) => format!("keep {}", self.value(*value)),
        };
        let arguments = external.arguments.iter().map(argument).join(", ");
        let mut text = format!(
            "external {}({arguments}){}",
            quoted(external.symbol.as_bytes()),
            effect_word(external.effect)
        );
        text += &match external.form {
            ExternalForm::Function => String::new(),
            ExternalForm::Variadic(fixed) => format!(" variadic {fixed}"),
            form => format!(" {}", lower_case(form)),
        };
        text.extend(
            external
                .header
                .iter()
                .map(|header| format!(" header {}", quoted(header.as_bytes()))),
        );
        text.extend(external.returned.map(|result| format!(" returns {result}")));
        for (result, destructor) in external.destructors.iter().enumerate() {
            text.extend(
                destructor
                    .iter()
                    .map(|symbol| format!(" destroy {result} {}", quoted(symbol.as_bytes()))),
            );
        }
        text
    }

    fn memory(&self, memory: &Memory) -> String {
        match memory {
            Memory::Allocate {
                reuse,
                scratch,
                spares,
            } => {
                let mut text = if *scratch { "scratch" } else { "allocate" }.to_owned();
                text.extend(reuse.map(|old| format!(" or reuse {}", self.value(old))));
                if !spares.is_empty() {
                    text += &format!(" from ({})", self.list(spares));
                }
                text
            }
            Memory::Zeroed => "zeroed".to_owned(),
            Memory::Spare => "spare".to_owned(),
            Memory::Unique(array) => format!("unique {}", self.value(*array)),
            Memory::Open(array) => format!("open {}", self.value(*array)),
            Memory::Seal(buffer) => format!("seal {}", self.value(*buffer)),
            Memory::Retain(array) => format!("retain {}", self.value(*array)),
            Memory::Release(array) => format!("release {}", self.value(*array)),
            Memory::Park(array, spares) => {
                format!("park {} ({})", self.value(*array), self.list(spares))
            }
            Memory::Load(buffer, index) => format!("load {}", self.place(*buffer, index)),
            Memory::Prefetch(buffer, index) => format!("prefetch {}", self.place(*buffer, index)),
            Memory::Store(buffer, index, new) => format!(
                "store {} = {}",
                self.place(*buffer, index),
                self.value(*new)
            ),
            Memory::Running(fold, element) => format!("running {fold} {}", self.value(*element)),
            Memory::Append(append) => format!(
                "append {} {} = {} if {} room {}",
                append.fold,
                self.place(append.buffer, &[append.offset]),
                self.value(append.element),
                self.value(append.condition),
                self.value(append.room)
            ),
        }
    }

    fn sweep(&self, sweep: &Sweep) -> String {
        let Stepping {
            unroll,
            whole_steps,
            repeatable,
            recurs,
            fills,
            trails,
        } = sweep.stepping;
        let mut text = format!(
            "sweep {} interior {} unroll {unroll}",
            self.axis(sweep.axis),
            self.axis(sweep.interior)
        );
        text += &flags([
            (whole_steps, "whole"),
            (repeatable, "repeatable"),
            (recurs, "recurs"),
            (fills, "fills"),
            (trails, "trails"),
        ]);
        if let Some(lanes) = &sweep.lanes {
            self.classes.borrow_mut().extend(&lanes.classes);
            text += &format!(
                " lanes {} {} least {}",
                lanes.count,
                lanes.mask.name(),
                lanes.least
            );
            text += &flags([
                (lanes.ends_partly, "partial"),
                (lanes.ends_overlapping, "overlap"),
                (lanes.masks_stores, "masks"),
                (lanes.has_gathers, "gathers"),
                (lanes.is_mirrored, "mirrored"),
                (lanes.fuses, "fuses"),
                (lanes.shares_roots, "roots"),
            ]);
        }
        for &(op, start) in &sweep.folds {
            text += &format!(" {}", self.output(Output::Fold(op, start)));
        }
        text
    }

    fn stream(&self, stream: Stream) -> String {
        match stream {
            Stream::Ahead { load, bytes } => format!(" ahead {} {bytes}", self.value(load)),
            Stream::NextRow { load, bytes } => format!(" next_row {} {bytes}", self.value(load)),
            Stream::Bypass {
                buffer,
                least,
                least_in_row,
            } => format!(" bypass {} {least} {least_in_row}", self.value(buffer)),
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
            Expr::Affine(form) => {
                let terms = form
                    .terms
                    .iter()
                    .map(|&(atom, factor)| (self.number(atom), factor))
                    .sorted()
                    .collect();
                Affine { terms, ..*form }.render(|atom| atom.to_string())
            }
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
            Expr::Text(bytes) => quoted(bytes),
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

fn effect_word(effect: Effect) -> String {
    flags([
        (effect == Effect::Ordered, "ordered"),
        (effect == Effect::Barrier, "barrier"),
    ])
}

pub(crate) fn lower_case(name: impl fmt::Debug) -> String {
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
