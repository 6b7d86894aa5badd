//! Keeps a trouble that repeats from drowning the log: each line of code may log only so often.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use tracing::callsite::Identifier;
use tracing::{Event, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;

const SPELL: Duration = Duration::from_secs(600);
const LINES_PER_SPELL: u32 = 100;

/// For each place that logs, when its spell began and how often it has tried since.
#[derive(Default)]
pub(super) struct Repeats(Mutex<HashMap<Identifier, (Instant, u32)>>);

impl Repeats {
    fn allows(&self, place: Identifier, now: Instant) -> bool {
        let mut places = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (began, tries) = places.entry(place).or_insert((now, 0));
        if now - *began >= SPELL {
            (*began, *tries) = (now, 0);
        }
        *tries = tries.saturating_add(1);
        *tries <= LINES_PER_SPELL
    }
}

impl<S: Subscriber> Layer<S> for Repeats {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        self.allows(event.metadata().callsite(), Instant::now())
    }
}

#[cfg(test)]
mod tests {
    use tracing::{Span, info_span};

    use super::*;

    #[test]
    fn place_that_has_said_enough_is_quiet_for_a_spell_and_silences_no_other() {
        let _spans = tracing::subscriber::set_default(tracing_subscriber::registry());
        let place = |span: Span| span.metadata().unwrap().callsite();
        let (noisy, other) = (place(info_span!("noisy")), place(info_span!("other")));
        let (repeats, start) = (Repeats::default(), Instant::now());

        assert_eq!((0..1000).filter(|_| repeats.allows(noisy.clone(), start)).count(), 100);
        assert!(repeats.allows(other, start) && repeats.allows(noisy, start + SPELL));
    }
}
