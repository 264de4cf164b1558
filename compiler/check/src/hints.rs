//! Suggestions for names that cannot be found, and small pieces of wording.

use saccade_syntax::Sources;

use crate::declare::{Definitions, Symbol};
use crate::library;
use crate::load::{Loader, Module, ModuleId};

/// The modules that programs usually name, which offer the names of many others.
const USUAL_MODULES: [&str; 5] = ["Array", "StdIO", "Math", "String", "CommandLine"];

/// A note that suggests the candidate that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let lower = name.to_lowercase();
    let (distance, best) = candidates
        .into_iter()
        .filter(|&candidate| candidate != name)
        .map(|candidate| {
            (
                strsim::damerau_levenshtein(&lower, &candidate.to_lowercase()),
                candidate,
            )
        })
        .min()?;
    (distance <= name.len() / 3).then(|| format!("help: did you mean `{best}`?"))
}

/// "1 result", "2 results".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The whole library, parsed only once an error needs it.
pub struct WholeLibrary(Vec<Module>);

impl WholeLibrary {
    pub fn load() -> Self {
        let mut sources = Sources::new();
        let mut no_user_modules = |_: &str| None;
        let mut loader = Loader::new(&mut no_user_modules);
        for (name, _) in library() {
            loader
                .library_module(name, &mut sources)
                .expect("the library parses");
        }
        WholeLibrary(loader.finish(&mut sources).expect("the library parses").0)
    }

    /// A note for a variable that is not found, if the library has a value of that name.
    pub fn missing_value(&self, name: &str) -> Option<String> {
        let offers = |is_wanted: fn(&Definitions, Symbol) -> bool| {
            move |library: &Definitions, module| {
                library
                    .provided(module, name)
                    .into_iter()
                    .any(|symbol| is_wanted(library, symbol))
            }
        };
        let is_value =
            offers(|_, symbol| matches!(symbol, Symbol::Object(_) | Symbol::Constant(_)));
        let takes_nothing = offers(
            |library, symbol| matches!(symbol, Symbol::Function(id) if library.function(id).signature.parameters.is_empty()),
        );
        self.missing_use(name, is_value).or_else(|| {
            Some(format!(
                "{}, and call it as `{name}()`",
                self.missing_use(name, takes_nothing)?
            ))
        })
    }

    /// A note that names the `use` which would bring `name`, from a module that `wanted` accepts.
    pub fn missing_use(
        &self,
        name: &str,
        wanted: impl Fn(&Definitions, ModuleId) -> bool,
    ) -> Option<String> {
        let definitions = Definitions::collect(&self.0, &mut Vec::new());
        let best = usual_module(&definitions, name, wanted)?;
        let module = &self.0[best.index()].name;
        let elementary = self
            .0
            .iter()
            .position(|module| module.name == "Elementary")
            .map(ModuleId::new);
        if module == "Math" && elementary.is_some_and(|id| definitions.defines(id, name)) {
            return Some(format!(
                "help: for `{name}`, add `use Math: all;` for scalars, or `use Elementary: all;` for arrays too"
            ));
        }
        Some(format!(
            "help: `{module}` has `{name}`; add `use {module}: all;` or write `{module}::{name}`"
        ))
    }
}

/// Of the modules that offer `name` and that `wanted` accepts, the one that programs most likely use.
pub fn usual_module(
    definitions: &Definitions,
    name: &str,
    wanted: impl Fn(&Definitions, ModuleId) -> bool,
) -> Option<ModuleId> {
    let offering = (0..definitions.modules.len())
        .map(ModuleId::new)
        .filter(|&id| !definitions.provided(id, name).is_empty() && wanted(definitions, id));
    offering.min_by_key(|&id| {
        let module = &definitions.modules[id.index()].name;
        let usual = USUAL_MODULES.iter().position(|usual| usual == module);
        (
            usual.unwrap_or(USUAL_MODULES.len()),
            !definitions.defines(id, name),
            module,
        )
    })
}
