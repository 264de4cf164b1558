//! Runs a chain of with-loops a tile of rows at a time, so that the arrays between them are never stored whole.
//!
//!     scores = matmul(q, k);  weights = { [i] -> softmax(scores[i]) };  out = matmul(weights, v);
//!
//! Legal when each array in between is read only by later with-loops of the chain, at their own rows. Pays when it is
//! larger than the operands that all rows share, which a contraction packs again for each tile.

mod find;

use itertools::Itertools;
use saccade_ir::*;

pub use self::find::{Chain, find_chains};
use crate::lowering::Lowering;
use crate::placement::{Destination, Redirect};

/// The arrays in between must together fill a quarter of the last cache, and be this many times as large as a shared one.
const LEAST_RATIO: i64 = 2;
const LEAST_TILES: i64 = 4;

struct Tiles {
    rows: Value,
    height: Value,
    count: Value,
    work: Value,
}

fn bytes_from(copier: &mut Copier, values: &Values, old: Value, axis: usize) -> Value {
    let extents = copier.values(&values.extents(old)[axis..]);
    let count = copier.builder.product(&extents);
    copier
        .builder
        .times(count, values.element(old).bytes() as i64)
}

impl<'a> Chain<'a> {
    /// Builds the whole chain, at the place of its last link.
    pub fn lower(&self, lowering: &mut Lowering<'a>) {
        let (tiles, last) = (self.tiles(lowering), self.last());
        let types = last
            .results
            .iter()
            .map(|&old| lowering.copier.ty(old))
            .collect_vec();
        let results = types
            .iter()
            .map(|ty| lowering.allocate(ty, None))
            .collect_vec();
        lowering.each_block(tiles.count, Some(tiles.work), true, |lowering, number| {
            let builder = lowering.builder();
            let lower = builder.mul(number, tiles.height);
            let end = builder.add(lower, tiles.height);
            let upper = builder.min(end, tiles.rows);
            self.tile(lowering, Axis { lower, upper }, tiles.height, &results);
        });
        let sealed = results.into_iter().zip(types);
        let results = sealed
            .map(|(buffer, ty)| lowering.memory(Memory::Seal(buffer), ty))
            .collect_vec();
        lowering.bind_with_types(last, &results);
    }

    /// Where tiles do not pay, all the rows are one; its with-loops then have the threads.
    fn tiles(&self, lowering: &mut Lowering<'a>) -> Tiles {
        let (values, settings) = (lowering.source(), lowering.settings);
        let (copier, machine) = (&mut lowering.copier, settings.machine);
        let (mut row_bytes, mut shared_bytes) = (copier.builder.index(0), copier.builder.index(0));
        for array in self.between() {
            let own = bytes_from(copier, values, array, 1);
            row_bytes = copier.builder.add(row_bytes, own);
        }
        for &array in self.whole_uses.iter().sorted() {
            let own = bytes_from(copier, values, array, 0);
            shared_bytes = copier.builder.max(shared_bytes, own);
        }
        let rows = copier.value(values.extents(self.last().results[0])[0]);
        let builder = &mut copier.builder;
        let (work, one) = (builder.mul(rows, row_bytes), builder.index(1));
        let (bytes, length) = (builder.affine(work), builder.affine(rows));
        let mut pays = vec![builder.affine(row_bytes) - 1, length.clone() - 1];
        let is_packed = builder.non_negative(builder.affine(shared_bytes) - machine.first_cache);
        let enough = builder.index(cost::ENOUGH_ROWS);
        let enough = builder.select(is_packed, enough, one);
        if !settings.tiny_blocks {
            pays.extend([
                bytes.clone() - machine.last_cache / 4,
                length.plus_scaled(&builder.affine(enough), -LEAST_TILES) - 2 * LEAST_TILES,
                bytes.plus_scaled(&builder.affine(shared_bytes), -LEAST_RATIO),
            ]);
        }
        let pays = pays
            .into_iter()
            .map(|form| builder.non_negative(form))
            .collect_vec();
        let pays = builder.all(pays);
        let tiled = |builder: &mut Builder| {
            let height = cost::tile_height(builder, settings, row_bytes, enough);
            vec![height, builder.divide_up(rows, height)]
        };
        let [height, count] = builder.choose(pays, tiled, |_| vec![rows, one])[..] else {
            unreachable!("two results")
        };
        if builder.decide(pays) != Some(false) {
            for link in self
                .links
                .iter()
                .dropping_back(1)
                .filter(|link| link.op.is_loop())
            {
                let remark =
                    "made a tile of rows at a time when it is much larger than the shared operands";
                lowering.remarks.add(link.site, remark);
            }
        }
        Tiles {
            rows,
            height,
            count,
            work,
        }
    }

    fn tile(&self, lowering: &mut Lowering<'a>, tile: Axis, height: Value, results: &[Value]) {
        let first_row = Some(tile.lower);
        let mut parts: Vec<(Value, Value)> = Vec::new();
        for &link in &self.links {
            lowering.builder().site = link.site;
            let mut extents_of_part = |old: &Value| {
                let extents = lowering
                    .copier
                    .values(&lowering.source().extents(*old)[1..]);
                [vec![height], extents].concat()
            };
            let shapes = link.results.iter().map(&mut extents_of_part).collect_vec();
            let made = match &link.op {
                Op::With(with) if std::ptr::eq(link, self.last()) => {
                    let to = results.iter().copied().map(Destination::whole).collect();
                    lowering.some_rows(link, with, tile, to);
                    break;
                }
                Op::With(with) => {
                    let elements = link
                        .results
                        .iter()
                        .map(|&old| lowering.source().element(old))
                        .collect_vec();
                    let buffers = elements.into_iter().zip(shapes);
                    let buffers = buffers
                        .map(|(element, shape)| lowering.scratch(element, shape))
                        .collect_vec();
                    let to = |&buffer: &Value| Destination {
                        buffer,
                        prefix: Vec::new(),
                        first_row,
                    };
                    lowering.some_rows(link, with, tile, buffers.iter().map(to).collect());
                    buffers
                        .into_iter()
                        .map(|buffer| lowering.sealed(buffer))
                        .collect()
                }
                &Op::Pure(Expr::Reshape(viewed)) => {
                    let part = parts
                        .iter()
                        .find(|part| part.0 == viewed)
                        .expect("it is made first")
                        .1;
                    vec![lowering.builder().reshape(part, &shapes[0])]
                }
                _ => unreachable!("a link is a with-loop or a view"),
            };
            for (&old, array) in link.results.iter().zip(made) {
                let reads = self.row_reads.get(&old).into_iter().flatten();
                lowering
                    .placement
                    .redirects
                    .extend(reads.map(|&read| (read, Redirect { array, first_row })));
                parts.push((old, array));
            }
        }
        for read in parts
            .iter()
            .filter_map(|part| self.row_reads.get(&part.0))
            .flatten()
        {
            lowering.placement.redirects.remove(read);
        }
    }
}
