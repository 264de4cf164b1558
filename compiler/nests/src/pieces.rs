//! Cuts a loop's body into pieces, each of which gets a loop of its own.
//!
//! ```text
//! for (j) { t = c[j]; for (k) t += b[k,j]; c[j] = t; }
//!     ==>   for (j) ts[j] = c[j];   for (j) for (k) ts[j] += b[k,j];   for (j) c[j] = ts[j];
//! ```
//!
//! What a piece needs from an earlier one it computes again if that depends on the index alone, and else finds in
//! an array with an element for each iteration. It repeats the earlier checks, on which its selections may rely.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::*;

use crate::building::{copy_all, replace_loop, require_fixed_shapes};
use crate::{Loop, Target};

#[derive(Default)]
struct Piece {
    own: Range<usize>,
    /// Statements of earlier pieces that it runs again.
    repeated: Vec<usize>,
    loads: Vec<Value>,
    /// Each value, after the name of its array.
    stores: Vec<(Value, Value)>,
    /// Positions among the loop's carried values.
    carries: Vec<usize>,
}

pub struct Pieces<'a> {
    root: Loop<'a>,
    pieces: Vec<Piece>,
    /// For each carried value that is a regular thread, its versions in the body, with their statements' positions.
    versions: Vec<Vec<(Value, Option<usize>)>>,
    /// An inner loop that is alone in the second piece, and the positions of the scalars that it starts anew in
    /// each iteration. They move to arrays, which makes the nest perfect.
    sunk: Option<(Loop<'a>, Vec<usize>)>,
}

/// The values that a statement needs, extents included.
fn needs(statement: &Statement, values: &Values) -> Vec<Value> {
    let mut needed = Vec::new();
    statement.for_each_use(&mut |value| needed.push(value));
    statement.walk(&mut |inner| {
        let params = inner.op.regions().flat_map(|region| &region.params);
        needed.extend(
            inner
                .results
                .iter()
                .chain(params)
                .flat_map(|&value| values.extents(value)),
        );
    });
    needed
}

/// For each statement of the body, whether it is cheap and depends on nothing that is carried.
pub fn stateless(root: Loop, values: &Values) -> Vec<bool> {
    let mut stateful: FxHashSet<_> = root.carried().iter().copied().collect();
    let is_work =
        |inner: &Statement| !matches!(inner.op, Op::Pure(_) | Op::Check(_) | Op::If { .. });
    let classify = |statement: &Statement| {
        let is_stateless = !is_work(statement)
            && !statement.op.regions().any(|region| region.any(&is_work))
            && !needs(statement, values)
                .iter()
                .any(|value| stateful.contains(value));
        stateful.extend(statement.results.iter().filter(|_| !is_stateless));
        is_stateless
    };
    root.body.statements.iter().map(classify).collect()
}

/// The positions at which the body could be cut: after each loop or assignment but the last.
pub fn cuts(root: Loop) -> Vec<usize> {
    let is_assignment = |statement: &Statement| {
        let writes = |inner: &Statement| {
            inner.op.is_loop() || matches!(inner.op, Op::Pure(Expr::Update(..)))
        };
        writes(statement)
            || statement.op.regions().any(|region| region.any(&writes))
            || statement
                .results
                .iter()
                .any(|result| root.body.results.contains(result))
    };
    let mut ends = root
        .body
        .statements
        .iter()
        .positions(is_assignment)
        .map(|position| position + 1)
        .collect_vec();
    ends.pop();
    ends
}

impl<'a> Pieces<'a> {
    /// Cuts the target's first loop before each of these statements.
    pub fn plan(target: &Target<'a>, cuts: &[usize]) -> Result<Self, String> {
        Self::new(target, cuts, None)
    }

    /// Cuts it before and after a loop that is directly within it.
    pub fn around(target: &Target<'a>, inner: Loop<'a>) -> Result<Self, String> {
        let position = target.loops[0].position_of(inner);
        Self::new(target, &[position, position + 1], Some(inner))
    }

