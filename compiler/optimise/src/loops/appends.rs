//! Spares work around a loop that appends to an array, as `filter` does.

use itertools::Itertools;
use saccade_analysis::{Append, Loop, Role, Scans, Variance, condition_facts};
use saccade_ir::*;

use super::Nest;
use crate::pass::Pass;

/// The loop's scans, if it only appends to arrays from their start on, at one counter.
fn appending<'a>(pass: &Pass<'a>, statement: &'a Statement) -> Option<(Loop<'a>, Scans<'a>)> {
    let ends_in_a_branch = |root: &Loop| {
        matches!(
            root.body.statements.last(),
            Some(Statement {
                op: Op::If { .. },
                ..
            })
        )
    };
    let root = Loop::of(statement).filter(ends_in_a_branch)?;
    let scans = Nest::of(pass, statement)?
        .dependences
        .scans(root, pass.settings)
        .ok()?;
    let starts_at_zero = |append: &Append| {
        append.offset == Affine::default()
            && pass.values.as_integer(root.inits[append.counter]) == Some(0)
    };
    let others = scans.roles.iter().filter(|role| **role != Role::Appended);
    let fits = others.count() == 1
        && !scans.appends.is_empty()
        && scans.appends.iter().all(starts_at_zero);
    if fits && root.has_fixed_shapes(pass.values) {
        Some((root, scans))
    } else {
        None
    }
}

/// The with-loop that alone reads the array that the loop gives at `position`, at its own first index, and those reads.
fn only_reader<'a>(
    pass: &Pass<'a>,
    root: Loop<'a>,
    position: usize,
) -> Option<(&'a Statement, &'a With, Vec<Value>)> {
    let (timeline, array) = (pass.timeline(), root.statement.results[position]);
    let (own, users) = (timeline.maker(array)?, timeline.users(array)?);
    let holder = users
        .iter()
        .map(|&user| timeline.holder(user, own))
        .all_equal_value()
        .ok()??;
    let statement = timeline.moments[holder].statement;
    let Op::With(with) = &statement.op else {
        return None;
    };
    let read = |&user: &usize| {
        let read = timeline.moments[user].statement;
        matches!(&read.op, Op::Pure(Expr::Sel(_, at)) if at[0] == with.body.params[0])
            .then(|| read.results[0])
    };
    let reads = users.iter().map(read).collect::<Option<_>>()?;
    if pass.values.as_integer(with.axes[0].lower) == Some(0) && timeline.may_wait(own, holder) {
        Some((statement, with, reads))
    } else {
        None
    }
}

/// Whether an index is the number of elements that the loop has appended.
fn is_final_count(end: Value, root: Loop, append: &Append, values: &Values) -> bool {
    match values.definition(end) {
        Some(&Expr::Convert(_, count)) => count == root.statement.results[append.counter],
        // The counter has been checked against the array's length.
        Some(&Expr::Binary(BinaryOp::Min, a, b)) => {
            [(a, b), (b, a)].into_iter().any(|(count, length)| {
                length == values.extents(root.inits[append.array])[0]
                    && is_final_count(count, root, append, values)
            })
        }
        _ => false,
    }
}

/// Starts from an unset array if only the appended elements are read.
pub fn start_unset<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some((root, scans)) = appending(pass, statement) else {
        return false;
    };
    let values = pass.values;
    let is_unread = |append: &&Append| {
        let reader = only_reader(pass, root, append.array);
        let is_filled = values.definition(root.inits[append.array]).is_none();
        is_filled
            && reader.is_some_and(|(_, with, _)| {
                is_final_count(with.axes[0].upper, root, append, values)
            })
    };
    let unread = scans.appends.iter().filter(is_unread).collect_vec();
    if unread.is_empty() {
        return false;
    }
    let (axis, mut inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    for append in unread {
        let ty = pass.copier.ty(root.inits[append.array]);
        inits[append.array] = pass.builder().expr(Expr::Unset, ty);
    }
    let results = pass.repeat(axis, inits, |pass, index, carried| {
        pass.inline(root.body, &[vec![index], carried].concat())
    });
    pass.copier.bind_all(&statement.results, &results);
    true
}

