//! The variables of a routine, and the constants and global objects that a name may mean besides.

use itertools::Itertools;
use saccade_syntax::ast::{self, Ident, Name};
use saccade_syntax::{Span, error};

use super::environment::{Binding, State};
use super::routine::{Body, Typed, agree};
use crate::declare::{ConstantId, Elem, ObjectId, Plain, Shape, Symbol};
use crate::habits;
use crate::hints::nearest;
use crate::tree::{Expr, ExprKind, Meaning, Slot, Stmt, Use, Variable};
use crate::visit::{Node, targets};

impl<'a> Body<'_, '_, 'a> {
    pub fn new_slot(&mut self, name: String, elem: Elem, declared: Shape) -> Slot {
        self.routine.variables.push(Variable {
            name,
            elem,
            declared,
        });
        Slot::new(self.routine.variables.len() - 1)
    }

    pub fn temporary(&mut self, elem: Elem) -> Slot {
        self.new_slot(String::new(), elem, Shape::Any)
    }

    /// Gives `value` a temporary, which `statements` then sets.
    pub fn hold(&mut self, value: Typed, statements: &mut Vec<Stmt>) -> Slot {
        let slot = self.temporary(value.elem);
        statements.push(Stmt::Assign {
            targets: vec![slot],
            value: value.expr,
        });
        slot
    }

    pub fn load(&self, slot: Slot, span: Span) -> Typed {
        Typed::new(ExprKind::Variable(slot), self.elem_of(slot), span)
    }

    pub fn load_all(&self, slots: &[Slot], span: Span) -> Vec<Expr> {
        slots
            .iter()
            .map(|&slot| self.load(slot, span).expr)
            .collect()
    }

    pub fn elem_of(&self, slot: Slot) -> Elem {
        self.routine.variables[slot.index()].elem
    }

    pub fn slot(&mut self, name: &'a str, elem: Elem) -> Slot {
        if let Some(&slot) = self.slots.get(&(name, elem)) {
            return slot;
        }
        let declared = self
            .declared
            .get(name)
            .map_or(Shape::Any, |(plain, _)| plain.shape.clone());
        let slot = self.new_slot(format!("`{name}`"), elem, declared);
        self.slots.insert((name, elem), slot);
        slot
    }

    /// A parameter that has no name in the text.
    pub fn hidden_parameter(&mut self, elem: Elem) -> Slot {
        let shape = if self.definitions.can_be_element(elem) {
            Shape::Any
        } else {
            Shape::SCALAR
        };
        let slot = self.new_slot(String::new(), elem, shape);
        self.routine.parameters.push(slot);
        slot
    }

    /// Gives a variable a value from here on, whatever it was declared as.
    pub fn bind(&mut self, name: &'a Ident, elem: Elem) -> Slot {
        let slot = self.slot(&name.text, elem);
        self.name_slot(&name.text, slot, name.span);
        self.writes.push(slot);
        self.mention(name.span, Meaning::Variable(slot, name.span));
        slot
    }

    pub fn name_slot(&mut self, name: &'a str, slot: Slot, assigned: Span) {
        self.environment.set(
            name,
            State::Bound(Binding {
                slot,
                assigned,
                depth: self.partition_depth,
            }),
        );
    }

    pub fn assign(&mut self, name: &'a Ident, elem: Elem, value: Span) -> Slot {
        let Some(&(Plain { elem: declared, .. }, span)) = self.declared.get(&*name.text) else {
            return self.bind(name, elem);
        };
        self.expect_at(
            elem,
            value,
            declared,
            Some((span, &format!("the declared type of `{}`", name.text))),
        );
        self.bind(name, declared)
    }

