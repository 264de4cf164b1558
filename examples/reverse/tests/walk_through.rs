//! Follows docs/extending.md.

use std::fs;
use std::process::Command;

const PAGE: &str = include_str!("../../../docs/extending.md");

fn blocks(language: &str) -> Vec<&'static str> {
    PAGE.split("```")
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

/// Standard output if the command succeeds on the page's program, and otherwise standard error.
fn saccade(command: &[&str], schedule: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("sweep.sac"), blocks("sac")[0]).unwrap();
    fs::write(folder.path().join("steps"), schedule).unwrap();
    let mut saccade = Command::new(env!("CARGO_BIN_EXE_saccade-reverse"));
    saccade
        .args(command)
        .args(["sweep.sac", "--schedule", "steps"]);
    let done = saccade
        .current_dir(&folder)
        .env("XDG_CACHE_HOME", folder.path())
        .output()
        .unwrap();
    let [output, errors] =
        [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if done.status.success() {
        Ok(output)
    } else {
        Err(errors)
    }
}

#[test]
fn the_page_quotes_the_source() {
    assert_eq!(blocks("rust").len(), 5);
    for excerpt in blocks("rust") {
        assert!(
            include_str!("../src/main.rs").contains(excerpt),
            "{excerpt}"
        );
    }
}

#[test]
fn it_is_listed_only_where_it_is_legal() {
    let list = saccade(&["transform", "--list"], "saccade schedule 2").unwrap();
    assert!(
        list.contains("reverse sweep/j\n") && !list.contains("reverse sweep/i"),
        "{list}"
    );
    let refusal = saccade(&["run"], "saccade schedule 2\nreverse sweep/i").unwrap_err();
    assert!(
        refusal.contains("written at sweep.sac:9 may be read at sweep.sac:8"),
        "{refusal}"
    );
}

#[test]
fn it_makes_an_interchange_legal() {
    let schedule = blocks("schedule")[0];
    assert_eq!(saccade(&["run"], schedule).unwrap(), blocks("output")[0]);
    let refusal = saccade(&["run"], &schedule.replace("reverse sweep/j", "")).unwrap_err();
    assert!(
        refusal.contains("`interchange sweep/i sweep/j` is refused"),
        "{refusal}"
    );
}
