//! Structs, typedefs and classes. An array of structs is held as one array for each field, so none of this moves data.

use std::ops::Range;

use itertools::Itertools;
use saccade_check::declare::{Elem, Plain, STRING, Shape, TypeKind};
use saccade_ir::BinaryOp;

use super::Code;
use super::checks::{Outcome, Shown};
use super::shape::Cell;
use super::value::{Array, Val};
use super::vector::Vector;

impl<'e> Code<'e> {
    fn fields(&self, elem: Elem) -> &'e [(&'e str, Plain)] {
        self.definitions
            .fields(elem)
            .expect("the checker allows only structs here")
    }

    /// Which parts of an array of structs hold a field, and the field's own type.
    fn field_parts(&self, elem: Elem, field: usize) -> (Range<usize>, Elem, &'e [i32]) {
        let leaves = |(_, plain): &(&str, Plain)| self.definitions.leaves(plain.elem).len();
        let fields = self.fields(elem);
        let Plain {
            elem,
            shape: Shape::Exact(extents),
        } = &fields[field].1
        else {
            panic!("a struct with arrays has fields of exact shapes")
        };
        let start = fields[..field].iter().map(leaves).sum();
        (start..start + leaves(&fields[field]), *elem, extents)
    }

    pub fn field(&mut self, record: Val, field: usize) -> Outcome<Val> {
        if let Val::Record(_, mut fields) = record {
            return Ok(fields.swap_remove(field));
        }
        let (parts, elem, axes) = self.field_parts(record.elem(), field);
        self.with_axes(&record, elem, parts, axes)
    }

    /// Some parts of a value, as an array of `elem` that has their first trailing axes as its own.
    fn with_axes(
        &mut self,
        value: &Val,
        elem: Elem,
        parts: Range<usize>,
        axes: &[i32],
    ) -> Outcome<Val> {
        let (stored, axes, shape) = (value.stored(), self.indices(axes), self.shape(value));
        let array = Array {
            elem,
            extents: [&stored.extents[..], &axes].concat(),
            parts: stored.parts[parts].to_vec(),
        };
        let shape = self.concat(&shape, &Vector::Known(axes));
        self.shaped(&array, &shape)
    }

    fn fit_field(&mut self, elem: Elem, field: usize, value: Val) -> Outcome<Val> {
        let (definitions, (name, plain)) = (self.definitions, &self.fields(elem)[field]);
        self.coerce(value, &plain.shape, || {
            let ty = definitions.type_name(plain.elem);
            format!(
                "the field `{name}` is `{ty}{}`, but this value has the shape {{}}",
                plain.shape
            )
        })
    }

    pub fn set_field(&mut self, record: Val, field: usize, value: Val) -> Outcome<Val> {
        if let Val::Record(elem, mut fields) = record {
            fields[field] = self.fit_field(elem, field, value)?;
            return Ok(Val::Record(elem, fields));
        }
        let (parts, elem, axes) = self.field_parts(record.elem(), field);
        let (mut stored, axes, shape) = (
            record.stored().clone(),
            self.indices(axes),
            self.shape(&record),
        );
        let storage = [&stored.extents[..], &axes].concat();
        let cell = Cell {
            elem,
            shape: self.concat(&shape, &Vector::Known(axes)),
            storage,
        };
        let name = self.fields(record.elem())[field].0;
        let new = self.conform(
            &value,
            &cell,
            &format!("a value of shape {{}} cannot replace `{name}`, of shape {{}}"),
        )?;
        stored.parts.splice(parts, new.parts);
        self.shaped(&stored, &shape)
    }

    pub fn construct(&mut self, elem: Elem, given: Vec<Option<Val>>) -> Outcome<Val> {
        let field = |(field, value): (usize, Option<Val>)| match value {
            Some(value) => self.fit_field(elem, field, value),
            None => self.zero(&self.fields(elem)[field].1),
        };
        let fields: Vec<Val> = given.into_iter().enumerate().map(field).try_collect()?;
        if !self.definitions.can_be_element(elem) {
            return Ok(Val::Record(elem, fields));
        }
        let parts = fields
            .iter()
            .flat_map(|field| field.stored().parts.clone())
            .collect();
        Ok(Val::Array(Array {
            elem,
            extents: Vec::new(),
            parts,
        }))
    }

    fn zero(&mut self, plain: &Plain) -> Outcome<Val> {
        let inner = self.definitions.unfolded(plain.elem).0;
        if inner == STRING {
            return Ok(Val::scalar(plain.elem, self.b.text(b"")));
        }
        if !self.definitions.can_be_element(inner) {
            let zero = self.construct(inner, vec![None; self.fields(inner).len()])?;
            return self.cast(zero, plain.elem, &Shape::SCALAR);
        }
        let extents = self.indices(&match &plain.shape {
            Shape::Exact(extents) => extents.clone(),
            Shape::Rank(rank) => vec![0; *rank],
            Shape::NonScalar => vec![0],
            Shape::Any => Vec::new(),
        });
        Ok(Val::Array(self.zeros(plain.elem, extents)))
    }

    pub fn wrap(&mut self, value: Val, class: Elem) -> Outcome<Val> {
        let Some(TypeKind::Class(plain)) = self.definitions.type_kind_of(class) else {
            panic!("only a class has a representation")
        };
        let name = self.definitions.type_name(class);
        let value = self.coerce(value, &plain.shape, || {
            format!("a value of shape {{}} cannot represent `{name}`")
        })?;
        Ok(Val::Record(class, vec![value]))
    }

    pub fn cast(&mut self, value: Val, elem: Elem, plain: &Shape) -> Outcome<Val> {
        let name = self.definitions.type_name(elem);
        let message = || format!("cannot cast a value of shape {{}} to `{name}{plain}`");
        let value = match value {
            Val::Record(_, fields) => Val::Record(elem, fields),
            value => {
                let (inner, axes) = self.definitions.unfolded(value.elem());
                let unfolded =
                    self.with_axes(&value, inner, 0..value.stored().parts.len(), &axes)?;
                self.fold_axes(&unfolded, elem, &message())?
            }
        };
        self.coerce(value, plain, message)
    }

    /// A value whose last axes become those of the typedef `elem`.
    fn fold_axes(&mut self, value: &Val, elem: Elem, message: &str) -> Outcome<Val> {
        let (axes, shape) = (self.definitions.unfolded(elem).1, self.shape(value));
        let (axes, rank) = (self.indices(&axes), self.length(&shape));
        let wanted = Vector::Known(axes.clone());
        let count = self.length(&wanted);
        let enough = self.b.binary(BinaryOp::Le, count, rank);
        self.require(enough, message, &[Shown::Vector(&shape)])?;
        let outer = self.b.sub(rank, count);
        let (outer, inner) = self.split(&shape, outer);
        let same = self.equal(&inner, &wanted);
        self.require(same, message, &[Shown::Vector(&shape)])?;
        let extents = self.storage(&outer)?;
        let parts = self
            .rearrange(value.stored(), &[&extents[..], &axes].concat())
            .parts;
        self.shaped(
            &Array {
                elem,
                extents,
                parts,
            },
            &outer,
        )
    }
}
