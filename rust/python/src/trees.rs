//! Tree-level access to a model: nodes, seeds, leaves and decision paths.

use bosky::model::{Node, Task};
use bosky::{Model, memory};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Matrix, Vector, to_matrix};
use crate::errors::OrRaise;
use crate::model::PyModel;
use crate::runner::run_job;
use crate::table::PyTable;

/// scikit-learn's sentinel for the children of a leaf.
const TREE_LEAF: isize = -1;
/// scikit-learn's sentinel for the feature and threshold of a leaf.
const TREE_UNDEFINED: isize = -2;

/// Converts each row's sum of leaf values to a prediction. Row `i` sums `tree_counts[i]` trees.
#[pyfunction]
fn finalize_sums<'py>(
    model: &PyModel,
    sums: PyReadonlyArray2<'py, f64>,
    tree_counts: PyReadonlyArray1<'py, u32>,
) -> PyResult<Matrix<'py>> {
    let model = model.inner();
    let mut values = memory::copy_slice(sums.as_slice()?).or_raise()?;
    model
        .transform_sums(&mut values, tree_counts.as_slice()?)
        .or_raise()?;
    to_matrix(sums.py(), values, model.task().width())
}

/// Returns an isolation forest with `offset` as its outlier threshold.
#[pyfunction]
fn replace_offset(py: Python<'_>, model: &PyModel, offset: f64) -> PyResult<PyModel> {
    let mut task = model.inner().task().clone();
    if let Task::Isolation {
        offset: task_offset,
        ..
    } = &mut task
    {
        *task_offset = offset;
    }
    Ok(model.with_same_schema(py, model.inner().clone().with_task(task).or_raise()?))
}

/// Returns the (seed, start index, stop index) of each training run. Imported trees have none.
#[pyfunction]
fn get_runs(model: &PyModel) -> Vec<(u64, usize, usize)> {
    let runs = model.inner().runs().iter();
    runs.map(|run| (run.seed, run.tree_indices.start, run.tree_indices.end))
        .collect()
}

/// Returns each tree's seed, or an empty list if the model records no training runs.
#[pyfunction]
fn get_tree_seeds(model: &PyModel) -> Vec<u64> {
    let runs = model.inner().runs().iter();
    runs.flat_map(|run| run.iter_tree_seeds()).collect()
}

#[pyfunction]
fn get_node_counts(model: &PyModel) -> Vec<usize> {
    let trees = model.inner().trees().iter();
    trees.map(|tree| tree.node_count()).collect()
}

/// Returns the node arrays of tree `index` under scikit-learn's names, and each split's `gain`.
/// Thresholds are encoded: relative to the column's origin, or as positions in the level order.
#[pyfunction]
#[pyo3(signature = (model, index = 0))]
fn export_tree_arrays<'py>(
    py: Python<'py>,
    model: &PyModel,
    index: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let tree = model.get_tree(index)?;
    let stats = tree
        .compute_node_stats(model.inner().task().output_count())
        .or_raise()?;
    let node_count = tree.node_count();
    let mut left_children = memory::allocate_filled(node_count, TREE_LEAF).or_raise()?;
    let mut right_children = memory::allocate_filled(node_count, TREE_LEAF).or_raise()?;
    let mut features = memory::allocate_filled(node_count, TREE_UNDEFINED).or_raise()?;
    let mut thresholds = memory::allocate_filled(node_count, TREE_UNDEFINED as f64).or_raise()?;
    let mut missing_left = memory::allocate_zeroed::<u8>(node_count).or_raise()?;
    for (node_index, node) in tree.nodes().enumerate() {
        if let Node::Inner { split, right } = node {
            left_children[node_index] = node_index as isize + 1;
            right_children[node_index] = right as isize;
            features[node_index] = split.column as isize;
            thresholds[node_index] = split.threshold;
            missing_left[node_index] = split.missing_left.into();
        }
    }
    let row_counts =
        memory::collect(stats.row_counts.iter().map(|&count| count as isize)).or_raise()?;
    let arrays = PyDict::new(py);
    arrays.set_item("children_left", left_children.into_pyarray(py))?;
    arrays.set_item("children_right", right_children.into_pyarray(py))?;
    arrays.set_item("feature", features.into_pyarray(py))?;
    arrays.set_item("threshold", thresholds.into_pyarray(py))?;
    arrays.set_item("missing_go_to_left", missing_left.into_pyarray(py))?;
    arrays.set_item("impurity", stats.impurities.into_pyarray(py))?;
    arrays.set_item("n_node_samples", row_counts.into_pyarray(py))?;
    arrays.set_item("weighted_n_node_samples", stats.weights.into_pyarray(py))?;
    arrays.set_item("gain", stats.gains.into_pyarray(py))?;
    Ok(arrays)
}

