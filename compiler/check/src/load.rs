//! Finds and parses the root file and every module that it needs.

use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use saccade_syntax::ast::{File, Ident};
use saccade_syntax::{
    Diagnostic, Interface, Modules, Preprocessor, Sources, declares_module, error, parse_file,
    parse_text,
};

use crate::hints::nearest;
use crate::library;
use crate::visit::modules_named;

define_id!(ModuleId);

/// Gives the file of a user's module and the way to preprocess it. With `None`, the library is tried.
pub type FindModule<'a> = &'a mut dyn FnMut(&str) -> Option<(PathBuf, Preprocessor)>;

pub struct Request<'a> {
    pub path: &'a Path,
    pub preprocessor: &'a Preprocessor,
    pub find_module: FindModule<'a>,
}

/// The root file and every module that it needs.
pub struct Files {
    pub modules: Vec<Module>,
    pub root: ModuleId,
    pub warnings: Vec<Diagnostic>,
}

pub fn load(request: Request, sources: &mut Sources) -> Result<Files, Vec<Diagnostic>> {
    let mut loader = Loader::new(request.find_module);
    let root = loader.root(request.path, request.preprocessor, sources)?;
    let (modules, warnings) = loader.finish(sources)?;
    Ok(Files {
        modules,
        root,
        warnings,
    })
}

pub struct Module {
    /// Empty for a program.
    pub name: String,
    pub file: File,
    pub in_library: bool,
    /// What each module name means in this file. A user's module may share its name with one of the library's.
    pub links: FxHashMap<String, ModuleId>,
}

/// A file that is being parsed.
struct Open {
    name: String,
    in_library: bool,
}

pub struct Loader<'a> {
    find_module: FindModule<'a>,
    modules: Vec<Module>,
    /// By name, and by whether the library is asking.
    known: FxHashMap<(String, bool), ModuleId>,
    open: Vec<Open>,
    warnings: Vec<Diagnostic>,
}

type Loaded<T> = Result<T, Vec<Diagnostic>>;

