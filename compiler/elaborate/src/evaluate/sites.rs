//! The places in the users' source that statements of the IR refer to.

use rustc_hash::FxHashMap;
use saccade_ir::{Place, Program, Site};
use saccade_syntax::{Sources, Span};

use super::frame::Frame;
use crate::labels::Labels;

pub(super) struct Sites<'e> {
    sources: &'e Sources,
    labels: &'e Labels,
    /// By span, by the library's function that is called there, and by the call that is being expanded.
    known: FxHashMap<(Span, Option<&'e str>, Option<Site>), Site>,
}

impl<'e> Sites<'e> {
    pub fn new(sources: &'e Sources, labels: &'e Labels) -> Self {
        Sites {
            sources,
            labels,
            known: FxHashMap::default(),
        }
    }

    /// Adds the place to `program` if it is new.
    pub fn site(
        &mut self,
        program: &mut Program,
        frame: &Frame,
        span: Span,
        callee: Option<&'e str>,
    ) -> Site {
        *self
            .known
            .entry((span, callee, frame.caller))
            .or_insert_with(|| {
                let location = self.sources.locate(span);
                program.sites.push(Place {
                    file: location.file.into(),
                    line: location.line as u32,
                    column: location.column as u32,
                    length: span.end - span.start,
                    function: frame.routine.name.as_str().into(),
                    callee: callee.map(Into::into),
                    caller: frame.caller,
                    label: self.labels.get(&span).cloned(),
                });
                Site(program.sites.len() as u32 - 1)
            })
    }
}
