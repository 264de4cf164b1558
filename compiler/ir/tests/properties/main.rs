//! Properties of the builder's arithmetic, on random expressions. The interpreter shares that arithmetic with the
//! compiler, so generated programs cannot test it.

mod expressions;
mod slices;
mod soundness;

use fastrand::Rng;
use saccade_ir::{Builder, Expr, Literal, Scalar, Value};

/// Runs a property once for each seed. `SACCADE_TEST_PROGRAMS` asks for more or fewer.
fn for_each_seed(default: u64, property: impl Fn(u64, &mut Rng)) {
    let setting = |name, default| {
        std::env::var(name).map_or(default, |text| text.parse().expect("it is a number"))
    };
    let first = setting("SACCADE_TEST_SEED", 0) << 32;
    (first..first + setting("SACCADE_TEST_PROGRAMS", default))
        .for_each(|seed| property(seed, &mut Rng::with_seed(seed)));
}

/// What built code gives for these values of its parameters. `None` if it divides by zero.
fn evaluate(builder: &Builder, value: Value, known: &mut Vec<(Value, Literal)>) -> Option<Literal> {
    if let Some(pair) = known.iter().find(|pair| pair.0 == value) {
        return Some(pair.1);
    }
    let mut of = |operand: &Value| evaluate(builder, *operand, known);
    let result = match builder
        .definition(value)
        .expect("every parameter has a value")
    {
        Expr::Literal(literal) => *literal,
        Expr::Affine(form) => {
            let terms = form
                .terms
                .iter()
                .map(|(atom, factor)| Some(of(atom)?.as_integer() * i128::from(*factor)));
            Literal::integer(
                Scalar::Index,
                terms.sum::<Option<i128>>()? + i128::from(form.constant),
            )
        }
        Expr::Unary(op, a) => of(a)?.unary(*op),
        Expr::Binary(op, a, b) => of(a)?.binary(*op, of(b)?)?,
        Expr::Convert(to, a) => of(a)?.convert(*to),
        Expr::Select(condition, a, b) => {
            let (condition, a, b) = (of(condition)?, of(a)?, of(b)?);
            if condition.is_true() { a } else { b }
        }
        other => panic!("{other:?} is not arithmetic"),
    };
    known.push((value, result));
    Some(result)
}

/// The distinct expressions that the values need, literals apart.
fn needed<'a>(builder: &'a Builder, values: &[Value]) -> Vec<&'a Expr> {
    let (mut seen, mut pending, mut exprs) = (Vec::new(), values.to_vec(), Vec::new());
    while let Some(value) = pending.pop() {
        if let Some(expr) = builder
            .definition(value)
            .filter(|expr| !matches!(expr, Expr::Literal(_)) && !seen.contains(&value))
        {
            seen.push(value);
            exprs.push(expr);
            expr.for_each_operand(|operand| pending.push(operand));
        }
    }
    exprs
}
