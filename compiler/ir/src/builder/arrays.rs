//! Operations on arrays.

use super::{Builder, Mobility};
use crate::*;

/// An update of a longer constant stays an update, so that its cost does not grow with the array.
const LONGEST_UNPACKED: usize = 64;

impl Builder {
    /// An array of these scalars, or the scalar itself if `shape` is empty. Literals alone give a constant.
    pub fn pack(&mut self, element: Scalar, shape: &[i64], elements: Vec<Value>) -> Value {
        debug_assert_eq!(shape.iter().product::<i64>(), elements.len() as i64);
        let extents = shape.iter().map(|&extent| self.index(extent)).collect();
        self.pack_as(Type::of_shape(element, extents), elements)
    }

    pub(super) fn pack_as(&mut self, ty: Type, elements: Vec<Value>) -> Value {
        if !ty.is_counted() {
            return elements[0];
        }
        let literals: Option<Vec<_>> = elements
            .iter()
            .map(|&element| self.as_literal(element))
            .collect();
        match literals {
            Some(literals) => self.share(Expr::Constant(literals.into()), ty, Mobility::Fixed),
            None => self.share(Expr::Pack(elements), ty, Mobility::OutOfLoops),
        }
    }

    /// A constant array of rank one or more.
    pub fn constant(&mut self, element: Scalar, shape: &[i64], elements: Vec<Literal>) -> Value {
        let extents = shape.iter().map(|&extent| self.index(extent)).collect();
        self.share(
            Expr::Constant(elements.into()),
            Type::Array(element, extents),
            Mobility::Fixed,
        )
    }

    /// All the elements of a scalar, or of an array of static shape, in row-major order.
    pub fn unpack(&mut self, array: Value) -> Vec<Value> {
        let shape = self
            .static_shape(array)
            .expect("only an array of static shape is unpacked");
        if shape.is_empty() {
            return vec![array];
        }
        let mut elements = Vec::with_capacity(shape.len());
        for position in 0..shape.iter().product() {
            let (mut rest, mut index) = (position, Vec::new());
            for &extent in shape.iter().rev() {
                index.insert(0, self.index(rest % extent));
                rest /= extent;
            }
            elements.push(self.sel(array, &index));
        }
        elements
    }

    /// The element or sub-array at `index`, which must be in range.
    pub fn sel(&mut self, array: Value, index: &[Value]) -> Value {
        if index.is_empty() {
            return array;
        }
        let index: Vec<_> = index
            .iter()
            .map(|&index| self.from_affine(self.affine(index)))
            .collect();
        if let Some((flat, index)) =
            (1..index.len()).find_map(|axis| self.rejoin(array, &index, axis))
        {
            return self.sel(flat, &index);
        }
        if let Some((source, index)) = self.without_single_axes(array, &index) {
            return self.sel(source, &index);
        }
        let ty = self
            .ty(array)
            .view(self.extents(array)[index.len()..].to_vec());
        match (self.definition(array), self.static_part(array, &index)) {
            (Some(Expr::Pack(elements)), Some(part)) => self.pack_as(ty, elements[part].to_vec()),
            (Some(Expr::Constant(elements)), Some(part)) if ty.is_counted() => {
                self.share(Expr::Constant(elements[part].into()), ty, Mobility::Fixed)
            }
            (Some(Expr::Constant(elements)), Some(part)) => self.literal(elements[part.start]),
            (Some(Expr::Constant(elements)), None) if !ty.is_counted() && is_uniform(elements) => {
                self.literal(elements[0])
            }
            (Some(Expr::Pack(elements)), None) if elements.len() == 1 && !ty.is_counted() => {
                elements[0]
            }
            (Some(Expr::Unset), _) if !ty.is_counted() => self.undefined(ty),
            (Some(Expr::Update(_, written, new)), _) if *written == index => *new,
            _ if ty.is_counted() => self.share(Expr::Slice(array, index), ty, Mobility::Fixed),
            _ => self.share(Expr::Sel(array, index), ty, Mobility::OutOfEnteredLoops),
        }
    }

    /// An element of a vector that is viewed as a row or a column is an element of the vector.
    fn without_single_axes(&self, array: Value, index: &[Value]) -> Option<(Value, Vec<Value>)> {
        let &Expr::Reshape(source) = self.definition(array)? else {
            return None;
        };
        let (own, extents) = (self.extents(array), self.extents(source));
        let axes = own.iter().zip(index);
        let (kept, subscripts): (Vec<Value>, Vec<Value>) = axes
            .filter(|axis| self.as_integer(*axis.0) != Some(1))
            .unzip();
        (index.len() == own.len() && kept == extents && !kept.is_empty())
            .then_some((source, subscripts))
    }