    fn new(target: &Target<'a>, cuts: &[usize], inner: Option<Loop<'a>>) -> Result<Self, String> {
        let (root, values, dependences) = (
            target.loops[0],
            target.source.values(),
            target.dependences()?,
        );
        require_fixed_shapes(root, values)?;
        let piece_of = |position: usize| cuts.partition_point(|&cut| cut <= position);
        let later_iteration = vec![target.distance(0) - 1];
        target.source.forbid(
            dependences,
            |first, second| piece_of(first.position) > piece_of(second.position),
            &[later_iteration],
        )?;

        let statements = &root.body.statements;
        let accesses = &dependences.accesses;
        let thread = |value: &Value| accesses.variable_of(*value);
        let made = statements
            .iter()
            .enumerate()
            .flat_map(|(at, maker)| maker.results.iter().map(move |&r| (r, Some(at))));
        let mut versions = vec![Vec::new(); root.carried().len()];
        for version in root
            .carried()
            .iter()
            .map(|&param| (param, None))
            .chain(made)
        {
            thread(&version.0)
                .into_iter()
                .for_each(|position| versions[position].push(version));
        }
        let sunk = inner.map(|inner| {
            let is_passed = |at: &usize| {
                (0..root.inits.len()).any(|own| root.passes_to(inner, own) == Some(*at))
            };
            (
                inner,
                (0..inner.inits.len())
                    .filter(|at| !is_passed(at) && thread(&inner.inits[*at]).is_none())
                    .collect(),
            )
        });
        let ends = [&[0], cuts, &[statements.len()]].concat();
        let pieces = ends.into_iter().tuple_windows().map(|(start, end)| Piece {
            own: start..end,
            ..Piece::default()
        });
        let mut plan = Self {
            root,
            pieces: pieces.collect(),
            versions,
            sunk,
        };
        plan.connect(target)?;
        Ok(plan)
    }

    /// Settles what each piece carries, and how it gets at what it needs.
    fn connect(&mut self, target: &Target<'a>) -> Result<(), String> {
        let (root, source) = (self.root, target.source);
        let (statements, values) = (&root.body.statements, source.values());
        let mut needed = vec![FxHashSet::default(); self.pieces.len()];
        let mut homes = FxHashMap::default();
        for (number, piece) in self.pieces.iter().enumerate() {
            for statement in &statements[piece.own.clone()] {
                needed[number].extend(needs(statement, values));
                homes.extend(statement.results.iter().map(|&result| (result, number)));
            }
        }
        let mut stored = FxHashSet::default();
        if let Some((inner, restarted)) = &self.sunk {
            for &at in restarted {
                require_scalar(target, inner.statement.results[at], inner.site())?;
                self.pieces[0]
                    .stores
                    .push((inner.statement.results[at], inner.inits[at]));
                needed[0].insert(inner.inits[at]);
                stored.insert(inner.statement.results[at]);
            }
        }
        for (position, (&param, &result)) in
            root.carried().iter().zip(&root.body.results).enumerate()
        {
            if !self.versions[position].is_empty() {
                let writers = self.versions[position][1..]
                    .iter()
                    .map(|version| homes[&version.0])
                    .dedup();
                writers.for_each(|writer| self.pieces[writer].carries.push(position));
                continue;
            }
            let maker = homes.get(&result).filter(|_| !self.is_in_array(result));
            let home = maker.copied().unwrap_or(self.pieces.len() - 1);
            if needed[..home].iter().any(|needs| needs.contains(&param)) {
                return Err(source.recurrence(root, position));
            }
            needed[home].insert(result);
            homes.insert(param, home);
            self.pieces[home].carries.push(position);
        }
        self.versions
            .iter()
            .flatten()
            .for_each(|version| _ = homes.remove(&version.0));

        let is_stateless = stateless(root, values);
        for (number, mut needed) in needed.into_iter().enumerate() {
            let mut loads = Vec::new();
            for at in (0..self.pieces[number].own.start).rev() {
                let statement = &statements[at];
                let wanted = statement
                    .results
                    .iter()
                    .copied()
                    .filter(|result| needed.contains(result))
                    .collect_vec();
                let is_repeatable = is_stateless[at] || is_check_or_index(statement, values);
                if is_repeatable && (statement.may_fail() || !wanted.is_empty()) {
                    needed.extend(needs(statement, values));
                    self.pieces[number].repeated.insert(0, at);
                } else {
                    loads.extend(wanted.into_iter().map(|value| (value, statement.site)));
                }
            }
            loads.extend(
                root.carried()
                    .iter()
                    .filter(|param| needed.contains(param))
                    .map(|&param| (param, root.site())),
            );
            for (value, site) in loads {
                match homes.get(&value) {
                    Some(&home) if home < number => {
                        require_scalar(target, value, site)?;
                        self.pieces[number].loads.push(value);
                        self.pieces[home]
                            .stores
                            .extend(stored.insert(value).then_some((value, value)));
                    }
                    Some(&home) if home > number => {
                        return Err("a carried value is read before its piece".into());
                    }
                    Some(_) | None => {}
                }
            }
        }
        // A loop that gives nothing would be dropped, and its checks with it.
        for piece in self
            .pieces
            .iter_mut()
            .filter(|piece| piece.carries.is_empty() && !root.inits.is_empty())
        {
            let is_sunk = self
                .sunk
                .as_ref()
                .is_some_and(|sunk| piece.own == (root.position_of(sunk.0)..piece.own.start + 1));
            let may_fail = statements[piece.own.clone()]
                .iter()
                .any(Statement::may_fail);
            piece.carries.extend((may_fail && !is_sunk).then_some(0));
        }
        Ok(())
    }

