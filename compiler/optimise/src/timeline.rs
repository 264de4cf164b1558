//! Numbers a function's statements in order, and records when arrays are used and what lies between.

use std::ops::Range;

use rustc_hash::FxHashMap;
use saccade_ir::*;

/// A statement, and the numbers of those within it. Its own number is the start.
#[derive(Clone)]
pub struct Moment<'a> {
    pub statement: &'a Statement,
    pub span: Range<usize>,
    /// The loops around it, outermost first, by number.
    pub loops: Vec<usize>,
    /// The number of the statement whose region holds it.
    pub parent: Option<usize>,
}

#[derive(Default)]
pub struct Timeline<'a> {
    pub moments: Vec<Moment<'a>>,
    /// For each array, the statements that have it as an operand. A region's results count as its statement's,
    /// and those of the function as `usize::MAX`.
    pub uses: FxHashMap<Value, Vec<Use>>,
    /// For each array, when something may want to write over it.
    consumptions: FxHashMap<Value, Vec<usize>>,
    /// The number of the statement that makes each array, and each scalar that no expression defines.
    makers: FxHashMap<Value, usize>,
    effects: Vec<usize>,
    barriers: Vec<usize>,
}

#[derive(Clone, Copy)]
pub enum Use {
    Operand(usize),
    /// As a result of the region that ends before this number.
    Given(usize),
}

impl<'a> Timeline<'a> {
    pub fn of(function: &'a Function) -> Self {
        let mut timeline = Self::default();
        timeline.region(&function.body, &function.values, &[], None);
        timeline
    }

    fn region(
        &mut self,
        region: &'a Region,
        values: &Values,
        loops: &[usize],
        parent: Option<usize>,
    ) {
        for statement in &region.statements {
            let number = self.moments.len();
            self.moments.push(Moment {
                statement,
                span: number..number,
                loops: loops.to_vec(),
                parent,
            });
            let made = statement.results.iter().filter(|&&result| {
                values.ty(result).is_counted() || values.definition(result).is_none()
            });
            self.makers.extend(made.map(|&result| (result, number)));
            statement.op.for_each_operand(|operand| {
                if values.ty(operand).is_counted() {
                    self.uses
                        .entry(operand)
                        .or_default()
                        .push(Use::Operand(number));
                }
            });
            overwritten(statement, values)
                .into_iter()
                .for_each(|array| self.consumptions.entry(array).or_default().push(number));
            if statement.op.regions().next().is_none() {
                self.effects
                    .extend((statement.effect() != Effect::None).then_some(number));
                self.barriers
                    .extend((statement.effect() == Effect::Barrier).then_some(number));
            }
            let inner_loops = if statement.op.is_loop() {
                [loops, &[number]].concat()
            } else {
                loops.to_vec()
            };
            statement
                .op
                .regions()
                .for_each(|inner| self.region(inner, values, &inner_loops, Some(number)));
            self.moments[number].span.end = self.moments.len();
        }
        let is_branch =
            parent.is_some_and(|parent| matches!(self.moments[parent].statement.op, Op::If { .. }));
        for &result in region
            .results
            .iter()
            .filter(|&&result| values.ty(result).is_counted())
        {
            self.uses
                .entry(result)
                .or_default()
                .push(Use::Given(self.moments.len()));
            if is_branch {
                self.consumptions
                    .entry(result)
                    .or_default()
                    .push(self.moments.len() - 1);
            }
        }
    }

    pub fn maker(&self, array: Value) -> Option<usize> {
        self.makers.get(&array).copied()
    }

    pub fn operand_users(&self, array: Value) -> impl Iterator<Item = usize> {
        self.uses
            .get(&array)
            .into_iter()
            .flatten()
            .filter_map(|used| {
                if let Use::Operand(number) = used {
                    Some(*number)
                } else {
                    None
                }
            })
    }

    /// The statements that have the array as an operand, unless a region gives it too.
    pub fn users(&self, array: Value) -> Option<Vec<usize>> {
        let user = |used: &Use| match *used {
            Use::Operand(number) => Some(number),
            Use::Given(_) => None,
        };
        self.uses
            .get(&array)
            .into_iter()
            .flatten()
            .map(user)
            .collect()
    }

    /// The statement that holds `inner`, or is it, in the region of the statement `beside`.
    pub fn holder(&self, mut inner: usize, beside: usize) -> Option<usize> {
        while self.moments[inner].parent != self.moments[beside].parent {
            inner = self.moments[inner].parent?;
        }
        Some(inner)
    }

    /// Whether a statement can be done just before a later one instead, as far as effects and updates go.
    pub fn may_wait(&self, from: usize, to: usize) -> bool {
        let crossed = self.moments[from].span.end..to;
        let mut is_overwritten = false;
        self.moments[from]
            .statement
            .for_each_use(&mut |value| is_overwritten |= self.is_consumed(value, &crossed));
        !is_overwritten && !self.has_effect(&crossed)
    }

    /// What runs after statement `from`, until `to` has run for the last time.
    pub fn between(&self, from: usize, to: usize) -> Range<usize> {
        let (from, to) = (&self.moments[from], &self.moments[to]);
        let last = to
            .loops
            .get(from.loops.len())
            .map_or(to, |&outermost| &self.moments[outermost]);
        from.span.end..last.span.end
    }

    pub fn has_effect(&self, range: &Range<usize>) -> bool {
        meets(&self.effects, range)
    }

    pub fn has_barrier(&self, range: &Range<usize>) -> bool {
        meets(&self.barriers, range)
    }

    /// The same between two statements. A with-loop around `to` does not count: its body sees the old array.
    pub fn is_consumed_before(&self, array: Value, from: usize, to: usize) -> bool {
        let range = self.between(from, to);
        match self.moments[to].loops.get(self.moments[from].loops.len()) {
            Some(&reader) if matches!(self.moments[reader].statement.op, Op::With(_)) => {
                self.is_consumed(array, &(range.start..reader))
                    || self.is_consumed(array, &(reader + 1..range.end))
            }
            _ => self.is_consumed(array, &range),
        }
    }

    /// Whether keeping the array alive through `range` could turn an update in place into a copy.
    pub fn is_consumed(&self, array: Value, range: &Range<usize>) -> bool {
        self.consumptions
            .get(&array)
            .is_some_and(|moments| meets(moments, range))
    }
}

fn meets(sorted: &[usize], range: &Range<usize>) -> bool {
    sorted
        .get(sorted.partition_point(|&moment| moment < range.start))
        .is_some_and(|moment| range.contains(moment))
}

fn overwritten(statement: &Statement, values: &Values) -> Vec<Value> {
    match &statement.op {
        Op::Pure(Expr::Update(array, ..)) => vec![*array],
        Op::With(with) => with
            .outputs
            .iter()
            .filter(|output| output.is_array())
            .filter_map(|output| output.operand())
            .collect(),
        Op::While { inits, .. } | Op::For { inits, .. } => inits.clone(),
        Op::Call { arguments, .. } => {
            let comes_back = |argument: &Value| {
                statement
                    .results
                    .iter()
                    .any(|&result| values.ty(result).matches(values.ty(*argument)))
            };
            arguments.iter().copied().filter(comes_back).collect()
        }
        _ => Vec::new(),
    }
}
