//! The rewriter that all passes share: it tries rules on each statement, and computes deferred arrays' elements
//! where they are read.

use crate::timeline::Timeline;
use std::cell::OnceCell;
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::{Contexts, Loop};
use saccade_ir::*;
use saccade_schedule::{Context, Gate, Kind, Permission};

/// Builds something better than the statement and binds its results, or builds nothing that is used and gives false.
type Rewrite = for<'a> fn(&mut Pass<'a>, &'a Statement) -> bool;

#[derive(Clone, Copy)]
pub struct Rule {
    kind: Option<Kind>,
    rewrite: Rewrite,
}

impl Rule {
    /// A rule that schedules know as a step of this kind.
    pub const fn step(kind: Kind, rewrite: Rewrite) -> Self {
        Self {
            kind: Some(kind),
            rewrite,
        }
    }

    /// A rule that no schedule can forbid, or one that asks the gate itself.
    pub const fn free(rewrite: Rewrite) -> Self {
        Self {
            kind: None,
            rewrite,
        }
    }

    fn try_on<'a>(self, pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
        match self.kind {
            Some(kind) => pass.gated(kind, self.rewrite, statement),
            None => (self.rewrite)(pass, statement),
        }
    }
}

/// Builds what stands for a statement, and binds its results.
pub type Replacement<'a> = Rc<dyn Fn(&mut Pass<'a>, &'a Statement) + 'a>;

/// Takes an index and the carried values, and gives the next ones.
pub type NestBody<'b, 'a> = dyn Fn(&mut Pass<'a>, &[Value], Vec<Value>) -> Vec<Value> + 'b;

/// The statement that defines an array whose elements are computed where they are read.
#[derive(Clone, Copy)]
pub struct Deferred<'a> {
    pub statement: &'a Statement,
    /// Something else needs the whole array, so it is made all the same.
    pub kept: bool,
}

pub struct Pass<'a> {
    pub copier: Copier<'a>,
    pub values: &'a Values,
    pub settings: &'a Settings,
    pub remarks: Remarks,
    pub deferred: FxHashMap<Value, Deferred<'a>>,
    /// How often each value is used.
    pub uses: Vec<u32>,
    /// The arrays whose elements are all one value, and that are made in the region that uses them.
    pub fills: FxHashSet<Value>,
    /// The versions of the arrays that the iterations of a loop accumulate into, in any order.
    pub accumulated: FxHashSet<Value>,
    /// By the first result of the statement.
    replacements: FxHashMap<Value, Replacement<'a>>,
    rules: &'a [Rule],
    contexts: OnceCell<Contexts>,
    timeline: OnceCell<Rc<Timeline<'a>>>,
    changed: bool,
    gate: Option<&'a Gate>,
    /// The gated rules that are not even tried, and those that applied.
    barred: FxHashSet<Choice>,
    taken: Vec<Choice>,
    /// A deferred statement in a region that is copied twice stands for two arrays; each passing gets a number.
    passings: FxHashMap<Value, usize>,
    passed: usize,
}

/// A step's kind, and where it applies.
type Choice = (Kind, Site);

/// Copies the function under these rules, and gives whether any applied.
///
/// A rule knows that it matches only once it has applied. So all are tried, and if the gate is closed to one that
/// did apply, the copy is made again without it.
pub fn apply(function: &mut Function, context: &mut Context, rules: &[Rule]) -> bool {
    let (gate, mut barred) = (context.gate, FxHashSet::default());
    loop {
        let pass = Pass {
            gate: Some(gate),
            barred: barred.clone(),
            ..Pass::new(function, context.settings, rules)
        };
        let (outcome, known) = (pass.finish(), barred.len());
        barred.extend(
            outcome
                .taken
                .iter()
                .filter(|&&(kind, site)| gate.permission(kind, &[site]) == Permission::Closed),
        );
        if barred.len() == known {
            barred
                .into_iter()
                .for_each(|(kind, site)| gate.record(kind, &[site], false));
            outcome
                .taken
                .iter()
                .for_each(|&(kind, site)| gate.record(kind, &[site], true));
            return outcome.install(function, context);
        }
    }
}

