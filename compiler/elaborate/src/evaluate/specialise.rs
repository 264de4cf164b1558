//! Functions that are not expanded in place get one function of the IR for each form of their arguments.
//!
//! A recursive call assumes the forms of the results found so far, at first that there are none. The function is built
//! again until the assumption holds.

use itertools::Itertools;
use saccade_check::declare::{Elem, Plain, Shape};
use saccade_check::tree::{RoutineId, Source};
use saccade_ir::{self as ir, Builder, Effect, Op, Scalar, Site, Type, Value};
use saccade_syntax::ast::{FunctionKind, Inlining};

use super::Evaluator;
use super::derivatives::Carried;
use super::specialisations::Purpose;
use crate::symbolic::checks::{Failure, Leniency, Outcome, Stop, quoted, survive};
use crate::symbolic::form::{Extent, Form};
use crate::symbolic::value::{Val, count};

/// An argument's static shape is kept if it has at most this many elements, and any extent that is at most the next.
const LARGEST_KEPT_SHAPE: i64 = 32;
const LARGEST_KEPT_EXTENT: i64 = 4;

/// How much of its arguments' shapes a specialisation knows.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Shapes,
    /// Ranks, and the lengths of `int` vectors, which may be ranks too.
    Ranks,
    Declared,
}

impl Detail {
    /// Whether one more specialisation may be made of a function that has so many being built, and so many in all.
    fn allows(self, open: usize, all: usize) -> bool {
        match self {
            Detail::Shapes => open < 2 && all < 12,
            Detail::Ranks => open < 6 && all < 24,
            Detail::Declared => true,
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub routine: RoutineId,
    pub forms: Vec<Form>,
    pub leniency: Leniency,
    pub purpose: Purpose,
}

/// A call of a specialisation, ready to be made.
pub(super) struct Callable {
    pub id: usize,
    pub values: Vec<Carried>,
    pub shared: Vec<Value>,
    /// The shared extents, and then all the carriers.
    pub arguments: Vec<Value>,
}

/// The integers among a call's arguments, which the extents of its results may equal. The shared extents come first.
pub(super) fn integers(b: &Builder, arguments: &[Value]) -> Vec<Value> {
    let is_integer = |&value: &Value| {
        matches!(
            b.ty(value),
            Type::Extent | Type::Scalar(Scalar::Index | Scalar::I32)
        )
    };
    arguments.iter().copied().filter(is_integer).collect()
}

impl Evaluator<'_> {
    pub(super) fn call_specialised(
        &mut self,
        routine: RoutineId,
        values: &[Val],
    ) -> Outcome<Vec<Val>> {
        let callable = self.callable(routine, values)?;
        self.make_call(&callable)
    }

    pub(super) fn callable(&mut self, routine: RoutineId, values: &[Val]) -> Outcome<Callable> {
        let constants = self
            .passed_constants(routine)
            .into_iter()
            .map(|constant| self.read_constant(constant));
        let values = values.iter().cloned().chain(constants).collect_vec();
        let (id, shared) = self.specialisation(routine, &values)?;
        self.specialisations.all[id].is_called = true;
        let forms = self.specialisations.all[id].key.forms.clone();
        let mut arguments = shared.clone();
        let carry = |(form, value)| {
            let mut carriers = Vec::new();
            self.code
                .flatten(&form, Some(&value), &shared, false, &mut carriers);
            arguments.extend(&carriers);
            Carried {
                value,
                form,
                carriers,
            }
        };
        let values = forms.into_iter().zip(values).map(carry).collect();
        Ok(Callable {
            id,
            values,
            shared,
            arguments,
        })
    }

    pub(super) fn make_call(&mut self, callable: &Callable) -> Outcome<Vec<Val>> {
        let (id, arguments) = (callable.id, callable.arguments.clone());
        let specialisation = &self.specialisations.all[id];
        let routine = specialisation.key.routine;
        let (results, failure) = (
            specialisation.results.clone(),
            specialisation.failure.clone(),
        );
        let (integers, mut carriers) = (integers(&self.code.b, &arguments), Vec::new());
        let mut supply = |b: &mut Builder, ty| {
            carriers.push(b.fresh(ty));
            carriers[carriers.len() - 1]
        };
        let results: Option<Vec<Val>> = results.map(|forms| {
            forms
                .iter()
                .map(|form| self.code.rebuild(form, &integers, &mut supply))
                .collect()
        });
        let effect = if self.calls.summary(routine).has_effects {
            Effect::Ordered
        } else {
            Effect::None
        };
        self.code.b.push(
            Op::Call {
                function: ir::FunctionId(id as u32),
                arguments,
                effect,
            },
            carriers,
        );
        let mut results = results.ok_or_else(|| {
            let site = self.code.b.site;
            let endless = || {
                format!(
                    "the recursion of `{}` never ends",
                    quoted(&self.tree.routine(routine).name)
                )
            };
            let failure = failure.map_or_else(
                || Failure {
                    message: endless(),
                    site,
                },
                |failure| match failure.site {
                    Site::CALLER => Failure { site, ..failure },
                    _ => failure,
                },
            );
            let reached = self.code.b.bool(true);
            self.code.rule_out(reached, Some(failure.clone()));
            Stop::Dead(Some(failure))
        })?;
        for (result, source) in results
            .iter_mut()
            .zip(self.specialisations.all[id].shapes_from.clone())
        {
            if let Some(position) = source {
                let shape = self.code.shape(&callable.values[position].value);
                *result = self.code.known_as(result.clone(), &shape)?;
            }
        }
        if self.gives_witness(routine) {
            self.keep_alive(&results.remove(0));
        }
        Ok(results)
    }

    /// Gives the specialisation, and the extents that its forms share.
    fn specialisation(
        &mut self,
        routine: RoutineId,
        arguments: &[Val],
    ) -> Outcome<(usize, Vec<Value>)> {
        let is_lenient =
            self.code.leniency == Leniency::Calls && !self.calls.summary(routine).has_effects;
        let leniency = if is_lenient {
            Leniency::Calls
        } else {
            Leniency::Strict
        };
        let purpose = Purpose::Call(self.derivative_order);
        let all = self.specialisations.of(routine, leniency, purpose).count();
        let open = self
            .specialisations
            .of(routine, leniency, purpose)
            .filter(|(_, other)| other.function.is_none());
        let open = open
            .map(|(_, other)| {
                other
                    .key
                    .forms
                    .iter()
                    .map(Form::rank)
                    .sum::<Option<usize>>()
            })
            .collect_vec();
        // A recursion that raises the rank seldom stops at one that is known here.
        let axes = arguments.iter().map(Val::rank).sum::<Option<usize>>();
        let is_rising =
            !open.is_empty() && open.iter().all(|&outer| outer.is_some() && outer < axes);
        for detail in [Detail::Shapes, Detail::Ranks, Detail::Declared] {
            let (forms, shared) = self.argument_forms(routine, arguments, detail);
            let existing = self
                .specialisations
                .of(routine, leniency, purpose)
                .find(|(_, other)| other.key.forms == forms)
                .map(|(id, _)| id);
            if let Some(id) = existing {
                return Ok((id, shared));
            }
            if detail == Detail::Declared || !is_rising && detail.allows(open.len(), all) {
                return Ok((
                    self.specialise(
                        Key {
                            routine,
                            forms,
                            leniency,
                            purpose,
                        },
                        shared.len(),
                    )?,
                    shared,
                ));
            }
        }
        unreachable!("the declared types always allow a specialisation")
    }

    fn argument_forms(
        &mut self,
        routine: RoutineId,
        arguments: &[Val],
        detail: Detail,
    ) -> (Vec<Form>, Vec<Value>) {
        let mut shared = Vec::new();
        let mut forms = Vec::new();
        let callee = self.tree.routine(routine);
        let parameters = callee
            .parameters
            .iter()
            .map(|slot| &callee.variables[slot.index()].declared);
        let constants = self
            .passed_constants(routine)
            .into_iter()
            .map(|id| &self.definitions.constant(id).plain.shape);
        for (argument, declared) in arguments
            .iter()
            .zip(parameters.chain(constants).collect_vec())
        {
            if detail == Detail::Declared {
                forms.push(self.code.form_of(&Plain {
                    elem: argument.elem(),
                    shape: declared.clone(),
                }));
                continue;
            }
            let depth = (detail == Detail::Shapes).then_some(usize::MAX);
            let mut form = self.code.describe(argument, &mut shared, depth);
            let is_exact = matches!(declared, Shape::Exact(_)) && !matches!(form, Form::Record(..));
            form.for_each_array(&mut |elem, extents, is_stored| {
                *is_stored = false;
                let fixed = extents.iter().map(|extent| {
                    if let Extent::Fixed(extent) = extent {
                        Some(*extent)
                    } else {
                        None
                    }
                });
                let is_small = fixed
                    .collect::<Option<Vec<_>>>()
                    .is_some_and(|shape| count(&shape) <= LARGEST_KEPT_SHAPE);
                let is_kept = is_exact
                    || is_small
                        && (detail == Detail::Shapes || elem == Elem::INT && extents.len() == 1);
                for extent in extents.iter_mut().filter(|_| !is_kept) {
                    if let Extent::Fixed(fixed) = *extent {
                        *extent = match detail {
                            Detail::Shapes if fixed <= LARGEST_KEPT_EXTENT => continue,
                            Detail::Shapes => {
                                Extent::Shared(share(&mut shared, self.code.b.index(fixed)))
                            }
                            Detail::Ranks | Detail::Declared => Extent::Free,
                        };
                    }
                }
            });
            forms.push(form);
        }
        (forms, shared)
    }

    fn specialise(&mut self, key: Key, shared: usize) -> Outcome<usize> {
        let id = self.specialisations.begin(key.clone());
        let built = loop {
            match self.in_function(key.routine, self.code.reach, key.leniency, |this| {
                this.attempt(id, &key, shared)
            }) {
                Ok(Some(built)) => break built,
                Ok(None) => self.specialisations.forget_from(id + 1),
                Err(stop) => {
                    self.specialisations.forget_from(id);
                    return Err(stop);
                }
            }
        };
        let noinline = matches!(self.tree.routine(key.routine).source, Source::Function(..))
            && matches!(
                self.function_of(key.routine).syntax.kind,
                FunctionKind::Defined {
                    inlining: Inlining::NoInline,
                    ..
                }
            );
        let built = ir::Function {
            noinline: noinline || self.calls.keeps_calls && !built.library,
            ..built
        };
        self.specialisations.all[id].function = Some(built);
        if let Some(rules) = self
            .tree
            .routine(key.routine)
            .rules
            .filter(|_| self.derivative_order > 0)
        {
            self.add_rules(id, &key, shared, rules)?;
        }
        Ok(id)
    }

    /// Builds the body and gives its results, or `None` if a recursive call assumed too much of those.
    fn attempt(&mut self, id: usize, key: &Key, shared: usize) -> Outcome<Option<Vec<Value>>> {
        let shared = (0..shared)
            .map(|_| self.code.b.param(Type::Extent))
            .collect_vec();
        let mut parameters = shared.clone();
        let mut supply = |b: &mut Builder, ty| {
            parameters.push(b.param(ty));
            parameters[parameters.len() - 1]
        };
        let mut arguments = key
            .forms
            .iter()
            .map(|form| self.code.rebuild(form, &shared, &mut supply))
            .collect_vec();
        let shapes = arguments
            .iter()
            .map(|argument| self.code.shape(argument))
            .collect_vec();
        let mut integers = integers(&self.code.b, &parameters);
        self.specialisations.all[id].is_called = false;
        let constants = arguments.split_off(self.tree.routine(key.routine).parameters.len());
        self.unit.constants = self
            .passed_constants(key.routine)
            .into_iter()
            .zip(constants)
            .collect();
        let outcome = survive(if self.gives_witness(key.routine) {
            let start = self.code.b.bool(true);
            self.witnessed(start, |this| this.expand(key.routine, arguments))
                .map(|(_, witness)| vec![witness])
        } else {
            self.expand(key.routine, arguments)
        })?;
        let assumed = self.specialisations.all[id].results.clone();
        let mut forms = assumed.clone();
        if let Ok(values) = &outcome {
            let forms = forms.get_or_insert_with(|| {
                values
                    .iter()
                    .map(|value| self.code.describe(value, &mut integers, None))
                    .collect()
            });
            for (form, value) in forms.iter_mut().zip(values) {
                self.code.widen(form, value, &integers);
                form.for_each_array(&mut |_, _, is_stored| *is_stored = false);
            }
        }
        let specialisation = &mut self.specialisations.all[id];
        specialisation.results.clone_from(&forms);
        if specialisation.is_called && forms != assumed {
            self.specialisations
                .known_results
                .extend(forms.map(|forms| (key.clone(), forms)));
            return Ok(None);
        }
        specialisation.failure = outcome.as_ref().err().cloned().flatten();
        let (values, mut results) = (outcome.unwrap_or_default(), Vec::new());
        let source = |value: &Val| {
            let own = self.code.shape(value);
            shapes
                .iter()
                .position(|shape| own.known().is_none() && shape.is(&own))
        };
        self.specialisations.all[id].shapes_from = values.iter().map(source).collect();
        for (at, form) in forms.iter().flatten().enumerate() {
            self.code
                .flatten(form, values.get(at), &integers, false, &mut results);
        }
        Ok(Some(results))
    }
}

fn share(shared: &mut Vec<Value>, extent: Value) -> usize {
    shared
        .iter()
        .position(|&known| known == extent)
        .unwrap_or_else(|| {
            shared.push(extent);
            shared.len() - 1
        })
}
