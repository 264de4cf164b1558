//! Finds a fold in a nest whose operands each ignore some of the nest's loops.

use rustc_hash::FxHashSet;
use saccade_analysis::Variance;
use saccade_ir::*;

use crate::pass::{Pass, are_cheap};

/// A with-loop or a `for`.
#[derive(Clone, Copy)]
pub struct Level<'a> {
    pub axes: &'a [Axis],
    pub body: &'a Region,
}

pub struct Found<'a> {
    pub outer: Level<'a>,
    pub middle: Option<Level<'a>>,
    pub statement: &'a Statement,
    pub fold: &'a With,
    /// What comes before the fold, and needs nothing that the loops carry.
    pub code: Vec<&'a Statement>,
}

impl<'a> Level<'a> {
    fn of(statement: &'a Statement) -> Option<Self> {
        match &statement.op {
            Op::With(with) => Some(Self {
                axes: &with.axes,
                body: &with.body,
            }),
            Op::For { axis, body, .. } => Some(Self {
                axes: std::slice::from_ref(axis),
                body,
            }),
            _ => None,
        }
    }

    /// The body's first loop, and the cheap statements that precede it.
    fn first_loop(self, values: &Values) -> Option<(&'a [Statement], &'a Statement)> {
        let statements = &self.body.statements;
        let at = statements.iter().position(|own| own.op.is_loop())?;
        let before = &statements[..at];
        are_cheap(before, values).then_some((before, &statements[at]))
    }
}

impl<'a> Found<'a> {
    pub fn of(nest: &'a Statement, values: &Values) -> Option<Self> {
        let outer = Level::of(nest)?;
        let (before, first) = outer.first_loop(values)?;
        let level = Level::of(first)?;
        let (middle, between, statement) = match level.first_loop(values) {
            Some((between, statement)) => (Some(level), between, statement),
            None if outer.axes.len() > 1 => (None, &[][..], first),
            None => return None,
        };
        let Op::With(fold) = &statement.op else {
            return None;
        };
        let carried = [nest, first].into_iter().flat_map(|own| own.op.carried());
        let mut code = independent(
            before.iter().chain(between).chain([statement]),
            carried.copied().collect(),
        )?;
        code.pop().filter(|&last| std::ptr::eq(last, statement))?;
        let found = Self {
            outer,
            middle,
            statement,
            fold,
            code,
        };
        let is_short = values
            .static_volume(&fold.axes)
            .is_some_and(|length| length <= cost::LONGEST_UNROLLED);
        let fits = matches!(fold.outputs[..], [Output::Fold(..)])
            && !is_short
            && !fold.body.has_loop()
            && !fold.body.has_call()
            && found.are_fixed(&fold.axes)
            && nest.effect() == Effect::None;
        let sides = found.sides(&fold.body.statements, values);
        let is_contraction = sides.contains(&[true, false])
            && sides.contains(&[false, true])
            && !sides.contains(&[true, true]);
        (fits && is_contraction).then_some(found)
    }

    pub fn middle_axes(&self) -> &'a [Axis] {
        self.middle.map_or(&[], |middle| middle.axes)
    }

    /// The indices of the table.
    pub fn indices(&self) -> Vec<Value> {
        let levels = [self.outer].into_iter().chain(self.middle);
        levels
            .flat_map(|own| &own.body.params[..own.axes.len()])
            .copied()
            .collect()
    }

    pub fn are_fixed(&self, axes: &[Axis]) -> bool {
        let inside = self.outer.body.defined();
        axes.iter()
            .all(|axis| !inside.contains(&axis.lower) && !inside.contains(&axis.upper))
    }

    /// For each selection, whether it moves with the table's rows, and with its columns.
    pub fn sides(
        &self,
        code: impl IntoIterator<Item = &'a Statement>,
        values: &Values,
    ) -> Vec<[bool; 2]> {
        let variance = Variance::of(self.outer.body, &self.indices(), values);
        let rows = Variance::bit(self.outer.axes.len() - usize::from(self.middle.is_none())) - 1;
        let mut sides = Vec::new();
        for statement in code {
            statement.walk(&mut |read| {
                if let Op::Pure(Expr::Sel(array, subscripts)) = &read.op {
                    let masks = subscripts.iter().map(|&own| variance.own_mask(own));
                    let mask = masks.fold(variance.mask(*array), |all, own| all | own);
                    sides.push([mask & rows != 0, mask & !rows != 0]);
                }
            });
        }
        sides
    }

    /// Whether a table over this new box has `least_rows`, and is wide and deep enough for a register tile.
    pub fn pays(&self, pass: &mut Pass<'a>, axes: &[Axis], least_rows: i64) -> Value {
        let fold_axes = pass.copier.axes(&self.fold.axes);
        let (is_tiny, builder) = (pass.settings.tiny_blocks, pass.builder());
        let lengths: Vec<Value> = fold_axes.iter().map(|&axis| builder.length(axis)).collect();
        let [rows, columns] =
            [axes[0], axes[axes.len() - 1]].map(|axis| builder.sub(axis.upper, axis.lower));
        let sizes = [
            (rows, least_rows),
            (columns, cost::SHORTEST_ROW),
            (builder.product(&lengths), cost::SHORTEST_ROW),
        ];
        let are_large = sizes.map(|(size, least)| {
            builder.non_negative(builder.affine(size) - if is_tiny { 2 } else { least })
        });
        let is_inhabited = builder.is_inhabited(axes);
        builder.all(are_large.into_iter().chain([is_inhabited]))
    }

    /// Computes the last of the folds for all of a new box. From now on it stands for an element of that table.
    pub fn tabulate(&self, pass: &mut Pass<'a>, axes: &[Axis], folds: &'a [Statement]) {
        let (indices, total) = (self.indices(), folds[folds.len() - 1].results[0]);
        let builder = pass.builder();
        let corner: Vec<Value> = axes.iter().map(|axis| axis.lower).collect();
        let extents: Vec<Value> = axes
            .iter()
            .map(|axis| builder.sub(axis.upper, axis.lower))
            .collect();
        let offsets = builder.axes_to(&extents);
        let body = pass.over(&offsets, |pass, offset| {
            for ((&old, &first), &own) in indices.iter().zip(&corner).zip(offset) {
                let index = pass.builder().add(first, own);
                pass.copier.bind(old, index);
            }
            pass.statements(self.code.iter().copied().chain(folds));
            vec![pass.copier.value(total)]
        });
        let table = pass
            .builder()
            .plain_with(offsets, body, vec![Output::Fresh])[0];
        pass.replace(total, move |pass, _| {
            let index = pass.copier.values(&indices);
            let builder = pass.builder();
            let offset: Vec<Value> = index
                .iter()
                .zip(&corner)
                .map(|(&own, &first)| builder.sub(own, first))
                .collect();
            let element = builder.sel(table, &offset);
            pass.copier.bind(total, element);
        });
    }
}

/// The statements that need none of these values. Fails if another holds a check, on which they might rely.
fn independent<'a>(
    statements: impl Iterator<Item = &'a Statement>,
    mut carried: FxHashSet<Value>,
) -> Option<Vec<&'a Statement>> {
    let mut kept = Vec::new();
    for statement in statements {
        let mut depends = false;
        statement.for_each_use(&mut |value| depends |= carried.contains(&value));
        if !depends {
            kept.push(statement);
        } else if statement.may_fail() {
            return None;
        } else {
            carried.extend(&statement.results);
        }
    }
    Some(kept)
}