impl<'a> Loader<'a> {
    pub fn new(find_module: FindModule<'a>) -> Self {
        Loader {
            find_module,
            modules: Vec::new(),
            known: FxHashMap::default(),
            open: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn root(
        &mut self,
        path: &Path,
        preprocessor: &Preprocessor,
        sources: &mut Sources,
    ) -> Loaded<ModuleId> {
        let stem = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let file = self.parse(&stem, false, |loader| {
            parse_file(path, preprocessor, sources, loader)
        })?;
        let root = self.add(file, false);
        let name = &self.modules[root.index()].name;
        self.known.insert((name.clone(), false), root);
        Ok(root)
    }

    /// The library's module of that name, if there is one.
    pub fn library_module(
        &mut self,
        name: &str,
        sources: &mut Sources,
    ) -> Loaded<Option<ModuleId>> {
        if let Some(&id) = self.known.get(&(name.to_owned(), true)) {
            return Ok(Some(id));
        }
        let Some((_, text)) = library().iter().find(|(module, _)| *module == name) else {
            return Ok(None);
        };
        let file = self.parse(name, true, |loader| {
            parse_text(&format!("{name}.sac"), text, sources, loader)
        })?;
        let id = self.add(file, true);
        self.known.insert((name.to_owned(), true), id);
        Ok(Some(id))
    }

    /// Loads the modules that the parser had no need of, and gives all modules and the warnings.
    pub fn finish(mut self, sources: &mut Sources) -> Loaded<(Vec<Module>, Vec<Diagnostic>)> {
        let mut next = 0;
        while let Some(module) = self.modules.get(next) {
            let in_library = module.in_library;
            let named: Vec<Ident> = modules_named(&module.file).into_iter().cloned().collect();
            for name in named {
                if !self.modules[next].links.contains_key(&name.text) {
                    let id = self.module(&name, in_library, sources)?;
                    self.warn_if_deprecated(id, &name);
                    self.modules[next].links.insert(name.text, id);
                }
            }
            next += 1;
        }
        Ok((self.modules, self.warnings))
    }

    fn warn_if_deprecated(&mut self, id: ModuleId, name: &Ident) {
        let header = self.modules[id.index()].file.header.as_ref();
        if let Some(reason) = header.and_then(|header| header.deprecated.as_ref()) {
            let warning =
                Diagnostic::warning().with_message(format!("module `{}` is deprecated", name.text));
            self.warnings
                .push(warning.with_label(name.span.primary(String::from_utf8_lossy(reason))));
        }
    }

    fn module(
        &mut self,
        name: &Ident,
        for_library: bool,
        sources: &mut Sources,
    ) -> Loaded<ModuleId> {
        let key = (name.text.clone(), for_library);
        if let Some(&id) = self.known.get(&key) {
            return Ok(id);
        }
        if let Some(first) = self
            .open
            .iter()
            .position(|open| open.name == name.text && open.in_library == for_library)
        {
            let circle: Vec<&str> = self.open[first..]
                .iter()
                .map(|open| &*open.name)
                .chain([&*name.text])
                .collect();
            return Err(vec![error(
                "modules depend on each other in a circle",
                name.span,
                circle.join(" needs "),
            )]);
        }
        let found = if for_library {
            None
        } else {
            (self.find_module)(&name.text)
        };
        let id = match found.filter(|_| !self.is_program(&name.text, sources)) {
            Some((path, preprocessor)) => self.user_module(name, path, &preprocessor, sources)?,
            None => self
                .library_module(&name.text, sources)?
                .ok_or_else(|| vec![unknown_module(name)])?,
        };
        self.known.insert(key, id);
        Ok(id)
    }

    /// A program may be named after a module of the library that it uses.
    fn is_program(&self, name: &str, sources: &Sources) -> bool {
        let mut programs = self
            .modules
            .iter()
            .filter(|module| module.file.header.is_none());
        programs.any(|module| {
            Path::new(sources.file_name(module.file.span.file)).file_stem() == Some(name.as_ref())
        })
    }

    fn user_module(
        &mut self,
        name: &Ident,
        path: PathBuf,
        preprocessor: &Preprocessor,
        sources: &mut Sources,
    ) -> Loaded<ModuleId> {
        let file = self.parse(&name.text, false, |loader| {
            parse_file(&path, preprocessor, sources, loader)
        })?;
        if file
            .header
            .as_ref()
            .is_none_or(|header| header.name.text != name.text)
        {
            let place = file.header.as_ref().map_or(file.span, |header| header.span);
            let message = format!("`{}` is not the module `{}`", path.display(), name.text);
            let expected = place.secondary(format!("expected `module {};`", name.text));
            return Err(vec![
                error(message, name.span, "needed here").with_label(expected),
            ]);
        }
        Ok(self.add(file, false))
    }

    fn parse(
        &mut self,
        name: &str,
        in_library: bool,
        parse: impl FnOnce(&mut Self) -> Loaded<File>,
    ) -> Loaded<File> {
        self.open.push(Open {
            name: name.to_owned(),
            in_library,
        });
        let file = parse(self);
        self.open.pop();
        file
    }

    fn add(&mut self, mut file: File, in_library: bool) -> ModuleId {
        self.warnings.append(&mut file.warnings);
        let name = file
            .header
            .as_ref()
            .map(|header| header.name.text.clone())
            .unwrap_or_default();
        self.modules.push(Module {
            name,
            file,
            in_library,
            links: FxHashMap::default(),
        });
        ModuleId::new(self.modules.len() - 1)
    }
}

impl Modules for Loader<'_> {
    fn interface(&mut self, module: &Ident, sources: &mut Sources) -> Loaded<Interface> {
        let asking = self
            .open
            .last()
            .expect("only a file that is being parsed asks");
        let in_library = asking.in_library;
        let id = match asking.name == module.text {
            true if in_library => None,
            true => self.library_module(&module.text, sources)?,
            false => Some(self.module(module, in_library, sources)?),
        };
        Ok(id
            .map(|id| self.modules[id.index()].file.interface.clone())
            .unwrap_or_default())
    }

    fn exists(&mut self, name: &str) -> bool {
        let in_library = self.open.last().is_some_and(|asking| asking.in_library);
        let is_module = |(path, _)| fs::read(path).is_ok_and(|text| declares_module(&text, name));
        library().iter().any(|(module, _)| *module == name)
            || !in_library && (self.find_module)(name).is_some_and(is_module)
    }
}

fn unknown_module(name: &Ident) -> Diagnostic {
    let label = format!(
        "no `{}.sac` beside the program, on the search path or in the library",
        name.text
    );
    error(
        format!("cannot find the module `{}`", name.text),
        name.span,
        label,
    )
    .with_notes_iter(nearest(
        &name.text,
        library().iter().map(|(module, _)| *module),
    ))
}
