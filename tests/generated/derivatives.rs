//! Differentiates random programs. Forward and reverse mode must agree by the dot-product test, and both with central
//! differences wherever the two one-sided differences show no kink.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use itertools::Itertools;
use saccade_ir::{Settings, Stage};

use crate::batch::{Variant, Workshop};
use crate::generator::{self, Program};
use crate::recipe::Recipe;

const PRELUDE: &str = include_str!("derivatives.sac");
const PROGRAMS_IN_A_BATCH: usize = 10;
/// As in `derivatives.sac`.
const STEP: f64 = 1e-6;

#[derive(Debug, Default)]
pub struct Tally {
    pub programs: usize,
    /// Those that the C compiler built too.
    pub compiled: usize,
    /// Those with a slope that is not zero, and those of them that had no kink at the point.
    pub sloped: usize,
    pub smooth: usize,
    pub failures: usize,
}

/// All programs run in the interpreter, and one batch in `compiled_share` as an executable too.
pub fn run(count: usize, compiled_share: usize, seed: u64) -> Tally {
    let (workshop, mut rng, mut tally) = (Workshop::new(), Rng::with_seed(seed), Tally::default());
    for (batch, first) in (0..count).step_by(PROGRAMS_IN_A_BATCH).enumerate() {
        let programs = std::iter::repeat_with(|| Program::real_valued(&Recipe::random(&mut rng)));
        let programs = programs
            .flatten()
            .take(PROGRAMS_IN_A_BATCH.min(count - first))
            .collect_vec();
        let path = workshop.path("batch.sac");
        fs::write(&path, source(&programs)).unwrap();
        let settings = Settings {
            optimise: batch % 4 != 3,
            tiny_blocks: batch.is_multiple_of(2),
            ..Settings::default()
        };
        let mut differentiated = workshop.elaborate(&path);
        saccade_differentiate::differentiate(
            &mut differentiated,
            &settings,
            saccade::passes::simplify,
        )
        .unwrap();
        saccade_ir::verify(&differentiated, Stage::WithLoops).unwrap();
        let is_compiled = batch.is_multiple_of(compiled_share);
        if is_compiled {
            let variant = Variant::new(
                batch / compiled_share,
                &mut Rng::with_seed(seed + batch as u64),
            );
            let build = workshop.build_optimised(&path, &variant);
            assert_eq!(build.status, Some(0), "{}", build.errors);
            tally.compiled += programs.len();
        }
        for (number, program) in programs.iter().enumerate() {
            let interpreted =
                saccade_interpret::run(&differentiated, &["batch".into(), number.to_string()]);
            let mut verdict = judge(&interpreted.output);
            if let Ok(slope) = verdict {
                tally.sloped += usize::from(slope != Slope::Zero);
                tally.smooth += usize::from(slope == Slope::Smooth);
            }
            if is_compiled && verdict.is_ok() {
                let runs = workshop.runs("optimised", number);
                verdict = match runs
                    .iter()
                    .map(|run| (&run.output, run.statistic("live_at_exit")))
                    .all_equal_value()
                {
                    Ok((output, Some(0))) => judge(output),
                    _ => Err(format!(
                        "it leaks, fails or depends on the threads: {runs:?}"
                    )),
                };
            }
            if let Err(fault) = verdict {
                let kept = Path::new(env!("CARGO_TARGET_TMPDIR"))
                    .join(format!("derivative-{seed}-{}.sac", first + number));
                println!("{}, with {settings:?}: {fault}", kept.display());
                fs::write(kept, source(std::slice::from_ref(program))).unwrap();
                tally.failures += 1;
            }
        }
        tally.programs += programs.len();
        println!("{tally:?}");
    }
    tally
}

/// Each program becomes a function of a vector that is added to its real inputs, and gives a weighted sum of all
/// the reals that it would show.
fn source(programs: &[Program]) -> String {
    let mut text = [generator::PRELUDE, PRELUDE].concat();
    for (number, program) in programs.iter().enumerate() {
        let body = program
            .statements
            .join("\n    ")
            .replace("noise(", "varied(point, ");
        let body = body
            .replace("show(", "score += weighed(")
            .replace("show_roughly(", "score += weighed(");
        let functions = program.functions.join("\n");
        let head = "noinline double objective#(double[.] point)";
        text += &format!(
            "{functions}\n{head}\n{{\n    score = 0.0;\n    {body}\n    return score;\n}}\n"
        )
        .replace('#', &number.to_string());
    }
    let calls = (0..programs.len())
        .map(|number| format!("    if (number == {number}) probe(objective{number});\n"))
        .join("");
    text + &format!("\nint main()\n{{\n    number = toi(argv(1));\n{calls}    return 0;\n}}\n")
}

#[derive(Clone, Copy, PartialEq)]
enum Slope {
    Zero,
    /// Or a jump, or so large a value that differences show nothing.
    AtKink,
    Smooth,
}

fn judge(output: &str) -> Result<Slope, String> {
    let numbers: Vec<f64> = output
        .split_whitespace()
        .filter_map(|word| word.parse().ok())
        .collect();
    let [
        before,
        value,
        after,
        forward_value,
        reverse_value,
        forward,
        reverse,
        size,
    ] = numbers[..]
    else {
        return Err(format!("it printed {output:?}"));
    };
    if !value.is_finite() {
        return Ok(Slope::Zero);
    }
    let require = |holds: bool, fault: &str| {
        if holds {
            Ok(())
        } else {
            Err(format!("{fault}: {numbers:?}"))
        }
    };
    let is_near = |a: f64, b: f64, tolerance: f64| (a - b).abs() <= tolerance;
    let value_tolerance = 1e-9 * (value.abs() + size + 1.0);
    require(
        is_near(forward_value, value, value_tolerance)
            && is_near(reverse_value, value, value_tolerance),
        "the values differ",
    )?;
    require(
        is_near(forward, reverse, 1e-9 * (size + 1.0)),
        "the modes differ",
    )?;
    let (left, right) = ((value - before) / STEP, (after - value) / STEP);
    let (tolerance, rounding) = (1e-4 * (size + 1.0), 1e-14 * value.abs() / STEP);
    if !is_near(left, right, tolerance) || rounding > tolerance {
        return Ok(Slope::AtKink);
    }
    require(
        is_near(forward, 0.5 * (left + right), tolerance),
        "the differences disagree",
    )?;
    Ok(if size == 0.0 {
        Slope::Zero
    } else {
        Slope::Smooth
    })
}
