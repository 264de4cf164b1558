//! Random programs must do the same in the interpreter, at `-O0` and optimised. See `docs/testing.md`.

mod batch;
mod coverage;
mod generator;
mod judge;
mod recipe;
mod shrink;

use std::path::Path;
use std::time::Duration;
use std::{env, fs, thread};

use fastrand::Rng;

use crate::batch::{Variant, Workshop};
use crate::coverage::Coverage;
use crate::generator::Program;
use crate::recipe::Recipe;

const PROGRAMS_IN_A_BATCH: usize = 50;
/// What elaboration asks for.
const STACK_BYTES: usize = 1 << 30;

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn generated_programs_agree() {
    thread::Builder::new().stack_size(STACK_BYTES).spawn(run).unwrap().join().unwrap();
}

fn run() {
    let (seed, count) = (setting("SACCADE_TEST_SEED", 1), setting("SACCADE_TEST_PROGRAMS", 200) as usize);
    let patience = Duration::from_secs(setting("SACCADE_TEST_SHRINK_SECONDS", 60));
    let (workshop, mut coverage, mut rng) = (Workshop::new(), Coverage::default(), Rng::with_seed(seed));
    let mut failures = 0;
    for batch in 0..count.div_ceil(PROGRAMS_IN_A_BATCH) {
        let variant = Variant::new(batch, &mut rng);
        let programs: Vec<_> = (0..PROGRAMS_IN_A_BATCH).map(|_| Program::new(&Recipe::random(&mut rng))).collect();
        for fault in workshop.faults(&programs, &variant, Some(&mut coverage)) {
            let (number, fault) = shrink::locate(&workshop, &programs, &variant, fault);
            let (program, fault) = shrink::shrink(&workshop, &programs[number].recipe, &variant, fault, patience);
            let name = format!("generated-{seed}-{}.sac", batch * PROGRAMS_IN_A_BATCH + number);
            let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
            println!("{}, with {variant:?}: {fault}\n    {}\n", path.display(), program.statements.join("\n    "));
            let directives = format!("// flags: {}\n// args: 0\n", variant.flags.join(" "));
            fs::write(path, directives + &generator::source(&[program])).unwrap();
            failures += 1;
        }
        println!("{} programs, {failures} failures", (batch + 1) * PROGRAMS_IN_A_BATCH);
    }
    println!("{coverage}");
    assert_eq!(failures, 0, "programs disagree");
    assert_eq!(coverage.missing(), [""; 0], "no program reached these");
}
