//! Skips tests whose needs are unmet, and never silently.
//!
//! Rust's test harness counts a test that returns early as passed, so each skip is announced on standard
//! error and added to a log that `cargo xtask test` prints at the end.

use std::env;
use std::io::{self, Write};

use fs_err::OpenOptions;

use crate::need::{Need, in_ci};

/// The environment variable that names a file to which each skipped test appends one line.
pub const LOG_VARIABLE: &str = "FLEET_SKIP_LOG";

/// Returns from the test, reporting it as skipped, unless every given [`Need`] or [`Tool`](crate::Tool) is there.
///
/// With `CI=true` an unmet need fails the test instead.
#[macro_export]
macro_rules! require {
    ($($need:expr),+ $(,)?) => {
        // A closure's type is named after the function around it.
        if $crate::skip::should_skip(::std::any::type_name_of_val(&|| ()), &[$($crate::Need::from($need)),+]) {
            return;
        }
    };
}

#[doc(hidden)]
#[track_caller]
pub fn should_skip(closure_in_test: &str, needs: &[Need]) -> bool {
    let missing: Vec<_> =
        needs.iter().filter_map(|need| need.check().err()).map(|error| format!("{error:#}")).collect();
    if missing.is_empty() {
        return false;
    }

    let test = closure_in_test.trim_end_matches("::{{closure}}");
    let missing = missing.join("; ").replace('\n', " ");
    assert!(!in_ci(), "{test} may not be skipped when CI=true: {missing}");

    report(&format!("{test}: {missing}\n")).expect("cannot report a skipped test");
    true
}

/// Each destination gets a single write, so that lines from parallel tests stay whole.
fn report(line: &str) -> io::Result<()> {
    // The harness captures `eprintln!`, but not writes to the handle.
    io::stderr().write_all(format!("SKIPPED {line}").as_bytes())?;

    if let Some(log) = env::var_os(LOG_VARIABLE) {
        OpenOptions::new().create(true).append(true).open(log)?.write_all(line.as_bytes())?;
    }
    Ok(())
}
