//! Turns a with-loop with loops in its body into perfect nests, whose adjoints are stencils and contractions again.
//!
//!     e = sum({ [i] -> tanh(sum(w[i] * x)) });   ==>   t = { [i] -> sum(w[i] * x) }; e = sum(tanh(t));
//!     y = { [i] -> horner(c, x[i]) };            ==>   p = zeros; for (j ..) p = { [i] -> p[i] * x[i] + c[j] }; y = p;
//!
//! Each loop of the body becomes a nest of its own, over the axes around it too, and its results are stored. The cheap
//! statements are done again in every nest, and die where they are not needed. Legal because the iterations are
//! independent. If more is stored than the with-loop has iterations, it runs a block of rows at a time, so that both
//! the primal and the adjoint of a block stay in the cache.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::*;

use crate::activity::Activity;
use crate::arrays::{close_with, from_corner, lengths, restored, storable, to_corner, zero};
use crate::reverse::{Nest, is_worth_storing};

/// In iterations. A sequential loop keeps a row of this length for each step; without one, each iteration keeps arrays.
const BLOCK_WITH_STEPS: i64 = 128;
const BLOCK: i64 = 96;
/// So many iterations of a sequential loop share a nest, if each costs at most so many cycles.
const STRIDE: i64 = 4;
const LIGHT_CYCLES: u64 = 12;
/// The statements of the body times its loops, which bounds the code that is built.
const MOST_REPLAYED: usize = 60_000;

pub fn flatten(function: &Function, activity: &Activity, settings: &Settings) -> Function {
    let mut flattener = Flattener {
        copier: Copier::new(function),
        values: &function.values,
        activity,
        has_tiny_blocks: settings.tiny_blocks,
        inside: FxHashSet::default(),
        levels: Vec::new(),
        stored: FxHashMap::default(),
        views: FxHashMap::default(),
    };
    let mut flat = flattener.rewrite();
    remove_dead_code(&mut flat);
    flat
}

struct Flattener<'a> {
    copier: Copier<'a>,
    values: &'a Values,
    activity: &'a Activity,
    has_tiny_blocks: bool,
    /// What the with-loop that is being flattened defines.
    inside: FxHashSet<Value>,
    levels: Vec<Level<'a>>,
    stored: FxHashMap<Value, Stored>,
    /// The old arrays that are parts of stored ones, with the subscripts of the part.
    views: FxHashMap<Value, (Value, Vec<Value>)>,
}

/// A loop around the statement that is being flattened. A sequential one has no axes, since it stands outside the nests.
struct Level<'a> {
    axes: Vec<Axis>,
    /// The indices, or the carried values.
    params: &'a [Value],
    done: Vec<&'a Statement>,
}

/// An array with an old value for each index of the levels around it.
#[derive(Clone, Copy)]
struct Stored {
    array: Value,
    /// A sum is stored without its old start value.
    start: Option<Value>,
}

/// How a statement of the body is taken apart.
enum Part<'a> {
    Cheap,
    /// It becomes the body of one nest.
    Whole,
    With(&'a With),
    For(Axis, &'a [Value], &'a Region),
}

#[derive(Default)]
struct Survey {
    is_impossible: bool,
    loops: usize,
    splits: bool,
    has_steps: bool,
    has_heavy_steps: bool,
    stores_more: bool,
}

impl<'a> Rewriter<'a> for Flattener<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        match &statement.op {
            Op::Pure(Expr::Sel(array, subscripts) | Expr::Slice(array, subscripts))
                if self.views.contains_key(array) =>
            {
                let (whole, mut index) = self.views[array].clone();
                index.extend(self.copier.values(subscripts));
                let part = self.builder().sel(whole, &index);
                self.copier.bind(statement.results[0], part);
            }
            Op::With(with) if self.levels.is_empty() && self.try_flatten(statement, with) => {}
            _ => self.copy(statement),
        }
    }
}

fn only_sums(with: &With) -> bool {
    with.outputs.iter().all(|output| {
        matches!(
            output,
            Output::Fresh | Output::Into(_) | Output::Fold(BinaryOp::Add, _)
        )
    })
}

impl<'a> Flattener<'a> {
    fn is_invariant(&self, axis: &Axis) -> bool {
        !self.inside.contains(&axis.lower) && !self.inside.contains(&axis.upper)
    }

    fn can_store(&self, value: Value) -> bool {
        let ty = self.values.ty(value);
        *ty != Type::Handle
            && !ty
                .extents()
                .iter()
                .any(|extent| self.inside.contains(extent))
    }

