//! The facts that all formats show. These types are also the layout of the JSON.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use saccade_ir::{EntityRef, Expr, Op, Place, Program, Remarks, Site, Topic};
use serde::Serialize;

use super::Stages;
use super::remains::{self, Frequency, Remains};
use crate::listing::Listing;
use crate::steer::{self, Survey};

const VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Report {
    version: u32,
    pub lines: Vec<Line>,
    /// In the order of the optimised program.
    pub nests: Vec<Nest>,
    /// All the steps that were taken, as a schedule file.
    schedule: Option<String>,
}

#[derive(Serialize)]
pub struct Nest {
    pub name: String,
    pub file: String,
    pub line: u32,
    pub kind: String,
    /// How many nests lie around it.
    pub level: usize,
    pub loops: Vec<String>,
    pub steps: Vec<String>,
    pub not_parallel: Option<String>,
    pub not_vectorised: Option<String>,
}

#[derive(Serialize)]
pub struct Line {
    pub file: String,
    pub line: u32,
    pub function: String,
    pub text: String,
    /// From left to right, and from the outside in.
    pub expressions: Vec<Expression>,
}

/// An expression that is compiled several times, for different callers, has the facts of all its copies.
#[derive(Default, Serialize)]
pub struct Expression {
    pub column: u32,
    pub text: String,
    pub types: Vec<String>,
    pub storage: Vec<Storage>,
    pub in_place: Vec<String>,
    pub checks: Vec<Check>,
    pub notes: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Storage {
    Stored {
        reason: Option<String>,
    },
    Folded,
    Fused,
    View,
    /// Its loop became a part of another, or nothing needs its elements.
    Eliminated,
}

#[derive(Serialize)]
pub struct Check {
    /// What its failure would say.
    pub message: String,
    pub frequency: Frequency,
}

/// Everything that is known about the sites of one piece of source.
#[derive(Default)]
struct Evidence<'a> {
    types: Vec<&'a str>,
    remarks: Vec<(Topic, String)>,
    remains: Vec<Remains>,
    makes_array: bool,
}

impl Report {
    pub fn new(
        stages: &Stages,
        remarks: &Remarks,
        survey: Option<Survey>,
        listing: &Listing,
    ) -> Self {
        let program = &stages.lowered;
        let pieces = gather(stages, remarks);
        let mut lines = Vec::new();
        for (_, pieces) in &pieces
            .into_values()
            .chunk_by(|(place, _)| (&place.file, place.line))
        {
            let pieces = pieces.collect_vec();
            let first = pieces[0].0;
            let Some(text) = listing.line(first) else {
                continue;
            };
            let expressions = pieces
                .into_iter()
                .map(|(place, evidence)| evidence.conclude(place, listing));
            let expressions = expressions
                .filter(|found| found.has_facts() || !found.types.is_empty())
                .collect_vec();
            if !expressions.is_empty() {
                let (file, function) = (first.file.to_string(), first.function.to_string());
                lines.push(Line {
                    file,
                    line: first.line,
                    function,
                    text: text.to_owned(),
                    expressions,
                });
            }
        }
        // The program's own file comes before those that it includes.
        let main = program
            .entry
            .and_then(|entry| program.site(program.functions[entry.index()].site));
        lines.sort_by_key(|line| main.is_some_and(|main| *main.file != line.file));
        let schedule = survey.as_ref().map(|survey| survey.taken.to_string());
        let nests = survey
            .into_iter()
            .flat_map(|survey| survey.nests)
            .map(Nest::from)
            .collect();
        Self {
            version: VERSION,
            lines,
            nests,
            schedule,
        }
    }
}

fn gather<'a>(
    stages: &'a Stages,
    remarks: &Remarks,
) -> BTreeMap<impl Ord + use<'a>, (&'a Place, Evidence<'a>)> {
    let program = &stages.lowered;
    let mut pieces = BTreeMap::new();
    let mut note = |site: Site, add: &mut dyn FnMut(&mut Evidence<'a>)| {
        if let Some(place) = program.site(site) {
            let key = (
                &place.file,
                place.line,
                place.column,
                std::cmp::Reverse(place.length),
            );
            add(&mut pieces
                .entry(key)
                .or_insert_with(|| (place, Evidence::default()))
                .1);
        }
    };
    for (site, ty) in &program.array_types {
        note(*site, &mut |evidence| evidence.types.push(ty));
    }
    for site in array_makers(&stages.written) {
        note(site, &mut |evidence| evidence.makes_array = true);
    }
    for remark in remarks.sorted() {
        note(remark.site, &mut |evidence| {
            evidence.remarks.push((remark.topic, remark.text.clone()))
        });
    }
    for (site, mut remains) in remains::survey(program) {
        note(site, &mut |evidence| {
            evidence.remains.push(std::mem::take(&mut remains))
        });
    }
    pieces
}

