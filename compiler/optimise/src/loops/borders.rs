//! Lets a loop forget a buffer of which it only keeps the border.
//!
//!     b = a; for (t ..) { b = { [i] -> inner(i) ? f(a, i) : b[i] }; a = { [i] -> inner(i) ? f(b, i) : a[i] }; }
//!     ==>   for (t ..) { b = { [i] -> inner(i) ? f(a, i) : a[i] }; a = .. }
//!
//! Legal by induction: where the conditions choose the old element, which they do at the same indices in every
//! iteration, an array stays what it was at the start. So does another with that start and that border. Pays if nothing
//! else reads the old array, as the loop then need not carry it.

use rustc_hash::FxHashSet;
use saccade_analysis::Loop;
use saccade_ir::*;

use crate::pass::{Pass, definition_in, is_fill, own_reads};

/// The elements that a with-loop takes over from a carried array.
struct Border<'a> {
    with: &'a With,
    read: Value,
    /// The conditions on the way to the read, and their values.
    path: Vec<(Value, bool)>,
}

pub fn forget<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let Some(root) = Loop::of(statement).filter(|root| root.has_fixed_shapes(values)) else {
        return false;
    };
    let Some((read, source)) = (0..root.inits.len()).find_map(|at| substitute(pass, root, at))
    else {
        return false;
    };
    pass.replace(read, move |pass, read| {
        let Op::Pure(Expr::Sel(_, subscripts)) = &read.op else {
            unreachable!("a border is selected")
        };
        let index = pass.copier.values(subscripts);
        let element = pass.read(source, &index);
        pass.copier.bind(read.results[0], element);
    });
    let remark = "carries no buffer for the sake of its border";
    pass.remarks.add(statement.site, remark);
    pass.without_rules(|pass| pass.statement(statement));
    true
}

/// The only read of a carried array, and another array that has the same elements there and needs no more memory.
fn substitute(pass: &Pass, root: Loop, position: usize) -> Option<(Value, Value)> {
    let (values, carried, start) = (pass.values, root.carried(), root.inits[position]);
    let uses = |value: Value| pass.uses[value.index()];
    if uses(carried[position]) != 1 || uses(root.statement.results[position]) > 0 {
        return None;
    }
    let mut twins = (0..carried.len()).filter(|&at| at != position && root.inits[at] == start);
    let next = root.body.results[position];
    // Two buffers that change places.
    if let Some(twin) = twins.clone().find(|&twin| carried[twin] == next) {
        let border = Border::of(root, carried[position], root.body.results[twin], values)?;
        return Some((border.read, next));
    }
    let border = Border::of(root, carried[position], next, values)?;
    let has_same_border = |&twin: &usize| {
        Border::of(root, carried[twin], root.body.results[twin], values)
            .is_some_and(|other| border.equals(&other, values))
    };
    if let Some(twin) = twins.find(has_same_border) {
        return Some((border.read, carried[twin]));
    }
    let timeline = pass.timeline();
    is_fill(timeline.moments[timeline.maker(start)?].statement).then_some((border.read, start))
}

impl<'a> Border<'a> {
    fn of(root: Loop<'a>, old: Value, new: Value, values: &Values) -> Option<Self> {
        let maker = definition_in(root.body, new)?;
        let Op::With(with) = &maker.op else {
            return None;
        };
        let output = maker.results.iter().position(|&result| result == new)?;
        if with.outputs[output] != Output::Fresh || values.ty(new) != values.ty(old) {
            return None;
        }
        let reads = own_reads(with, old, values);
        let (read, path) = path_to(&with.body, with.body.results[output], &reads)?;
        let mut changing = root.body.defined();
        changing.retain(|value| !with.body.params.contains(value));
        path.iter()
            .all(|step| is_fixed(step.0, &changing, values))
            .then_some(Self { with, read, path })
    }

    fn equals(&self, other: &Self, values: &Values) -> bool {
        let steps = self.path.iter().zip(&other.path);
        self.path.len() == other.path.len()
            && steps
                .into_iter()
                .all(|(a, b)| a.1 == b.1 && self.is_alike(other, a.0, b.0, values))
    }

    /// Whether `a` is the function of this index that `b` is of the other's.
    fn is_alike(&self, other: &Self, a: Value, b: Value, values: &Values) -> bool {
        let alike = |a, b| self.is_alike(other, a, b, values);
        match (values.definition(a), values.definition(b)) {
            (Some(&Expr::Unary(f, a)), Some(&Expr::Unary(g, b))) => f == g && alike(a, b),
            (Some(&Expr::Binary(f, a, x)), Some(&Expr::Binary(g, b, y))) => {
                f == g && alike(a, b) && alike(x, y)
            }
            _ if values.ty(a) == &Type::Scalar(Scalar::Index) && values.ty(a) == values.ty(b) => {
                let indices = other.with.body.params.iter().zip(&self.with.body.params);
                let renamed = indices.fold(values.affine(b), |form, (&theirs, &own)| {
                    form.substitute(theirs, &Affine::atom(own))
                });
                values.affine(a) == renamed
            }
            _ => a == b,
        }
    }
}

/// The first of the reads that a branch gives as `element`, with the conditions that lead there.
fn path_to(
    region: &Region,
    element: Value,
    reads: &[Value],
) -> Option<(Value, Vec<(Value, bool)>)> {
    let statement = definition_in(region, element)?;
    let Op::If {
        condition,
        then,
        otherwise,
    } = &statement.op
    else {
        return reads.contains(&element).then_some((element, Vec::new()));
    };
    let at = statement.results.iter().position(|&own| own == element)?;
    [(otherwise, false), (then, true)]
        .into_iter()
        .find_map(|(arm, holds)| {
            let (read, mut path) = path_to(arm, arm.results[at], reads)?;
            path.push((*condition, holds));
            Some((read, path))
        })
}

fn is_fixed(value: Value, changing: &FxHashSet<Value>, values: &Values) -> bool {
    let (mut pending, mut seen) = (vec![value], FxHashSet::default());
    while let Some(value) = pending.pop() {
        if changing.contains(&value) && seen.insert(value) {
            let Some(expr) = values.definition(value) else {
                return false;
            };
            expr.for_each_operand(|operand| pending.push(operand));
        }
    }
    true
}
