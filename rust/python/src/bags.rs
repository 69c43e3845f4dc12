//! Draws bags: the sampled rows of each tree.

use bosky::memory;
use bosky::oob::BagGenerator;
use bosky::sampling::{
    Bag, ClassFactors, ClassIndices, RowInputs, Sampling, UnitSampler, Units, create_bag_rng,
};
use bosky::threads::JobContext;
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{Vector, as_optional_slice};
use crate::errors::OrRaise;
use crate::model::PyModel;
use crate::runner::run_job;

/// Returns each tree's rows in ascending order, each repeated as often as it was drawn.
#[pyfunction]
#[pyo3(signature = (model, n_jobs, weights, groups, classes = None))]
fn draw_bags<'py>(
    py: Python<'py>,
    model: &PyModel,
    n_jobs: Option<isize>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    groups: Option<PyReadonlyArray1<'py, u32>>,
    classes: Option<PyReadonlyArray2<'py, u32>>,
) -> PyResult<Vec<Vector<'py, i32>>> {
    let model = model.inner();
    let output_count = classes.as_ref().map_or(0, |array| array.shape()[1]);
    let inputs = RowInputs {
        weights: as_optional_slice(&weights)?,
        groups: as_optional_slice(&groups)?,
        classes: as_optional_slice(&classes)?.map(|indices| ClassIndices {
            indices,
            output_count,
        }),
    };
    let samples = run_job(py, n_jobs, None, |runner| {
        let generator = BagGenerator::without_weights(model, inputs)?;
        runner.run(|job| {
            let create_bag = || Ok(Bag::default());
            job.map_with(model.trees().len(), create_bag, |bag, tree| {
                generator.draw_bag(tree, bag, job)?;
                repeat_rows(bag, job)
            })
        })
    })?;
    Ok(samples
        .into_iter()
        .map(|rows| rows.into_pyarray(py))
        .collect())
}

/// Repeats each row of `bag` as often as it was drawn.
fn repeat_rows(bag: &Bag, job: &JobContext) -> bosky::Result<Vec<i32>> {
    let draw_count: usize = bag.counts.iter().map(|&count| count as usize).sum();
    let required_bytes = draw_count.saturating_mul(size_of::<i32>());
    memory::check_available(format_args!("a list of {draw_count} draws"), required_bytes)?;
    let mut rows = memory::with_capacity(draw_count)?;
    for (&row, &count) in bag.rows.iter().zip(&bag.counts) {
        job.check_interrupt()?;
        rows.extend(std::iter::repeat_n(row as i32, count as usize));
    }
    Ok(rows)
}

/// Draws one bag of [`Units`], and returns its distinct units, their draw counts and their weights.
/// If `draws` is None, the bag contains every unit.
#[pyfunction]
#[pyo3(signature = (unit_count, draws, replace, seed, *, weights, copies, class_factors, baseline_draws))]
#[expect(
    clippy::too_many_arguments,
    reason = "they are Python keyword arguments"
)]
fn draw_bag<'py>(
    py: Python<'py>,
    unit_count: usize,
    draws: Option<usize>,
    replace: bool,
    seed: u64,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    copies: Option<PyReadonlyArray1<'py, f64>>,
    class_factors: Option<(
        PyReadonlyArray1<'py, f64>,
        Option<PyReadonlyArray1<'py, f64>>,
    )>,
    baseline_draws: Option<f64>,
) -> PyResult<(Vector<'py, u32>, Vector<'py, u32>, Vector<'py>)> {
    let class_factors = match &class_factors {
        Some((weight, probability)) => Some(ClassFactors {
            weight: memory::copy_slice(weight.as_slice()?).or_raise()?,
            probability: as_optional_slice(probability)?
                .map(memory::copy_slice)
                .transpose()
                .or_raise()?,
        }),
        None => None,
    };
    let units = Units {
        count: unit_count,
        weights: as_optional_slice(&weights)?,
        copies: as_optional_slice(&copies)?,
        class_factors: class_factors.as_ref(),
        baseline_draws,
    };
    let sampling = draws.map_or(Sampling::All, |draws| Sampling::new(draws, replace));
    let mut bag = Bag::default();
    let weights = run_job(py, Some(1), None, |runner| {
        let sampler = UnitSampler::new(sampling, units)?;
        runner.run(|job| sampler.draw_bag(&mut create_bag_rng(seed), &mut bag, job))?;
        memory::collect(bag.iter_weights())
    })?;
    Ok((
        bag.rows.into_pyarray(py),
        bag.counts.into_pyarray(py),
        weights.into_pyarray(py),
    ))
}

/// Returns whether any tree records class weights, so that its bag depends on the classes.
#[pyfunction]
fn has_class_weights(model: &PyModel) -> bool {
    let runs = model.inner().runs();
    runs.iter().any(|run| run.weighting.has_class_weights())
}

/// Returns whether all trees drew bags from the same training set, as out-of-bag proximities need.
#[pyfunction]
fn has_bags(model: &PyModel) -> bool {
    let runs = model.inner().runs();
    let has_one_dataset = runs
        .iter()
        .all(|run| run.fingerprint == runs[0].fingerprint);
    has_one_dataset && bosky::proximity::has_bags(model.inner())
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(draw_bags, module)?)?;
    module.add_function(wrap_pyfunction!(draw_bag, module)?)?;
    module.add_function(wrap_pyfunction!(has_class_weights, module)?)?;
    module.add_function(wrap_pyfunction!(has_bags, module)?)
}