    /// `sites` has one for each piece.
    pub fn build(&self, function: &'a Function, sites: &[Site]) -> Function {
        replace_loop(function, self.root, |copier, mut state| {
            let mut arrays = FxHashMap::default();
            for (number, &site) in sites.iter().enumerate() {
                self.build_piece(copier, number, site, &mut state, &mut arrays);
            }
            state
        })
    }

    fn build_piece(
        &self,
        copier: &mut Copier<'a>,
        number: usize,
        site: Site,
        state: &mut [Value],
        arrays: &mut FxHashMap<Value, Value>,
    ) {
        let (root, piece, axis) = (self.root, &self.pieces[number], copier.axis(self.root.axis));
        let sunk = self.sunk.as_ref().filter(|_| number == 1);
        copier.builder.site = site;
        for &(name, _) in &piece.stores {
            let (length, zero) = (
                copier.builder.length(axis),
                Literal::zero(copier.source.values.element(name)),
            );
            arrays.insert(
                name,
                copier
                    .builder
                    .tabulate(&[length], |builder, _| builder.literal(zero)),
            );
        }
        let restarted = sunk
            .into_iter()
            .flat_map(|(inner, all)| all.iter().map(|&at| inner.statement.results[at]));
        let written = piece
            .stores
            .iter()
            .map(|store| store.0)
            .chain(restarted)
            .collect_vec();
        let inits = piece
            .carries
            .iter()
            .map(|&at| state[at])
            .chain(written.iter().map(|name| arrays[name]));

        let results = copier.repeat(axis, inits.collect(), |copier, index, mut carried| {
            let slot = [copier.builder.sub(index, axis.lower)];
            let mut own_arrays = carried.split_off(piece.carries.len());
            copier.bind(root.index(), index);
            for (position, &outside) in state.iter().enumerate() {
                let now = piece
                    .carries
                    .iter()
                    .position(|&at| at == position)
                    .map_or(outside, |at| carried[at]);
                copier.bind(root.carried()[position], now);
                self.versions[position]
                    .iter()
                    .for_each(|version| copier.bind(version.0, now));
            }
            for value in &piece.loads {
                let loaded = copier.builder.sel(arrays[value], &slot);
                copier.bind(*value, loaded);
            }
            copy_all(
                copier,
                piece.repeated.iter().map(|&at| &root.body.statements[at]),
            );
            match sunk {
                Some((inner, restarted)) => sink(
                    copier,
                    *inner,
                    restarted,
                    &slot,
                    &mut own_arrays[piece.stores.len()..],
                ),
                None => copy_all(copier, &root.body.statements[piece.own.clone()]),
            }
            for (array, store) in own_arrays.iter_mut().zip(&piece.stores) {
                let value = copier.value(store.1);
                *array = copier.builder.update(*array, &slot, value);
            }
            let given = piece.carries.iter().zip(carried).map(|(&at, unchanged)| {
                match self.last_version(number, at) {
                    Some(version) => copier.value(version),
                    None => unchanged,
                }
            });
            let given = given.chain(own_arrays).collect();
            copier.builder.site = site;
            given
        });
        piece
            .carries
            .iter()
            .zip(&results)
            .for_each(|(&at, &result)| state[at] = result);
        arrays.extend(
            written
                .into_iter()
                .zip(results[piece.carries.len()..].iter().copied()),
        );
    }