/// Folds the elements as they are found, if nothing but a fold reads them.
///
///     sum(filter(p, a))   ==>   sum({ [i] -> p[i] ? a[i] : 0 })
///
/// The fold sees the same elements in the same order, and then those that the loop left as they were. The checks on the counter
/// are affine, so they hold for all its values if they hold for the first and the last.
pub fn fold_through<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some((root, scans)) = appending(pass, statement) else {
        return false;
    };
    let (values, [append]) = (pass.values, &scans.appends[..]) else {
        return false;
    };
    let Some((reader, fold, reads)) = only_reader(pass, root, append.array) else {
        return false;
    };
    let extents = values.extents(root.inits[append.array]);
    let variance = Variance::of(root.body, &root.body.params, values);
    let is_on_the_counter = |own: &Statement| match &own.op {
        Op::Check(check) => {
            variance.mask_of_uses(own) == Variance::bit(1 + append.counter)
                && condition_facts(values, check.condition, true, &mut Vec::new())
        }
        op => matches!(op, Op::Pure(_)) || std::ptr::eq(own, append.choice),
    };
    let is_plain = |own: &Statement| !scans.late.has_statement(own) || is_on_the_counter(own);
    let Op::Pure(Expr::Update(_, _, element)) = append.update.op else {
        return false;
    };
    let Op::If {
        then, otherwise, ..
    } = &append.choice.op
    else {
        return false;
    };
    if extents.len() != 1
        || fold.axes.len() != 1
        || !fold
            .outputs
            .iter()
            .all(|output| matches!(output, Output::Fold(..)))
        || reader.effect() != Effect::None
        || pass.is_replaced(reader)
        || pass.uses[fold.body.params[0].index()] as usize != reads.len()
        || fold.axes[0].upper != extents[0]
            && !is_final_count(fold.axes[0].upper, root, append, values)
        || scans.late.has(element)
        || !if append.truth { otherwise } else { then }
            .statements
            .is_empty()
        || root
            .body
            .statements
            .iter()
            .any(|own| matches!(own.op, Op::Check(_)) && scans.late.has_statement(own))
        || !root
            .body
            .statements
            .iter()
            .chain(&append.branch.statements)
            .all(is_plain)
    {
        return false;
    }
    pass.remarks.add_about(
        Topic::Folded,
        root.site(),
        "folded into the fold that reads its elements, never stored",
    );
    let counter = root.statement.results[append.counter];
    let mut needed = fold.body.free_values(values);
    needed.extend(fold.outputs.iter().filter_map(|output| output.operand()));
    let is_ready = |&value: &Value| {
        value < root.index()
            || values.as_literal(value).is_some()
            || root.statement.results[append.array] == value
    };
    let may_start_now = needed.iter().all(is_ready);
    let through = Through {
        root,
        scans,
        fold,
        reads,
        element,
    };
    if may_start_now {
        // The one pass then gives the count too.
        let (totals, count) = pass.without_rules(|pass| through.build(pass));
        pass.copier.bind(counter, count);
        pass.replace(reader.results[0], move |pass, reader| {
            pass.copier.bind_all(&reader.results, &totals)
        });
    } else {
        pass.copy(statement);
        pass.replace(reader.results[0], move |pass, reader| {
            let (totals, _) = pass.without_rules(|pass| through.build(pass));
            pass.copier.bind_all(&reader.results, &totals);
        });
    }
    true
}

struct Through<'a> {
    root: Loop<'a>,
    scans: Scans<'a>,
    fold: &'a With,
    reads: Vec<Value>,
    /// What the loop appends.
    element: Value,
}

