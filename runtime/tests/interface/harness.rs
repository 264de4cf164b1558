//! Builds the C programs of `c/` against the runtime, and runs their scenarios.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

static FOLDER: LazyLock<PathBuf> =
    LazyLock::new(|| Path::new(env!("CARGO_TARGET_TMPDIR")).join("runtime"));

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args([
            "rustc",
            "--lib",
            "--crate-type",
            "staticlib",
            "--target-dir",
        ])
        .arg(&*FOLDER)
        .current_dir(ROOT);
    Outcome::of(cargo.env("CARGO_BUILD_BUILD_DIR", &*FOLDER)).assert_success();
    FOLDER.join("debug/libsaccade_runtime.a")
});

pub struct Program(PathBuf);

impl Program {
    pub fn build(name: &str, flags: &[&str]) -> Program {
        let sources = Path::new(ROOT).join("tests/interface/c");
        let executable = FOLDER.join(format!("{name}{}", flags.concat()));
        let mut gcc = Command::new("gcc");
        gcc.args([
            "-std=c11",
            "-O1",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-Wl,--gc-sections,-S",
        ])
        .args(flags);
        gcc.arg("-I").arg(Path::new(ROOT).join("include"));
        gcc.args([
            sources.join(name).with_extension("c"),
            sources.join("recursion.c"),
            LIBRARY.clone(),
        ]);
        Outcome::of(
            gcc.args(["-lpthread", "-ldl", "-lm", "-o"])
                .arg(&executable),
        )
        .assert_success();
        Program(executable)
    }

    /// Runs a shell line in which `$0` is the program.
    pub fn shell(&self, line: &str) -> Outcome {
        Outcome::of(
            Command::new("/bin/sh")
                .env_clear()
                .args(["-c", line])
                .arg(&self.0),
        )
    }

    pub fn run(&self, scenario: &str) -> Outcome {
        self.run_with("", scenario)
    }

    pub fn run_with(&self, variables: &str, arguments: &str) -> Outcome {
        self.shell(&format!("{variables} \"$0\" {arguments}"))
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Outcome {
    fn of(command: &mut Command) -> Outcome {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome {
            status: output.status.code(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn assert_success(&self) -> &Self {
        assert_eq!(self.status, Some(0), "{}", self.err);
        self
    }

    #[track_caller]
    pub fn assert_error(&self, report: &str) -> &Self {
        assert_eq!(
            (self.status, self.err.as_str()),
            (Some(1), format!("{report}\n").as_str())
        );
        self
    }

    #[track_caller]
    pub fn assert_statistic(&self, expected: &str) -> &Self {
        assert!(
            self.assert_success()
                .err
                .split_whitespace()
                .any(|word| word == expected),
            "{}",
            self.err
        );
        self
    }
}
