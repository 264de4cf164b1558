use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::project::{Expect, Project, SACCADE, module, names_in, printing};

/// A C compiler that notes each start in the file `log`.
fn logging_compiler(project: &Project, comment: &str) -> PathBuf {
    project.script(
        "logging-cc",
        &format!(
            "echo >> '{}'; exec cc \"$@\" # {comment}",
            project.path("log").display()
        ),
    )
}

fn compiles(project: &Project, arguments: &str) -> bool {
    project.write("log", "");
    project
        .saccade(arguments)
        .env("CC", project.path("logging-cc"))
        .exits(0);
    !project.read("log").is_empty()
}

#[test]
fn only_a_change_starts_the_c_compiler() {
    let project = Project::new();
    logging_compiler(&project, "");
    assert!(compiles(&project, "run main.sac"));
    assert!(!compiles(&project, "run main.sac"));
    assert!(!compiles(&project, "build main.sac"));
    assert!(compiles(&project, "run main.sac -DX"));
    assert!(!compiles(&project, "run main.sac"));
    logging_compiler(&project, "a newer version");
    assert!(compiles(&project, "run main.sac"));
}

#[test]
fn an_edit_to_any_source_is_seen() {
    let project = Project::new();
    project.write(
        "main.sac",
        &printing("use Part: all;\n#include \"n.h\"", "value() + N"),
    );
    project.write("Part.sac", &module("Part", "10"));
    project.write("n.h", "#define N 1\n");
    project.saccade("run main.sac").prints("11\n");
    project.write("n.h", "#define N 2\n");
    project.saccade("run main.sac").prints("12\n");
    project.write("Part.sac", &module("Part", "20"));
    project.saccade("run main.sac").prints("22\n");
    project.write("main.sac", &printing("", "3"));
    project.saccade("run main.sac").prints("3\n");
}

#[test]
fn a_new_file_that_hides_another_is_seen() {
    let project = Project::new();
    project.write(
        "main.sac",
        &printing("use Part: all;\n#include \"n.h\"", "value() + N"),
    );
    project.write("far/Part.sac", &module("Part", "10"));
    project.write("far/n.h", "#define N 1\n");
    project.saccade("run main.sac -I far").prints("11\n");
    project.write("Part.sac", &module("Part", "20"));
    project.saccade("run main.sac -I far").prints("21\n");
    project.write("n.h", "#define N 2\n");
    project.saccade("run main.sac -I far").prints("22\n");
}