/// The same, but a function with no candidate is not copied.
pub fn apply_where(
    function: &mut Function,
    context: &mut Context,
    is_candidate: impl Fn(&Statement, &Values) -> bool,
    rules: &[Rule],
) -> bool {
    let values = &function.values;
    function
        .body
        .any(&|statement| is_candidate(statement, values))
        && apply(function, context, rules)
}

pub struct Outcome {
    function: Function,
    remarks: Remarks,
    changed: bool,
    taken: Vec<Choice>,
}

impl Outcome {
    pub fn install(self, function: &mut Function, context: &mut Context) -> bool {
        *function = self.function;
        remove_dead_code(function);
        context.remarks.append(self.remarks);
        self.changed
    }
}

impl<'a> Rewriter<'a> for Pass<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        if let Some(replacement) = statement
            .results
            .first()
            .and_then(|first| self.replacements.get(first))
            .cloned()
        {
            self.changed = true;
            return replacement(self, statement);
        }
        if let Some(deferred) = statement
            .results
            .first()
            .and_then(|first| self.deferred.get(first))
            .copied()
        {
            self.passed += 1;
            self.passings.insert(statement.results[0], self.passed);
            if !deferred.kept {
                return;
            }
        }
        if let Op::Pure(Expr::Sel(array, subscripts) | Expr::Slice(array, subscripts)) =
            &statement.op
            && self
                .deferred
                .get(array)
                .is_some_and(|deferred| subscripts.len() >= depth(deferred.statement, self.values))
        {
            let index = self.copier.values(subscripts);
            let part = self.read(*array, &index);
            return self.copier.bind(statement.results[0], part);
        }
        if self.rules.iter().any(|rule| rule.try_on(self, statement)) {
            self.changed = true;
        } else {
            self.copy(statement);
        }
    }
}

/// How many subscripts a read of the statement's arrays needs, to be computed in its place.
pub fn depth(statement: &Statement, values: &Values) -> usize {
    match &statement.op {
        Op::With(with) => with.axes.len(),
        Op::Pure(Expr::Slice(..)) => 1,
        _ => values.extents(statement.results[0]).len(),
    }
}

impl<'a> Pass<'a> {
    pub fn new(function: &'a Function, settings: &'a Settings, rules: &'a [Rule]) -> Self {
        let uses = function.use_counts();
        let mut fills = FxHashSet::default();
        find_fills(&function.body, &mut fills);
        Self {
            fills,
            accumulated: FxHashSet::default(),
            copier: Copier::new(function),
            values: &function.values,
            settings,
            remarks: Remarks::default(),
            deferred: FxHashMap::default(),
            uses,
            replacements: FxHashMap::default(),
            rules,
            contexts: OnceCell::new(),
            timeline: OnceCell::new(),
            changed: false,
            gate: None,
            barred: FxHashSet::default(),
            taken: Vec::new(),
            passings: FxHashMap::default(),
            passed: 0,
        }
    }

    pub fn finish(mut self) -> Outcome {
        Outcome {
            function: self.rewrite(),
            remarks: self.remarks,
            changed: self.changed,
            taken: self.taken,
        }
    }

    /// Tries a rule that schedules know as a step of this kind.
    pub fn gated(
        &mut self,
        kind: Kind,
        rule: impl FnOnce(&mut Self, &'a Statement) -> bool,
        statement: &'a Statement,
    ) -> bool {
        let choice = (kind, statement.site);
        let applied = !self.barred.contains(&choice) && rule(self, statement);
        self.taken.extend(applied.then_some(choice));
        applied
    }

    pub fn contexts(&self) -> &Contexts {
        self.contexts
            .get_or_init(|| Contexts::of(self.copier.source))
    }

    pub fn timeline(&self) -> Rc<Timeline<'a>> {
        self.timeline
            .get_or_init(|| Rc::new(Timeline::of(self.copier.source)))
            .clone()
    }