/// Returns the prediction of each node of tree `index`, with the columns of `Model.predict`.
#[pyfunction]
#[pyo3(signature = (model, index = 0))]
fn compute_node_values<'py>(
    py: Python<'py>,
    model: &PyModel,
    index: usize,
) -> PyResult<Matrix<'py>> {
    let tree = model.get_tree(index)?;
    let stats = tree
        .compute_node_stats(model.inner().task().output_count())
        .or_raise()?;
    to_matrix(
        py,
        tree.compute_node_values(&stats.weights).or_raise()?,
        tree.width(),
    )
}

#[pyfunction]
fn compute_impurity_importances<'py>(
    py: Python<'py>,
    model: &PyModel,
    n_jobs: Option<isize>,
) -> PyResult<Vector<'py>> {
    let importances = run_job(py, n_jobs, None, |runner| {
        model.inner().compute_importances(runner)
    })?;
    Ok(importances.into_pyarray(py))
}

/// Returns the effective `ccp_alpha` values of the first tree, and the total leaf impurity at each.
#[pyfunction]
fn compute_pruning_path<'py>(
    py: Python<'py>,
    model: &PyModel,
) -> PyResult<(Vector<'py>, Vector<'py>)> {
    let (tree, output_count) = (model.get_tree(0)?, model.inner().task().output_count());
    let (alphas, impurities) = run_job(py, Some(1), None, |_| {
        bosky::train::compute_pruning_path(tree, output_count)
    })?;
    Ok((alphas.into_pyarray(py), impurities.into_pyarray(py)))
}

/// Returns the CSR row offsets and indices of the nodes that each row traverses.
#[pyfunction]
fn compute_decision_path<'py>(
    py: Python<'py>,
    model: &PyModel,
    table: &PyTable,
    n_jobs: Option<isize>,
) -> PyResult<(Vector<'py, u64>, Vector<'py, u64>)> {
    let table = model.validate_table(table)?;
    let (row_offsets, nodes) = run_job(py, n_jobs, None, |runner| {
        model.inner().decision_path(table, runner)
    })?;
    Ok((row_offsets.into_pyarray(py), nodes.into_pyarray(py)))
}

/// Returns the leaf index for each row and tree. Leaves are numbered consecutively across trees.
#[pyfunction]
fn compute_leaf_indices<'py>(
    model: &PyModel,
    table: &Bound<'py, PyTable>,
    n_jobs: Option<isize>,
) -> PyResult<Matrix<'py, u32>> {
    let tree_count = model.inner().trees().len();
    model.map_rows(table, n_jobs, tree_count, Model::compute_leaf_indices)
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(finalize_sums, module)?)?;
    module.add_function(wrap_pyfunction!(replace_offset, module)?)?;
    module.add_function(wrap_pyfunction!(get_runs, module)?)?;
    module.add_function(wrap_pyfunction!(get_tree_seeds, module)?)?;
    module.add_function(wrap_pyfunction!(get_node_counts, module)?)?;
    module.add_function(wrap_pyfunction!(export_tree_arrays, module)?)?;
    module.add_function(wrap_pyfunction!(compute_node_values, module)?)?;
    module.add_function(wrap_pyfunction!(compute_impurity_importances, module)?)?;
    module.add_function(wrap_pyfunction!(compute_pruning_path, module)?)?;
    module.add_function(wrap_pyfunction!(compute_decision_path, module)?)?;
    module.add_function(wrap_pyfunction!(compute_leaf_indices, module)?)
}
