//! No test depends on a timing: the programs print a cost, and `--objective` reads it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::project::{Expect, Project, names_in};

const TUNE: &str = r"tune main.sac --objective 'cost (\d+)' --repeats 1";

/// A program with a nest to transform, which then runs `statements`.
fn project_with(statements: &str) -> Project {
    let project = Project::new();
    let source = format!(
        "use Array: all; use StdIO: all; use CommandLine: all;
         int main() {{
             n = 40 + argc();
             a = {{ [i,j] -> i * j % 7 | [i,j] < [n,n] }};
             printf(\"%d\\n\", sum(a));
             {statements}
             return 0;
         }}"
    );
    project.write("main.sac", &source);
    project
}

const SAME_COST: &str = r#"printf("cost 5\n");"#;

/// Gives a C compiler whose `number`th executable, and later ones, print `text` instead of the program's cost.
fn compiler_that_changes(project: &Project, number: u32, text: &str) -> std::path::PathBuf {
    let count = project.path("links").display().to_string();
    let body = format!(
        r#"for word; do case $word in *unit0.c)
               echo >> {count}; [ $(wc -l < {count}) -ge {number} ] && sed -i 's/cost 5/{text}/' "$word";;
           esac; done
           exec cc "$@""#
    );
    project.script("changing-cc", &body)
}

#[test]
fn without_a_gain_the_default_is_written_and_the_search_resumes() {
    let project = project_with(SAME_COST);
    project
        .saccade(&format!("{TUNE} --resume"))
        .refuses("no search to resume");
    let (report, progress) = project.saccade(&format!("{TUNE} --evaluations 2")).exits(0);
    assert!(
        report.contains("evaluations  2\n") && report.contains("wrote the default schedule"),
        "{report}"
    );
    assert_eq!(progress.lines().count(), 3, "{progress}");
    assert_eq!(
        project.read("main.tuned.schedule"),
        "saccade schedule 2\nfrom default\n"
    );
    let (report, _) = project
        .saccade(&format!("{TUNE} --evaluations 1 --resume --tree"))
        .exits(0);
    assert!(
        report.contains("evaluations  3\n") && report.contains("     4    1.00x    1.00x  start\n"),
        "{report}"
    );
}

#[test]
fn a_cheaper_schedule_is_written_and_runs() {
    let project = project_with(SAME_COST);
    let mut tune = project.saccade(&format!(
        "{TUNE} --evaluations 1 --allow materialise -o best"
    ));
    let (report, _) = tune
        .env("CC", compiler_that_changes(&project, 2, "cost 1"))
        .exits(0);
    assert!(
        report.contains("5.00x the default") && project.read("best").contains("materialise main/a"),
        "{report}"
    );
    project
        .saccade("run main.sac --schedule best")
        .prints(&project.saccade("run main.sac").exits(0).0);
}

#[test]
fn a_differing_candidate_is_a_bug_and_never_wins() {
    let project = project_with(SAME_COST);
    let mut tune = project.saccade(&format!("{TUNE} --evaluations 1"));
    let (_, message) = tune
        .env("CC", compiler_that_changes(&project, 2, "oops"))
        .exits(101);
    assert!(
        message.contains(r#"its program printed "oops" instead of"#),
        "{message}"
    );
    assert!(
        project
            .read("main.tuned.schedule")
            .ends_with("from default\n")
    );
}

#[test]
fn output_that_varies_must_be_masked() {
    let project = project_with(
        r#"s, ns = MTClock::gettime(); printf("cost 5\nat %ld %ld\n", tol(s), tol(ns));"#,
    );
    project
        .saccade(&format!("{TUNE} --evaluations 0"))
        .refuses("--mask");
    project
        .saccade(&format!("{TUNE} --evaluations 0 --mask ^at"))
        .exits(0);
}

#[test]
fn trial_runs_write_only_to_fresh_copies() {
    let project = project_with(
        r#"for (k = 1; k < argc(); k++) {
               error, file = fopen(argv(k), "a"); fprintf(file, "more"); printf("%d\n", toi(ftell(file))); fclose(file);
           }
           printf("cost 5\n");"#,
    );
    project.write("data", "old");
    project.write("../outside", "old");
    let absolute = project.path("new").display().to_string();
    project
        .saccade(&format!(
            "{TUNE} --evaluations 0 -- data ../outside {absolute}"
        ))
        .exits(0);
    assert_eq!(
        [project.read("data"), project.read("../outside")],
        ["old", "old"]
    );
    assert_eq!(
        names_in(&project.path("")),
        ["data", "main.sac", "main.tuned.schedule"]
    );
}

#[test]
fn an_interruption_keeps_the_result() {
    let project = project_with(SAME_COST);
    let mut command = project.saccade(&format!("{TUNE} --budget 10m"));
    let mut tuner = command
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut progress = BufReader::new(tuner.stderr.take().unwrap()).lines();
    progress.nth(1).unwrap().unwrap();
    kill_process(Pid::from_child(&tuner), Signal::INT).unwrap();
    assert!(tuner.wait().unwrap().success());
    assert!(
        project
            .read("main.tuned.schedule")
            .starts_with("saccade schedule 2\n")
    );
}

#[test]
fn bad_requests_are_refused() {
    let project = project_with("");
    project
        .saccade(TUNE)
        .refuses("no line that matches the objective");
    project
        .saccade("tune main.sac -o missing/best")
        .refuses("cannot write");
    project
        .saccade("tune main.sac --input missing")
        .refuses("cannot copy");
    for flags in [
        "--allow twist",
        "--objective cost",
        "--budget soon",
        "--depth 0",
        "--tolerance nan",
    ] {
        project.saccade(&format!("tune main.sac {flags}")).exits(2);
    }
}

#[test]
fn a_library_is_tuned_through_the_command_that_calls_it() {
    let project = Project::new();
    project.write(
        "k.sac",
        "use Array: all;\ndouble total(int n) { return sum(tod(iota(n))); }",
    );
    let host = "#include <stdio.h>\n#include \"k.h\"\n\
                int main(void) { double x; k_total(1000, &x, 0); printf(\"%g\\n\", x); }";
    project.write("host.c", host);
    project.saccade("build --lib k.sac").prints("");
    project
        .command("cc", "host.c -o host -L. -lk -Wl,-rpath,$ORIGIN")
        .prints("");
    assert!(
        project
            .saccade("tune k.sac --lib --evaluations 1 -- ./host")
            .exits(0)
            .0
            .contains("evaluations  1")
    );
    project
        .saccade("tune k.sac")
        .refuses("name a command that calls it");
    project
        .saccade("tune k.sac -- true")
        .refuses("does not load the library");
}
