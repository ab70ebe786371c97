//! Numbers that stand for runs and branches within one analysis. They mean nothing in another.

use std::ops::{Index, IndexMut};

/// Declares a number that indexes any list which has an item for each thing that it counts.
macro_rules! indexes {
    ($($(#[$doc:meta])* $name:ident),+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(super) usize);

        impl<T> Index<$name> for [T] {
            type Output = T;

            fn index(&self, index: $name) -> &T {
                &self[index.0]
            }
        }

        impl<T> IndexMut<$name> for [T] {
            fn index_mut(&mut self, index: $name) -> &mut T {
                &mut self[index.0]
            }
        }

        impl<T> Index<$name> for Vec<T> {
            type Output = T;

            fn index(&self, index: $name) -> &T {
                &self[index.0]
            }
        }

        impl<T> IndexMut<$name> for Vec<T> {
            fn index_mut(&mut self, index: $name) -> &mut T {
                &mut self[index.0]
            }
        }
    )+};
}

indexes!(
    /// A run's number among the runs of the window. An older run has a lower one.
    RunIdx,
    /// A tracked branch's number.
    BranchIdx
);

impl RunIdx {
    /// Later than every run.
    pub(super) const MAX: Self = Self(usize::MAX);
}

impl BranchIdx {
    /// The project's default branch.
    pub const DEFAULT: Self = Self(0);
}
