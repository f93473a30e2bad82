//! `wasmgate audit`: flags, the question before a repair, and printing.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use wasmgate_audit::{Audit, Event, Options, Report};
use wasmgate_core::names::dns_label;
use wasmgate_loader::{Config, Loader, PolicyFiles};
use wasmgate_report::counted;

use crate::cli::COULD_NOT_RUN;
use crate::cluster_flags::ClusterFlags;
use crate::progress::Progress;

#[derive(clap::Args)]
pub struct Args {
    /// A config file with the policies to run beside the cluster's WasmPolicies [default: the four built-ins]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Also run the policies in these manifests: WasmPolicies, Kubernetes' admission policies or Kyverno's; may be repeated
    #[arg(long, value_name = "PATH")]
    policies: Vec<PathBuf>,
    /// Take the config that the cluster's replicas run
    #[arg(long, conflicts_with = "config")]
    in_force: bool,
    /// Audit only this namespace, and no cluster-scoped object
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,
    /// Audit the whole cluster, which is the default; overrides --namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Parts to leave out, such as those that you have no right to read
    #[arg(long, value_name = "PART", value_delimiter = ',')]
    skip: Vec<Part>,
    /// How to print the findings
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// Show the repairs, then apply them; on a terminal it asks first
    #[arg(long)]
    fix: bool,
    /// With --fix, have the API server try each repair and store nothing
    #[arg(long, requires = "fix")]
    dry_run: bool,
    /// With --fix, do not ask
    #[arg(short, long, requires = "fix")]
    yes: bool,
    /// wasmgate's own namespace, in which no policy acts
    #[arg(long, value_name = "NAMESPACE", default_value = "wasmgate-system", value_parser = dns_label)]
    own_namespace: String,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Helm's releases, which need the right to list Secrets
    Helm,
    /// kubectl's last-applied annotations
    LastApplied,
    /// The cluster's WasmPolicies and exceptions
    WasmPolicies,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    #[value(alias = "text")]
    Table,
    Json,
}

impl Args {
    fn options(&self) -> Options {
        Options {
            target: self.cluster.target(),
            namespace: self.namespace.clone().filter(|_| !self.all_namespaces),
            own_namespace: self.own_namespace.clone(),
            helm: !self.skip.contains(&Part::Helm),
            last_applied: !self.skip.contains(&Part::LastApplied),
            wasm_policies: !self.skip.contains(&Part::WasmPolicies),
            fix: self.fix,
        }
    }

    fn asks(&self) -> bool {
        self.fix && !self.dry_run && !self.yes && io::stdin().is_terminal()
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    ensure!(
        !args.asks() || io::stderr().is_terminal(),
        "--fix cannot ask while standard error is redirected; add --yes or --dry-run"
    );
    let config = match args.in_force {
        true => Config { policy_files: PolicyFiles::default(), ..Config::in_force(&args.cluster.target())? },
        false => Config::read(args.config.as_deref())?,
    };
    let config = config.with_policy_files(&args.policies)?;
    let audit = Audit::new(args.options(), config, Arc::new(Loader::new()?))?;
    let report = Report::new(match args.output {
        Format::Table => wasmgate_audit::Format::Table,
        Format::Json => wasmgate_audit::Format::Json,
    });
    let mut printer = Printer { report, progress: Progress::new() };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let result = runtime.block_on(printer.run(audit, args));
    // A name lookup that has timed out must not hold up the exit.
    runtime.shutdown_background();
    let summary = &printer.report.summary;
    match result {
        // A reader that stops early, as `head` does, is no error.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context("cannot write the report"))
        }
        _ if summary.faulty > 0 => Ok(ExitCode::FAILURE),
        Ok(()) if summary.not_checked == 0 => Ok(ExitCode::SUCCESS),
        _ => Ok(COULD_NOT_RUN.into()),
    }
}

struct Printer {
    report: Report,
    progress: Progress,
}

impl Printer {
    async fn run(&mut self, audit: Audit, args: &Args) -> io::Result<()> {
        if let Some(repairs) = audit.run(&mut |event| self.show(event)).await? {
            print(&mut self.progress, &self.report.end_findings())?;
            if repairs.count() > 0 && args.asks() && !is_confirmed(repairs.count())? {
                self.progress.say("nothing was changed");
            } else {
                repairs.apply(args.dry_run, &mut |event| self.show(event)).await?;
            }
        }
        print(&mut self.progress, &self.report.finish())
    }

    fn show(&mut self, event: Event) -> io::Result<()> {
        let text = self.report.add(&event);
        match event {
            Event::Notice(line) => self.progress.say(&line),
            Event::Step(step) => self.progress.begin(step),
            Event::Object | Event::HelmRevision { .. } => self.progress.update(self.report.summary.objects),
            Event::Findings(_) | Event::Repair(_) => return print(&mut self.progress, &text),
        }
        Ok(())
    }
}

fn print(progress: &mut Progress, text: &str) -> io::Result<()> {
    progress.erase();
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}

fn is_confirmed(count: usize) -> io::Result<bool> {
    write!(io::stderr(), "Apply the {} shown above? [y/N] ", counted(count, "repair"))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
