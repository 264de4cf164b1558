//! Cuts a line's work into stages, and finds a slot for each value that passes between them.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::Loop;
use saccade_ir::*;

use crate::loops::Nest;

const MOST_SLOTS: usize = 24;

#[derive(Clone, Copy)]
pub struct Slot {
    /// A value of the type that each line keeps in it.
    pub like: Value,
    /// Neighbouring lines' elements are neighbours, so they fill a vector. No line can then have a view of its own.
    pub has_lines_last: bool,
}

impl Slot {
    pub fn place(self, lane: Value, mut index: Vec<Value>) -> Vec<Value> {
        index.insert(if self.has_lines_last { index.len() } else { 0 }, lane);
        index
    }

    /// Puts a line's scalar, or all of its array, into the array of the slot.
    pub fn store(self, builder: &mut Builder, array: Value, lane: Value, new: Value) -> Value {
        if !self.has_lines_last {
            return builder.update(array, &[lane], new);
        }
        let extents = builder.extents(new).to_vec();
        let axes = [builder.axes_to(&extents), builder.single_axes(&[lane])].concat();
        let index = builder.open_loop(&axes);
        let element = builder.sel(new, &index[..extents.len()]);
        let body = builder.close(vec![element]);
        builder.plain_with(axes, body, vec![Output::Into(array)])[0]
    }
}

/// The body of a recurrence, or the statements between two.
#[derive(Default)]
pub struct Stage<'a> {
    pub recurrence: Option<Loop<'a>>,
    pub statements: &'a [Statement],
    /// Earlier statements that need only the line's index, and are cheaper to do again than to keep.
    pub redone: Vec<&'a Statement>,
    /// The scalars that it takes from their slots as it starts.
    pub loaded: Vec<Value>,
    /// What it puts into each of these slots as it ends.
    pub stored: Vec<(usize, Value)>,
    /// The variables of the loop that it changes, and the slots, numbered after them.
    pub written: Vec<usize>,
}

pub struct Plan<'n, 'a> {
    pub nest: &'n Nest<'a>,
    values: &'a Values,
    pub stages: Vec<Stage<'a>>,
    pub slots: Vec<Slot>,
    pub slot_of: FxHashMap<Value, usize>,
    /// The arrays that exist only in their slots, while the others are copied there as their stage ends.
    housed: FxHashSet<Value>,
    /// For each slot, the array that it holds now.
    latest: Vec<Value>,
    /// The stage that makes each value, and that of each statement.
    makers: FxHashMap<Value, usize>,
    places: FxHashMap<*const Statement, usize>,
    redone: Vec<&'a Statement>,
}

/// The arrays that a statement uses other than by selecting elements.
pub fn whole_uses(statement: &Statement, values: &Values) -> Vec<Value> {
    let mut arrays = Vec::new();
    statement.walk(&mut |inner| {
        if !matches!(inner.op, Op::Pure(Expr::Sel(..))) {
            inner.op.for_each_operand(|operand| arrays.push(operand));
            arrays.extend(inner.op.regions().flat_map(|region| &region.results));
        }
    });
    arrays
        .into_iter()
        .filter(|&array| values.ty(array).is_counted())
        .unique()
        .collect()
}

