//! The crate's error types.

/// The result of any fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The error of a failed call. The message names the cause and, if applicable, the column.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An invalid table, target, weight or group.
    #[error("{0}")]
    Data(String),
    /// A parameter out of range, or inconsistent with another parameter or with the data.
    #[error("{0}")]
    Parameter(String),
    /// An invalid model, or models that cannot be joined.
    #[error("{0}")]
    Model(String),
    /// An invalid or unsupported model file.
    #[error(transparent)]
    File(#[from] FileError),
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The path of the file.
        path: std::path::PathBuf,
        /// The operating system's error.
        source: std::io::Error,
    },
    /// Input that exceeds one of the [`limits`](crate::limits).
    #[error("too many {name}: got {count}, and the limit is {limit}")]
    Limit {
        /// The name of the counted items, such as "rows".
        name: &'static str,
        /// The actual count.
        count: usize,
        /// The maximum count.
        limit: usize,
    },
    /// An allocation failed.
    #[error("out of memory: could not allocate {bytes} bytes")]
    OutOfMemory {
        /// The requested size.
        bytes: usize,
    },
    /// A job was rejected before it started, because it would not fit in memory.
    #[error(
        "{description} would take {:.1} GB, and {:.1} GB of memory are free",
        *required_bytes as f64 / 1e9,
        *available_bytes as f64 / 1e9
    )]
    TooLarge {
        /// A description of the job.
        description: String,
        /// The memory that the job requires.
        required_bytes: usize,
        /// The memory that is available to the process.
        available_bytes: u64,
    },
    /// The progress callback of a [`Runner`](crate::Runner) cancelled the job.
    #[error("interrupted")]
    Interrupted,
}

/// The reason why a model file was rejected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// The file does not start with the signature of a model file.
    #[error("not a bosky model file")]
    NotAModelFile,
    /// The file has a newer format version than this release supports.
    #[error(
        "the model file has format version {version}, which is newer than this release's \
         {supported}; upgrade bosky"
    )]
    UnsupportedVersion {
        /// The file's version.
        version: u32,
        /// The newest version that this release reads.
        supported: u32,
    },
    /// The file ends prematurely.
    #[error("the model file is truncated: its end is missing")]
    Truncated,
    /// The checksum does not match, or the contents are invalid.
    #[error("the model file is damaged: {0}")]
    Damaged(String),
}

/// Returns early with the given [`Error`] variant and message if `$condition` is false.
macro_rules! ensure {
    ($condition:expr, $variant:ident, $($message:tt)+) => {
        let is_satisfied: bool = $condition;
        if !is_satisfied {
            return Err($crate::Error::$variant(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
