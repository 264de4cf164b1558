//! Cuts a loop that folds many rows into few elements into blocks, each with a result of its own.
//!
//!     for (i = 0; i < n; i++) counts[v[i]] += 1;    ==>    partial = { [b] -> the loop over block b, from zeros };
//!                                                          counts += { [k] -> sum(partial[.,k]) };
//!
//! The blocks depend only on extents, and are combined in order.

use itertools::{Itertools, izip};
use saccade_analysis::Loop;
use saccade_ir::*;

use crate::shapes::*;
use crate::splitting::{Product, Splitter, operators};

const LEAST_BLOCK_ELEMENTS: i64 = 8192;
const MOST_BLOCKS: i64 = 8192;
/// For each of its results, a block visits this many elements; or fewer, where that would not leave a few blocks.
const WANTED_ELEMENTS_PER_RESULT: i64 = 64;
const LEAST_ELEMENTS_PER_RESULT: i64 = 4;
const FEW_BLOCKS: i64 = 16;

impl<'a> Splitter<'a> {
    /// Gives arrays with a row for each block of the axis. `cells` has their other extents, and `block` gives one row.
    fn blocks(
        &mut self,
        axis: Axis,
        weight: Value,
        cells: &[Vec<Value>],
        block: impl FnOnce(&mut Self, Axis) -> Vec<Value>,
    ) -> Vec<Value> {
        self.remarks.add(
            self.copier.builder.site,
            "each process folds its blocks of rows apart, and their results are combined in order",
        );
        let is_tiny = self.settings.tiny_blocks;
        let builder = self.builder();
        let sizes = cells
            .iter()
            .map(|cell| capped_product(builder, cell.iter().copied()))
            .collect_vec();
        let results = builder.from_affine(
            sizes
                .into_iter()
                .fold(Affine::default(), |sum, size| sum + builder.affine(size)),
        );
        let (length, results, weight) = (
            builder.length(axis),
            at_least(builder, results, 1),
            at_least(builder, weight, 1),
        );
        let [least, wanted] = [LEAST_ELEMENTS_PER_RESULT, WANTED_ELEMENTS_PER_RESULT].map(|each| {
            let elements = builder.times(results, each);
            let elements = at_least(builder, elements, LEAST_BLOCK_ELEMENTS);
            builder.divide_up(elements, weight)
        });
        let [of_most, of_few] = [MOST_BLOCKS, FEW_BLOCKS].map(|blocks| {
            let blocks = builder.index(blocks);
            builder.divide_up(length, blocks)
        });
        let (size, least) = (builder.min(wanted, of_few), builder.max(least, of_most));
        let size = if is_tiny {
            builder.index(3)
        } else {
            builder.max(size, least)
        };
        let size = at_least(builder, size, 1);
        let count = builder.divide_up(length, size);
        let axes = vec![builder.axis_to(count)];
        let body = self.over(&axes, |this, number| {
            let own = stretch(this.builder(), axis, number[0], size);
            block(this, own)
        });
        self.builder().with(
            With {
                axes,
                body,
                outputs: vec![Output::Fresh; cells.len()],
                combine: None,
            },
            cells,
        )
    }

    /// Folds the blocks' elements at one index into `start`.
    fn combined(&mut self, op: BinaryOp, start: Value, partials: Value, index: &[Value]) -> Value {
        let builder = self.builder();
        let axes = vec![builder.axis_to(builder.extents(partials)[0])];
        let body = self.over(&axes, |this, block| {
            vec![this.builder().sel(partials, &[block, index].concat())]
        });
        self.builder()
            .plain_with(axes, body, vec![Output::Fold(op, start)])[0]
    }

    /// An array of these extents, or a scalar if there are none.
    fn tabulated(
        &mut self,
        extents: &[Value],
        element: impl FnOnce(&mut Self, &[Value]) -> Value,
    ) -> Value {
        if extents.is_empty() {
            return element(self, &[]);
        }
        let axes = extents
            .iter()
            .map(|&extent| self.builder().axis_to(extent))
            .collect_vec();
        let body = self.over(&axes, |this, index| vec![element(this, index)]);
        self.builder().plain_with(axes, body, vec![Output::Fresh])[0]
    }

    pub fn accumulation(&mut self, root: Loop<'a>, operators: &[BinaryOp]) {
        let (axis, inits) = (self.copier.axis(root.axis), self.copier.values(root.inits));
        let cells = root
            .carried()
            .iter()
            .map(|&param| self.copier.values(self.values.extents(param)))
            .collect_vec();
        let weight = weight(&mut self.copier, root.body);
        let partials = self.blocks(axis, weight, &cells, |this, block| {
            let start = |(&op, &init, cell): (&BinaryOp, &Value, &Vec<Value>)| {
                let element = this.builder().element(init);
                this.tabulated(cell, |this, _| this.builder().identity(op, element))
            };
            let starts = izip!(operators, &inits, &cells).map(start).collect();
            this.repeat(block, starts, |this, index, carried| {
                this.builder().assume_within(index, axis);
                this.inline(root.body, &[vec![index], carried].concat())
            })
        });
        for (&op, init, cell, partials, &result) in
            izip!(operators, inits, cells, partials, &root.statement.results)
        {
            let total = self.tabulated(&cell, |this, index| {
                let start = this.builder().sel(init, index);
                this.combined(op, start, partials, index)
            });
            self.copier.bind(result, total);
        }
    }

    /// A product whose result is much smaller than its operand, such as the sums of a matrix's columns.
    pub fn deep_product(&mut self, product: &Product<'a>) {
        let (fold, axes) = (product.fold, self.copier.axes(&product.with.axes));
        let fold_axes = self.copier.axes(&fold.axes);
        let cell = axes
            .iter()
            .map(|&axis| self.builder().length(axis))
            .collect_vec();
        let weight = capped_product(self.builder(), cell.iter().copied());
        let partials = self.blocks(
            fold_axes[0],
            weight,
            &vec![cell; fold.outputs.len()],
            |this, block| {
                this.over_box(
                    product,
                    vec![Output::Fresh; fold.outputs.len()],
                    |this, _| {
                        let elements = fold
                            .body
                            .results
                            .iter()
                            .map(|&element| this.values.element(element))
                            .collect_vec();
                        let starts = operators(fold)
                            .zip(elements)
                            .map(|(op, element)| this.builder().identity(op, element))
                            .collect_vec();
                        this.partial_fold(product, block, &starts)
                    },
                )
            },
        );
        self.finish_product(product, |this, offsets| {
            let starts = this.starts(product);
            izip!(operators(fold), starts, &partials)
                .map(|(op, start, &partials)| this.combined(op, start, partials, offsets))
                .collect()
        });
    }
}
