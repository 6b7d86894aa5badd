//! Runs sessions in warm, sandboxed workspaces.
