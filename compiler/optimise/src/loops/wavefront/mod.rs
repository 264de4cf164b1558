//! Runs a factorisation or a dynamic programme a tile of its matrix at a time, and the tiles as a wavefront.
//!
//!     for (k ..) for (i > k ..) for (j > k ..) a[i,j] -= a[i,k] * a[k,j];
//!     ==>   for each diagonal of tiles, for each of its tiles in any order:
//!               one contraction for all k before the tile;  then the nest, for the writes in the tile and the other k
//!
//! Each write runs with the tile that holds its element, in its old order there (the *data shackling* of Kodukula, Ahmed
//! and Pingali), so the order of the nest's loops does not matter.
//!
//! Legal when each read that feeds a write is either of that same element, or of one that nothing writes afterwards and
//! that lies before it along both axes. The writes of one element keep their order, as they share a tile. Any other
//! element that a write needs is final: it is in the same tile, where the order is kept, or in one that is earlier along
//! both axes, and so on an earlier diagonal. A read that feeds no write of the tile may see anything, so the nest must have
//! no checks.

mod products;
mod tile;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::{Access, Loop};
use saccade_ir::*;

use self::products::Product;
use super::Nest;
use crate::pass::Pass;

/// A multiple of the register tile's rows and columns.
const SIDE: i64 = 96;
/// Without a contraction, long rows matter more.
const WIDTH_WITHOUT_PRODUCTS: i64 = 512;
const FEWEST_TILES: i64 = 3;
const MOST_ACCESSES: usize = 40;

struct Wavefront<'n, 'a> {
    nest: &'n Nest<'a>,
    /// For each axis, whether the elements that are needed lie at lower subscripts.
    ascends: [bool; 2],
    products: Vec<Product<'n, 'a>>,
    /// The numbers of the writes whose element stands for the value that they store.
    read_back: Vec<usize>,
}

pub fn tile<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let Some(root) = Loop::of(statement) else {
        return false;
    };
    let is_matrix = matches!(root.carried(), &[array] if values.extents(array).len() == 2);
    let is_short = values
        .static_length(root.axis)
        .is_some_and(|length| length < FEWEST_TILES * SIDE && !pass.settings.tiny_blocks);
    let has_while = || root.body.any(&|inner| matches!(inner.op, Op::While { .. }));
    if !is_matrix || is_short || !root.body.has_loop() || root.body.may_fail() || has_while() {
        return false;
    }
    let Some(nest) = Nest::of(pass, statement).filter(|nest| !nest.context.is_in_with_loop) else {
        return false;
    };
    // Its iterations may already run in any order.
    if nest.dependences.roles(root, pass.settings).is_ok() {
        return false;
    }
    let Some(wavefront) = Wavefront::find(&nest, pass) else {
        return false;
    };
    pass.without_rules(|pass| wavefront.build(pass));
    let remark = match wavefront.products[..] {
        [] => "runs as a wavefront of tiles when the matrix is large",
        _ => "runs as a wavefront of tiles, with a contraction for each, when the matrix is large",
    };
    pass.remarks.add(root.site(), remark);
    true
}

/// The value that an update stores as soon as it is made. Other tiles read it back from the matrix.
fn stored_at_once(nest: &Nest, write: &Access) -> Option<Value> {
    let Op::Pure(Expr::Update(_, _, new)) = write.statement.op else {
        return None;
    };
    let is_index_work = |own: &&Statement| matches!(own.op, Op::Pure(Expr::Affine(_)));
    let stores = |region: &Region| {
        let mut pairs = region
            .statements
            .iter()
            .filter(|own| !is_index_work(own))
            .tuple_windows();
        pairs.any(|(maker, next): (&Statement, &Statement)| {
            maker.results == [new] && std::ptr::eq(next, write.statement)
        })
    };
    let mut found = stores(nest.root.body);
    nest.root
        .body
        .walk(&mut |outer| found |= outer.op.regions().any(stores));
    if found { Some(new) } else { None }
}

