//! The mask, against a regular expression that does the same.

use fleet_core::mask::Mask;
use proptest::collection::vec;
use proptest::test_runner::{Config, RngSeed};
use proptest::{prop_assert_eq, proptest};
use regex::Regex;

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn longest_value_at_each_place_goes_however_the_text_is_cut_up(
        mut values in vec("[abéè]{1,5}", 1..8),
        text in "[abéè]{0,40}",
        size in 1..9_usize,
    ) {
        let (mask, mut held, mut streamed) = (Mask::new(values.clone(), "#"), Vec::new(), Vec::new());
        for piece in text.as_bytes().chunks(size) {
            held.extend(piece);
            streamed.extend(mask.take(&mut held, false));
        }
        streamed.extend(mask.take(&mut held, true));

        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        let expected = Regex::new(&values.join("|")).unwrap().replace_all(&text, "#");
        prop_assert_eq!(mask.over(&text), &*expected);
        prop_assert_eq!(streamed, expected.as_bytes());
    }
}
