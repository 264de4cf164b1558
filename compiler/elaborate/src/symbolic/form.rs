//! What is known about a value where paths meet: after a branch, at the head of a loop, or across a call.
//!
//! A form says how the value crosses as values of the IR. Forms only ever widen, from static extents, to extents that
//! are named outside, to the rank alone, to run-time rank; so a loop's or a recursion's forms are found by repetition.

use itertools::Itertools;
use saccade_check::declare::{Elem, Leaf, Plain, Shape, TypeKind};
use saccade_ir::{Builder, Scalar, Type, Value};

use super::Code;
use super::value::{Array, Part, SMALL, Val, count, leaf_type};
use super::vector::Vector;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Array {
        elem: Elem,
        extents: Vec<Extent>,
        /// It is updated at run-time indices, so it is better kept as an array even if it is small.
        is_stored: bool,
    },
    Unranked(Elem),
    Record(Elem, Vec<Form>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Fixed(i64),
    /// A position in a list of integers that are known on both sides.
    Shared(usize),
    /// It crosses with the value.
    Free,
}

/// Makes the next value of the IR that a form needs.
pub type Supply<'s> = &'s mut dyn FnMut(&mut Builder, Type) -> Value;

impl Form {
    fn vector(elem: Elem) -> Form {
        Form::Array {
            elem,
            extents: vec![Extent::Free],
            is_stored: false,
        }
    }

    pub fn rank(&self) -> Option<usize> {
        match self {
            Form::Array { extents, .. } => Some(extents.len()),
            Form::Unranked(_) => None,
            Form::Record(..) => Some(0),
        }
    }

    /// Takes over the extents that another form of the same values knows better.
    pub fn improve(&mut self, other: &Form) {
        match (self, other) {
            (
                Form::Array { extents, .. },
                Form::Array {
                    extents: others, ..
                },
            ) => {
                extents
                    .iter_mut()
                    .zip(others)
                    .filter(|(own, _)| **own == Extent::Free)
                    .for_each(|(own, other)| *own = *other);
            }
            (Form::Record(_, fields), Form::Record(_, others)) => {
                fields
                    .iter_mut()
                    .zip(others)
                    .for_each(|(field, other)| field.improve(other));
            }
            _ => {}
        }
    }

    /// Visits the element type, extents and storage of each array of known rank.
    pub fn for_each_array(&mut self, visit: &mut impl FnMut(Elem, &mut Vec<Extent>, &mut bool)) {
        match self {
            Form::Array {
                elem,
                extents,
                is_stored,
            } => visit(*elem, extents, is_stored),
            Form::Unranked(_) => {}
            Form::Record(_, fields) => fields
                .iter_mut()
                .for_each(|field| field.for_each_array(visit)),
        }
    }
}

/// The number of scalars that one leaf crosses as; `None` if it crosses as an array.
fn spread(extents: &[Extent], leaf: &Leaf, is_stored: bool) -> Option<i64> {
    let fixed = extents.iter().map(|extent| {
        if let Extent::Fixed(extent) = extent {
            Some(*extent)
        } else {
            None
        }
    });
    let shape: Vec<i64> = fixed
        .chain(leaf.trailing.iter().map(|&extent| Some(extent.into())))
        .collect::<Option<_>>()?;
    (shape.is_empty() || !is_stored && count(&shape) <= SMALL).then(|| count(&shape))
}

