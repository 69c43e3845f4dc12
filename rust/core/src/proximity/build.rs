//! Construction of a [`Proximity`] index.

use bytemuck::Pod;

use super::index::{
    BLOCK_SIZE, LeafMembers, Proximity, SORT_CHAIN_LENGTH, get_leaf_index, get_matrix_row,
    pack_oob_mask,
};
use super::index_lists::IndexLists;
use super::options::{ProximityKind, ProximityOptions};
use super::tree_assignment::{TreeAssignment, create_bag_generator, transpose_leaves};
use crate::data::Dataset;
use crate::error::ensure;
use crate::model::Model;
use crate::sampling::Bag;
use crate::threads::JobContext;
use crate::{Result, Runner, memory};

impl Proximity {
    /// Indexes the rows of `data`, whose targets are ignored. [`ProximityKind::All`] accepts any
    /// rows. The other kinds require the model's training rows, with their weights and groups.
    pub fn new(
        model: &Model,
        data: &Dataset,
        options: &ProximityOptions,
        runner: &Runner,
    ) -> Result<Self> {
        let &ProximityOptions { kind, classes, .. } = options;
        let row_count = options.row_count.unwrap_or(data.row_count());
        let tree_count = model.trees().len();
        validate_options(data, row_count, classes)?;
        let bags = (kind != ProximityKind::All)
            .then(|| create_bag_generator(model, data))
            .transpose()?;
        let bytes_per_leaf_code = if kind == ProximityKind::Gap { 36 } else { 20 };
        memory::check_available(
            format_args!("the leaves of {row_count} rows in {tree_count} trees"),
            (data.row_count().saturating_mul(tree_count)).saturating_mul(bytes_per_leaf_code),
        )?;
        let leaves = model.apply(data.features().table(), runner)?;
        runner.run(|job| {
            let entry_rows =
                merge_rows(&leaves[..row_count * tree_count], tree_count, options, job)?;
            let mut assignments = transpose_leaves(model, &leaves, job)?;
            drop(leaves);
            let class_rows = IndexLists::group_by_class(row_count, classes)?;
            job.for_each(
                assignments.iter_mut().enumerate(),
                || Ok(Bag::default()),
                |bag, (tree, assignment)| {
                    if let Some(bags) = &bags {
                        let sampler = bags.draw_bag(tree, bag, job)?;
                        assignment.apply_bag(&model.trees()[tree], bag, sampler, kind)?;
                    }
                    match classes {
                        Some(_) => assignment.split_leaves_by_class(&class_rows),
                        None => Ok(()),
                    }
                },
            )?;
            let first_rows = memory::collect(entry_rows.iter().map(|rows| rows[0]))?;
            let leaf_codes =
                gather_matrix(&assignments, &first_rows, |tree| &tree.leaf_codes, job)?;
            Ok(Self {
                model: model.clone(),
                kind,
                exact: options.exact,
                classes: classes.map(memory::copy_slice).transpose()?,
                weights: match kind {
                    ProximityKind::Gap => {
                        gather_matrix(&assignments, &first_rows, |tree| &tree.weights, job)?
                    }
                    _ => Vec::new(),
                },
                oob_masks: match kind {
                    ProximityKind::OutOfBag => build_oob_masks(&leaf_codes, tree_count)?,
                    _ => Vec::new(),
                },
                leaf_codes,
                members: list_members(&assignments, &entry_rows, &first_rows, kind, job)?,
                entry_rows,
            })
        })
    }
}

fn validate_options(data: &Dataset, row_count: usize, classes: Option<&[u32]>) -> Result<()> {
    let max_row_count = data.row_count();
    ensure!(
        (1..=max_row_count).contains(&row_count),
        Parameter,
        "row_count must be between 1 and {max_row_count}, got {row_count}"
    );
    let Some(classes) = classes else {
        return Ok(());
    };
    let len = classes.len();
    ensure!(
        len == row_count,
        Data,
        "y has {len} values for {row_count} rows"
    );
    for &class in classes {
        ensure!(
            (class as usize) < row_count,
            Data,
            "classes has index {class}; expected indices below the row count, {row_count}"
        );
    }
    Ok(())
}

