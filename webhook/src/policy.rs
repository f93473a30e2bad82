//! The flags and the output of the commands for policy authors.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand, ValueEnum};
use wasmgate_authoring::{
    self as authoring, CaseResult, ImportOptions, ManifestOptions, Manifests, NAMESPACE, Status, Tester,
};
use wasmgate_cluster::{Cluster, WasmPolicy, api_resource};
use wasmgate_core::{Description, GroupVersionKind, ObjectName, PolicySpec, Registry, one_line};
use wasmgate_loader::{Loader, Source};

use crate::cluster_flags::ClusterFlags;
use crate::output::{print, print_to_stderr};

const CLUSTER_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Subcommand)]
pub enum Command {
    /// Show the built-in policies and their settings
    List(ListArgs),
    /// Start a project that holds a working policy and its tests
    New(NewArgs),
    /// Compile a project to NAME.wasm, with cargo or go
    Build(BuildArgs),
    /// Build a policy and run its YAML cases
    Test(TestArgs),
    /// Show what a module says about itself
    Inspect(InspectArgs),
    /// Print the objects that put a module to work in a cluster
    Manifest(ManifestArgs),
    /// Store a module in an OCI registry
    Push(PushArgs),
    /// Turn the policies of Kubernetes, Kyverno or Gatekeeper into wasmgate's
    Import(ImportArgs),
}

#[derive(Args)]
pub struct ListArgs {
    /// How to print them
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
}

#[derive(Args)]
pub struct NewArgs {
    /// The folder to make, or an empty one
    dir: PathBuf,
    /// The policy's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    /// The language to write it in
    #[arg(long, alias = "lang", default_value = "rust")]
    language: Language,
}

#[derive(Args)]
pub struct BuildArgs {
    /// A folder with a Cargo.toml or a go.mod
    #[arg(default_value = ".")]
    dir: PathBuf,
}

#[derive(Args)]
pub struct TestArgs {
    /// Projects, folders of cases, or files of cases
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Test this file, builtin:NAME or oci://REFERENCE, and build nothing
    #[arg(long)]
    module: Option<String>,
    /// Test the policies in these manifests, and build nothing; may be repeated
    #[arg(long, value_name = "PATH", conflicts_with = "module")]
    policies: Vec<PathBuf>,
    /// Rewrite the cases to expect what the policy does now
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    registry: RegistryArgs,
}

#[derive(Args)]
pub struct InspectArgs {
    /// A file, builtin:NAME or oci://REFERENCE
    module: String,
    /// How to print the description; text leaves out what is empty
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    registry: RegistryArgs,
}

#[derive(Args)]
pub struct ManifestArgs {
    /// A file, builtin:NAME or oci://REFERENCE
    module: String,
    /// The name of the WasmPolicy, and of the ConfigMap for a file [default: the module's]
    #[arg(long)]
    name: Option<String>,
    /// Where wasmgate runs, and so where the ConfigMap goes; it must exist
    #[arg(short, long, default_value = NAMESPACE)]
    namespace: String,
    /// Whether the policy acts, or only warns of what it would do [default: its mode in the cluster, else enforce]
    #[arg(long, value_parser = ["enforce", "monitor"])]
    mode: Option<String>,
    /// The policy's settings as a YAML or JSON map, or @FILE
    #[arg(long, value_name = "MAP")]
    settings: Option<String>,
    /// The Secret that the cluster logs in to the registry with
    #[arg(long, value_name = "NAME")]
    pull_secret: Option<String>,
    #[command(flatten)]
    registry: RegistryArgs,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Args)]
pub struct PushArgs {
    /// A .wasm file
    module: PathBuf,
    /// oci://REGISTRY/REPOSITORY:TAG
    reference: String,
    /// Log in as this user [default: the login in Docker's config]
    #[arg(short, long, requires = "password_stdin")]
    username: Option<String>,
    /// Read the user's password or token from stdin
    #[arg(long, requires = "username")]
    password_stdin: bool,
    #[command(flatten)]
    registry: RegistryArgs,
}

