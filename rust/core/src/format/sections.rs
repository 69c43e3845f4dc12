//! The built-in sections of a file: calibration tables and quantile targets.

use std::sync::Arc;

use super::wire::{Reader, Writer, narrow_integer};
use crate::model::Model;
use crate::model::calibration::{Calibration, ScoreTable};
use crate::model::leaf_targets::{
    LEAF_WEIGHT, LeafTargets, OutputTargets, TargetEntry, TreeTargets,
};
use crate::{Result, memory};

const CALIBRATION_SECTION: &str = "calibration";
const QUANTILES_SECTION: &str = "quantiles";

/// Returns the name and contents of each built-in section that `model` has.
pub fn encode_sections(model: &Model) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let mut sections = Vec::new();
    if let Ok(outputs) = model.get_calibrations() {
        let mut out = Writer::default();
        out.write_list(outputs, write_calibration)?;
        sections.push((CALIBRATION_SECTION, out.bytes));
    }
    if let Some(targets) = model.leaf_targets() {
        let mut out = Writer::default();
        out.write_list(&targets.default_quantiles, Writer::write_f64)?;
        out.write_list(&targets.outputs, |out, output| {
            out.write_list(output.values.iter(), Writer::write_f64)?;
            out.write_list(&output.trees, |out, tree| write_targets(out, tree))
        })?;
        sections.push((QUANTILES_SECTION, out.bytes));
    }
    Ok(sections)
}

/// Adds a section from a file to `model`. A built-in section is decoded and validated; any other is
/// stored as raw bytes.
pub fn attach_section(model: Model, name: String, bytes: Vec<u8>, version: u32) -> Result<Model> {
    let input = &mut Reader::new(&bytes, version);
    let model = match name.as_str() {
        CALIBRATION_SECTION => model.with_calibrations(input.read_list(read_calibration)?)?,
        QUANTILES_SECTION => model.with_leaf_targets(LeafTargets {
            default_quantiles: input.read_list(Reader::read_f64)?,
            outputs: input.read_list(|input| {
                Ok(OutputTargets {
                    values: Arc::new(input.read_list(Reader::read_f64)?),
                    trees: input.read_list(|input| read_targets(input).map(Arc::new))?,
                })
            })?,
        })?,
        _ => return Ok(model.with_section(name, bytes)),
    };
    input.check_exhausted(&format!("section {name:?}"))?;
    Ok(model)
}

fn write_calibration(out: &mut Writer, calibration: &Calibration) -> Result<()> {
    out.write_f64(&calibration.floor)?;
    write_score_table(out, &calibration.pooled)?;
    out.write_list(&calibration.by_class, write_score_table)?;
    out.write_u8(calibration.uses_leaf_variance)?;
    out.write_u8(calibration.is_non_negative)
}

fn read_calibration(input: &mut Reader) -> Result<Calibration> {
    let (floor, pooled) = (input.read_f64()?, read_score_table(input)?);
    let (by_class, uses_leaf_variance, is_non_negative) = match input.version {
        1 => (Vec::new(), true, false),
        _ => (
            input.read_list(read_score_table)?,
            input.read_bool()?,
            input.read_bool()?,
        ),
    };
    Ok(Calibration {
        floor,
        pooled,
        by_class,
        uses_leaf_variance,
        is_non_negative,
    })
}

fn write_score_table(out: &mut Writer, table: &ScoreTable) -> Result<()> {
    out.write_list(&table.steps, |out, (coverage, score)| {
        out.write_f64(coverage)?;
        out.write_f64(score)
    })
}

fn read_score_table(input: &mut Reader) -> Result<ScoreTable> {
    let steps = input.read_list(|input| Ok((input.read_f64()?, input.read_f64()?)))?;
    Ok(ScoreTable { steps })
}

/// Writes all ranks and then all weights, which compresses better than interleaving them. Leaf
/// offsets are not stored: a leaf ends at the entry whose cumulative weight is [`LEAF_WEIGHT`].
fn write_targets(out: &mut Writer, tree: &TreeTargets) -> Result<()> {
    out.write_list(&tree.entries, |out, entry| {
        out.write_bytes(&entry.rank.to_le_bytes())
    })?;
    (tree.entries.iter())
        .try_for_each(|entry| out.write_bytes(&entry.cumulative_weight.to_le_bytes()))
}

fn read_targets(input: &mut Reader) -> Result<TreeTargets> {
    let ranks = input.read_list(|input| input.read_bytes().map(u32::from_le_bytes))?;
    let mut entries = memory::with_capacity(ranks.len())?;
    let mut offsets = vec![0];
    for rank in ranks {
        let cumulative_weight = u32::from_le_bytes(input.read_bytes()?);
        entries.push(TargetEntry {
            rank,
            cumulative_weight,
        });
        if cumulative_weight == LEAF_WEIGHT {
            memory::push(&mut offsets, narrow_integer(entries.len() as u64)?)?;
        }
    }
    offsets.shrink_to_fit();
    Ok(TreeTargets { offsets, entries })
}
