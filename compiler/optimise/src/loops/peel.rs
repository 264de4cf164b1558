//! Splits off the iterations at the ends of a loop that differ from the rest.
//!
//!     for (i = 0; i < n; i++) s[i] = f(s[(i + 1) % n]);   ==>   for (i = 0; i < n - 1; i++) s[i] = f(s[i + 1]);  s[n - 1] = f(s[0]);
//!     for (j = 0; j <= i; j++) if (j == i) A else B;      ==>   for (j = 0; j < i; j++) B;  A;
//!
//! Always legal, as the iterations keep their order. Pays where such subscripts and branches keep the analysis from telling
//! which iterations depend on each other.

use itertools::Itertools;
use saccade_analysis::{Dependences, Loop, Obstacle};
use saccade_ir::*;

use super::Nest;
use crate::pass::Pass;

/// In statements. The body is copied twice.
const LARGEST_BODY: usize = 250;
/// With a longer reach, the ends could be most of the loop.
const LONGEST_REACH: i64 = 16;
const MOST_CONDITIONS: usize = 64;

/// Two forms that are not negative where a remainder is its dividend less a fixed number of periods.
fn usual_period(nest: &Nest, atom: Value, values: &Values) -> Option<[Affine; 2]> {
    let &Expr::Binary(BinaryOp::Mod | BinaryOp::Rem, dividend, period) = values.definition(atom)?
    else {
        return None;
    };
    let (dividend, length) = (values.affine(dividend), values.affine(period));
    let is_long = length
        .as_constant()
        .is_none_or(|length| length > 2 * LONGEST_REACH);
    if !is_long
        || !nest.is_invariant(period)
        || !nest.is_linear(&dividend)
        || dividend.coefficient(nest.root.index()) == 0
    {
        return None;
    }
    let is_near = |offset: &Affine| {
        offset.constant.abs() <= LONGEST_REACH
            && length.atoms().all(|atom| offset.coefficient(atom) == 0)
    };
    let offset = [0, 1]
        .into_iter()
        .map(|periods| dividend.plus_scaled(&length, -periods))
        .find(is_near)?;
    Some([offset.clone(), length - offset - 1])
}

/// A form that is not negative in all iterations but the first, or all but the last, if the condition picks that one.
fn all_but_one(axis: Axis, index: Value, condition: Value, values: &Values) -> Option<Affine> {
    let (is_equation, form) = match *values.definition(condition)? {
        Expr::Unary(UnaryOp::Not, inner) => return all_but_one(axis, index, inner, values),
        Expr::Unary(op @ (UnaryOp::IsZero | UnaryOp::NonNegative), form) => {
            (op == UnaryOp::IsZero, values.affine(form))
        }
        _ => return None,
    };
    let later = Affine::atom(index) - values.affine(axis.lower) - 1;
    let earlier = values.affine(axis.upper) - Affine::atom(index) - 2;
    [later, earlier]
        .into_iter()
        .find(|rest| form == -rest.clone() - 1 || form == rest.clone() + i64::from(is_equation))
}

/// The same for the branches of a loop's body that write arrays or read them, and for those within its inner loops.
fn branches_on_an_end(root: Loop, values: &Values) -> Vec<Affine> {
    let uses_an_array = |own: &Statement| {
        matches!(
            own.op,
            Op::Pure(Expr::Sel(..) | Expr::Update(..)) | Op::With(_)
        )
    };
    let mut conditions = Vec::new();
    root.body.walk(&mut |own| {
        if let Op::If { condition, .. } = own.op
            && own.op.regions().any(|branch| branch.any(&uses_an_array))
        {
            conditions.push(condition);
        }
    });
    let mut forms = Vec::new();
    for _ in 0..MOST_CONDITIONS {
        let Some(condition) = conditions.pop() else {
            break;
        };
        match values.definition(condition) {
            Some(&Expr::Binary(BinaryOp::And | BinaryOp::Or, a, b)) => conditions.extend([a, b]),
            _ => forms.extend(all_but_one(root.axis, root.index(), condition, values)),
        }
    }
    forms.into_iter().unique().collect()
}

