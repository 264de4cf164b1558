//! The reads of an array within a loop, each compared by the prover with what the loop writes.

use saccade_ir::*;

/// Where a read lies, relative to what is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// At the element that this turn writes.
    Own,
    /// At an element that no turn writes.
    Outside,
    Unknown,
}

/// Copies statements and places each selection from `array`. `own` are old subscripts; `written` is a new box.
pub struct Survey<'c, 'a> {
    copier: &'c mut Copier<'a>,
    array: Value,
    own: &'c [Value],
    written: Vec<Axis>,
    /// The result of each selection, with its position.
    found: Vec<(Value, Position)>,
}

impl<'a> Rewriter<'a> for Survey<'_, 'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        if let Op::Pure(Expr::Sel(array, subscripts)) = &statement.op
            && *array == self.array
        {
            let index = self.copier.values(subscripts);
            let builder = &self.copier.builder;
            let is_outside = |(&subscript, axis): (&Value, &Axis)| {
                builder.proves(&(builder.affine(axis.lower) - builder.affine(subscript) - 1))
                    || builder.proves(&(builder.affine(subscript) - builder.affine(axis.upper)))
            };
            let position = match subscripts == self.own {
                true => Position::Own,
                false if index.iter().zip(&self.written).any(is_outside) => Position::Outside,
                false => Position::Unknown,
            };
            self.found.push((statement.results[0], position));
        }
        self.copy(statement);
    }
}

impl<'c, 'a> Survey<'c, 'a> {
    /// Places the reads of `array` in the body of a `For`.
    pub fn of_loop(
        copier: &'c mut Copier<'a>,
        statement: &'a Statement,
        array: Value,
        own: &'c [Value],
        written: Vec<Axis>,
    ) -> Vec<(Value, Position)> {
        let mut survey = Self { copier, array, own, written, found: Vec::new() };
        survey.copy(statement);
        survey.found
    }
}

/// How many selections of single elements the region makes from `array`.
pub fn count_reads(region: &Region, array: Value) -> u32 {
    let mut reads = 0;
    region.walk(&mut |statement| {
        reads += u32::from(matches!(statement.op, Op::Pure(Expr::Sel(from, _)) if from == array))
    });
    reads
}
