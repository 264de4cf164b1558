//! A function of the with-loop IR as a graph of its array operations. Scalar code only carries edges.

use std::collections::HashMap;

use itertools::Itertools;
use saccade_ir::{EntityRef, Expr, Function, Op, Output, Program, Region, Site, Statement, Value};

/// A scalar that depends on more operations than this passes on the latest, so that the graph stays linear in size.
const MOST_SOURCES: usize = 16;

pub struct Node {
    pub kind: Kind,
    pub title: String,
    pub site: Site,
    /// Earlier nodes.
    pub inputs: Vec<usize>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Array,
    Fold,
    Loop,
    Other,
}

pub fn graph(program: &Program, function: &Function) -> Vec<Node> {
    let mut builder = Builder {
        program,
        function,
        nodes: Vec::new(),
        sources: HashMap::new(),
    };
    for &param in function
        .body
        .params
        .iter()
        .filter(|&&param| is_array(function, param))
    {
        builder.add(
            Kind::Other,
            format!("parameter {}", type_name(function, param)),
            function.site,
            &[],
            &[param],
        );
    }
    builder.region(&function.body);
    builder.nodes
}

struct Builder<'a> {
    program: &'a Program,
    function: &'a Function,
    nodes: Vec<Node>,
    /// The nodes that each value comes from.
    sources: HashMap<Value, Vec<usize>>,
}

impl Builder<'_> {
    fn region(&mut self, region: &Region) {
        for statement in &region.statements {
            let mut used = Vec::new();
            statement.op.for_each_operand(|operand| used.push(operand));
            for inner in statement.op.regions() {
                if let Op::For { inits, .. } | Op::While { inits, .. } = &statement.op {
                    let carried = inner.params.iter().rev().zip(inits.iter().rev());
                    carried.for_each(|(&param, &init)| self.pass_on(&[init], &[param]));
                }
                self.region(inner);
                used.extend(&inner.results);
            }
            match self.describe(statement, &used) {
                Some((kind, title)) => {
                    self.add(kind, title, statement.site, &used, &statement.results)
                }
                None => self.pass_on(&used, &statement.results),
            }
        }
    }

    fn describe(&self, statement: &Statement, used: &[Value]) -> Option<(Kind, String)> {
        let types = || {
            statement
                .results
                .iter()
                .map(|&result| type_name(self.function, result))
                .join(", ")
        };
        let makes_array = statement
            .results
            .iter()
            .any(|&result| is_array(self.function, result));
        let matters = makes_array || used.iter().any(|value| self.sources.contains_key(value));
        Some(match &statement.op {
            Op::With(with) if with.outputs.contains(&Output::Fresh) => {
                (Kind::Array, format!("make {}", types()))
            }
            Op::With(_) | Op::Pure(Expr::Update(..)) if makes_array => {
                (Kind::Array, format!("update {}", types()))
            }
            Op::With(_) => (Kind::Fold, format!("fold to {}", types())),
            Op::Pure(Expr::Slice(..) | Expr::Reshape(_)) => {
                (Kind::Other, format!("view {}", types()))
            }
            Op::For { .. } | Op::While { .. } if matters => (Kind::Loop, "loop".to_owned()),
            Op::Call { function, .. } if matters => (
                Kind::Other,
                format!("call {}", self.program.functions[function.index()].name),
            ),
            Op::External(_) if matters => (Kind::Other, "call of C".to_owned()),
            _ => return None,
        })
    }

    fn sources_of(&self, values: &[Value]) -> Vec<usize> {
        values
            .iter()
            .filter_map(|value| self.sources.get(value))
            .flatten()
            .copied()
            .sorted()
            .dedup()
            .collect()
    }

    fn pass_on(&mut self, used: &[Value], results: &[Value]) {
        let sources = self.sources_of(used);
        if !sources.is_empty() {
            let latest = &sources[sources.len().saturating_sub(MOST_SOURCES)..];
            self.sources
                .extend(results.iter().map(|&result| (result, latest.to_vec())));
        }
    }

    fn add(&mut self, kind: Kind, title: String, site: Site, used: &[Value], results: &[Value]) {
        let number = self.nodes.len();
        self.nodes.push(Node {
            kind,
            title,
            site,
            inputs: self.sources_of(used),
        });
        self.sources
            .extend(results.iter().map(|&result| (result, vec![number])));
    }
}

fn is_array(function: &Function, value: Value) -> bool {
    !function.values.extents(value).is_empty()
}

/// An extent that is known only at run time shows as a dot.
fn type_name(function: &Function, value: Value) -> String {
    let values = &function.values;
    let element = values
        .ty(value)
        .element()
        .map_or("object", |element| element.source_name());
    let extent = |&extent: &Value| {
        values
            .as_integer(extent)
            .map_or(".".to_owned(), |length| length.to_string())
    };
    match values.extents(value) {
        [] => element.to_owned(),
        extents => format!("{element}[{}]", extents.iter().map(extent).join(",")),
    }
}
