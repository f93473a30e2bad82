//! Runs YAML cases through the chain that the webhook runs.

mod case;
mod judge;
mod suite;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use wasmgate_core::{Module, from_value, one_line};

use super::{RegistryArgs, build, print, replace_file};
use case::Case;
use wasmgate_loader::Loader;

#[derive(clap::Args)]
pub struct Args {
    /// Projects, folders of cases, or files of cases
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Test this file, builtin:NAME or oci://REFERENCE, and build nothing
    #[arg(long)]
    module: Option<String>,
    /// Rewrite the cases to expect what the policy does now
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    registry: RegistryArgs,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    updated: usize,
    failed: usize,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let loader = Loader::new()?;
    let stated =
        args.module.as_ref().map(|module| loader.module(&args.registry.source(module))).transpose()?;
    let mut tally = Tally::default();
    let mut built: Option<(PathBuf, Module)> = None;
    for path in &args.paths {
        let files = suite::files(path)?;
        let module = match &stated {
            Some(module) => module,
            None => {
                let project = suite::project(path)?;
                let module = match built.take() {
                    Some((last, module)) if last == project => module,
                    _ => build::build(&project, &loader)?.1,
                };
                &built.insert((project, module)).1
            }
        };
        for file in files {
            run_file(&file, module, args.update, &mut tally).with_context(|| file.display().to_string())?;
        }
    }
    let Tally { passed, updated, failed } = tally;
    ensure!(passed + updated + failed > 0, "the files hold no cases");
    let updated = if args.update { format!(", {updated} updated") } else { String::new() };
    print(&format!("\n{passed} passed, {failed} failed{updated}\n"))?;
    Ok(ExitCode::from(u8::from(failed > 0)))
}

fn run_file(file: &Path, module: &Module, update: bool, tally: &mut Tally) -> Result<()> {
    let decoded = wasmgate_manifest::decode(&std::fs::read(file)?)?;
    let text = decoded.as_str();
    let (mut edits, mut report) = (Vec::new(), String::new());
    for document in wasmgate_manifest::read_documents(text) {
        let document = document.map_err(|malformed| malformed.error)?;
        let line = text[..document.range().start].matches('\n').count() + 1;
        let at = || format!("the case at line {line}");
        let mut case: Case = from_value(document.value()).map_err(anyhow::Error::msg).with_context(at)?;
        let observed = case.run(module, file.parent().unwrap_or(file)).with_context(at)?;
        let mut notes = judge::faults(&case, &observed)?;
        let revised = judge::revised(&case, &observed, document.value());
        let (word, count) = match revised.filter(|revised| update && revised != document.value()) {
            Some(revised) => {
                let edited = document.edit(&revised).with_context(at)?;
                notes.clear();
                if edited.lost_comments > 0 {
                    notes
                        .push(format!("comments removed with what they described: {}", edited.lost_comments));
                }
                edits.push((document.range(), edited.text));
                ("updated", &mut tally.updated)
            }
            None if notes.is_empty() => ("ok", &mut tally.passed),
            None => ("FAILED", &mut tally.failed),
        };
        *count += 1;
        let details: String =
            notes.iter().flat_map(|note| note.lines()).flat_map(|line| ["    ", line, "\n"]).collect();
        let heading = format!("{word:7} {}:{line} {}", file.display(), one_line(&case.name, 200));
        report += &format!("{}\n{details}", heading.trim_end());
    }
    if !edits.is_empty() {
        let mut text = text.to_owned();
        edits.into_iter().rev().for_each(|(range, new)| text.replace_range(range, &new));
        replace_file(file, &decoded.encode(&text))?;
    }
    print(&report)
}
