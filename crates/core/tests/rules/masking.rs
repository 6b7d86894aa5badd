//! The mask, against trying every value at every place.

use fleet_core::mask::Mask;
use proptest::collection::vec;
use proptest::test_runner::{Config, RngSeed};
use proptest::{prop_assert_eq, proptest};

fn masked_slowly(values: &[String], text: &str) -> String {
    let (mut masked, mut end) = (String::new(), 0);
    for (place, letter) in text.char_indices() {
        let longest = values.iter().filter(|value| text[place..].starts_with(*value)).map(String::len).max();
        masked.extend((place >= end).then_some(longest.map_or(letter, |_| '#')));
        end = end.max(place + longest.unwrap_or(0));
    }
    masked
}

#[test]
fn value_that_starts_inside_another_leaves_no_tail() {
    let mask = Mask::new(vec!["admin:hunter2".into(), "hunter2-and-more".into()], "#");

    assert_eq!(mask.over("as admin:hunter2-and-more, or admin:hunter2-and"), "as #, or #-and");
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_value_goes_however_the_text_is_cut_up(
        values in vec("[abéè]{1,5}", 1..8),
        text in "[abéè]{0,40}",
        size in 1..9_usize,
    ) {
        let (mask, mut held, mut streamed) = (Mask::new(values.clone(), "#"), Vec::new(), Vec::new());
        for piece in text.as_bytes().chunks(size) {
            held.extend(piece);
            streamed.extend(mask.take(&mut held, false));
        }
        streamed.extend(mask.take(&mut held, true));

        let expected = masked_slowly(&values, &text);
        prop_assert_eq!(mask.over(&text), &*expected);
        prop_assert_eq!(streamed, expected.as_bytes());
    }
}
