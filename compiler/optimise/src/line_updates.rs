//! Joins with-loops that update lines of arrays, one after another, into one loop along the lines.
//!
//!     x = a[i]; y = a[k]; a[i] = c * x + s * y; a[k] = c * y - s * x;
//!     ==>   for (j ..) { x = a[i,j]; y = a[k,j]; a[i,j] = c * x + s * y; a[k,j] = c * y - s * x; }
//!
//! The boxes are the same but for axes of one index. Legal when each array that one of them writes is written and read only at the
//! with-loop's own index on the long axes. An iteration then meets no element of another. It computes all its elements from the
//! arrays as they were, or from its earlier elements, and then stores them in order. Pays as each line is loaded once, and those
//! between are never stored.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_ir::*;
use saccade_schedule::{Context, Gate, Kind, Permission};

use crate::fusion::{LARGEST_BODY, MOST_OUTPUTS};
use crate::pass::Pass;

#[derive(Clone)]
struct Member<'a> {
    statement: &'a Statement,
    with: &'a With,
    /// The positions of the axes that have more than one index.
    long: Vec<usize>,
}

/// An array through all its versions.
#[derive(Clone)]
struct Variable {
    /// The array that it starts as, or else the result that is its first version.
    first: Value,
    last: Value,
    long: Vec<usize>,
}

#[derive(Clone, Default)]
struct Run<'a> {
    members: Vec<Member<'a>>,
    variables: Vec<Variable>,
    /// For each version, its variable and how many writes it has seen.
    versions: FxHashMap<Value, (usize, usize)>,
}

pub fn join(function: &mut Function, context: &mut Context) -> bool {
    let (values, uses) = (&function.values, function.use_counts());
    let mut runs = Run::all_in(&function.body, values, &uses);
    function.body.walk(&mut |statement| {
        for region in statement.op.regions() {
            runs.extend(Run::all_in(region, values, &uses));
        }
    });
    runs.retain(|run| run.is_allowed(context.gate));
    if runs.is_empty() {
        return false;
    }
    let mut pass = Pass::new(function, context.settings, &[]);
    for run in runs {
        let (last, earlier) = run.members.split_last().expect("a run has members");
        for member in earlier {
            pass.replace(member.statement.results[0], |pass, moved| {
                let remark = "fused with a later update, along the same line";
                pass.remarks.add_about(Topic::Fused, moved.site, remark);
            });
        }
        pass.replace(last.statement.results[0], move |pass, _| run.build(pass));
    }
    pass.finish().install(function, context)
}

impl<'a> Member<'a> {
    fn of(statement: &'a Statement, values: &Values) -> Option<Self> {
        let Op::With(with) = &statement.op else {
            return None;
        };
        let is_long = |&axis: &Axis| values.static_length(axis) != Some(1);
        let member = Self {
            statement,
            with,
            long: with.axes.iter().positions(is_long).collect(),
        };
        let is_plain = |(output, &element): (&Output, &Value)| {
            output.is_array() && !values.ty(element).is_counted()
        };
        let fits = !statement.results.is_empty()
            && with.outputs.iter().zip(&with.body.results).all(is_plain)
            && values.may_reach(*member.axes().last()?, cost::FEWEST_ITERATIONS)
            && !with.body.has_loop()
            && !with.body.has_call()
            && statement.effect() == Effect::None;
        fits.then_some(member)
    }

    fn axes(&self) -> Vec<Axis> {
        self.long.iter().map(|&at| self.with.axes[at]).collect()
    }

    fn reads(&self) -> Vec<(&'a Statement, Value, &'a [Value])> {
        let mut reads = Vec::new();
        self.with.body.walk(&mut |read| {
            if let Op::Pure(Expr::Sel(array, subscripts)) = &read.op {
                reads.push((read, *array, &subscripts[..]));
            }
        });
        reads
    }

    fn arrays(&self) -> Vec<Value> {
        let reads = self.reads().into_iter().map(|(_, array, _)| array);
        let bases = self.with.outputs.iter().filter_map(|own| own.operand());
        let results = self.statement.results.iter().copied();
        reads.chain(bases).chain(results).collect()
    }
}

