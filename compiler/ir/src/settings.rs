//! What the stages after elaboration are told, and what they report.

use crate::Machine;
use crate::Site;

#[derive(Clone, Debug)]
pub struct Settings {
    pub optimise: bool,
    pub checked: bool,
    /// Neither reassociate real arithmetic nor fuse multiply-adds.
    pub strict_float: bool,
    /// Shrink blocks and tiles, so that small tests cross their borders.
    pub tiny_blocks: bool,
    pub machine: Machine,
    pub marks: Marks,
}

/// What the emitter adds to tie the C to the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Marks {
    #[default]
    None,
    /// Counters, for a profile.
    Profile,
    /// A comment on each line that names its site.
    Origins,
    /// Lines and names, for a debugger.
    Debug,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            optimise: true,
            checked: true,
            strict_float: false,
            tiny_blocks: false,
            machine: Machine::default(),
            marks: Marks::None,
        }
    }
}

impl Settings {
    /// Whether a product and a sum of reals may be rounded as one.
    pub fn fuses(&self) -> bool {
        self.optimise && !self.strict_float && self.machine.fused_multiply_add
    }
}

/// A decision of the optimiser, for `saccade explain`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Remark {
    pub site: Site,
    pub topic: Topic,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    /// The text says why.
    Stored,
    Folded,
    Fused,
    /// Whether an array is written over another.
    InPlace,
    /// The schedule of a nest.
    Loops,
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Remarks(Vec<Remark>);

impl Remarks {
    pub fn add(&mut self, site: Site, text: impl Into<String>) {
        self.add_about(Topic::Other, site, text);
    }

    pub fn add_about(&mut self, topic: Topic, site: Site, text: impl Into<String>) {
        if site != Site::CALLER {
            self.0.push(Remark {
                site,
                topic,
                text: text.into(),
            });
        }
    }

    pub fn append(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }

    /// By site, then in the order in which they were made, without repeats.
    pub fn sorted(&self) -> Vec<Remark> {
        use itertools::Itertools;
        self.0
            .iter()
            .unique()
            .cloned()
            .sorted_by_key(|remark| remark.site)
            .collect()
    }
}
