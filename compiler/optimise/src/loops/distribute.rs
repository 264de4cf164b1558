//! Distributes a loop over the parts of its body, after Allen and Kennedy.
//!
//!     for (i ..) { c[i] *= beta; for (k ..) c[i] += a[i,k] * b[k]; }   ==>   for (i ..) c[i] *= beta; for (i ..) for (k ..) ..
//!
//! A *unit* is a statement of the body that writes an array or holds a loop, or the next value of a carried scalar,
//! together with the cheap statements that it needs; those are computed again by each unit. An edge from one unit to
//! another says that an instance of the first must come before one of the second. Each strongly connected component
//! becomes a loop, in an order that follows the edges, so every dependence keeps its direction. A scalar that passes
//! between loops is read back from the element that it was stored in, or else kept in an array.
//!
//! Pays if a part may then become a contraction, have its loops exchanged, or run in parallel where the whole cannot.

use super::selection::FEWEST_ITERATIONS;
use std::collections::BTreeSet;

use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;
use saccade_analysis::{Access, Role};
use saccade_ir::*;

use super::{Nest, interchange, reuse};
use crate::pass::{Pass, are_cheap};

const MOST_UNITS: usize = 24;

#[derive(Default)]
pub struct Unit {
    /// Positions in the body.
    statements: BTreeSet<usize>,
    /// The carried values that it changes, or needs and no array holds.
    carried: BTreeSet<usize>,
    /// The scalars that it gets from other units, with the position of the statement that makes or stores each.
    inputs: Vec<(Value, usize)>,
}

pub struct Plan<'n, 'a> {
    nest: &'n Nest<'a>,
    values: &'a Values,
    /// The position of the statement that makes each value.
    makers: FxHashMap<Value, usize>,
    /// The positions of the statements that are units.
    anchors: Vec<usize>,
    /// The variables whose updates may change places, as they only accumulate.
    commuting: Vec<usize>,
}

pub fn distribute<'a>(pass: &mut Pass<'a>, nest: &Nest<'a>) -> bool {
    let Some(plan) = Plan::new(nest, Vec::new(), pass.values) else {
        return false;
    };
    let parts = plan.parts();
    if parts.len() < 2 || !plan.pays(&parts, pass.settings) {
        return false;
    }
    plan.build(pass, &parts);
    pass.remarks
        .add(nest.root.site(), "distributed over the parts of its body");
    true
}

impl<'n, 'a> Plan<'n, 'a> {
    pub fn new(nest: &'n Nest<'a>, commuting: Vec<usize>, values: &'a Values) -> Option<Self> {
        let (root, accesses) = (nest.root, &nest.dependences.accesses);
        let statements = &root.body.statements;
        let makers = statements
            .iter()
            .enumerate()
            .flat_map(|(at, maker)| maker.results.iter().map(move |&result| (result, at)));
        let is_anchor = |statement: &Statement| {
            statement
                .results
                .iter()
                .any(|&result| accesses.variable_of(result).is_some())
                || !are_cheap([statement], values)
        };
        let anchors = statements.iter().positions(is_anchor).collect_vec();
        let is_followed = |position: usize| {
            accesses.irregular[position].is_none()
                || !values.ty(root.carried()[position]).is_counted()
        };
        if anchors.len() + root.inits.len() > MOST_UNITS
            || !(0..root.inits.len()).all(is_followed)
            || !root.has_fixed_shapes(values)
        {
            return None;
        }
        Some(Self {
            nest,
            values,
            makers: makers.collect(),
            anchors,
            commuting,
        })
    }

