//! The Python extension module `bosky._core`. It borrows numpy arrays, releases the GIL around each
//! call into the core crate, and converts errors to exceptions.

#![deny(unsafe_code)]

mod arrays;
mod bags;
mod columns;
mod convert;
mod errors;
mod explain;
mod files;
mod impute;
mod inspect;
mod labels;
mod merge;
mod model;
mod names;
mod params;
mod proximity;
mod runner;
mod schema;
mod table;
mod train;
mod trees;
mod tuning;
mod uncertainty;
mod values;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<files::PyAtomicFile>()?;
    module.add_class::<model::PyModel>()?;
    module.add_class::<schema::PySchema>()?;
    module.add_class::<table::PyTable>()?;
    module.add_function(wrap_pyfunction!(runner::resolve_thread_count, module)?)?;
    bags::register_items(module)?;
    convert::register_items(module)?;
    explain::register_items(module)?;
    impute::register_items(module)?;
    inspect::register_items(module)?;
    merge::register_items(module)?;
    proximity::register_items(module)?;
    train::register_items(module)?;
    trees::register_items(module)?;
    tuning::register_items(module)?;
    uncertainty::register_items(module)
}
