//! The description part of a file: the model's schema, task and training runs.

use super::errors::{make_damaged_error, make_invalid_code_error};
use super::wire::{Reader, Writer};
use crate::data::{Kind, Label, Labels, Schema, TimeUnit};
use crate::model::{Model, Task, TrainingRun};
use crate::sampling::{ClassWeight, Sampling, Weighting};
use crate::{Result, limits};

pub struct Description {
    pub schema: Schema,
    pub task: Task,
    pub runs: Vec<TrainingRun>,
}

pub fn encode_description(model: &Model) -> Result<Vec<u8>> {
    let mut out = Writer::default();
    write_schema(&mut out, model.schema())?;
    write_task(&mut out, model.task())?;
    out.write_list(model.runs(), write_run)?;
    Ok(out.bytes)
}

pub fn decode_description(bytes: &[u8], version: u32) -> Result<Description> {
    let input = &mut Reader::new(bytes, version);
    let description = Description {
        schema: read_schema(input)?,
        task: read_task(input)?,
        runs: input.read_list(read_run)?,
    };
    input.check_exhausted("description")?;
    Ok(description)
}

fn write_schema(out: &mut Writer, schema: &Schema) -> Result<()> {
    out.write_usize(schema.column_count())?;
    let names = schema.names().unwrap_or_default();
    out.write_list(names, |out, name| out.write_blob(name.as_bytes()))?;
    out.write_list(schema.iter_encoded_columns(), |out, (column, kind)| {
        out.write_usize(column)?;
        write_kind(out, kind)
    })?;
    out.write_list(schema.missing_codes(), Writer::write_f64)
}

fn read_schema(input: &mut Reader) -> Result<Schema> {
    let mut schema = Schema::new_numeric(input.read_usize()?)?;
    let names = input.read_list(Reader::read_string)?;
    if !names.is_empty() {
        schema = schema.with_names(names)?;
    }
    for _ in 0..input.read_usize()? {
        schema = schema.with_kind(input.read_usize()?, read_kind(input)?)?;
    }
    if input.version >= 2 {
        schema = schema.with_missing_codes(input.read_list(Reader::read_f64)?)?;
    }
    Ok(schema)
}

fn write_kind(out: &mut Writer, kind: &Kind) -> Result<()> {
    match *kind {
        Kind::Number => out.write_u8(0),
        Kind::Integer { origin } => {
            out.write_u8(1)?;
            out.write_bytes(&origin.to_le_bytes())
        }
        Kind::Timestamp {
            unit,
            origin,
            zoned,
        } => {
            out.write_u8(2)?;
            out.write_bytes(&unit.to_nanoseconds().to_le_bytes())?;
            out.write_bytes(&origin.to_le_bytes())?;
            out.write_u8(zoned)
        }
        Kind::Duration { unit, origin } => {
            out.write_u8(3)?;
            out.write_bytes(&unit.to_nanoseconds().to_le_bytes())?;
            out.write_bytes(&origin.to_le_bytes())
        }
        Kind::Category {
            ref levels,
            ordered,
        } => {
            if levels.has_dropped_numbers() {
                out.write_u8(5)?;
            } else {
                out.write_u8(4)?;
                write_labels(out, levels)?;
            }
            out.write_u8(ordered)
        }
    }
}

fn read_kind(input: &mut Reader) -> Result<Kind> {
    Ok(match input.read_u8()? {
        0 => Kind::Number,
        1 => Kind::Integer {
            origin: i128::from_le_bytes(input.read_bytes()?),
        },
        2 => Kind::Timestamp {
            unit: read_time_unit(input)?,
            origin: i64::from_le_bytes(input.read_bytes()?),
            zoned: input.read_bool()?,
        },
        3 => Kind::Duration {
            unit: read_time_unit(input)?,
            origin: i64::from_le_bytes(input.read_bytes()?),
        },
        4 => Kind::Category {
            levels: read_labels(input)?,
            ordered: input.read_bool()?,
        },
        5 if input.version >= 2 => Kind::Category {
            levels: Labels::new_dropped_numbers(),
            ordered: input.read_bool()?,
        },
        code => return Err(make_invalid_code_error("column kind", code)),
    })
}

fn read_time_unit(input: &mut Reader) -> Result<TimeUnit> {
    let nanoseconds = i64::from_le_bytes(input.read_bytes()?);
    (TimeUnit::ALL.into_iter())
        .find(|unit| unit.to_nanoseconds() == nanoseconds)
        .ok_or_else(|| make_invalid_code_error("time unit", nanoseconds))
}

fn write_labels(out: &mut Writer, labels: &Labels) -> Result<()> {
    out.write_list(labels.values(), |out, label| match label {
        Label::Bool(value) => {
            out.write_u8(0)?;
            out.write_u8(*value)
        }
        Label::Integer(value) => {
            out.write_u8(1)?;
            out.write_bytes(&value.to_le_bytes())
        }
        Label::Float(value) => {
            out.write_u8(2)?;
            out.write_f64(value)
        }
        Label::Text(value) => {
            out.write_u8(3)?;
            out.write_blob(value.as_bytes())
        }
    })
}

