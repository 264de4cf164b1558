//! Finds the arrays of short cells that a loop handles only a component at a time.

use rustc_hash::FxHashSet;
use saccade_ir::*;

/// The arrays to split, if the statement is a loop that pays for it.
pub fn arrays_of(root: &Statement, values: &Values) -> Option<FxHashSet<Value>> {
    let (Op::For { body, .. } | Op::While { body, .. }) = &root.op else {
        return None;
    };
    let has_cells = |extents: &&[Value]| match extents {
        [_, .., length] => matches!(values.as_integer(*length), Some(2..=cost::FEW)),
        _ => false,
    };
    let extents = body
        .params
        .iter()
        .map(|&param| values.extents(param))
        .find(has_cells)?;
    let mut arrays = body.defined();
    if extents.iter().any(|extent| arrays.contains(extent))
        || body.size() > cost::LARGE_BODY
        || body.effect() == Effect::Barrier
    {
        return None;
    }
    arrays.extend(&root.results);
    arrays.retain(|&value| values.extents(value) == extents);
    let mut survey = Survey {
        values,
        extents,
        arrays,
        component_indices: Vec::new(),
        picks_components: false,
        spans_the_arrays: false,
    };
    if let (Op::For { axis, .. }, true) = (&root.op, body.has_loop()) {
        survey.note_axis(*axis);
    }
    let carried = &body.params[body.params.len() - body.results.len()..];
    let fits = survey.agree(carried, &body.results)
        && body.statements.iter().all(|own| survey.admits(own));
    (fits && survey.picks_components && survey.spans_the_arrays).then_some(survey.arrays)
}

/// The components that a with-loop has an axis for.
pub fn components_of(with: &With, rank: usize, values: &Values) -> Option<std::ops::Range<i64>> {
    let axis = with.axes.get(rank - 1)?;
    Some(values.as_integer(axis.lower)?..values.as_integer(axis.upper)?)
}

struct Survey<'a> {
    values: &'a Values,
    extents: &'a [Value],
    arrays: FxHashSet<Value>,
    /// They become constants.
    component_indices: Vec<Value>,
    /// Otherwise the elements already fill the lanes in order.
    picks_components: bool,
    /// Some loop runs through all their rows, so it costs as much as the copies do.
    spans_the_arrays: bool,
}

impl Survey<'_> {
    fn has(&self, value: Value) -> bool {
        self.arrays.contains(&value)
    }

    fn agree(&self, these: &[Value], those: &[Value]) -> bool {
        these
            .iter()
            .zip(those)
            .all(|(&a, &b)| self.has(a) == self.has(b))
    }

    /// Whether the subscripts name one component, or a whole cell. A cell that data choose is better kept in one cache line.
    fn is_plain(&mut self, subscripts: &[Value]) -> bool {
        let values = self.values;
        let is_loaded = |atom| matches!(values.definition(atom), Some(Expr::Convert(..)));
        let names_a_component = match subscripts.get(self.extents.len() - 1) {
            Some(last) if self.component_indices.contains(last) => true,
            Some(&last) => {
                self.picks_components = true;
                values.as_integer(last).is_some_and(|at| {
                    Some(at) < values.as_integer(self.extents[subscripts.len() - 1]) && at >= 0
                })
            }
            None => subscripts.len() == self.extents.len() - 1,
        };
        names_a_component && !values.affine(subscripts[0]).atoms().any(is_loaded)
    }

    fn note_axis(&mut self, axis: Axis) {
        let beyond = self.values.affine(axis.upper) - self.values.affine(self.extents[0]);
        self.spans_the_arrays |= beyond.as_constant().is_some() && self.values.may_reach(axis, 32);
    }

    fn admits(&mut self, statement: &Statement) -> bool {
        let results = &statement.results;
        let fits = match &statement.op {
            Op::Pure(Expr::Sel(array, at) | Expr::Slice(array, at)) if self.has(*array) => {
                self.is_plain(at)
            }
            Op::Pure(Expr::Update(array, at, _)) if self.has(*array) => {
                self.has(results[0]) && self.is_plain(at)
            }
            Op::Pure(Expr::Unset | Expr::Undefined) => true,
            Op::If {
                then, otherwise, ..
            } => self.agree(results, &then.results) && self.agree(results, &otherwise.results),
            Op::For { inits, body, .. } | Op::While { inits, body } => {
                if let Op::For { axis, .. } = statement.op {
                    self.note_axis(axis);
                }
                let carried = statement.op.carried();
                [&inits[..], carried, &body.results]
                    .iter()
                    .all(|own| self.agree(results, own))
            }
            Op::With(with) if results.iter().any(|&result| self.has(result)) => {
                self.admits_maker(results, with)
            }
            op => {
                let mut is_apart = !results
                    .iter()
                    .chain(op.regions().flat_map(|region| &region.results))
                    .any(|&value| self.has(value));
                op.for_each_operand(|operand| is_apart &= !self.has(operand));
                is_apart
            }
        };
        fits && statement
            .op
            .regions()
            .flat_map(|region| &region.statements)
            .all(|inner| self.admits(inner))
    }

    fn admits_maker(&mut self, results: &[Value], with: &With) -> bool {
        let rank = self.extents.len();
        self.note_axis(with.axes[0]);
        let is_split = |(output, &result): (&Output, &Value)| {
            self.has(result) && output.operand().is_none_or(|base| self.has(base))
        };
        let are_split = with.outputs.iter().zip(results).all(is_split);
        let count = self
            .values
            .as_integer(self.extents[rank - 1])
            .expect("cells have a constant length");
        let has_fitting_axes = match components_of(with, rank, self.values) {
            Some(components) => {
                !components.is_empty()
                    && components.start >= 0
                    && components.end <= count
                    && with.body.effect() == Effect::None
            }
            None => with.axes.len() == rank - 1,
        };
        self.component_indices
            .extend(with.body.params.get(rank - 1));
        are_split && has_fitting_axes
    }
}