impl Code<'_> {
    fn shared_extent(&mut self, shared: &[Value], position: usize) -> Option<Value> {
        shared
            .get(position)
            .map(|&value| self.b.convert(value, Scalar::Index))
    }

    /// Whether a small array is held as an array of the IR, which only an update leaves it as.
    fn is_stored(&self, array: &Array) -> bool {
        let is_small = |whole| {
            self.b
                .static_shape(whole)
                .is_some_and(|shape| count(&shape) <= SMALL)
        };
        array
            .parts
            .iter()
            .any(|part| matches!(*part, Part::Whole(whole) if is_small(whole)))
    }

    /// The form of one value. An extent that is defined within `depth` regions is added to `shared`.
    pub fn describe(&mut self, value: &Val, shared: &mut Vec<Value>, depth: Option<usize>) -> Form {
        match value {
            Val::Array(array) => {
                let extents = array
                    .extents
                    .iter()
                    .map(|&extent| self.describe_extent(extent, shared, depth))
                    .collect();
                Form::Array {
                    elem: array.elem,
                    extents,
                    is_stored: self.is_stored(array),
                }
            }
            Val::Unranked { flat, .. } => Form::Unranked(flat.elem),
            Val::Record(elem, fields) => Form::Record(
                *elem,
                fields
                    .iter()
                    .map(|field| self.describe(field, shared, depth))
                    .collect(),
            ),
        }
    }

    fn describe_extent(
        &mut self,
        extent: Value,
        shared: &mut Vec<Value>,
        depth: Option<usize>,
    ) -> Extent {
        if let Some(extent) = self.b.as_integer(extent) {
            return Extent::Fixed(extent);
        }
        if let Some(position) = shared.iter().position(|&known| known == extent) {
            return Extent::Shared(position);
        }
        if depth.is_some_and(|depth| self.b.depth_of(extent) <= depth) {
            shared.push(extent);
            return Extent::Shared(shared.len() - 1);
        }
        (0..shared.len())
            .map(Extent::Shared)
            .find(|&known| self.is_extent(known, extent, shared))
            .unwrap_or(Extent::Free)
    }

    fn is_extent(&mut self, form: Extent, extent: Value, shared: &[Value]) -> bool {
        let known = match form {
            Extent::Fixed(fixed) => Some(self.b.index(fixed)),
            Extent::Shared(position) => self.shared_extent(shared, position),
            Extent::Free => return true,
        };
        known.is_some_and(|known| self.b.proves_equal(known, extent))
    }

    /// Widens a form until the value has it.
    pub fn widen(&mut self, form: &mut Form, value: &Val, shared: &[Value]) {
        match (&mut *form, value) {
            (
                Form::Array {
                    extents, is_stored, ..
                },
                Val::Array(array),
            ) if extents.len() == array.extents.len() => {
                *is_stored |= self.is_stored(array);
                for (form, &extent) in extents.iter_mut().zip(&array.extents) {
                    if !self.is_extent(*form, extent, shared) {
                        *form = Extent::Free;
                    }
                }
            }
            (Form::Record(_, forms), Val::Record(_, fields)) => {
                forms
                    .iter_mut()
                    .zip(fields)
                    .for_each(|(form, field)| self.widen(form, field, shared));
            }
            _ => *form = Form::Unranked(value.elem()),
        }
    }

    /// The form of all the values of a type.
    pub fn form_of(&self, plain: &Plain) -> Form {
        let (elem, inner) = (plain.elem, self.definitions.unfolded(plain.elem).0);
        let extents = match (self.definitions.type_kind_of(inner), &plain.shape) {
            (Some(TypeKind::Class(representation)), _) => {
                return Form::Record(elem, vec![self.form_of(representation)]);
            }
            (Some(TypeKind::Struct(fields)), _) if !self.definitions.can_be_element(elem) => {
                return Form::Record(
                    elem,
                    fields
                        .iter()
                        .map(|(_, field)| self.form_of(field))
                        .collect(),
                );
            }
            (_, Shape::Exact(extents)) => extents
                .iter()
                .map(|&extent| Extent::Fixed(extent.into()))
                .collect(),
            (_, Shape::Rank(rank)) => vec![Extent::Free; *rank],
            (_, Shape::NonScalar | Shape::Any) => return Form::Unranked(elem),
        };
        Form::Array {
            elem,
            extents,
            is_stored: false,
        }
    }

    /// Adds the values of the IR that carry a value of this form. With `retype`, arrays name the very same extents.
    pub fn flatten(
        &mut self,
        form: &Form,
        value: Option<&Val>,
        shared: &[Value],
        retype: bool,
        out: &mut Vec<Value>,
    ) {
        let Some(value) = value else {
            self.rebuild(form, shared, &mut |b, ty| {
                out.push(b.undefined(ty));
                out[out.len() - 1]
            });
            return;
        };
        match (form, value) {
            (
                Form::Array {
                    elem,
                    extents,
                    is_stored,
                },
                Val::Array(array),
            ) => {
                let named = extents
                    .iter()
                    .zip(&array.extents)
                    .map(|(&form, &own)| match form {
                        Extent::Fixed(extent) => self.b.index(extent),
                        Extent::Shared(position) => {
                            self.shared_extent(shared, position).unwrap_or(own)
                        }
                        Extent::Free => {
                            out.push(own);
                            own
                        }
                    });
                let named = named.collect_vec();
                for (part, leaf) in self.definitions.leaves(*elem).iter().enumerate() {
                    if spread(extents, leaf, *is_stored).is_some() {
                        out.extend(&*self.items(
                            &Array {
                                extents: named.clone(),
                                ..array.clone()
                            },
                            part,
                        ));
                    } else {
                        let (whole, extents) =
                            (self.whole(array, part), self.leaf_extents(&named, leaf));
                        out.push(if retype {
                            self.b.reshape(whole, &extents)
                        } else {
                            whole
                        });
                    }
                }
            }
            (Form::Unranked(elem), _) => {
                let shape = match value {
                    Val::Unranked { shape, .. } => shape.clone(),
                    _ => self.vector_array(&Vector::Known(value.stored().extents.clone())),
                };
                let flat = self.flatten_array(value.stored());
                self.flatten(
                    &Form::vector(Elem::INT),
                    Some(&Val::Array(shape)),
                    shared,
                    retype,
                    out,
                );
                self.flatten(
                    &Form::vector(*elem),
                    Some(&Val::Array(flat)),
                    shared,
                    retype,
                    out,
                );
            }
            (Form::Record(_, forms), Val::Record(_, fields)) => {
                forms
                    .iter()
                    .zip(fields)
                    .for_each(|(form, field)| self.flatten(form, Some(field), shared, retype, out));
            }
            _ => panic!("a form covers the values that cross in it"),
        }
    }

    /// The value of this form that is carried by what `supply` gives, in the order of [`Self::flatten`].
    pub fn rebuild(&mut self, form: &Form, shared: &[Value], supply: Supply) -> Val {
        match form {
            Form::Array {
                elem,
                extents: forms,
                is_stored,
            } => {
                let extent = |&form: &Extent| {
                    let extent = match form {
                        Extent::Fixed(extent) => return self.b.index(extent),
                        Extent::Shared(position) => self
                            .shared_extent(shared, position)
                            .expect("it has been shared"),
                        Extent::Free => supply(&mut self.b, Type::Extent),
                    };
                    self.assume_extent(extent);
                    extent
                };
                let extents = forms.iter().map(extent).collect_vec();
                let leaves = self.definitions.leaves(*elem);
                let part = |leaf: Leaf| match spread(forms, &leaf, *is_stored) {
                    Some(count) => Part::Items(
                        (0..count)
                            .map(|_| supply(&mut self.b, leaf_type(&leaf, Vec::new())))
                            .collect(),
                    ),
                    None => {
                        let ty = leaf_type(&leaf, self.leaf_extents(&extents, &leaf));
                        Part::Whole(supply(&mut self.b, ty))
                    }
                };
                let parts = leaves.iter().cloned().map(part).collect();
                Val::Array(Array {
                    elem: *elem,
                    extents,
                    parts,
                })
            }
            Form::Unranked(elem) => {
                let [shape, flat] = [Elem::INT, *elem].map(|elem| {
                    self.rebuild(&Form::vector(elem), shared, supply)
                        .stored()
                        .clone()
                });
                Val::Unranked { shape, flat }
            }
            Form::Record(elem, forms) => Val::Record(
                *elem,
                forms
                    .iter()
                    .map(|form| self.rebuild(form, shared, supply))
                    .collect(),
            ),
        }
    }
}