impl<'a> Run<'a> {
    fn all_in(region: &'a Region, values: &Values, uses: &[u32]) -> Vec<Self> {
        let (mut runs, mut open) = (Vec::new(), Self::default());
        for statement in &region.statements {
            let Some(member) = Member::of(statement, values) else {
                if !open.may_wait_for(statement) {
                    runs.push(std::mem::take(&mut open));
                }
                continue;
            };
            match open.with(member.clone()) {
                Some(longer) => open = longer,
                None => {
                    let next = Self::default().with(member).unwrap_or_default();
                    runs.push(std::mem::replace(&mut open, next));
                }
            }
        }
        runs.push(open);
        runs.retain(|run| {
            run.updates_lines() && run.hides_its_versions(uses) && !run.reads_a_view(values)
        });
        runs
    }

    fn may_wait_for(&self, statement: &Statement) -> bool {
        let mut is_needed = false;
        statement.for_each_use(&mut |value| is_needed |= self.has_written(value));
        !is_needed
            && match statement.op {
                Op::Pure(Expr::Update(..) | Expr::Resize(..)) => false,
                Op::Pure(_) | Op::Check(_) => true,
                _ => false,
            }
    }

    fn has_written(&self, version: Value) -> bool {
        self.versions.get(&version).is_some_and(|own| own.1 > 0)
    }

    fn updates_lines(&self) -> bool {
        let is_line = |member: &Member| member.long.len() < member.with.axes.len();
        self.members.len() > 1 && self.members.iter().any(is_line)
    }

    fn is_allowed(&self, gate: &Gate) -> bool {
        let sites = self.members.iter().map(|member| member.statement.site);
        let pairs = sites.tuple_windows().map(|(a, b)| [a, b]).collect_vec();
        let is_open = |pair: &[Site; 2]| gate.permission(Kind::Fuse, pair) != Permission::Closed;
        let is_allowed = pairs.iter().all(is_open);
        for pair in &pairs {
            gate.record(Kind::Fuse, pair, is_allowed);
        }
        is_allowed
    }

    /// A view of a variable would live on into the loop, which would then update a copy.
    fn reads_a_view(&self, values: &Values) -> bool {
        let storage = |mut array: Value| {
            while let Some(&(Expr::Slice(parent, _) | Expr::Reshape(parent))) =
                values.definition(array)
            {
                array = parent;
            }
            array
        };
        let written = self
            .variables
            .iter()
            .map(|own| storage(own.first))
            .collect_vec();
        let mut arrays = self.members.iter().flat_map(Member::arrays);
        arrays.any(|array| !self.versions.contains_key(&array) && written.contains(&storage(array)))
    }

    /// Whether nothing else uses a version that a member updates in turn.
    fn hides_its_versions(&self, uses: &[u32]) -> bool {
        let mut own = Vec::new();
        for member in &self.members {
            member.statement.for_each_use(&mut |value| own.push(value));
        }
        let own = own.into_iter().counts();
        self.versions.iter().all(|(version, &(variable, writes))| {
            writes == 0
                || *version == self.variables[variable].last
                || own[version] == uses[version.index()] as usize
        })
    }

    /// The run with one more member, if that is legal and pays.
    fn with(&self, member: Member<'a>) -> Option<Self> {
        let arrays = member.arrays();
        let shares = |earlier: &Member| earlier.arrays().iter().any(|own| arrays.contains(own));
        if let Some(first) = self.members.first()
            && (first.axes() != member.axes() || !self.members.iter().any(shares))
        {
            return None;
        }
        let mut run = self.clone();
        for (output, &result) in member.with.outputs.iter().zip(&member.statement.results) {
            let base = output.operand().unwrap_or(result);
            let (variable, writes) = *run.versions.entry(base).or_insert_with(|| {
                run.variables.push(Variable {
                    first: base,
                    last: base,
                    long: member.long.clone(),
                });
                (run.variables.len() - 1, 0)
            });
            let own = &mut run.variables[variable];
            if own.last != base || own.long != member.long {
                return None;
            }
            own.last = result;
            run.versions.insert(result, (variable, writes + 1));
        }
        run.members.push(member);
        let bodies = run.members.iter().map(|member| &member.with.body);
        let fits = bodies.map(Region::size).sum::<usize>() <= LARGEST_BODY
            && run.variables.len() <= MOST_OUTPUTS
            && run.members.iter().all(|own| run.stays_on_its_line(own));
        fits.then_some(run)
    }