    /// Reads a variable without consuming it; `None` if there is no such variable.
    pub fn read(&mut self, name: &Ident) -> Option<Typed> {
        let Ident { text, span } = name;
        let diagnostic = match self.environment.get(text)? {
            State::Bound(binding)
                if binding.depth < self.partition_depth
                    && self.definitions.is_unique(self.elem_of(binding.slot)) =>
            {
                error(
                    format!("the unique object `{text}` is used in a with-loop"),
                    *span,
                    "each index would use it",
                )
                .with_note(format!("help: add the operation `propagate({text})`"))
            }
            State::Bound(binding) => {
                self.mention(*span, Meaning::Variable(binding.slot, binding.assigned));
                return Some(self.load(binding.slot, *span));
            }
            State::Partial(binding) => {
                error(format!("`{text}` may have no value"), *span, "used here").with_label(
                    binding
                        .assigned
                        .secondary("assigned here, but not on every path"),
                )
            }
            State::Conflict(a, b) => {
                let [first, second] = [a, b].map(|binding| self.elem_of(binding.slot));
                if agree(first, second) {
                    return Some(Typed::unknown(*span));
                }
                error(
                    format!("the element type of `{text}` depends on the path taken"),
                    *span,
                    "used here",
                )
                .with_label(
                    a.assigned
                        .secondary(format!("`{}` here", self.type_name(first))),
                )
                .with_label(
                    b.assigned
                        .secondary(format!("`{}` here", self.type_name(second))),
                )
                .with_notes_iter(
                    self.real_literal_hint(a.slot, second)
                        .or(self.real_literal_hint(b.slot, first)),
                )
            }
            State::Consumed(binding, first) => {
                let label = if first == *span {
                    "used in each iteration of the loop"
                } else {
                    "used again here"
                };
                let class = self.type_name(self.elem_of(binding.slot));
                error(
                    format!("the unique object `{text}` is used twice"),
                    *span,
                    label,
                )
                .with_labels_iter((first != *span).then(|| first.secondary("passed on here")))
                .with_note(format!(
                    "help: a function leaves it usable if its parameter is written `{class} &`"
                ))
            }
        };
        Some(self.fail(diagnostic, *span))
    }

    /// A variable, a constant or a global object, not yet consumed.
    pub fn variable(&mut self, name: &Name) -> Typed {
        if let Some(value) = self.variable_or_constant(name) {
            return value;
        }
        let Some(object) = self.object(name) else {
            return self.unknown_variable(name);
        };
        self.checker
            .request_object(object, self.call.or(Some(name.span())));
        self.routine.uses.push(Use::Object(object));
        self.mention(name.span(), Meaning::Object(object));
        Typed::new(
            ExprKind::Object(object),
            self.definitions.objects[object.index()].elem,
            name.span(),
        )
    }

    pub fn variable_or_constant(&mut self, name: &Name) -> Option<Typed> {
        if name.module.is_none() {
            if let Some(value) = self.read(&name.ident) {
                return Some(value);
            }
            if let Some(reason) = self.withheld.get(&*name.ident.text) {
                let message = format!("an anonymous function cannot use `{name}`");
                return Some(self.fail(error(message, name.span(), reason), name.span()));
            }
        }
        let id = self.constant(name)?;
        self.use_constant(id);
        self.mention(name.span(), Meaning::Constant(id));
        Some(Typed::new(
            ExprKind::Constant(id),
            self.definitions.constant(id).plain.elem,
            name.span(),
        ))
    }

    /// Whether a name means a value here.
    pub fn is_value(&self, name: &Name) -> bool {
        name.module.is_none() && self.environment.get(&name.ident.text).is_some()
            || self
                .definitions
                .constant_named(self.routine.module, name, &mut Vec::new())
                .is_some()
            || self.object(name).is_some()
    }

    fn constant(&mut self, name: &Name) -> Option<ConstantId> {
        self.definitions
            .constant_named(self.routine.module, name, &mut self.checker.errors)
    }

    fn use_constant(&mut self, id: ConstantId) {
        self.checker.request_constant(id, self.call);
        self.routine.uses.push(Use::Constant(id));
    }

