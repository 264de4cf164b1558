//! Keeps a transposed copy of a matrix whose columns a loop nest folds over.
//!
//!     for (i ..) for (j ..) t[i,j] = maxval({ [k] -> t[i,k] + t[k,j] });
//!     ==>   u = transpose(t); for (i ..) for (j ..) { t[i,j] = maxval({ [k] -> t[i,k] + u[j,k] }); u[j,i] = t[i,j]; }
//!
//! Legal when the nest changes the matrix only an element at a time, for each change is made in both. Pays when the
//! folds read it many times over: the copy costs one pass, and each fold then runs along memory.

use std::cell::RefCell;
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::{Stride, Variance};
use saccade_ir::*;
use saccade_schedule::{Context, Kind};

use crate::pass::{self, Pass, Rule};

/// The outer loop must run about as many iterations as the matrix has rows or columns.
const MISSING_ITERATIONS: i64 = 16;

pub fn keep_copies(function: &mut Function, context: &mut Context) -> bool {
    pass::apply_where(
        function,
        context,
        |statement, values| !column_reads(statement, values).is_empty(),
        &[Rule::step(Kind::Pack, shadow)],
    )
}

/// The selections that run down a column in a fold, within this `For` and at least one more.
fn column_reads<'a>(statement: &'a Statement, values: &Values) -> Vec<&'a Statement> {
    fn visit<'a>(
        region: &'a Region,
        depth: usize,
        values: &Values,
        found: &mut Vec<&'a Statement>,
    ) {
        let is_long = |axis: Axis| {
            values
                .static_length(axis)
                .is_none_or(|length| length > 4 * MISSING_ITERATIONS)
        };
        for statement in &region.statements {
            match &statement.op {
                Op::For { axis, body, .. } => {
                    visit(body, depth + usize::from(is_long(*axis)), values, found)
                }
                Op::If {
                    then, otherwise, ..
                } => [then, otherwise]
                    .into_iter()
                    .for_each(|branch| visit(branch, depth, values, found)),
                Op::With(with) if depth > 0 && with.axes.len() == 1 && is_long(with.axes[0]) => {
                    let variance = Variance::of(&with.body, &with.body.params, values);
                    with.body.walk(&mut |read| {
                        if let Op::Pure(Expr::Sel(array, subscripts)) = &read.op
                            && let [row, column] = subscripts[..]
                            && variance.stride(*array, &[column, row], 0) == Stride::Contiguous
                        {
                            found.push(read);
                        }
                    });
                }
                _ => {}
            }
        }
    }
    let mut found = Vec::new();
    if let Op::For { body, .. } = &statement.op {
        visit(body, 0, values, &mut found);
    }
    found
}

fn matrix_of(read: &Statement) -> (Value, &[Value]) {
    match &read.op {
        Op::Pure(Expr::Sel(matrix, subscripts)) => (*matrix, subscripts),
        _ => unreachable!("a column read is a selection"),
    }
}

/// The values that are later states of `matrix` within the loop, with the statements that make them.
struct States<'a> {
    members: FxHashSet<Value>,
    makers: Vec<&'a Statement>,
}

impl<'a> States<'a> {
    /// Fails if a state is used for anything but reading it or making the next.
    fn follow(&mut self, statement: &'a Statement) -> Option<()> {
        let is_member = |value: &Value| self.members.contains(value);
        let ends: Vec<&[Value]> = match &statement.op {
            Op::Pure(Expr::Sel(..)) => return Some(()),
            Op::Pure(Expr::Update(matrix, subscripts, _))
                if is_member(matrix) && subscripts.len() == 2 =>
            {
                self.members.insert(statement.results[0]);
                self.makers.push(statement);
                return Some(());
            }
            Op::For { inits, body, .. } => {
                let params = inits
                    .iter()
                    .zip(&body.params[1..])
                    .filter(|pair| is_member(pair.0))
                    .map(|pair| *pair.1)
                    .collect_vec();
                self.members.extend(params);
                vec![inits, &body.results]
            }
            Op::If {
                then, otherwise, ..
            } => vec![&then.results, &otherwise.results],
            op => {
                let mut is_used = op
                    .regions()
                    .flat_map(|region| &region.results)
                    .any(is_member);
                op.for_each_operand(|operand| is_used |= is_member(&operand));
                (!is_used).then(Vec::new)?
            }
        };
        statement
            .op
            .regions()
            .flat_map(|region| &region.statements)
            .try_for_each(|inner| self.follow(inner))?;
        let mut joins = false;
        for (at, &result) in statement
            .results
            .iter()
            .enumerate()
            .filter(|_| !ends.is_empty())
        {
            if ends
                .iter()
                .map(|end| self.members.contains(&end[at]))
                .all_equal_value()
                .ok()?
            {
                joins |= self.members.insert(result);
            }
        }
        self.makers.extend(joins.then_some(statement));
        Some(())
    }
}

