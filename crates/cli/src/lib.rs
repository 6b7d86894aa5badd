//! The fleet command.
