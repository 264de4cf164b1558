//! Scratch rows that each start at a cache line.

use saccade_ir::*;

use crate::lowering::Lowering;

pub struct Rows {
    buffer: Value,
    shape: Vec<Value>,
}

impl Rows {
    pub fn at(&self, builder: &mut Builder, number: Value) -> Value {
        let padded = builder.sel(self.buffer, &[number]);
        builder.reshape(padded, &self.shape)
    }
}

pub fn as_one_row(builder: &mut Builder, row: Value) -> Value {
    let shape = [&[builder.index(1)], builder.extents(row)].concat();
    builder.reshape(row, &shape)
}

pub fn aligned_rows<'a>(
    lowering: &mut Lowering<'a>,
    element: Scalar,
    count: Value,
    shape: Vec<Value>,
) -> Rows {
    let (builder, per_line) = (
        lowering.builder(),
        Machine::LINE_BYTES / element.bytes() as i64,
    );
    let (length, line) = (builder.product(&shape), builder.index(per_line));
    let lines = builder.divide_up(length, line);
    let padded = builder.times(lines, per_line);
    Rows {
        buffer: lowering.scratch(element, vec![count, padded]),
        shape,
    }
}

pub fn put_row<'a>(lowering: &mut Lowering<'a>, rows: &Rows, number: Value, row: Value) {
    let builder = lowering.builder();
    let (place, zero) = (rows.at(builder, number), builder.index(0));
    let place = as_one_row(builder, place);
    lowering.store(place, vec![zero], row);
}
