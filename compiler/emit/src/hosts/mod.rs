//! What lets a host call a library's exports.
//!
//! Each export gets an *adapter* with the one signature of `saccade_host.h`. Over the adapters lies the face that the
//! host sees: typed C functions with their header, or a CPython module.

mod adapters;
mod c;
mod python;
mod stub;

pub(crate) use adapters::adapters;
pub use c::{HEADER_TITLE, c_header, c_symbols, c_unit};
pub use python::python_units;
pub use stub::{STUB_TITLE, python_stub};

fn adapter_name(export: usize) -> String {
    format!("sac_export{export}")
}

fn declare_adapter(export: usize) -> String {
    format!("SAC_HIDDEN sac_adapter {};\n", adapter_name(export))
}

fn distinct(mut name: String, taken: &mut rustc_hash::FxHashSet<String>) -> String {
    while !taken.insert(name.clone()) {
        name.push('_');
    }
    name
}
