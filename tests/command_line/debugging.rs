//! What errors and gdb say about the user's calls.

use itertools::Itertools;
use regex::Regex;

use crate::project::{Expect, Project};

const PROGRAM: &str = "\
use Array: all;
int pick(int[.] a, int i) {
    return a[i];
}
int twice(int[.] a, int i) {
    return pick(a, i - 1)
        + pick(a, i);
}
noinline int[.] read(int[.] a, int shift) {
    return { [i] -> twice(a, 1 + i % 2 + shift) | [i] < [100000] };
}
int[.] descend(int[.] a, int depth) {
    return depth == 0 ? read(a, String::toi(CommandLine::argv(1))) : descend(a, depth - 1) + 1;
}
int outer(int n) {
    return descend(iota(n), 3)[0] - 1;
}
int main() {
    return outer(CommandLine::argc() + 1);
}
";

#[test]
fn an_error_names_the_calls_that_led_to_it() {
    let project = Project::new();
    project.write("main.sac", PROGRAM);
    let expected = [
        "in `pick`, called at main.sac:7:11",
        "in `twice`, called at main.sac:10:21",
        "in `read`, called at main.sac:13:25",
        "in `descend`, called at main.sac:13:70 (3 times)",
        "in `descend`, called at main.sac:16:12",
        "in `outer`, called at main.sac:19:12",
    ];
    let clang = which::which("clang").is_ok().then_some("clang");
    for (compiler, threads) in ["cc"]
        .into_iter()
        .chain(clang)
        .flat_map(|name| [(name, "1"), (name, "3")])
    {
        let (_, message) = project
            .saccade("run main.sac 1")
            .env("CC", compiler)
            .env("SAC_PARALLEL", threads)
            .exits(1);
        assert!(message.starts_with("main.sac:3:12: error: "), "{message}");
        assert_eq!(
            message.lines().skip(1).map(str::trim).collect::<Vec<_>>(),
            expected
        );
    }
}

#[test]
fn gdb_stops_at_a_line_and_finds_the_callers() {
    if which::which("gdb").is_err() && std::env::var_os("CI").is_none() {
        return;
    }
    let project = Project::new();
    project.write(
        "main.sac",
        &PROGRAM.replace("100000", "String::toi(CommandLine::argv(1)) + 50"),
    );
    project.saccade("build -g main.sac").prints("");
    let frames_at = |place: &str| {
        let commands =
            format!("-nx -batch -ex 'break {place}' -ex run -ex backtrace --args ./main 0");
        let (log, _) = project.command("gdb", &commands).exits(0);
        let frame =
            Regex::new(r"(?m)^#\d+ +(?:0x\w+ in )?(\w+) \(.*\) at \S*main\.sac:(\d+)$").unwrap();
        frame
            .captures_iter(&log)
            .map(|found| format!("{}:{}", &found[1], &found[2]))
            .dedup()
            .join(" ")
    };
    let frames = frames_at("main.sac:10");
    assert!(
        frames.starts_with("read:") && frames.ends_with(" descend:13 outer:16 main:19"),
        "{frames}"
    );
    let frames = frames_at("descend");
    assert!(
        frames.starts_with("descend:") && frames.ends_with(" outer:16 main:19"),
        "{frames}"
    );
    let (log, _) = project
        .command(
            "gdb",
            "-nx -batch -ex 'break descend' -ex run -ex 'print depth' --args ./main 0",
        )
        .exits(0);
    assert!(log.contains("$1 = 3"), "{log}");
}

#[test]
fn the_generated_c_has_the_names_of_variables() {
    let project = Project::new();
    let program = "use Array: all;\nint main() {\ncount = CommandLine::argc();\nramp = iota(count);\n\
                   StdIO::print(ramp);\nreturn count;\n}";
    project.write("main.sac", program);
    let (c, _) = project.saccade("build main.sac --emit c").exits(0);
    assert!(
        c.contains("return count_v")
            && Regex::new(r"ramp_v\d+ = sac_allocate")
                .unwrap()
                .is_match(&c),
        "{c}"
    );
}
