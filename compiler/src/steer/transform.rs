//! `saccade transform`: lists steps, prints the optimiser's own, or takes commands from a terminal or a pipe.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use itertools::Itertools;
use saccade_schedule::{Schedule, Step};

use super::{Followed, Match, Nest, Subject, catalogue, refused, starting_schedule};
use crate::error::{self, Error, Result};
use crate::session::Session;
use crate::tune::Heat;
use crate::{commands, output, pipeline};

const HELP: &str = "\
list [NAME]          the steps that are legal now, or those of one transformation
NUMBER [NAME=N...]   take a step of the last list, with other parameters if you like
STEP                 take a step, written as in a schedule: tile f/i f/j size=32,64
show [WHAT]          the `schedule` so far, the loop `nests`, all steps `taken`, the `ir` or the `c`
time                 build the program and time a run of it
undo                 take back the last step
save FILE            write the schedule
quit
";

pub enum Mode {
    /// With the arguments of a profiled run.
    List(Vec<OsString>),
    Default,
    /// With the arguments of timed runs.
    Converse(Vec<OsString>),
}

pub fn transform(mut session: Session, mode: Mode, from_scratch: bool) -> Result<()> {
    pipeline::enter(|| {
        let (subject, schedule) = (
            Subject::new(&mut session)?,
            starting_schedule(&session, from_scratch),
        );
        let mut editor = Editor {
            session,
            subject,
            schedule,
            listed: Vec::new(),
            heat: None,
        };
        editor.told(editor.subject.check(&editor.schedule))?;
        match mode {
            Mode::List(arguments) => editor.measure(&arguments).and_then(|()| editor.list(None)),
            Mode::Default => editor.show("taken"),
            Mode::Converse(arguments) => editor.converse(&arguments),
        }
    })
}

struct Editor {
    session: Session,
    subject: Subject,
    schedule: Schedule,
    listed: Vec<Match>,
    /// None for a script, whose numbers must mean the same steps in each run.
    heat: Option<Heat>,
}

fn say(text: impl ToString) -> Result<()> {
    output::print(text.to_string().as_bytes())
}

impl Editor {
    fn told<T>(&self, outcome: Followed<T>) -> Result<T> {
        outcome.map_err(|refusal| refused(&refusal, self.session.options.schedule_file.as_deref()))
    }

    /// A mistake ends a script, so that nothing is saved after it. At a terminal it is only shown.
    fn converse(&mut self, arguments: &[OsString]) -> Result<()> {
        let is_terminal = io::stdin().is_terminal();
        let prompt = || if is_terminal { say("> ") } else { Ok(()) };
        if is_terminal {
            self.measure(arguments)?;
            say("`list` shows the legal steps, and `help` the commands.\n")?;
        }
        prompt()?;
        for (line, number) in io::stdin().lines().zip(1..) {
            let line = line
                .map_err(|cause| Error::User(format!("cannot read command {number}: {cause}")))?;
            let line = line.trim_start_matches('\u{feff}').trim();
            if line == "quit" {
                break;
            }
            match self.obey(line, arguments) {
                Err(Error::User(message)) if !is_terminal => {
                    return Err(Error::User(format!("command {number}: {message}")));
                }
                Err(mistake @ Error::User(_)) => error::show(&mistake),
                outcome => outcome?,
            }
            prompt()?;
        }
        Ok(())
    }

    fn obey(&mut self, line: &str, arguments: &[OsString]) -> Result<()> {
        let (word, rest) = line
            .split_once(char::is_whitespace)
            .map_or((line, ""), |(word, rest)| (word, rest.trim()));
        match (word, rest) {
            _ if word.is_empty() || word.starts_with('#') => Ok(()),
            ("help", "") => say(HELP),
            ("list", "") => self.list(None),
            ("list", name) => self.list(Some(name)),
            ("show", "") => self.show("schedule"),
            ("show", what) => self.show(what),
            ("time", "") => self.time(arguments),
            ("undo", "") => match self.schedule.steps.pop() {
                Some(step) => say(format!("undone: {step}\n")),
                None => Err(Error::User("there is no step to undo".into())),
            },
            ("save", "") => Err(Error::User("`save` needs the name of a file".into())),
            ("save", file) => output::write(
                Path::new(file),
                self.schedule.to_string().as_bytes(),
                output::TEXT,
                &self.session.inputs,
            ),
            ("apply", step) => self.apply(step),
            _ => self.apply(line),
        }
    }