#[derive(Args)]
pub struct ImportArgs {
    /// Files of policies with their bindings, params or constraints, or - for stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where wasmgate runs, and so where the ConfigMaps go
    #[arg(short, long, default_value = NAMESPACE)]
    namespace: String,
    /// Write the modules and a config file, wasmgate.yaml, here instead of printing objects
    #[arg(long, value_name = "DIR", conflicts_with = "namespace")]
    out: Option<PathBuf>,
    /// A kind for data.inventory, such as networking.k8s.io/v1/Ingress [default: the template's requires-sync-data]
    #[arg(long, value_name = "APIVERSION/KIND", value_parser = parse_kind)]
    lookup: Vec<GroupVersionKind>,
    /// The OPA program that compiles the Rego
    #[arg(long, default_value = "opa", value_name = "PROGRAM")]
    opa: PathBuf,
    /// Which code of a ConstraintTemplate to take [default: its CEL if it has any]
    #[arg(long)]
    engine: Option<Engine>,
    /// Put every policy in monitor mode, where it only warns of what it would do
    #[arg(long)]
    monitor: bool,
}

#[derive(Args)]
struct RegistryArgs {
    /// Trust this CA for the registry, beside the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Reach the registry without TLS
    #[arg(long)]
    plain_http: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Rust,
    Go,
}

#[derive(Clone, Copy, ValueEnum)]
enum Engine {
    Cel,
    Rego,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let text = match self {
            Self::List(args) => list(&args)?,
            Self::New(args) => new(&args)?,
            Self::Build(args) => format!("{}\n", authoring::build(&args.dir, &Loader::new()?)?.0.display()),
            Self::Test(args) => return test(&args),
            Self::Inspect(args) => inspect(&args)?,
            Self::Manifest(args) => manifest(&args)?,
            Self::Push(args) => push(&args)?,
            Self::Import(args) => import(&args)?,
        };
        print(&text).map(|()| ExitCode::SUCCESS)
    }
}

fn list(args: &ListArgs) -> Result<String> {
    let builtins = authoring::list(&Loader::new()?)?;
    if let Format::Json = args.output {
        return Ok(format!("{:#}\n", authoring::to_json(&builtins)));
    }
    let entry = |Description { name, summary, phase, settings, .. }: &Description| {
        let default = if PolicySpec::DEFAULT_BUILTINS.contains(&&**name) { ", runs by default" } else { "" };
        let settings =
            settings.iter().map(|(key, help)| format!("    {key}: {}\n", help.as_str().unwrap_or_default()));
        format!("builtin:{name} ({}{default})\n  {summary}\n{}", phase.as_str(), String::from_iter(settings))
    };
    Ok(Vec::from_iter(builtins.iter().map(entry)).join("\n"))
}

fn new(args: &NewArgs) -> Result<String> {
    let (language, main_file) = match args.language {
        Language::Rust => (authoring::Language::Rust, "src/lib.rs"),
        Language::Go => (authoring::Language::Go, "main.go"),
    };
    let name = authoring::new_project(&args.dir, args.name.as_deref(), language)?;
    Ok(format!(
        "Made the policy {name} in {}. There, edit {main_file} and policy.yaml, and then:\n  \
         wasmgate policy test\n  wasmgate policy manifest {name}.wasm | kubectl apply --server-side -f -\n",
        args.dir.display()
    ))
}

fn test(args: &TestArgs) -> Result<ExitCode> {
    let loader = Loader::new()?;
    let module = args.module.as_ref().map(|name| loader.module(&args.registry.source(name))).transpose()?;
    let mut tester = if args.policies.is_empty() {
        Tester::new(loader, module)
    } else {
        Tester::of_manifests(loader, &args.policies)?
    };
    let mut statuses = Vec::new();
    for path in &args.paths {
        for suite in tester.suites(path)? {
            for case in suite.run(args.update)? {
                print(&case_report(&suite.file, &case))?;
                statuses.push(case.status);
            }
        }
    }
    ensure!(!statuses.is_empty(), "the files hold no cases");
    let count = |wanted| statuses.iter().filter(|status| **status == wanted).count();
    let [passed, failed, updated] = [Status::Passed, Status::Failed, Status::Updated].map(count);
    let updated = if args.update { format!(", {updated} updated") } else { String::new() };
    print(&format!("\n{passed} passed, {failed} failed{updated}\n"))?;
    Ok(ExitCode::from(u8::from(failed > 0)))
}

