//! Assignments: to variables, and to the elements, sections and fields within them.

use itertools::Itertools;
use saccade_syntax::Span;
use saccade_syntax::ast::{self, AccessKind, Ident, Literal, Number, Place};

use super::Primitive;
use super::call::{Callee, Invocation};
use super::environment::State;
use super::expression::axes_of;
use super::routine::{Body, Typed};
use crate::declare::Elem;
use crate::tree::{Axis, ExprKind, Slot, Stmt, with_rest};
use crate::visit::operands;

/// What is written to a place.
enum Change<'a> {
    Set(Typed),
    /// The operator, applied to the old value and perhaps another.
    Apply(&'a Ident, Option<Typed>),
}

/// One access of a place, whose indices and bounds are in temporaries so that they are evaluated once.
#[derive(Clone)]
struct Step<'a> {
    kind: StepKind<'a>,
    span: Span,
}

#[derive(Clone)]
enum StepKind<'a> {
    Index(Slot),
    /// An index that goes to the primitives, and not to the `sel` and `modarray` in scope.
    Element(Slot),
    Section(Vec<Axis>, Vec<Slot>),
    Field(&'a Ident),
}

impl<'a> Body<'_, '_, 'a> {
    pub fn assignment(
        &mut self,
        targets: &'a [Place],
        value: &'a ast::Expr,
        span: Span,
        out: &mut Vec<Stmt>,
    ) {
        let outer = std::mem::replace(
            &mut self.assigning,
            targets.first().map(|target| &*target.variable.text),
        );
        match targets {
            _ if targets.iter().all(|target| target.accesses.is_empty()) => {
                out.push(self.assign_variables(targets, value))
            }
            [target] => {
                let value = self.value(value);
                self.change(target, Change::Set(value), span, out);
            }
            _ => self.assign_places(targets, value, span, out),
        }
        self.assigning = outer;
    }

    /// `p += e`, or `p++` if there is no value.
    pub fn update(
        &mut self,
        target: &'a Place,
        operator: &'a Ident,
        value: Option<&'a ast::Expr>,
        span: Span,
        out: &mut Vec<Stmt>,
    ) {
        let outer = self.assigning.replace(&target.variable.text);
        let value = value.map(|value| self.value(value));
        self.change(target, Change::Apply(operator, value), span, out);
        self.assigning = outer;
    }

    fn assign_variables(&mut self, targets: &'a [Place], value: &'a ast::Expr) -> Stmt {
        let (expr, elems) = self.values(
            value,
            &targets
                .iter()
                .map(|target| self.needed_by(target))
                .collect_vec(),
        );
        let assign = |(target, elem): (&'a Place, Elem)| {
            let name = &target.variable;
            // A with-loop that propagates a global object hands it back, and it stays global.
            let is_object = self.definitions.is_unique(elem)
                && matches!(value.kind, ast::ExprKind::With(_))
                && self.environment.get(&name.text).is_none()
                && self.object(&name.clone().into()).is_some();
            if is_object {
                self.temporary(elem)
            } else {
                self.assign(name, elem, value.span)
            }
        };
        let targets = targets.iter().zip(elems).map(assign).collect_vec();
        if let (&[slot], ast::ExprKind::Literal(Literal::Number(Number::Integer { value, .. }))) =
            (&targets[..], &value.kind)
            && self.elem_of(slot) == Elem::INT
        {
            self.integer_literals.insert(slot, *value);
        }
        Stmt::Assign {
            targets,
            value: expr,
        }
    }

    /// The places are assigned at once: all values and all indices are computed first.
    fn assign_places(
        &mut self,
        targets: &'a [Place],
        value: &'a ast::Expr,
        span: Span,
        out: &mut Vec<Stmt>,
    ) {
        let (expr, elems) = self.values(
            value,
            &targets
                .iter()
                .map(|target| self.needed_by(target))
                .collect_vec(),
        );
        let values = elems
            .into_iter()
            .map(|elem| self.temporary(elem))
            .collect_vec();
        out.push(Stmt::Assign {
            targets: values.clone(),
            value: expr,
        });
        let paths = targets
            .iter()
            .map(|target| self.steps(target, out))
            .collect_vec();
        for (target, steps, slot) in itertools::izip!(targets, paths, values) {
            let mut new = self.load(slot, value.span);
            if !steps.is_empty() {
                let old = self.old_value(&target.variable);
                new = self.changed(old, &steps, Change::Set(new), span);
            }
            out.push(Stmt::Assign {
                targets: vec![self.assign(&target.variable, new.elem, span)],
                value: new.expr,
            });
        }
    }

