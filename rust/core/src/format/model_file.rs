//! Saving and loading a [`Model`].

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::array::{CompressedArray, create_compressor, create_decompressor};
use super::atomic_file::AtomicFile;
use super::container::{
    HEADER_LEN, Part, PartKind, decode_container, encode_container, read_header,
};
use super::description::{Description, decode_description, encode_description};
use super::errors::{make_damaged_error, make_io_error};
use super::sections::{attach_section, encode_sections};
use super::trees::{decode_trees, encode_trees};
use crate::model::{Model, Tree};
use crate::threads::JobContext;
use crate::{Error, Result, Runner, memory};

/// A job with fewer nodes to write or bytes to read is faster on the calling thread.
const MIN_PARALLEL_JOB_SIZE: usize = 100_000;

impl Model {
    /// Serializes the model to the contents of a model file.
    pub fn to_bytes(&self, runner: &Runner) -> Result<Vec<u8>> {
        let node_count = self.trees().iter().map(|tree| tree.node_count()).sum();
        let groups = split_into_groups(self.trees(), node_count)?;
        let mut parts = run_job(runner, node_count, |job| {
            job.map_with(groups.len(), create_compressor, |compressor, index| {
                let arrays = encode_trees(self, groups[index], compressor, job)?;
                Ok(Part::new(PartKind::Trees, arrays))
            })
        })?;

        let description = CompressedArray::from_bytes(&encode_description(self)?)?;
        parts.insert(0, Part::new(PartKind::Description, vec![description]));
        let built_in = encode_sections(self)?;
        let built_in = built_in.iter().map(|(name, bytes)| (*name, &bytes[..]));
        let custom = (self.sections().iter()).map(|(name, bytes)| (name.as_str(), &bytes[..]));
        for (name, bytes) in custom.chain(built_in).collect::<BTreeMap<_, _>>() {
            let name = CompressedArray::from_bytes(name.as_bytes())?;
            let bytes = CompressedArray::from_bytes(bytes)?;
            parts.push(Part::new(PartKind::Section, vec![name, bytes]));
        }
        encode_container(&parts)
    }

    /// Deserializes the contents of a model file. Invalid input returns [`Error::File`]. No input
    /// can cause a panic, an infinite traversal, or allocations out of proportion to its length.
    pub fn from_bytes(bytes: &[u8], runner: &Runner) -> Result<Self> {
        let (version, parts) = decode_container(bytes)?;
        let result = run_job(runner, bytes.len(), |job| {
            decode_model(&parts, version, job)
        });
        result.map_err(|error| match error {
            // Contents that fail the model's own validation mean that the file is damaged.
            Error::Data(_) | Error::Model(_) | Error::Limit { .. } => make_damaged_error(error),
            error => error,
        })
    }

    /// Writes a model file atomically: `path` has either its old contents or the complete new ones.
    pub fn save(&self, path: impl AsRef<Path>, runner: &Runner) -> Result<()> {
        let bytes = self.to_bytes(runner)?;
        let mut file = AtomicFile::create(path)?;
        file.write_all(&bytes)?;
        file.commit()
    }

    /// Reads a model file, with the guarantees of [`Model::from_bytes`].
    pub fn load(path: impl AsRef<Path>, runner: &Runner) -> Result<Self> {
        Self::from_bytes(&read_file(path.as_ref())?, runner)
    }
}

/// Checks the header first, so that a large file in another format is rejected without reading it.
fn read_file(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path).map_err(|source| make_io_error(path, source))?;
    let read_up_to = |len, bytes: &mut _| {
        ((&file).take(len).read_to_end(bytes)).map_err(|source| make_io_error(path, source))
    };
    let mut bytes = Vec::new();
    read_up_to(HEADER_LEN as u64, &mut bytes)?;
    // This reads up to `HEADER_LEN` bytes past the declared length, which detects trailing data.
    read_up_to(read_header(&bytes)?.file_len, &mut bytes)?;
    Ok(bytes)
}

fn run_job<T: Send>(
    runner: &Runner,
    job_size: usize,
    job: impl FnOnce(&JobContext) -> Result<T> + Send,
) -> Result<T> {
    if job_size < MIN_PARALLEL_JOB_SIZE {
        return runner.run_on_current_thread(job);
    }
    runner.run(job)
}

/// Splits `trees` into groups of about equal size. The trees of a group share dictionaries, so
/// large groups compress better, while separate groups are encoded and decoded in parallel.
fn split_into_groups(mut trees: &[Arc<Tree>], node_count: usize) -> Result<Vec<&[Arc<Tree>]>> {
    let nodes_per_group = node_count.div_ceil(8).clamp(1 << 17, 1 << 22);
    // A power of two divides evenly among the threads of most machines.
    let group_count = node_count.div_ceil(nodes_per_group).next_power_of_two();
    let mut groups = Vec::new();
    for remaining_count in (1..=group_count.min(trees.len())).rev() {
        let group;
        (group, trees) = trees.split_at(trees.len() / remaining_count);
        memory::push(&mut groups, group)?;
    }
    Ok(groups)
}

fn decode_model(parts: &[Part], version: u32, job: &JobContext) -> Result<Model> {
    let filter_parts = |kind| parts.iter().filter(move |part| part.kind == kind);
    let decompressor = &mut create_decompressor()?;
    let descriptions: Vec<_> = filter_parts(PartKind::Description).collect();
    let [description] = descriptions[..] else {
        let count = descriptions.len();
        return Err(make_damaged_error(format!(
            "it has {count} description parts; expected 1"
        )));
    };
    let [description] = description.get_arrays()?;
    let Description { schema, task, runs } =
        decode_description(&description.decompress::<u8>(decompressor)?, version)?;

    let groups: Vec<_> = filter_parts(PartKind::Trees).collect();
    let groups = job.map_with(groups.len(), create_decompressor, |decompressor, index| {
        decode_trees(groups[index], version, &schema, &task, decompressor, job)
    })?;
    let mut trees = memory::with_capacity(groups.iter().map(Vec::len).sum())?;
    trees.extend(groups.into_iter().flatten());

    let mut model = Model::from_shared_trees(schema, task, trees, runs)?;
    let mut names = BTreeSet::new();
    for section in filter_parts(PartKind::Section) {
        let [name, bytes] = section.get_arrays()?;
        let name =
            String::from_utf8(name.decompress::<u8>(decompressor)?).map_err(make_damaged_error)?;
        if !names.insert(name.clone()) {
            return Err(make_damaged_error(format!(
                "two sections are named {name:?}"
            )));
        }
        model = attach_section(model, name, bytes.decompress::<u8>(decompressor)?, version)?;
    }
    Ok(model)
}
