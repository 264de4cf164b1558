//! The kinds of step that the compiler takes by itself, and that a schedule may ask for or forbid.

use strum::{EnumString, IntoStaticStr, VariantArray};

/// Its name in schedules is the variant's, in lower case with hyphens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Fold,
    Fuse,
    Convert,
    Promote,
    Forward,
    Scalarise,
    Merge,
    Invert,
    Rebuild,
    Hoist,
    Distribute,
    Collapse,
    TileTime,
    TileRows,
    Vectorise,
    Parallelise,
    Pack,
    UnrollAll,
    Interleave,
    Interchange,
    Tile,
    Unroll,
    UnrollAndJam,
}

impl Kind {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether it lays out the loops of one with-loop. A step of any other kind has neither parameters nor axes.
    pub fn is_layout(self) -> bool {
        matches!(
            self,
            Self::Vectorise
                | Self::Parallelise
                | Self::Pack
                | Self::UnrollAll
                | Self::Interleave
                | Self::Interchange
                | Self::Tile
                | Self::Unroll
                | Self::UnrollAndJam
        )
    }
}
