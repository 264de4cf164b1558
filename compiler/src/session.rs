//! One compilation: what it was asked, the tools it uses, and what it has read and said so far.

use codespan_reporting::term::{self, termcolor::Ansi};
use saccade_ir::Program;
use saccade_syntax::{Diagnostic, Sources};

use crate::cache::{Cache, Inputs};
use crate::error::{self, Error, Result};
use crate::options::Options;
use crate::steer;
use crate::timings::Timings;
use crate::toolchain::{CCompiler, Processor, Search};

pub struct Session {
    pub options: Options,
    pub cache: Cache,
    pub compiler: CCompiler,
    pub processor: Processor,
    pub sources: Sources,
    pub inputs: Inputs,
    /// As they were shown. The cache keeps them, so that a hit says the same.
    pub warnings: String,
    /// What a check left, so that a build after it need not elaborate again.
    pub checked_program: Option<Program>,
    pub timings: Timings,
}

impl Session {
    pub fn new(mut options: Options) -> Result<Session> {
        let mut timings = Timings::start();
        if let (None, Some(path)) = (&options.schedule, &options.schedule_file) {
            options.schedule = Some(steer::read_schedule(path)?);
        }
        let cache = Cache::open()?;
        let compiler = CCompiler::find(&cache)?;
        let processor = Processor::find(options.cpu.as_deref(), &compiler, &cache)?;
        timings.lap("toolchain");
        let (sources, inputs, warnings, checked_program) = Default::default();
        Ok(Session {
            options,
            cache,
            compiler,
            processor,
            sources,
            inputs,
            warnings,
            checked_program,
            timings,
        })
    }

    /// Adds the sources to the inputs, with the places where a new file would change what they include.
    pub fn record_sources(&mut self) {
        let search = Search::new(&self.compiler.preprocessor_flags_so_far(), &self.processor);
        search.record(
            &self.sources.files_read().collect::<Vec<_>>(),
            &mut self.inputs,
        );
    }

    pub fn warn(&mut self, diagnostics: &[Diagnostic]) {
        self.warnings = render(&self.sources, diagnostics);
        error::show(&self.warnings);
    }

    pub fn refusal(&self, diagnostics: &[Diagnostic]) -> Error {
        Error::Source(render(&self.sources, diagnostics))
    }

    pub fn show_timings(&self) {
        if self.options.timings {
            error::show(&self.timings);
        }
    }
}

/// Always with colours, which `error::show` removes where they do not belong.
pub fn render(sources: &Sources, diagnostics: &[Diagnostic]) -> String {
    let mut text = Ansi::new(Vec::new());
    for diagnostic in diagnostics {
        term::emit(&mut text, &term::Config::default(), sources, diagnostic)
            .expect("spans lie in their files");
    }
    String::from_utf8_lossy(&text.into_inner()).into_owned()
}
