//! Fleet's ids, states and rules, free of I/O.
