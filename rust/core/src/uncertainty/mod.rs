//! Fits the calibration tables and leaf targets that intervals, sets and quantiles require.

mod calibrate;
mod quantiles;
mod scores;
#[cfg(test)]
mod tests;
