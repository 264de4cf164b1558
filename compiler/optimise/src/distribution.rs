//! Takes a fold out of two nested with-loops where, over the axes of both, it is a contraction.
//!
//!     { [i] -> minval({ [c] -> sum(x[i] * y[c]) }) }   ==>   t = { [i,c] -> sum(x[i] * y[c]) }; { [i] -> minval(t[i]) }
//!
//! Legal when what comes before the fold in both bodies can be done again. Pays through the contraction's register
//! tile. Only many rows are treated so, for lowering then makes `t` a tile of rows at a time.
//!
//! The middle loop may be a `for` too, as in a search for the nearest centre.
//!
//! A with-loop can be only one contraction, so the first of two folds in its body is taken out in the same way.

use itertools::Itertools;
use saccade_analysis::Variance;
use saccade_ir::*;
use saccade_schedule::{Context, Kind};

use crate::pass::{self, Pass, Rule, are_cheap};

const LEAST_ROWS: i64 = 384;

pub fn distribute(function: &mut Function, context: &mut Context) -> bool {
    !context.settings.strict_float
        && pass::apply_where(
            function,
            context,
            |statement, values| find(statement, values).is_some(),
            &[Rule::step(Kind::Distribute, take_out)],
        )
}

struct Found<'a> {
    outer: &'a With,
    middle: Option<Loop<'a>>,
    fold: &'a With,
    /// What comes before the middle with-loop, and what comes before the fold, with the fold.
    code: [&'a [Statement]; 2],
}

#[derive(Clone, Copy)]
struct Loop<'a> {
    axes: &'a [Axis],
    body: &'a Region,
}

impl<'a> Loop<'a> {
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
}

impl Found<'_> {
    /// The indices of the table.
    fn indices(&self) -> Vec<Value> {
        let middle = self
            .middle
            .map_or(&[][..], |middle| &middle.body.params[..middle.axes.len()]);
        [&self.outer.body.params, middle].concat()
    }
}

/// The body's first loop, which only cheap statements precede.
fn first_loop<'a>(body: &'a Region, values: &Values) -> Option<(usize, Loop<'a>)> {
    let at = body
        .statements
        .iter()
        .position(|statement| statement.op.is_loop())?;
    Some((at, Loop::of(&body.statements[at])?))
        .filter(|_| are_cheap(&body.statements[..at], values))
}

fn find<'a>(statement: &'a Statement, values: &Values) -> Option<Found<'a>> {
    let Op::With(outer) = &statement.op else {
        return None;
    };
    let (first_at, first) = first_loop(&outer.body, values)?;
    let (before, rest) = outer.body.statements.split_at(first_at + 1);
    let has_cells = outer
        .body
        .results
        .iter()
        .any(|&cell| values.ty(cell).is_counted());
    let (middle, code) = match first_loop(first.body, values) {
        Some((at, _)) => (
            Some(first),
            [&before[..first_at], &first.body.statements[..=at]],
        ),
        None if outer.axes.len() > 1
            && (has_cells || rest.iter().any(|later| later.op.is_loop())) =>
        {
            (None, [&[], before])
        }
        None => return None,
    };
    let Op::With(fold) = &code[1].last()?.op else {
        return None;
    };
    let middle_axes = middle.map_or(&[][..], |middle| middle.axes);
    let (carried, mut needs_earlier_iterations) = (&first.body.params[first.axes.len()..], false);
    code[1].iter().for_each(|code| {
        code.for_each_use(&mut |value| needs_earlier_iterations |= carried.contains(&value))
    });
    let inside = outer.body.defined();
    let is_fixed = |axis: &Axis| !inside.contains(&axis.lower) && !inside.contains(&axis.upper);
    if outer.outputs.iter().any(|output| *output != Output::Fresh)
        || values
            .static_volume(&fold.axes)
            .is_some_and(|length| length <= cost::LONGEST_UNROLLED)
        || !matches!(fold.outputs[..], [Output::Fold(..)])
        || needs_earlier_iterations
        || fold.body.has_loop()
        || fold.body.has_call()
        || !middle_axes.iter().chain(&fold.axes).all(is_fixed)
        || middle_axes
            .iter()
            .any(|axis| values.as_integer(axis.lower) != Some(0))
        || statement.effect() != Effect::None
    {
        return None;
    }
    let found = Found {
        outer,
        middle,
        fold,
        code,
    };
    let variance = Variance::of(&outer.body, &found.indices(), values);
    let rows = Variance::bit(outer.axes.len() - usize::from(middle.is_none())) - 1;
    let mut sides = Vec::new();
    fold.body.walk(&mut |read| {
        if let Op::Pure(Expr::Sel(..)) = read.op {
            let mask = variance.mask(read.results[0]);
            sides.push((mask & rows != 0, mask & !rows != 0));
        }
    });
    (sides.contains(&(true, false))
        && sides.contains(&(false, true))
        && !sides.contains(&(true, true)))
    .then_some(found)
}

