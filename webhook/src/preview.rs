//! `wasmgate preview`: flags and printing.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::ValueEnum;
use wasmgate_core::Exception;
use wasmgate_core::names::dns_label;
use wasmgate_loader::{Config, read_all};
use wasmgate_preview::Preview;
use wasmgate_report::counted;

use crate::cli::COULD_NOT_RUN;
use crate::cluster_flags::ClusterFlags;
use crate::output::{print, print_to_stderr};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("proposal").required(true).multiple(true).args(["config", "policies", "write_exceptions"]))]
pub struct Args {
    /// The proposed config file, in place of the current one
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Proposed policies and exceptions, in place of the current ones of their names; may be repeated
    #[arg(long, value_name = "PATH")]
    policies: Vec<PathBuf>,
    /// Compare with this config file [default: what the cluster has in force]
    #[arg(long, value_name = "FILE")]
    current_config: Option<PathBuf>,
    /// Compare with these policies and exceptions; may be repeated [default: what the cluster has in force]
    #[arg(long, value_name = "PATH")]
    current_policies: Vec<PathBuf>,
    /// Judge these manifests, and not what the cluster stores; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1..)]
    paths: Vec<PathBuf>,
    /// Judge only this namespace; with -f, the namespace of objects that name none
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,
    /// Write the exceptions that would cover every violation of the proposed policies to this new file
    #[arg(long, value_name = "FILE")]
    write_exceptions: Option<PathBuf>,
    /// When those exceptions expire, such as 2027-03-01T00:00:00Z
    #[arg(long, value_name = "TIME", requires = "write_exceptions", value_parser = parse_time)]
    expires: Option<String>,
    /// How to print the differences
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let current = match (&args.current_config, &args.current_policies[..]) {
        (None, []) => Config::in_force(&args.cluster.target())
            .context("without --current-config or --current-policies")?,
        (file, paths) => Config::read(file.as_deref())?.with_policy_files(paths)?,
    };
    let proposed = match &args.config {
        None => current.clone(),
        Some(file) => {
            let Config { policy_files, own_namespace, .. } = current.clone();
            Config { policy_files, own_namespace, ..Config::read(Some(file))? }
        }
    };
    let proposed = proposed.with_policy_files(&args.policies)?.with_room_for_builtins();
    let preview = Preview {
        current: &current.with_room_for_builtins(),
        proposed: &proposed,
        namespace: args.namespace.as_deref(),
    };
    let comparison = match &args.paths[..] {
        [] => preview.over_cluster(&args.cluster.target())?,
        paths => {
            preview.over_files(&Vec::from_iter(read_all(paths)?.into_iter().map(|(_, object)| object)))?
        }
    };
    print(&match args.output {
        Format::Text => comparison.to_text(),
        Format::Json => format!("{:#}\n", comparison.to_json()),
    })?;
    if let Some(file) = &args.write_exceptions {
        let exceptions = comparison.exceptions(args.expires.as_deref());
        wasmgate_authoring::write_new_manifests(file, &exceptions)?;
        print_to_stderr(&format!("wrote {} to {}\n", counted(exceptions.len(), "exception"), file.display()));
    }
    Ok(match () {
        () if comparison.affects_writes() => ExitCode::FAILURE,
        () if comparison.is_complete() => ExitCode::SUCCESS,
        () => COULD_NOT_RUN.into(),
    })
}

fn parse_time(text: &str) -> Result<String, String> {
    let time = Exception::parse_time(text)?;
    let is_ahead = std::time::SystemTime::from(time) > std::time::SystemTime::now();
    is_ahead
        .then(|| time.to_string())
        .ok_or_else(|| "it has passed, so the exceptions would waive nothing".to_owned())
}
