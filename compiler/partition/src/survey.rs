//! Decides how each statement of a function runs, if directing code holds it.

use rustc_hash::FxHashMap;
use saccade_analysis::{Contexts, Dependences, Loop, Role};
use saccade_ir::*;

use crate::row_loops::RowLoop;
use crate::shapes::{degree, degree_of_array, is_large, is_long, lengths_of_box};
use crate::with_loops;

/// In statements. The dependences of a larger loop are not worked out.
const LARGEST_ANALYSED: usize = 4000;

pub enum Kind {
    /// It runs on every process, on gathered arrays, for this reason.
    Plain(&'static str),
    /// A branch, loop or call that is directing code itself.
    Directing,
    /// A with-loop that is a job, cut along this axis.
    With(usize),
    Rows(RowLoop),
    /// A loop that only folds things into what it carries, by these operators.
    Accumulation(Vec<BinaryOp>),
}

/// The degrees of the largest job in some code, and of the largest array of which it takes single elements. A loop
/// that does more of the second than of the first is faster on gathered arrays.
#[derive(Clone, Copy, Default)]
struct Load {
    jobs: usize,
    elements: usize,
}

impl Load {
    fn and(self, other: Self) -> Self {
        Self {
            jobs: self.jobs.max(other.jobs),
            elements: self.elements.max(other.elements),
        }
    }

    fn is_mostly_jobs(self) -> bool {
        self.jobs >= self.elements.max(1)
    }
}

/// For each function, its load and whether directing code calls a directing copy.
pub struct Summaries(Vec<(Load, bool)>);

impl Summaries {
    pub fn of(program: &Program, settings: &Settings) -> Self {
        let recursive = recursive_functions(program);
        let mut summaries = Self(vec![(Load::default(), false); program.functions.len()]);
        for id in callees_first(program) {
            let function = &program.functions[id.index()];
            if function.cold {
                continue;
            }
            let load = Survey::of(function, &summaries, settings, true).load;
            let mut signature = function.body.params.iter().chain(&function.body.results);
            let passes_arrays =
                signature.any(|&value| degree_of_array(&function.values, value) > 0);
            let directs = if recursive[id.index()] {
                load.is_mostly_jobs()
            } else {
                load.jobs > 0 || passes_arrays
            };
            summaries.0[id.index()] = (load, directs);
        }
        summaries
    }
}

pub struct Survey {
    /// By the statement's address.
    kinds: FxHashMap<*const Statement, Kind>,
    load: Load,
}

struct Surveyor<'a> {
    values: &'a Values,
    summaries: &'a Summaries,
    settings: &'a Settings,
    may_split: bool,
    contexts: Contexts,
    kinds: FxHashMap<*const Statement, Kind>,
}

impl Survey {
    /// Only a function whose loops are yet to be split has accumulations.
    pub fn of(
        function: &Function,
        summaries: &Summaries,
        settings: &Settings,
        may_split: bool,
    ) -> Self {
        let contexts = Contexts::of(function);
        let mut surveyor = Surveyor {
            values: &function.values,
            summaries,
            settings,
            may_split,
            contexts,
            kinds: FxHashMap::default(),
        };
        let load = surveyor.region(&function.body);
        Self {
            kinds: surveyor.kinds,
            load,
        }
    }

    /// Only with-loops, branches, loops and calls have a kind.
    pub fn kind(&self, statement: &Statement) -> Option<&Kind> {
        self.kinds.get(&std::ptr::from_ref(statement))
    }
}

