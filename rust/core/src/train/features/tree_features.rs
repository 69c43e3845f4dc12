//! The features as one tree, and one of its nodes, sees them.

use super::source::FeatureSource;
use crate::data::Features;
use crate::model::LevelOrder;
use crate::train::params::Splitter;
use crate::train::plan::Plan;
use crate::train::samples::{NodeSamples, RowMap};
use crate::{Result, memory};

/// One tree's encoding of an unordered categorical column.
#[derive(Clone)]
struct CategoryEncoding<'a> {
    order: &'a LevelOrder,
    /// The key of each rank. Empty unless the source is [`FeatureSource::Ranks`].
    keys: Vec<i32>,
}

/// The columns that one tree may split on, and how to read them.
pub struct TreeFeatures<'a> {
    pub(super) table: Features<'a>,
    pub source: FeatureSource<'a>,
    /// The columns that the tree may use, ascending.
    pub columns: &'a [u32],
    pub(super) has_random_thresholds: bool,
    /// The maximum sample count of a node that reads ranks from the row-major copy.
    pub(super) max_row_major_samples: usize,
    row_map: RowMap<'a>,
    /// Indexed by column; empty if no column has a category order.
    categories: Vec<Option<CategoryEncoding<'a>>>,
}

/// The inputs for reading a column in one node.
#[derive(Clone, Copy)]
pub struct NodeFeatures<'a> {
    pub tree: &'a TreeFeatures<'a>,
    pub samples: NodeSamples<'a>,
    /// Determines the node's drawn columns and random thresholds.
    pub seed: u64,
}

impl<'a> TreeFeatures<'a> {
    pub fn new(
        table: Features<'a>,
        plan: &Plan,
        source: FeatureSource<'a>,
        row_map: RowMap<'a>,
        columns: &'a [u32],
        category_orders: &'a [(usize, LevelOrder)],
    ) -> Result<Self> {
        let ranks = match source {
            FeatureSource::Ranks(ranks) => Some(ranks),
            FeatureSource::Values(_) | FeatureSource::Sparse(_) => None,
        };
        let mut categories = Vec::new();
        if !category_orders.is_empty() {
            categories = memory::allocate_filled(table.column_count(), None)?;
        }
        for (column, order) in category_orders {
            let keys = ranks.map(|ranks| ranks.compute_category_keys(*column, order));
            let keys = keys.transpose()?.unwrap_or_default();
            categories[*column] = Some(CategoryEncoding { order, keys });
        }
        Ok(Self {
            table,
            source,
            columns,
            has_random_thresholds: plan.splitter == Splitter::Random,
            max_row_major_samples: ranks.map_or(0, |ranks| {
                ranks.compute_max_row_major_samples(plan.columns_per_node)
            }),
            row_map,
            categories,
        })
    }

    /// The number of columns of the table, including those that the tree may not use.
    #[inline(always)]
    pub fn table_column_count(&self) -> usize {
        self.table.column_count()
    }

    /// Whether `column` is an unordered categorical column.
    #[inline(always)]
    pub fn has_category_order(&self, column: usize) -> bool {
        self.get_category_encoding(column).is_some()
    }

    #[inline(always)]
    fn get_category_encoding(&self, column: usize) -> Option<&CategoryEncoding<'a>> {
        self.categories.get(column)?.as_ref()
    }

    #[inline(always)]
    pub(super) fn get_category_keys(&self, column: usize) -> Option<&[i32]> {
        Some(&self.get_category_encoding(column)?.keys)
    }

    /// Replaces the levels in `values` by their positions, if `column` has a category order.
    #[inline(always)]
    pub(super) fn apply_category_order(&self, column: usize, values: &mut [f64]) {
        if let Some(encoding) = self.get_category_encoding(column) {
            for value in values {
                *value = encoding.order.encode_value(*value);
            }
        }
    }

    /// Reads `column` at the sample `rows` from the table, without applying a category order.
    #[inline(always)]
    pub(super) fn read_raw_values(&self, column: usize, rows: &[u32], out: &mut [f64]) {
        let rows = rows.iter().map(|&row| self.row_map.get_dataset_row(row));
        self.table.gather_column_from_iter(column, rows, out);
    }

    /// Returns the values that the tree compares for two sample `rows` in `column`.
    #[inline(always)]
    pub fn read_value_pair(&self, column: usize, rows: [u32; 2]) -> [f64; 2] {
        let mut values = [0.0; 2];
        self.read_raw_values(column, &rows, &mut values);
        self.apply_category_order(column, &mut values);
        values
    }
}
