//! `saccade transform` and `--schedule`.

use std::fs::File;
use std::process::Command;

use itertools::Itertools;

use crate::project::{Expect, Project, names_in};

const MANUAL: &str = include_str!("../../docs/schedules.md");
const STORED_PROGRAM: &str = include_str!("schedules/stored.sac");
const VERSION_ONE: &str = include_str!("schedules/version-1.schedule");
const NUSSINOV: &str = include_str!("../../examples/nussinov.sac");

fn blocks(language: &str) -> Vec<&'static str> {
    MANUAL
        .split("```")
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

fn project_of(source: &str) -> Project {
    let project = Project::new();
    project.write("sweep.sac", source);
    project
}

/// Its program is the manual's.
fn project() -> Project {
    project_of(blocks("sac")[0])
}

impl Project {
    fn under(&self, schedule: &str, command: &str) -> Command {
        self.write("sweep.schedule", schedule);
        self.saccade(&format!("{command} sweep.sac --schedule sweep.schedule"))
    }

    /// All that the optimiser does under these lines.
    fn taken(&self, lines: &str) -> String {
        self.under(
            &format!("saccade schedule 2\n{lines}"),
            "transform --default",
        )
        .exits(0)
        .0
    }

    fn piped(&self, commands: &str) -> Command {
        self.write("commands", commands);
        let mut transform = self.saccade("transform sweep.sac");
        transform.stdin(File::open(self.path("commands")).unwrap());
        transform
    }
}

#[test]
fn the_manuals_schedules_keep_the_result() {
    let project = project();
    assert_eq!(blocks("schedule").len(), 2);
    for schedule in blocks("schedule") {
        project.under(schedule, "run").prints(blocks("output")[0]);
    }
}

#[test]
fn the_manual_has_every_step() {
    for name in saccade::steer::names() {
        assert!(MANUAL.contains(&format!("| `{name} f/")), "{name}");
    }
}

#[test]
fn the_default_schedule_replays_to_the_same_c() {
    let examples = [
        include_str!("../../examples/heat.sac"),
        include_str!("../../examples/matmul.sac"),
        NUSSINOV,
    ];
    for source in examples.into_iter().chain([STORED_PROGRAM]) {
        let project = project_of(source);
        let (schedule, _) = project.saccade("transform sweep.sac --default").exits(0);
        assert!(
            schedule.starts_with("saccade schedule 2\nfrom scratch\n"),
            "{schedule}"
        );
        let (c, _) = project.saccade("build sweep.sac --emit c").exits(0);
        assert!(
            project.under(&schedule, "build --emit c").exits(0).0 == c,
            "{schedule}"
        );
        assert!(
            project
                .under("saccade schedule 2\nfrom scratch", "build --emit c")
                .exits(0)
                .0
                != c
        );
    }
}

#[test]
fn an_illegal_step_is_refused_with_its_dependence() {
    let project = project();
    let unskewed = blocks("schedule")[0].replace("skew ", "# ");
    assert_eq!(
        project.under(&unskewed, "build").exits(1).1,
        blocks("text")[0]
    );
    for step in [
        "interchange sweep/i sweep/j",
        "unroll-and-jam sweep/i sweep/j",
        "parallelise sweep/i",
    ] {
        project
            .piped(step)
            .refuses("`a` that is written at sweep.sac:9 may be read at sweep.sac:8");
    }
    assert!(!project.path("sweep").exists());
}

#[test]
fn a_place_outlasts_other_edits_but_not_its_own() {
    let (source, schedule) = (blocks("sac")[0], blocks("schedule")[0]);
    let project = project_of(&source.replace(
        "    b = ",
        "\n    for (i = 0; i < 2; i++) a[i,i] = i;\n    b = ",
    ));
    project.under(schedule, "transform --default").exits(0);
    project.write(
        "sweep.sac",
        &source.replace("c = ", "cc = ").replace("sum(c)", "sum(cc)"),
    );
    let (_, message) = project.under(schedule, "run").exits(1);
    assert!(
        message.contains("sweep.schedule:7: ")
            && message.contains("has no place `main/c`; did you"),
        "{message}"
    );
}

#[test]
fn a_version_one_file_is_followed() {
    let project = project_of(STORED_PROGRAM);
    project
        .under(VERSION_ONE, "run")
        .prints("43381294 4044322 0 11\n");
    let (taken, _) = project.under(VERSION_ONE, "transform --default").exits(0);
    for step in [
        "tile sweep/i sweep/j size=8,8",
        "fuse main/low main/high",
        "vectorise product/j vectors=2",
    ] {
        assert!(taken.lines().contains(&step), "{taken}");
    }
    let from_windows = format!("\u{feff}{}", VERSION_ONE.replace('\n', "\r\n"));
    project
        .under(&from_windows, "transform --default")
        .prints(&taken);
}

#[test]
fn hard_cases_are_listed_and_keep_their_results() {
    let (project, schedule) = (
        project_of(include_str!("schedules/hard.sac")),
        include_str!("schedules/hard.schedule"),
    );
    let (plain, _) = project.saccade("run -O0 sweep.sac").exits(0);
    project.under(schedule, "run --tiny-blocks").prints(&plain);
    project.saccade("transform sweep.sac --default").exits(0);
}

