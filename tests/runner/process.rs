//! Runs a command to its end, with a limit so that a hang fails one test and not the run.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use wait_timeout::ChildExt;

use crate::case::latin1;

const PATIENCE: Duration = Duration::from_secs(300);

pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Result<Outcome, String> {
    let (stdout, stderr) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
    command
        .stdout(stdout.try_clone().unwrap())
        .stderr(stderr.try_clone().unwrap());
    let mut child = command
        .spawn()
        .map_err(|error| format!("cannot start {:?}: {error}", command.get_program()))?;
    let Some(status) = child.wait_timeout(PATIENCE).unwrap() else {
        child.kill().unwrap();
        child.wait().unwrap();
        return Err(format!(
            "{:?} did not end in {PATIENCE:?}",
            command.get_program()
        ));
    };
    Ok(Outcome {
        status,
        stdout: latin1(&contents(stdout)),
        stderr: String::from_utf8_lossy(&contents(stderr)).into(),
    })
}

/// Runs a compiler, for which any failure is the test's.
pub fn succeed(command: &mut Command) -> Result<(), String> {
    let outcome = run(command)?;
    if outcome.status.success() {
        Ok(())
    } else {
        Err(format!("does not compile:\n{}", outcome.stderr))
    }
}

fn contents(mut file: File) -> Vec<u8> {
    let mut bytes = Vec::new();
    file.rewind().unwrap();
    file.read_to_end(&mut bytes).unwrap();
    bytes
}
