//! Lists of indices in compressed sparse row layout.

use std::ops::Range;

use crate::{Result, memory};

/// Many short lists of indices, concatenated in one buffer.
#[derive(Debug)]
pub struct IndexLists {
    /// List `i` is `items[offsets[i]..offsets[i + 1]]`.
    offsets: Vec<u32>,
    items: Vec<u32>,
}

impl IndexLists {
    /// Builds one list for each key in `0..key_count`, with a stable counting sort.
    pub fn group_by_key(
        items: impl Iterator<Item = u32> + Clone,
        key_count: usize,
        get_key: impl Fn(u32) -> u32,
    ) -> Result<Self> {
        // `offsets[key + 1]` is the write cursor of a list, so it ends as the next list's offset.
        let mut offsets = memory::allocate_zeroed::<u32>(key_count + 2)?;
        (items.clone()).for_each(|item| offsets[get_key(item) as usize + 2] += 1);
        let mut total = 0;
        for offset in &mut offsets {
            total += *offset;
            *offset = total;
        }
        let mut sorted = memory::allocate_zeroed(total as usize)?;
        items.for_each(|item| {
            let cursor = &mut offsets[get_key(item) as usize + 1];
            sorted[*cursor as usize] = item;
            *cursor += 1;
        });
        offsets.pop();
        Ok(Self {
            offsets,
            items: sorted,
        })
    }

    /// Lists the rows of each class. Without `classes`, all rows are in one list.
    pub fn group_by_class(row_count: usize, classes: Option<&[u32]>) -> Result<Self> {
        let max_class = classes.and_then(|classes| classes.iter().max());
        let class_count = max_class.map_or(1, |&class| class as usize + 1);
        let get_class = |row: u32| classes.map_or(0, |classes| classes[row as usize]);
        Self::group_by_key(0..row_count as u32, class_count, get_class)
    }

    /// Splits `items` between each adjacent pair for which `is_same` is false.
    pub fn from_runs(items: Vec<u32>, is_same: impl Fn(u32, u32) -> bool) -> Result<Self> {
        let mut offsets = memory::with_capacity(items.len() + 1)?;
        offsets.push(0);
        for run in items.chunk_by(|&a, &b| is_same(a, b)) {
            offsets.push(offsets[offsets.len() - 1] + run.len() as u32);
        }
        Ok(Self { offsets, items })
    }

    /// The number of lists.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The index range of `list` within [`items`](Self::items).
    #[inline(always)]
    pub fn get_range(&self, list: u32) -> Range<usize> {
        let list = list as usize;
        self.offsets[list] as usize..self.offsets[list + 1] as usize
    }

    #[inline(always)]
    pub fn get_list(&self, list: u32) -> &[u32] {
        &self.items[self.get_range(list)]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        let bounds = self.offsets.windows(2);
        bounds.map(|bounds| &self.items[bounds[0] as usize..bounds[1] as usize])
    }

    /// The concatenation of all lists.
    #[inline(always)]
    pub fn items(&self) -> &[u32] {
        &self.items
    }

    pub fn into_items(self) -> Vec<u32> {
        self.items
    }
}