    fn statement(&self, position: usize) -> &'a Statement {
        &self.nest.root.body.statements[position]
    }

    fn accesses<'u>(&'u self, unit: &'u Unit) -> impl Iterator<Item = &'n Access<'a>> + Clone + 'u {
        self.nest
            .dependences
            .accesses
            .list
            .iter()
            .filter(|access| unit.statements.contains(&access.position))
    }

    /// The update before `user` that stores the value where nothing changes it before `user` has read it back.
    fn store_of(&self, value: Value, user: usize) -> Option<usize> {
        let dependences = &self.nest.dependences;
        let stores = |write: &&Access| {
            write.position < user
                && matches!(self.statement(write.position).op, Op::Pure(Expr::Update(_, _, new)) if new == value)
        };
        let store = dependences
            .accesses
            .list
            .iter()
            .filter(|access| access.writes)
            .find(stores)?;
        let is_harmless = |other: &Access| {
            !dependences.may_meet_later(store, other)
                && (other.number <= store.number
                    || other.position == user
                    || !dependences.may_meet_together(store, other))
        };
        let is_kept = store.is_of_element(self.values)
            && store
                .subscripts
                .iter()
                .all(|form| self.nest.is_linear(form))
            && dependences.accesses.writes(store.variable).all(is_harmless);
        if is_kept { Some(store.position) } else { None }
    }

    /// Adds to the unit at `user` what it needs to have these values, each by the statement beside it.
    fn gather(&self, unit: &mut Unit, user: usize, mut pending: Vec<(Value, usize)>) {
        let (root, accesses) = (self.nest.root, &self.nest.dependences.accesses);
        while let Some((value, needed_at)) = pending.pop() {
            if accesses.variable_of(value).is_some() {
                continue;
            }
            unit.carried
                .extend(root.carried().iter().position(|&param| param == value));
            let Some(&maker) = self
                .makers
                .get(&value)
                .filter(|maker| !unit.statements.contains(maker))
            else {
                continue;
            };
            if let Some(store) = self
                .store_of(value, user)
                .filter(|&store| store < needed_at)
            {
                unit.inputs.push((value, store));
            } else if self.anchors.contains(&maker) {
                unit.inputs.push((value, maker));
            } else {
                self.include(unit, maker, &mut pending);
            }
        }
    }

    fn include(&self, unit: &mut Unit, position: usize, pending: &mut Vec<(Value, usize)>) {
        let statement = self.statement(position);
        unit.statements.insert(position);
        let mut needs = Vec::new();
        statement.for_each_use(&mut |value| {
            needs.extend(self.values.extents(value).iter().chain([&value]))
        });
        statement.walk(&mut |inner| {
            needs.extend(
                inner
                    .results
                    .iter()
                    .flat_map(|&result| self.values.extents(result)),
            )
        });
        pending.extend(needs.into_iter().map(|value: Value| (value, position)));
    }

    /// A selection relies on the checks before it, so a unit has those too; and all the later ones, lest one be lost.
    fn unit(&self, position: usize, needs: Option<Value>) -> Unit {
        let statements = &self.nest.root.body.statements;
        let (mut unit, mut pending) = (
            Unit::default(),
            needs.into_iter().map(|value| (value, position)).collect(),
        );
        let is_last = self.anchors.last().is_none_or(|&last| position >= last);
        let checks = statements
            .iter()
            .positions(|statement| matches!(statement.op, Op::Check(_)));
        for own in checks
            .filter(|&check| check < position || is_last)
            .chain(Some(position).filter(|&at| at < statements.len()))
        {
            self.include(&mut unit, own, &mut pending);
        }
        self.gather(&mut unit, position, pending);
        unit
    }

    /// The units that must stay together, in an order that keeps the dependences.
    pub fn parts(&self) -> Vec<Unit> {
        let (root, dependences) = (self.nest.root, &self.nest.dependences);
        let mut units = self
            .anchors
            .iter()
            .map(|&anchor| self.unit(anchor, None))
            .collect_vec();
        for position in dependences
            .accesses
            .irregular
            .iter()
            .positions(Option::is_some)
        {
            let mut unit = self.unit(
                root.body.statements.len(),
                Some(root.body.results[position]),
            );
            unit.carried.insert(position);
            units.push(unit);
        }
        let mut graph: DiGraph<(), ()> = DiGraph::new();
        let nodes = units.iter().map(|_| graph.add_node(())).collect_vec();
        for (first, second) in (0..units.len())
            .cartesian_product(0..units.len())
            .filter(|(a, b)| a != b)
        {
            if self.precedes(&units, first, second)
                || self.is_tied(&units, first, second)
                || self.is_tied(&units, second, first)
            {
                graph.add_edge(nodes[first], nodes[second], ());
            }
        }
        // Tarjan's algorithm gives a component after those that it leads to.
        graph.reverse();
        let merged = |members: Vec<NodeIndex>| {
            let mut part = Unit::default();
            for unit in members.into_iter().map(|member| &units[member.index()]) {
                part.statements.extend(&unit.statements);
                part.carried.extend(&unit.carried);
                part.inputs.extend(&unit.inputs);
            }
            let inputs = part
                .inputs
                .into_iter()
                .unique()
                .filter(|input| !part.statements.contains(&input.1))
                .collect();
            Unit { inputs, ..part }
        };
        tarjan_scc(&graph).into_iter().map(merged).collect()
    }

    fn precedes(&self, units: &[Unit], first: usize, second: usize) -> bool {
        let dependences = &self.nest.dependences;
        let mut pairs = self
            .accesses(&units[first])
            .cartesian_product(self.accesses(&units[second]));
        units[second]
            .inputs
            .iter()
            .any(|input| self.anchors.get(first) == Some(&input.1))
            || pairs.any(|(a, b)| {
                (a.writes || b.writes)
                    && !self.commuting.contains(&a.variable)
                    && (a.number < b.number && dependences.may_meet_together(a, b)
                        || dependences.may_meet_later(a, b))
            })
    }

    /// Whether `user` shares a carried scalar or a stored element with `other`, or gets from it what is not worth an array.
    fn is_tied(&self, units: &[Unit], other: usize, user: usize) -> bool {
        let has_loop = |position: &usize| self.statement(*position).op.is_loop();
        let is_tying = |&(value, source): &(Value, usize)| {
            let is_stored = !self.statement(source).results.contains(&value);
            let mut users = units
                .iter()
                .filter(|unit| unit.inputs.iter().any(|input| input.1 == source));
            let is_scalar =
                matches!(self.values.ty(value), Type::Scalar(scalar) if *scalar != Scalar::Index);
            self.anchors.get(other) == Some(&source)
                && !is_stored
                && (!is_scalar || !users.any(|unit| unit.statements.iter().any(has_loop)))
        };
        let update = |unit: usize| {
            let mut writes = self
                .accesses(&units[unit])
                .filter(|access| access.writes && access.loops.is_empty());
            writes
                .next()
                .map(|write| (write.variable, &write.subscripts))
        };
        let overwrites = update(user).is_some() && update(user) == update(other);
        overwrites
            || !units[other].carried.is_disjoint(&units[user].carried)
            || units[user].inputs.iter().any(is_tying)
    }

    pub fn is_parallel(&self, part: &Unit, settings: &Settings) -> bool {
        let (root, dependences) = (self.nest.root, &self.nest.dependences);
        let mut pairs = self
            .accesses(part)
            .filter(|access| access.writes)
            .cartesian_product(self.accesses(part));
        part.carried.iter().all(|&position| {
            matches!(
                dependences.role(root, position, settings),
                Ok(Role::Reduced(_))
            )
        }) && !pairs.any(|(write, other)| dependences.may_meet_later(write, other))
    }

    fn pays(&self, parts: &[Unit], settings: &Settings) -> bool {
        /// A loop of its own, and a value that passes through memory, cost about this many cycles an iteration.
        const LEAST_CYCLES: u64 = 6;
        let nest = self.nest;
        let statements = |part: &Unit| {
            part.statements
                .iter()
                .map(|&position| self.statement(position))
                .collect_vec()
        };
        let is_dear = |part: &&Unit| {
            let cycles = |statement: &&Statement| {
                if let Op::Pure(expr) = &statement.op {
                    expr.cycles(self.values)
                } else {
                    0
                }
            };
            !are_cheap(
                statements(part)
                    .into_iter()
                    .filter(|own| own.op.regions().next().is_some()),
                self.values,
            ) || statements(part).iter().map(cycles).sum::<u64>() >= LEAST_CYCLES
        };
        let is_sequential = || nest.dependences.roles(nest.root, settings).is_err();
        parts
            .iter()
            .any(|part| reuse::has_product(nest, statements(part), self.values))
            || parts.iter().any(|part| {
                self.is_parallel(part, settings)
                    && interchange::gains(nest, statements(part), self.values)
            })
            || is_sequential()
                && parts
                    .iter()
                    .filter(is_dear)
                    .any(|part| self.is_parallel(part, settings))
            || self.has_searches(parts, settings)
            || parts.iter().any(|part| self.has_dear_scalars(part))
    }

    /// Whether the parts are all parallel, but for some that only keep the best iteration.
    fn has_searches(&self, parts: &[Unit], settings: &Settings) -> bool {
        let root = self.nest.root;
        let is_search = |part: &&Unit| {
            let is_chosen = |&position: &usize| {
                let kept = root.carried()[position];
                match self.values.definition(root.body.results[position]) {
                    Some(&Expr::Select(_, _, old)) => old == kept,
                    Some(&Expr::Binary(BinaryOp::Min | BinaryOp::Max, a, b)) => {
                        [a, b].contains(&kept)
                    }
                    _ => false,
                }
            };
            (1..=2).contains(&part.carried.len())
                && part.carried.iter().all(is_chosen)
                && !self.accesses(part).any(|access| access.writes)
        };
        let mut sequential = parts
            .iter()
            .filter(|part| !self.is_parallel(part, settings))
            .peekable();
        !self.nest.context.is_in_with_loop
            && !root.body.has_loop()
            && self.values.may_reach(root.axis, FEWEST_ITERATIONS)
            && sequential.peek().is_some()
            && sequential.all(|part| is_search(&part))
    }

    /// Whether the part calls a dear function on the result of a fold, which has the lanes, before it accumulates a row.
    fn has_dear_scalars(&self, part: &Unit) -> bool {
        let is_dear = |&position: &usize| matches!(&self.statement(position).op, Op::Pure(call @ Expr::Math(..)) if call.cycles(self.values) >= cost::DEAR_CYCLES);
        let adds_a_row = |access: &Access| {
            access.writes
                && access.reduction.is_some()
                && matches!(access.statement.op, Op::With(_))
        };
        part.inputs
            .iter()
            .any(|input| self.statement(input.1).op.is_loop())
            && part.statements.iter().any(is_dear)
            && self.accesses(part).any(adds_a_row)
    }

    pub fn build(&self, pass: &mut Pass<'a>, parts: &[Unit]) {
        let (nest, root, accesses) = (self.nest, self.nest.root, &self.nest.dependences.accesses);
        let (axis, mut current) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
        let builder = pass.builder();
        // Where the index can be the subscript, an array of scalars has the subscripts of the others.
        let origin = if builder.proves(&builder.affine(axis.lower)) {
            builder.index(0)
        } else {
            axis.lower
        };
        let length = builder.length(Axis {
            lower: origin,
            ..axis
        });
        let mut kept: FxHashMap<Value, Value> = FxHashMap::default();
        for part in parts {
            let written = self
                .accesses(part)
                .filter(|access| access.writes)
                .map(|write| write.variable);
            let carried = written
                .chain(part.carried.iter().copied())
                .sorted()
                .dedup()
                .collect_vec();
            let wanted = parts
                .iter()
                .flat_map(|user| &user.inputs)
                .filter(|input| part.statements.contains(&input.1));
            let wanted = wanted
                .filter(|input| self.statement(input.1).results.contains(&input.0))
                .map(|input| input.0)
                .unique()
                .collect_vec();
            let mut inits = carried
                .iter()
                .map(|&position| current[position])
                .collect_vec();
            for &value in &wanted {
                inits.push(pass.builder().expr(
                    Expr::Unset,
                    Type::Array(self.values.element(value), vec![length]),
                ));
            }
            pass.builder().site = root.site();
            let results = pass.repeat(axis, inits, |pass, index, params| {
                let mut latest = current.clone();
                carried
                    .iter()
                    .zip(&params)
                    .for_each(|(&position, &param)| latest[position] = param);
                pass.copier.bind(root.index(), index);
                pass.copier.bind_all(root.carried(), &latest);
                let slot = pass.builder().sub(index, origin);
                for (position, statement) in root.body.statements.iter().enumerate() {
                    let versions = statement
                        .results
                        .iter()
                        .filter_map(|&result| Some((result, accesses.variable_of(result)?)));
                    if part.statements.contains(&position) {
                        pass.statements([statement]);
                        versions.for_each(|(version, variable)| {
                            latest[variable] = pass.copier.value(version)
                        });
                        continue;
                    }
                    versions.for_each(|(version, variable)| {
                        pass.copier.bind(version, latest[variable])
                    });
                    for &(value, _) in part.inputs.iter().filter(|input| input.1 == position) {
                        let element = match &statement.op {
                            Op::Pure(Expr::Update(array, subscripts, _)) => {
                                let index = subscripts
                                    .iter()
                                    .map(|&at| pass.copier.form(&self.values.affine(at)))
                                    .collect_vec();
                                pass.builder()
                                    .sel(latest[accesses.variables[array]], &index)
                            }
                            _ => pass.builder().sel(kept[&value], &[slot]),
                        };
                        pass.copier.bind(value, element);
                    }
                }
                let mut next = carried
                    .iter()
                    .map(|&position| pass.copier.value(root.body.results[position]))
                    .collect_vec();
                for (&value, &array) in wanted.iter().zip(&params[carried.len()..]) {
                    let value = pass.copier.value(value);
                    next.push(pass.builder().update(array, &[slot], value));
                }
                next
            });
            carried
                .iter()
                .zip(&results)
                .for_each(|(&position, &result)| current[position] = result);
            kept.extend(
                wanted
                    .into_iter()
                    .zip(results[carried.len()..].iter().copied()),
            );
        }
        pass.copier.bind_all(&nest.root.statement.results, &current);
    }
}
