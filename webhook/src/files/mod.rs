//! `check` and `fix`: the chain, run over files instead of requests.

mod inputs;
mod judge;
mod kustomize;
pub mod objects;
mod output;
mod places;
mod recognise;
mod report;
mod skew;
mod survey;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use wasmgate_core::{Chain, Inventory, KubeVersion};

use self::inputs::{Input, STDIN};
use self::judge::{Judge, Judged};
pub use self::output::print;
use self::output::print_to_stderr;
use self::report::{Level, Totals};
use self::skew::{Skew, SkewFlags};
use self::survey::Survey;
use crate::cli::COULD_NOT_RUN;
use wasmgate_loader::Config;
use wasmgate_loader::Loader;

#[derive(Args, Debug)]
struct Selection {
    /// A manifest, a node file, a folder of them, or - for standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "PATH", required_unless_present = "kustomize", num_args = 1..)]
    paths: Vec<PathBuf>,
    /// A kustomization's folder, which kustomize or else kubectl renders
    #[arg(short, long, value_name = "DIR", conflicts_with = "paths")]
    kustomize: Option<PathBuf>,
    /// A config file with the policies to run [default: the four built-ins]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The Kubernetes version to aim at, such as 1.29; overrides cluster.kubeVersion
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<KubeVersion>,
    /// The namespace of objects that name none [default: the context's with --against-cluster, else default]
    #[arg(short, long, value_parser = crate::serve::frontend::dns_label)]
    namespace: Option<String>,
}

#[derive(Args, Debug)]
pub struct CheckArgs {
    #[command(flatten)]
    selection: Selection,
    /// How to print the findings
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    skew: SkewFlags,
}

#[derive(Args, Debug)]
pub struct FixArgs {
    #[command(flatten)]
    selection: Selection,
    /// Repair the files in place instead of printing them
    #[arg(long, conflicts_with = "kustomize")]
    write: bool,
    /// Print a unified diff instead of the documents
    #[arg(long)]
    diff: bool,
    /// Remove the fields that --against-cluster or --openapi does not know, unless that would be unsafe or hide a typo
    #[arg(long, requires = "reference", help_heading = "Version skew")]
    drop_unknown: bool,
    #[command(flatten)]
    skew: SkewFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
    Github,
}

pub fn check(args: &CheckArgs) -> Result<ExitCode> {
    let inputs = args.selection.inputs()?;
    let files = judge_all(&args.selection, &inputs, Skew::open(&args.skew, false)?, false)?;
    let totals = Totals::of(&files);
    // A runner reads commands from stderr too, and a source line could hold one.
    if args.output != Format::Github {
        print_to_stderr(&report::text(&files, |level| level == Level::Error, &std::io::stderr()));
    }
    print(&match args.output {
        Format::Json => report::json(&files, &totals),
        Format::Sarif => report::sarif(&files),
        Format::Github => report::github(&files) + &totals.line("to repair"),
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
    let inputs = args.selection.inputs()?;
    let skew = Skew::open(&args.skew, args.drop_unknown)?;
    // Without the cluster's version, a repair could convert to one that it does not serve.
    if let Some(cause) = skew.why_lost() {
        bail!("not checked, so nothing was repaired: {cause}");
    }
    let mut files = judge_all(&args.selection, &inputs, skew, true)?;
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

impl Selection {
    fn inputs(&self) -> Result<Vec<Input>> {
        Ok(match &self.kustomize {
            Some(folder) => vec![kustomize::render(folder)?],
            None => inputs::gather(&self.paths),
        })
    }
}

/// Reads everything first, so that a policy sees the Namespaces and CRDs of later files too.
fn judge_all<'a>(
    selection: &Selection,
    inputs: &'a [Input],
    mut skew: Skew,
    repair: bool,
) -> Result<Vec<Judged<'a>>> {
    let surveys: Vec<_> = inputs.iter().filter_map(Survey::of).collect();
    let objects: Vec<_> = surveys.iter().flat_map(Survey::objects).collect();
    let objects: Vec<_> = objects.iter().map(|object| &*object.value).collect();
    let namespace = selection.namespace.as_deref().unwrap_or(skew.default_namespace()).to_owned();
    let inventory = Arc::new(Inventory::of_objects(objects.iter().copied(), &namespace));
    let mut config = Config::read(selection.config.as_deref())?;
    config.cluster.kube_version = selection.kube_version.or(config.cluster.kube_version).or(skew.version());
    let chain = Chain::new(Loader::new()?.policies(&config)?, config.cluster, inventory);
    skew.prepare(&objects, &chain, &namespace);
    let mut judge = Judge::new(chain, skew, &objects, &namespace, repair);
    Ok(surveys.iter().map(|survey| judge.file(survey)).collect())
}

fn exit_code(totals: &Totals, findings: usize) -> ExitCode {
    let could_not_run = totals.errors > 0 || (findings == 0 && totals.not_checked > 0);
    ExitCode::from(if could_not_run { COULD_NOT_RUN } else { u8::from(findings > 0) })
}
