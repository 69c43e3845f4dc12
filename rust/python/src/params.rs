//! Converts an estimator's parameters. This module checks their types, and the core their ranges.

use bosky::Error;
use bosky::sampling::ClassWeight;
use bosky::train::{Amount, Params, Splitter, Unsupervised};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::errors::to_exception;
use crate::names::{CRITERIA, find_choice, list_names};

pyo3::import_exception!(sklearn.utils._param_validation, InvalidParameterError);

const SPLITTERS: &[(&str, Splitter)] = &[
    ("best", Splitter::Best),
    ("random", Splitter::Random),
    ("conditional", Splitter::Conditional),
];
const UNSUPERVISED_TASKS: &[(&str, Unsupervised)] = &[
    ("isolation", Unsupervised::Isolation),
    ("embedding", Unsupervised::Embedding),
];
const VOTING_MODES: &[(&str, bool)] = &[("soft", false), ("hard", true)];
const MAX_FEATURES_RULES: &[(&str, Amount)] = &[("sqrt", Amount::Sqrt), ("log2", Amount::Log2)];

/// Like [`to_exception`], but an invalid parameter becomes scikit-learn's `InvalidParameterError`.
pub fn to_estimator_exception(error: Error) -> PyErr {
    match error {
        Error::Parameter(message) => InvalidParameterError::new_err(message),
        error => to_exception(error),
    }
}

/// Converts a dict with scikit-learn's parameter names. Absent parameters keep the core's defaults.
pub fn extract_params(dict: &Bound<'_, PyDict>) -> PyResult<Params> {
    let mut params = Params::default();
    for (name, value) in dict {
        let name = name.cast::<PyString>()?.to_str()?;
        let entry = Parameter { name, value };
        match name {
            "n_estimators" => params.n_estimators = entry.read_count()?,
            "random_state" => params.seed = entry.extract_value("an int from 0 to 2**64 - 1")?,
            "criterion" => params.criterion = Some(entry.read_choice(CRITERIA)?),
            "splitter" => params.splitter = entry.read_choice(SPLITTERS)?,
            "unsupervised" => params.unsupervised = entry.read_choice(UNSUPERVISED_TASKS)?,
            "max_features" => params.max_features = Some(entry.read_max_features()?),
            "max_features_per_tree" => {
                params.max_features_per_tree = Some(entry.read_max_features()?)
            }
            "max_depth" => params.max_depth = entry.read_optional(Parameter::read_count)?,
            "max_leaf_nodes" => {
                params.max_leaf_nodes = entry.read_optional(Parameter::read_count)?
            }
            "min_samples_split" => params.min_samples_split = entry.read_count_or_fraction()?,
            "min_samples_leaf" => params.min_samples_leaf = entry.read_count_or_fraction()?,
            "min_weight_fraction_leaf" => params.min_weight_fraction_leaf = entry.read_number()?,
            "min_impurity_decrease" => params.min_impurity_decrease = entry.read_number()?,
            "ccp_alpha" => params.ccp_alpha = entry.read_number()?,
            "monotonic_cst" => {
                params.monotonic_cst = entry.read_optional(Parameter::read_constraints)?
            }
            "bootstrap" => params.bootstrap = entry.read_bool()?,
            "replace" => params.replace = entry.read_bool()?,
            "max_samples" => {
                params.max_samples = entry.read_optional(Parameter::read_count_or_fraction)?
            }
            "class_weight" => params.class_weight = entry.read_class_weight()?,
            "voting" => params.hard_voting = entry.read_choice(VOTING_MODES)?,
            "is_single_tree" => params.is_single_tree = entry.read_bool()?,
            _ => {
                return Err(InvalidParameterError::new_err(format!(
                    "unknown parameter {name:?}"
                )));
            }
        }
    }
    Ok(params)
}

struct Parameter<'a, 'py> {
    name: &'a str,
    value: Bound<'py, PyAny>,
}

impl<'py> Parameter<'_, 'py> {
    fn build_error(&self, expected: &str) -> PyErr {
        let Self { name, value } = self;
        InvalidParameterError::new_err(format!("{name} must be {expected}. Got {value:?} instead."))
    }

    fn extract_value<T: FromPyObjectOwned<'py>>(&self, expected: &str) -> PyResult<T> {
        self.value.extract().map_err(|_| self.build_error(expected))
    }

    fn read_optional<T>(&self, read_value: impl Fn(&Self) -> PyResult<T>) -> PyResult<Option<T>> {
        (!self.value.is_none())
            .then(|| read_value(self))
            .transpose()
    }

    fn read_bool(&self) -> PyResult<bool> {
        self.extract_value("True or False")
    }

    fn read_count(&self) -> PyResult<usize> {
        self.extract_value("a positive int")
    }

    fn read_number(&self) -> PyResult<f64> {
        self.extract_value("a number")
    }

    fn read_count_or_fraction(&self) -> PyResult<Amount> {
        let expected = "a positive int, or a float for a fraction";
        match self.value.hasattr("__index__")? {
            true => self.extract_value(expected).map(Amount::Count),
            false => self.extract_value(expected).map(Amount::Fraction),
        }
    }

    fn read_max_features(&self) -> PyResult<Amount> {
        if self.value.is_none() {
            return Ok(Amount::Fraction(1.0));
        }
        let expected = "'sqrt', 'log2', None, a positive int, or a float for a fraction";
        let result = match self.value.is_instance_of::<PyString>() {
            true => self.read_choice(MAX_FEATURES_RULES),
            false => self.read_count_or_fraction(),
        };
        result.map_err(|_| self.build_error(expected))
    }

    fn read_choice<T: Clone>(&self, choices: &[(&str, T)]) -> PyResult<T> {
        let name = self.value.extract::<String>().ok();
        (name.and_then(|name| find_choice(choices, &name)))
            .ok_or_else(|| self.build_error(&format!("one of {:?}", list_names(choices))))
    }

    fn read_class_weight(&self) -> PyResult<ClassWeight> {
        if self.value.is_none() {
            return Ok(ClassWeight::Uniform);
        }
        if !self.value.is_instance_of::<PyString>() {
            let table: Vec<Vec<f64>> = self.extract_value("a list of weights for each output")?;
            return Ok(ClassWeight::Explicit(table.into()));
        }
        self.read_choice(&[
            ("balanced", ClassWeight::Balanced),
            ("balanced_subsample", ClassWeight::BalancedPerBag),
        ])
    }

    fn read_constraints(&self) -> PyResult<Vec<i8>> {
        let read_integer = |item: PyResult<Bound<'py, PyAny>>| {
            let number: f64 = item.ok()?.extract().ok()?;
            (number == f64::from(number as i8)).then_some(number as i8)
        };
        // Reject a dict of constraints by column, because iteration would yield its keys.
        let is_dict = self.value.is_instance_of::<PyDict>();
        let items = self.value.try_iter().ok().filter(|_| !is_dict);
        (items.and_then(|items| items.map(read_integer).collect()))
            .ok_or_else(|| self.build_error("None or an array-like of -1, 0 or 1"))
    }
}
