//! Skills' files, trust, and the choice of skills and lenses.

use fleet_core::hash::Digest;
use fleet_core::input::Input;
use fleet_core::lens::Lens;
use fleet_core::rejection::Rejection;
use fleet_core::skill::{Card, Skill};
use fleet_core::stack::{self, Stacks};
use fleet_core::stage::Reviewer;

use crate::sim::{Sim, desk, parse, verdict};

#[test]
fn card_is_read_as_other_programs_write_it() {
    let plain =
        Card::parse("---\nname: pdf\ndescription: 'Use when: it is a PDF'\n---\nBody", "folder").unwrap();
    let texts = [
        "\u{feff}---\r\ndescription: Use when: it is a PDF\r\nlicense: MIT\r\nallowed-tools: Read\r\n---\r\n",
        "---\ndescription: >\n  Use when:\n  it is a PDF\nmetadata: {version: 2}\n---\n",
        "---\nargument-hint: [a] [b]\ndescription: Use when:\n  it is a PDF\nmetadata:\n---\n",
    ];
    let issue = Card::parse("---\nname: Fix it\ndescription: Fix #12, it's due\n---\n", "pdf").unwrap();
    assert_eq!((issue.name.as_str(), issue.description.as_str()), ("Fix-it", "Fix #12, it's due"));
    texts.into_iter().for_each(|text| assert_eq!(Card::parse(text, "pdf").unwrap(), plain));

    assert!(Card::parse("---\nname: pdf\n---\n", "pdf").unwrap_err().problem.contains("description"));
}

#[test]
fn stack_is_that_of_the_manifests_in_and_above_the_turf() {
    let files = ["Cargo.toml", "app/pubspec.yaml", "web/package.json"];
    let mut found = Stacks::new();
    for manifest in stack::manifests(files.into_iter(), &[parse("app/lib")]) {
        stack::note(&mut found, manifest, "dependencies:\n  flutter:\n    sdk: flutter");
    }
    let offer = |name| Card::parse("---\ndescription: D\n---\n", name).unwrap().offer("it is ours", &found);

    assert_eq!(offer("flutter-widgets").unwrap(), "it is ours, and \"app/pubspec.yaml\" shows flutter");
    assert_eq!((offer("node-style"), offer("release-notes")), (None, Some("it is ours".into())));
}

#[test]
fn skill_from_outside_is_trusted_only_as_the_very_files_that_a_person_saw() {
    let (mut sim, card) = (Sim::with_workers([]), Card::parse("---\ndescription: D\n---\n", "pdf").unwrap());
    let origin = Some("a URL".to_owned());
    let skill = Skill { card, archive: Digest([0x11; 32]), role: None, repo: None, origin, is_trusted: true };
    let trust = |seen: &str| Input::TrustSkill { name: parse("pdf"), seen: seen.into() };
    let is_offered = |sim: &Sim| sim.fleet.skills().any(|skill| skill.reaches(None, None).is_some());

    sim.accept(Input::AddSkill(skill.clone()));
    assert_eq!(
        (sim.refuse(desk(), trust("22")), is_offered(&sim)),
        (Rejection::OtherSkill(parse("pdf")), false)
    );
    sim.accept(trust("11"));
    sim.restart_controller();
    sim.accept(Input::AddSkill(skill.clone()));
    assert!(is_offered(&sim));

    sim.accept(Input::AddSkill(Skill { archive: Digest([0x22; 32]), ..skill }));
    assert!(!is_offered(&sim));
}

#[test]
fn lenses_follow_the_stage_and_what_the_change_touches() {
    let mut sim = Sim::with_workers(["a"]);
    let task = sim.submit_with(|spec| spec.review = Some(Reviewer::default()));
    let lenses = |sim: &Sim, path: &str, patch| {
        Lens::choose(sim.task(task), &[path.into()], patch)
            .into_iter()
            .map(|(lens, _)| lens)
            .collect::<Vec<_>>()
    };

    assert_eq!(lenses(&sim, "", ""), [Lens::Implementer]);
    sim.finish(task);
    assert_eq!(lenses(&sim, "Dockerfile", ""), [Lens::Reviewer]);
    sim.end(task, verdict(true, ""));
    assert_eq!(lenses(&sim, "src/sum.rs", "-password\n+a + b"), [Lens::Quality]);
    assert_eq!(lenses(&sim, "src/sum.rs", "+check(password)"), [Lens::Quality, Lens::Security]);
    assert_eq!(lenses(&sim, "deploy/README.md", ""), [Lens::Quality, Lens::Docs, Lens::Devops]);
}
