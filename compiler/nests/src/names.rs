//! The names of the loops that a step creates.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use saccade_ir::{EntityRef, Label, Place, Site};

/// The program's sites, during one step.
pub struct Names {
    pub(crate) sites: Vec<Place>,
    /// The names from before the step. All copies of a loop get the same new ones.
    taken: FxHashSet<String>,
}

impl Names {
    pub(crate) fn new(sites: &[Place]) -> Self {
        let taken = sites
            .iter()
            .flat_map(|place| &place.label)
            .map(|label| label.name.clone())
            .collect();
        Self {
            sites: sites.to_vec(),
            taken,
        }
    }

    /// The site of a new loop that comes from the one at `site`. From `f/i` and `tile`, its name is `f/i.tile`.
    pub fn derive(&mut self, site: Site, suffix: &str) -> Site {
        let mut place = self.sites[site.index()].clone();
        let label = place.label.as_deref().expect("a step's loops have names");
        let plain = format!("{}.{suffix}", label.name);
        let mut names = [plain.clone()]
            .into_iter()
            .chain((2..).map(|ordinal| format!("{plain}~{ordinal}")));
        let name = names
            .find(|name| !self.taken.contains(name))
            .expect("there is no last ordinal");
        place.label = Some(Arc::new(Label {
            name,
            is_loop: true,
            ..label.clone()
        }));
        self.add(place)
    }

    pub(crate) fn add(&mut self, place: Place) -> Site {
        self.sites.push(place);
        Site(self.sites.len() as u32 - 1)
    }
}
