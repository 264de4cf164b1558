//! A program as the checker sees it, for one request.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use lsp_types::{Location, TextDocumentPositionParams};
use saccade_check::load::{Files, ModuleId};
use saccade_check::tree::Tree;
use saccade_check::{Definitions, Request};
use saccade_syntax::{FileId, Sources, Span};

use super::documents::{Documents, Lines};
use super::{Answer, repair};
use crate::pipeline;
use crate::session::Session;

/// One file's text, with the documents around it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub documents: &'a Documents,
    pub path: &'a Path,
    pub text: &'a str,
}

/// What came of making a text parse.
pub struct Parsed {
    pub sources: Sources,
    /// `None` if no repair helped.
    pub files: Option<Files>,
    pub blanked: Vec<Range<usize>>,
}

impl<'a> Subject<'a> {
    /// With the offset of the position.
    pub fn at(
        documents: &'a Documents,
        place: &TextDocumentPositionParams,
    ) -> Answer<(Self, usize)> {
        let document = documents.get(&place.text_document.uri)?;
        let subject = Self {
            documents,
            path: &document.path,
            text: &document.text,
        };
        Ok((subject, document.lines().offset(place.position)))
    }

    /// Runs a stage of the front end on a text that stands in for this one.
    pub fn compile<T>(
        self,
        text: &str,
        stage: impl FnOnce(Request, &mut Sources) -> T,
    ) -> Answer<(Sources, T)> {
        let run = || {
            let mut session = Session::new(self.documents.options(self.path))?;
            let result =
                pipeline::front_end(&mut session, |request, sources| Ok(stage(request, sources)))?;
            Ok((session.sources, result))
        };
        self.documents
            .with_text(self.path, text, run)?
            .map_err(|failure: crate::error::Error| failure.to_string())
    }

    pub fn parse(self, cursor: Option<usize>) -> Answer<Parsed> {
        let (sources, errors) = match self.compile(self.text, saccade_check::load)? {
            (sources, Ok(files)) => {
                return Ok(Parsed {
                    sources,
                    files: Some(files),
                    blanked: Vec::new(),
                });
            }
            (sources, Err(errors)) => (sources, errors),
        };
        let places = Places::new(self, &sources);
        let labels = errors
            .iter()
            .filter_map(|error| error.labels.first())
            .filter(|label| places.is_own(label.file_id));
        let offsets: Vec<_> = labels.map(|label| label.range.start).collect();
        for blanked in repair::choices(self.text, &offsets, cursor)
            .into_iter()
            .filter(|_| !offsets.is_empty())
        {
            if let (sources, Ok(files)) =
                self.compile(&repair::blanked(self.text, &blanked), saccade_check::load)?
            {
                return Ok(Parsed {
                    sources,
                    files: Some(files),
                    blanked,
                });
            }
        }
        Ok(Parsed {
            sources: Sources::new(),
            files: None,
            blanked: Vec::new(),
        })
    }

    /// Gives `None` if the text cannot be made to parse.
    pub fn view<T>(
        self,
        cursor: Option<usize>,
        look: impl FnOnce(&View) -> T,
    ) -> Answer<Option<T>> {
        let Parsed {
            sources,
            files,
            blanked,
            ..
        } = self.parse(cursor)?;
        Ok(files.map(|files| {
            let definitions = Definitions::collect(&files.modules, &mut Vec::new());
            let (tree, _) = saccade_check::check(&definitions, files.root, &[], &mut Vec::new());
            let file = files.modules[files.root.index()].file.span.file;
            let places = Places::new(self, &sources);
            look(&View {
                places,
                definitions: &definitions,
                tree: &tree,
                root: files.root,
                file,
                blanked: &blanked,
            })
        }))
    }
}

pub struct View<'a> {
    pub places: Places<'a>,
    pub definitions: &'a Definitions<'a>,
    pub tree: &'a Tree,
    pub root: ModuleId,
    /// The root's own.
    pub file: FileId,
    pub blanked: &'a [Range<usize>],
}

/// Turns the compiler's spans into the editor's locations.
pub struct Places<'a> {
    pub subject: Subject<'a>,
    pub sources: &'a Sources,
    lines: RefCell<HashMap<FileId, Lines<'a>>>,
}

impl<'a> Places<'a> {
    pub fn new(subject: Subject<'a>, sources: &'a Sources) -> Self {
        Self {
            subject,
            sources,
            lines: RefCell::default(),
        }
    }

    pub fn path(&self, file: FileId) -> PathBuf {
        let (documents, name) = (self.subject.documents, self.sources.file_name(file));
        match self.sources.is_built_in(file) {
            true => documents.library_file(name, self.sources.file_text(file)),
            false => documents.original(Path::new(name)),
        }
    }

    pub fn is_own(&self, file: FileId) -> bool {
        !self.sources.is_built_in(file) && self.path(file) == self.subject.path
    }

    /// With nothing blanked.
    pub fn text(&self, file: FileId) -> &'a str {
        if self.is_own(file) {
            self.subject.text
        } else {
            self.sources.file_text(file)
        }
    }

    pub fn range(&self, file: FileId, range: Range<usize>) -> lsp_types::Range {
        self.lines
            .borrow_mut()
            .entry(file)
            .or_insert_with(|| Lines::of(self.text(file)))
            .range(range)
    }

    pub fn location(&self, span: Span) -> Location {
        Location::new(
            self.subject.documents.uri_of(&self.path(span.file)),
            self.range(span.file, span.range()),
        )
    }
}
