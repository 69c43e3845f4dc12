//! The Python names of the core's enum variants.

use bosky::data::{Clock, TimeUnit};
use bosky::metrics::Metric;
use bosky::model::Criterion;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// scikit-learn's names. The first name of a criterion is the canonical one.
pub const CRITERIA: &[(&str, Criterion)] = &[
    ("gini", Criterion::Gini),
    ("entropy", Criterion::Entropy),
    ("log_loss", Criterion::Entropy),
    ("squared_error", Criterion::SquaredError),
    ("friedman_mse", Criterion::SquaredError),
    ("absolute_error", Criterion::AbsoluteError),
    ("poisson", Criterion::Poisson),
];

/// The names of scikit-learn's scorers.
const METRICS: &[(&str, Metric)] = &[
    ("accuracy", Metric::ErrorRate),
    ("balanced_accuracy", Metric::BalancedErrorRate),
    ("neg_brier_score", Metric::Brier),
    ("neg_log_loss", Metric::LogLoss),
    ("r2", Metric::UnexplainedVariance),
    ("neg_mean_squared_error", Metric::SquaredError),
    ("neg_mean_absolute_error", Metric::AbsoluteError),
];

const CLOCKS: &[(&str, Clock)] = &[
    ("utc", Clock::Utc),
    ("wall", Clock::Wall),
    ("elapsed", Clock::Elapsed),
];

/// Returns the choice that has this `name`, or raises a `ValueError` that names `parameter`.
pub fn parse_choice<T: Clone>(choices: &[(&str, T)], parameter: &str, name: &str) -> PyResult<T> {
    find_choice(choices, name).ok_or_else(|| {
        let names = list_names(choices);
        PyValueError::new_err(format!(
            "{parameter} must be one of {names:?}, got {name:?}"
        ))
    })
}

pub fn find_choice<T: Clone>(choices: &[(&str, T)], name: &str) -> Option<T> {
    let choice = choices.iter().find(|choice| choice.0 == name)?;
    Some(choice.1.clone())
}

pub fn list_names<'a, T>(choices: &[(&'a str, T)]) -> Vec<&'a str> {
    choices.iter().map(|choice| choice.0).collect()
}

pub fn get_criterion_name(criterion: Criterion) -> &'static str {
    let choice = CRITERIA.iter().find(|choice| choice.1 == criterion);
    choice.map_or("unknown", |choice| choice.0)
}

pub fn parse_metric(scoring: &str) -> PyResult<Metric> {
    parse_choice(METRICS, "scoring", scoring)
}

pub fn parse_clock(name: &str) -> PyResult<Clock> {
    parse_choice(CLOCKS, "clock", name)
}

pub fn parse_time_unit(name: &str) -> PyResult<TimeUnit> {
    parse_choice(&TimeUnit::ALL.map(|unit| (unit.name(), unit)), "unit", name)
}