pub fn peel<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let wraps = |own: &Statement| matches!(own.op, Op::Pure(Expr::Binary(BinaryOp::Mod | BinaryOp::Rem, a, _)) if values.element(a) == Scalar::Index);
    let is_candidate = |root: &Loop| {
        root.body.size() <= LARGEST_BODY
            && root.has_fixed_shapes(values)
            && (root.body.any(&wraps) || !branches_on_an_end(*root, values).is_empty())
    };
    let Some(nest) = Loop::of(statement)
        .filter(is_candidate)
        .and_then(|_| Nest::of(pass, statement))
    else {
        return false;
    };
    let (root, accesses) = (nest.root, &nest.dependences.accesses);
    let atoms = accesses
        .list
        .iter()
        .flat_map(|access| &access.subscripts)
        .flat_map(Affine::atoms)
        .unique();
    let forms = atoms
        .filter_map(|atom| usual_period(&nest, atom, values))
        .flatten()
        .chain(branches_on_an_end(root, values))
        .collect_vec();
    if forms.is_empty()
        || !matches!(
            nest.dependences.roles(root, pass.settings),
            Err(Obstacle::Dependence(..))
        )
    {
        return false;
    }
    let (whole, mut carried) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let mut interior = whole;
    for form in &forms {
        let rest = pass.copier.form(&form.without(root.index()));
        interior = pass
            .builder()
            .clipped(interior, form.coefficient(root.index()), rest);
    }
    let builder = pass.builder();
    let before = Axis {
        upper: builder.min(interior.lower, whole.upper),
        ..whole
    };
    let after = Axis {
        lower: builder.max(interior.lower, interior.upper),
        ..whole
    };
    for (part, is_interior) in [(before, false), (interior, true), (after, false)] {
        pass.builder().site = root.site();
        if pass.builder().static_length(part) == Some(1) {
            carried = pass.without_rules(|pass| {
                pass.inline(root.body, &[vec![part.lower], carried].concat())
            });
            continue;
        }
        carried = pass.repeat(part, carried, |pass, index, carried| {
            pass.builder().assume_within(index, whole);
            let arguments = [vec![index], carried].concat();
            if !is_interior {
                return pass.without_rules(|pass| pass.inline(root.body, &arguments));
            }
            pass.copier.bind(root.index(), index);
            for form in &forms {
                let form = pass.copier.form(form);
                let builder = pass.builder();
                builder.assume_non_negative(builder.affine(form));
            }
            pass.inline(root.body, &arguments)
        });
    }
    pass.copier.bind_all(&statement.results, &carried);
    pass.remarks.add(
        root.site(),
        "the iterations whose subscripts wrap round run apart",
    );
    true
}

/// Makes the first element of an updated column or row an update of its own, if a branch sets it apart from folds.
///
/// The rest then reads the array with that element replaced, so none of its reads may be of that element.
pub fn peel_first_element<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let (Op::With(with), values) = (&statement.op, pass.values) else {
        return false;
    };
    let (&[Output::Into(base)], Some(choice)) = (&with.outputs[..], with.body.statements.last())
    else {
        return false;
    };
    let Ok(long) = with
        .axes
        .iter()
        .positions(|&axis| values.static_length(axis) != Some(1))
        .exactly_one()
    else {
        return false;
    };
    let Op::If {
        condition,
        then,
        otherwise,
    } = &choice.op
    else {
        return false;
    };
    let (axis, index) = (with.axes[long], with.body.params[long]);
    let later = Affine::atom(index) - values.affine(axis.lower) - 1;
    let context = pass.contexts().around(&with.body);
    if context.indices.is_empty()
        || then.has_loop() == otherwise.has_loop()
        || values.ty(with.body.results[0]).is_counted()
        || with.body.may_fail()
        || all_but_one(axis, index, *condition, values) != Some(later)
    {
        return false;
    }
    let dependences = Dependences::of_with_loop(statement, with, base, context, values);
    let (mut axes, array) = (pass.copier.axes(&with.axes), pass.copier.value(base));
    let is_inhabited = pass.builder().is_inhabited(&axes);
    if dependences.accesses.irregular[0].is_some()
        || dependences.overwritten_reads().next().is_some()
        || pass.builder().decide(is_inhabited) != Some(true)
    {
        return false;
    }
    let first = axes.iter().map(|axis| axis.lower).collect_vec();
    let element = pass.inline(&with.body, &first)[0];
    let updated = pass.builder().update(array, &first, element);
    axes[long].lower = pass.builder().plus(first[long], 1);
    pass.copier.bind(base, updated);
    let body = pass.over(&axes, |pass, index| pass.inline(&with.body, index));
    pass.copier.bind(base, array);
    let results = pass
        .builder()
        .plain_with(axes, body, vec![Output::Into(updated)]);
    pass.copier.bind_all(&statement.results, &results);
    true
}
