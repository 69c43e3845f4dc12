//! Finding the columns that no tree splits on. A model needs neither their levels nor their values.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::forest::Model;
use crate::data::{Labels, Schema};
use crate::{Result, memory};

impl Model {
    /// Returns the indices of the columns that some tree splits on, ascending.
    pub(crate) fn find_used_columns(&self) -> Result<Vec<usize>> {
        let mut is_used = memory::allocate_zeroed::<bool>(self.schema().column_count())?;
        let mut used_count = 0;
        for tree in self.trees() {
            if used_count == is_used.len() {
                break;
            }
            for split in tree.iter_splits() {
                used_count += usize::from(!std::mem::replace(&mut is_used[split.column], true));
            }
        }
        let mut used_columns = memory::with_capacity(used_count)?;
        used_columns.extend((0..is_used.len()).filter(|&column| is_used[column]));
        Ok(used_columns)
    }

    /// Whether some tree splits on `column`.
    pub fn uses_column(&self, column: usize) -> Result<bool> {
        let cache = &self.used_columns_cache.0;
        let columns = match cache.get() {
            Some(columns) => columns,
            None => {
                // Computed outside the `OnceLock`, which a forked process could inherit while
                // locked.
                let columns = Arc::new(self.find_used_columns()?);
                cache.get_or_init(|| columns)
            }
        };
        Ok(columns.binary_search(&column).is_ok())
    }

    /// Returns a copy without the levels of the categorical columns that no tree uses.
    ///
    /// Its runs keep the fingerprint of the training set with all its levels, which
    /// [`Schema::restore_levels`] recovers.
    #[doc(hidden)]
    pub fn drop_unused_levels(&self) -> Result<Self> {
        let unused_columns = self.find_unused_categorical_columns();
        if unused_columns.is_empty() {
            return Ok(self.clone());
        }
        let mut schema = self.schema().clone();
        for &column in &unused_columns {
            if let Some(levels) = self.schema().get_kind(column).levels() {
                schema = schema.with_levels(column, levels.filter_by_index(|_| false)?)?;
            }
        }
        let mut orders = (self.trees.iter()).flat_map(|tree| &tree.extras().level_orders);
        if orders.any(|(column, order)| unused_columns.contains(column) && !order.is_valid_for(0)) {
            return self.conform_to(&schema, self.task());
        }
        // No tree stores anything for these levels, so the trees need not be rewritten.
        let schema = Arc::new(schema);
        Self {
            schema,
            ..self.clone()
        }
        .into_validated()
    }

    /// Returns the unused columns that have levels. It stops reading trees once none is left.
    fn find_unused_categorical_columns(&self) -> BTreeSet<usize> {
        let mut columns: BTreeSet<_> = (self.schema().iter_encoded_columns())
            .filter(|(_, kind)| kind.levels().is_some_and(|levels| !levels.is_empty()))
            .map(|(column, _)| column)
            .collect();
        for split in self.trees.iter().flat_map(|tree| tree.iter_splits()) {
            if columns.is_empty() {
                break;
            }
            columns.remove(&split.column);
        }
        columns
    }
}

impl Schema {
    /// Returns a copy in which each categorical column without levels gets those of `inferred`.
    #[doc(hidden)]
    pub fn restore_levels(&self, inferred: &Self) -> Result<Self> {
        self.check_column_count(inferred.column_count())?;
        let mut schema = self.clone();
        for column in self.iter_columns_without_levels() {
            if let Some(levels) = inferred.get_kind(column).levels() {
                schema = schema.with_levels(column, levels.clone())?;
            }
        }
        Ok(schema)
    }

    /// Iterates over the categorical columns that have no levels.
    #[doc(hidden)]
    pub fn iter_columns_without_levels(&self) -> impl Iterator<Item = usize> {
        (self.iter_encoded_columns())
            .filter(|(_, kind)| kind.levels().is_some_and(Labels::is_empty))
            .map(|(column, _)| column)
    }
}