    /// The element type that a place must be given, if that is fixed.
    fn needed_by(&self, place: &Place) -> Option<Elem> {
        if place.accesses.is_empty() {
            return self
                .declared
                .get(&*place.variable.text)
                .map(|(plain, _)| plain.elem);
        }
        let Some(State::Bound(binding)) = self.environment.get(&place.variable.text) else {
            return None;
        };
        place
            .accesses
            .iter()
            .try_fold(self.elem_of(binding.slot), |elem, access| {
                match &access.kind {
                    AccessKind::Index(_) | AccessKind::Section(_) => Some(elem),
                    AccessKind::Field(name) => {
                        let (_, plain) = self
                            .definitions
                            .fields(elem)?
                            .iter()
                            .find(|(field, _)| *field == name.text)?;
                        Some(plain.elem)
                    }
                }
            })
    }

    fn old_value(&mut self, name: &Ident) -> Typed {
        let name = name.clone().into();
        self.variable_or_constant(&name)
            .unwrap_or_else(|| self.unknown_variable(&name))
    }

    fn change(&mut self, place: &'a Place, change: Change<'a>, span: Span, out: &mut Vec<Stmt>) {
        let old = self.old_value(&place.variable);
        let mut held = Vec::new();
        let steps = self.steps(place, &mut held);
        let mut new = self.changed(old, &steps, change, span);
        if !held.is_empty() {
            new = Typed::new(ExprKind::Let(held, Box::new(new.expr)), new.elem, span);
        }
        out.push(Stmt::Assign {
            targets: vec![self.assign(&place.variable, new.elem, span)],
            value: new.expr,
        });
    }

