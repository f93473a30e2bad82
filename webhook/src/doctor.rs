//! `wasmgate doctor`: flags and printing.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use wasmgate_doctor::{Builtins, examine_cluster, examine_node};
use wasmgate_loader::{Config, Loader};

use crate::cli::COULD_NOT_RUN;
use crate::cluster_flags::ClusterFlags;
use crate::output::print;

#[derive(clap::Args)]
pub struct Args {
    /// Look at this host's files instead of a cluster
    #[arg(long, conflicts_with_all = ["namespace", "all_namespaces"])]
    node: bool,
    /// With --node: the folder that holds the host's files, such as a mount or an image [default: /]
    #[arg(long, value_name = "DIR", requires = "node")]
    root: Option<PathBuf>,
    /// Leave out the webhooks and pods that concern only other namespaces [default: all namespaces]
    #[arg(short, long, value_name = "NAMESPACE", value_parser = wasmgate_core::names::dns_label)]
    namespace: Option<String>,
    /// Look at all namespaces, even with --namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// A config file, of which the cluster facts and the settings of the built-ins count
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How to print the findings
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(alias = "table")]
    Text,
    Json,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let builtins = Builtins::load(&Config::read(args.config.as_deref())?, &Loader::new()?)?;
    let target = args.cluster.target();
    let report = if args.node {
        examine_node(&args.root.unwrap_or_else(|| "/".into()), &builtins, &target)?
    } else {
        let namespace = args.namespace.filter(|_| !args.all_namespaces);
        examine_cluster(&target, namespace, builtins).await
    };
    print(&match args.output {
        Format::Text => report.text(),
        Format::Json => report.json(),
    })?;
    Ok(match report.counts() {
        [0, 0, _notes] => ExitCode::SUCCESS,
        [0, _not_checked, _] => COULD_NOT_RUN.into(),
        _ => ExitCode::FAILURE,
    })
}