    fn measure(&mut self, arguments: &[OsString]) -> Result<()> {
        self.heat = Some(Heat::for_list(
            &mut self.session,
            &self.subject,
            &self.schedule,
            arguments,
        )?);
        Ok(())
    }

    fn list(&mut self, name: Option<&str>) -> Result<()> {
        name.map_or(Ok(()), catalogue::check_name)
            .map_err(Error::User)?;
        self.listed = self.told(self.subject.matches(&self.schedule))?;
        self.listed
            .retain(|found| name.is_none_or(|name| found.variants[0].name == name));
        self.heat
            .iter()
            .for_each(|heat| heat.rank(&mut self.listed));
        let lines = self
            .listed
            .iter()
            .zip(1..)
            .map(|(found, number)| format!("{number:3}  {}\n", found.variants[0]));
        say(if self.listed.is_empty() {
            "no step matches\n".to_owned()
        } else {
            lines.collect()
        })
    }

    fn apply(&mut self, line: &str) -> Result<()> {
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let step = match word.parse::<usize>() {
            Ok(number) => {
                let found = number.checked_sub(1).and_then(|at| self.listed.get(at));
                let found = found
                    .ok_or_else(|| Error::User(format!("the last `list` has no step {number}")))?;
                let bare = Step {
                    parameters: Vec::new(),
                    ..found.variants[0].clone()
                };
                let given: Step = format!("{bare} {rest}").parse().map_err(Error::User)?;
                Step {
                    parameters: found.variants[0].parameters.clone(),
                    ..given.clone()
                }
                .with_all(&given.parameters)
            }
            Err(_) if word == "no" => line.parse().map_err(Error::User)?,
            Err(_) => catalogue::check_name(word)
                .and_then(|()| line.parse())
                .map_err(Error::User)?,
        };
        let longer = self.schedule.then(step.clone());
        self.told(self.subject.check(&longer))?;
        self.schedule = longer;
        say(format!("applied: {step}\n"))
    }

    fn show(&mut self, what: &str) -> Result<()> {
        let survey = || self.told(self.subject.survey(&self.schedule));
        let lowered = || {
            Ok(self
                .told(self.subject.lower(&self.schedule, &mut |_, _| {}))?
                .0)
        };
        match what {
            "schedule" => say(&self.schedule),
            "taken" => say(survey()?.taken),
            "nests" => say(survey()?.nests.iter().map(describe).join("")),
            "ir" => say(lowered()?),
            "c" => {
                let program = lowered()?;
                say(&pipeline::emit(&mut self.session, &program, 1)[0].source)
            }
            _ => Err(Error::User(
                "`show` takes `schedule`, `nests`, `taken`, `ir` or `c`".into(),
            )),
        }
    }

    fn time(&self, arguments: &[OsString]) -> Result<()> {
        if self.subject.is_library() {
            return Err(Error::User(
                "this file has no `main` to time; `saccade tune` takes a command that calls it"
                    .into(),
            ));
        }
        let mut session = Session::new(self.session.options.clone())?;
        session.options.schedule = Some(self.schedule.clone());
        let path = commands::executable(&mut session)?;
        let mut command = Command::new(&path);
        command
            .arg0(session.options.program_name())
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        let start = Instant::now();
        let status = command.status().map_err(Error::cannot("run", &path))?;
        match status.success() {
            true => say(format!("{:.3} s\n", start.elapsed().as_secs_f64())),
            false => Err(Error::User(format!("the program failed ({status})"))),
        }
    }
}

fn describe(nest: &Nest) -> String {
    let indent = "  ".repeat(nest.level);
    let head = format!(
        "{indent}{} {}  ({}:{})\n",
        nest.kind,
        nest.loops.join(" "),
        nest.place.file,
        nest.place.line
    );
    let reasons = match (&nest.not_parallel, &nest.not_vectorised) {
        (Some(reason), Some(same)) if reason == same => {
            vec![format!("not parallel or vectorised: {reason}")]
        }
        (parallel, vectorised) => {
            let parallel = parallel
                .iter()
                .map(|reason| format!("not parallel: {reason}"));
            parallel
                .chain(
                    vectorised
                        .iter()
                        .map(|reason| format!("not vectorised: {reason}")),
                )
                .collect()
        }
    };
    let lines = nest.steps.iter().map(Step::to_string).chain(reasons);
    head + &lines.map(|line| format!("{indent}  | {line}\n")).join("")
}
