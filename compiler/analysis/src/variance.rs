//! Which of some loop indices each value of a loop's body depends on, and how selections move with them.

use rustc_hash::{FxHashMap, FxHashSet};

use saccade_ir::*;

const DEEPEST_SUBSCRIPT: u32 = 8;
const SHORTEST_PERIOD: i64 = 16;

/// For each value, a set of the chosen indices: bit `k` stands for the `k`th. Those past 63 share the last bit.
pub struct Variance<'a> {
    values: &'a Values,
    indices: Vec<Value>,
    masks: FxHashMap<Value, u64>,
    /// Those of the loops within.
    inner_indices: FxHashSet<Value>,
}

/// How the element that a selection reads moves when one index grows by one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stride {
    Invariant,
    /// To a neighbour in memory, but for a few indices.
    Contiguous,
    /// By a constant so small that whole vectors can be loaded and shuffled.
    Short,
    Scattered,
}

impl<'a> Variance<'a> {
    /// `indices` are parameters of `body`, or of loops within it.
    pub fn of(body: &Region, indices: &[Value], values: &'a Values) -> Self {
        Self::of_statements(&body.statements, indices, values)
    }

    /// Values that none of the statements defines depend on no index, unless they are one.
    pub fn of_statements<'s>(
        statements: impl IntoIterator<Item = &'s Statement>,
        indices: &[Value],
        values: &'a Values,
    ) -> Self {
        let masks = indices
            .iter()
            .enumerate()
            .map(|(at, &index)| (index, Self::bit(at)))
            .collect();
        let mut variance = Self {
            values,
            indices: indices.to_vec(),
            masks,
            inner_indices: FxHashSet::default(),
        };
        statements
            .into_iter()
            .for_each(|outer| outer.walk(&mut |statement| variance.visit(statement)));
        variance
    }

    pub fn bit(position: usize) -> u64 {
        1 << position.min(63)
    }

    pub fn mask(&self, value: Value) -> u64 {
        self.masks.get(&value).copied().unwrap_or(0)
    }

    /// The same for a subscript, without what the bounds of its indices depend on.
    pub fn own_mask(&self, subscript: Value) -> u64 {
        let of_atom = |atom: Value| match self.indices.iter().position(|&index| index == atom) {
            Some(position) => Self::bit(position),
            None if self.inner_indices.contains(&atom) => 0,
            None => self.mask(atom),
        };
        self.values
            .affine(subscript)
            .atoms()
            .fold(0, |mask, atom| mask | of_atom(atom))
    }

    /// What anything in the statement depends on, its own loops' indices apart.
    pub fn mask_of_uses(&self, statement: &Statement) -> u64 {
        let mut own = 0;
        statement.walk(&mut |inner| {
            let params = inner.op.regions().flat_map(|region| &region.params);
            own |= params
                .filter_map(|param| self.indices.iter().position(|index| index == param))
                .fold(0, |own, at| own | Self::bit(at));
        });
        let mut mask = 0;
        statement.for_each_use(&mut |value| mask |= self.mask(value));
        mask & !own
    }

    fn visit(&mut self, statement: &Statement) {
        let mask = self.mask_of_uses(statement);
        let axes = match &statement.op {
            Op::With(with) => &with.axes[..],
            Op::For { axis, .. } => std::slice::from_ref(axis),
            _ => &[],
        };
        for (number, region) in statement.op.regions().enumerate() {
            for (at, &param) in region.params.iter().enumerate() {
                let axis = axes.get(at).filter(|_| number == 0);
                self.inner_indices.extend(axis.map(|_| param));
                let mask = axis.map_or(mask, |axis| self.mask(axis.lower) | self.mask(axis.upper));
                *self.masks.entry(param).or_default() |= mask;
            }
        }
        for &result in &statement.results {
            *self.masks.entry(result).or_default() |= mask;
        }
    }

    pub fn stride(&self, array: Value, subscripts: &[Value], position: usize) -> Stride {
        if self.mask(array) & Self::bit(position) != 0 {
            Stride::Scattered
        } else {
            self.stride_in(array, subscripts, position)
        }
    }

    /// The same if the array stays where it is.
    pub fn stride_in(&self, array: Value, subscripts: &[Value], position: usize) -> Stride {
        let stride = self.stride_of(subscripts, position);
        // The stride of sub-arrays counts in sub-arrays.
        if subscripts.len() < self.values.extents(array).len() {
            return stride;
        }
        let slope = |at: Value| self.slope(at, position, DEEPEST_SUBSCRIPT);
        match self.values.element_distance(array, subscripts, slope) {
            Some(1 | -1) if stride == Stride::Scattered => Stride::Contiguous,
            Some(2..=LONGEST_SHUFFLED_STRIDE) => Stride::Short,
            _ => stride,
        }
    }

    /// The same whatever the array's extents.
    pub fn stride_of(&self, subscripts: &[Value], position: usize) -> Stride {
        let moves = |value: &Value| self.own_mask(*value) & Self::bit(position) != 0;
        let (last, leading) = subscripts.split_last().expect("a selection has an index");
        if leading.iter().any(moves) {
            Stride::Scattered
        } else if !moves(last) {
            Stride::Invariant
        } else if self.has_unit_step(*last, position, DEEPEST_SUBSCRIPT) {
            Stride::Contiguous
        } else {
            Stride::Scattered
        }
    }

    /// By how much a subscript grows with an index, but where a long period starts anew.
    fn slope(&self, subscript: Value, position: usize, depth: u32) -> Option<i64> {
        let moves = |value: Value| self.own_mask(value) & Self::bit(position) != 0;
        let mut slope = 0i64;
        for (atom, factor) in self
            .values
            .affine(subscript)
            .terms
            .into_iter()
            .filter(|term| moves(term.0))
        {
            let own = match self.values.definition(atom) {
                _ if atom == self.indices[position] => 1,
                Some(&Expr::Binary(BinaryOp::Mod | BinaryOp::Rem, a, period))
                    if depth > 0
                        && !moves(period)
                        && self
                            .values
                            .as_integer(period)
                            .is_none_or(|period| period >= 4 * SHORTEST_PERIOD) =>
                {
                    self.slope(a, position, depth - 1)?
                }
                _ => return None,
            };
            slope = slope.checked_add(own.checked_mul(factor)?)?;
        }
        Some(slope)
    }

    fn has_unit_step(&self, subscript: Value, position: usize, depth: u32) -> bool {
        let moves = |value: Value| self.own_mask(value) & Self::bit(position) != 0;
        let form = self.values.affine(subscript);
        let moving: Vec<_> = form.terms.iter().filter(|term| moves(term.0)).collect();
        let [&(atom, 1 | -1)] = moving[..] else {
            return false;
        };
        let follows =
            |operand: Value| depth > 0 && self.has_unit_step(operand, position, depth - 1);
        match self.values.definition(atom) {
            None => atom == self.indices[position],
            Some(&Expr::Unary(UnaryOp::Wrap, a)) => follows(a),
            Some(&Expr::Binary(BinaryOp::Mod | BinaryOp::Rem, a, period)) => {
                follows(a)
                    && !moves(period)
                    && self
                        .values
                        .as_integer(period)
                        .is_none_or(|period| period >= SHORTEST_PERIOD)
            }
            Some(&(Expr::Binary(BinaryOp::Min | BinaryOp::Max, a, b) | Expr::Select(_, a, b))) => {
                [a, b]
                    .into_iter()
                    .all(|operand| !moves(operand) || follows(operand))
            }
            Some(_) => false,
        }
    }
}
