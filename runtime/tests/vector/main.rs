//! `saccade_vector.h` against the C library. `check.c` itself fails on a wrong special or exact value,
//! and on a lane that differs from the scalar function.

use std::path::Path;
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SAMPLES: &str = "4000";

/// The largest error allowed, in ulps: the second cell of the function's row in the manual. The others are exact.
fn bound(function: &str) -> f64 {
    let start = format!("| `{function}` |");
    let mut rows = include_str!("../../../docs/arithmetic.md")
        .lines()
        .filter_map(|line| line.strip_prefix(&start));
    rows.find_map(|cells| cells.split('|').next()?.trim().parse().ok())
        .unwrap_or(0.0)
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn compile(vector_bits: u32, real_bits: u32, flags: &[&str]) -> Command {
    let mut gcc = Command::new("gcc");
    gcc.args([
        "-std=c11",
        "-O1",
        "-fno-math-errno",
        "-Wall",
        "-Werror",
        "-Wno-psabi",
        "-Iinclude",
    ])
    .args(flags);
    gcc.args([
        format!("-DBITS={real_bits}"),
        format!("-DLANES={}", vector_bits / real_bits),
    ]);
    gcc.arg("tests/vector/check.c").current_dir(ROOT);
    gcc
}

fn check(vector_bits: u32, flags: &[&str]) {
    for real_bits in [64, 32]
        .into_iter()
        .filter(|&real_bits| real_bits < vector_bits)
    {
        let name = format!("vector-{vector_bits}-{real_bits}{}", flags.concat());
        let checker = Path::new(env!("CARGO_TARGET_TMPDIR")).join(&name);
        output_of(
            compile(vector_bits, real_bits, flags)
                .args(["-lm", "-o"])
                .arg(&checker),
        );
        let errors = output_of(Command::new(checker).arg(SAMPLES));
        assert_eq!(errors.lines().count(), 41);
        for (function, ulps) in errors.lines().map(|line| line.split_once(' ').unwrap()) {
            assert!(
                ulps.parse::<f64>().unwrap() <= bound(function),
                "{name}: {function} is off by {ulps} ulps"
            );
        }
    }
}

#[test]
fn bounds_hold_on_the_baseline_processor() {
    check(128, &["-ffp-contract=off"]);
}

#[test]
fn bounds_hold_on_this_processor_at_every_width() {
    for vector_bits in [64, 128, 256, 512] {
        check(vector_bits, &["-march=native", "-ffp-contract=off"]);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_avx512_instructions_compile() {
    for real_bits in [64, 32] {
        let assembly =
            output_of(compile(512, real_bits, &["-march=skylake-avx512"]).args(["-S", "-o", "-"]));
        assert!(
            assembly
                .lines()
                .any(|line| line.contains("vfmadd") && line.contains("zmm"))
        );
    }
}