    /// Whether a rule has already chosen what stands for the statement.
    pub fn is_replaced(&self, statement: &Statement) -> bool {
        statement
            .results
            .first()
            .is_some_and(|first| self.replacements.contains_key(first))
    }

    /// Tries no rule on what `build` copies.
    pub fn without_rules<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let rules = std::mem::take(&mut self.rules);
        let built = build(self);
        self.rules = rules;
        built
    }

    /// Copies a loop that goes on carrying only the values at these positions. `start` binds the others for an index.
    pub fn keep_carrying(
        &mut self,
        root: Loop<'a>,
        kept: &[usize],
        start: impl FnOnce(&mut Self, Value),
    ) {
        let pick = |all: &[Value]| kept.iter().map(|&position| all[position]).collect_vec();
        let inits = self.copier.values(&pick(root.inits));
        let results = self.loop_like(&root.statement.op, inits, |pass| {
            pass.copier.params(&pick(root.carried()));
            let index = pass.copier.value(root.index());
            start(pass, index);
            pick(&pass.contents(root.body))
        });
        self.copier
            .bind_all(&pick(&root.statement.results), &results);
    }

    /// Builds a `for` loop for each of the axes that `index` does not yet cover, all of which carry the same values.
    pub fn nest(
        &mut self,
        axes: &[Axis],
        index: Vec<Value>,
        carried: Vec<Value>,
        body: &NestBody<'_, 'a>,
    ) -> Vec<Value> {
        let Some(&axis) = axes.get(index.len()) else {
            return body(self, &index, carried);
        };
        self.repeat(axis, carried, |pass, own, carried| {
            pass.nest(axes, [index, vec![own]].concat(), carried, body)
        })
    }

    /// Whether a new box, unless it is empty, is proved to lie within an old array.
    pub fn holds_box(&mut self, array: Value, axes: &[Axis]) -> bool {
        let array = self.copier.value(array);
        let index = self.builder().open_loop(axes);
        let within = self.is_within(array, &index);
        let holds = self.builder().decide(within) == Some(true);
        self.builder().close(Vec::new());
        holds
    }

    /// Whether the schedule overrides the cost test of a rule.
    pub fn insists(&self, kind: Kind, statement: &Statement) -> bool {
        self.gate
            .is_some_and(|gate| gate.permission(kind, &[statement.site]) == Permission::Insisting)
    }

    /// From now on, builds `replacement` for the statement whose first result this is.
    pub fn replace(&mut self, result: Value, replacement: impl Fn(&mut Self, &'a Statement) + 'a) {
        self.replacements.insert(result, Rc::new(replacement));
    }

    /// From now on, the statement that gives only `result` is `new`.
    pub fn replace_by(&mut self, result: Value, new: Value) {
        self.replace(result, move |pass, _| pass.copier.bind(result, new));
    }

    /// From now on, a selection or an update has the index that `moved` makes of its old subscripts.
    pub fn resubscript(
        &mut self,
        access: &Statement,
        moved: impl Fn(&mut Self, &'a [Value]) -> Vec<Value> + 'a,
    ) {
        self.replace(access.results[0], move |pass, access| {
            let Op::Pure(
                expr @ (Expr::Sel(array, subscripts) | Expr::Update(array, subscripts, _)),
            ) = &access.op
            else {
                unreachable!("an element is selected or updated")
            };
            let (array, index) = (pass.copier.value(*array), moved(pass, subscripts));
            let result = match *expr {
                Expr::Update(_, _, new) => {
                    let new = pass.copier.value(new);
                    pass.builder().update(array, &index, new)
                }
                _ => pass.builder().sel(array, &index),
            };
            pass.copier.bind(access.results[0], result);
        });
    }

    /// Undoes the replacements that `build` makes.
    pub fn locally<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.replacements.clone();
        let built = build(self);
        self.replacements = outer;
        built
    }

    pub fn defer(&mut self, statement: &'a Statement, kept: bool) {
        self.deferred.extend(
            statement
                .results
                .iter()
                .map(|&result| (result, Deferred { statement, kept })),
        );
    }

    /// Builds a region's statements, but not its results, which may be deferred.
    pub fn statements(&mut self, statements: impl IntoIterator<Item = &'a Statement>) {
        let site = self.builder().site;
        for statement in statements {
            self.builder().site = statement.site;
            self.statement(statement);
        }
        self.builder().site = site;
    }

    /// The part of an old array at a new index, which is in range.
    pub fn read(&mut self, array: Value, index: &[Value]) -> Value {
        let deferred = self
            .deferred
            .get(&array)
            .filter(|deferred| index.len() >= depth(deferred.statement, self.values));
        let Some(&Deferred { statement, .. }) = deferred else {
            let array = self.copier.value(array);
            return self.builder().sel(array, index);
        };
        let position = statement
            .results
            .iter()
            .position(|&result| result == array)
            .expect("it defines the array");
        match &statement.op {
            Op::With(with) => {
                let (own, rest) = index.split_at(with.axes.len());
                let cells = self.cells(statement, with, own);
                self.builder().sel(cells[position], rest)
            }
            Op::Pure(Expr::Slice(source, prefix)) => {
                let index = [&self.copier.values(prefix), index].concat();
                self.read(*source, &index)
            }
            Op::Pure(Expr::Update(source, place, new)) => {
                let old = self.read(*source, index);
                let (place, new) = (self.copier.values(place), self.copier.value(*new));
                let builder = self.builder();
                let equal = place
                    .iter()
                    .zip(index)
                    .map(|(&a, &b)| builder.binary(BinaryOp::Eq, a, b))
                    .collect_vec();
                let is_updated = builder.all(equal);
                builder.select(is_updated, new, old)
            }
            Op::Pure(Expr::Reshape(source)) => {
                let index = self.reshaped_index(index, array, *source);
                self.read(*source, &index)
            }
            Op::If {
                condition,
                then,
                otherwise,
            } => {
                let condition = self.copier.value(*condition);
                let element = self.choose(condition, |this, truth| {
                    let branch = if truth { then } else { otherwise };
                    this.statements(&branch.statements);
                    vec![this.read(branch.results[position], index)]
                });
                element[0]
            }
            op => unreachable!("{op:?} is not deferred"),
        }
    }

    /// Whether a new array has an element at a new index.
    pub fn is_within(&mut self, array: Value, index: &[Value]) -> Value {
        let builder = self.builder();
        let axes = builder
            .extents(array)
            .to_vec()
            .into_iter()
            .map(|end| builder.axis_to(end))
            .collect_vec();
        let within = index
            .iter()
            .zip(axes)
            .map(|(&at, axis)| builder.within(at, axis))
            .collect_vec();
        builder.all(within)
    }

    /// An element of a new array, read ahead of its check. Out of range it is zero, and the check will fail.
    pub fn read_if_within(&mut self, array: Value, index: &[Value]) -> Value {
        let (exists, builder) = (self.is_within(array, index), self.builder());
        let zero = builder.literal(Literal::zero(builder.element(array)));
        builder.choose(
            exists,
            |builder| vec![builder.sel(array, index)],
            |_| vec![zero],
        )[0]
    }

    fn cells(&mut self, statement: &'a Statement, with: &'a With, index: &[Value]) -> Vec<Value> {
        let key = (self.passings[&statement.results[0]], index.to_vec());
        if let Some(cells) = self.builder().noted(&key) {
            return cells;
        }
        for (&index, axis) in index.iter().zip(self.copier.axes(&with.axes)) {
            self.builder().assume_within(index, axis);
        }
        let cells = self.inline(&with.body, index);
        self.builder().note(key, cells.clone());
        cells
    }

    /// Axes that the two shapes share at either end keep their subscripts.
    fn reshaped_index(&mut self, index: &[Value], array: Value, source: Value) -> Vec<Value> {
        let (from, to) = (
            self.copier.values(self.values.extents(array)),
            self.copier.values(self.values.extents(source)),
        );
        let builder = self.builder();
        let most = from.len().min(to.len()) - 1;
        let leading = (0..most)
            .take_while(|&axis| builder.proves_equal(from[axis], to[axis]))
            .count();
        let ends = from.iter().rev().zip(to.iter().rev()).take(most - leading);
        let trailing = ends
            .take_while(|pair| builder.proves_equal(*pair.0, *pair.1))
            .count();
        let middle = leading..from.len() - trailing;
        let offset = builder.ravel(&index[middle.clone()], &from[middle.clone()]);
        let moved = builder.unravel(offset, &to[leading..to.len() - trailing]);
        [&index[..leading], &moved, &index[middle.end..]].concat()
    }

    /// A rule that moves checks into the loops of a box calls this, so that they are still made if the box is empty.
    /// They then run over `axes`, as part of `checks`.
    pub fn check_if_empty(
        &mut self,
        emptied: &[Axis],
        axes: &[Axis],
        checks: impl Fn(&mut Self, &[Value]),
    ) {
        let (inhabited, yes) = (
            self.builder().is_inhabited(emptied),
            self.builder().bool(true),
        );
        let passed = self.choose(inhabited, |pass, inhabited| {
            if inhabited {
                return vec![yes];
            }
            let body = pass.over(axes, |pass, index| {
                checks(pass, index);
                vec![yes]
            });
            let outputs = vec![Output::Fold(BinaryOp::And, yes)];
            if body.may_fail() {
                pass.builder().plain_with(axes.to_vec(), body, outputs)
            } else {
                vec![yes]
            }
        });
        self.builder()
            .check(passed[0], "a check of an empty cell failed", Vec::new());
    }
}

