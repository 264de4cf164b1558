//! The intermediate representation: typed SSA with structured regions.
//!
//! One set of types serves two stages. The *with-loop IR* has arrays as values and no memory. Lowering replaces each
//! with-loop by loops over buffers, which gives the *loop IR*. [`verify`] knows which operations belong to which.
//!
//! Code is made only through the [`Builder`], which folds constants, shares equal values and decides conditions.
//! A pass copies a function through a fresh builder ([`Rewriter`]), and so gets that clean-up for nothing.

mod affine;
mod builder;
pub mod cost;
mod dead_code;
mod derivatives;
mod effects;
mod exports;
mod extents;
mod lanes;
mod literal;
mod loop_ops;
mod machine;
mod math;
mod ops;
mod parse;
mod print;
mod program;
mod rewrite;
mod settings;
mod speculation;
mod types;
mod verify;
mod walk;

pub use affine::{Affine, Interval};
pub use builder::{Builder, OpenRegion};
pub use cranelift_entity::EntityRef;
pub use dead_code::remove_dead_code;
pub use derivatives::{Derivative, DerivativeRule, Mode};
pub use effects::{Effect, callees_first, infer_effects, recursive_functions};
pub use exports::{Crossing, Export, Port, PortElement, PortShape};
pub use extents::LONGEST_SHUFFLED_STRIDE;
pub use lanes::{Class, Lanes, UNIFORM};
pub use literal::Literal;
pub use loop_ops::*;
pub use machine::Machine;
pub use math::Math;
pub use ops::*;
pub use parse::{ParseError, parse};
pub use program::*;
pub use rewrite::{Copier, Rewriter};
pub use settings::{Marks, Remark, Remarks, Settings, Topic};
pub use speculation::speculate;
pub use types::{Scalar, Type};
pub use verify::{Stage, verify};
