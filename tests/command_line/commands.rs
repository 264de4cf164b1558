use std::fs::{self, File};

use crate::project::{Expect, Project, module, names_in, printing};

const ARGUMENT: &str = "String::toi(CommandLine::argv(1))";

#[test]
fn run_passes_on_arguments_and_the_exit_status() {
    let project = Project::new();
    project.write(
        "main.sac",
        &format!("use Array: all; int main() {{ return -{ARGUMENT}; }}"),
    );
    project.saccade("run main.sac -- -7").exits(7);
    assert_eq!(names_in(&project.path("")), ["main.sac"]);
}

#[test]
fn run_leaves_standard_input_to_the_program() {
    let project = Project::new();
    project.write("main.sac", &printing("", "FibreScanInt(stdin)"));
    project.write("input", "12\n");
    project
        .saccade("run main.sac")
        .stdin(File::open(project.path("input")).unwrap())
        .prints("12\n");
}

#[test]
fn a_built_program_needs_neither_its_source_nor_the_cache() {
    let project = Project::new();
    project.saccade("build main.sac").prints("");
    fs::remove_dir_all(project.cache()).unwrap();
    fs::remove_file(project.path("main.sac")).unwrap();
    project.program("main").env_clear().prints("45\n");
}

#[test]
fn paths_may_hold_spaces_accents_quotes_and_dashes() {
    let project = Project::new();
    project.write(
        "mes données/l'été \"1\".sac",
        &printing("use Part: all;\n#include \"ñ.h\"", "value() + MORE"),
    );
    project.write("bibliothèque à part/Part.sac", &module("Part", "40"));
    project.write("bibliothèque à part/ñ.h", "#define MORE 2\n");
    let mut build = project.saccade("build -I 'bibliothèque à part' -o 'le résultat'");
    build
        .arg("mes données/l'été \"1\".sac")
        .env("XDG_CACHE_HOME", project.path("cache à moi"))
        .prints("");
    project.program("le résultat").prints("42\n");

    project.write("-o.sac", &printing("", "3"));
    project.saccade("run ./-o.sac").prints("3\n");
}

#[test]
fn check_takes_programs_and_modules_and_writes_nothing() {
    let project = Project::new();
    project.write("Good.sac", &module("Good", "1"));
    project.write("Bad.sac", &module("Bad", "missing"));
    project.saccade("check main.sac").prints("");
    project.saccade("check Good.sac").prints("");
    project.saccade("check Bad.sac").refuses("Bad.sac:3");
    assert_eq!(
        names_in(&project.path("")),
        ["Bad.sac", "Good.sac", "main.sac"]
    );
}

#[test]
fn emitted_c_goes_to_standard_output_or_a_file() {
    let project = Project::new();
    let (c, _) = project.saccade("build main.sac --emit c").exits(0);
    assert!(c.contains("sac_run("), "{c}");
    project
        .saccade("build main.sac --emit c -o main.c")
        .prints("");
    assert_eq!(project.read("main.c"), c);
}

#[test]
fn the_ir_is_shown_after_any_pass_that_timings_names() {
    let project = Project::new();
    let (_, timings) = project.saccade("build main.sac --timings").exits(0);
    let (all, _) = project
        .saccade("build main.sac --emit ir --after all")
        .exits(0);
    let passes: Vec<&str> = all
        .lines()
        .filter_map(|line| line.strip_prefix("// after "))
        .collect();
    assert!(
        passes.len() > 1 && passes.iter().all(|pass| timings.contains(pass)),
        "{passes:?}\n{timings}"
    );
    let (first, _) = project
        .saccade("build main.sac --emit ir --after elaborate")
        .exits(0);
    assert!(all.starts_with(&first) && first.contains("main"), "{first}");
    project
        .saccade("build main.sac --emit ir --after nothing")
        .refuses("these did: elaborate");
}