/// The values from which a write's element is computed, as far back as those `stored`, unless a loop carries one beside
/// the array.
fn sources(
    nest: &Nest,
    write: &Access,
    makers: &FxHashMap<Value, &Statement>,
    stored: &[Value],
) -> Option<FxHashSet<Value>> {
    let mut found = FxHashSet::default();
    let mut pending = Vec::new();
    write
        .statement
        .for_each_use(&mut |value| pending.push(value));
    while let Some(value) = pending.pop() {
        let is_version = |value: &Value| nest.dependences.accesses.variable_of(*value).is_some();
        if is_version(&value) || !found.insert(value) || stored.contains(&value) {
            continue;
        }
        if let Some(maker) = makers.get(&value) {
            if maker.results.iter().any(is_version) {
                return None;
            }
            maker.for_each_use(&mut |operand| pending.push(operand));
        }
    }
    Some(found)
}

impl<'n, 'a> Wavefront<'n, 'a> {
    fn find(nest: &'n Nest<'a>, pass: &Pass<'a>) -> Option<Self> {
        let (dependences, accesses, values) =
            (&nest.dependences, &nest.dependences.accesses, pass.values);
        let mut makers = FxHashMap::default();
        nest.root.body.walk(&mut |statement| {
            let carried = Loop::of(statement).map_or(&[][..], |inner| inner.carried());
            makers.extend(
                statement
                    .results
                    .iter()
                    .chain(carried)
                    .map(|&result| (result, statement)),
            );
        });
        let is_plain = |access: &Access| {
            access.subscripts.len() == 2
                && (!access.writes || access.is_certain && access.statement.results.len() == 1)
        };
        if accesses.irregular[0].is_some()
            || accesses.list.len() > MOST_ACCESSES
            || !accesses.list.iter().all(is_plain)
        {
            return None;
        }
        let stores = accesses
            .writes(0)
            .filter_map(|write| Some((stored_at_once(nest, write)?, write)))
            .collect_vec();
        let mut needs = Vec::new();
        let mut products = Vec::new();
        for write in accesses.writes(0) {
            let others = stores
                .iter()
                .filter(|(_, store)| store.number != write.number)
                .collect_vec();
            let sources = sources(
                nest,
                write,
                &makers,
                &others.iter().map(|other| other.0).collect_vec(),
            )?;
            needs.extend(
                others
                    .iter()
                    .filter(|other| sources.contains(&other.0))
                    .map(|other| (other.1, write)),
            );
            let reads = accesses
                .reads(0)
                .filter(|read| sources.contains(&read.statement.results[0]));
            needs.extend(
                reads
                    .filter(|read| read.subscripts != write.subscripts)
                    .map(|read| (read, write)),
            );
            products.extend(Product::find(
                nest,
                write,
                &sources,
                &stores,
                values,
                pass.settings,
            ));
        }
        let is_single = |product: &Product| {
            products
                .iter()
                .filter(|other| other.shares_its_fold_with(product))
                .count()
                <= 1
        };
        let are_single = products.iter().all(is_single);
        let runs_one_way = |axis: usize, sign: i64| {
            let gap = |read: &Access, write: &Access| {
                (write.subscripts[axis].clone() - read.subscripts[axis].clone()) * sign
            };
            needs
                .iter()
                .all(|(read, write)| dependences.proves_for_both(read, write, &gap(read, write)))
        };
        let ascends = |axis: usize| {
            [true, false]
                .into_iter()
                .find(|&ascends| runs_one_way(axis, if ascends { 1 } else { -1 }))
        };
        let ascends = [ascends(0)?, ascends(1)?];
        let reads = needs
            .iter()
            .map(|need| need.0)
            .unique_by(|read| read.number);
        if !are_single
            || reads
                .cartesian_product(accesses.writes(0))
                .any(|(read, write)| dependences.may_follow(read, write))
        {
            return None;
        }
        // Without a contraction it pays only as a way to threads, for a nest that writes each element about once.
        let is_table = accesses.writes(0).any(|write| !write.loops.is_empty())
            && accesses.writes(0).all(|write| {
                matches!(write.statement.op, Op::Pure(_))
                    && write.loops.len() <= 1
                    && write
                        .subscripts
                        .iter()
                        .any(|at| at.coefficient(nest.root.index()) != 0)
            });
        if products.is_empty()
            && (!is_table
                || nest.root.body.any(&|inner| matches!(inner.op, Op::With(_)))
                || dependences.roles(nest.root, pass.settings).is_ok())
        {
            return None;
        }
        Some(Self {
            nest,
            ascends,
            products,
            read_back: stores.into_iter().map(|store| store.1.number).collect(),
        })
    }

