//! Finds the best of a loop's iterations by two folds, which get lanes and threads.
//!
//!     for (i ..) if (x[i] < least) { least = x[i]; place = i; }         for (i ..) if (x[i] < x[place]) place = i;
//!
//! Run on the starting values, each iteration offers a key. One fold finds the best key, another the iteration that
//! the loop would have kept, and only that one is run. Legal when an iteration replaces either all carried values or
//! none, and the carried values decide nothing but the one comparison. A NaN never wins, here as in the loop.

use itertools::{Itertools, izip};
use rustc_hash::FxHashSet;
use saccade_analysis::Stride;
use saccade_analysis::{Loop, Variance};
use saccade_ir::*;

use crate::pass::{Pass, definition_in};

/// Below this, two folds cost more than the loop.
pub const FEWEST_ITERATIONS: i64 = 32;

/// The second fold reads only the strip of this many iterations that has the best key.
const STRIP: i64 = 512;

struct Selection {
    /// The condition under which an iteration replaces the carried values.
    wins: Value,
    /// What it replaces them by.
    replacements: Vec<Value>,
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
    /// The condition compares nothing that is carried, so the last iteration that meets it wins.
    None,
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

/// Whether `a` is computed as `b` is, if the first `int` of each of the twins stood for the second.
fn is_same(a: Value, b: Value, twins: &[[Value; 2]], values: &Values) -> bool {
    let same = |a, b| is_same(a, b, twins, values);
    let as_int = |int: Value| values.definition(int) == Some(&Expr::Convert(Scalar::I32, b));
    match (values.definition(a), values.definition(b)) {
        _ if a == b => true,
        (Some(&Expr::Convert(Scalar::Index, int)), _)
            if twins.iter().any(|&[old, new]| old == int && as_int(new)) =>
        {
            true
        }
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

/// Whether the key is an element at carried or invariant subscripts, or the magnitude of one.
fn is_one_load(key: Value, root: Loop, values: &Values) -> bool {
    load_of(key, values).is_some_and(|(array, at)| {
        let is_plain = |&own: &Value| {
            own < root.index()
                || matches!(values.definition(own), Some(Expr::Convert(_, int)) if root.carried().contains(int))
        };
        array < root.index() && at.iter().all(is_plain)
    })
}

fn load_of(key: Value, values: &Values) -> Option<(Value, &[Value])> {
    match values.definition(key)? {
        Expr::Sel(array, at) => Some((*array, at)),
        &Expr::Unary(UnaryOp::Abs, inner) => load_of(inner, values),
        _ => None,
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
    let chosen = body
        .results
        .iter()
        .map(|&result| choice(result, body, values));
    let wins = chosen.clone().flatten().next()?[0];
    // The builder writes a choice of the lesser integer as a minimum.
    let as_choice = |result: Value, old: Value| {
        let (Expr::Binary(BinaryOp::Lt | BinaryOp::Le, low, high), &Expr::Binary(op, a, b)) =
            (values.definition(wins)?, values.definition(result)?)
        else {
            return None;
        };
        let (new, kept) = match op {
            BinaryOp::Min => (*low, *high),
            BinaryOp::Max => (*high, *low),
            _ => return None,
        };
        let fits =
            kept == old && [[a, b], [b, a]].contains(&[new, old]) && !values.element(old).is_real();
        fits.then_some([wins, new, old])
    };
    let choices: Vec<_> = izip!(chosen, &body.results, carried)
        .map(|(own, &result, &old)| own.or_else(|| as_choice(result, old)))
        .map(|own| own.filter(|own| own[0] == wins))
        .collect::<Option<_>>()?;
    let variance = Variance::of(body, &body.params, values);
    let is_fresh = |value: Value| variance.mask(value) <= Variance::bit(0);
    if !choices
        .iter()
        .zip(carried)
        .all(|(own, &old)| is_fresh(own[1]) && own[2] == old)
    {
        return None;
    }
    let replacements = choices.iter().map(|own| own[1]).collect_vec();
    if is_fresh(wins) {
        return (!body.may_fail()).then_some(Selection {
            wins,
            replacements,
            key: Key::None,
            best: BinaryOp::Max,
            takes_ties: true,
        });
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
    let twins = choices
        .iter()
        .map(|&[_, new, old]| [old, new])
        .collect_vec();
    let ignores_the_index = |mask: u64| mask & Variance::bit(0) == 0;
    let key = match carried.iter().position(|&own| own == held) {
        Some(at)
            if is_same(choices[at][1], offered, &[], values) && !body.may_fail() =>
        {
            Key::Carried(at)
        }
        None if ignores_the_index(variance.mask(held))
            && replacements.iter().all(|&new| matches!(values.definition(new), Some(&Expr::Convert(Scalar::I32, from)) if values.definition(from).is_none()))
            && is_same(held, offered, &twins, values)
            && (!in_branches(root).contains(&held) || is_one_load(held, root, values))
            && !body.any(&|own| {
                matches!(own.op, Op::Check(_)) && !ignores_the_index(variance.mask_of_uses(own))
            }) =>
        {
            Key::Recomputed { offered, held }
        }
        _ => return None,
    };
    Some(Selection {
        wins,
        replacements,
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

/// Whether each index of the with-loop around it searches the same elements, so that one pass serves several in the lanes.
fn shares_its_elements(root: Loop, pass: &Pass) -> bool {
    let (timeline, values) = (pass.timeline(), pass.values);
    let parent = timeline
        .maker(root.statement.results[0])
        .and_then(|own| timeline.moments[own].parent);
    let Some(Op::With(with)) = parent.map(|parent| &timeline.moments[parent].statement.op) else {
        return false;
    };
    let indices = [root.index(), with.body.params[with.axes.len() - 1]];
    let variance = Variance::of(&with.body, &indices, values);
    let keeps_it_scalar = |own: &Statement| match &own.op {
        Op::Pure(Expr::Sel(..)) => variance.mask(own.results[0]) == 3,
        Op::Pure(Expr::Pack(_)) | Op::Check(_) | Op::If { .. } => false,
        Op::Pure(_) => values.ty(own.results[0]).is_counted(),
        _ => !std::ptr::eq(own, root.statement),
    };
    variance.mask(root.axis.lower) | variance.mask(root.axis.upper) == 0
        && !with.body.any(&keeps_it_scalar)
}

/// Writes a fold whose function keeps the better of two records as the loop that [`select`] takes.
pub fn from_fold<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let (Op::With(with), values) = (&statement.op, pass.values) else {
        return false;
    };
    let (Some(combine), &[axis]) = (&with.combine, &with.axes[..]) else {
        return false;
    };
    let (held, offered) = combine.params.split_at(combine.results.len());
    let Some([test, ..]) = choice(combine.results[0], combine, values) else {
        return false;
    };
    let compares_keys = izip!(held, offered).any(|(&old, &new)| {
        matches!(values.definition(test), Some(&Expr::Binary(BinaryOp::Lt | BinaryOp::Le, a, b)) if [[a, b], [b, a]].contains(&[old, new]))
    });
    let takes_all = izip!(&combine.results, held, offered)
        .all(|(&result, &old, &new)| choice(result, combine, values) == Some([test, new, old]));
    if !compares_keys
        || !takes_all
        || with.outputs.len() != held.len()
        || combine.statements.len() != held.len() + 1
        || with.body.has_loop()
        || with.body.may_fail()
        || with.body.has_call()
    {
        return false;
    }
    let starts = with.outputs.iter().filter_map(|output| output.operand());
    let (axis, starts) = (
        pass.copier.axis(axis),
        pass.copier.values(&starts.collect_vec()),
    );
    let results = pass.repeat(axis, starts, |pass, index, held| {
        let offered = pass.inline(&with.body, &[index]);
        pass.inline(combine, &[held, offered].concat())
    });
    pass.copier.bind_all(&statement.results, &results);
    true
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
    ) || shares_its_elements(root, pass)
    {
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
                pass.copier.bind(root.index(), index[0]);
                let inside = root.body.defined();
                let offered =
                    |&new: &Value| pass.copier.recompute(new, &|own| inside.contains(&own));
                let places = found.replacements.iter().map(offered).collect_vec();
                pass.inline(root.body, &[index, &places].concat())
            });
            if trial.may_fail() {
                return false;
            }
        }
        let can_start = found.has_starting_key(pass, root, &inits);
        let is_long = pass.builder().and(is_long, can_start);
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

/// The values that only the branches of the loop's body have.
fn in_branches(root: Loop) -> FxHashSet<Value> {
    let arms = root.body.statements.iter().flat_map(|own| own.op.regions());
    arms.flat_map(Region::defined).collect()
}

impl Selection {
    /// Whether the key can be computed from the starting values, even if no iteration gets as far as the comparison.
    fn has_starting_key<'a>(&self, pass: &mut Pass<'a>, root: Loop<'a>, inits: &[Value]) -> Value {
        let (array, subscripts) = match self.key {
            Key::Recomputed { held, .. } if in_branches(root).contains(&held) => {
                load_of(held, pass.values).expect("a key in a branch is one load")
            }
            _ => return pass.builder().bool(true),
        };
        pass.copier.bind_all(root.carried(), inits);
        let at_start = |&at: &Value| pass.copier.recompute(at, &|own| own > root.index());
        let index = subscripts.iter().map(at_start).collect_vec();
        let array = pass.copier.value(array);
        pass.is_within(array, &index)
    }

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
                let in_branches = in_branches(root);
                let key = |pass: &mut Pass<'a>, key: Value| {
                    pass.copier
                        .recompute(key, &|own| in_branches.contains(&own))
                };
                let held = key(pass, held);
                pass.choose(wins, |pass, wins| {
                    vec![if wins { key(pass, offered) } else { held }]
                })[0]
            }
            Key::None => pass.builder().int(0),
        };
        (results, wins, key)
    }

