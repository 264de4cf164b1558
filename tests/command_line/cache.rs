use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::project::{Expect, Project, module, names_in, printing};

/// A C compiler that notes each start in the file `log`.
fn logging_compiler(project: &Project, comment: &str) -> PathBuf {
    project.script("logging-cc", &format!("echo >> '{}'; exec cc \"$@\" # {comment}", project.path("log").display()))
}

fn compiles(project: &Project, arguments: &str) -> bool {
    project.write("log", "");
    project.saccade(arguments).env("CC", project.path("logging-cc")).exits(0);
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
    project.write("main.sac", &printing("use Part: all;\n#include \"n.h\"", "value() + N"));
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
    project.write("main.sac", &printing("use Part: all;\n#include \"n.h\"", "value() + N"));
    project.write("far/Part.sac", &module("Part", "10"));
    project.write("far/n.h", "#define N 1\n");
    project.saccade("run main.sac -I far").prints("11\n");
    project.write("Part.sac", &module("Part", "20"));
    project.saccade("run main.sac -I far").prints("21\n");
    project.write("n.h", "#define N 2\n");
    project.saccade("run main.sac -I far").prints("22\n");
}

#[test]
fn a_hit_repeats_the_warnings() {
    let project = Project::new();
    project.write("main.sac", &printing("use Old: all;", "value()"));
    project.write("Old.sac", "module Old deprecated \"take New\";\nexport all;\nint value() { return 1; }\n");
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
    project.saccade("run main.sac").env("TMPDIR", project.path("tmp")).prints("45\n");
    project.saccade("build main.sac").env("TMPDIR", project.path("tmp")).prints("");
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
    assert!(!names_in(&project.cache()).iter().any(|name| name.starts_with("scratch")));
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
    assert_eq!(project.saccade("build main.sac").env("CC", &killer).output().unwrap().status.code(), None);
    assert!(!project.path("main").exists());
    fs::remove_file(project.path("armed")).unwrap();
    project.saccade("run main.sac").env("CC", &killer).prints("45\n");
}

#[test]
fn the_oldest_entries_and_abandoned_scratch_are_evicted() {
    let project = Project::new();
    project.saccade("check main.sac").prints("");
    for (name, megabytes, hours) in
        [("older", 200, 3), ("newer", 200, 2), ("scratch-dead", 0, 30), ("scratch-live", 0, 4)]
    {
        let file = File::create(project.cache().join(name)).unwrap();
        file.set_len(megabytes << 20).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap();
    }
    project.saccade("run main.sac").prints("45\n");
    let is_kept = ["older", "newer", "scratch-dead", "scratch-live"].map(|name| project.cache().join(name).exists());
    assert_eq!(is_kept, [false, true, false, true]);
}
