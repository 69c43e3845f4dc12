//! Support for importing models from scikit-learn, and exporting them to other libraries.

use bosky::model::{SklearnTree, Task, Tree};
use bosky::{Model, memory};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::Vector;
use crate::errors::OrRaise;
use crate::labels::extract_classes;
use crate::model::PyModel;
use crate::names::{CRITERIA, get_criterion_name, parse_choice};
use crate::schema::PySchema;

/// A dict of contiguous arrays, keyed by the attribute names of scikit-learn's `tree_`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct TreeArrays<'py> {
    children_left: PyReadonlyArray1<'py, i64>,
    children_right: PyReadonlyArray1<'py, i64>,
    feature: PyReadonlyArray1<'py, i64>,
    threshold: PyReadonlyArray1<'py, f64>,
    missing_go_to_left: PyReadonlyArray1<'py, bool>,
    n_node_samples: PyReadonlyArray1<'py, i64>,
    weighted_n_node_samples: PyReadonlyArray1<'py, f64>,
    impurity: PyReadonlyArray1<'py, f64>,
    value: PyReadonlyArray1<'py, f64>,
    criterion: String,
    clipped: bool,
}

impl TreeArrays<'_> {
    fn as_sklearn_tree(&self) -> PyResult<SklearnTree<'_>> {
        Ok(SklearnTree {
            left_children: self.children_left.as_slice()?,
            right_children: self.children_right.as_slice()?,
            columns: self.feature.as_slice()?,
            thresholds: self.threshold.as_slice()?,
            missing_left: self.missing_go_to_left.as_slice()?,
            row_counts: self.n_node_samples.as_slice()?,
            weights: self.weighted_n_node_samples.as_slice()?,
            impurities: self.impurity.as_slice()?,
            values: self.value.as_slice()?,
            criterion: parse_choice(CRITERIA, "criterion", &self.criterion)?,
            is_clipped: self.clipped,
        })
    }
}

/// Builds a model from scikit-learn's trees. The keyword argument that is passed selects the task.
/// Without any, the model is an embedding.
#[pyfunction]
#[pyo3(signature = (schema, trees, *, classes = None, output_count = None, isolation_params = None))]
fn import_trees(
    schema: &Bound<'_, PySchema>,
    trees: &Bound<'_, PyAny>,
    classes: Option<Vec<Bound<'_, PyAny>>>,
    output_count: Option<usize>,
    isolation_params: Option<(usize, f64)>,
) -> PyResult<PyModel> {
    let task = match (classes, output_count, isolation_params) {
        (Some(classes), ..) => Task::Classification {
            classes: extract_classes(&classes)?,
        },
        (_, Some(output_count), _) => Task::Regression { output_count },
        (.., Some((sample_size, offset))) => Task::Isolation {
            sample_size,
            offset,
        },
        _ => Task::Embedding,
    };
    let (py, schema) = (schema.py(), schema.get().inner());
    let import_tree = |tree: PyResult<Bound<'_, PyAny>>| {
        let arrays: TreeArrays = tree?.extract()?;
        arrays.as_sklearn_tree()?.to_tree(schema, &task).or_raise()
    };
    let trees: PyResult<Vec<Tree>> = trees.try_iter()?.map(import_tree).collect();
    let model = Model::new(schema.clone(), task, trees?, Vec::new()).or_raise()?;
    PyModel::new(py, model)
}

/// Returns (column, positions) for each level order of `tree`. `positions[level]` is the number
/// that the tree compares for that level, or NaN if the tree treats it as missing.
#[pyfunction]
fn get_level_positions<'py>(
    py: Python<'py>,
    model: &PyModel,
    tree: usize,
) -> PyResult<Vec<(usize, Vector<'py>)>> {
    let level_orders = &model.get_tree(tree)?.extras().level_orders;
    let orders = model.inner().level_order_columns().zip(level_orders);
    let positions = orders.map(|((column, level_count), (_, order))| {
        let positions = (0..level_count).map(|level| order.encode_value(level as f64));
        Ok((
            column,
            memory::collect(positions).or_raise()?.into_pyarray(py),
        ))
    });
    positions.collect()
}

/// Returns each tree's criterion and depth.
#[pyfunction]
fn get_tree_summaries(model: &PyModel) -> Vec<(&'static str, usize)> {
    let trees = model.inner().trees().iter();
    trees
        .map(|tree| (get_criterion_name(tree.criterion()), tree.depth()))
        .collect()
}

/// Returns the average path length in an isolation tree of `row_count` rows.
#[pyfunction]
fn compute_average_path_length(row_count: usize) -> f64 {
    bosky::model::compute_average_path_length(row_count)
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(import_trees, module)?)?;
    module.add_function(wrap_pyfunction!(get_level_positions, module)?)?;
    module.add_function(wrap_pyfunction!(get_tree_summaries, module)?)?;
    module.add_function(wrap_pyfunction!(compute_average_path_length, module)?)
}
