//! Runs a pipeline of stencils a band of rows at a time, also across the iterations of a time loop.
//!
//!     for (t = 0; t < steps; t++) { v = { [i,j] -> f(u[i-1,j], u[i+1,j], ..) }; u = { [i,j] -> g(v[i+1,j], ..) }; }
//!
//! A thread takes a band through all the stages of several iterations at once. Each stage lags the one before by its reach,
//! and keeps only its last few rows, in a ring that fits the cache (Halide's sliding windows and storage folding). The rows
//! beside the band that later stages need are computed again. Outside a time loop the last stage may be a fold: each band folds its
//! own rows, and their results are combined in order.
//!
//! A stage that lags by `d` starts `d` rows further in than the first, so the rows that it reads have been made; and it
//! is at least its reach behind their stage, so they were made before. Every element sees the same operations as in the
//! plain loops, and each row of each stage is computed by some band, so the same checks are made.

mod bands;
mod find;

use saccade_ir::*;

pub use self::find::Pipeline;
use self::find::Stage;
use crate::lowering::Lowering;

const SHORTEST_ROW_BYTES: i64 = 1024;
/// No `int` near one of so few rows wraps.
const MOST_ROWS: i64 = 1 << 30;
/// A pass takes a band through at most this many stages in all.
const MOST_STAGES_AT_ONCE: i64 = 12;
/// A band is at least this many times as high as what is computed again beside it.
const LEAST_BAND_FACTOR: i64 = 6;
/// The number of bands is a multiple of this, so that threads get equally many.
const BANDS_AT_ONCE: i64 = 4;

/// A thread may count on this fraction of the shared cache.
const SHARE_OF_LAST_CACHE: i64 = 8;

/// One pass over the arrays, through some iterations.
struct Pass<'p, 'a> {
    pipeline: &'p Pipeline<'a>,
    iterations: Axis,
    /// The arrays that the loop carries, as the pass starts.
    from: Vec<Value>,
    /// The buffers that it fills: the next carried arrays, or those that escape from a chain.
    to: Vec<Value>,
    /// For each result of a last stage that is a fold, a buffer for that of each row.
    totals: Vec<Value>,
}

/// What decides how to tile.
struct Sizes {
    rows: Value,
    /// Of one row of all arrays together, and of one iteration's rings.
    row_bytes: Value,
    ring_bytes: Value,
}

