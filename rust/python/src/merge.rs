//! Selects trees from a model, and combines the trees of several models.

use bosky::Model;
use bosky::model::Task;
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::labels::extract_classes;
use crate::model::PyModel;
use crate::schema::PySchema;

/// Returns a model of the trees at `indices`.
#[pyfunction]
fn select_trees(py: Python<'_>, model: &PyModel, indices: Vec<usize>) -> PyResult<PyModel> {
    Ok(model.with_same_schema(py, model.inner().select_trees(&indices).or_raise()?))
}

/// Returns one model of the trees of all `models`, with the union of their levels and classes.
#[pyfunction]
fn join_models(py: Python<'_>, models: Vec<Bound<'_, PyModel>>) -> PyResult<PyModel> {
    let models: Vec<_> = models.iter().map(|model| model.get().inner()).collect();
    PyModel::new(py, py.detach(|| Model::join(&models)).or_raise()?)
}

/// Like `join_models`, but raises if the models have duplicate trees or different settings.
#[pyfunction]
fn merge_models(py: Python<'_>, models: Vec<Bound<'_, PyModel>>) -> PyResult<PyModel> {
    let models: Vec<_> = models.iter().map(|model| model.get().inner()).collect();
    PyModel::new(py, py.detach(|| Model::merge(&models)).or_raise()?)
}

/// Returns the model's schema with the levels of `inferred` added, for a warm start.
#[pyfunction]
fn extend_schema(py: Python<'_>, model: &PyModel, inferred: &PySchema) -> PyResult<PySchema> {
    let schema = model.inner().extend_schema(inferred.inner()).or_raise()?;
    PySchema::new(py, schema)
}

/// Converts the trees to a `schema` from `extend_schema` and, for a classifier, to `classes`.
#[pyfunction]
fn conform_model(
    py: Python<'_>,
    model: &PyModel,
    schema: &PySchema,
    classes: Option<Vec<Bound<'_, PyAny>>>,
) -> PyResult<PyModel> {
    let task = match classes {
        Some(classes) => Task::Classification {
            classes: extract_classes(&classes)?,
        },
        None => model.inner().task().clone(),
    };
    let conformed = py.detach(|| model.inner().conform_to(schema.inner(), &task));
    PyModel::new(py, conformed.or_raise()?)
}

/// Raises `ValueError` if `count` exceeds the maximum number of classes in a model.
#[pyfunction]
fn check_class_count(count: usize) -> PyResult<()> {
    Task::check_width(count).or_raise()
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(select_trees, module)?)?;
    module.add_function(wrap_pyfunction!(join_models, module)?)?;
    module.add_function(wrap_pyfunction!(merge_models, module)?)?;
    module.add_function(wrap_pyfunction!(extend_schema, module)?)?;
    module.add_function(wrap_pyfunction!(conform_model, module)?)?;
    module.add_function(wrap_pyfunction!(check_class_count, module)?)
}