    /// A variable hides a constant from its assignment on, which may be on some paths or iterations only. So it starts
    /// with the constant's value. This gives those first assignments.
    pub fn start_from_constants(&mut self, statements: &'a [ast::Stmt]) -> Vec<Stmt> {
        let mut names = Vec::new();
        for statement in statements
            .iter()
            .filter(|_| !self.definitions.constants.is_empty())
        {
            Node::Stmt(statement).walk(&mut |node| {
                if let Node::Stmt(statement) = node {
                    names.extend(targets(statement).iter().map(|place| &place.variable));
                }
            });
        }
        let mut assignments = Vec::new();
        for name in names {
            if self.environment.get(&name.text).is_none()
                && let Some(id) = self.definitions.constant_named(
                    self.routine.module,
                    &name.clone().into(),
                    &mut Vec::new(),
                )
            {
                let constant = self.definitions.constant(id);
                let slot = self.slot(&name.text, constant.plain.elem);
                self.name_slot(&name.text, slot, constant.syntax.name.span);
                let value = Expr {
                    kind: ExprKind::Constant(id),
                    span: name.span,
                };
                assignments.push(Stmt::Assign {
                    targets: vec![slot],
                    value,
                });
            }
        }
        assignments
    }

    /// Of the `count` assignments from [`Self::start_from_constants`], keeps those that liveness has found to be read.
    pub fn keep_read_constants(&mut self, count: usize) {
        let Some(mut body) = self.routine.body.take() else {
            return;
        };
        let first = body
            .drain(..count)
            .filter(|statement| matches!(statement, Stmt::Assign { .. }))
            .collect_vec();
        for statement in &first {
            if let Stmt::Assign {
                value:
                    Expr {
                        kind: ExprKind::Constant(id),
                        ..
                    },
                ..
            } = statement
            {
                self.use_constant(*id);
            }
        }
        body.splice(..0, first);
        self.routine.body = Some(body);
    }

    pub fn object(&self, name: &Name) -> Option<ObjectId> {
        let pick = |symbol| {
            if let Symbol::Object(id) = symbol {
                Some(id)
            } else {
                None
            }
        };
        self.definitions.find(self.routine.module, name, pick)
    }

    pub fn unknown_variable(&mut self, name: &Name) -> Typed {
        let (text, span) = (&name.ident.text, name.span());
        let diagnostic = if let Some((_, declaration)) =
            self.declared.get(&**text).filter(|_| name.module.is_none())
        {
            error(format!("`{text}` has no value yet"), span, "used here")
                .with_label(declaration.secondary("a declaration gives no value"))
        } else if self.names_function(name) {
            self.function_as_value(name)
        } else if name.module.is_some() {
            self.definitions
                .unknown_name(self.routine.module, name, "constant or global object")
        } else {
            let constants = self
                .definitions
                .constants
                .iter()
                .filter(|constant| constant.module == self.routine.module);
            let known = self
                .environment
                .names()
                .chain(constants.map(|constant| &*constant.syntax.name.text));
            let hint = habits::for_value(text)
                .or_else(|| nearest(text, known))
                .or_else(|| self.definitions.whole_library().missing_value(text));
            error(
                format!("cannot find the variable `{text}`"),
                span,
                "not assigned before this",
            )
            .with_notes_iter(hint)
        };
        self.fail(diagnostic, span)
    }

    /// Ends the life of a variable if it is unique.
    pub fn consume(&mut self, name: &'a Ident) {
        if let Some(State::Bound(binding)) = self.environment.get(&name.text)
            && self.definitions.is_unique(self.elem_of(binding.slot))
        {
            self.environment
                .set(&name.text, State::Consumed(binding, name.span));
        }
    }

    /// The variables assigned since `writes` had this length.
    pub fn written_since(&mut self, start: usize) -> Vec<Slot> {
        let written = self.writes.drain(start..).unique().collect_vec();
        self.writes.extend(&written);
        written
    }
}
