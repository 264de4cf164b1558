//! Systems of affine inequalities over the integers, by Fourier-Motzkin elimination. Each form is at least zero.

use std::collections::BTreeMap;

use itertools::Itertools;
use saccade_ir::{Affine, Value};

/// Elimination gives up beyond these, before it grows slow or overflows.
const MOST_FORMS: usize = 400;
const LARGEST_COEFFICIENT: u64 = 1 << 22;
const LARGEST_CONSTANT: u64 = 1 << 38;

pub fn is_tame(form: &Affine) -> bool {
    form.constant.unsigned_abs() < LARGEST_CONSTANT
        && form
            .terms
            .iter()
            .all(|term| term.1.unsigned_abs() <= LARGEST_COEFFICIENT)
}

pub fn is_zero(form: Affine) -> [Affine; 2] {
    [-form.clone(), form]
}

/// Keeps the strongest of the forms that differ only in their constant.
pub fn simplified(system: impl IntoIterator<Item = Affine>) -> Vec<Affine> {
    let system = system
        .into_iter()
        .map(Affine::tightened)
        .filter(|form| form.as_constant().is_none_or(|n| n < 0));
    let sorted = system.sorted_by(|a, b| (&a.terms, a.constant).cmp(&(&b.terms, b.constant)));
    sorted.dedup_by(|a, b| a.terms == b.terms).collect()
}

/// What the system says of the other variables. It may admit points that no value of `variable` completes.
pub fn eliminate(system: &[Affine], variable: Value) -> Option<Vec<Affine>> {
    let with_sign = |sign: i64| {
        system
            .iter()
            .filter(move |form| form.coefficient(variable).signum() == sign)
    };
    if system.len() > MOST_FORMS || !system.iter().all(is_tame) {
        return None;
    }
    // An equation gives the variable's value, and the system does not grow.
    let equation =
        with_sign(1).find(|form| form.coefficient(variable) == 1 && is_equation(form, system));
    if let Some(equation) = equation {
        let value = -equation.without(variable);
        return Some(simplified(
            system.iter().map(|form| form.substitute(variable, &value)),
        ));
    }
    let combined = with_sign(1)
        .cartesian_product(with_sign(-1))
        .map(|(lower, upper)| {
            (lower.clone() * -upper.coefficient(variable))
                .plus_scaled(upper, lower.coefficient(variable))
        });
    Some(simplified(with_sign(0).cloned().chain(combined)))
}

/// The variable whose elimination makes the system grow least. Those with unit coefficients come first,
/// since eliminating them loses nothing about the integers.
fn cheapest_variable(system: &[Affine]) -> Option<Value> {
    let mut tallies: BTreeMap<Value, (bool, [usize; 2])> = BTreeMap::new();
    for form in system {
        if let Some(&(variable, _)) = form.terms.iter().find(|term| term.1 == 1)
            && is_equation(form, system)
        {
            return Some(variable);
        }
        for &(variable, coefficient) in &form.terms {
            let (is_scaled, bounds) = tallies.entry(variable).or_default();
            *is_scaled |= coefficient.abs() > 1;
            bounds[usize::from(coefficient > 0)] += 1;
        }
    }
    let growth =
        |(_, (is_scaled, [upper, lower])): &(Value, (bool, [usize; 2]))| match upper * lower {
            0 => (false, 0),
            forms => (*is_scaled, forms),
        };
    tallies
        .into_iter()
        .min_by_key(growth)
        .map(|cheapest| cheapest.0)
}

/// Whether the system also has the negation of the form.
fn is_equation(form: &Affine, system: &[Affine]) -> bool {
    let negated = || {
        form.terms
            .iter()
            .map(|&(variable, coefficient)| (variable, -coefficient))
    };
    system
        .iter()
        .any(|other| other.constant == -form.constant && other.terms.iter().copied().eq(negated()))
}

/// False only if there is surely no solution.
pub fn may_hold(system: impl IntoIterator<Item = Affine>) -> bool {
    let mut system = simplified(system);
    loop {
        if system.iter().any(|form| form.terms.is_empty()) {
            return false;
        }
        match cheapest_variable(&system).and_then(|variable| eliminate(&system, variable)) {
            Some(smaller) => system = smaller,
            None => return true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn form(x: i64, y: i64, constant: i64) -> Affine {
        Affine::atom(Value(0)) * x + Affine::atom(Value(1)) * y + constant
    }

    #[test]
    fn an_even_number_is_not_odd() {
        assert!(!may_hold(is_zero(form(2, -2, 1))));
        assert!(may_hold(is_zero(form(2, -2, 4))));
    }

    #[test]
    fn no_system_with_a_solution_is_ruled_out() {
        let forms = (-2..=2)
            .cartesian_product(-2..=2)
            .cartesian_product([-3, 0, 2])
            .collect_vec();
        for chosen in forms.into_iter().combinations(3).step_by(17) {
            let holds =
                |(x, y): (i64, i64)| chosen.iter().all(|&((a, b), c)| a * x + b * y + c >= 0);
            if (-6..=6).cartesian_product(-6..=6).any(holds) {
                assert!(
                    may_hold(chosen.iter().map(|&((a, b), c)| form(a, b, c))),
                    "{chosen:?}"
                );
            }
        }
    }
}
