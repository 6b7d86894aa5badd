//! The guides in `examples/`, followed to the letter.

mod migration;