fn case_report(file: &Path, case: &CaseResult) -> String {
    let word = match case.status {
        Status::Passed => "ok",
        Status::Failed => "FAILED",
        Status::Updated => "updated",
    };
    let heading = format!("{word:7} {}:{} {}", file.display(), case.line, one_line(&case.name, 200));
    let notes = case.notes.iter().flat_map(|note| note.lines()).flat_map(|line| ["    ", line, "\n"]);
    format!("{}\n{}", heading.trim_end(), notes.collect::<String>())
}

fn inspect(args: &InspectArgs) -> Result<String> {
    let module = Loader::new()?.module(&args.registry.source(&args.module))?;
    Ok(match args.output {
        Format::Json => format!("{:#}\n", authoring::describe(&module)),
        Format::Text => authoring::summarise(&module)?,
    })
}

fn manifest(args: &ManifestArgs) -> Result<String> {
    let options = ManifestOptions {
        module: &args.module,
        source: args.registry.source(&args.module),
        name: args.name.as_deref(),
        namespace: &args.namespace,
        mode: args.mode.as_deref(),
        settings: args.settings.as_deref(),
        pull_secret: args.pull_secret.as_deref(),
    };
    Ok(yaml_stream(&Manifests::of(&options, |name| mode_in_force(&args.cluster, name))?))
}

/// Applying a WasmPolicy that states no mode would turn one in monitor mode to enforce.
fn mode_in_force(cluster: &ClusterFlags, name: &str) -> Option<String> {
    let read = async {
        let cluster = Cluster::find_without_retries(&cluster.target()).await.ok()?;
        let resource = api_resource(&WasmPolicy::gvk().api_version, &WasmPolicy::gvk().kind);
        Some(cluster.object(&resource, &ObjectName::new("", name)).await.ok()?.unwrap_or_default())
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
    let stored = runtime.block_on(async { tokio::time::timeout(CLUSTER_PATIENCE, read).await.ok()? });
    runtime.shutdown_background();
    let mode = stored.as_ref().and_then(|it| Some(it["spec"]["mode"].as_str()?.to_owned()));
    match (&stored, mode.as_deref()) {
        (None, _) => note("no cluster told its mode, so applying this enforces the policy; --mode chooses"),
        (_, Some("monitor")) => {
            note("it stays in monitor mode, as it is in the cluster; --mode enforce ends that")
        }
        _ => {}
    }
    mode
}

fn push(args: &PushArgs) -> Result<String> {
    let mut password = String::new();
    if args.password_stdin {
        password = std::io::read_to_string(std::io::stdin()).context("cannot read the password")?;
    }
    let password = password.trim_end_matches(['\r', '\n']);
    ensure!(!(args.password_stdin && password.is_empty()), "--password-stdin: there is no password on stdin");
    let login = args.username.as_deref().map(|username| (username, password));
    Ok(authoring::push(&args.module, &args.reference, &args.registry.registry(), login)? + "\n")
}

fn import(args: &ImportArgs) -> Result<String> {
    let engine = args.engine.map(|engine| match engine {
        Engine::Cel => authoring::Engine::Cel,
        Engine::Rego => authoring::Engine::Rego,
    });
    let mut import =
        authoring::import(&args.files, &ImportOptions { lookups: &args.lookup, opa: &args.opa, engine })?;
    if args.monitor {
        import.set_monitor_mode();
    }
    import.notes.iter().for_each(|text| note(text));
    Ok(match &args.out {
        Some(folder) => format!("{}\n", import.write_config(folder)?.display()),
        None => yaml_stream(&import.manifests(&args.namespace)?),
    })
}

fn yaml_stream(manifests: &Manifests) -> String {
    if manifests.needs_server_side_apply {
        note("the module is too large for a plain apply; use: kubectl apply --server-side");
    }
    manifests.documents.join("---\n")
}

fn note(text: &str) {
    print_to_stderr(&format!("note: {text}\n"));
}

fn parse_kind(text: &str) -> Result<GroupVersionKind> {
    let (api_version, kind) =
        text.rsplit_once('/').context("expected such as v1/Service or apps/v1/Deployment")?;
    Ok(GroupVersionKind::new(api_version, kind))
}

impl RegistryArgs {
    fn registry(&self) -> Registry {
        Registry { ca_file: self.ca_file.clone(), plain_http: self.plain_http, ..Registry::default() }
    }

    fn source<'a>(&self, module: &'a str) -> Source<'a> {
        match Source::parse(module, Path::new("")) {
            Source::Oci(reference, _) => Source::Oci(reference, self.registry()),
            other => other,
        }
    }
}
