//! Finds the best of a loop's iterations by two folds, which get lanes and threads.
//!
//!     for (i ..) if (x[i] < least) { least = x[i]; place = i; }         for (i ..) if (x[i] < x[place]) place = i;
//!
//! Run on the starting values, each iteration offers a key. One fold finds the best key, another the iteration that
//! the loop would have kept, and only that one is run. Legal when an iteration replaces either all carried values or
//! none, and the carried values decide nothing but the one comparison. A NaN never wins, here as in the loop.

use itertools::Itertools;
use saccade_analysis::Stride;
use saccade_analysis::{Loop, Variance};
use saccade_ir::*;

use crate::pass::{Pass, definition_in};

/// Below this, two folds cost more than the loop.
pub const FEWEST_ITERATIONS: i64 = 32;

struct Selection {
    /// The condition under which an iteration replaces the carried values.
    wins: Value,
    key: Key,
    /// `Min` or `Max`.
    best: BinaryOp,
    /// Of equal keys the last one wins.
    takes_ties: bool,
}

enum Key {
    /// The best key so far is the carried value at this position.
    Carried(usize),
    /// It is computed again from the carried index.
    Recomputed { offered: Value, held: Value },
}

/// The condition and the two alternatives, if the value is a choice.
pub fn choice(value: Value, body: &Region, values: &Values) -> Option<[Value; 3]> {
    if let Some(&Expr::Select(condition, a, b)) = values.definition(value) {
        return Some([condition, a, b]);
    }
    let maker = definition_in(body, value)?;
    let Op::If {
        condition,
        then,
        otherwise,
    } = &maker.op
    else {
        return None;
    };
    let at = maker.results.iter().position(|&result| result == value)?;
    Some([*condition, then.results[at], otherwise.results[at]])
}

/// Whether `a` is computed as `b` is, if the first of `twins` stood for the second.
fn is_same(a: Value, b: Value, twins: [Value; 2], values: &Values) -> bool {
    let same = |a, b| is_same(a, b, twins, values);
    match (values.definition(a), values.definition(b)) {
        _ if a == b => true,
        (Some(&Expr::Convert(Scalar::Index, int)), _) if [int, b] == twins => true,
        (Some(&Expr::Unary(f, x)), Some(&Expr::Unary(g, y))) => f == g && same(x, y),
        (Some(&Expr::Convert(f, x)), Some(&Expr::Convert(g, y))) => f == g && same(x, y),
        (Some(&Expr::Binary(f, x, u)), Some(&Expr::Binary(g, y, v))) => {
            f == g && same(x, y) && same(u, v)
        }
        (Some(Expr::Sel(x, at)), Some(Expr::Sel(y, to))) => {
            x == y && at.iter().zip(to).all(|(&a, &b)| same(a, b))
        }
        _ => false,
    }
}

fn find(root: Loop, values: &Values) -> Option<Selection> {
    let (body, carried) = (root.body, root.carried());
    if body.has_loop()
        || body.effect() != Effect::None
        || carried.iter().any(|&own| values.ty(own).is_counted())
    {
        return None;
    }
    let choices: Vec<_> = body
        .results
        .iter()
        .map(|&result| choice(result, body, values))
        .collect::<Option<_>>()?;
    let wins = choices.iter().map(|own| own[0]).all_equal_value().ok()?;
    let variance = Variance::of(body, &body.params, values);
    let is_fresh = |value: Value| variance.mask(value) <= Variance::bit(0);
    if !choices
        .iter()
        .zip(carried)
        .all(|(own, &old)| is_fresh(own[1]) && own[2] == old)
    {
        return None;
    }
    let mut test = wins;
    loop {
        test = match (values.definition(test), choice(test, body, values)) {
            (Some(&Expr::Binary(BinaryOp::And, a, b)), _) if is_fresh(a) || is_fresh(b) => {
                if is_fresh(a) {
                    b
                } else {
                    a
                }
            }
            (_, Some([filter, inner, no]))
                if is_fresh(filter) && values.as_bool(no) == Some(false) =>
            {
                inner
            }
            _ => break,
        };
    }
    let &Expr::Binary(op @ (BinaryOp::Lt | BinaryOp::Le), left, right) = values.definition(test)?
    else {
        return None;
    };
    let (offered, held, best) = if is_fresh(left) {
        (left, right, BinaryOp::Min)
    } else {
        (right, left, BinaryOp::Max)
    };
    if !is_fresh(offered) || is_fresh(held) || values.element(offered) == Scalar::Index {
        return None;
    }
    let twins = [carried[0], root.index()];
    let key = match carried.iter().position(|&own| own == held) {
        Some(at)
            if is_same(choices[at][1], offered, [root.index(); 2], values) && !body.may_fail() =>
        {
            Key::Carried(at)
        }
        None if test == wins
            && carried.len() == 1
            && values.definition(choices[0][1])
                == Some(&Expr::Convert(Scalar::I32, root.index()))
            && variance.mask(held) == Variance::bit(1)
            && is_same(held, offered, twins, values)
            && !body.any(&|own| {
                matches!(own.op, Op::Check(_)) && variance.mask_of_uses(own) != Variance::bit(1)
            }) =>
        {
            Key::Recomputed { offered, held }
        }
        _ => return None,
    };
    Some(Selection {
        wins,
        key,
        best,
        takes_ties: op == BinaryOp::Le,
    })
}

