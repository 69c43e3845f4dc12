//! Convenience functions that train on a numeric table with one target.

use std::collections::BTreeSet;

use crate::data::{Dataset, Features, Label, Labels, Targets};
use crate::{Model, Params, Result, Runner, Schema, Table, memory, train};

impl Model {
    /// Trains a classifier, given each row's class as a string, an integer or a boolean. The
    /// model's [`classes`](Model::classes) are the distinct values of `classes`, sorted.
    pub fn fit_classifier<Class: Ord + Clone + Into<Label>>(
        table: &Table,
        classes: &[Class],
        params: &Params,
        runner: &Runner,
    ) -> Result<Self> {
        let mut distinct = BTreeSet::new();
        distinct.extend(classes);
        let distinct = memory::collect(distinct.into_iter())?;
        let find_index = |class| distinct.partition_point(|&other| other < class) as u32;
        let labels = memory::collect(distinct.iter().map(|&class| class.clone().into()))?;
        let targets = Targets::Classes {
            indices: &memory::collect(classes.iter().map(find_index))?,
            labels: &[Labels::new(labels)],
        };
        fit_numeric_table(table, targets, params, runner)
    }

    /// Trains a regressor, given each row's target in `values`.
    ///
    /// ```
    /// use bosky::{Model, Params, Runner, Table};
    ///
    /// let x: Vec<f64> = (0..100).map(f64::from).collect();
    /// let y: Vec<f64> = x.iter().map(|x| x * x).collect();
    /// let runner = Runner::new(1);
    /// let model = Model::fit_regressor(&Table::from_rows(&x[..], 1)?, &y, &Params::default(), &runner)?;
    ///
    /// let square = model.predict(&Table::from_rows(&[50.0][..], 1)?, &runner)?[0];
    /// assert!((square - 2500.0).abs() < 100.0);
    /// # Ok::<(), bosky::Error>(())
    /// ```
    pub fn fit_regressor(
        table: &Table,
        values: &[f64],
        params: &Params,
        runner: &Runner,
    ) -> Result<Self> {
        let targets = Targets::Numbers {
            values,
            output_count: 1,
        };
        fit_numeric_table(table, targets, params, runner)
    }
}

fn fit_numeric_table(
    table: &Table,
    targets: Targets,
    params: &Params,
    runner: &Runner,
) -> Result<Model> {
    let schema = Schema::new_numeric(table.column_count())?;
    let data = Dataset::new(Features::new(table, &schema)?, targets)?;
    train::fit(&data, params, runner)
}
