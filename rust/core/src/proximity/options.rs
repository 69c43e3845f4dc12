//! The parameters of a proximity index.

/// The definition of proximity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ProximityKind {
    /// The fraction of all trees in which the two rows share a leaf.
    #[default]
    All,
    /// The same fraction among the trees for which both rows are out of bag.
    OutOfBag,
    /// RF-GAP (Rhodes, Cutler and Moon, 2023): the weight of the second row in the first row's
    /// out-of-bag prediction.
    Gap,
}

/// The parameters of [`Proximity::new`](crate::proximity::Proximity::new).
#[derive(Clone, Copy, Debug)]
pub struct ProximityOptions<'a> {
    /// The definition of proximity.
    pub kind: ProximityKind,
    /// If set, only the first `row_count` rows are indexed. The other rows still contribute to the
    /// weights of their leaves.
    pub row_count: Option<usize>,
    /// True by default. False permits approximate neighbors and outlier scores for rows in very
    /// large leaves, in time that is linear in the row count.
    pub exact: bool,
    /// Each indexed row's class index, which must be below the row count. Rows of different classes
    /// have proximity 0.
    pub classes: Option<&'a [u32]>,
}

impl Default for ProximityOptions<'_> {
    fn default() -> Self {
        Self {
            kind: ProximityKind::default(),
            row_count: None,
            exact: true,
            classes: None,
        }
    }
}
