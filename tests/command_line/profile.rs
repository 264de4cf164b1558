use crate::project::{Expect, Project};

const PROGRAM: &str = "\
use Array: all;
use StdIO: all;
int fib(int n) {
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}
noinline int[.] ramp(int n) {
    return iota(n);
}
int main() {
    n = String::toi(CommandLine::argv(1));
    a = { [i] -> fib(10 + i % 2) + ramp(100 + i % 2)[i % 100] | [i] < [n] };
    printf(\"%d\\n\", sum(a));
    return 0;
}
";

#[test]
fn counts_are_exact_under_threads_and_recursion() {
    let project = Project::new();
    project.write("main.sac", PROGRAM);
    for threads in ["1", "4"] {
        let mut run = project.saccade("run --profile main.sac 1000");
        run.env("SAC_PARALLEL", threads)
            .env("SACCADE_EAGER", "1")
            .env("SACCADE_PROFILE", "rows")
            .prints("121500\n");
        let rows = project.read("rows");
        let counts: Vec<_> = rows
            .lines()
            .map(|row| row.split_once('\t').unwrap().1)
            .collect();
        assert!(counts.contains(&"232000\t0\tfib\t3\tmain.sac"), "{rows}");
        assert!(
            counts.contains(&"1000\t402000\tramp\t7\tmain.sac"),
            "{rows}"
        );
    }
    let (output, tables) = project.saccade("run --profile main.sac 1000").exits(0);
    assert_eq!(output, "121500\n");
    assert!(
        tables.contains("1000    402.0 kB  ramp\n") && tables.contains("  return iota(n);\n"),
        "{tables}"
    );
    let (_, lines) = tables.split_once("  line\n").unwrap();
    let seconds = lines.lines().map(|line| {
        line.split_whitespace()
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap()
    });
    assert!(seconds.rev().is_sorted(), "{tables}");
}

#[test]
fn without_the_flag_nothing_is_counted() {
    let project = Project::new();
    project.write("main.sac", PROGRAM);
    assert!(
        !project
            .saccade("build main.sac --emit c")
            .exits(0)
            .0
            .to_lowercase()
            .contains("profile")
    );
}

#[test]
fn listed_steps_start_where_the_time_goes() {
    let project = Project::new();
    let program = "use Array: all;\nuse Math: all;\nint main() {\n\
                   n = String::toi(CommandLine::argv(1));\n\
                   setup = { [i,j,k] -> tod(i + j * k) | [i,j,k] < [20,20,n / 1000000] };\n\
                   StdIO::print(setup);\n\
                   work = { [i] -> sin(tod(i)) | [i] < [n] };\n\
                   for (t = 0; t < 20; t++) work = { [i] -> sin(work[i] + work[n - 1 - i]) | [i] < [n] };\n\
                   return toi(sum(work) > 1e30);\n}";
    project.write("main.sac", program);
    let first_step = |arguments: &str| {
        let (listed, _) = project
            .saccade(&format!("transform --list main.sac {arguments}"))
            .exits(0);
        listed.lines().next().unwrap().to_owned()
    };
    assert!(
        first_step("").contains("main/setup"),
        "without its argument the program fails, and depth decides"
    );
    assert!(!first_step("3000000").contains("main/setup"));
}
