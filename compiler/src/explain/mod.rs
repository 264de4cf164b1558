//! `saccade explain`: what became of each array expression and each loop nest, as text, as data or as a page.

mod dataflow;
mod drawing;
mod page;
mod remains;
mod report;
mod text;

use std::path::PathBuf;

use saccade_ir::{Marks, Program, Remarks};

use self::report::Report;
use crate::error::Result;
use crate::listing::Listing;
use crate::pipeline::Observer;
use crate::session::Session;
use crate::steer::{self, Subject, Survey};
use crate::{output, pipeline};

pub enum Format {
    Text,
    Json,
    Html(PathBuf),
}

/// The program at three points of the pipeline. All have the same sites.
struct Stages {
    written: Program,
    optimised: Program,
    lowered: Program,
}

pub fn explain(mut session: Session, format: &Format) -> Result<()> {
    session.options.marks = Marks::Origins;
    let contents = pipeline::enter(|| {
        let (mut written, mut optimised, mut is_lowered) =
            (Program::default(), Program::default(), false);
        let (lowered, remarks, survey) = compile(&mut session, &mut |pass, program| {
            is_lowered |= pass == "lower";
            if pass == "prune" {
                written = program.clone();
            }
            if !is_lowered && matches!(format, Format::Html(_)) {
                optimised = program.clone();
            }
        })?;
        let stages = Stages {
            written,
            optimised,
            lowered,
        };
        let listing = Listing::of(&session.sources);
        let report = Report::new(&stages, &remarks, survey, &listing);
        Ok(match format {
            Format::Text => text::write(&report),
            Format::Json => {
                serde_json::to_string_pretty(&report).expect("a report is plain data") + "\n"
            }
            Format::Html(_) => {
                let c = pipeline::emit(&mut session, &stages.lowered, 1)
                    .swap_remove(0)
                    .source;
                page::write(
                    &session.options.source.display().to_string(),
                    &report,
                    &stages,
                    &listing,
                    &c,
                )
            }
        })
    })?;
    session.show_timings();
    match format {
        Format::Text | Format::Json => output::print(contents.as_bytes()),
        Format::Html(path) => {
            output::write(path, contents.as_bytes(), output::TEXT, &session.inputs)
        }
    }
}

/// Under -O0 or --mpi there is no schedule, and so no survey of the nests.
fn compile(
    session: &mut Session,
    observer: Observer,
) -> Result<(Program, Remarks, Option<Survey>)> {
    if session.options.unoptimised || session.options.mpi {
        return pipeline::loop_ir(session, observer)
            .map(|(program, remarks)| (program, remarks, None));
    }
    let (subject, schedule) = (
        Subject::new(session)?,
        steer::starting_schedule(session, false),
    );
    let refused = |refusal| steer::refused(&refusal, session.options.schedule_file.as_deref());
    let (program, remarks) = subject.lower(&schedule, observer).map_err(refused)?;
    Ok((
        program,
        remarks,
        Some(subject.survey(&schedule).map_err(refused)?),
    ))
}