#[test]
fn rows_end_rightly_under_any_number_of_vectors() {
    let project = project_of(include_str!("schedules/row_ends.sac"));
    let (plain, _) = project.saccade("run -O0 sweep.sac").exits(0);
    for vectors in [1, 3, 8, 9, 16] {
        let schedule = format!("saccade schedule 2\nvectorise everywhere vectors={vectors}");
        project.under(&schedule, "run").prints(&plain);
    }
}

#[test]
fn an_edited_schedule_is_not_answered_from_the_cache() {
    let project = project();
    project
        .under("saccade schedule 2\nfrom scratch", "run")
        .prints(blocks("output")[0]);
    project
        .under("saccade schedule 2\ntile f/gone", "run")
        .refuses("no place `f/gone`");
}

#[test]
fn mistakes_in_a_file_have_their_lines() {
    let project = project();
    project
        .under("saccade schedule 3", "run")
        .refuses("sweep.schedule:1: this schedule has version 3");
    project
        .under("\0\u{7f}ELF", "run")
        .refuses("sweep.schedule:1: a schedule begins with");
    project
        .saccade("run sweep.sac --schedule missing")
        .refuses("cannot read");
    project
        .under("saccade schedule 2", "run -O0")
        .refuses("-O0");
    for (line, words) in [
        ("vectorize main/c", "did you mean `vectorise`?"),
        ("tile sweep/j size=1", "from 2 to 65536"),
        ("tile main/c", "as in `main/c:i`"),
        ("tile main/c:z", "no axis `z`"),
        ("interchange sweep/i", "the names of 2 `for` loops"),
        ("tile everywhere sise=4", "no parameter `sise`"),
        ("vectorise everywhere vectors=0", "from 1 to 16"),
        ("split first", "no legal match"),
    ] {
        let (_, message) = project
            .under(&format!("saccade schedule 2\n\n{line}"), "build")
            .exits(1);
        assert!(
            message.starts_with("error: sweep.schedule:3: ") && message.contains(words),
            "{message}"
        );
    }
}

#[test]
fn a_fusion_in_the_wrong_order_is_told_the_right_one() {
    let schedule = "saccade schedule 2\nfuse main/high main/low";
    project_of(STORED_PROGRAM)
        .under(schedule, "build")
        .refuses("write `fuse main/low main/high`");
}

#[test]
fn first_and_everywhere_take_the_matches_that_are_left() {
    let project = project();
    let parallel = |lines: &str| {
        project
            .taken(&format!("from scratch\n{lines}"))
            .matches("parallelise")
            .count()
    };
    assert_eq!(
        [1, 2].map(|count| parallel(&"parallelise first\n".repeat(count))),
        [1, 2]
    );
    assert!(parallel("parallelise everywhere") > 2);
    assert!(
        !project
            .taken("no vectorise everywhere")
            .contains("vectorise")
    );
    assert!(
        project
            .taken("vectorise main/c vectors=2\nvectorise everywhere")
            .contains("vectorise main/c vectors=2")
    );
    assert!(
        project
            .taken("vectorise everywhere vectors=3")
            .contains("vectorise main/c vectors=3")
    );
}

#[test]
fn a_transposed_copy_stays_outside_later_tiles() {
    let steps = "from scratch\npack nussinov/i\nvectorise nussinov/k\ntile nussinov/i nussinov/j";
    let taken = project_of(NUSSINOV).taken(steps);
    assert_eq!(
        taken
            .lines()
            .filter(|line| line.starts_with("pack"))
            .collect_vec(),
        ["pack nussinov/i.tile"]
    );
}

#[test]
fn the_list_has_the_legal_steps_alone() {
    let (list, _) = project()
        .saccade("transform sweep.sac --list --from-scratch")
        .exits(0);
    let steps = list.lines().map(|line| &line[5..]).collect_vec();
    for step in [
        "skew sweep/i sweep/j factor=1",
        "vectorise sweep/j",
        "fold main/a",
        "parallelise main/c",
    ] {
        assert!(steps.contains(&step), "{list}");
    }
    assert!(
        !list.contains("interchange sweep/i") && !list.contains("parallelise sweep/i"),
        "{list}"
    );
}

#[test]
fn commands_come_from_a_pipe() {
    let project = project();
    let commands = "\u{feff}skew sweep/i sweep/j\r\nlist tile\n\n2 size=16,64\napply unroll sweep/j\nundo\n\
                    show nests\nshow c\ntime\nsave my steps\nquit\nnonsense";
    let (said, _) = project.piped(commands).exits(0);
    for words in [
        "  2  tile sweep/i sweep/j size=32,32\n",
        "undone: unroll sweep/j\n",
        "sweep/j.tile",
        "#include",
    ] {
        assert!(said.contains(words), "{said}");
    }
    assert!(
        said.lines()
            .last()
            .unwrap()
            .strip_suffix(" s")
            .unwrap()
            .parse::<f64>()
            .is_ok()
    );
    let saved =
        "saccade schedule 2\nfrom default\nskew sweep/i sweep/j\ntile sweep/i sweep/j size=16,64\n";
    assert_eq!(project.read("my steps"), saved);
}

#[test]
fn a_mistake_ends_a_script_before_it_saves() {
    let project = project();
    project
        .piped("fold main/a\n7\nsave steps")
        .refuses("command 2: the last `list` has no step 7");
    project.piped("undo\nsave steps").refuses("no step to undo");
    project.piped("save sweep.sac").refuses("would overwrite");
    assert_eq!(
        names_in(&project.path("")),
        ["commands", "main.sac", "sweep.sac"]
    );
}
