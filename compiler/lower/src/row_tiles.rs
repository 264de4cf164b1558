//! Runs a chain of with-loops a tile of rows at a time, so that the arrays between them are never stored whole.
//!
//!     scores = matmul(q, k);  weights = { [i] -> softmax(scores[i]) };  out = matmul(weights, v);
//!
//! Legal when each array in between is read only by the next with-loop, at that one's own row. Pays when it is
//! larger than the operands, which a contraction packs again for each tile.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_ir::*;

use crate::blocks::divide_up;
use crate::lowering::Lowering;
use crate::placement::{Destination, Redirect};

/// The arrays in between must together fill a quarter of the last cache, and be this many times as large as any other.
const LEAST_RATIO: i64 = 2;
/// A tile aims at half of the second cache, has enough rows to pay for packing, and takes at most a fifth of the last cache.
const ENOUGH_ROWS: i64 = 96;
const LEAST_TILES: i64 = 4;

#[derive(Clone)]
pub struct Link<'a> {
    pub statement: &'a Statement,
    with: &'a With,
    /// The results of its selections from the array of the link before.
    reads: Vec<Value>,
}

/// The chains of two or more with-loops, by the result of each member.
pub fn find_chains(function: &Function) -> FxHashMap<Value, Vec<Link<'_>>> {
    let mut uses = vec![0; function.values.count()];
    function
        .body
        .for_each_use(&mut |value| uses[value.index()] += 1);
    let mut chains = FxHashMap::default();
    visit(&function.body, &function.values, &uses, &mut chains);
    chains
}

fn visit<'a>(
    region: &'a Region,
    values: &Values,
    uses: &[usize],
    chains: &mut FxHashMap<Value, Vec<Link<'a>>>,
) {
    let mut open: Vec<Vec<Link>> = Vec::new();
    let mut closed = Vec::new();
    for statement in &region.statements {
        match &statement.op {
            // Members wait for the last one, so nothing may be printed, timed or updated in the meantime.
            _ if statement.effect() != Effect::None => closed.append(&mut open),
            Op::With(with) if with.outputs == [Output::Fresh] => {
                let extended = open.iter().enumerate().find_map(|(at, chain)| {
                    Some((at, row_reads(&chain[chain.len() - 1], with, uses)?))
                });
                let (mut chain, reads) = extended
                    .map_or((Vec::new(), Vec::new()), |(at, reads)| {
                        (open.remove(at), reads)
                    });
                chain.push(Link {
                    statement,
                    with,
                    reads,
                });
                if values.extents(statement.results[0]).len() > 1 {
                    open.push(chain)
                } else {
                    closed.push(chain)
                }
                closed.extend(open.drain(..open.len().saturating_sub(8)));
            }
            Op::Pure(Expr::Update(..) | Expr::Resize(..)) | Op::For { .. } | Op::While { .. } => {
                closed.append(&mut open)
            }
            _ => {}
        }
        if !matches!(statement.op, Op::With(_)) {
            statement
                .op
                .regions()
                .for_each(|inner| visit(inner, values, uses, chains));
        }
    }
    // What has no loop in it was left unfolded only to keep the code small.
    let has_loop = |chain: &Vec<Link>| chain.iter().any(|link| link.with.body.has_loop());
    for chain in closed
        .into_iter()
        .chain(open)
        .filter(|chain| (2..=8).contains(&chain.len()) && has_loop(chain))
    {
        chains.extend(
            chain
                .iter()
                .map(|link| (link.statement.results[0], chain.clone())),
        );
    }
}

fn row_reads(producer: &Link, reader: &With, uses: &[usize]) -> Option<Vec<Value>> {
    let (array, mut reads) = (producer.statement.results[0], Vec::new());
    reader.body.walk(&mut |code| {
        if matches!(&code.op, Op::Pure(Expr::Sel(from, at) | Expr::Slice(from, at)) if *from == array && at[0] == reader.body.params[0]) {
            reads.push(code.results[0]);
        }
    });
    (producer.with.axes[0] == reader.axes[0] && reads.len() == uses[array.index()]).then_some(reads)
}

impl<'a> Lowering<'a> {
    fn row_bytes(&mut self, old: Value, from_axis: usize) -> Value {
        let (values, extents) = (
            self.source(),
            self.copier.values(&self.source().extents(old)[from_axis..]),
        );
        let count = self.builder().product(&extents);
        self.builder()
            .times(count, values.element(old).bytes() as i64)
    }