    /// The best key of a part of the axis that is not empty, or the starting one.
    fn best_key<'a>(
        &self,
        pass: &mut Pass<'a>,
        root: Loop<'a>,
        part: Axis,
        inits: &[Value],
    ) -> Value {
        let first = self.iteration(pass, root, part.lower, inits).2;
        let keys = pass.over(&[part], |pass, index| {
            vec![self.iteration(pass, root, index[0], inits).2]
        });
        pass.builder()
            .plain_with(vec![part], keys, vec![Output::Fold(self.best, first)])[0]
    }

    /// The best key, and the first strip of the axis that has it.
    fn best_strip<'a>(
        &self,
        pass: &mut Pass<'a>,
        root: Loop<'a>,
        axis: Axis,
        inits: &[Value],
    ) -> (Value, Axis) {
        let size = if pass.settings.tiny_blocks { 3 } else { STRIP };
        let first = self.iteration(pass, root, axis.lower, inits).2;
        let strips = pass.builder().strips(axis, size);
        let body = pass.over(&[strips], |pass, number| {
            let strip = pass.builder().strip(axis, size, number[0]);
            let key = self.best_key(pass, root, strip, inits);
            vec![key, pass.builder().convert(number[0], Scalar::I32)]
        });
        let builder = pass.builder();
        let starts = [first, builder.int(0)];
        builder.open();
        let [held, offered] =
            [(); 2].map(|()| starts.map(|start| builder.param(builder.ty(start).clone())));
        let is_better = match self.best {
            BinaryOp::Min => builder.less(offered[0], held[0]),
            _ => builder.less(held[0], offered[0]),
        };
        let kept = [0, 1].map(|at| builder.select(is_better, offered[at], held[at]));
        let with = With {
            axes: vec![strips],
            body,
            outputs: starts.map(Output::Combine).to_vec(),
            combine: Some(builder.close(kept.to_vec())),
        };
        let found = builder.with(with, &[]);
        let number = builder.to_index(found[1]);
        builder.assume_within(number, strips);
        (found[0], builder.strip(axis, size, number))
    }

    fn by_folds<'a>(
        &self,
        pass: &mut Pass<'a>,
        root: Loop<'a>,
        whole: Axis,
        inits: &[Value],
    ) -> Vec<Value> {
        if matches!((&self.key, inits), (Key::Carried(_), [_])) {
            return vec![self.best_key(pass, root, whole, inits)];
        }
        let is_short = pass
            .builder()
            .static_length(whole)
            .is_some_and(|length| length <= STRIP);
        let (best, axis) = match self.key {
            Key::None => (pass.builder().int(0), whole),
            // A strip with no winner has the starting key too, so it could hide a tie with that.
            _ if self.takes_ties || is_short => (self.best_key(pass, root, whole, inits), whole),
            _ => self.best_strip(pass, root, whole, inits),
        };

        // Within a search of a matrix, few rows have a winner.
        let may_win = match self.key {
            Key::Carried(at) if !self.takes_ties => {
                pass.builder().binary(BinaryOp::Ne, best, inits[at])
            }
            _ => pass.builder().bool(true),
        };
        pass.choose(may_win, |pass, may_win| match may_win {
            true => self.winner(pass, root, [axis, whole], best, inits),
            false => inits.to_vec(),
        })
    }

    /// The carried values after the iteration that the loop would have kept, which lies in a part of the whole axis.
    fn winner<'a>(
        &self,
        pass: &mut Pass<'a>,
        root: Loop<'a>,
        [axis, whole]: [Axis; 2],
        best: Value,
        inits: &[Value],
    ) -> Vec<Value> {
        // If none wins, any iteration leaves the starting values.
        let last = pass.builder().plus(axis.upper, -1);
        let (op, any) = if self.takes_ties {
            (BinaryOp::Max, axis.lower)
        } else {
            (BinaryOp::Min, last)
        };
        let any = pass.builder().convert(any, Scalar::I32);
        let places = pass.over(&[axis], |pass, index| {
            pass.builder().assume_within(index[0], whole);
            let (_, wins, key) = self.iteration(pass, root, index[0], inits);
            let builder = pass.builder();
            let (is_best, place) = (
                builder.binary(BinaryOp::Eq, key, best),
                builder.convert(index[0], Scalar::I32),
            );
            let is_kept = builder.and(wins, is_best);
            vec![builder.select(is_kept, place, any)]
        });
        let builder = pass.builder();
        let winner = builder.plain_with(vec![axis], places, vec![Output::Fold(op, any)])[0];
        let winner = builder.to_index(winner);
        builder.assume_within(winner, whole);
        self.iteration(pass, root, winner, inits).0
    }
}