fn take_out<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some(
        found @ Found {
            outer,
            middle,
            fold,
            code,
        },
    ) = find(statement, pass.values)
    else {
        return false;
    };
    let axes = pass.copier.axes(
        &[
            &outer.axes[..],
            middle.map_or(&[][..], |middle| middle.axes),
        ]
        .concat(),
    );
    let (fold_axes, indices) = (pass.copier.axes(&fold.axes), found.indices());
    let (least_rows, least_length) = if pass.settings.tiny_blocks {
        (2, 2)
    } else {
        (LEAST_ROWS, cost::SHORTEST_ROW)
    };
    // Without a middle loop the table is no larger than the result.
    let least_rows = if middle.is_some() {
        least_rows
    } else {
        least_length
    };
    let builder = pass.builder();
    let lengths = fold_axes
        .iter()
        .map(|&axis| builder.length(axis))
        .collect_vec();
    let sizes = [
        (axes[0].upper, least_rows),
        (axes[axes.len() - 1].upper, least_length),
        (builder.product(&lengths), least_length),
    ];
    let mut pays = sizes
        .map(|(size, least)| builder.non_negative(builder.affine(size) - least))
        .to_vec();
    pays.push(builder.is_inhabited(&axes));
    let pays = builder.all(pays);
    // Further folds over the same box, such as the imaginary part's, get tables too.
    let first = code[1].len() - 1;
    let is_alike = |later: &Statement| matches!(&later.op, Op::With(other) if other.axes == fold.axes && matches!(other.outputs[..], [Output::Fold(..)]));
    let body = middle.map_or(&outer.body, |middle| middle.body);
    let count = 1 + body.statements[first + 1..]
        .iter()
        .take_while(|later| middle.is_none() && is_alike(later))
        .count();
    let results = pass.choose(pays, |pass, pays| {
        pass.locally(|pass| {
            for taken in body.statements[first..first + count]
                .iter()
                .filter(|_| pays)
            {
                let total = taken.results[0];
                let body = pass.over(&axes, |pass, index| {
                    pass.copier.bind_all(&indices, index);
                    pass.statements(code[0].iter().chain(&body.statements[..first]));
                    // An earlier table may give this fold its start.
                    pass.statements(
                        body.statements[first..]
                            .iter()
                            .take_while(|earlier| !std::ptr::eq(*earlier, taken)),
                    );
                    pass.statements([taken]);
                    vec![pass.copier.value(total)]
                });
                let table = With {
                    axes: axes.clone(),
                    body,
                    outputs: vec![Output::Fresh],
                    combine: None,
                };
                let table = pass.builder().with(table, &[Vec::new()])[0];
                let indices = indices.clone();
                pass.replace(total, move |pass, _| {
                    let index = pass.copier.values(&indices);
                    let element = pass.builder().sel(table, &index);
                    pass.copier.bind(total, element);
                });
            }
            pass.copy(statement);
            pass.copier.values(&statement.results)
        })
    });
    pass.bind_with_types(statement, &results);
    true
}
