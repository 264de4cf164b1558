//! `saccade test`: runs each `void test_NAME()` of some files.
//!
//! A file's tests are compiled into one executable, which is started anew for each. So no failure, not even a crash in
//! a C function, ends more than one test, and each starts with fresh global objects.

use std::path::Path;
use std::process::{Command, Stdio};

use itertools::Itertools;
use saccade_elaborate::TEST_VARIABLE;

use crate::error::{self, Error, Result};
use crate::options::Options;
use crate::session::Session;
use crate::{output, pipeline, threads};

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
}

pub fn test(files: Vec<Options>) -> Result<()> {
    let mut tally = Tally::default();
    for options in files {
        let file = options.source.clone();
        match test_file(Session::new(options)?, &mut tally) {
            Err(Error::Source(messages)) => {
                error::show(&messages);
                tally.failed += 1;
                output::print(
                    format!("FAILED {}: it does not compile\n", file.display()).as_bytes(),
                )?;
            }
            outcome => outcome?,
        }
    }
    output::print(format!("{} passed, {} failed\n", tally.passed, tally.failed).as_bytes())?;
    // Each failure has had its line, so there is nothing more to show.
    if tally.failed == 0 {
        Ok(())
    } else {
        Err(Error::Source(String::new()))
    }
}

fn test_file(mut session: Session, tally: &mut Tally) -> Result<()> {
    let folder = session.cache.scratch()?;
    let executable = folder.path().join(session.options.program_name());
    let names = threads::enter(|| {
        let tests = pipeline::front_end(&mut session, saccade_elaborate::elaborate_tests)?;
        session.warn(&tests.warnings);
        if let Some(program) = tests.program {
            session.checked_program = Some(pipeline::differentiate(&mut session, program)?);
            pipeline::build(&mut session, &executable)?;
        }
        Ok(tests.names)
    })?;
    for (number, name) in names.iter().enumerate() {
        match failure(&executable, number)? {
            None => tally.passed += 1,
            Some(reason) => {
                tally.failed += 1;
                output::print(format!("FAILED {name}: {reason}\n").as_bytes())?;
            }
        }
    }
    Ok(())
}

/// Runs one test, and says on one line why it failed, if it did.
fn failure(executable: &Path, number: usize) -> Result<Option<String>> {
    let mut command = Command::new(executable);
    command
        .env(TEST_VARIABLE, number.to_string())
        .stdout(Stdio::inherit());
    let outcome = command.output().map_err(Error::cannot("run", executable))?;
    let message = String::from_utf8_lossy(&outcome.stderr);
    if outcome.status.success() {
        error::show(&message);
        return Ok(None);
    }
    let reason = message.split_whitespace().join(" ");
    Ok(Some(if reason.is_empty() {
        outcome.status.to_string()
    } else {
        reason
    }))
}