#[test]
fn a_header_that_has_include_looked_for_is_seen() {
    let project = Project::new();
    project.write(
        "script.sh",
        include_str!("../conformance/hosts/cache_sees_has_include.sh"),
    );
    let path = format!(
        "{}:{}",
        Path::new(SACCADE).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    project
        .command("sh", "script.sh")
        .env("PATH", path)
        .env("TMPDIR", project.path(""))
        .prints("1\n2\n");

    let head =
        "#define NAME <n.h>\n#if __has_include(NAME)\n#define N 2\n#else\n#define N 1\n#endif";
    project.write("main.sac", &printing(head, "N"));
    project.saccade("run main.sac -I far").prints("1\n");
    project.write("far/n.h", "");
    project.saccade("run main.sac -I far").prints("2\n");
}

#[test]
fn a_new_header_earlier_in_cpath_is_seen() {
    let project = Project::new();
    let head = "#include <n.h>\nexternal int m();\n#pragma header \"<m.h>\"\n#pragma linksign [0]";
    project.write("main.sac", &printing(head, "N + m()"));
    project.write("far/n.h", "#define N 1\n");
    project.write("far/m.h", "static int m(void) { return 10; }\n");
    let prints = |expected| {
        project
            .saccade("run main.sac")
            .env("CPATH", "near:far")
            .prints(expected)
    };
    prints("11\n");
    project.write("near/n.h", "#define N 2\n");
    prints("12\n");
    project.write("near/m.h", "static int m(void) { return 20; }\n");
    prints("22\n");
}

#[test]
fn a_damaged_entry_is_made_anew() {
    let project = Project::new();
    project.saccade("run main.sac").prints("45\n");
    let damages: [fn(&Path); 2] = [
        |file| fs::write(file, "").unwrap(),
        |file| fs::remove_file(file).unwrap(),
    ];
    for (damage, victims) in damages
        .into_iter()
        .zip([&[""][..], &["main", "unit.o", "saccade.h"]])
    {
        for file in walkdir::WalkDir::new(project.cache())
            .into_iter()
            .map(|entry| entry.unwrap().into_path())
        {
            if file.is_file() && victims.iter().any(|name| file.ends_with(name)) {
                damage(&file);
            }
        }
        project.saccade("run main.sac").prints("45\n");
    }
    logging_compiler(&project, "");
    assert!(compiles(&project, "run main.sac") && !compiles(&project, "run main.sac"));
}

#[test]
fn an_edit_to_a_large_program_compiles_few_units_and_moves_its_errors() {
    let project = Project::new();
    let counter = project.script(
        "counting-cc",
        "case \"$*\" in *' -c '*) echo >> log;; esac; exec cc \"$@\" -O0",
    );
    let units_compiled = |extra: &str, line: usize| {
        let steps = "x = x * 3 + x / (n + 1);".repeat(60);
        let function = |number| {
            let extra = if number == 1 { extra } else { "" };
            format!("noinline int f{number}(int x, int n) {{ {extra}{steps} return x / n; }}\n")
        };
        let calls: String = (0..60)
            .map(|number| format!("x = f{number}(x, {});", 59 - number))
            .collect();
        let functions: String = (0..60).map(function).collect();
        project.write(
            "main.sac",
            &format!("use Array: all;\n{functions}int main() {{ x = 1; {calls} return x; }}"),
        );
        project.write("log", "");
        let mut run = project.saccade("run main.sac");
        run.env("CC", &counter)
            .refuses(&format!("main.sac:{line}:"));
        project.read("log").len()
    };
    let (at_first, after_edit) = (units_compiled("", 61), units_compiled("x = x + n;\n", 62));
    assert!(at_first > 2 * after_edit, "{at_first}, then {after_edit}");
}

#[test]
fn loops_that_are_expanded_in_main_outlast_an_edit_too() {
    let project = Project::new();
    let counter = project.script(
        "counting-cc",
        "case \"$*\" in *' -c '*) echo >> log;; esac; exec cc \"$@\" -O0",
    );
    let units_compiled = |first: i32| {
        let step = |x: &[i32], factor: i32| {
            let total = x.iter().fold(0, |total, element| total ^ element);
            x.iter()
                .map(|element| (element * factor + total) & 1023)
                .collect::<Vec<_>>()
        };
        let steps = (1..first).chain(10..45);
        let expected = steps
            .clone()
            .fold((0..50).collect(), |x: Vec<i32>, factor| step(&x, factor));
        let text = |factor| {
            format!(
                "total = with {{ ([0] <= i < [n]) : x[i]; }} : fold(^, 0); x = (x * {factor} + total) & 1023;\n"
            )
        };
        let head = format!(
            "int last(int n) {{ x = iota(n); {} return x[n - 1]; }}",
            steps.map(text).collect::<String>()
        );
        project.write(
            "main.sac",
            &printing(&head, "last(49 + CommandLine::argc())"),
        );
        project.write("log", "");
        project
            .saccade("run main.sac")
            .env("CC", &counter)
            .prints(&format!("{}\n", expected[49]));
        project.read("log").len()
    };
    let (at_first, after_edit) = (units_compiled(1), units_compiled(2));
    assert!(at_first > 2 * after_edit, "{at_first}, then {after_edit}");
}

#[test]
fn an_interrupted_build_leaves_no_process_and_no_scratch() {
    let project = Project::new();
    let body = r#"case "$*" in *' -c '*) sleep 600 & echo $! >> sleepers; kill -TERM $PPID; wait;; esac; exec cc "$@""#;
    let stuck = project.script("stuck", body);
    assert_eq!(
        project
            .saccade("build main.sac")
            .env("CC", stuck)
            .status()
            .unwrap()
            .signal(),
        Some(15)
    );
    assert!(
        project
            .read("sleepers")
            .lines()
            .all(|pid| !Path::new("/proc").join(pid).exists())
    );
    assert!(
        !names_in(&project.cache())
            .iter()
            .any(|name| name.starts_with("scratch"))
    );
    assert!(!project.path("main").exists());
}

#[test]
fn a_hit_repeats_the_warnings() {
    let project = Project::new();
    project.write("main.sac", &printing("use Old: all;", "value()"));
    project.write(
        "Old.sac",
        "module Old deprecated \"take New\";\nexport all;\nint value() { return 1; }\n",
    );
    let first = project.saccade("run main.sac").exits(0);
    assert!(first.1.contains("take New"), "{first:?}");
    assert_eq!(project.saccade("run main.sac").exits(0), first);
}

#[test]
fn the_cache_is_private_and_an_open_one_is_not_used() {
    let project = Project::new();
    project.saccade("check main.sac").prints("");
    assert_eq!(fs::metadata(project.cache()).unwrap().mode() & 0o777, 0o700);
    let before = names_in(&project.cache());
    fs::set_permissions(project.cache(), Permissions::from_mode(0o777)).unwrap();
    project.saccade("run main.sac").prints("45\n");
    assert_eq!(names_in(&project.cache()), before);
}

#[test]
fn an_unusable_cache_stops_nothing_and_leaves_nothing() {
    let project = Project::new();
    fs::write(project.cache(), "a file, not a folder").unwrap();
    fs::create_dir(project.path("tmp")).unwrap();
    project
        .saccade("run main.sac")
        .env("TMPDIR", project.path("tmp"))
        .prints("45\n");
    project
        .saccade("build main.sac")
        .env("TMPDIR", project.path("tmp"))
        .prints("");
    project.program("main").prints("45\n");
    assert_eq!(names_in(&project.path("tmp")), [""; 0]);
}

#[test]
fn runs_at_once_share_an_empty_cache() {
    let project = Project::new();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| project.saccade("run main.sac").prints("45\n"));
        }
    });
    assert!(
        !names_in(&project.cache())
            .iter()
            .any(|name| name.starts_with("scratch"))
    );
}

