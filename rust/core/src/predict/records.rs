//! Prediction for rows of typed values: numbers, strings, timestamps and missing values.

use std::collections::BTreeMap;

use crate::data::{Column, Table, Value};
use crate::error::ensure;
use crate::model::Model;
use crate::{Error, Result, Runner, memory};

impl Model {
    /// [`Model::predict`] for one row, whose columns are matched by name. Unknown names are
    /// ignored, and values are converted by
    /// [`Kind::encode_value`](crate::data::Kind::encode_value). A column that no tree uses accepts
    /// a value of any type.
    ///
    /// ```
    /// # use bosky::data::{Dataset, Features, Kind, Targets};
    /// # use bosky::{Params, Runner, Schema, Table, Value};
    /// let towns = Kind::new_category(&["Bath".into(), "York".into()], false)?;
    /// let schema = Schema::new_numeric(2)?
    ///     .with_names(vec!["rooms".into(), "town".into()])?
    ///     .with_kind(1, towns)?;
    /// // A table stores the index of each level: 0 for Bath and 1 for York.
    /// let table = Table::from_rows(&[2.0, 0.0, 4.0, 0.0, 2.0, 1.0, 4.0, 1.0][..], 2)?;
    /// let prices = Targets::Numbers { values: &[300.0, 500.0, 200.0, 350.0], output_count: 1 };
    /// let data = Dataset::new(Features::new(&table, &schema)?, prices)?;
    /// let params = Params { bootstrap: false, ..Params::default() };
    /// let model = bosky::train::fit(&data, &params, &Runner::default())?;
    ///
    /// let house = [("town", "York".into()), ("rooms", Value::Integer(4))];
    /// assert_eq!(model.predict_record(&house)?, [350.0]);
    /// assert!(model.predict_record(&house[..1]).is_err());
    /// # Ok::<(), bosky::Error>(())
    /// ```
    pub fn predict_record(&self, record: &[(&str, Value)]) -> Result<Vec<f64>> {
        let Some(names) = self.schema().names() else {
            let message = "predict_record requires column names, and the model's columns have no \
                           names; use predict_values";
            return Err(Error::Data(message.into()));
        };
        let mut by_name = BTreeMap::new();
        for (name, value) in record {
            let is_new = by_name.insert(*name, value).is_none();
            ensure!(is_new, Data, "the record contains column '{name}' twice");
        }
        let mut values = memory::with_capacity(names.len())?;
        for name in names {
            let make_missing_error =
                || Error::Data(format!("the record is missing column '{name}'"));
            values.push((*by_name.get(name.as_str()).ok_or_else(make_missing_error)?).clone());
        }
        self.predict_values(&values, &Runner::new(1))
    }

    /// [`Model::predict`] for a row-major matrix of `values`, with columns in the schema's order.
    pub fn predict_values(&self, values: &[Value], runner: &Runner) -> Result<Vec<f64>> {
        let (schema, len) = (self.schema(), values.len());
        let column_count = schema.column_count();
        ensure!(
            len % column_count == 0,
            Data,
            "`values` has length {len}; expected a multiple of the {column_count} columns"
        );
        let row_count = len / column_count;
        if row_count == 0 {
            return Ok(Vec::new());
        }
        let mut encoded = memory::allocate_zeroed::<f64>(len)?;
        for (column, column_values) in encoded.chunks_exact_mut(row_count).enumerate() {
            let kind = schema.get_kind(column);
            for (row, value) in column_values.iter_mut().enumerate() {
                *value = match kind.encode_value(&values[row * column_count + column]) {
                    Err(Error::Data(_)) if !self.uses_column(column)? => f64::NAN,
                    Err(Error::Data(cause)) => {
                        let column = schema.describe_column(column);
                        return Err(Error::Data(format!("{column}, row {row}: {cause}")));
                    }
                    result => result?,
                };
            }
        }
        let columns = (encoded.chunks_exact(row_count))
            .map(|values| Column::new(values).with_encoded_values());
        self.predict(&Table::from_columns(memory::collect(columns)?)?, runner)
    }
}
