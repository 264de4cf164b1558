//! Contractions over a triangle: of the result, or of the rows and the fold.
//!
//!     { [i,j] -> j <= i ? sum(a[i] * a[j]) : 0.0 }        { [i,j] -> sum({ [p] -> a[i,p] * b[p,j] | [p] <= [i] }) }
//!
//! In the first, tiles outside the triangle are skipped. In the second, a tile runs over the iterations that all its rows
//! share, and each row then adds its few others. No operand is computed that the plain loops would leave alone.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_ir::*;

use super::columns::Column;
use super::tiles::Product;
use crate::lowering::Lowering;

/// The fold is wanted where `row_sign × row - row_sign × column + rest` is not negative.
pub struct Guard {
    row: Value,
    row_sign: i64,
    rest: Affine,
}

/// A [`Guard`] in the new function's values.
#[derive(Clone, Copy)]
pub struct Half {
    pub row_sign: i64,
    pub rest: Value,
}

impl Guard {
    pub fn new(
        form: Affine,
        (row, column): (Value, Value),
        defined: &FxHashSet<Value>,
    ) -> Option<Self> {
        let (row_sign, rest) = (form.coefficient(row), form.without(row).without(column));
        let is_diagonal = row_sign.abs() == 1 && form.coefficient(column) == -row_sign;
        (is_diagonal && !rest.atoms().any(|atom| defined.contains(&atom))).then_some(Self {
            row,
            row_sign,
            rest,
        })
    }

    pub fn half(&self, copier: &mut Copier) -> Half {
        Half {
            row_sign: self.row_sign,
            rest: copier.expr(&Expr::Affine(self.rest.clone()), self.row),
        }
    }
}

impl Half {
    /// Whether any index of a box that is not empty lies in it.
    pub fn meets(self, builder: &mut Builder, rows: Axis, columns: Axis) -> Value {
        let (high, low) = if self.row_sign > 0 {
            (rows, columns)
        } else {
            (columns, rows)
        };
        builder.non_negative(
            builder.affine(high.upper) - 1 - builder.affine(low.lower) + builder.affine(self.rest),
        )
    }

    /// The nearest row that has an index in it.
    pub fn nearest_row(self, builder: &mut Builder, row: Value, columns: Axis) -> Value {
        nearest(builder, row, self.row_sign, self.rest, columns)
    }

    pub fn nearest_column(self, builder: &mut Builder, column: Value, rows: Axis) -> Value {
        nearest(builder, column, -self.row_sign, self.rest, rows)
    }
}

fn nearest(builder: &mut Builder, index: Value, sign: i64, rest: Value, others: Axis) -> Value {
    if sign > 0 {
        let least = builder.sub(others.lower, rest);
        builder.max(index, least)
    } else {
        let greatest = builder.from_affine(builder.affine(others.upper) - 1 + builder.affine(rest));
        builder.min(index, greatest)
    }
}

/// What comes before the body's only loop, that loop, and the form that is not negative if it is in a branch.
type Found<'a> = (Vec<&'a Statement>, &'a Statement, Option<Affine>);

pub fn find_fold<'a>(body: &'a Region, values: &Values) -> Option<Found<'a>> {
    let has_loop = |statement: &&Statement| statement.has_loop();
    let statement = body.statements.iter().filter(has_loop).exactly_one().ok()?;
    let before = body
        .statements
        .iter()
        .take_while(|earlier| !std::ptr::eq(*earlier, statement))
        .collect_vec();
    let Op::If {
        condition,
        then,
        otherwise,
    } = &statement.op
    else {
        return Some((before, statement, None));
    };
    let &Expr::Unary(UnaryOp::NonNegative, form) = values.definition(*condition)? else {
        return None;
    };
    let (branch, form) = match (then.has_loop(), otherwise.has_loop()) {
        (true, false) => (then, values.affine(form)),
        (false, true) => (otherwise, -values.affine(form) - 1),
        _ => return None,
    };
    let (inner, statement, None) = find_fold(branch, values)? else {
        return None;
    };
    Some(([before, inner].concat(), statement, Some(form)))
}

