//! Writes the manual's list of commands from the program's own, and holds the manual's commands against it.

use std::path::{Path, PathBuf};

use clap::{Arg, Command};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const HEAD: &str = "# Commands\n\nThe tests write this page from the program. Every command takes `--json`, and its `--help` has examples.\n";

pub(super) fn visible(parent: &Command) -> impl Iterator<Item = &Command> {
    parent.get_subcommands().filter(|command| !command.is_hide_set() && command.get_name() != "help")
}

/// Each command that can be run, with all of its name.
fn leaves<'a>(parent: &'a Command, path: &str) -> Vec<(String, &'a Command)> {
    let below = |command: &'a Command| match format!("{path} {}", command.get_name()) {
        path if visible(command).next().is_some() => leaves(command, &path),
        path => vec![(path, command)],
    };
    visible(parent).flat_map(below).collect()
}

fn arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    command
        .get_arguments()
        .filter(|it| !it.is_hide_set() && !["help", "json"].contains(&it.get_id().as_str()))
}

/// Options that an earlier command has too are only named.
fn reference() -> String {
    let (program, mut page, mut told) = (crate::command(), HEAD.to_owned(), Vec::new());
    for (path, command) in leaves(&program, "fleet") {
        let places: String =
            arguments(command).filter(|it| it.is_positional()).map(|it| format!(" {it}")).collect();
        let about = command.get_about().map_or_default(ToString::to_string);
        page += &format!("\n**`{path}{places}`**: {about}\n");

        let (mut list, mut repeated) = (String::new(), Vec::new());
        for argument in arguments(command) {
            let help = argument.get_help().map_or_default(|help| format!(": {help}"));
            let line = format!("- `{argument}`{help}\n");
            match argument.get_long() {
                Some(name) if told.contains(&line) => repeated.push(format!("`--{name}`")),
                None if help.is_empty() || told.contains(&line) => {}
                _ => list += &line,
            }
            told.push(line);
        }
        if !repeated.is_empty() {
            list += &format!("- As above: {}\n", repeated.join(", "));
        }
        page += &if list.is_empty() { list } else { format!("\n{list}") };
    }
    page
}

fn pages() -> Vec<PathBuf> {
    let within = |folder| {
        fs_err::read_dir(Path::new(ROOT).join(folder)).expect("cannot list").flatten().map(|it| it.path())
    };
    let guides = within("examples").map(|folder| folder.join("README.md"));
    let all = within("docs").chain(guides).chain([Path::new(ROOT).join("README.md")]);
    all.filter(|page| page.extension().is_some_and(|it| it == "md") && page.exists()).collect()
}

/// The first word that is neither a subcommand where one must come, nor an option of the command that it follows.
fn unknown_word<'a>(program: &Command, words: &[&'a str]) -> Option<&'a str> {
    let mut command = program;
    words.iter().copied().find(|word| match word.strip_prefix("--").filter(|name| !name.is_empty()) {
        Some(name) => !command.get_arguments().any(|it| it.get_long() == name.split('=').next()),
        None if command.has_subcommands() && word.bytes().all(|it| it.is_ascii_lowercase()) => {
            command.find_subcommand(word).map(|below| command = below).is_none()
        }
        None => false,
    })
}

#[test]
fn the_manuals_list_of_commands_is_the_programs() {
    let (file, fresh) = (Path::new(ROOT).join("docs/commands.md"), reference());
    let was_true = fs_err::read_to_string(&file).is_ok_and(|page| page == fresh);
    if !was_true {
        fs_err::write(&file, fresh).unwrap();
    }
    assert!(was_true, "docs/commands.md has been written anew; commit it");
}

#[test]
fn every_command_and_option_that_the_manual_shows_exists() {
    let (program, mut calls, mut unknown) = (crate::command(), 0, Vec::new());
    for page in pages() {
        let text = fs_err::read_to_string(&page).unwrap();
        let pieces = text.split(['`', '\n', '|', '&', ';', '#', '(', ')', '"', '\'']);
        for call in pieces.filter_map(|piece| piece.trim().strip_prefix("fleet ")) {
            calls += 1;
            let words: Vec<_> = call.split([' ', '[', ']']).filter(|word| !word.is_empty()).collect();
            unknown
                .extend(unknown_word(&program, &words).map(|word| format!("{word} in {}", page.display())));
        }
    }
    assert!(calls > 200 && unknown.is_empty(), "of {calls} calls: {unknown:#?}");
}
