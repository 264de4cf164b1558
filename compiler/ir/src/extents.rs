//! What is known at compile time of the lengths of axes, and of the distances between elements.

use crate::*;

impl With {
    /// The subscripts by which the body names its own index.
    pub fn own_index(&self, values: &Values) -> Vec<Value> {
        let name = |(&axis, &index): (&Axis, &Value)| {
            if values.static_length(axis) == Some(1) {
                axis.lower
            } else {
                index
            }
        };
        self.axes.iter().zip(&self.body.params).map(name).collect()
    }
}

/// Elements up to this far apart are loaded as whole vectors, and shuffled.
pub const LONGEST_SHUFFLED_STRIDE: i64 = 4;

impl Values {
    /// How many elements a selection moves when each subscript moves by its `slope`, if that is a constant.
    pub fn element_distance(
        &self,
        array: Value,
        subscripts: &[Value],
        slope: impl Fn(Value) -> Option<i64>,
    ) -> Option<i64> {
        let mut distance = 0i64;
        for (axis, &extent) in self.extents(array).iter().enumerate() {
            if distance != 0 {
                distance = distance.checked_mul(self.as_integer(extent)?)?;
            }
            distance =
                distance.checked_add(subscripts.get(axis).map_or(Some(0), |&at| slope(at))?)?;
        }
        Some(distance)
    }

    /// The number of indices of an axis, if it is a constant.
    pub fn static_length(&self, axis: Axis) -> Option<i64> {
        (self.affine(axis.upper) - self.affine(axis.lower))
            .as_constant()
            .map(|length| length.max(0))
    }

    /// Whether an axis is not known to have fewer indices than this.
    pub fn may_reach(&self, axis: Axis, length: i64) -> bool {
        self.static_length(axis).is_none_or(|own| own >= length)
    }

    /// The most indices that an axis has, if a constant bounds that: it may be clipped at either end.
    pub fn static_greatest_length(&self, axis: Axis) -> Option<i64> {
        self.length_bounds(axis)
            .filter_map(|length| length.as_constant())
            .min()
    }

    /// Forms that are no less than the axis's length, if that is not negative.
    pub fn length_bounds(&self, axis: Axis) -> impl Iterator<Item = Affine> {
        let ends = |end: Value, through: BinaryOp| match self.definition(end) {
            Some(&Expr::Binary(op, a, b)) if op == through => vec![end, a, b],
            _ => vec![end],
        };
        let lowers = ends(axis.lower, BinaryOp::Max);
        ends(axis.upper, BinaryOp::Min)
            .into_iter()
            .flat_map(move |upper| {
                let lengths = lowers.clone().into_iter();
                lengths.map(move |lower| self.affine(upper) - self.affine(lower))
            })
    }

    /// The number of indices of a box, if it is a constant.
    pub fn static_volume(&self, axes: &[Axis]) -> Option<i64> {
        axes.iter().try_fold(1i64, |volume, &axis| {
            Some(volume.saturating_mul(self.static_length(axis)?))
        })
    }
}
