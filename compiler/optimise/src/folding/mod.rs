//! With-loop folding: compute an element where it is read instead of storing it.
//!
//!     a = { [i] -> x[i] * 2 | [i] < [n] };
//!     b = { [i] -> a[i] + 1 | [i] < [n] };   ==>   b = { [i] -> x[i] * 2 + 1 | [i] < [n] };
//!
//! Legal when the producer has no effects, no clock is read before its last reader, and, if it can fail, nothing is
//! printed either. Pays when no costly element is computed twice, and no update in place turns into a copy.

mod element;
mod reads;

use std::cell::{OnceCell, RefCell};

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::{Contexts, Dependences, Loop};
use saccade_ir::*;
use saccade_schedule::{Context, Gate, Kind};

use self::element::{Cost, is_table_of_neighbours};
use self::reads::{Read, Repeats};
use crate::pass::Pass;
use crate::timeline::{Timeline, Use};

/// The same in a loop that may be scalar and on one thread, where the producer would have had lanes and threads.
const SEQUENTIAL_CYCLES: u64 = 8;
/// No element of more statements than this is folded, nor are more than this many added by copies of one.
const LARGEST_ELEMENT: u64 = 500;
const MOST_COPIED_FOLDS: usize = 4;
const MOST_FOLDED_UPDATES: usize = 4;
const MOST_READS_OF_UPDATE: usize = 8;
/// No schedule overrides that, since code could grow exponentially.
const TOO_LONG: &str = "its element is too long to copy";

pub fn fold(function: &mut Function, context: &mut Context) -> bool {
    fold_within(function, context, usize::MAX)
}

/// Folds only the arrays that are read in one place, so that no value is copied.
pub fn fold_single_reads(function: &mut Function, context: &mut Context) -> bool {
    fold_within(function, context, 1)
}

fn fold_within(function: &mut Function, context: &mut Context, most_reads: usize) -> bool {
    let plan = Planner::run(function, context, most_reads);
    if plan.folded.is_empty() {
        return false;
    }
    let mut pass = Pass::new(function, context.settings, &[]);
    for (statement, kept) in plan.folded {
        if !kept && matches!(statement.op, Op::With(_)) {
            pass.remarks.add_about(
                Topic::Folded,
                statement.site,
                "folded into its readers, never stored",
            );
        }
        pass.defer(statement, kept);
    }
    pass.finish().install(function, context);
    true
}

/// Says why each array that is left is stored.
pub fn explain_stored(function: &mut Function, context: &mut Context) -> bool {
    for (statement, reason) in Planner::run(function, context, usize::MAX).stored {
        context
            .remarks
            .add_about(Topic::Stored, statement.site, reason);
    }
    false
}

struct Planner<'a> {
    function: &'a Function,
    values: &'a Values,
    settings: &'a Settings,
    contexts: OnceCell<Contexts>,
    parallel: RefCell<FxHashMap<usize, bool>>,
    gate: &'a Gate,
    timeline: Timeline<'a>,
    /// An array that is read in more places waits for a later round, unless it only moves elements.
    most_reads: usize,
    /// The `int`s that become indices.
    subscripts: FxHashSet<Value>,
    /// What reading an element of each folded array costs.
    costs: FxHashMap<Value, Cost>,
    /// The with-loops that have taken in a contraction; a second one would spoil both.
    claimed: FxHashSet<usize>,
    /// With whether the array is made all the same.
    folded: Vec<(&'a Statement, bool)>,
    stored: Vec<(&'a Statement, &'static str)>,
}

impl<'a> Planner<'a> {
    fn run(function: &'a Function, context: &Context<'a>, most_reads: usize) -> Self {
        let (gate, settings) = (context.gate, context.settings);
        let (contexts, parallel, costs, claimed, folded, stored) = Default::default();
        let mut subscripts = FxHashSet::default();
        function.body.walk(&mut |own| {
            if let Op::Pure(Expr::Convert(Scalar::Index, int)) = own.op {
                subscripts.insert(int);
            }
        });
        let mut planner = Self {
            subscripts,
            function,
            settings,
            contexts,
            parallel,
            values: &function.values,
            gate,
            timeline: Timeline::of(function),
            most_reads,
            costs,
            claimed,
            folded,
            stored,
        };
        // A statement comes after those within it, and those before it.
        let moments = &planner.timeline.moments;
        let order = (0..moments.len())
            .sorted_by_key(|&number| (moments[number].span.end, std::cmp::Reverse(number)));
        for number in order.collect_vec() {
            let statement = planner.timeline.moments[number].statement;
            let decision = match &statement.op {
                Op::With(with) if with.outputs.contains(&Output::Fresh) => {
                    planner.with_loop(number, with)
                }
                Op::Pure(Expr::Slice(parent, _)) => planner.view(number, *parent),
                Op::Pure(Expr::Update(old, _, new)) if !planner.values.ty(*new).is_counted() => {
                    planner.update(number, *old)
                }
                _ => continue,
            };
            if let (Err(reason), Op::With(_)) = (decision, &statement.op) {
                gate.refuse(Kind::Fold, &[statement.site], reason);
                planner.stored.push((statement, reason));
            }
        }
        planner
    }