    /// Whether the member's body uses the variables only by selections at its own index on the long axes.
    fn stays_on_its_line(&self, member: &Member) -> bool {
        let body = &member.with.body;
        let mut uses = 0;
        for statement in &body.statements {
            statement
                .for_each_use(&mut |value| uses += usize::from(self.versions.contains_key(&value)));
        }
        let is_own = |&(_, array, subscripts): &(_, Value, &[Value])| {
            self.versions.get(&array).is_some_and(|&(variable, _)| {
                let mut axes = self.variables[variable].long.iter().zip(&member.long);
                axes.all(|(&at, &own)| subscripts[at] == body.params[own])
            })
        };
        member.reads().into_iter().filter(is_own).count() == uses
    }

    fn build(&self, pass: &mut Pass<'a>) {
        let start = |variable: &Variable| {
            if self.has_written(variable.first) {
                let ty = pass.copier.ty(variable.first);
                pass.builder().expr(Expr::Unset, ty)
            } else {
                pass.copier.value(variable.first)
            }
        };
        let inits = self.variables.iter().map(start).collect();
        let axes = pass.copier.axes(&self.members[0].axes());
        let results = pass.nest(&axes, Vec::new(), inits, &|pass, index, arrays| {
            pass.locally(|pass| self.iteration(pass, index, arrays))
        });
        for (variable, result) in self.variables.iter().zip(results) {
            pass.copier.bind(variable.last, result);
        }
    }

    fn iteration(&self, pass: &mut Pass<'a>, index: &[Value], arrays: Vec<Value>) -> Vec<Value> {
        let mut writes: Vec<Vec<Write>> = vec![Vec::new(); arrays.len()];
        for member in &self.members {
            for (read, array, subscripts) in member.reads() {
                let Some(&(variable, seen)) = self.versions.get(&array) else {
                    continue;
                };
                let (array, seen) = (arrays[variable], writes[variable][..seen].to_vec());
                pass.replace(read.results[0], move |pass, read| {
                    let place = pass.copier.values(subscripts);
                    let element = element_after(pass.builder(), array, &seen, &place);
                    pass.copier.bind(read.results[0], element);
                });
            }
            let axes = pass.copier.axes(&member.with.axes);
            let mut place = axes.iter().map(|axis| axis.lower).collect_vec();
            for (&at, &own) in member.long.iter().zip(index) {
                place[at] = own;
            }
            let elements = pass.inline(&member.with.body, &place);
            for (result, element) in member.statement.results.iter().zip(elements) {
                let place = place.clone();
                writes[self.versions[result].0].push(Write { place, element });
            }
        }
        let builder = pass.builder();
        let store = |(array, writes): (Value, Vec<Write>)| {
            let update = |array, own: &Write| builder.update(array, &own.place, own.element);
            writes.iter().fold(array, update)
        };
        arrays.into_iter().zip(writes).map(store).collect()
    }
}

#[derive(Clone)]
struct Write {
    place: Vec<Value>,
    element: Value,
}

/// The element that an array would have after these writes.
fn element_after(builder: &mut Builder, array: Value, writes: &[Write], place: &[Value]) -> Value {
    let mut element = builder.sel(array, place);
    for write in writes {
        let pairs = write.place.iter().zip(place);
        let equal = pairs.map(|(&a, &b)| builder.binary(BinaryOp::Eq, a, b));
        let equal = equal.collect_vec();
        let is_written = builder.all(equal);
        element = builder.select(is_written, write.element, element);
    }
    element
}