pub fn is_fill(statement: &Statement) -> bool {
    matches!(&statement.op, Op::With(with) if with.outputs == [Output::Fresh] && with.body.statements.is_empty() && !with.body.params.contains(&with.body.results[0]))
}

fn find_fills(region: &Region, fills: &mut FxHashSet<Value>) {
    let mut own = FxHashSet::default();
    for statement in &region.statements {
        own.extend(
            statement
                .results
                .iter()
                .copied()
                .filter(|_| is_fill(statement)),
        );
        statement
            .op
            .for_each_operand(|operand| fills.extend(own.get(&operand)));
        statement
            .op
            .regions()
            .for_each(|inner| find_fills(inner, fills));
    }
}

pub fn definition_in(region: &Region, value: Value) -> Option<&Statement> {
    region
        .statements
        .iter()
        .find(|statement| statement.results.contains(&value))
}

/// Whether the statements are worth doing again for each index of a further loop. Lowering takes most of them out
/// of that loop again.
pub fn are_cheap<'s>(statements: impl IntoIterator<Item = &'s Statement>, values: &Values) -> bool {
    const MOST_CYCLES: u64 = 80;
    let mut cycles = 0u64;
    for statement in statements {
        statement.walk(&mut |inner| {
            cycles += match &inner.op {
                Op::Pure(Expr::Update(..)) => MOST_CYCLES + 1,
                Op::Pure(expr) => expr.cycles(values),
                Op::Check(_) | Op::If { .. } => 0,
                _ => MOST_CYCLES + 1,
            }
        });
    }
    cycles <= MOST_CYCLES
}

/// The results of the body's selections from `array` at the with-loop's own index.
pub fn own_reads(with: &With, array: Value, values: &Values) -> Vec<Value> {
    let (own, mut reads) = (with.own_index(values), Vec::new());
    with.body.walk(&mut |read| {
        if matches!(&read.op, Op::Pure(Expr::Sel(from, at)) if *from == array && *at == own) {
            reads.push(read.results[0]);
        }
    });
    reads
}

/// The statements of a region but one.
pub fn others<'r>(
    region: &'r Region,
    statement: &'r Statement,
) -> impl Iterator<Item = &'r Statement> + Clone {
    region
        .statements
        .iter()
        .filter(move |other| !std::ptr::eq(*other, statement))
}
