//! Holds a fleet's state and carries out what the core decides.
