//! The types of values.

use crate::{Interval, Value};

/// The element types. `Char` is unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scalar {
    Bool,
    Char,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    /// A mathematical integer, held in 64 bits, for extents, bounds and offsets. Only these enter the prover.
    Index,
}

impl Scalar {
    pub fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::Char | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::Index => 8,
        }
    }

    pub fn is_real(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(
            self,
            Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::Index
        )
    }

    /// As SaC spells it.
    pub fn source_name(self) -> &'static str {
        match self {
            Self::Bool | Self::Char | Self::Index => self.name(),
            Self::I8 => "byte",
            Self::I16 => "short",
            Self::I32 => "int",
            Self::I64 => "long",
            Self::U8 => "ubyte",
            Self::U16 => "ushort",
            Self::U32 => "uint",
            Self::U64 => "ulong",
            Self::F32 => "float",
            Self::F64 => "double",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Char => "char",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::Index => "index",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Scalar(Scalar),
    /// An `Index` that is known to lie in `0..=i32::MAX`: the type of a parameter or result that stands for an extent.
    /// Any `Index` in that range may be passed for it.
    Extent,
    /// A counted pointer to something outside SaC: a string, or a value of an external type.
    Handle,
    /// An array of rank one or more. Its extents are `Index` values that are defined before it.
    Array(Scalar, Vec<Value>),
    /// Loop IR only: memory that may be written. It may be read as an array is, but never leaves its function.
    Buffer(Scalar, Vec<Value>),
}

impl Type {
    pub const BOOL: Self = Self::Scalar(Scalar::Bool);
    pub const INDEX: Self = Self::Scalar(Scalar::Index);

    /// An array, or a scalar if there are no extents.
    pub fn of_shape(element: Scalar, extents: Vec<Value>) -> Self {
        if extents.is_empty() {
            Self::Scalar(element)
        } else {
            Self::Array(element, extents)
        }
    }

    /// The scalar type itself, or that of an array's elements.
    pub fn element(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) | Self::Array(scalar, _) | Self::Buffer(scalar, _) => {
                Some(*scalar)
            }
            Self::Extent => Some(Scalar::Index),
            Self::Handle => None,
        }
    }

    pub fn extents(&self) -> &[Value] {
        match self {
            Self::Array(_, extents) | Self::Buffer(_, extents) => extents,
            Self::Scalar(_) | Self::Extent | Self::Handle => &[],
        }
    }

    pub fn is_buffer(&self) -> bool {
        matches!(self, Self::Buffer(..))
    }

    /// The type of the buffer that an array of this type is built in.
    pub fn buffer(&self) -> Self {
        Self::Buffer(
            self.element().expect("an array has elements"),
            self.extents().to_vec(),
        )
    }

    /// The type of the array that a buffer of this type becomes.
    pub fn sealed(&self) -> Self {
        Self::Array(
            self.element().expect("a buffer has elements"),
            self.extents().to_vec(),
        )
    }

    /// The type of a part or another view of an array or buffer.
    pub fn view(&self, extents: Vec<Value>) -> Self {
        match *self {
            Self::Buffer(element, _) if !extents.is_empty() => Self::Buffer(element, extents),
            _ => Self::of_shape(self.element().expect("a view has elements"), extents),
        }
    }

    /// Whether values of this type have a reference count.
    pub fn is_counted(&self) -> bool {
        matches!(self, Self::Handle | Self::Array(..) | Self::Buffer(..))
    }

    /// Whether a value of one type may flow into the other, given that the extents agree.
    pub fn matches(&self, other: &Self) -> bool {
        self.element() == other.element() && self.extents().len() == other.extents().len()
    }

    pub(crate) fn interval(&self) -> Interval {
        match self {
            Self::Extent => Interval {
                min: 0,
                max: Interval::INT.max,
            },
            Self::Scalar(_) | Self::Handle | Self::Array(..) | Self::Buffer(..) => Interval::ANY,
        }
    }
}
