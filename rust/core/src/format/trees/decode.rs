//! Decodes a group of trees from its arrays.

use std::sync::Arc;

use super::codes::{
    EXPLICIT_ORDER, FIRST_PURE_LEAF, IDENTITY_ORDER, LEAF, NEW_MAP, PREVIOUS_MAP, RANDOM_ORDER,
    SPLIT_MISSING_LEFT, SPLIT_MISSING_RIGHT, decode_criterion,
};
use super::interner::TreeInterner;
use crate::data::{Kind, Schema};
use crate::format::array::{CompressedArray, Decompressor};
use crate::format::container::Part;
use crate::format::dictionary::decode_records;
use crate::format::errors::{make_damaged_error, make_invalid_code_error};
use crate::format::wire::{decode_bool, narrow_integer};
use crate::model::{
    LeafStats, LevelMap, LevelOrder, Prediction, Split, Task, Tree, TreeBuilder, TreeExtras,
};
use crate::threads::JobContext;
use crate::{Result, memory};

pub fn decode_trees(
    part: &Part,
    version: u32,
    schema: &Schema,
    task: &Task,
    decompressor: &mut Decompressor,
    job: &JobContext,
) -> Result<Vec<Arc<Tree>>> {
    let arrays = part.get_arrays::<14>()?;
    let mut decoder = GroupDecoder {
        settings: arrays[0].decompress(decompressor)?.into(),
        seeds: arrays[1].decompress(decompressor)?.into(),
        positions: arrays[2].decompress(decompressor)?.into(),
        nodes: arrays[3].decompress(decompressor)?.into(),
        classes: arrays[4].decompress(decompressor)?.into(),
        splits: DictionaryCursor::new(&arrays[5..8], decompressor)?,
        leaves: DictionaryCursor::new(&arrays[8..12], decompressor)?,
        values: DictionaryCursor::new(&arrays[12..14], decompressor)?.into_floats()?,
    };
    let mut columns = decoder.read_order_columns(schema, version)?;
    let mut interner = TreeInterner::default();
    let mut builder = TreeBuilder::new(schema, task);
    let mut trees = Vec::new();
    while !decoder.settings.is_exhausted() {
        job.check_interrupt()?;
        let tree = decoder.read_tree(&mut builder, task, &mut columns)?;
        memory::push(&mut trees, interner.intern_tree(tree)?)?;
    }
    if !decoder.is_exhausted() {
        return Err(make_damaged_error(
            "a tree group has unread array elements after its last tree",
        ));
    }
    Ok(trees)
}

/// Reads an array sequentially.
struct Cursor<T> {
    items: Vec<T>,
    position: usize,
}

impl<T> From<Vec<T>> for Cursor<T> {
    fn from(items: Vec<T>) -> Self {
        Self { items, position: 0 }
    }
}

impl<T: Copy> Cursor<T> {
    #[inline]
    fn read_slice(&mut self, count: usize) -> Result<&[T]> {
        let items = self.items[self.position..].get(..count);
        let items = items.ok_or_else(|| {
            make_damaged_error(format!(
                "an array of a tree group has {} elements left; expected at least {count}",
                self.items.len() - self.position
            ))
        })?;
        self.position += count;
        Ok(items)
    }

    #[inline]
    fn read_next(&mut self) -> Result<T> {
        Ok(self.read_slice(1)?[0])
    }

    fn is_exhausted(&self) -> bool {
        self.position == self.items.len()
    }
}

/// Reads a dictionary-encoded sequence of records sequentially.
struct DictionaryCursor<const N: usize> {
    records: Vec<[u64; N]>,
    indices: Cursor<u32>,
}

impl<const N: usize> DictionaryCursor<N> {
    /// `arrays` has one array for each of the `N` fields, followed by the array of indices.
    fn new(arrays: &[CompressedArray], decompressor: &mut Decompressor) -> Result<Self> {
        let mut fields = [const { Vec::new() }; N];
        for (field, array) in fields.iter_mut().zip(arrays) {
            *field = array.decompress(decompressor)?;
        }
        let records = decode_records(fields)?;
        let indices: Vec<u32> = arrays[N].decompress(decompressor)?;
        if let Some(&max_index) = indices.iter().max()
            && max_index as usize >= records.len()
        {
            return Err(make_damaged_error(format!(
                "dictionary index {max_index} is out of range for {} records",
                records.len()
            )));
        }
        let indices = indices.into();
        Ok(Self { records, indices })
    }

    #[inline]
    fn read_next(&mut self) -> Result<[u64; N]> {
        Ok(self.records[self.indices.read_next()? as usize])
    }
}

impl DictionaryCursor<1> {
    fn into_floats(self) -> Result<Cursor<f64>> {
        let get_float = |&index: &u32| f64::from_bits(self.records[index as usize][0]);
        memory::collect(self.indices.items.iter().map(get_float)).map(Cursor::from)
    }
}

/// A cursor into each array of a tree group.
struct GroupDecoder {
    settings: Cursor<u64>,
    seeds: Cursor<u64>,
    positions: Cursor<u32>,
    nodes: Cursor<u32>,
    classes: Cursor<u32>,
    splits: DictionaryCursor<2>,
    leaves: DictionaryCursor<3>,
    values: Cursor<f64>,
}