fn array_makers(program: &Program) -> HashSet<Site> {
    let mut sites = HashSet::new();
    for function in &program.functions {
        function.body.walk(&mut |statement| {
            let makes_array = match &statement.op {
                Op::With(with) => with.outputs.iter().any(|output| output.is_array()),
                op => matches!(op, Op::Pure(Expr::Slice(..) | Expr::Reshape(_))),
            };
            sites.extend(makes_array.then_some(statement.site));
        });
    }
    sites
}

impl Evidence<'_> {
    fn conclude(self, place: &Place, listing: &Listing) -> Expression {
        let checks = self
            .remains
            .iter()
            .flat_map(|remains| &remains.checks)
            .sorted_by(|a, b| b.1.cmp(a.1).then(a.cmp(b)));
        let checks = checks
            .filter(|check| !check.0.is_empty())
            .map(|(message, &frequency)| Check {
                message: message.replace("{}", "_"),
                frequency,
            });
        Expression {
            column: place.column,
            text: listing.excerpt(place).unwrap_or_default(),
            types: self
                .types
                .iter()
                .unique()
                .map(|ty| ty.to_string())
                .collect(),
            storage: self.storage(),
            in_place: self.in_place(),
            checks: checks.unique_by(|check| check.message.clone()).collect(),
            notes: self.about(Topic::Other).collect(),
        }
    }

    fn about(&self, topic: Topic) -> impl Iterator<Item = String> {
        self.remarks
            .iter()
            .filter(move |remark| remark.0 == topic)
            .map(|remark| remark.1.clone())
            .unique()
    }

    fn any(&self, test: fn(&Remains) -> bool) -> bool {
        self.remains.iter().any(test)
    }

    fn storage(&self) -> Vec<Storage> {
        let mut storage = self
            .about(Topic::Stored)
            .map(|reason| Storage::Stored {
                reason: Some(reason),
            })
            .collect_vec();
        let mut is_fused = self.about(Topic::Fused).next().is_some();
        // A fused loop has the site of its last member, which may be a fold with no array of its own.
        if self.types.is_empty() && !self.makes_array && !storage.is_empty() {
            (storage, is_fused) = (Vec::new(), true);
        } else if storage.is_empty() && self.any(|remains| remains.allocates) {
            storage.push(Storage::Stored { reason: None });
        }
        storage.extend(self.about(Topic::Folded).next().map(|_| Storage::Folded));
        storage.extend(is_fused.then_some(Storage::Fused));
        if storage.is_empty() && self.makes_array && self.in_place().is_empty() {
            storage.push(if self.any(|remains| remains.views) {
                Storage::View
            } else {
                Storage::Eliminated
            });
        }
        storage
    }

    fn in_place(&self) -> Vec<String> {
        let mut facts = self.about(Topic::InPlace).collect_vec();
        if self.any(|remains| remains.updates_copy) && facts.is_empty() {
            facts.push("updates a copy: the old array is still needed".to_owned());
        }
        if self.any(|remains| remains.updates_in_place) {
            facts.push("updated in place, if nothing else holds the array".to_owned());
        }
        facts
    }
}

impl Expression {
    /// Index vectors and calls of the user's functions have a type and nothing more.
    pub fn has_facts(&self) -> bool {
        !(self.storage.is_empty()
            && self.in_place.is_empty()
            && self.checks.is_empty()
            && self.notes.is_empty())
    }

    pub fn sentences(&self) -> Vec<String> {
        let storage = self.storage.iter().map(|storage| match storage {
            Storage::Stored {
                reason: Some(reason),
            } => format!("stored, as {reason}"),
            Storage::Stored { reason: None } => "stored".to_owned(),
            Storage::Folded => "folded: computed where it is read".to_owned(),
            Storage::Fused => "fused: it shares one loop with others".to_owned(),
            Storage::View => "a view: nothing is copied".to_owned(),
            Storage::Eliminated => "never made as an array of its own".to_owned(),
        });
        let checks = self.checks.iter().map(|check| {
            let when = match check.frequency {
                Frequency::Once => "once",
                Frequency::AtBorders => "at the borders only",
                Frequency::InLoop => "in a loop",
            };
            format!("checked {when}: \"{}\"", check.message)
        });
        storage
            .chain(self.in_place.iter().chain(&self.notes).cloned())
            .chain(checks)
            .collect()
    }
}

impl From<steer::Nest> for Nest {
    fn from(nest: steer::Nest) -> Self {
        Self {
            name: nest.name,
            file: nest.place.file.to_string(),
            line: nest.place.line,
            kind: nest.kind.to_string(),
            level: nest.level,
            loops: nest.loops,
            steps: nest.steps.iter().map(ToString::to_string).collect(),
            not_parallel: nest.not_parallel,
            not_vectorised: nest.not_vectorised,
        }
    }
}
