//! Adapters for the programs that do the work.