    /// Builds the whole chain, at the place of its last member.
    pub fn chain(&mut self, chain: &[Link<'a>]) {
        let (last, between) = chain.split_last().expect("a chain has members");
        let values = self.source();
        let mut row_bytes = self.builder().index(0);
        for link in between {
            let own = self.row_bytes(link.statement.results[0], 1);
            row_bytes = self.builder().add(row_bytes, own);
        }
        let is_between = |value: &Value| {
            between
                .iter()
                .any(|link| link.statement.results[0] == *value)
        };
        let others = chain
            .iter()
            .flat_map(|link| link.with.body.free_values(values))
            .chain([last.statement.results[0]]);
        let others = others
            .filter(|value| !values.extents(*value).is_empty() && !is_between(value))
            .unique()
            .collect_vec();
        let sizes = others
            .into_iter()
            .map(|other| self.row_bytes(other, 0))
            .collect_vec();
        let (rows, tiny) = (
            self.copier.value(last.with.axes[0].upper),
            self.settings.tiny_blocks,
        );
        let least_bytes = self.settings.machine.last_cache / 4;
        let builder = self.builder();
        let bytes = builder.mul(rows, row_bytes);
        let mut pays = vec![
            builder.non_negative(builder.affine(row_bytes) - 1),
            builder.non_negative(builder.affine(rows) - 1),
        ];
        if !tiny {
            pays.push(builder.non_negative(builder.affine(bytes) - least_bytes));
            pays.push(builder.non_negative(builder.affine(rows) - LEAST_TILES * ENOUGH_ROWS));
            pays.extend(sizes.into_iter().map(|size| {
                builder.non_negative(
                    builder
                        .affine(bytes)
                        .plus_scaled(&builder.affine(size), -LEAST_RATIO),
                )
            }));
        }
        let pays = builder.all(pays);
        if builder.decide(pays) != Some(false) {
            between.iter().for_each(|link| {
                self.remarks.add(
                    link.statement.site,
                    "made a tile of rows at a time when it is much larger than the operands",
                )
            });
        }
        let result = self.in_row_tiles(chain, pays, rows, row_bytes);
        self.bind_with_types(last.statement, &[result]);
    }

    /// Where tiles do not pay, all the rows are one; its with-loops then have the threads.
    fn in_row_tiles(
        &mut self,
        chain: &[Link<'a>],
        pays: Value,
        rows: Value,
        row_bytes: Value,
    ) -> Value {
        let ty = self.copier.ty(chain[chain.len() - 1].statement.results[0]);
        let result = self.allocate(&ty, None);
        let (tiny, machine) = (self.settings.tiny_blocks, self.settings.machine);
        let builder = self.builder();
        let one = builder.index(1);
        let tiled = |builder: &mut Builder| {
            let [wanted, most] = [machine.second_cache / 2, machine.last_cache / 5].map(|bytes| {
                let bytes = builder.index(bytes);
                divide_up(builder, bytes, row_bytes)
            });
            let enough = builder.index(ENOUGH_ROWS);
            let height = builder.max(wanted, enough);
            let height = if tiny {
                builder.index(5)
            } else {
                builder.min(height, most)
            };
            vec![height, divide_up(builder, rows, height)]
        };
        let [height, tiles] = builder.choose(pays, tiled, |_| vec![rows, one])[..] else {
            unreachable!("two results")
        };
        let work = builder.mul(rows, row_bytes);
        self.each_block(tiles, Some(work), true, |this, tile| {
            let lower = this.builder().mul(tile, height);
            let end = this.builder().add(lower, height);
            let tile = Axis {
                lower,
                upper: this.builder().min(end, rows),
            };
            let mut before = None;
            for (at, link) in chain.iter().enumerate() {
                this.builder().site = link.statement.site;
                let Type::Array(element, mut extents) = this.copier.ty(link.statement.results[0])
                else {
                    unreachable!("a fresh array")
                };
                extents[0] = height;
                let to = match at + 1 == chain.len() {
                    true => Destination::whole(result),
                    false => Destination {
                        buffer: this.scratch(element, extents.clone()),
                        prefix: Vec::new(),
                        first_row: Some(tile.lower),
                    },
                };
                let buffer = to.buffer;
                this.placement
                    .redirects
                    .extend(
                        link.reads
                            .iter()
                            .zip(before.iter().cycle())
                            .map(|(&read, &array)| {
                                (
                                    read,
                                    Redirect {
                                        array,
                                        first_row: Some(tile.lower),
                                    },
                                )
                            }),
                    );
                this.some_rows(link.statement, link.with, tile, vec![to]);
                link.reads
                    .iter()
                    .for_each(|read| _ = this.placement.redirects.remove(read));
                before = (buffer != result)
                    .then(|| this.memory(Memory::Seal(buffer), Type::Array(element, extents)));
            }
        });
        self.memory(Memory::Seal(result), ty)
    }

    pub fn is_last_link(chain: &[Link], statement: &Statement) -> bool {
        std::ptr::eq(chain[chain.len() - 1].statement, statement)
    }
}