    /// `a[x / n, x % n]`, for rows of length `n`, is `flat[x]`.
    fn rejoin(
        &mut self,
        array: Value,
        index: &[Value],
        axis: usize,
    ) -> Option<(Value, Vec<Value>)> {
        let (row, column) = (index[axis - 1], index[axis]);
        let (&Expr::Binary(BinaryOp::Div, x, n), &Expr::Binary(BinaryOp::Mod, y, m)) =
            (self.definition(row)?, self.definition(column)?)
        else {
            return None;
        };
        let mut extents = self.extents(array).to_vec();
        if (x, n) != (y, m) || !self.proves_equal(n, extents[axis]) || !self.proves(&self.affine(x))
        {
            return None;
        }
        let length = extents.remove(axis);
        extents[axis - 1] = self.mul(extents[axis - 1], length);
        let ty = self.ty(array).view(extents);
        let source = if let Some(&Expr::Reshape(source)) = self.definition(array) {
            source
        } else {
            array
        };
        Some((
            self.share(Expr::Reshape(source), ty, Mobility::Anywhere),
            [&index[..axis - 1], &[x], &index[axis + 1..]].concat(),
        ))
    }

    /// Where the part at `index` lies among the elements, if all is static and in range.
    fn static_part(&self, array: Value, index: &[Value]) -> Option<std::ops::Range<usize>> {
        let shape = self.static_shape(array)?;
        let mut offset = 0i64;
        for (&index, &extent) in index.iter().zip(&shape) {
            let index = self
                .as_integer(index)
                .filter(|index| (0..extent).contains(index))?;
            offset = offset.checked_mul(extent)?.checked_add(index)?;
        }
        let length = shape[index.len()..]
            .iter()
            .try_fold(1i64, |length, &extent| length.checked_mul(extent))?;
        let start = usize::try_from(offset.checked_mul(length)?).ok()?;
        Some(start..start + usize::try_from(length).ok()?)
    }

    pub fn transposed(&mut self, matrix: Value) -> Value {
        let extents: Vec<Value> = self.extents(matrix).iter().rev().copied().collect();
        self.tabulate(&extents, |builder, at| builder.sel(matrix, &[at[1], at[0]]))
    }

    /// The same elements in a shape of rank one or more that holds as many.
    pub fn reshape(&mut self, array: Value, extents: &[Value]) -> Value {
        let own = self.extents(array);
        if own.len() == extents.len() && own.iter().zip(extents).all(|(&a, &b)| a == b) {
            return array;
        }
        let ty = self.ty(array).view(extents.to_vec());
        let count = extents.iter().try_fold(1i64, |count, &extent| {
            count.checked_mul(self.as_integer(extent)?)
        });
        let holds = |length: usize| {
            count == Some(length as i64) && extents.iter().all(|&e| self.as_integer(e) >= Some(0))
        };
        match self.definition(array) {
            _ if own.is_empty() && holds(1) => self.pack_as(ty, vec![array]),
            _ if own.is_empty() => {
                let vector = self.pack(self.element(array), &[1], vec![array]);
                self.reshape(vector, extents)
            }
            Some(Expr::Pack(elements)) if holds(elements.len()) => {
                self.pack_as(ty, elements.clone())
            }
            Some(Expr::Constant(elements)) if holds(elements.len()) => {
                self.share(Expr::Constant(elements.clone()), ty, Mobility::Fixed)
            }
            Some(&Expr::Reshape(source)) => self.reshape(source, extents),
            _ => self.share(Expr::Reshape(array), ty, Mobility::Fixed),
        }
    }

    /// The array with `new` at `index`, which must be in range; `new` must have the shape of what it replaces.
    pub fn update(&mut self, array: Value, index: &[Value], new: Value) -> Value {
        if index.is_empty() {
            return new;
        }
        let ty = self.ty(array).clone();
        let length = match self.definition(array) {
            Some(Expr::Pack(elements)) => elements.len(),
            Some(Expr::Constant(elements)) => elements.len(),
            _ => usize::MAX,
        };
        if length <= LONGEST_UNPACKED
            && let Some(part) = self.static_part(array, index)
            && self
                .static_shape(new)
                .is_some_and(|shape| shape.iter().product::<i64>() == part.len() as i64)
        {
            let mut elements = self.unpack(array);
            elements.splice(part, self.unpack(new));
            return self.pack_as(ty, elements);
        }
        let index = index
            .iter()
            .map(|&index| self.from_affine(self.affine(index)))
            .collect();
        self.define(Expr::Update(array, index, new), ty, self.depth())
    }
}

fn is_uniform(elements: &[Literal]) -> bool {
    (1..=LONGEST_UNPACKED).contains(&elements.len())
        && elements.iter().all(|element| *element == elements[0])
}