    fn part(&self, statement: &'a Statement) -> Part<'a> {
        let is_active = self.activity.has_any(&statement.results);
        match &statement.op {
            Op::With(with)
                if is_active
                    && only_sums(with)
                    && !with
                        .outputs
                        .iter()
                        .any(|output| matches!(output, Output::Into(_)))
                    && with.axes.iter().all(|axis| self.is_invariant(axis)) =>
            {
                Part::With(with)
            }
            Op::For { axis, inits, body }
                if is_active
                    && self.is_invariant(axis)
                    && !inits.iter().any(|&init| self.values.ty(init).is_counted()) =>
            {
                Part::For(*axis, inits, body)
            }
            op if op.is_loop() || op.regions().any(Region::has_loop) => Part::Whole,
            _ => Part::Cheap,
        }
    }

    fn survey(&self, region: &'a Region, is_nested: bool, survey: &mut Survey) {
        for statement in &region.statements {
            match self.part(statement) {
                Part::Cheap => continue,
                Part::Whole => {}
                Part::With(with) => {
                    survey.splits = true;
                    survey.is_impossible |= !with
                        .body
                        .results
                        .iter()
                        .all(|&element| self.can_store(element));
                    self.survey(&with.body, true, survey);
                }
                Part::For(_, _, body) => {
                    (survey.splits, survey.has_steps) = (true, true);
                    survey.has_heavy_steps |= !self.is_light(body);
                    self.survey(body, true, survey);
                }
            }
            survey.loops += 1;
            survey.is_impossible |= !statement
                .results
                .iter()
                .all(|&result| self.can_store(result));
            survey.stores_more |= is_nested
                || statement
                    .results
                    .iter()
                    .any(|&result| self.values.ty(result).is_counted());
        }
    }

    fn try_flatten(&mut self, statement: &'a Statement, with: &'a With) -> bool {
        if !self.activity.has_any(&statement.results)
            || !only_sums(with)
            || statement.effect() != Effect::None
        {
            return false;
        }
        self.inside = with.body.defined();
        let mut survey = Survey::default();
        self.survey(&with.body, false, &mut survey);
        // The place of an extreme is found by a contraction only outside the loop that scatters its slope.
        let searches = survey.loops > 1 && survey.stores_more;
        let is_perfect = !Nest::of(with, self.values, self.activity).has_loop();
        let has_free_cells = !with
            .body
            .results
            .iter()
            .all(|&element| self.can_store(element));
        if !(survey.splits || searches)
            || is_perfect
            || survey.is_impossible
            || has_free_cells
            || survey.loops * with.body.size() > MOST_REPLAYED
        {
            return false;
        }
        let axes = self.copier.axes(&with.axes);
        let outputs = with
            .outputs
            .iter()
            .map(|&output| self.copier.output(output))
            .collect_vec();
        let results = if survey.has_steps || survey.stores_more {
            let size = match (survey.has_steps, survey.has_heavy_steps) {
                (true, true) => BLOCK_WITH_STEPS,
                (true, false) => BLOCK_WITH_STEPS * STRIDE,
                (false, _) => BLOCK,
            };
            self.in_blocks(
                statement,
                with,
                &axes,
                &outputs,
                if self.has_tiny_blocks { 5 } else { size },
            )
        } else {
            self.block(with, &axes, outputs)
        };
        self.bind_with_types(statement, &results);
        true
    }

    fn in_blocks(
        &mut self,
        statement: &'a Statement,
        with: &'a With,
        axes: &[Axis],
        outputs: &[Output],
        size: i64,
    ) -> Vec<Value> {
        let inits = outputs
            .iter()
            .zip(&statement.results)
            .map(|(output, &result)| {
                let ty = self.copier.ty(result);
                output
                    .operand()
                    .unwrap_or_else(|| self.copier.builder.expr(Expr::Unset, ty))
            });
        let inits = inits.collect_vec();
        let b = self.builder();
        let (lengths, size, one) = (lengths(b, axes), b.index(size), b.index(1));
        let row = b.product(&lengths[1..]);
        let row = b.max(row, one);
        let rows = b.binary(BinaryOp::Div, size, row);
        let rows = b.max(rows, one);
        let raised = b.from_affine(b.affine(lengths[0]) + b.affine(rows) - 1);
        let count = b.binary(BinaryOp::Div, raised, rows);
        let blocks = b.axis_to(count);
        self.repeat(blocks, inits, |this, block, carried| {
            let b = this.builder();
            b.declare_unordered();
            let before = b.mul(block, rows);
            let (lower, left) = (b.add(axes[0].lower, before), b.sub(lengths[0], before));
            let length = b.min(rows, left);
            let own = [
                &[Axis {
                    lower,
                    upper: b.add(lower, length),
                }],
                &axes[1..],
            ]
            .concat();
            let outputs = outputs
                .iter()
                .zip(carried)
                .map(|(output, so_far)| match output {
                    Output::Fold(op, _) => Output::Fold(*op, so_far),
                    _ => Output::Into(so_far),
                });
            this.block(with, &own, outputs.collect())
        })
    }

    /// Builds the with-loop over `axes` as several nests.
    fn block(&mut self, with: &'a With, axes: &[Axis], outputs: Vec<Output>) -> Vec<Value> {
        self.descend(axes.to_vec(), &with.body.params, &with.body);
        let index = self.builder().open_loop(axes);
        let offsets = to_corner(self.builder(), axes, &index);
        self.replay(0, &offsets);
        let elements = self.typed_values(&with.body.results);
        self.levels.clear();
        self.stored.clear();
        self.views.clear();
        close_with(self.builder(), axes, elements, outputs)
    }

    /// Adds a level, and stores what is dear in its body.
    fn descend(&mut self, axes: Vec<Axis>, params: &'a [Value], body: &'a Region) {
        self.levels.push(Level {
            axes,
            params,
            done: Vec::new(),
        });
        let outer = self.builder().site;
        let last_loop = body
            .statements
            .iter()
            .rposition(|own| !matches!(self.part(own), Part::Cheap));
        for (position, statement) in body.statements.iter().enumerate() {
            self.builder().site = statement.site;
            let is_index = |atom: Value| {
                !self.inside.contains(&atom) || self.values.definition(atom).is_none()
            };
            let is_dear = is_worth_storing(statement, self.values, self.activity, is_index)
                && statement
                    .results
                    .iter()
                    .all(|&result| self.can_store(result));
            match self.part(statement) {
                Part::Cheap if !is_dear || Some(position) > last_loop => {}
                Part::Cheap | Part::Whole => {
                    let arrays = self.nest(|this| {
                        this.copy(statement);
                        this.typed_values(&statement.results)
                    });
                    self.store(&statement.results, &arrays);
                }
                Part::With(with) => self.inner_with_loop(statement, with),
                Part::For(axis, inits, body) => self.inner_for_loop(statement, axis, inits, body),
            }
            self.levels
                .last_mut()
                .expect("a level was added")
                .done
                .push(statement);
        }
        self.builder().site = outer;
    }

    fn inner_with_loop(&mut self, statement: &'a Statement, with: &'a With) {
        let axes = self.copier.axes(&with.axes);
        self.descend(axes.clone(), &with.body.params, &with.body);
        let (fresh, sums): (Vec<usize>, Vec<_>) =
            (0..with.outputs.len()).partition(|&at| with.outputs[at] == Output::Fresh);
        let pick =
            |all: &[Value], positions: &[usize]| positions.iter().map(|&at| all[at]).collect_vec();
        if !fresh.is_empty() {
            let arrays = self.nest(|this| this.typed_values(&pick(&with.body.results, &fresh)));
            self.store(&pick(&statement.results, &fresh), &arrays);
        }
        let own = self.levels.pop().expect("a level was added");
        if sums.is_empty() {
            return;
        }
        let arrays = self.nest_with_offsets(|this, outer| {
            let b = this.builder();
            let lengths = lengths(b, &axes);
            let summed = b.axes_to(&lengths);
            let offsets = [outer, &b.open_loop(&summed)].concat();
            this.levels.push(own);
            this.replay(this.levels.len() - 1, &offsets);
            this.levels.pop();
            let terms = this.copier.values(&pick(&with.body.results, &sums));
            let b = this.builder();
            let outputs = terms
                .iter()
                .map(|&term| Output::Fold(BinaryOp::Add, zero(b, b.element(term))))
                .collect();
            close_with(b, &summed, terms, outputs)
        });
        for (at, array) in sums.into_iter().zip(arrays) {
            let start = with.outputs[at].operand().filter(|&start| {
                !self
                    .values
                    .as_literal(start)
                    .is_some_and(|own| own.as_real() == 0.0)
            });
            self.stored
                .insert(statement.results[at], Stored { array, start });
        }
    }

    fn inner_for_loop(
        &mut self,
        statement: &'a Statement,
        axis: Axis,
        inits: &[Value],
        body: &'a Region,
    ) {
        let (axis, inits) = (
            self.copier.axis(axis),
            self.nest(|this| this.typed_values(inits)),
        );
        let (axis, inits) = if self.is_light(body) {
            self.in_strides(axis, inits, body)
        } else {
            (axis, inits)
        };
        let arrays = self.repeat(axis, inits, |this, index, carried| {
            this.copier.bind(body.params[0], index);
            this.store(&body.params[1..], &carried);
            this.descend(Vec::new(), &body.params[1..], body);
            let next = this.nest(|this| this.typed_values(&body.results));
            this.levels.pop();
            next
        });
        self.store(&statement.results, &arrays);
    }

    fn is_light(&self, body: &Region) -> bool {
        !body.has_loop() && !body.has_call() && body.cycles(self.values) <= LIGHT_CYCLES
    }

    /// Runs several iterations in each nest, which saves loads, stores and tape. Gives the iterations that are left.
    fn in_strides(
        &mut self,
        axis: Axis,
        inits: Vec<Value>,
        body: &'a Region,
    ) -> (Axis, Vec<Value>) {
        let b = self.builder();
        let (length, stride) = (b.length(axis), b.index(STRIDE));
        let count = b.binary(BinaryOp::Div, length, stride);
        let first_of = |b: &mut Builder, number: Value| {
            b.from_affine(b.affine(axis.lower).plus_scaled(&b.affine(number), STRIDE))
        };
        let (strides, lower) = (b.axis_to(count), first_of(b, count));
        let arrays = self.repeat(strides, inits, |this, number, carried| {
            this.store(&body.params[1..], &carried);
            let first = first_of(this.builder(), number);
            this.nest_with_offsets(|this, offsets| {
                this.load(&body.params[1..], offsets);
                for step in 0..STRIDE {
                    let index = this.builder().plus(first, step);
                    this.builder().assume_within(index, axis);
                    this.copier.bind(body.params[0], index);
                    let next = this.contents(body);
                    this.copier.bind_all(&body.params[1..], &next);
                }
                this.typed_values(&body.params[1..])
            })
        });
        (Axis { lower, ..axis }, arrays)
    }

    fn store(&mut self, old: &[Value], arrays: &[Value]) {
        self.stored.extend(
            old.iter()
                .zip(arrays)
                .map(|(&old, &array)| (old, Stored { array, start: None })),
        );
    }

    /// The new values, in the form in which an array holds them.
    fn typed_values(&mut self, old: &[Value]) -> Vec<Value> {
        let typed = |&old: &Value| {
            let (value, ty) = (self.copier.value(old), self.copier.ty(old));
            let b = self.builder();
            let value = b.reshape(value, ty.extents());
            storable(b, value)
        };
        old.iter().map(typed).collect()
    }

    /// Arrays of what `build` gives at each index of the present levels.
    fn nest(&mut self, build: impl FnOnce(&mut Self) -> Vec<Value>) -> Vec<Value> {
        self.nest_with_offsets(|this, _| build(this))
    }

    fn nest_with_offsets(
        &mut self,
        build: impl FnOnce(&mut Self, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let all = self
            .levels
            .iter()
            .flat_map(|level| level.axes.clone())
            .collect_vec();
        let b = self.builder();
        let lengths = lengths(b, &all);
        let axes = b.axes_to(&lengths);
        let offsets = b.open_loop(&axes);
        self.replay(0, &offsets);
        let elements = build(self, &offsets);
        let outputs = vec![Output::Fresh; elements.len()];
        close_with(self.builder(), &axes, elements, outputs)
    }

    /// Binds all that the levels from `first` on have defined so far. `offsets` are those of all levels.
    fn replay(&mut self, first: usize, offsets: &[Value]) {
        let site = self.builder().site;
        let mut depth = self.levels[..first]
            .iter()
            .map(|level| level.axes.len())
            .sum::<usize>();
        for number in first..self.levels.len() {
            let level = &self.levels[number];
            let (axes, params, done) = (level.axes.clone(), level.params, level.done.clone());
            let index = from_corner(self.builder(), &axes, &offsets[depth..]);
            depth += axes.len();
            if axes.is_empty() {
                self.load(params, &offsets[..depth]);
            } else {
                self.copier.bind_all(params, &index);
            }
            for statement in done {
                self.builder().site = statement.site;
                if statement
                    .results
                    .first()
                    .is_some_and(|result| self.stored.contains_key(result))
                {
                    self.load(&statement.results, &offsets[..depth]);
                } else {
                    self.statement(statement);
                }
            }
        }
        self.builder().site = site;
    }

    fn load(&mut self, old: &[Value], offsets: &[Value]) {
        for &old in old {
            let (Stored { array, start }, ty) = (self.stored[&old], self.copier.ty(old));
            let start = start.map(|start| self.copier.value(start));
            let b = self.builder();
            let part = b.sel(array, offsets);
            let part = restored(b, part, &ty);
            let value = start.map_or(part, |start| b.add(start, part));
            self.copier.bind(old, value);
            if ty.is_counted() {
                self.views.insert(old, (array, offsets.to_vec()));
            }
        }
    }
}