/// The rows' iterations are then nested, so one row has all those of any other.
pub fn has_one_moving_end(
    fold: &With,
    row: Value,
    defined: &FxHashSet<Value>,
    values: &Values,
) -> bool {
    let [axis] = fold.axes[..] else { return false };
    let mut operands = vec![axis.lower, axis.upper];
    while let Ok(moving) = operands
        .into_iter()
        .filter(|operand| defined.contains(operand))
        .exactly_one()
    {
        operands = match values.definition(moving) {
            Some(Expr::Affine(form)) => form.atoms().collect(),
            Some(&Expr::Binary(BinaryOp::Min | BinaryOp::Max, a, b)) => vec![a, b],
            _ => return moving == row,
        };
    }
    false
}

impl<'a> Product<'_, 'a> {
    /// The part of a stretch that all these rows have. Rows and iterations count from zero, as the product's do.
    pub fn shared_iterations(
        &self,
        lowering: &mut Lowering<'a>,
        rows: Axis,
        stretch: Axis,
    ) -> Axis {
        let (contraction, first_iteration) = (self.contraction, self.fold_axes[0].lower);
        let rows = self.own_rows(lowering.builder(), rows);
        let ends = outermost_iterations(
            lowering,
            &self.job.nest.with.body,
            contraction.rows[0],
            contraction.fold,
            rows,
        );
        let builder = lowering.builder();
        let shared = ends.into_iter().fold(stretch, |shared, own| {
            let [lower, upper] =
                [own.lower, own.upper].map(|end| builder.sub(end, first_iteration));
            Axis {
                lower: builder.max(shared.lower, lower),
                upper: builder.min(shared.upper, upper),
            }
        });
        Axis {
            upper: builder.max(shared.lower, shared.upper),
            ..shared
        }
    }

    /// Gives `add` each row of a tile, with the iterations that it has beyond the shared ones.
    pub fn beyond_shared_iterations(
        &self,
        lowering: &mut Lowering<'a>,
        rows: Axis,
        [stretch, shared]: [Axis; 2],
        add: impl Fn(&mut Lowering<'a>, Value, Axis),
    ) {
        let upper_moves = self
            .job
            .nest
            .with
            .body
            .defined()
            .contains(&self.contraction.fold.axes[0].upper);
        lowering.each(rows, |lowering, row| {
            let next = lowering.builder().plus(row, 1);
            let own = self.shared_iterations(
                lowering,
                Axis {
                    lower: row,
                    upper: next,
                },
                stretch,
            );
            let builder = lowering.builder();
            let iterations = match upper_moves {
                true => Axis {
                    lower: shared.upper,
                    ..own
                },
                false => Axis {
                    upper: builder.min(own.upper, shared.lower),
                    ..own
                },
            };
            let is_inhabited = builder.is_inhabited(&[iterations]);
            lowering.when(is_inhabited, |lowering| add(lowering, row, iterations));
        });
    }

    /// Builds `body` for a tile or block of rows, unless it lies outside the wanted half.
    pub fn if_wanted(
        &self,
        lowering: &mut Lowering<'a>,
        rows: Axis,
        column: &Column,
        body: impl Fn(&mut Lowering<'a>),
    ) {
        let Some(half) = self.wanted else {
            return body(lowering);
        };
        let rows = self.own_rows(lowering.builder(), rows);
        let is_wanted = half.meets(lowering.builder(), rows, column.part);
        lowering.when(is_wanted, body);
    }
}

/// The iterations that the first and the last of some rows have.
pub fn outermost_iterations<'a>(
    lowering: &mut Lowering<'a>,
    body: &Region,
    row_axis: usize,
    fold: &With,
    rows: Axis,
) -> [Axis; 2] {
    let last = lowering.builder().plus(rows.upper, -1);
    let (axis, defined) = (fold.axes[0], body.defined());
    [rows.lower, last].map(|row| {
        lowering.copier.bind(body.params[row_axis], row);
        let [lower, upper] = [axis.lower, axis.upper].map(|end| {
            lowering
                .copier
                .recompute(end, &|value| defined.contains(&value))
        });
        Axis { lower, upper }
    })
}