    fn steps(&mut self, place: &'a Place, held: &mut Vec<Stmt>) -> Vec<Step<'a>> {
        let mut steps = Vec::new();
        for access in &place.accesses {
            let kind = match &access.kind {
                AccessKind::Index(index) => {
                    let index = self.value(index);
                    StepKind::Index(self.hold(index, held))
                }
                AccessKind::Section(subscripts) => {
                    let hold = |operand| {
                        let expr = self.subscript(operand);
                        self.hold(
                            Typed {
                                expr,
                                elem: Elem::INT,
                            },
                            held,
                        )
                    };
                    StepKind::Section(
                        axes_of(subscripts),
                        operands(subscripts).map(hold).collect(),
                    )
                }
                AccessKind::Field(name) => StepKind::Field(name),
            };
            steps.push(Step {
                kind,
                span: access.span,
            });
        }
        steps
    }

    /// `whole` with a change at the end of `steps`: `a[i].f = x` is `modarray(a, i, set_f(sel(i, a), x))`.
    fn changed(
        &mut self,
        whole: Typed,
        steps: &[Step<'a>],
        change: Change<'a>,
        span: Span,
    ) -> Typed {
        let Some((step, deeper)) = steps.split_first() else {
            return match change {
                Change::Set(value) => value,
                Change::Apply(operator, operand) => {
                    let operands = std::iter::once(whole).chain(operand).collect();
                    self.apply(
                        Callee::implied(&operator.text, operator.span),
                        operands,
                        span,
                    )
                }
            };
        };
        if let Some(steps) = self.field_first(whole.elem, steps) {
            return self.changed(whole, &steps, change, span);
        }
        let mut held = Vec::new();
        let whole = self.hold(whole, &mut held);
        let at = step.span;
        if let Some(steps) = self.field_before_index(whole, steps, &mut held) {
            let new = self.changed(self.load(whole, at), &steps, change, span);
            return Typed::new(ExprKind::Let(held, Box::new(new.expr)), new.elem, span);
        }
        let part = |body: &mut Self, change, old: &dyn Fn(&mut Self) -> Typed| match change {
            Change::Set(value) if deeper.is_empty() => value,
            change => {
                let old = old(body);
                body.changed(old, deeper, change, span)
            }
        };
        let new = match &step.kind {
            &StepKind::Index(index) => {
                let part = part(self, change, &|body| {
                    body.apply(
                        Callee::implied("sel", at),
                        vec![body.load(index, at), body.load(whole, at)],
                        at,
                    )
                });
                self.apply(
                    Callee::implied("modarray", at),
                    vec![self.load(whole, at), self.load(index, at), part],
                    at,
                )
            }
            &StepKind::Element(index) => {
                let mut part = part(self, change, &|body| {
                    body.primitive(
                        Primitive::Sel,
                        "sel",
                        vec![body.load(index, at), body.load(whole, at)],
                        at,
                    )
                });
                self.fit(&mut part, self.elem_of(whole), Some((at, "this field")));
                let new = vec![
                    self.load(whole, at).expr,
                    self.load(index, at).expr,
                    part.expr,
                ];
                Typed::new(
                    ExprKind::Primitive(Primitive::Modarray, new),
                    self.elem_of(whole),
                    at,
                )
            }
            StepKind::Section(axes, slots) => {
                let elem = self.elem_of(whole);
                let mut part = part(self, change, &|body| {
                    body.section(
                        body.load(whole, at),
                        axes.clone(),
                        body.load_all(slots, at),
                        at,
                    )
                });
                self.expect_element(elem, at);
                self.fit(&mut part, elem, Some((at, "this array")));
                self.routine.size += 1;
                let (array, value) = (Box::new(self.load(whole, at).expr), Box::new(part.expr));
                let operands = self.load_all(slots, at);
                Typed::new(
                    ExprKind::SetSection {
                        array,
                        axes: axes.clone(),
                        operands,
                        value,
                    },
                    elem,
                    at,
                )
            }
            StepKind::Field(name) => {
                let Some((field, expected)) = self.field_of(self.elem_of(whole), name) else {
                    return Typed::unknown(at);
                };
                let old = Typed::new(
                    ExprKind::Field(Box::new(self.load(whole, at).expr), field),
                    expected,
                    at,
                );
                let mut part = self.changed(old, deeper, change, span);
                self.fit(&mut part, expected, Some((name.span, "this field")));
                let (record, value) = (Box::new(self.load(whole, at).expr), Box::new(part.expr));
                Typed::new(
                    ExprKind::SetField {
                        record,
                        field,
                        value,
                    },
                    self.elem_of(whole),
                    span,
                )
            }
        };
        Typed::new(ExprKind::Let(held, Box::new(new.expr)), new.elem, span)
    }

    /// Turns the place `a[i].f` into `a.f[i]`, unless the user has a `sel` or `modarray` for the struct.
    fn field_before_index(
        &mut self,
        whole: Slot,
        steps: &[Step<'a>],
        held: &mut Vec<Stmt>,
    ) -> Option<Vec<Step<'a>>> {
        let [
            first,
            field @ Step {
                kind: StepKind::Field(_),
                ..
            },
            deeper @ ..,
        ] = steps
        else {
            return None;
        };
        let (elem, at) = (self.elem_of(whole), first.span);
        self.definitions.fields(elem)?;
        let index = match first.kind {
            StepKind::Element(index) => index,
            StepKind::Index(index) if self.elem_of(index) == Elem::INT => {
                for (name, types) in [
                    ("sel", &[Elem::INT, elem][..]),
                    ("modarray", &[elem, Elem::INT, elem]),
                ] {
                    let overloads =
                        self.resolve(&Invocation::plain(Callee::implied(name, at), 1, at), types);
                    overloads.filter(|&overloads| self.is_basic(overloads, name))?;
                }
                index
            }
            _ => return None,
        };
        let checked = self.primitive(
            Primitive::IndexInto,
            "sel",
            vec![self.load(index, at), self.load(whole, at)],
            at,
        );
        let element = Step {
            kind: StepKind::Element(self.hold(checked, held)),
            span: field.span,
        };
        Some(
            [field.clone(), element]
                .into_iter()
                .chain(deeper.iter().cloned())
                .collect(),
        )
    }

    /// Turns the place `a[::2].f` into `a.f[::2]`, which leaves the other fields alone and takes a scalar too.
    fn field_first(&self, elem: Elem, steps: &[Step<'a>]) -> Option<Vec<Step<'a>>> {
        let [section, field, deeper @ ..] = steps else {
            return None;
        };
        let (StepKind::Section(axes, slots), StepKind::Field(name)) = (&section.kind, &field.kind)
        else {
            return None;
        };
        let (_, plain) = self
            .definitions
            .fields(elem)?
            .iter()
            .find(|(field, _)| *field == name.text)?;
        let mut axes = with_rest(axes);
        axes.extend(vec![Axis::Kept; plain.shape.rank()?]);
        let section = Step {
            kind: StepKind::Section(axes, slots.clone()),
            span: field.span,
        };
        Some(
            [field.clone(), section]
                .into_iter()
                .chain(deeper.iter().cloned())
                .collect(),
        )
    }
}
