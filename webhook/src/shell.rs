//! The names that the binary answers to, and completions for them.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Arg, Command, CommandFactory, FromArgMatches};
use clap_complete::Shell;

use crate::cli::Cli;
use crate::cluster_flags::command_first;
use crate::output::print;
use crate::usage::with_tip;

const PLUGIN: &str = "kubectl-wasmgate";
/// kubectl runs a program of this name to complete a plugin's arguments.
const PLUGIN_COMPLETER: &str = "kubectl_complete-wasmgate";

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell to write a script for
    shell: Shell,
}

pub fn run(words: Vec<OsString>) -> Result<ExitCode> {
    let mut command = Cli::command();
    match words.first().and_then(|program| Path::new(program).file_name()?.to_str()) {
        Some(PLUGIN) => command = command.bin_name("kubectl wasmgate"),
        Some(PLUGIN_COMPLETER) => {
            let typed: Vec<_> = words[1..].iter().map(|word| word.to_string_lossy().into_owned()).collect();
            command.build();
            return print(&complete_for_kubectl(&command, &typed)).map(|()| ExitCode::SUCCESS);
        }
        _ => {}
    }
    let words = command_first(words);
    let name = words.get(1).and_then(|word| word.to_str()).unwrap_or_default();
    let matches = command.try_get_matches_from(&words).unwrap_or_else(|error| with_tip(error, name).exit());
    Cli::from_arg_matches(&matches)?.run()
}

pub fn completions(args: &CompletionsArgs) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "wasmgate", &mut script);
    print(&String::from_utf8(script)?).map(|()| ExitCode::SUCCESS)
}

/// One candidate a line, then `:4` for "no file names" or `:0` to let the shell offer them.
fn complete_for_kubectl(root: &Command, typed: &[String]) -> String {
    let (current, before) = typed.split_last().map_or(("", typed), |(last, before)| (last, before));
    let command = before.iter().fold(root, |command, word| command.find_subcommand(word).unwrap_or(command));
    let spellings = |flag: &Arg| {
        [flag.get_long().map(|long| format!("--{long}")), flag.get_short().map(|short| format!("-{short}"))]
    };
    let values =
        |argument: &Arg| argument.get_possible_values().into_iter().map(|it| it.get_name().to_owned());
    let awaits_a_value = |flag: &&Arg| {
        flag.get_action().takes_values()
            && spellings(flag).iter().flatten().any(|it| Some(it) == before.last())
    };
    let candidates: Vec<String> = match command.get_arguments().find(awaits_a_value) {
        Some(flag) => values(flag).collect(),
        None if current.starts_with('-') => command.get_arguments().flat_map(spellings).flatten().collect(),
        None => {
            let commands = command.get_subcommands().map(|command| command.get_name().to_owned());
            commands.chain(command.get_positionals().flat_map(values)).collect()
        }
    };
    let lines: String =
        candidates.iter().filter(|it| it.starts_with(current)).map(|it| format!("{it}\n")).collect();
    lines + if candidates.is_empty() { ":0\n" } else { ":4\n" }
}
