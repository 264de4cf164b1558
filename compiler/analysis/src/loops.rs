//! A view of a counted loop.

use saccade_ir::*;

/// A statement that is an [`Op::For`].
#[derive(Clone, Copy)]
pub struct Loop<'a> {
    pub statement: &'a Statement,
    pub axis: Axis,
    pub inits: &'a [Value],
    pub body: &'a Region,
}

impl<'a> Loop<'a> {
    pub fn of(statement: &'a Statement) -> Option<Self> {
        let Op::For { axis, inits, body } = &statement.op else {
            return None;
        };
        Some(Self {
            statement,
            axis: *axis,
            inits,
            body,
        })
    }

    pub fn site(self) -> Site {
        self.statement.site
    }

    pub fn index(self) -> Value {
        self.body.params[0]
    }

    /// The parameters that stand for the carried values.
    pub fn carried(self) -> &'a [Value] {
        &self.body.params[1..]
    }

    /// Where in the body a loop that is directly within this one stands.
    pub fn position_of(self, inner: Loop) -> usize {
        let position = self
            .body
            .statements
            .iter()
            .position(|statement| std::ptr::eq(statement, inner.statement));
        position.expect("the loops are nested")
    }

    /// Where `inner` carries the value that this loop carries at `position`, if it only passes that on.
    pub fn passes_to(self, inner: Loop, position: usize) -> Option<usize> {
        let passed = (self.carried()[position], self.body.results[position]);
        inner
            .inits
            .iter()
            .copied()
            .zip(inner.statement.results.iter().copied())
            .position(|pair| pair == passed)
    }

    /// Whether the arrays that it carries keep their extents.
    pub fn has_fixed_shapes(self, values: &Values) -> bool {
        self.carried().iter().all(|&param| {
            !values
                .extents(param)
                .iter()
                .any(|extent| self.carried().contains(extent))
        })
    }
}
