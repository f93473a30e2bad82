//! `check` and `fix`: the chain, run over files instead of requests.

use std::io::{stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use wasmgate_core::{Inventory, KubeVersion, Level};
use wasmgate_files::{Input, Judged, OldObjects, Options, Reference, Repairs, STDIN, Skew};
use wasmgate_loader::{Config, Loader, read_all};
use wasmgate_report::{self as report, Totals};

use crate::cli::COULD_NOT_RUN;
use crate::cluster_flags::ClusterFlags;
use crate::output::{print, print_to_stderr, takes_colour};

#[derive(Args, Debug)]
struct Selection {
    /// A manifest, a node file, a folder of them, or - for standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "PATH", required_unless_present = "kustomize", num_args = 1..)]
    paths: Vec<PathBuf>,
    /// A kustomization's folder, which kustomize or else kubectl renders
    #[arg(short, long, value_name = "DIR", conflicts_with = "paths")]
    kustomize: Option<PathBuf>,
    /// Leave out the files and folders that match this pattern of the .gitignore kind; may be repeated
    #[arg(long, value_name = "PATTERN", conflicts_with = "kustomize")]
    exclude: Vec<String>,
    /// A config file with the policies to run [default: the four built-ins]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Also run the policies in these manifests: WasmPolicies, Kubernetes' admission policies or Kyverno's; may be repeated
    #[arg(long, value_name = "PATH")]
    policies: Vec<PathBuf>,
    /// The Kubernetes version to aim at, such as 1.29; overrides cluster.kubeVersion
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<KubeVersion>,
    /// The namespace of objects that name none [default: the context's with --against-cluster, else default]
    #[arg(short, long, value_parser = wasmgate_core::names::dns_label)]
    namespace: Option<String>,
}

#[derive(Args, Debug)]
pub struct CheckArgs {
    #[command(flatten)]
    selection: Selection,
    /// How to print the findings
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// The mildest finding that gives exit status 1
    #[arg(long, value_name = "LEVEL", default_value = "changed")]
    fail_on: FailOn,
    /// Run the config, policies and exceptions that the cluster has in force, and judge an object that exists there as an UPDATE
    #[arg(long, conflicts_with_all = ["config", "openapi"])]
    in_force: bool,
    /// The manifests that were applied before; an object among them is judged as an UPDATE; may be repeated
    #[arg(long, value_name = "PATH")]
    old: Vec<PathBuf>,
    #[command(flatten)]
    skew: SkewFlags,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum FailOn {
    /// Pass on the changes that the webhook would make anyway
    Refused,
    /// Also fail on what a policy would repair
    Changed,
    /// Also fail on what policies in monitor mode and exceptions report
    Warning,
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

#[derive(Args, Debug)]
#[command(next_help_heading = "Version skew")]
struct SkewFlags {
    /// Use the cluster's facts, and report the kinds and fields that it does not know
    #[arg(long, group = "reference")]
    against_cluster: bool,
    /// Report what a saved OpenAPI v2 or v3 document, a CRD or a folder of them does not know; may be repeated
    #[arg(long, value_name = "PATH", num_args = 1.., group = "reference")]
    openapi: Vec<PathBuf>,
    #[command(flatten)]
    cluster: ClusterFlags,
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
    let in_force = args.in_force.then(|| Config::in_force(&args.skew.cluster.target())).transpose()?;
    let applied: Vec<_> =
        read_all(&args.old).context("--old")?.into_iter().map(|(_, object)| object).collect();
    let old_objects = match () {
        () if !args.old.is_empty() => OldObjects::Applied(&applied),
        () if args.in_force => OldObjects::InCluster,
        () => OldObjects::None,
    };
    let skew = args.skew.open(args.in_force, false)?;
    let files = args.selection.judge(&inputs, in_force, skew, Repairs::NotWanted, old_objects)?;
    let files: Vec<_> = files.iter().map(|file| &file.report).collect();
    let totals = Totals::of(&files);
    // GitHub's runner reads commands from stderr too, and a source line could hold one.
    if args.output != Format::Github {
        print_to_stderr(&report::text(&files, |level| level == Level::Error, takes_colour(&stderr())));
    }
    print(&match args.output {
        Format::Json => report::json(&files),
        Format::Sarif => report::sarif(&files),
        Format::Github => report::github(&files) + &totals.line("to repair"),
        Format::Text => {
            report::text(&files, |level| level != Level::Error, takes_colour(&stdout()))
                + &totals.line("to repair")
        }
    })?;
    let warnings = || {
        files.iter().flat_map(|file| &file.findings).filter(|it| it.finding.level == Level::Warning).count()
    };
    let lesser = match args.fail_on {
        FailOn::Refused => 0,
        FailOn::Changed => totals.changed,
        FailOn::Warning => totals.changed + warnings(),
    };
    Ok(exit_code(&totals, totals.refused + lesser))
}

pub fn fix(args: &FixArgs) -> Result<ExitCode> {
    let reads_stdin = args.selection.paths.iter().any(|path| path.as_os_str() == STDIN);
    ensure!(
        !(args.write && reads_stdin),
        "--write cannot rewrite standard input; leave it out to get the result on stdout"
    );
    let inputs = args.selection.inputs()?;
    let skew = args.skew.open(false, args.drop_unknown)?;
    // Without the cluster's version, a repair could convert to one that it does not serve.
    if let Some(cause) = skew.why_unreadable() {
        bail!("not checked, so nothing was repaired: {cause}");
    }
    let repairs = if args.write || args.diff { Repairs::ToWrite } else { Repairs::ToPrint };
    let mut files = args.selection.judge(&inputs, None, skew, repairs, OldObjects::None)?;
    if args.write {
        wasmgate_files::write_back(&mut files);
    }
    let result = match (args.diff, args.write) {
        (true, _) => files.iter().map(Judged::diff).collect(),
        (false, true) => String::new(),
        (false, false) => wasmgate_files::stream(&mut files),
    };
    let files: Vec<_> = files.iter().map(|file| &file.report).collect();
    let (totals, findings) = (Totals::of(&files), report::text(&files, |_| true, takes_colour(&stderr())));
    if !findings.is_empty() || args.write {
        let changed = if args.diff && !args.write { "to repair" } else { "repaired" };
        print_to_stderr(&(findings + &totals.line(changed)));
    }
    print(&result)?;
    Ok(exit_code(&totals, totals.refused))
}

impl Selection {
    fn inputs(&self) -> Result<Vec<Input>> {
        let Some(folder) = &self.kustomize else {
            return wasmgate_files::read_inputs(&self.paths, &self.exclude).context("--exclude");
        };
        let (input, warnings) = wasmgate_files::kustomize(folder)?;
        print_to_stderr(&warnings);
        Ok(vec![input])
    }

    fn judge<'a>(
        &self,
        inputs: &'a [Input],
        in_force: Option<Config>,
        skew: Skew,
        repairs: Repairs,
        old_objects: OldObjects<'_>,
    ) -> Result<Vec<Judged<'a>>> {
        let config = in_force.map_or_else(|| Config::read(self.config.as_deref()), Ok)?;
        let mut config = config.with_room_for_builtins().with_policy_files(&self.policies)?;
        config.cluster.kube_version = self.kube_version.or(config.cluster.kube_version).or(skew.version());
        let policies = Loader::new()?.policies(&config)?;
        let chain = config.chain(policies, Inventory::of_files());
        chain
            .exceptions()
            .iter()
            .filter_map(|it| chain.unknown_policies_of(it))
            .for_each(|it| tracing::warn!("{it}"));
        let context = &config.policy_files.objects;
        Ok(wasmgate_files::judge(
            inputs,
            chain,
            Options { skew, namespace: self.namespace.clone(), repairs, context, old_objects },
        ))
    }
}

impl SkewFlags {
    fn open(&self, needs_cluster: bool, drops_unknown: bool) -> Result<Skew> {
        let reference = match self.cluster.target() {
            target if self.against_cluster || needs_cluster => Reference::Cluster(target),
            target if target.kubeconfig.is_some() || target.context.is_some() => {
                bail!(
                    "--kubeconfig and --context need --against-cluster, or --in-force of `check`; otherwise no cluster is read"
                )
            }
            _ if self.openapi.is_empty() => Reference::None,
            _ => Reference::OpenApi(&self.openapi),
        };
        Ok(Skew::open(reference, drops_unknown)?)
    }
}

fn exit_code(totals: &Totals, findings: usize) -> ExitCode {
    let could_not_run = totals.errors > 0 || (findings == 0 && totals.not_checked > 0);
    ExitCode::from(if could_not_run { COULD_NOT_RUN } else { u8::from(findings > 0) })
}
