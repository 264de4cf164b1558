//! The stages, in order: text -> with-loop IR -> loop IR -> C -> executable.

use std::path::Path;

use saccade_elaborate::{Manner, Request, Roots};
use saccade_emit::Unit;
use saccade_ir::{Marks, Program, Remarks, Settings, Stage};
use saccade_schedule::Gate;
use saccade_syntax::{Diagnostic, Sources};

use crate::error::Result;
use crate::listing::Listing;
use crate::passes::{self, Runner};
use crate::session::Session;
use crate::steer::{self, Subject};
pub use crate::threads::enter;
use crate::toolchain::CBuild;
use crate::{derivatives, hosts, modules};

/// Sees the program after each pass, with that pass's name.
pub type Observer<'a> = &'a mut dyn FnMut(&'static str, &Program);

type Diagnosed<T> = std::result::Result<T, Vec<Diagnostic>>;

pub fn build(session: &mut Session, executable: &Path) -> Result<()> {
    let (program, _) = loop_ir(session, &mut |_, _| {})?;
    let units = emit(session, &program, rayon::current_num_threads().max(2));

    let c = CBuild::new(
        &session.options,
        &session.compiler,
        &session.processor,
        &program,
        &session.cache,
    )?;
    let objects = c.compile(&units, &mut session.inputs)?;
    session.timings.lap("C compiler");
    c.link(&objects, executable, &mut session.inputs)?;
    session.timings.lap("linker");
    session
        .options
        .library
        .as_ref()
        .map_or(Ok(()), |library| library.keep_header(&program, executable))
}

pub fn loop_ir(session: &mut Session, observer: Observer) -> Result<(Program, Remarks)> {
    if let Some(schedule) = session.options.schedule.clone() {
        let lowered = Subject::new(session)?.lower(&schedule, observer);
        session.inputs.extend(session.options.schedule_file.clone());
        session.timings.lap("schedule");
        return lowered
            .map_err(|refusal| steer::refused(&refusal, session.options.schedule_file.as_deref()));
    }
    let mut program = elaborate(session)?;
    let settings = settings(session);
    let mut remarks = Remarks::default();

    let (gate, is_partitioned) = (&Gate::default(), session.options.mpi);
    for stage in [Stage::WithLoops, Stage::Loops] {
        let runner = &mut Runner {
            program: &mut program,
            settings: &settings,
            gate,
            remarks: &mut remarks,
            after_pass: &mut watch(session, stage, observer),
        };
        match stage {
            Stage::WithLoops => {
                (runner.after_pass)("elaborate", runner.program);
                passes::optimise(runner, is_partitioned);
            }
            Stage::Loops => passes::lower(runner),
        }
    }
    Ok((program, remarks))
}

/// Checks a program, a module or a file of functions for hosts, and gives a module's name.
pub fn check(session: &mut Session) -> Result<Option<String>> {
    let mut checked = front_end(session, saccade_elaborate::check)?;
    if checked.program.is_none() && checked.module.is_none() && session.options.may_lack_main {
        // Shapes show only as the functions are evaluated.
        let manner = Manner {
            roots: Roots::MainOrExports,
            ..Manner::default()
        };
        checked = front_end(session, |request, sources| {
            saccade_elaborate::check_as(manner, request, sources)
        })?;
    }
    session.warn(&checked.warnings);
    session.checked_program = checked
        .program
        .map(|program| differentiate(session, program))
        .transpose()?;
    Ok(checked.module)
}

fn elaborate(session: &mut Session) -> Result<Program> {
    session
        .checked_program
        .take()
        .map_or_else(|| elaborate_as(session, false), Ok)
}

pub fn elaborate_with_labels(session: &mut Session) -> Result<Program> {
    elaborate_as(session, true)
}

fn elaborate_as(session: &mut Session, has_labels: bool) -> Result<Program> {
    let options = &session.options;
    let roots = match options.library {
        Some(_) => Roots::Exports,
        None if options.may_lack_main => Roots::MainOrExports,
        None => Roots::Main,
    };
    let manner = Manner {
        roots,
        has_labels,
        keeps_calls: options.marks == Marks::Debug,
        ..Manner::default()
    };
    let mut elaborated = front_end(session, |request, sources| {
        saccade_elaborate::elaborate_as(manner, request, sources)
    })?;
    session.warn(&elaborated.warnings);
    hosts::keep_chosen_exports(&mut elaborated.program, &session.options.functions)?;
    differentiate(session, elaborated.program)
}

pub fn differentiate(session: &mut Session, mut program: Program) -> Result<Program> {
    if !program.derivatives.is_empty() {
        session.timings.lap("elaborate");
        derivatives::differentiate(&mut program, &settings(session), &session.sources)
            .map_err(|diagnostics| session.refusal(&diagnostics))?;
        session.timings.lap("differentiate");
    }
    Ok(program)
}

pub fn front_end<T>(
    session: &mut Session,
    entry: impl FnOnce(Request, &mut Sources) -> Diagnosed<T>,
) -> Result<T> {
    let Session {
        options,
        compiler,
        sources,
        inputs,
        ..
    } = session;
    let mut find_module = |name: &str| {
        let found = modules::find(name, options, inputs)?;
        Some((
            found.source,
            compiler.preprocessor(found.preprocessor_flags),
        ))
    };
    let preprocessor = compiler.preprocessor(options.preprocessor_flags());
    let request = Request {
        path: &options.source,
        preprocessor: &preprocessor,
        find_module: &mut find_module,
    };
    let result = entry(request, sources).map_err(|diagnostics| session.refusal(&diagnostics))?;
    session.record_sources();
    Ok(result)
}

pub fn emit(session: &mut Session, program: &Program, most_units: usize) -> Vec<Unit> {
    let mut units = saccade_emit::emit(program, session.options.marks, most_units);
    if session.options.marks == Marks::Profile {
        let listing = Listing::of(&session.sources);
        units[0].source +=
            &saccade_emit::profile_table(program, |place| listing.line(place).unwrap_or_default());
    }
    units.extend(
        session
            .options
            .library
            .iter()
            .flat_map(|library| library.face(program)),
    );
    session.timings.lap("emit");
    units
}

pub fn settings(session: &Session) -> Settings {
    let options = &session.options;
    Settings {
        optimise: !options.unoptimised,
        checked: !options.unchecked,
        strict_float: options.strict_float,
        tiny_blocks: options.tiny_blocks,
        marks: options.marks,
        machine: session.processor.machine(),
    }
}

pub fn verify(pass: &str, program: &Program, stage: Stage) {
    if let Err(fault) = saccade_ir::verify(program, stage) {
        panic!("the IR is broken after the pass `{pass}`: {fault}");
    }
}

/// What happens after each pass: it is timed, shown and verified.
fn watch<'a>(
    session: &'a mut Session,
    stage: Stage,
    observer: Observer<'a>,
) -> impl FnMut(&'static str, &Program) {
    move |pass, program| {
        session.timings.lap(pass);
        observer(pass, program);
        if session.options.verify || cfg!(debug_assertions) {
            verify(pass, program, stage);
            session.timings.lap("verify");
        }
    }
}
