//! Finds the cases and reads their directives, which `tests/conformance/README.md` describes.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?mR)^// (args|flags|exit|stdin|tolerance|error|says|ignore|at most): *(.*?) *$")
        .unwrap()
});
static DOCUMENTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^```sac\n((?:[^`]|`[^`])*)```\n[^`]*(?:`[^`]+`[^`]*)*^```output\n([^`]*)```")
        .unwrap()
});

pub struct Case {
    pub name: String,
    pub file_name: String,
    pub origin: Origin,
    pub expected: Option<String>,
    directives: HashMap<String, String>,
}

pub enum Origin {
    /// The folder that holds the program, with its modules and data.
    Folder(PathBuf),
    /// The text of a program in the manual.
    Text(String),
}

impl Case {
    fn new(
        name: String,
        file_name: String,
        text: &str,
        origin: Origin,
        expected: Option<String>,
    ) -> Self {
        let directives = DIRECTIVE
            .captures_iter(text)
            .map(|found| (found[1].into(), found[2].into()))
            .collect();
        Self {
            name,
            file_name,
            origin,
            expected,
            directives,
        }
    }

    pub fn directive(&self, key: &str) -> Option<&str> {
        self.directives.get(key).map(String::as_str)
    }

    pub fn words(&self, key: &str) -> Vec<String> {
        shlex::split(self.directive(key).unwrap_or_default())
            .expect("a directive's quotes are balanced")
    }
}

/// One character a byte, so that comparing texts compares bytes.
pub fn latin1(bytes: &[u8]) -> String {
    bytes.iter().map(|&byte| char::from(byte)).collect()
}

pub fn all(root: &Path) -> Vec<Case> {
    let programs = ["tests/conformance", "tests/golden", "examples"]
        .map(|folder| files(&root.join(folder), "sac"));
    let pages = files(&root.join("docs"), "md")
        .into_iter()
        .chain([root.join("README.md")]);
    let programs = programs
        .iter()
        .flatten()
        .filter_map(|path| program(path, root));
    programs
        .chain(pages.flat_map(|page| documented(&page, root)))
        .collect()
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|it| it == extension) {
            found.push(path);
        }
    }
    found.sort();
    found
}

fn name(path: &Path, root: &Path) -> String {
    let relative = path.strip_prefix(root).unwrap();
    relative
        .strip_prefix("tests")
        .unwrap_or(relative)
        .with_extension("")
        .display()
        .to_string()
}

/// A file with neither an expected output nor an expected error is a module of another case.
fn program(path: &Path, root: &Path) -> Option<Case> {
    let text = latin1(&fs::read(path).unwrap());
    let expected = fs::read(path.with_extension("out"))
        .ok()
        .map(|bytes| latin1(&bytes));
    let file_name = path.file_name().unwrap().display().to_string();
    let case = Case::new(
        name(path, root),
        file_name,
        &text,
        Origin::Folder(path.parent().unwrap().into()),
        expected,
    );
    (case.expected.is_some() || case.directive("error").is_some()).then_some(case)
}

/// Each `sac` block whose next block is an `output` one.
fn documented(page: &Path, root: &Path) -> Vec<Case> {
    let text = fs::read_to_string(page).unwrap();
    let case = |(index, block): (usize, regex::Captures)| {
        let name = format!("{}/{}", name(page, root), index + 1);
        let expected = Some(latin1(block[2].as_bytes()));
        Case::new(
            name,
            "example.sac".into(),
            &block[1],
            Origin::Text(block[1].into()),
            expected,
        )
    };
    DOCUMENTED
        .captures_iter(&text)
        .enumerate()
        .map(case)
        .collect()
}