impl<'a> Pipeline<'a> {
    fn fold(&self) -> Option<&Stage<'a>> {
        self.stages.last().filter(|last| last.is_fold())
    }

    fn sizes(&self, lowering: &mut Lowering<'a>) -> Sizes {
        let (mut rows, mut row_bytes, mut ring_bytes) = (
            lowering.builder().index(0),
            Affine::default(),
            Affine::constant(1),
        );
        for (array, made) in self.arrays.iter().enumerate() {
            let (extents, bytes) = (
                lowering
                    .copier
                    .values(lowering.source().extents(made.value)),
                lowering.source().element(made.value).bytes(),
            );
            let builder = lowering.builder();
            let length = builder.product(&extents[1..]);
            rows = builder.max(rows, extents[0]);
            row_bytes = row_bytes + builder.affine(length) * bytes as i64;
            ring_bytes =
                ring_bytes + builder.affine(length) * (bytes as i64 * self.kept_rows(array));
        }
        if let Some(fold) = self.fold() {
            let own = lowering.copier.value(fold.rows(lowering.source()));
            rows = lowering.builder().max(rows, own);
        }
        Sizes {
            rows,
            row_bytes: lowering.builder().from_affine(row_bytes),
            ring_bytes: lowering.builder().from_affine(ring_bytes),
        }
    }

    /// How many iterations' rings fit the cache, and are not too much to compute again.
    fn iterations_at_once(&self, lowering: &mut Lowering<'a>, sizes: &Sizes) -> Value {
        let (room, tiny) = (
            lowering.settings.machine.second_cache * 3 / 4,
            lowering.settings.tiny_blocks,
        );
        let shared = lowering.settings.machine.last_cache;
        let builder = lowering.builder();
        if tiny {
            return builder.index(3);
        }
        let room = builder.index(room);
        let fitting = builder.binary(BinaryOp::Div, room, sizes.ring_bytes);
        // Rings that fit only the shared cache still spare the trips to memory.
        let bytes = builder.mul(sizes.rows, sizes.row_bytes);
        let is_in_memory = builder.non_negative(builder.affine(bytes) - shared);
        let is_cached =
            builder.non_negative(-builder.affine(sizes.ring_bytes) + shared / SHARE_OF_LAST_CACHE);
        let (pays, least, none) = (
            builder.and(is_in_memory, is_cached),
            builder.index(if self.stages.len() > 1 { 1 } else { 2 }),
            builder.index(0),
        );
        let least = builder.select(pays, least, none);
        let fitting = builder.max(fitting, least);
        let least_rows = builder.index(BANDS_AT_ONCE * LEAST_BAND_FACTOR * self.lag().max(1));
        let affordable = builder.binary(BinaryOp::Div, sizes.rows, least_rows);
        let most = builder.index((MOST_STAGES_AT_ONCE / self.stages.len() as i64).max(2));
        [fitting, affordable]
            .into_iter()
            .fold(most, |most, limit| builder.min(most, limit))
    }

    /// Whether the arrays are too large for the cache of the cores, and `together` is at least `fewest`.
    fn tiling_pays(
        &self,
        lowering: &mut Lowering<'a>,
        sizes: &Sizes,
        together: Value,
        fewest: i64,
    ) -> Value {
        let (cache, tiny) = (
            lowering.settings.machine.second_cache,
            lowering.settings.tiny_blocks,
        );
        let builder = lowering.builder();
        let bytes = builder.mul(sizes.rows, sizes.row_bytes);
        let least = [
            (
                sizes.row_bytes,
                SHORTEST_ROW_BYTES * self.arrays.len() as i64,
            ),
            (bytes, 3 * cache),
        ];
        let mut pays = least
            .map(|(size, least)| {
                builder.non_negative(builder.affine(size) - if tiny { 1 } else { least })
            })
            .to_vec();
        pays.push(builder.non_negative(builder.affine(together) - fewest));
        pays.push(builder.is_at_most(sizes.rows, MOST_ROWS));
        // An update copies what lies outside its box, and must fail its checks if the box reaches outside the array.
        for stage in self.stages.iter().filter(|stage| stage.is_update()) {
            let (axes, extents) = (
                lowering.copier.axes(&stage.with.axes),
                lowering
                    .copier
                    .values(lowering.source().extents(stage.statement.results[0])),
            );
            let builder = lowering.builder();
            for (axis, extent) in axes.into_iter().zip(extents) {
                let [lower, upper, extent] =
                    [axis.lower, axis.upper, extent].map(|value| builder.affine(value));
                let covers =
                    (upper.clone() - lower.clone()) * 4 - extent.clone() * if tiny { 1 } else { 3 };
                pays.extend([lower, extent - upper, covers].map(|form| builder.non_negative(form)));
            }
        }
        if let Some(fold) = self.fold() {
            // Its grouping would depend on a process's share of the rows.
            let may_regroup =
                !lowering.settings.strict_float && lowering.cut_axis(fold.with).is_none();
            let first = lowering.copier.value(fold.with.axes[0].lower);
            let builder = lowering.builder();
            pays.extend([
                builder.bool(may_regroup),
                builder.non_negative(builder.affine(first)),
            ]);
        }
        lowering.builder().all(pays)
    }

    /// Builds a `For` whose body is the pipeline: tiled where the sizes make that pay.
    pub fn time_loop(&self, lowering: &mut Lowering<'a>) {
        let root = self.time.expect("the pipeline is a loop's");
        let (iterations, inits) = (
            lowering.copier.axis(root.axis),
            lowering.copier.values(root.inits),
        );
        let sizes = self.sizes(lowering);
        let together = self.iterations_at_once(lowering, &sizes);
        // Each pass makes all the arrays that it hands on.
        let delay = self
            .carried
            .iter()
            .map(|source| source.delay as i64)
            .max()
            .unwrap_or(1);
        let builder = lowering.builder();
        let count = builder.sub(iterations.upper, iterations.lower);
        let together = builder.min(together, count);
        let fewest = delay.max(if self.stages.len() > 1 { 1 } else { 2 });
        let pays = self.tiling_pays(lowering, &sizes, together, fewest);
        if lowering.builder().decide(pays) != Some(false) {
            lowering.remarks.add(
                root.site(),
                "tiled across its iterations when the arrays are larger than the cache",
            );
        }
        let results = lowering.choose(pays, |lowering, pays| {
            if !pays {
                lowering.copy(root.statement);
                return lowering.copier.values(&root.statement.results);
            }
            let builder = lowering.builder();
            builder.assume_non_negative(builder.affine(together) - 1);
            // The passes differ by at most one iteration, and none has fewer than `delay`.
            let (passes, least) = (builder.divide_up(count, together), builder.index(delay));
            let most_passes = builder.binary(BinaryOp::Div, count, least);
            let passes = builder.min(passes, most_passes);
            let numbers = builder.axis_to(passes);
            lowering.repeat(numbers, inits.clone(), |lowering, number, from| {
                let builder = lowering.builder();
                let [lower, upper] = [0, 1].map(|ahead| {
                    let number = builder.plus(number, ahead);
                    let scaled = builder.mul(number, count);
                    let offset = builder.binary(BinaryOp::Div, scaled, passes);
                    builder.add(iterations.lower, offset)
                });
                let to = buffers_like(lowering, root.carried());
                Pass {
                    pipeline: self,
                    iterations: Axis { lower, upper },
                    from,
                    to: to.clone(),
                    totals: Vec::new(),
                }
                .bands(lowering, &sizes);
                to.into_iter()
                    .map(|buffer| lowering.sealed(buffer))
                    .collect()
            })
        });
        lowering.bind_with_types(root.statement, &results);
    }

    /// Builds all the stages of a chain, at the place of the last.
    pub fn staged_chain(&self, lowering: &mut Lowering<'a>) {
        let sizes = self.sizes(lowering);
        let together = self.iterations_at_once(lowering, &sizes);
        let pays = self.tiling_pays(lowering, &sizes, together, 1);
        for made in self.arrays.iter().filter(|made| !made.escapes) {
            lowering.remarks.add(
                self.stages[made.stage].statement.site,
                "keeps only a few rows at a time when it is larger than the cache",
            );
        }
        let escaping: Vec<Value> = self
            .arrays
            .iter()
            .filter(|made| made.escapes)
            .map(|made| made.value)
            .collect();
        let folded = self.fold().map_or(&[][..], |fold| &fold.statement.results);
        let given = [&escaping[..], folded].concat();
        let results = lowering.choose(pays, |lowering, pays| {
            if !pays {
                for member in &self.members {
                    lowering.builder().site = member.site;
                    match &member.op {
                        Op::With(with) => lowering.with_loop(member, with),
                        _ => lowering.copy(member),
                    }
                }
                return lowering.copier.values(&given);
            }
            let (to, one) = (
                buffers_like(lowering, &escaping),
                lowering.builder().index(1),
            );
            let iterations = lowering.builder().axis_to(one);
            let totals: Vec<Value> = folded
                .iter()
                .map(|&own| lowering.scratch(lowering.source().element(own), vec![sizes.rows]))
                .collect();
            Pass {
                pipeline: self,
                iterations,
                from: Vec::new(),
                to: to.clone(),
                totals: totals.clone(),
            }
            .bands(lowering, &sizes);
            let mut results: Vec<Value> = to
                .into_iter()
                .map(|buffer| lowering.sealed(buffer))
                .collect();
            if let Some(fold) = self.fold() {
                results.extend(combine_rows(lowering, fold, &totals));
            }
            results
        });
        lowering.bind_with_types_to(&given, &results);
    }
}

fn combine_rows<'a>(lowering: &mut Lowering<'a>, fold: &Stage<'a>, totals: &[Value]) -> Vec<Value> {
    let rows = lowering.copier.axis(fold.with.axes[0]);
    let folds = fold
        .operators()
        .map(|(op, start)| (op, lowering.copier.value(start)))
        .collect();
    lowering.sweep(rows, rows, folds, Stepping::PLAIN, &|lowering, row| {
        totals
            .iter()
            .map(|&own| lowering.load(own, vec![row]))
            .collect()
    })
}

fn buffers_like<'a>(lowering: &mut Lowering<'a>, arrays: &[Value]) -> Vec<Value> {
    let allocate = |&array: &Value| {
        let ty = lowering.copier.ty(array);
        lowering.allocate(&ty, None)
    };
    arrays.iter().map(allocate).collect()
}
