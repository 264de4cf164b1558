//! A folder of sources with a cache of its own, and assertions on commands that run in it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use itertools::Itertools;
use tempfile::TempDir;

pub const SACCADE: &str = env!("CARGO_BIN_EXE_saccade");

/// A program that prints the integer `expression`, after the lines of `head`.
pub fn printing(head: &str, expression: &str) -> String {
    format!(
        "use Array: all;\nuse StdIO: all;\n{head}\nint main() {{ printf(\"%d\\n\", {expression}); return 0; }}\n"
    )
}

/// A module whose `value()` is `expression`.
pub fn module(name: &str, expression: &str) -> String {
    format!("module {name};\nexport all;\nint value() {{ return {expression}; }}\n")
}

pub struct Project {
    root: TempDir,
}

impl Project {
    /// Its `main.sac` prints 45.
    pub fn new() -> Project {
        let project = Project {
            root: tempfile::tempdir().unwrap(),
        };
        project.write("main.sac", &printing("", "sum(iota(10))"));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub fn cache(&self) -> PathBuf {
        self.root.path().join("saccade")
    }

    pub fn write(&self, name: &str, contents: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Writes a shell script, to stand in for the C compiler.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        self.write("script", &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path("script"), fs::Permissions::from_mode(0o755)).unwrap();
        // A file that this process had open for writing could be busy in another test's half-started child.
        self.command("cp", &format!("script {name}")).prints("");
        self.path(name)
    }

    /// `arguments` are split as a shell would.
    pub fn command(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .args(shlex::split(arguments).unwrap())
            .current_dir(self.path(""));
        command
            .env("XDG_CACHE_HOME", self.root.path())
            .env("NO_COLOR", "1")
            .env_remove("SACCADE_STATS");
        command
    }

    pub fn saccade(&self, arguments: &str) -> Command {
        self.command(SACCADE, arguments)
    }

    pub fn program(&self, name: &str) -> Command {
        self.command(self.path(name), "")
    }
}

pub fn names_in(folder: &Path) -> Vec<String> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().display().to_string())
        .sorted()
        .collect()
}

pub trait Expect {
    /// Asserts the exit status, and gives standard output and standard error.
    fn exits(&mut self, status: i32) -> (String, String);

    #[track_caller]
    fn prints(&mut self, expected: &str) {
        assert_eq!(self.exits(0).0, expected);
    }

    #[track_caller]
    fn refuses(&mut self, words: &str) {
        let (_, message) = self.exits(1);
        assert!(message.contains(words), "{message:?} lacks {words:?}");
    }
}

impl Expect for Command {
    #[track_caller]
    fn exits(&mut self, expected: i32) -> (String, String) {
        let Output {
            status,
            stdout,
            stderr,
        } = self.output().unwrap();
        let [stdout, stderr] =
            [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert_eq!(status.code(), Some(expected), "{self:?} said:\n{stderr}");
        (stdout, stderr)
    }
}