fn read_labels(input: &mut Reader) -> Result<Labels> {
    let labels = input.read_list(|input| match input.read_u8()? {
        0 => input.read_bool().map(Label::Bool),
        1 => input
            .read_bytes()
            .map(i128::from_le_bytes)
            .map(Label::Integer),
        2 => input.read_f64().map(Label::Float),
        3 => input.read_string().map(Label::Text),
        code => Err(make_invalid_code_error("label type", code)),
    })?;
    Labels::try_new(labels)
}

fn write_task(out: &mut Writer, task: &Task) -> Result<()> {
    match task {
        Task::Classification { classes } => {
            out.write_u8(0)?;
            out.write_list(classes, write_labels)
        }
        Task::Regression { output_count } => {
            out.write_u8(1)?;
            out.write_usize(*output_count)
        }
        Task::Isolation {
            sample_size,
            offset,
        } => {
            out.write_u8(2)?;
            out.write_usize(*sample_size)?;
            out.write_f64(offset)
        }
        Task::Embedding => out.write_u8(3),
    }
}

fn read_task(input: &mut Reader) -> Result<Task> {
    let task = match input.read_u8()? {
        0 => Task::Classification {
            classes: input.read_list(read_labels)?,
        },
        1 => Task::Regression {
            output_count: input.read_usize()?,
        },
        2 => Task::Isolation {
            sample_size: input.read_usize()?,
            offset: input.read_f64()?,
        },
        3 => Task::Embedding,
        code => return Err(make_invalid_code_error("task", code)),
    };
    // Validate now, because the trees are built for the task before the model exists.
    task.validate()?;
    Ok(task)
}

fn write_run(out: &mut Writer, run: &TrainingRun) -> Result<()> {
    out.write_u64(run.seed)?;
    out.write_usize(run.tree_indices.start)?;
    out.write_usize(run.tree_indices.end)?;
    let (code, draw_count) = match run.sampling {
        Sampling::All => (0, run.row_count),
        Sampling::WithReplacement(draw_count) => (1, draw_count),
        Sampling::WithoutReplacement(draw_count) => (2, draw_count),
    };
    out.write_u8(code)?;
    out.write_usize(draw_count)?;
    out.write_usize(run.row_count)?;
    out.write_u64(run.fingerprint)?;
    write_weighting(out, &run.weighting)?;
    out.write_u64(run.unordered_fingerprint)?;
    out.write_u8(run.is_tuned)
}

fn write_weighting(out: &mut Writer, weighting: &Weighting) -> Result<()> {
    match weighting {
        Weighting::Version1 => out.write_u8(0),
        Weighting::Version2(ClassWeight::Uniform) => out.write_u8(1),
        Weighting::Version2(ClassWeight::Balanced) => out.write_u8(2),
        Weighting::Version2(ClassWeight::BalancedPerBag) => out.write_u8(3),
        Weighting::Version2(ClassWeight::Explicit(table)) => {
            out.write_u8(4)?;
            out.write_list(table.iter(), |out, weights| {
                out.write_list(weights.iter(), Writer::write_f64)
            })
        }
    }
}

fn read_weighting(input: &mut Reader) -> Result<Weighting> {
    let code = if input.version >= 2 {
        input.read_u8()?
    } else {
        0
    };
    let class_weight = match code {
        0 => return Ok(Weighting::Version1),
        1 => ClassWeight::Uniform,
        2 => ClassWeight::Balanced,
        3 => ClassWeight::BalancedPerBag,
        4 => ClassWeight::Explicit(
            input
                .read_list(|input| input.read_list(Reader::read_f64))?
                .into(),
        ),
        code => return Err(make_invalid_code_error("weighting", code)),
    };
    Ok(Weighting::Version2(class_weight))
}

fn read_run(input: &mut Reader) -> Result<TrainingRun> {
    let seed = input.read_u64()?;
    let tree_indices = input.read_usize()?..input.read_usize()?;
    let code = input.read_u8()?;
    // A 32-bit reader can still predict with a model whose bags it could not redraw.
    let draw_count = usize::try_from(input.read_u64()?).unwrap_or(usize::MAX);
    let row_count = input.read_usize()?;
    let sampling = match code {
        0 => Sampling::All,
        1 => Sampling::WithReplacement(draw_count),
        2 => Sampling::WithoutReplacement(draw_count),
        code => return Err(make_invalid_code_error("sampling method", code)),
    };
    if !(1..=limits::MAX_TOTAL_COUNT).contains(&draw_count)
        || !(1..=limits::MAX_ROWS).contains(&row_count)
    {
        return Err(make_damaged_error(format!(
            "a training run has {draw_count} draws from {row_count} rows; expected 1 to {} \
             draws from 1 to {} rows",
            limits::MAX_TOTAL_COUNT,
            limits::MAX_ROWS
        )));
    }
    let (fingerprint, weighting) = (input.read_u64()?, read_weighting(input)?);
    let (unordered_fingerprint, is_tuned) = match input.version {
        1 => (0, false),
        _ => (input.read_u64()?, input.read_bool()?),
    };
    Ok(TrainingRun {
        seed,
        tree_indices,
        sampling,
        weighting,
        row_count,
        fingerprint,
        unordered_fingerprint,
        is_tuned,
    })
}