/// A column for which every tree has a level order.
struct OrderColumn {
    index: usize,
    level_count: usize,
    /// The most recent level map of this column in the group.
    previous_map: Option<Arc<LevelMap>>,
}

impl GroupDecoder {
    fn read_order_columns(&mut self, schema: &Schema, version: u32) -> Result<Vec<OrderColumn>> {
        let mut columns = Vec::new();
        (schema.iter_unordered_columns())
            .try_for_each(|column| memory::push(&mut columns, column))?;
        let ordered_count = if version >= 2 {
            self.settings.read_next()?
        } else {
            0
        };
        for _ in 0..ordered_count {
            let index = narrow_integer(self.settings.read_next()?)?;
            let Kind::Category { levels, .. } = schema.get_kind(index) else {
                return Err(make_damaged_error(format!(
                    "column {index} has a level order, but is not categorical"
                )));
            };
            memory::push(&mut columns, (index, levels.len()))?;
        }
        columns.sort_unstable();
        memory::collect(columns.into_iter().map(|(index, level_count)| OrderColumn {
            index,
            level_count,
            previous_map: None,
        }))
    }

    fn read_tree(
        &mut self,
        builder: &mut TreeBuilder,
        task: &Task,
        columns: &mut [OrderColumn],
    ) -> Result<Tree> {
        let (width, is_classification) = (task.width(), task.is_classification());
        let mut split_count = 0usize;
        while !builder.is_complete() {
            let code = self.nodes.read_next()?.into();
            if let SPLIT_MISSING_RIGHT | SPLIT_MISSING_LEFT = code {
                let [column, threshold] = self.splits.read_next()?;
                builder.add_split(Split {
                    column: narrow_integer(column)?,
                    threshold: f64::from_bits(threshold),
                    missing_left: code == SPLIT_MISSING_LEFT,
                })?;
                split_count += 1;
                continue;
            }
            let prediction = match code {
                LEAF if is_classification => {
                    let count = self.classes.read_next()? as usize;
                    Prediction::Probabilities(
                        self.classes.read_slice(count)?,
                        self.values.read_slice(count)?,
                    )
                }
                LEAF => Prediction::Values(self.values.read_slice(width)?),
                _ => Prediction::Class(narrow_integer(code - FIRST_PURE_LEAF)?),
            };
            let [row_count, weight, impurity] = self.leaves.read_next()?;
            let stats = LeafStats {
                row_count: narrow_integer(row_count)?,
                weight: f64::from_bits(weight),
                impurity: f64::from_bits(impurity),
            };
            builder.add_leaf(prediction, stats)?;
        }
        let criterion = decode_criterion(self.settings.read_next()?)?;
        let extras = TreeExtras {
            inner_impurities: self.read_optional_values(split_count)?,
            inner_values: self.read_optional_values(split_count.saturating_mul(width))?,
            level_orders: self.read_level_orders(columns)?,
        };
        builder.build(criterion, extras)
    }

    fn read_optional_values(&mut self, count: usize) -> Result<Option<Vec<f64>>> {
        match decode_bool(self.settings.read_next()?)? {
            false => Ok(None),
            true => memory::copy_slice(self.values.read_slice(count)?).map(Some),
        }
    }

    fn read_level_orders(
        &mut self,
        columns: &mut [OrderColumn],
    ) -> Result<Vec<(usize, LevelOrder)>> {
        let mut orders = memory::with_capacity(columns.len())?;
        for column in columns {
            let code = self.settings.read_next()?;
            if code == NEW_MAP {
                let indices = self.positions.read_slice(column.level_count)?.iter();
                let indices = memory::collect(indices.map(|index| index.wrapping_sub(1)))?;
                let map = LevelMap::new(indices, narrow_integer(self.settings.read_next()?)?)?;
                column.previous_map = Some(Arc::new(map));
            }
            let order = match (code, &column.previous_map) {
                (NEW_MAP | PREVIOUS_MAP, Some(map)) => {
                    let code = self.settings.read_next()?;
                    let order = self.read_unmapped_order(code, map.original_count())?;
                    LevelOrder::new_remapped(map.clone(), order)
                }
                _ => self.read_unmapped_order(code, column.level_count)?,
            };
            orders.push((column.index, order));
        }
        Ok(orders)
    }

    fn read_unmapped_order(&mut self, code: u64, level_count: usize) -> Result<LevelOrder> {
        Ok(match code {
            RANDOM_ORDER => LevelOrder::Random(self.seeds.read_next()?),
            EXPLICIT_ORDER => LevelOrder::Explicit(
                memory::copy_slice(self.positions.read_slice(level_count)?)?.into(),
            ),
            IDENTITY_ORDER => LevelOrder::Identity,
            _ => return Err(make_invalid_code_error("level order", code)),
        })
    }

    fn is_exhausted(&self) -> bool {
        self.seeds.is_exhausted()
            && self.positions.is_exhausted()
            && self.nodes.is_exhausted()
            && self.classes.is_exhausted()
            && self.splits.indices.is_exhausted()
            && self.leaves.indices.is_exhausted()
            && self.values.is_exhausted()
    }
}