/// Sorts the rows lexicographically by `leaves`, a matrix of rows x trees, and merges the rows with
/// equal leaves and class into one entry.
fn merge_rows(
    leaves: &[u32],
    tree_count: usize,
    options: &ProximityOptions,
    job: &JobContext,
) -> Result<IndexLists> {
    let get_leaves = |row: u32| get_matrix_row(leaves, tree_count, row as usize);
    let get_class = |row: u32| options.classes.map(|classes| classes[row as usize]);
    let first_leaves = memory::collect(leaves.iter().step_by(tree_count).copied())?;
    let key_count = first_leaves.iter().max().map_or(0, |&max| max as usize + 1);
    let get_first_leaf = |row: u32| first_leaves[row as usize];
    let rows = 0..first_leaves.len() as u32;
    let mut order = IndexLists::group_by_key(rows, key_count, get_first_leaf)?.into_items();
    let mut ties = Vec::new();
    for rows in order.chunk_by_mut(|&a, &b| get_first_leaf(a) == get_first_leaf(b)) {
        if rows.len() > 1 {
            memory::push(&mut ties, rows)?;
        }
    }
    job.for_each(
        ties.into_iter(),
        || Ok(()),
        |(), rows| {
            rows.sort_unstable_by_key(|&row| (get_leaves(row), get_class(row), row));
            Ok(())
        },
    )?;
    // Rows with equal leaves are in different bags, so the kinds that use bags cannot merge them.
    let can_merge = options.kind == ProximityKind::All;
    IndexLists::from_runs(order, |a, b| {
        can_merge
            && get_first_leaf(a) == get_first_leaf(b)
            && (get_leaves(a), get_class(a)) == (get_leaves(b), get_class(b))
    })
}

/// Gathers one per-row field of `assignments` into a matrix of `rows` x trees.
fn gather_matrix<T: Pod + Send + Sync>(
    assignments: &[TreeAssignment],
    rows: &[u32],
    get_field: impl Fn(&TreeAssignment) -> &[T] + Sync,
    job: &JobContext,
) -> Result<Vec<T>> {
    let tree_count = assignments.len();
    let mut matrix = memory::allocate_matrix(rows.len(), tree_count)?;
    let blocks = matrix.chunks_mut(BLOCK_SIZE * tree_count);
    job.for_each(
        blocks.zip(rows.chunks(BLOCK_SIZE)),
        || Ok(()),
        |(), (block, rows)| {
            for (tree, values) in assignments.iter().map(&get_field).enumerate() {
                for (matrix_row, &row) in block.chunks_exact_mut(tree_count).zip(rows) {
                    matrix_row[tree] = values[row as usize];
                }
            }
            Ok(())
        },
    )?;
    Ok(matrix)
}

fn build_oob_masks(leaf_codes: &[u32], tree_count: usize) -> Result<Vec<u64>> {
    let entry_count = leaf_codes.len() / tree_count;
    let mut masks = memory::with_capacity(entry_count * tree_count.div_ceil(64))?;
    masks.extend(leaf_codes.chunks_exact(tree_count).flat_map(pack_oob_mask));
    Ok(masks)
}

/// Each tree's [`LeafMembers`]. `first_rows` has the first row of each list in `entry_rows`.
fn list_members(
    assignments: &[TreeAssignment],
    entry_rows: &IndexLists,
    first_rows: &[u32],
    kind: ProximityKind,
    job: &JobContext,
) -> Result<Vec<LeafMembers>> {
    let get_row = |entry: u32| first_rows[entry as usize] as usize;
    let chains = job.map(assignments.len().div_ceil(SORT_CHAIN_LENGTH), |chain| {
        let mut order = memory::collect(0..first_rows.len() as u32)?;
        let list_tree_members = |assignment: &TreeAssignment| {
            job.check_interrupt()?;
            let codes = (first_rows.iter()).map(|&row| assignment.leaf_codes[row as usize]);
            let leaves = memory::collect(codes.map(get_leaf_index))?;
            let group_by_leaf = |entries: &[u32]| {
                let get_leaf = |entry: u32| leaves[entry as usize];
                IndexLists::group_by_key(entries.iter().copied(), assignment.leaf_limit, get_leaf)
            };
            let mut entries = group_by_leaf(&order)?;
            order.copy_from_slice(entries.items());
            if kind != ProximityKind::All {
                let mut members = entries.into_items();
                members.retain(|&entry| assignment.is_member(get_row(entry), kind));
                entries = group_by_leaf(&members)?;
            }
            let get_weight = |&entry: &u32| assignment.weights[get_row(entry)];
            Ok(LeafMembers {
                weights: match kind {
                    ProximityKind::Gap => memory::collect(entries.items().iter().map(get_weight))?,
                    _ => Vec::new(),
                },
                row_offsets: compute_row_offsets(entries.items(), entry_rows)?,
                entries,
            })
        };
        let trees = assignments[chain * SORT_CHAIN_LENGTH..].iter();
        (trees.take(SORT_CHAIN_LENGTH))
            .map(list_tree_members)
            .collect::<Result<Vec<_>>>()
    })?;
    Ok(chains.into_iter().flatten().collect())
}

/// The prefix sums of the row counts of `entries`, or an empty vector if every entry has one row.
fn compute_row_offsets(entries: &[u32], entry_rows: &IndexLists) -> Result<Vec<u32>> {
    if entry_rows.len() == entry_rows.items().len() {
        return Ok(Vec::new());
    }
    let mut offsets = memory::allocate_zeroed(entries.len() + 1)?;
    let mut total = 0;
    for (offset, &entry) in offsets[1..].iter_mut().zip(entries) {
        total += entry_rows.get_range(entry).len() as u32;
        *offset = total;
    }
    Ok(offsets)
}
