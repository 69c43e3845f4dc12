//! The in-memory layout of nodes. The file format does not depend on it.
//!
//! Nodes are stored in preorder, so the left child is the next node and only the right child needs
//! an offset.

/// The unsigned integer that packs a node's right-child offset, column and missing-value direction.
pub trait Link: Copy + Into<u64> {
    /// Keeps the low bits that fit.
    fn from_bits(bits: u64) -> Self;
}

impl Link for u32 {
    fn from_bits(bits: u64) -> Self {
        bits as Self
    }
}

impl Link for u64 {
    fn from_bits(bits: u64) -> Self {
        bits
    }
}

/// One node: 8 bytes, or 12 if the column and the right-child offset need more than 31 bits.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, packed(4))]
pub struct PackedNode<L: Link> {
    /// A split's threshold key, or a leaf's handle.
    pub bound: i32,
    /// `right_offset << shift | column << 1 | missing_left`. A leaf has a right offset of zero, and
    /// its column is the tree's column count.
    link: L,
}

/// Returns the bit position of the right-child offset in a link, for a tree on `column_count`
/// columns. It is the `shift` argument of the methods of [`PackedNode`].
#[inline]
pub fn compute_link_shift(column_count: usize) -> u32 {
    column_count.ilog2() + 2
}

impl<L: Link> PackedNode<L> {
    /// Creates a node with a right-child offset of zero.
    #[inline]
    pub fn new(bound: i32, column: usize, missing_left: bool) -> Self {
        let link = L::from_bits((column as u64) << 1 | u64::from(missing_left));
        Self { bound, link }
    }

    /// Sets the right-child offset, which must still be zero.
    #[inline]
    pub fn set_right_offset(&mut self, offset: usize, shift: u32) {
        self.link = L::from_bits(self.link.into() | (offset as u64) << shift);
    }

    /// Returns the index of the right child minus this node's index; zero for a leaf.
    #[inline(always)]
    pub fn get_right_offset(self, shift: u32) -> usize {
        (self.link.into() >> shift) as usize
    }

    #[inline(always)]
    pub fn is_leaf(self, shift: u32) -> bool {
        self.get_right_offset(shift) == 0
    }

    #[inline(always)]
    pub fn get_column(self, shift: u32) -> usize {
        self.get_doubled_column(shift) / 2
    }

    /// Returns twice the column index, which takes one instruction less than the index itself.
    #[inline(always)]
    pub fn get_doubled_column(self, shift: u32) -> usize {
        (self.link.into() & ((1 << shift) - 2)) as usize
    }

    /// 1 if missing values go left, else 0.
    #[inline(always)]
    pub fn missing_left(self) -> i32 {
        (self.link.into() & 1) as i32
    }

    /// The bound to compare with a key to which [`PackedNode::missing_left`] was added.
    #[inline(always)]
    pub fn adjusted_bound(self) -> i32 {
        self.bound + self.missing_left()
    }

    /// Converts the link to the type `M`, in which it must fit.
    #[inline(always)]
    pub fn cast_link<M: Link>(self) -> PackedNode<M> {
        let link = M::from_bits(self.link.into());
        PackedNode {
            bound: self.bound,
            link,
        }
    }
}

/// A tree's nodes, in the narrowest layout that fits.
#[derive(Clone, Debug, PartialEq)]
pub enum PackedNodes {
    Narrow(Vec<PackedNode<u32>>),
    Wide(Vec<PackedNode<u64>>),
}

impl PackedNodes {
    pub fn len(&self) -> usize {
        match self {
            Self::Narrow(nodes) => nodes.len(),
            Self::Wide(nodes) => nodes.len(),
        }
    }

    /// The size of one node in bytes.
    #[inline(always)]
    pub fn node_size(&self) -> usize {
        match self {
            Self::Narrow(_) => size_of::<PackedNode<u32>>(),
            Self::Wide(_) => size_of::<PackedNode<u64>>(),
        }
    }

    /// The address of the root.
    #[inline(always)]
    pub fn as_ptr(&self) -> *const u8 {
        match self {
            Self::Narrow(nodes) => nodes.as_ptr().cast(),
            Self::Wide(nodes) => nodes.as_ptr().cast(),
        }
    }

    /// Returns the index of the node at the address `node`.
    #[inline(always)]
    pub fn compute_index(&self, node: *const u8) -> usize {
        let byte_offset = node.addr() - self.as_ptr().addr();
        // Each arm divides by a constant, which needs no division instruction.
        match self {
            Self::Narrow(_) => byte_offset / size_of::<PackedNode<u32>>(),
            Self::Wide(_) => byte_offset / size_of::<PackedNode<u64>>(),
        }
    }
}

/// The `(node index, threshold)` of each split whose threshold is not an `f32`, sorted by node.
pub type ExactThresholds = [(u32, f64)];

/// Returns the unrounded threshold of `node`, or `None` if its key encodes it exactly.
#[inline]
pub fn find_exact_threshold(thresholds: &ExactThresholds, node: usize) -> Option<f64> {
    let index = thresholds.binary_search_by_key(&node, |&(node, _)| node as usize);
    index.ok().map(|index| thresholds[index].1)
}