impl<'a> Through<'a> {
    /// Gives the fold's results, and the loop's count.
    fn build(&self, pass: &mut Pass<'a>) -> (Vec<Value>, Value) {
        let (root, append) = (self.root, &self.scans.appends[0]);
        let early = |region: &'a Region| {
            region
                .statements
                .iter()
                .filter(|own| !self.scans.late.has_statement(own))
        };
        let mut outputs = self
            .fold
            .outputs
            .iter()
            .map(|&output| pass.copier.output(output))
            .collect_vec();
        outputs.push(Output::Fold(BinaryOp::Add, pass.builder().int(0)));
        let axes = vec![pass.copier.axis(root.axis)];
        let body = pass.over(&axes, |pass, index| {
            pass.copier.bind(root.index(), index[0]);
            pass.statements(early(root.body));
            let condition = pass.copier.value(append.condition);
            pass.choose(condition, |pass, truth| {
                if truth != append.truth {
                    return outputs
                        .iter()
                        .map(|&output| identity(pass.builder(), output))
                        .collect();
                }
                pass.statements(early(append.branch));
                let element = pass.copier.value(self.element);
                [self.terms(pass, element), vec![pass.builder().int(1)]].concat()
            })
        });
        let mut totals = pass.builder().plain_with(axes, body, outputs.clone());
        let counted = totals.pop().expect("the count comes last");
        let (count, array) = (
            pass.builder().to_index(counted),
            pass.copier.value(root.inits[append.array]),
        );
        let length = pass.builder().extents(array)[0];
        self.check_counter(pass, count, length);
        if is_final_count(self.fold.axes[0].upper, root, append, pass.values) {
            return (totals, counted);
        }
        let rest = vec![Axis {
            lower: count,
            upper: length,
        }];
        let body = pass.over(&rest, |pass, index| {
            let element = pass.builder().sel(array, index);
            self.terms(pass, element)
        });
        let restart = |(output, total): (Output, Value)| match output {
            Output::Fold(op, _) => Output::Fold(op, total),
            _ => unreachable!("all are folds"),
        };
        let outputs = outputs.into_iter().zip(totals).map(restart).collect();
        (pass.builder().plain_with(rest, body, outputs), counted)
    }

    fn terms(&self, pass: &mut Pass<'a>, element: Value) -> Vec<Value> {
        pass.locally(|pass| {
            self.reads
                .iter()
                .for_each(|&read| pass.replace_by(read, element));
            pass.contents(&self.fold.body)
        })
    }

    /// The last value that is checked is the first past the array, if the counter gets that far.
    fn check_counter(&self, pass: &mut Pass<'a>, count: Value, length: Value) {
        let (append, inside) = (&self.scans.appends[0], self.root.body.defined());
        let builder = pass.builder();
        let (zero, last) = (builder.index(0), builder.plus(count, -1));
        let (last, is_used) = (builder.min(last, length), builder.less(zero, count));
        let is_unused = builder.not(is_used);
        let checks = append
            .branch
            .statements
            .iter()
            .filter(|own| self.scans.late.has_statement(own));
        for (own, counter) in checks.cartesian_product([zero, last]) {
            let Op::Check(check) = &own.op else { continue };
            let counter = pass.builder().convert(counter, Scalar::I32);
            pass.copier
                .bind(self.root.carried()[append.counter], counter);
            let mut again =
                |&old: &Value| pass.copier.recompute(old, &|value| inside.contains(&value));
            let (holds, shown) = (
                again(&check.condition),
                check.values.iter().map(again).collect(),
            );
            let builder = pass.builder();
            builder.site = own.site;
            let holds = builder.or(is_unused, holds);
            builder.check(holds, check.message.clone(), shown);
        }
    }
}

fn identity(builder: &mut Builder, output: Output) -> Value {
    let Output::Fold(op, start) = output else {
        unreachable!("all are folds")
    };
    builder.identity(op, builder.element(start))
}
