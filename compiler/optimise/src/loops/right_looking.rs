//! Turns a substitution that folds down columns into one that updates along rows.
//!
//!     for (j ..) x[j] = g(x[j] + sum({ [k] -> x[k] * u[k,j] | [k] < [j] }));
//!     ==>   for (k ..) { x[k] = g(x[k]); x[k+1:] += x[k] * u[k,k+1:]; }
//!
//! Legal when the fold covers exactly the earlier iterations, and needs nothing that the loop writes but the element of
//! its own index. That element is final from its iteration on, so it may give its terms to all later elements at once.
//! Each element takes in the same terms in the same order, and nothing else reads it meanwhile. Pays as the updates run
//! along memory, in lanes, and do not wait for each other.

use itertools::Itertools;
use saccade_analysis::{Access, Dependences, Stride, Variance};
use saccade_ir::*;

use super::Nest;
use crate::pass::{Pass, others};

struct Substitution<'n, 'a> {
    statement: &'a Statement,
    fold: &'a With,
    op: BinaryOp,
    write: &'n Access<'a>,
}

fn find<'n, 'a>(pass: &Pass<'a>, nest: &'n Nest<'a>) -> Option<Substitution<'n, 'a>> {
    let (root, dependences, values) = (nest.root, &nest.dependences, pass.values);
    let accesses = &dependences.accesses;
    if root.inits.len() != 1
        || accesses.irregular[0].is_some()
        || root.body.may_fail()
        || root.body.has_call()
    {
        return None;
    }
    let statement = root
        .body
        .statements
        .iter()
        .filter(|own| own.op.regions().next().is_some())
        .exactly_one()
        .ok()?;
    let Op::With(fold) = &statement.op else {
        return None;
    };
    let (&[axis], &[Output::Fold(op, start)]) = (&fold.axes[..], &fold.outputs[..]) else {
        return None;
    };
    let write = accesses.writes(0).exactly_one().ok()?;
    let (last, leading) = write.subscripts.split_last()?;
    let is_along_a_row = last.coefficient(root.index()) == 1
        && nest.is_linear(last)
        && leading
            .iter()
            .flat_map(Affine::atoms)
            .all(|atom| nest.is_invariant(atom));
    if axis
        != (Axis {
            upper: root.index(),
            ..root.axis
        })
        || !is_along_a_row
        || !write.is_of_element(values)
        || fold.body.has_loop()
        || pass.uses[start.index()] != 1
        || !Dependences::may_regroup(op, values.element(start), pass.settings)
    {
        return None;
    }
    let term = fold.body.params[0];
    let earlier = write
        .subscripts
        .iter()
        .map(|form| form.substitute(root.index(), &Affine::atom(term)))
        .collect_vec();
    let is_start =
        |read: &Access| read.statement.results == [start] && read.subscripts == write.subscripts;
    let is_harmless = |read: &Access| {
        read.is_of_element(values)
            && (is_start(read)
                || read.subscripts == earlier
                || !dependences.may_meet_when(write, read, &[]))
    };
    // The terms are computed in another iteration, which can work out only subscripts again.
    let is_available = |value: Value| {
        nest.is_invariant(value)
            || accesses.variable_of(value).is_some()
            || *values.ty(value) == Type::INDEX && nest.is_linear(&values.affine(value))
    };
    let variance = Variance::of(root.body, &[term, root.index()], values);
    let runs_down = |read: &Statement| matches!(&read.op, Op::Pure(Expr::Sel(_, at)) if [0, 1].map(|index| variance.stride_of(at, index)) == [Stride::Scattered, Stride::Contiguous]);
    let fits = accesses.reads(0).any(is_start)
        && accesses.reads(0).all(is_harmless)
        && fold.body.free_values(values).into_iter().all(is_available)
        && fold.body.any(&runs_down);
    fits.then_some(Substitution {
        statement,
        fold,
        op,
        write,
    })
}

pub fn look_right<'a>(pass: &mut Pass<'a>, nest: &Nest<'a>) -> bool {
    let Some(found) = find(pass, nest) else {
        return false;
    };
    let root = nest.root;
    let (axis, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let results = pass.repeat(axis, inits, |pass, index, carried| {
        pass.copier
            .bind_all(&root.body.params, &[index, carried[0]]);
        let start = found.fold.outputs[0].operand().expect("a fold has a start");
        for own in &root.body.statements {
            if std::ptr::eq(own, found.statement) {
                let total = pass.copier.value(start);
                pass.copier.bind(own.results[0], total);
            } else {
                pass.statements([own]);
            }
        }
        let array = pass.copier.value(root.body.results[0]);
        vec![found.give_terms(pass, nest, index, axis, array)]
    });
    pass.copier.bind_all(&root.statement.results, &results);
    pass.remarks.add(
        root.site(),
        "each finished element updates the later ones, along memory",
    );
    true
}

impl<'a> Substitution<'_, 'a> {
    /// Folds the terms of one iteration into the elements of all later ones.
    fn give_terms(
        &self,
        pass: &mut Pass<'a>,
        nest: &Nest<'a>,
        index: Value,
        all: Axis,
        array: Value,
    ) -> Value {
        let root = nest.root;
        let own = self
            .write
            .subscripts
            .iter()
            .map(|form| pass.copier.form(form))
            .collect_vec();
        let builder = pass.builder();
        let last = own.len() - 1;
        let offset = builder.sub(own[last], index);
        let mut axes = builder.single_axes(&own);
        axes[last] = Axis {
            lower: axes[last].upper,
            upper: builder.add(all.upper, offset),
        };
        builder.site = self.statement.site;
        let body = pass.over(&axes, |pass, place| {
            let later = pass.builder().sub(place[last], offset);
            pass.copier.bind(root.index(), later);
            nest.bind_versions(pass, 0, array);
            pass.statements(others(root.body, self.statement).filter(
                |own| matches!(own.op, Op::Pure(Expr::Affine(ref form)) if nest.is_linear(form)),
            ));
            let term = pass.inline(&self.fold.body, &[index])[0];
            let fuses = pass.settings.fuses();
            let builder = pass.builder();
            let total = builder.sel(array, place);
            vec![builder.fold_in(self.op, total, term, fuses)]
        });
        pass.builder()
            .plain_with(axes, body, vec![Output::Into(array)])[0]
    }
}
