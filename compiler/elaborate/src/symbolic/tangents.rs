//! Tangents and adjoints as values of SaC. Each has the type and shape of its value, and only its reals count.

use saccade_check::declare::Elem;
use saccade_ir::{Builder, Type, Value};

use super::Code;
use super::checks::{Outcome, Shown};
use super::form::{Form, Supply};
use super::value::{Array, Val};

pub fn is_real(b: &Builder, value: Value) -> bool {
    b.ty(value).element().is_some_and(|scalar| scalar.is_real())
}

impl Code<'_> {
    /// The reals that carry a direction at `value`, which has this form. The message shows both shapes.
    pub fn flatten_direction(
        &mut self,
        direction: Val,
        value: &Val,
        form: &Form,
        shared: &[Value],
        message: &str,
    ) -> Outcome<Vec<Value>> {
        let direction = self.shape_like(direction, value, Some(message))?;
        let mut carriers = Vec::new();
        self.flatten(form, Some(&direction), shared, false, &mut carriers);
        carriers.retain(|&carrier| is_real(&self.b, carrier));
        Ok(carriers)
    }

    /// The value of this form that `carriers` carry, but with its reals from `supply`.
    pub fn with_other_reals(
        &mut self,
        form: &Form,
        shared: &[Value],
        carriers: &[Value],
        supply: Supply,
    ) -> Val {
        let mut carriers = carriers.iter().copied();
        self.rebuild(form, shared, &mut |b, ty: Type| {
            let carrier = carriers.next().expect("the carriers have this form");
            if is_real(b, carrier) {
                supply(b, ty)
            } else {
                carrier
            }
        })
    }

    /// Makes a derivative of `value` from something that has the right reals.
    pub fn as_derivative(&mut self, reals: Val, value: &Val) -> Outcome<Val> {
        let shaped = self.shape_like(reals, value, None)?;
        Ok(self.keep_only_reals(shaped))
    }

    /// The shapes are checked if there is a message.
    fn shape_like(&mut self, direction: Val, value: &Val, message: Option<&str>) -> Outcome<Val> {
        if !self.definitions.has_reals(value.elem()) {
            return Ok(value.clone());
        }
        if let (Val::Record(elem, directions), Val::Record(_, fields)) = (&direction, value) {
            let pairs = directions.iter().zip(fields);
            let fields =
                pairs.map(|(direction, field)| self.shape_like(direction.clone(), field, message));
            return Ok(Val::Record(*elem, fields.collect::<Outcome<_>>()?));
        }
        let wanted = self.shape(value);
        if let Some(message) = message {
            let found = self.shape(&direction);
            let same = self.equal(&found, &wanted);
            self.require(
                same,
                message,
                &[Shown::Vector(&found), Shown::Vector(&wanted)],
            )?;
        }
        self.known_as(direction, &wanted)
    }

    fn keep_only_reals(&mut self, value: Val) -> Val {
        match value {
            Val::Array(array) => Val::Array(self.zero_other_parts(array)),
            Val::Unranked { shape, flat } => Val::Unranked {
                shape,
                flat: self.zero_other_parts(flat),
            },
            Val::Record(elem, fields) => Val::Record(
                elem,
                fields
                    .into_iter()
                    .map(|field| self.keep_only_reals(field))
                    .collect(),
            ),
        }
    }

    /// A string has no zero, and stays.
    fn zero_other_parts(&mut self, mut array: Array) -> Array {
        for (part, leaf) in self.definitions.leaves(array.elem).iter().enumerate() {
            if matches!(leaf.elem, Elem::Base(_)) && !self.definitions.has_reals(leaf.elem) {
                let extents = self.leaf_extents(&array.extents, leaf);
                array.parts[part] = self.zeros(leaf.elem, extents).parts.remove(0);
            }
        }
        array
    }
}
