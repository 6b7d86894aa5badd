//! The examples at the end of each command's `--help`.

use clap::Command;

const EXAMPLES: &str = include_str!("examples.txt");

/// Gives each command below `parent`, which is called by `path`, the examples that call it.
pub(crate) fn with_examples(parent: Command, path: &str) -> Command {
    parent.mut_subcommands(|command| {
        if command.get_name() == "help" {
            return command;
        }
        let path = format!("{path} {}", command.get_name());
        let calls_it = |line: &&str| {
            line.strip_prefix(&path).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        };
        let examples: String = EXAMPLES.lines().filter(calls_it).map(|line| format!("\n  {line}")).collect();
        let notes = command.get_after_help().map_or_default(|notes| format!("{notes}\n\n"));
        with_examples(command.after_help(format!("{notes}Example:{examples}")), &path)
    })
}

#[cfg(test)]
mod reference;

#[cfg(test)]
mod tests {
    use super::reference::visible;
    use super::*;

    fn without_example(command: &Command) -> Vec<String> {
        let lacks = |command: &Command| {
            !command.get_after_help().is_some_and(|it| it.to_string().contains("\n  fleet "))
        };
        visible(command)
            .flat_map(|it| lacks(it).then(|| it.get_name().to_owned()).into_iter().chain(without_example(it)))
            .collect()
    }

    #[test]
    fn every_command_has_an_example() {
        assert_eq!(without_example(&crate::command()), [""; 0]);
    }

    #[test]
    fn no_commands_description_is_replaced_when_its_options_are_built() {
        let abouts =
            |program: Command| visible(&program).map(|it| it.get_about().cloned()).collect::<Vec<_>>();
        assert_eq!(abouts(crate::command()), abouts(<crate::Cli as clap::CommandFactory>::command()));
    }

    #[test]
    fn every_example_is_a_valid_command() {
        for example in EXAMPLES.lines() {
            let parsed = crate::command().try_get_matches_from(shlex::split(example).unwrap());
            assert!(parsed.is_ok(), "{example}: {}", parsed.unwrap_err());
        }
    }
}