#[test]
fn unchecked_drops_the_checks() {
    let project = Project::new();
    project.write("main.sac", &printing("", &format!("[4, 5, 6][{ARGUMENT}]")));
    project.saccade("run main.sac 3").refuses("main.sac:4");
    project.saccade("run --unchecked main.sac 2").prints("6\n");
    let checks = |flags| {
        project
            .saccade(&format!("build main.sac --emit c {flags}"))
            .exits(0)
            .0
            .matches("sac_fail")
            .count()
    };
    assert!(checks("--unchecked") < checks(""));
}

#[test]
fn strict_float_fuses_no_multiply_add() {
    let project = Project::new();
    // x * x is 1 + 2^-29 + 2^-60: the last term survives only if the product is not rounded.
    let head = "bool rounds(double x, double y) { return x * x - y == 0.0; }";
    let call = format!("toi(rounds(1.0 + tod({ARGUMENT}) * 0x1p-30, 1.0 + 0x1p-29))");
    project.write("main.sac", &printing(head, &call));
    project
        .saccade("run --strict-float main.sac 1")
        .prints("1\n");
}

#[test]
fn a_c_compiler_that_is_too_old_is_refused() {
    let project = Project::new();
    let old = project.script(
        "old-cc",
        "gcc \"$@\" | sed 's/^#define __GNUC__ .*/#define __GNUC__ 9/'",
    );
    project
        .saccade("run main.sac")
        .env("CC", old)
        .refuses("is gcc 9, and Saccade needs gcc 10 or clang 14");
}

#[test]
fn help_version_completions_and_header_need_no_c_compiler() {
    let project = Project::new();
    let output = |arguments| project.saccade(arguments).env("CC", "absent").exits(0).0;
    assert!(output("--help").contains("saccade run heat.sac"));
    assert_eq!(
        output("--version"),
        format!("saccade {}\n", env!("CARGO_PKG_VERSION"))
    );
    assert!(output("completions bash").contains("--strict-float"));
    assert!(output("header").contains("SACARGgetDim"));
}

#[test]
#[ignore = "needs 3 GB of memory"]
fn an_array_may_have_more_than_two_to_the_31_elements() {
    let project = Project::new();
    let program = "
        use Array: all; use StdIO: all;
        noinline bool[.,.] diagonal(int n) { return { [i,j] -> i == j | [i,j] < [n,n] }; }
        noinline long count(bool[.,.] a) { return with { ([0,0] <= iv < shape(a)) : a[iv] ? 1l : 2l; } : fold(+, 0l); }
        int main() {
            n = String::toi(CommandLine::argv(1));
            a = diagonal(n);
            printf(\"%d %d %ld\\n\", toi(a[n - 1, n - 1]), toi(a[n - 1, n - 2]), count(a));
            return 0;
        }";
    project.write("main.sac", program);
    let (output, statistics) = project
        .saccade("run main.sac 50000")
        .env("SACCADE_STATS", "1")
        .exits(0);
    assert_eq!(output, "1 0 4999950000\n");
    assert!(statistics.contains("peak_bytes=2500"), "{statistics}");
}

#[test]
fn a_few_calls_are_offered_to_the_threads() {
    let project = Project::new();
    let program = "
        use Array: all; use StdIO: all;
        int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
        int main() {
            n = String::toi(CommandLine::argv(1));
            printf(\"%d\\n\", sum({ [i] -> fibonacci(20 + i) | [i] < [n] }));
            return 0;
        }";
    project.write("main.sac", program);
    let (output, statistics) = project
        .saccade("run main.sac 4")
        .env("SACCADE_STATS", "1")
        .env("SAC_PARALLEL", "2")
        .exits(0);
    assert_eq!(output, "64079\n");
    let has_cores = std::thread::available_parallelism().unwrap().get() > 1;
    let regions = format!("parallel_regions={}", usize::from(has_cores));
    assert!(statistics.contains(&regions), "{statistics}");
}