/// For each old state of the matrix, its new transposed copy.
type Copies = Rc<RefCell<FxHashMap<Value, Value>>>;

fn shadow<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let reads = column_reads(statement, pass.values);
    let (Op::For { axis, inits, body }, false) = (&statement.op, reads.is_empty()) else {
        return false;
    };
    let inside = body.defined();
    let unchanged = reads
        .iter()
        .map(|read| matrix_of(read).0)
        .filter(|matrix| !inside.contains(matrix));
    let candidates = inits
        .iter()
        .copied()
        .chain(unchanged)
        .filter(|&matrix| pass.values.extents(matrix).len() == 2);
    let found = candidates.collect_vec().into_iter().find_map(|matrix| {
        let mut states = States {
            members: FxHashSet::from_iter([matrix]),
            makers: Vec::new(),
        };
        states.follow(statement)?;
        let (iterations, new) = (pass.copier.axis(*axis), pass.copier.value(matrix));
        let builder = pass.builder();
        let count = builder.affine(iterations.upper) - builder.affine(iterations.lower)
            + MISSING_ITERATIONS;
        let is_long = builder
            .extents(new)
            .iter()
            .any(|&extent| builder.proves(&(count.clone() - builder.affine(extent))));
        ((is_long || pass.insists(Kind::Pack, statement))
            && reads
                .iter()
                .any(|read| states.members.contains(&matrix_of(read).0)))
        .then_some((matrix, new, states))
    });
    let Some((matrix, new, states)) = found else {
        return false;
    };

    pass.remarks.add(
        statement.site,
        "keeps a transposed copy of a matrix whose columns it reads",
    );
    let transposed = pass.builder().transposed(new);
    let copies: Copies = Rc::new(RefCell::new(FxHashMap::from_iter([(matrix, transposed)])));
    let members = Rc::new(states.members);
    pass.locally(|pass| {
        for read in reads
            .into_iter()
            .filter(|read| members.contains(&matrix_of(read).0))
        {
            let copies = copies.clone();
            pass.replace(read.results[0], move |pass, read| {
                let (matrix, subscripts) = matrix_of(read);
                let (copy, index) = (copies.borrow()[&matrix], pass.copier.values(subscripts));
                let element = pass.builder().sel(copy, &[index[1], index[0]]);
                pass.copier.bind(read.results[0], element);
            });
        }
        for maker in &states.makers {
            let (copies, members) = (copies.clone(), members.clone());
            pass.replace(maker.results[0], move |pass, maker| {
                mirror(pass, maker, &members, &copies)
            });
        }
        mirror(pass, statement, &members, &copies);
    });
    true
}

/// Builds a statement that makes states of the matrix, and the same for their copies.
fn mirror<'a>(
    pass: &mut Pass<'a>,
    statement: &'a Statement,
    members: &FxHashSet<Value>,
    copies: &Copies,
) {
    let states = |values: &[Value]| {
        values
            .iter()
            .copied()
            .filter(|value| members.contains(value))
            .collect_vec()
    };
    let copies_of = |values: &[Value]| {
        states(values)
            .iter()
            .map(|state| copies.borrow()[state])
            .collect_vec()
    };
    let results = match &statement.op {
        Op::Pure(Expr::Update(matrix, subscripts, new)) => {
            let (copy, matrix) = (copies_of(&[*matrix])[0], pass.copier.value(*matrix));
            let (index, new) = (pass.copier.values(subscripts), pass.copier.value(*new));
            vec![
                pass.builder().update(matrix, &index, new),
                pass.builder().update(copy, &[index[1], index[0]], new),
            ]
        }
        Op::If {
            condition,
            then,
            otherwise,
        } => {
            let condition = pass.copier.value(*condition);
            pass.choose(condition, |pass, truth| {
                let branch = if truth { then } else { otherwise };
                [pass.contents(branch), copies_of(&branch.results)].concat()
            })
        }
        Op::For { axis, inits, body } => {
            let (axis, further) = (pass.copier.axis(*axis), copies_of(inits));
            let index = pass.builder().open_loop(&[axis])[0];
            pass.copier.bind(body.params[0], index);
            pass.copier.params(&body.params[1..]);
            for (state, &copy) in states(&body.params).into_iter().zip(&further) {
                let ty = pass.builder().ty(copy).clone();
                copies.borrow_mut().insert(state, pass.builder().param(ty));
            }
            let next = [pass.contents(body), copies_of(&body.results)].concat();
            let (body, inits) = (
                pass.builder().close(next),
                [pass.copier.values(inits), further].concat(),
            );
            pass.builder().push_loop(Op::For { axis, inits, body })
        }
        op => unreachable!("{op:?} makes no state"),
    };
    let (own, further) = results.split_at(statement.results.len());
    pass.bind_with_types(statement, own);
    copies.borrow_mut().extend(
        states(&statement.results)
            .into_iter()
            .zip(further.iter().copied()),
    );
}
