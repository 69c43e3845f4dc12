//! Predicts tab-separated rows from standard input with a saved model.
//!
//! ```sh
//! cargo run --release -p bosky --no-default-features --example predict model.bosky < rows.tsv
//! ```
//!
//! The first line names the columns, in any order. An empty field is a missing value, and a time is
//! a count of nanoseconds.

use std::error::Error;
use std::process::ExitCode;
use std::{env, io};

use bosky::data::Clock;
use bosky::{Model, Runner, Value};

fn parse_field(field: &str, clock: Option<Clock>) -> Result<Value<'_>, Box<dyn Error>> {
    Ok(match clock {
        _ if field.is_empty() => Value::Missing,
        Some(clock) => Value::Time(field.parse()?, clock),
        // The model parses a string as a number in a numeric column.
        None => field.into(),
    })
}

fn predict_stdin() -> Result<(), Box<dyn Error>> {
    let path = env::args_os().nth(1).ok_or("usage: predict MODEL < ROWS")?;
    let model = Model::load(path, &Runner::new(1))?;
    let get_clock = |name: &str| {
        let schema = model.schema();
        let column = schema
            .names()?
            .iter()
            .position(|candidate| candidate == name)?;
        schema.get_kind(column).clock()
    };

    let mut lines = io::stdin().lines();
    let header = lines.next().ok_or("the input has no header line")??;
    let columns: Vec<_> = header
        .split('\t')
        .map(|name| (name, get_clock(name)))
        .collect();
    for line in lines {
        let (line, mut record) = (line?, Vec::new());
        for (&(name, clock), field) in columns.iter().zip(line.split('\t')) {
            record.push((name, parse_field(field, clock)?));
        }
        let prediction = model.predict_record(&record)?;
        let fields: Vec<_> = prediction.iter().map(f64::to_string).collect();
        println!("{}", fields.join("\t"));
    }
    Ok(())
}

fn main() -> ExitCode {
    if let Err(error) = predict_stdin() {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
