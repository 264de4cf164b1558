//! Each folder holds one computation in several spellings. All must print the same, and get the folder's plan.

mod plan;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use itertools::Itertools;
use libtest_mimic::{Arguments, Failed, Trial};
use tempfile::TempDir;

use plan::Demand;

/// Plans must not depend on the machine that runs the test.
const CPU: &str = if cfg!(target_arch = "aarch64") {
    "generic"
} else {
    "x86-64"
};
/// Spellings add in different orders, so they round differently.
const TOLERANCE: f64 = 1e-11;
/// Between them, these make every kind of demand.
const CONTROLS: [&str; 3] = ["floyd_warshall", "lu", "matmul"];

fn main() -> ExitCode {
    let workshop = TempDir::new().unwrap();
    let compiler = workshop.path().join("cc");
    // The C compiler's optimiser would take most of the time.
    let usual = std::env::var("CC").unwrap_or("cc".into());
    fs::write(&compiler, format!("#!/bin/sh\nexec {usual} \"$@\" -O0\n")).unwrap();
    fs::set_permissions(compiler, fs::Permissions::from_mode(0o755)).unwrap();

    let folders = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/spellings"));
    let mut trials = Vec::new();
    for folder in folders.into_iter().filter(|path| path.is_dir()) {
        let case = Case {
            folder,
            workshop: workshop.path().to_owned(),
        };
        let mut add = |suffix: &str, test: fn(&Case) -> Result<(), Failed>| {
            let case = case.clone();
            trials.push(Trial::test(
                format!("{}::{suffix}", stem(&case.folder)),
                move || test(&case),
            ));
        };
        add("results", Case::prints_the_same);
        add("plan", Case::gets_its_plan);
        if CONTROLS.contains(&stem(&case.folder).as_str()) {
            add(
                "plan_needs_the_optimiser",
                Case::misses_its_plan_from_scratch,
            );
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

#[derive(Clone)]
struct Case {
    folder: PathBuf,
    /// Holds the C compiler's wrapper, the cache and the executables.
    workshop: PathBuf,
}

impl Case {
    fn prints_the_same(&self) -> Result<(), Failed> {
        let program = self.workshop.join(stem(&self.folder));
        output(
            self.saccade("build")
                .args(["--tiny-blocks", "-o"])
                .arg(&program),
        )?;
        let printed = output(
            Command::new(&program)
                .env("SAC_PARALLEL", "3")
                .env("SACCADE_EAGER", "1"),
        )?;
        let results = printed
            .lines()
            .map(name_and_elements)
            .collect::<Result<Vec<_>, _>>()?;

        let names = results.iter().map(|(name, _)| *name).sorted().collect_vec();
        let spellings = self.spellings();
        if names != spellings || names.len() < 2 {
            return Err(format!(
                "main.sac shows {names:?}, but must show two or more: all of {spellings:?}"
            )
            .into());
        }
        let (first, expected) = &results[0];
        for (name, elements) in &results[1..] {
            if elements.len() != expected.len() {
                return Err(format!(
                    "{name} gives {} elements, and {first} {}",
                    elements.len(),
                    expected.len()
                )
                .into());
            }
            if let Some(at) = elements
                .iter()
                .zip(expected)
                .position(|(&a, &b)| !is_close(a, b))
            {
                return Err(format!(
                    "at {at}, {name} gives {}, and {first} {}",
                    elements[at], expected[at]
                )
                .into());
            }
        }
        Ok(())
    }

    fn gets_its_plan(&self) -> Result<(), Failed> {
        self.expect_demands(&mut self.saccade("explain"), true)
    }

    /// Shows that the plan's test can fail.
    fn misses_its_plan_from_scratch(&self) -> Result<(), Failed> {
        let schedule = self
            .workshop
            .join(stem(&self.folder))
            .with_extension("schedule");
        fs::write(&schedule, "saccade schedule 2\nfrom scratch\n")?;
        self.expect_demands(
            self.saccade("explain").arg("--schedule").arg(schedule),
            false,
        )
    }

    fn expect_demands(&self, explain: &mut Command, are_met: bool) -> Result<(), Failed> {
        let plan = fs::read_to_string(self.folder.join("plan"))?;
        let demands = plan
            .lines()
            .map(str::parse)
            .collect::<Result<Vec<Demand>, _>>()?;
        if demands.is_empty() {
            return Err("the plan is empty".into());
        }
        let roots = plan::roots(&output(explain.args(["--json", "--cpu", CPU]))?)?;
        let mut faults = Vec::new();
        for spelling in self.spellings() {
            let own = roots
                .iter()
                .filter(|root| stem(Path::new(&root.file)) == spelling)
                .collect_vec();
            for (demand, line) in demands.iter().zip(plan.lines()) {
                if demand.is_met(&own) != are_met {
                    faults.push(format!(
                        "{spelling} {} `{line}`",
                        if are_met { "misses" } else { "meets" }
                    ));
                }
            }
        }
        if faults.is_empty() {
            Ok(())
        } else {
            Err(format!("{}\nin {explain:?}", faults.join("\n")).into())
        }
    }

    fn spellings(&self) -> Vec<String> {
        let sources = entries(&self.folder)
            .into_iter()
            .filter(|path| path.extension().is_some_and(|end| end == "sac"));
        sources
            .map(|path| stem(&path))
            .filter(|name| name != "main")
            .sorted()
            .collect()
    }

    fn saccade(&self, subcommand: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_saccade"));
        command
            .args([subcommand, "main.sac"])
            .current_dir(&self.folder);
        command
            .env("CC", self.workshop.join("cc"))
            .env("XDG_CACHE_HOME", self.workshop.join("cache"));
        command
    }
}

fn name_and_elements(line: &str) -> Result<(&str, Vec<f64>), Failed> {
    let (name, elements) = line
        .split_once(' ')
        .ok_or(format!("{line} gives no elements"))?;
    Ok((name, elements.split(' ').map(str::parse).try_collect()?))
}

fn is_close(a: f64, b: f64) -> bool {
    b.is_finite() && (a - b).abs() <= TOLERANCE * b.abs().max(1.0)
}

fn output(command: &mut Command) -> Result<String, Failed> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!(
            "{command:?} fails:\n{}",
            String::from_utf8_lossy(&output.stderr)
        )
        .into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .sorted()
        .collect()
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap().to_string_lossy().into_owned()
}