    fn build(&self, pass: &mut Pass<'a>) {
        let root = self.nest.root;
        let sides = match self.products[..] {
            _ if pass.settings.tiny_blocks => [4, 4],
            [] => [SIDE, WIDTH_WITHOUT_PRODUCTS],
            // The loops within a tile then run along its rows only, so they are short in a narrow one.
            _ if self.products.iter().all(|product| product.runs_along(1)) => [2 * SIDE, SIDE / 3],
            _ => [SIDE, SIDE],
        };
        let (matrix, iterations) = (
            pass.copier.value(root.inits[0]),
            pass.copier.axis(root.axis),
        );
        let builder = pass.builder();
        let extents = builder.extents(matrix).to_vec();
        let length = builder.affine(iterations.upper) - builder.affine(iterations.lower);
        let is_long = builder.non_negative(length - FEWEST_TILES * sides[0].min(SIDE));
        let is_wide = builder.non_negative(builder.affine(extents[1]) - FEWEST_TILES * sides[1]);
        let (pays, one) = (builder.and(is_long, is_wide), builder.index(1));
        // A small matrix is one tile.
        let sizes = [0, 1].map(|axis| {
            let (side, whole) = (builder.index(sides[axis]), builder.max(extents[axis], one));
            builder.select(pays, side, whole)
        });
        let counts = [0, 1].map(|axis| {
            let raised = builder
                .from_affine(builder.affine(extents[axis]) + builder.affine(sizes[axis]) - 1);
            builder.binary(BinaryOp::Div, raised, sizes[axis])
        });
        let diagonals =
            builder.from_affine(builder.affine(counts[0]) + builder.affine(counts[1]) - 1);
        let diagonals = builder.axis_to(diagonals);
        let result = pass.repeat(diagonals, vec![matrix], |pass, diagonal, matrix| {
            let builder = pass.builder();
            let first =
                builder.from_affine(builder.affine(diagonal) - builder.affine(counts[1]) + 1);
            let (zero, end) = (builder.index(0), builder.plus(diagonal, 1));
            let rows = Axis {
                lower: builder.max(first, zero),
                upper: builder.min(end, counts[0]),
            };
            pass.repeat(rows, matrix, |pass, row, matrix| {
                let builder = pass.builder();
                builder.declare_unordered();
                let numbers = [row, builder.sub(diagonal, row)];
                let tile = [0, 1].map(|axis| {
                    let from_the_end = builder.from_affine(
                        builder.affine(counts[axis]) - builder.affine(numbers[axis]) - 1,
                    );
                    let lower = builder.mul(
                        if self.ascends[axis] {
                            numbers[axis]
                        } else {
                            from_the_end
                        },
                        sizes[axis],
                    );
                    let (lower, end) = (builder.max(lower, zero), builder.add(lower, sizes[axis]));
                    Axis {
                        lower,
                        upper: builder.min(end, extents[axis]),
                    }
                });
                vec![self.one_tile(pass, matrix[0], tile)]
            })
        });
        pass.copier.bind_all(&root.statement.results, &result);
    }
}
