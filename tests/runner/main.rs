//! The golden tests: SaC programs with their expected results, from `tests/`, `examples/` and the manual.
//!
//! Besides the directives of `tests/conformance/README.md`, `// ignore: REGEX` drops the lines of output that match.

mod case;
mod judge;
mod launcher;
mod process;
mod variant;

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;

use itertools::Itertools;
use libtest_mimic::{Arguments, Trial};
use regex::Regex;

use case::{Case, Origin};
use judge::Verdict;
use variant::{Goal, Variant};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn main() -> ExitCode {
    let cache = tempfile::tempdir().unwrap();
    let cases: Vec<Arc<Case>> = case::all(root()).into_iter().map(Arc::new).collect();
    let trial = |name: String, case: &Arc<Case>, variant: &'static Variant| {
        let (case, cache) = (Arc::clone(case), cache.path().to_owned());
        Trial::test(name, move || Ok(check(&case, variant, &cache)?))
    };
    let mut trials: Vec<Trial> = cases
        .iter()
        .map(|case| trial(case.name.clone(), case, &variant::PLAIN))
        .collect();
    for variant in variant::OTHERS {
        let is_ignored = variant.is_ignored();
        for case in cases.iter().filter(|case| variant.samples(case)) {
            trials.push(
                trial(format!("{}::{}", variant.name, case.name), case, variant)
                    .with_ignored_flag(is_ignored),
            );
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn check(case: &Case, variant: &Variant, cache: &Path) -> Verdict {
    let scratch = tempfile::tempdir().unwrap();
    let (folder, product) = (scratch.path().join("case"), scratch.path().join("product"));
    lay_out(case, &folder);
    if variant.is_formatted {
        for flags in [&[][..], &["--check"]] {
            let mut saccade = Command::new(env!("CARGO_BIN_EXE_saccade"));
            process::succeed(
                saccade
                    .arg("fmt")
                    .args(flags)
                    .arg(&case.file_name)
                    .current_dir(&folder),
            )?;
        }
    }

    let mut saccade = variant.saccade();
    saccade
        .args(["build", "--verify"])
        .args(variant.flags)
        .args(case.words("flags"));
    saccade
        .arg(&case.file_name)
        .arg("-o")
        .arg(&product)
        .current_dir(&folder);
    saccade
        .env("XDG_CACHE_HOME", cache)
        .env("NO_COLOR", "1")
        .envs(variant.c_compiler.map(|name| ("CC", name)));
    if variant.goal == Goal::CompileOnly {
        process::succeed(saccade.args(["--emit", "c"]))?;
        let mut compiler = Command::new(variant.c_compiler.unwrap());
        compiler
            .args(["-std=gnu11", "-O1", "-I.", "-I"])
            .arg(root().join("runtime/include"));
        return process::succeed(
            compiler
                .args(["-c", "-x", "c"])
                .arg(&product)
                .current_dir(&folder),
        );
    }

    let built = process::run(&mut saccade)?;
    match case.words("error").first().map(String::as_str) {
        Some(stage) if stage == "compile" || !built.status.success() => {
            return judge::refusal(case, &built);
        }
        None if !built.status.success() => {
            return Err(format!("does not compile:\n{}", built.stderr));
        }
        _ => {}
    }
    let mut outputs = Vec::new();
    for threads in variant.widths() {
        let output = run(case, variant, &product, &folder, threads);
        outputs.push(output.map_err(|problem| format!("{threads} thread(s): {problem}"))?);
    }
    if outputs.iter().all_equal() {
        Ok(())
    } else {
        Err("the output depends on the number of threads".into())
    }
}

/// Programs may write files, so each gets a copy of its folder.
fn lay_out(case: &Case, folder: &Path) {
    match &case.origin {
        Origin::Folder(original) => copy_folder(original, folder),
        Origin::Text(text) => {
            fs::create_dir(folder).unwrap();
            fs::write(folder.join(&case.file_name), text).unwrap();
        }
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

/// Runs the program once, and returns the output that was judged.
fn run(
    case: &Case,
    variant: &Variant,
    program: &Path,
    folder: &Path,
    threads: u32,
) -> Result<String, String> {
    let mut command = variant.program(program.as_os_str(), threads);
    command.args(case.words("args")).current_dir(folder);
    command.stdin(case.directive("stdin").map_or_else(Stdio::null, |name| {
        File::open(folder.join(name)).unwrap().into()
    }));
    command.env("SACCADE_STATS", "1").env("NO_COLOR", "1");
    // A sanitizer's finding must not pass for a refusal. Leaks are judged by the program's own counts.
    command.env(
        "ASAN_OPTIONS",
        "exitcode=111:detect_leaks=0:allocator_may_return_null=1",
    );
    command.env("UBSAN_OPTIONS", "exitcode=111");
    if threads == 2 {
        command.env("SACCADE_EAGER", "1");
    }
    let outcome = process::run(&mut command)?;

    let is_refused = case.directive("error").is_some();
    if is_refused {
        judge::refusal(case, &outcome)
    } else {
        judge::status(case, &outcome)
    }?;
    let ignored = case
        .directive("ignore")
        .map(|pattern| Regex::new(pattern).unwrap());
    let output = outcome
        .stdout
        .split('\n')
        .filter(|line| !ignored.as_ref().is_some_and(|it| it.is_match(line)))
        .join("\n");
    judge::output(case, &output)?;
    if !is_refused && case.directive("exit").is_none() {
        judge::counts(&outcome, &["live_at_exit=0".into()])?;
        if variant.goal == Goal::RunWithinLimits {
            judge::counts(&outcome, &case.words("at most"))?;
        }
    }
    Ok(output)
}
