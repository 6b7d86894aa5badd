//! The example in `examples/what-exists`.

use fleet_testkit::{Tool, eventually, require};

use super::Guide;
use crate::support::{Checkout, Operator, solo, write};
use crate::wiki::{put, read};

#[test]
fn page_of_what_exists_stays_current_and_keeps_what_a_person_adds() {
    require!(Tool::NatsServer);
    let (home, mut guide) = (solo(), Guide::open("what-exists"));
    let app = Checkout::added(&home, &[], &[]);
    fs_err::copy(guide.folder.join("update.sh"), home.user_home().join("update.sh")).unwrap();
    write(&home.user_home().join(".terminal"), format!("PWD={}", app.path.display()));

    let first = guide.run(&home, "fleet schedule run");
    assert!(first.stdout.contains("# What exists now"), "{first}");
    guide.skip("--budget");

    let shows = |words: &str| {
        eventually(words, || Some(read(&home, "What exists now")).filter(|page| page.contains(words)))
    };
    home.work("mkdir cart; echo x >cart/a; fleet agent done 'Add the cart'", &[]);
    let page = shows("Add the cart");
    put(&home, "What exists now", &page.replacen("\n", "\n\nIt is a shop.\n", 1), 2);
    home.work("echo x >cart/b; fleet agent done 'Add vouchers'", &[]);

    let page = shows("Add vouchers");
    assert!(page.contains("It is a shop.") && page.contains("- `cart`: 2 files"), "{page}");
    assert_eq!(page.matches("Add the cart**").count(), 1, "{page}");
}