impl Surveyor<'_> {
    fn region(&mut self, region: &Region) -> Load {
        region
            .statements
            .iter()
            .fold(Load::default(), |load, statement| {
                load.and(self.statement(statement))
            })
    }

    fn largest_array(&self, statement: &Statement) -> usize {
        let mut largest = 0;
        statement
            .for_each_use(&mut |value| largest = largest.max(degree_of_array(self.values, value)));
        statement.results.iter().fold(largest, |largest, &result| {
            largest.max(degree_of_array(self.values, result))
        })
    }

    /// The degree of the number of elements that a statement visits.
    fn work(&self, statement: &Statement) -> usize {
        let own = match &statement.op {
            Op::With(with) => degree(&lengths_of_box(self.values, &with.axes)),
            Op::For { axis, .. } => degree(&[self.values.static_length(*axis)]),
            Op::Call { .. } => self.largest_array(statement).max(1),
            _ => 0,
        };
        let inner = statement
            .op
            .regions()
            .flat_map(|region| &region.statements)
            .map(|inner| self.work(inner));
        let cells = match &statement.op {
            Op::With(with) => &with.body.results[..],
            _ => &[],
        };
        own + inner
            .chain(cells.iter().map(|&cell| degree_of_array(self.values, cell)))
            .max()
            .unwrap_or(0)
    }

    fn statement(&mut self, statement: &Statement) -> Load {
        let values = self.values;
        let inner = match &statement.op {
            Op::Pure(Expr::Sel(array, _)) => {
                return Load {
                    jobs: 0,
                    elements: degree_of_array(values, *array),
                };
            }
            Op::Pure(Expr::Update(array, _, new)) if !values.ty(*new).is_counted() => {
                return Load {
                    jobs: 0,
                    elements: degree_of_array(values, *array),
                };
            }
            Op::Call { function, .. } => self.summaries.0[function.index()].0,
            Op::With(_) => Load::default(),
            op => op.regions().fold(Load::default(), |load, region| {
                load.and(self.region(region))
            }),
        };
        let kind = match &statement.op {
            Op::With(with) => with_loops::axis(statement, with, values, self.settings)
                .map_or_else(Kind::Plain, Kind::With),
            Op::For { .. } | Op::While { .. } => self.kind_of_loop(statement, inner),
            Op::If { .. } => Kind::Directing,
            Op::Call { function, .. } if self.summaries.0[function.index()].1 => Kind::Directing,
            Op::Call { .. } => {
                Kind::Plain("the function that it is passed to works element by element")
            }
            _ => return inner,
        };
        let load = match (&kind, &statement.op) {
            (Kind::Directing, _) => inner,
            (Kind::Plain(_), Op::Call { .. }) => Load { jobs: 0, ..inner },
            (Kind::Plain(_), _) => Load {
                jobs: 0,
                elements: self.largest_array(statement),
            },
            _ => {
                let (work, largest) = (self.work(statement), self.largest_array(statement));
                // One row or column of a matrix costs a message as an element does.
                let is_sliver = work <= 1 && work < largest;
                Load {
                    jobs: work,
                    elements: if is_sliver { largest } else { 0 },
                }
            }
        };
        self.kinds.insert(statement, kind);
        load
    }

    /// Whether a loop's work is mainly on arrays that gain or lose rows. As jobs, each iteration would copy all of them.
    fn keeps_lists(&self, statement: &Statement, inner: Load) -> bool {
        let (values, body) = (
            self.values,
            statement.op.regions().next().expect("a loop has a body"),
        );
        let carried = &body.params[body.params.len() - body.results.len()..];
        let is_scaled = |atom: Value| {
            matches!(
                values.definition(atom),
                Some(Expr::Binary(BinaryOp::Mul | BinaryOp::Div, ..))
            )
        };
        let is_list = |&array: &Value| {
            let length = values.extents(array)[0];
            let next = carried
                .iter()
                .position(|&param| param == length)
                .map(|at| values.affine(values.unwrapped(body.results[at])));
            next.is_some_and(|next| next.coefficient(length) <= 1 && !next.atoms().any(is_scaled))
        };
        let arrays = carried
            .iter()
            .copied()
            .filter(|&param| is_large(values, param));
        let (lists, others): (Vec<_>, Vec<_>) = arrays.partition(is_list);
        let largest = lists
            .into_iter()
            .map(|list| degree_of_array(values, list))
            .max();
        largest.is_some_and(|largest| {
            inner.jobs <= largest && (others.is_empty() || inner.elements > 0)
        })
    }

    fn kind_of_loop(&self, statement: &Statement, inner: Load) -> Kind {
        let values = self.values;
        if self.keeps_lists(statement, inner) {
            return Kind::Plain("a loop keeps it as a list, which grows or shrinks in place");
        }
        let counted = Loop::of(statement);
        let is_short = counted.is_some_and(|root| !is_long(values.static_length(root.axis)));
        let has_effects = statement.effect() != Effect::None;
        let analysed = counted.filter(|root| {
            !is_short
                && !has_effects
                && !root.inits.is_empty()
                && root.has_fixed_shapes(values)
                && root.body.size() <= LARGEST_ANALYSED
        });
        let mut relay = None;
        if let Some(root) = analysed {
            let dependences = Dependences::of(root, self.contexts.around(root.body), values);
            let roles = dependences.roles(root, self.settings).ok();
            let operator = |role: &Role| match *role {
                Role::Reduced(op) | Role::Accumulated(op) => Some(op),
                Role::Shared | Role::Scanned(_) | Role::Appended => None,
            };
            // A loop that adds whole arrays is better cut along those.
            let carried = root
                .inits
                .iter()
                .map(|&init| degree_of_array(values, init))
                .max()
                .unwrap_or(0);
            let adds_arrays =
                carried > 0 && inner.jobs >= self.largest_array(statement).max(carried);
            if let Some(operators) = roles
                .as_ref()
                .and_then(|roles| roles.iter().map(operator).collect())
                && !adds_arrays
                && self.may_split
            {
                return Kind::Accumulation(operators);
            }
            let is_parallel =
                roles.is_some_and(|roles| roles.iter().all(|role| *role == Role::Shared));
            match RowLoop::find(root, &dependences.accesses, is_parallel, values) {
                Some(rows) if rows.is_parallel || inner.jobs == 0 || rows.is_local => {
                    return Kind::Rows(rows);
                }
                rows => relay = rows,
            }
        }
        let carries_arrays = statement
            .results
            .iter()
            .any(|&result| degree_of_array(values, result) > 0);
        if inner.is_mostly_jobs() || is_short || has_effects && !carries_arrays {
            return Kind::Directing;
        }
        relay.map_or(
            Kind::Plain("a sequential loop works on it element by element"),
            Kind::Rows,
        )
    }
}
