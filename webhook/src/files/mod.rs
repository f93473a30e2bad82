//! `check` and `fix`: the chain, run over files instead of requests.

mod inputs;
mod judge;
pub mod objects;
mod output;
mod places;
mod recognise;
mod report;
mod survey;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use wasmgate_core::{Chain, Inventory, KubeVersion};

use self::inputs::{Input, STDIN};
use self::judge::{Judge, Judged};
use self::output::{print, print_to_stderr};
use self::report::{Level, Totals};
use self::survey::Survey;
use crate::config::Config;
use crate::load::Loader;

#[derive(Args, Debug)]
struct Selection {
    /// A manifest, a node file, a folder of them, or - for standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "PATH", required = true, num_args = 1..)]
    paths: Vec<PathBuf>,
    /// The policies to run [default: the four built-ins]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The Kubernetes version to aim at, such as 1.29; overrides cluster.kubeVersion
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<KubeVersion>,
    /// The namespace of objects that name none
    #[arg(short, long, default_value = "default", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    namespace: String,
}

#[derive(Args, Debug)]
pub struct CheckArgs {
    #[command(flatten)]
    selection: Selection,
    /// How to print the findings
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Args, Debug)]
pub struct FixArgs {
    #[command(flatten)]
    selection: Selection,
    /// Repair the files in place instead of printing them
    #[arg(long)]
    write: bool,
    /// Print a unified diff instead of the documents
    #[arg(long)]
    diff: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn check(args: &CheckArgs) -> Result<ExitCode> {
    let inputs = inputs::gather(&args.selection.paths);
    let files = judge_all(&args.selection, &inputs, false)?;
    let totals = Totals::of(&files);
    print_to_stderr(&report::text(&files, |level| level == Level::Error, &std::io::stderr()));
    print(&match args.output {
        Format::Json => report::json(&files, &totals),
        Format::Text => {
            report::text(&files, |level| level != Level::Error, &std::io::stdout())
                + &totals.line("to repair")
        }
    })?;
    Ok(exit_code(&totals, totals.refused + totals.changed))
}

pub fn fix(args: &FixArgs) -> Result<ExitCode> {
    let reads_stdin = args.selection.paths.iter().any(|path| path.as_os_str() == STDIN);
    ensure!(
        !(args.write && reads_stdin),
        "--write cannot rewrite standard input; leave it out to get the result on stdout"
    );
    let inputs = inputs::gather(&args.selection.paths);
    let mut files = judge_all(&args.selection, &inputs, true)?;
    if args.write {
        files.iter_mut().for_each(output::write_back);
    }
    let stdout = match (args.diff, args.write) {
        (true, _) => files.iter().map(output::diff).collect(),
        (false, true) => String::new(),
        (false, false) => output::stream(&mut files),
    };
    let totals = Totals::of(&files);
    let findings = report::text(&files, |_| true, &std::io::stderr());
    if !findings.is_empty() || args.write {
        print_to_stderr(
            &(findings + &totals.line(if args.diff && !args.write { "to repair" } else { "repaired" })),
        );
    }
    print(&stdout)?;
    Ok(exit_code(&totals, totals.refused))
}

/// Reads everything first, so that a policy sees the Namespaces and CRDs of later files too.
fn judge_all<'a>(selection: &Selection, inputs: &'a [Input], repair: bool) -> Result<Vec<Judged<'a>>> {
    let surveys: Vec<_> = inputs.iter().filter_map(Survey::of).collect();
    let objects: Vec<_> = surveys.iter().flat_map(Survey::objects).collect();
    let objects = || objects.iter().map(|object| &*object.value);
    let inventory = Arc::new(Inventory::of_objects(objects(), &selection.namespace));
    let mut config = Config::read(selection.config.as_deref())?;
    config.cluster.kube_version = selection.kube_version.or(config.cluster.kube_version);
    let chain = Chain::new(Loader::new()?.policies(&config)?, config.cluster, inventory);
    let judge = Judge::new(chain, objects(), &selection.namespace, repair);
    Ok(surveys.iter().map(|survey| judge.file(survey)).collect())
}

fn exit_code(totals: &Totals, findings: usize) -> ExitCode {
    ExitCode::from(if totals.errors > 0 { 2 } else { u8::from(findings > 0) })
}