impl<'n, 'a> Plan<'n, 'a> {
    pub fn new(nest: &'n Nest<'a>, recurrences: &[Loop<'a>], values: &'a Values) -> Option<Self> {
        let (stages, slots, slot_of, housed, latest, makers, places, redone) = Default::default();
        let mut plan = Self {
            nest,
            values,
            stages,
            slots,
            slot_of,
            housed,
            latest,
            makers,
            places,
            redone,
        };
        let (statements, mut start) = (&nest.root.body.statements, 0);
        for &inner in recurrences {
            let position = nest.root.position_of(inner);
            plan.add_stage(&statements[start..position], None)?;
            plan.add_recurrence(inner)?;
            start = position + 1;
        }
        plan.add_stage(&statements[start..], None)?;
        for stage in &mut plan.stages {
            stage.written.extend(
                stage
                    .stored
                    .iter()
                    .map(|stored| nest.root.inits.len() + stored.0),
            );
            stage.written = stage.written.iter().copied().sorted().dedup().collect();
            stage.loaded = stage.loaded.iter().copied().unique().collect();
        }
        if plan.slots.len() <= MOST_SLOTS {
            Some(plan)
        } else {
            None
        }
    }

    /// Whether the statement makes or updates an array within its slot.
    pub fn is_in_slot(&self, statement: &Statement) -> bool {
        self.housed.contains(&statement.results[0])
    }

    /// The slot in which the statement finds an array.
    pub fn read_from(&self, statement: &Statement, array: Value) -> Option<usize> {
        let slot = *self.slot_of.get(&array)?;
        let is_elsewhere = self.housed.contains(&array)
            || self.makers.get(&array) != self.places.get(&std::ptr::from_ref(statement));
        if is_elsewhere { Some(slot) } else { None }
    }

    fn add_slot(&mut self, like: Value, has_lines_last: bool) -> Option<usize> {
        if *self.values.ty(like) == Type::Handle
            || !self
                .values
                .extents(like)
                .iter()
                .all(|&extent| self.nest.is_invariant(extent))
        {
            return None;
        }
        self.slots.push(Slot {
            like,
            has_lines_last,
        });
        self.latest.push(like);
        Some(self.slots.len() - 1)
    }

    fn house(&mut self, array: Value, slot: usize) {
        self.slot_of.insert(array, slot);
        self.housed.insert(array);
        self.latest[slot] = array;
    }

    /// Makes a value available to the last stage.
    fn need(&mut self, value: Value) -> Option<()> {
        let stage = self.stages.len() - 1;
        let Some(&maker) = self.makers.get(&value) else {
            return Some(());
        };
        if maker != stage && !self.slot_of.contains_key(&value) {
            let slot = self.add_slot(value, false)?;
            self.slot_of.insert(value, slot);
            self.stages[maker].stored.push((slot, value));
        }
        match self.slot_of.get(&value) {
            Some(&slot) if self.values.ty(value).is_counted() && self.latest[slot] != value => {
                return None;
            }
            Some(_) if maker != stage && !self.values.ty(value).is_counted() => {
                self.stages[stage].loaded.push(value)
            }
            _ => {}
        }
        Some(())
    }

    fn add_stage(
        &mut self,
        statements: &'a [Statement],
        recurrence: Option<Loop<'a>>,
    ) -> Option<()> {
        self.stages.push(Stage {
            recurrence,
            statements,
            redone: self.redone.clone(),
            ..Stage::default()
        });
        statements
            .iter()
            .try_for_each(|statement| self.add_statement(statement))
    }

    fn add_statement(&mut self, statement: &'a Statement) -> Option<()> {
        let (values, stage, variables) = (
            self.values,
            self.stages.len() - 1,
            self.nest.root.inits.len(),
        );
        statement.walk(&mut |inner| _ = self.places.insert(inner, stage));
        let mut uses = Vec::new();
        statement.for_each_use(&mut |value| uses.push(value));
        statement.walk(&mut |inner| {
            uses.extend(
                inner
                    .results
                    .iter()
                    .flat_map(|&result| values.extents(result)),
            )
        });
        uses.iter().try_for_each(|&value| self.need(value))?;
        let is_arithmetic = matches!(&statement.op, Op::Pure(expr) if !matches!(expr, Expr::Sel(..)) && expr.cycles(values) <= 1 && !values.ty(statement.results[0]).is_counted());
        let is_between = self.stages[stage].recurrence.is_none();
        if is_arithmetic && is_between && !uses.iter().any(|value| self.makers.contains_key(value))
        {
            self.redone.push(statement);
            return Some(());
        }
        match statement.op {
            Op::Pure(Expr::Unset) if is_between => {
                let slot = self.add_slot(statement.results[0], true)?;
                self.house(statement.results[0], slot);
            }
            Op::Pure(Expr::Update(array, _, new))
                if !values.ty(new).is_counted() && self.read_from(statement, array).is_some() =>
            {
                let slot = self.slot_of[&array];
                // Later iterations of a recurrence would see the change, unless it carries the array.
                if !is_between && self.makers[&array] != stage {
                    return None;
                }
                self.house(statement.results[0], slot);
                self.stages[stage].written.push(variables + slot);
            }
            _ => whole_uses(statement, values)
                .into_iter()
                .for_each(|array| self.allow_view(array)),
        }
        for &result in &statement.results {
            match self.nest.dependences.accesses.variable_of(result) {
                Some(variable) => self.stages[stage].written.push(variable),
                None => _ = self.makers.insert(result, stage),
            }
        }
        Some(())
    }

    fn allow_view(&mut self, array: Value) {
        if let Some(&slot) = self.slot_of.get(&array) {
            self.slots[slot].has_lines_last = false;
        }
    }

    fn add_recurrence(&mut self, inner: Loop<'a>) -> Option<()> {
        let (before, accesses) = (self.stages.len() - 1, &self.nest.dependences.accesses);
        let private = (0..inner.inits.len())
            .filter(|&at| accesses.variable_of(inner.inits[at]).is_none())
            .collect_vec();
        let mut slots = Vec::new();
        for &at in &private {
            let (init, param) = (inner.inits[at], inner.carried()[at]);
            self.need(init)?;
            let is_array = self.values.ty(init).is_counted();
            let slot = match self.slot_of.get(&init) {
                Some(&slot) if is_array => slot,
                _ => {
                    let slot = self.add_slot(param, is_array && self.nest.is_invariant(init))?;
                    self.stages[before].stored.push((slot, init));
                    slot
                }
            };
            self.slot_of.insert(param, slot);
            self.makers
                .insert(param, if is_array { before + 1 } else { before });
            if is_array {
                self.house(param, slot);
            }
            slots.push(slot);
        }
        self.add_stage(&inner.body.statements, Some(inner))?;
        for (&at, &slot) in private.iter().zip(&slots) {
            let (next, result) = (inner.body.results[at], inner.statement.results[at]);
            self.need(next)?;
            if !self.values.ty(next).is_counted() {
                self.stages[before + 1].stored.push((slot, next));
            } else if self.latest[slot] != next {
                return None;
            }
            self.slot_of.insert(result, slot);
            self.makers.insert(result, before + 1);
        }
        for (&at, &slot) in private
            .iter()
            .zip(&slots)
            .filter(|pair| self.values.ty(inner.inits[*pair.0]).is_counted())
            .collect_vec()
        {
            self.house(inner.statement.results[at], slot);
        }
        Some(())
    }
}
