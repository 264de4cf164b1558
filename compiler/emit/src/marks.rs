//! Ties the C to the source: with counters for a profile, or with comments for a page that shows both.
//!
//! A profile marks no statement within an innermost loop. That would slow the loop, and so falsify its time.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_ir::*;

use crate::function::{Emitter, put};
use crate::text;

/// Under [`Marks::Origins`], a line of C ends with this and the number of its site.
pub const ORIGIN: &str = " //@";
/// How much of a source line the profile shows.
const EXCERPT_CHARACTERS: usize = 70;

/// The C that starts the profiler, with a row for each site. `source` gives the text of a place's line.
pub fn profile_table<'s>(program: &Program, source: impl Fn(&Place) -> &'s str) -> String {
    let rows = program.sites.iter().map(|place| {
        let excerpt: String = source(place)
            .trim_start()
            .chars()
            .take(EXCERPT_CHARACTERS)
            .collect();
        let [file, function, excerpt] = [&*place.file, &*place.function, excerpt.trim_end()]
            .map(|words| text::string(words.as_bytes()));
        format!("    {{{file}, {}, {function}, {excerpt}}},\n", place.line)
    });
    format!(
        "\n#include \"saccade_profile.h\"\n\nstatic const sac_profile_site sac_sites[] = {{\n{}}};\n\n\
         __attribute__((constructor)) static void sac_begin_profile(void) {{\n    sac_profile_start(sac_sites, {});\n}}\n",
        rows.format(""),
        program.sites.len()
    )
}

impl Emitter<'_> {
    pub fn origin(&self) -> String {
        match self.marks {
            Marks::Origins | Marks::Debug if self.site != Site::CALLER => {
                format!("{ORIGIN}{}", self.site.0)
            }
            _ => String::new(),
        }
    }

    /// Code of the library has no site, and is charged to the line that called it.
    fn is_profiled(&self) -> bool {
        self.marks == Marks::Profile && self.site != Site::CALLER
    }

    /// Follows the opening brace of a C function. The thread's line is restored as the function returns.
    pub fn mark_entry(&mut self, is_call: bool) {
        if self.is_profiled() {
            self.out
                .needs
                .headers
                .insert("\"saccade_profile.h\"".to_owned());
            put!(
                self,
                "SAC_PROFILE_ENTER({}, {});",
                self.site.0,
                u8::from(is_call)
            );
        }
    }

    pub fn marked_statements(&mut self, region: &Region) {
        let outer = self.site;
        let is_marked = self.is_profiled() && !self.in_innermost_loop;
        let line = |site| {
            self.program
                .site(site)
                .map(|place| (&place.file, place.line))
        };
        let (mut current, mut counted) = (line(outer), FxHashSet::default());
        for statement in &region.statements {
            let (own, was_innermost) = (line(statement.site), self.in_innermost_loop);
            if is_marked && own.is_some() && !is_bookkeeping(statement) {
                let is_start = self.starts_work(statement, own) && counted.insert(own);
                if is_start || own != current {
                    put!(
                        self,
                        "SAC_PROFILE_AT({}, {});",
                        statement.site.0,
                        u8::from(is_start)
                    );
                    current = own;
                }
                self.in_innermost_loop = is_innermost_loop(statement);
            }
            let outer_work = self.work_site;
            if is_work(statement) {
                self.work_site = Some(statement.site);
            }
            self.statement(statement);
            (self.in_innermost_loop, self.work_site) = (was_innermost, outer_work);
        }
        if is_marked && current != line(outer) {
            put!(self, "SAC_PROFILE_AT({}, 0);", outer.0);
        }
        self.site = outer;
    }

    /// The loops that one expression has become count once.
    fn starts_work(
        &self,
        statement: &Statement,
        line: Option<(&std::sync::Arc<str>, u32)>,
    ) -> bool {
        let around = self.work_site.and_then(|site| self.program.site(site));
        is_work(statement) && around.map(|place| (&place.file, place.line)) != line
    }
}

fn is_bookkeeping(statement: &Statement) -> bool {
    matches!(
        statement.op,
        Op::Memory(
            Memory::Retain(_)
                | Memory::Release(_)
                | Memory::Park(..)
                | Memory::Spare
                | Memory::Open(_)
                | Memory::Seal(_)
        ) | Op::Hide(_)
    )
}

fn is_work(statement: &Statement) -> bool {
    statement.op.is_loop() || matches!(statement.op, Op::Call { .. } | Op::External(_))
}

fn is_innermost_loop(statement: &Statement) -> bool {
    let needs_mark = |inner: &Statement| {
        is_work(inner) || matches!(inner.op, Op::Memory(Memory::Allocate { .. }))
    };
    statement.op.is_loop() && !statement.op.regions().any(|region| region.any(&needs_mark))
}