/// Whether it reads down the columns of a matrix, for which the loop around it could have the lanes.
fn runs_across_lines(root: Loop, around: &[Value], values: &Values) -> bool {
    let Some(&outer) = around
        .last()
        .filter(|&&outer| values.affine(root.axis.lower).coefficient(outer) == 0)
    else {
        return false;
    };
    let variance = Variance::of(root.body, &[root.index(), outer], values);
    root.body.any(&|read| matches!(&read.op, Op::Pure(Expr::Sel(_, at)) if [0, 1].map(|index| variance.stride_of(at, index)) == [Stride::Scattered, Stride::Contiguous]))
}

pub fn select<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some((root, found)) =
        Loop::of(statement).and_then(|root| Some((root, find(root, pass.values)?)))
    else {
        return false;
    };
    if runs_across_lines(
        root,
        &pass.contexts().around(root.body).indices,
        pass.values,
    ) {
        return false;
    }
    let (axis, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let fewest = if pass.settings.tiny_blocks {
        2
    } else {
        FEWEST_ITERATIONS
    };
    let builder = pass.builder();
    let is_long =
        builder.non_negative(builder.affine(axis.upper) - builder.affine(axis.lower) - fewest);
    let is_int = |bound: Value| builder.fits_int(&builder.affine(bound));
    if !is_int(axis.lower) || !is_int(axis.upper) || builder.decide(is_long) == Some(false) {
        return false;
    }
    pass.without_rules(|pass| {
        // The checks on a carried index are made only for its starting value, so they must hold for all later ones.
        if root.body.may_fail() {
            let trial = pass.over(&[axis], |pass, index| {
                let place = pass.builder().convert(index[0], Scalar::I32);
                pass.inline(root.body, &[index[0], place])
            });
            if trial.may_fail() {
                return false;
            }
        }
        let results = pass.choose(is_long, |pass, is_long| match is_long {
            true => found.by_folds(pass, root, axis, &inits),
            false => pass.repeat(axis, inits.clone(), |pass, index, carried| {
                pass.inline(root.body, &[vec![index], carried].concat())
            }),
        });
        pass.copier.bind_all(&statement.results, &results);
        pass.remarks
            .add(root.site(), "its best iteration is found by two folds");
        true
    })
}

impl Selection {
    /// The carried values after one iteration on the starting values, whether it wins, and the better of the two keys.
    fn iteration<'a>(
        &self,
        pass: &mut Pass<'a>,
        root: Loop<'a>,
        index: Value,
        inits: &[Value],
    ) -> (Vec<Value>, Value, Value) {
        let results = pass.inline(root.body, &[&[index], inits].concat());
        let wins = pass.copier.value(self.wins);
        let key = match self.key {
            Key::Carried(at) => results[at],
            Key::Recomputed { offered, held } => {
                let [offered, held] = [offered, held].map(|key| pass.copier.value(key));
                pass.builder().select(wins, offered, held)
            }
        };
        (results, wins, key)
    }

    fn by_folds<'a>(
        &self,
        pass: &mut Pass<'a>,
        root: Loop<'a>,
        axis: Axis,
        inits: &[Value],
    ) -> Vec<Value> {
        let fold = |pass: &mut Pass<'a>, op, start, body| {
            pass.builder()
                .plain_with(vec![axis], body, vec![Output::Fold(op, start)])[0]
        };
        let first = self.iteration(pass, root, axis.lower, inits).2;
        let keys = pass.over(&[axis], |pass, index| {
            vec![self.iteration(pass, root, index[0], inits).2]
        });
        let best = fold(pass, self.best, first, keys);

        // If none wins, any iteration leaves the starting values.
        let last = pass.builder().plus(axis.upper, -1);
        let (op, any) = if self.takes_ties {
            (BinaryOp::Max, axis.lower)
        } else {
            (BinaryOp::Min, last)
        };
        let any = pass.builder().convert(any, Scalar::I32);
        let places = pass.over(&[axis], |pass, index| {
            let (_, wins, key) = self.iteration(pass, root, index[0], inits);
            let builder = pass.builder();
            let (is_best, place) = (
                builder.binary(BinaryOp::Eq, key, best),
                builder.convert(index[0], Scalar::I32),
            );
            let is_kept = builder.and(wins, is_best);
            vec![builder.select(is_kept, place, any)]
        });
        let winner = fold(pass, op, any, places);
        let winner = pass.builder().to_index(winner);
        pass.builder().assume_within(winner, axis);
        self.iteration(pass, root, winner, inits).0
    }
}
