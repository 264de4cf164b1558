//! `build --lib` and `build --python`: what the results are called, and where they go.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use saccade_emit::Unit;
use saccade_emit::hosts::{HEADER_TITLE, STUB_TITLE, c_header, c_unit, python_stub, python_units};
use saccade_ir::{Export, Program};

use crate::cache::Inputs;
use crate::error::{Error, Result};
use crate::options::{Library, LibraryKind, Options};
use crate::output;

/// The header's name in the cache, beside its library.
const CACHED_HEADER: &str = ".header";

impl Library {
    /// It is named after its source, and is static if it goes to a `.a` file.
    pub fn for_c(options: &Options, output: Option<&Path>) -> Result<Library> {
        let is_static = output
            .and_then(Path::extension)
            .is_some_and(|extension| extension == "a");
        let kind = if is_static {
            LibraryKind::Static
        } else {
            LibraryKind::Shared
        };
        let name = identifier(options.program_name().as_os_str(), "rename the source")?;
        if name == "sac" || name.starts_with("sac_") {
            return Err(Error::User(format!(
                "the runtime has the C names that start with `{name}_`: rename the source"
            )));
        }
        Ok(Library { kind, name })
    }

    /// Python finds a module by the name of its file, up to the first dot.
    pub fn for_python(options: &Options, output: Option<&Path>) -> Result<Library> {
        let file = output
            .unwrap_or(&options.source)
            .file_prefix()
            .unwrap_or_default();
        Ok(Library {
            kind: LibraryKind::Python,
            name: identifier(file, "choose another with `-o NAME.abi3.so`")?,
        })
    }

    pub fn usual_file_name(&self) -> PathBuf {
        match self.kind {
            LibraryKind::Shared => format!("lib{}.so", self.name).into(),
            LibraryKind::Static => format!("lib{}.a", self.name).into(),
            LibraryKind::Python => format!("{}.abi3.so", self.name).into(),
        }
    }

    /// The C that the host sees.
    pub fn face(&self, program: &Program) -> Vec<Unit> {
        match self.kind {
            LibraryKind::Shared | LibraryKind::Static => vec![c_unit(program, &self.name)],
            LibraryKind::Python => python_units(program, &self.name),
        }
    }

    /// A Python module's header is its stub.
    pub fn keep_header(&self, program: &Program, cached: &Path) -> Result<()> {
        let write = if self.kind == LibraryKind::Python {
            python_stub
        } else {
            c_header
        };
        let header = cached.with_file_name(CACHED_HEADER);
        fs::write(&header, write(program, &self.name)).map_err(Error::cannot("write", &header))
    }

    /// Copies the library from the cache, and its header to the same folder.
    pub fn deliver(&self, cached: &Path, output: &Path, inputs: &Inputs) -> Result<()> {
        let read = |path: &Path| fs::read(path).map_err(Error::cannot("read", path));
        let is_python = self.kind == LibraryKind::Python;
        let (extension, title) = if is_python {
            ("pyi", STUB_TITLE)
        } else {
            ("h", HEADER_TITLE)
        };
        let header = output.with_file_name(format!("{}.{extension}", self.name));
        let is_ours = |old: Vec<u8>| old.starts_with(title.as_bytes());
        let is_taken = header == output || header.exists() && !fs::read(&header).is_ok_and(is_ours);
        if is_taken && !is_python {
            let advice = "choose another folder with -o";
            return Err(Error::User(format!(
                "the header would overwrite `{}`: {advice}",
                header.display()
            )));
        }
        let mode = if self.kind == LibraryKind::Static {
            output::TEXT
        } else {
            output::EXECUTABLE
        };
        output::write(output, &read(cached)?, mode, inputs)?;
        if is_taken {
            // The user's own stub does as well as ours.
            return Ok(());
        }
        output::write(
            &header,
            &read(&cached.with_file_name(CACHED_HEADER))?,
            output::TEXT,
            inputs,
        )
    }
}

pub fn keep_chosen_exports(program: &mut Program, chosen: &[String]) -> Result<()> {
    let is_named =
        |export: &Export, name: &String| export.name == *name || export.declaration == *name;
    if let Some(name) = chosen
        .iter()
        .find(|name| !program.exports.iter().any(|export| is_named(export, name)))
    {
        return Err(Error::User(format!(
            "--function: this file offers hosts no `{name}`"
        )));
    }
    program
        .exports
        .retain(|export| chosen.is_empty() || chosen.iter().any(|name| is_named(export, name)));
    Ok(())
}

fn identifier(name: &OsStr, advice: &str) -> Result<String> {
    let name = name.to_string_lossy().replace('-', "_");
    let is_word = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if !is_word || !name.starts_with(|first: char| !first.is_ascii_digit()) {
        return Err(Error::User(format!(
            "a library's name must be an identifier, and `{name}` is none: {advice}"
        )));
    }
    Ok(name)
}
