//! Simplified code gives what plain arithmetic gives, whatever the branches and loops around it let the prover assume.

use saccade_ir::{Axis, Literal, Scalar};

use crate::expressions::{Known, Pool};
use crate::{evaluate, for_each_seed, needed};

const OPERATIONS: usize = 40;

#[test]
fn simplification_keeps_every_value() {
    for_each_seed(1500, |seed, rng| {
        let mut pool = Pool::new(rng);
        for _ in 0..OPERATIONS {
            let scalar = if pool.rng.bool() {
                Scalar::I32
            } else {
                Scalar::Index
            };
            let built = match pool.rng.usize(..12) {
                0..=5 => pool.arithmetic(scalar),
                6 | 7 => Some(pool.unary_or_choice(scalar)),
                8 => enter_loop(&mut pool),
                _ => Some(pool.condition(scalar)),
            };
            let Some(built) = built else { continue };
            assert_agrees(&pool, built, seed);
            if pool.builder.element(built.value) != Scalar::Bool {
                pool.numbers.push(built);
                continue;
            }
            pool.conditions.push(built);
            if pool.rng.usize(..3) > 0 {
                pool.builder.open_branch(built.value, built.plain != 0);
            }
        }
    });
}

/// Goes into one iteration of a loop, most often its first or last.
fn enter_loop(pool: &mut Pool) -> Option<Known> {
    let (lower, upper) = (pool.number(Scalar::Index), pool.number(Scalar::Index));
    let between =
        Some(lower.plain + pool.rng.i64(0..9)).filter(|between| *between < upper.plain)?;
    let plain = pool.rng.choice([lower.plain, upper.plain - 1, between])?;
    let value = pool.builder.open_loop(&[Axis {
        lower: lower.value,
        upper: upper.value,
    }])[0];
    if pool.builder.definition(value).is_none() {
        pool.parameters.push(Known { value, plain });
    }
    Some(Known { value, plain })
}

fn assert_agrees(pool: &Pool, Known { value, plain }: Known, seed: u64) {
    let builder = &pool.builder;
    let literal = |known: &Known| {
        (
            known.value,
            Literal::integer(builder.element(known.value), known.plain.into()),
        )
    };
    let found = evaluate(
        builder,
        value,
        &mut pool.parameters.iter().map(literal).collect(),
    );
    let case = || {
        format!(
            "seed {seed}: {value} = {:?}, with {:?}",
            needed(builder, &[value]),
            pool.parameters
        )
    };
    assert_eq!(
        found.map(Literal::as_integer),
        Some(plain.into()),
        "{}",
        case()
    );
    if let Some(truth) = (builder.element(value) == Scalar::Bool)
        .then(|| builder.decide(value))
        .flatten()
    {
        assert_eq!(truth, plain != 0, "{}", case());
    }
    if builder.element(value) == Scalar::Index {
        let (form, interval) = (builder.affine(value), builder[value].interval);
        assert!(
            (interval.min..=interval.max).contains(&plain),
            "{interval:?} lacks {plain}; {}",
            case()
        );
        let is_proved_wrong =
            builder.proves(&(form.clone() - (plain + 1))) || builder.proves(&(-form + (plain - 1)));
        assert!(
            !is_proved_wrong,
            "it is proved not to be {plain}; {}",
            case()
        );
    }
}

#[test]
fn simplification_never_raises_the_cost() {
    for_each_seed(1500, |seed, rng| {
        let mut pool = Pool::new(rng);
        for _ in 0..OPERATIONS {
            let Some(built) = pool.arithmetic(Scalar::Index) else {
                continue;
            };
            pool.numbers.push(built);
            let all: Vec<_> = pool.numbers.iter().map(|known| known.value).collect();
            let cycles: u64 = needed(&pool.builder, &all)
                .iter()
                .map(|expr| expr.cycles(&pool.builder))
                .sum();
            assert!(
                cycles <= pool.plain_cycles,
                "seed {seed}: {cycles} cycles, from {}",
                pool.plain_cycles
            );
        }
    });
}