    fn view(&mut self, number: usize, parent: Value) -> Result<(), &'static str> {
        let statement = self.timeline.moments[number].statement;
        let reads = reads::find(&self.timeline, self.values, statement, 1, false);
        // The parent's own folding has dealt with this sub-array.
        if self.costs.contains_key(&parent) || reads.reads.is_empty() {
            return Err("it has no reader");
        }
        let cost = Cost::of_view(parent);
        self.check_order(number, &cost, &reads.reads, false)?;
        self.costs.insert(statement.results[0], cost);
        self.folded.push((statement, reads.needs_whole));
        Ok(())
    }

    /// An update of one element that would copy its array becomes a comparison at each read.
    fn update(&mut self, number: usize, old: Value) -> Result<(), &'static str> {
        let statement = self.timeline.moments[number].statement;
        if !self.would_copy(number, old, MOST_FOLDED_UPDATES) {
            return Err("it is updated in place");
        }
        let rank = self.values.extents(old).len();
        let found = reads::find(&self.timeline, self.values, statement, rank, false);
        let sweeps = |read: &Read| {
            let repeats = read.repeats(&self.timeline, self.values, number, &|_| false);
            matches!(repeats, Repeats::Once | Repeats::Each(1))
        };
        if found.needs_whole
            || !(1..=MOST_READS_OF_UPDATE).contains(&found.reads.len())
            || !found.reads.iter().all(sweeps)
        {
            return Err("it is needed whole, or read many times");
        }
        let mut cost = Cost::of_view(old);
        cost.cycles += 2;
        self.check_order(number, &cost, &found.reads, false)?;
        self.costs.insert(statement.results[0], cost);
        self.folded.push((statement, false));
        Ok(())
    }

    /// Whether something else holds the array that this statement updates, or the one from which a few updates made it.
    fn would_copy(&self, number: usize, array: Value, most_updates: usize) -> bool {
        let timeline = &self.timeline;
        let maker = timeline.maker(array);
        let is_needed_later = timeline.uses[&array].iter().any(|used| match *used {
            Use::Operand(user) => user > number,
            Use::Given(_) => false,
        });
        is_needed_later
            || match (self.values.definition(array), maker) {
                (Some(Expr::Slice(..)), _) => true,
                (Some(&Expr::Update(earlier, ..)), Some(maker)) => {
                    most_updates > 1 && self.would_copy(maker, earlier, most_updates - 1)
                }
                _ => timeline.moments[number]
                    .loops
                    .last()
                    .is_some_and(|&around| {
                        matches!(timeline.moments[around].statement.op, Op::With(_))
                            && maker.is_none_or(|maker| maker < around)
                            && timeline.moments[number].parent == Some(around)
                    }),
            }
    }

    fn with_loop(&mut self, number: usize, with: &'a With) -> Result<(), &'static str> {
        let statement = self.timeline.moments[number].statement;
        if with
            .outputs
            .iter()
            .any(|output| matches!(output, Output::Into(_)))
        {
            return Err("its with-loop updates an array too");
        }
        let has_folds = with.has_folds();
        if statement.effect() != Effect::None {
            return Err("its elements have effects");
        }
        let found = reads::find(
            &self.timeline,
            self.values,
            statement,
            with.axes.len(),
            true,
        );
        let cost = Cost::of(with, self.values, &self.costs);
        if found.reads.is_empty() || found.needs_whole && !cost.is_constant() {
            return Err("it is needed whole: as an argument, a result, or for an update");
        }
        if found.reads.len() + usize::from(has_folds) > self.most_reads && cost.has_arithmetic {
            return Err("it is read in several places");
        }
        let mut pays = Ok(());
        if !cost.is_constant() {
            self.check_order(number, &cost, &found.reads, true)?;
            pays = self.check_cost(number, with, &cost, &found.reads);
        }
        if pays == Err(TOO_LONG)
            || !self
                .gate
                .decide(Kind::Fold, &[statement.site], pays.is_ok())
        {
            return pays.and(Err("the schedule does not fold it"));
        }
        for &array in statement
            .results
            .iter()
            .filter(|&&result| self.values.ty(result).is_counted())
            .chain(found.reshapes.iter().flat_map(|reshape| &reshape.results))
        {
            self.costs.insert(array, cost.clone());
        }
        let reshapes = found.reshapes.iter();
        self.folded
            .extend(reshapes.map(|&reshape| (reshape, found.needs_whole)));
        self.folded
            .push((statement, found.needs_whole || has_folds));
        Ok(())
    }

    /// Whether a `for` loop will have threads, and lanes for what is folded into it.
    fn is_parallel(&self, number: usize) -> bool {
        *self.parallel.borrow_mut().entry(number).or_insert_with(|| {
            let root =
                Loop::of(self.timeline.moments[number].statement).expect("it is a counted loop");
            let context = self
                .contexts
                .get_or_init(|| Contexts::of(self.function))
                .around(root.body);
            !root.body.has_loop()
                && !root.body.has_call()
                && Dependences::of(root, context, self.values)
                    .scans(root, self.settings)
                    .is_ok()
        })
    }

    fn check_order(
        &self,
        number: usize,
        cost: &Cost,
        reads: &[Read],
        is_work: bool,
    ) -> Result<(), &'static str> {
        for read in reads {
            let range = self.timeline.between(number, read.moment);
            if is_work && self.timeline.has_barrier(&range) {
                return Err("a clock is read before its last use");
            }
            if cost.may_fail && self.timeline.has_effect(&range) {
                return Err("its checks must come before an effect");
            }
            if cost.sources.iter().any(|&source| {
                self.timeline
                    .is_consumed_before(source, number, read.moment)
            }) {
                return Err("an array that it reads is updated before its last use");
            }
        }
        Ok(())
    }

    fn check_cost(
        &mut self,
        number: usize,
        with: &With,
        cost: &Cost,
        reads: &[Read],
    ) -> Result<(), &'static str> {
        let timeline = &self.timeline;
        let distinct = reads
            .iter()
            .unique_by(|read| (timeline.moments[read.moment].parent, read.subscripts))
            .collect_vec();
        if cost.size > LARGEST_ELEMENT || cost.size * (distinct.len() as u64 - 1) > LARGEST_ELEMENT
        {
            return Err(TOO_LONG);
        }
        if cost.has_fold && distinct.len() > MOST_COPIED_FOLDS {
            return Err("its elements are loops, which would be copied for many readers");
        }
        // As subscripts, its elements show the analysis and the lanes where they lead, which a load would hide.
        let is_subscript = |read: &&Read| {
            self.subscripts
                .contains(&timeline.moments[read.moment].statement.results[0])
        };
        if is_table_of_neighbours(with, self.values) && distinct.iter().all(is_subscript) {
            return Ok(());
        }
        // Reads with different constants on one axis meet different elements.
        let constant =
            |read: &Read, axis: usize| self.values.as_integer(*read.subscripts.get(axis)?);
        let apart = (0..with.axes.len())
            .filter(|&axis| distinct.iter().all(|read| constant(read, axis).is_some()))
            .collect_vec();
        let mut by_constants: FxHashMap<Vec<_>, (usize, u64)> = FxHashMap::default();
        for read in &distinct {
            let count = match read.repeats(timeline, self.values, number, &|reader| {
                !cost.is_heavy() && self.is_parallel(reader)
            }) {
                Repeats::Once => 0,
                Repeats::Each(count) => count,
                Repeats::InSequence if cost.cycles <= SEQUENTIAL_CYCLES => 1,
                Repeats::Unknown if cost.is_index_map(read.is_packed(timeline, number)) => 0,
                Repeats::Unknown | Repeats::InSequence => {
                    return Err("its elements are read many times, or in a sequential loop");
                }
            };
            let key = apart
                .iter()
                .filter(|_| !cost.has_fold)
                .map(|&axis| constant(read, axis))
                .collect();
            let (places, times) = by_constants.entry(key).or_default();
            (*places, *times) = (*places + 1, times.saturating_add(count));
        }
        let (places, times) = by_constants
            .into_values()
            .fold((0, 0), |most, own| (own.0.max(most.0), own.1.max(most.1)));
        // A with-loop that stays for its folds computes each element once more.
        let stays = usize::from(with.has_folds());
        let (places, times) = (places + stays, times.saturating_add(stays as u64));
        let spare = times.saturating_sub(1).saturating_mul(cost.cycles);
        // A pipeline of planes keeps its rings further out in the caches than one of rows.
        let is_dear = |own: &Statement| matches!(&own.op, Op::Pure(call @ Expr::Math(..)) if call.cycles(self.values) > 1);
        let is_stencil = with.axes.len() > 2 && !with.body.any(&is_dear);
        let budget = cost::RECOMPUTED_CYCLES * if is_stencil { 3 } else { 1 };
        if spare > budget && !cost.is_index_map(true) || cost.is_heavy() && places > 1 && times > 0
        {
            return Err("its elements are costly, and read more than once");
        }
        // A branch of the reader, as in `x ++ y`, would hide from the later passes how the fold runs through memory.
        if cost.has_fold && times > 0 && distinct[0].is_in_branch(timeline, number) {
            return Err("its elements are folds, and are read in a branch");
        }
        if cost.has_fold && with.axes.len() > 1 && times > 0 {
            let reader = distinct[0]
                .as_epilogue(timeline, self.values, number)
                .filter(|&reader| self.claimed.insert(reader));
            reader.ok_or("it may be a contraction, which its reader would spoil")?;
        }
        Ok(())
    }
}