#[test]
fn a_run_killed_while_linking_spoils_nothing() {
    let project = Project::new();
    // While `armed` exists, it cuts the linked program short and kills the saccade that started it.
    let body = r#"cc "$@" || exit
        case "$*" in *runtime.o*) [ -e armed ] || exit 0;; *) exit 0;; esac
        while [ "$1" != -o ]; do shift; done
        echo half > "$2"; kill -9 $PPID"#;
    let killer = project.script("killer", body);
    project.write("armed", "");
    assert_eq!(
        project
            .saccade("build main.sac")
            .env("CC", &killer)
            .output()
            .unwrap()
            .status
            .code(),
        None
    );
    assert!(!project.path("main").exists());
    fs::remove_file(project.path("armed")).unwrap();
    project
        .saccade("run main.sac")
        .env("CC", &killer)
        .prints("45\n");
}

#[test]
fn the_oldest_entries_and_abandoned_scratch_are_evicted() {
    let project = Project::new();
    project.saccade("check main.sac").prints("");
    for (name, megabytes, hours) in [
        ("older", 200, 3),
        ("newer", 200, 2),
        ("scratch-dead", 0, 30),
        ("scratch-live", 0, 4),
    ] {
        let file = File::create(project.cache().join(name)).unwrap();
        file.set_len(megabytes << 20).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(hours * 3600))
            .unwrap();
    }
    project.saccade("run main.sac").prints("45\n");
    let is_kept = ["older", "newer", "scratch-dead", "scratch-live"]
        .map(|name| project.cache().join(name).exists());
    assert_eq!(is_kept, [false, true, false, true]);
}