    /// Whether the sunk loop leaves this result in an array, from which only the last piece can carry it on.
    fn is_in_array(&self, result: Value) -> bool {
        self.sunk.iter().any(|(inner, restarted)| {
            restarted
                .iter()
                .any(|&at| inner.statement.results[at] == result)
        })
    }

    /// What a piece gives for the value that is carried at `position`, unless it only passes that on.
    fn last_version(&self, number: usize, position: usize) -> Option<Value> {
        let (own, statements, result) = (
            &self.pieces[number].own,
            &self.root.body.statements,
            self.root.body.results[position],
        );
        if self.versions[position].is_empty() {
            let is_home = match statements
                .iter()
                .position(|maker| maker.results.contains(&result))
            {
                Some(maker) if !self.is_in_array(result) => own.contains(&maker),
                Some(_) | None => number + 1 == self.pieces.len(),
            };
            return is_home.then_some(result);
        }
        self.versions[position]
            .iter()
            .rfind(|version| version.1.is_some_and(|at| own.contains(&at)))
            .map(|version| version.0)
    }
}

fn is_check_or_index(statement: &Statement, values: &Values) -> bool {
    match &statement.op {
        Op::Check(_) => true,
        Op::Pure(
            Expr::Affine(_)
            | Expr::Unary(..)
            | Expr::Binary(..)
            | Expr::Convert(..)
            | Expr::Select(..),
        ) => {
            matches!(
                values.element(statement.results[0]),
                Scalar::Index | Scalar::Bool
            )
        }
        _ => false,
    }
}

fn require_scalar(target: &Target, value: Value, site: Site) -> Result<(), String> {
    match target.source.values().ty(value) {
        Type::Scalar(scalar) if *scalar != Scalar::Index => Ok(()),
        _ => Err(format!(
            "the array that is made at {} would have to be kept for each iteration",
            target.source.line(site)
        )),
    }
}

/// Copies `inner`, which now keeps each of the `restarted` scalars at `slot` of one of the `arrays`.
fn sink<'a>(
    copier: &mut Copier<'a>,
    inner: Loop<'a>,
    restarted: &[usize],
    slot: &[Value],
    arrays: &mut [Value],
) {
    let kept = |all: &[Value]| {
        (0..all.len())
            .filter(|at| !restarted.contains(at))
            .map(|at| all[at])
            .collect_vec()
    };
    let (axis, inits) = (
        copier.axis(inner.axis),
        [&copier.values(&kept(inner.inits)), &*arrays].concat(),
    );
    let mut results = copier.repeat(axis, inits, |copier, index, mut carried| {
        let arrays = carried.split_off(carried.len() - restarted.len());
        copier.bind(inner.index(), index);
        copier.bind_all(&kept(inner.carried()), &carried);
        // Each is loaded as late as can be, so that a later cut finds it with its own statement.
        let mut waiting = restarted
            .iter()
            .map(|&at| inner.carried()[at])
            .zip(arrays.clone())
            .collect_vec();
        let mut load = |copier: &mut Copier<'a>, used: &[Value]| {
            for (param, array) in waiting.extract_if(.., |scalar| used.contains(&scalar.0)) {
                let loaded = copier.builder.sel(array, slot);
                copier.bind(param, loaded);
            }
        };
        for statement in &inner.body.statements {
            copier.builder.site = statement.site;
            load(copier, &needs(statement, &copier.source.values));
            copy_all(copier, [statement]);
        }
        load(copier, &inner.body.results);
        let mut given = copier.values(&kept(&inner.body.results));
        for (&at, array) in restarted.iter().zip(arrays) {
            let value = copier.value(inner.body.results[at]);
            given.push(copier.builder.update(array, slot, value));
        }
        copier.builder.site = inner.site();
        given
    });
    arrays.copy_from_slice(&results.split_off(results.len() - restarted.len()));
    copier.bind_all(&kept(&inner.statement.results), &results);
}
