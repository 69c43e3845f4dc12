//! The buffers with which a thread grows a tree, reused across trees and calls.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Result;
use crate::sampling::Bag;
use crate::train::grow::TreeGrower;

/// Its size is proportional to the bag, so it is expensive to allocate.
#[derive(Debug, Default)]
pub struct Workspace {
    pub bag: Bag,
    pub grower: TreeGrower,
}

/// The workspaces that are not in use.
#[derive(Debug, Default)]
pub struct WorkspacePool(Mutex<Vec<Workspace>>);

impl WorkspacePool {
    fn lock_workspaces(&self) -> MutexGuard<'_, Vec<Workspace>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn clear(&self) {
        self.lock_workspaces().clear();
    }

    /// Calls `operation` with a workspace. If `operation` fails, the workspace may be inconsistent
    /// and is dropped.
    pub fn with_workspace<T>(
        &self,
        operation: impl FnOnce(&mut Workspace) -> Result<T>,
    ) -> Result<T> {
        let mut workspace = self.lock_workspaces().pop().unwrap_or_default();
        let result = operation(&mut workspace)?;
        self.lock_workspaces().push(workspace);
        Ok(result)
    }
}
