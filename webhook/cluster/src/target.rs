//! Which cluster to talk to, chosen as kubectl chooses it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use crate::Error;

/// The default is the current context of the usual kubeconfig, or else the pod's service account.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

impl Target {
    /// A line for a POSIX shell. It carries `--kubeconfig` and `--context`, so that it reaches this cluster.
    pub fn command(&self, program: &str, arguments: &[&str]) -> String {
        let file = self.kubeconfig.as_ref().map(|file| file.to_string_lossy());
        let words = [program]
            .into_iter()
            .chain(file.iter().flat_map(|file| ["--kubeconfig", file]))
            .chain(self.context.iter().flat_map(|name| ["--context", name]))
            .chain(arguments.iter().copied());
        // Quoting fails only on a NUL, which no shell can pass on.
        let quote = |word: &str| shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into_owned();
        words.map(quote).collect::<Vec<_>>().join(" ")
    }

    pub(crate) async fn config(&self) -> Result<Config, Error> {
        let kubeconfig = match &self.kubeconfig {
            Some(file) => read(file)?,
            None => usual_files().iter().try_fold(Kubeconfig::default(), |merged, file| {
                merged.merge(read(file)?).map_err(|error| unusable(file, &error))
            })?,
        };
        let known: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
        let listed = if known.is_empty() { "it has none".to_owned() } else { format!("it has {known:?}") };
        let context =
            [&self.context, &kubeconfig.current_context].into_iter().flatten().find(|name| !name.is_empty());
        let Some(context) = context.cloned() else {
            let no_context = format!("no context is current, so name one with --context; {listed}");
            return match Config::incluster() {
                Ok(config) if self.kubeconfig.is_none() => Ok(config),
                _ if self.kubeconfig.is_some() || !known.is_empty() => Err(Error::Kubeconfig(no_context)),
                _ => Err(listed_files()
                    .filter(|_| usual_files().is_empty())
                    .map_or(Error::NoCluster, Error::NoKubeconfig)),
            };
        };
        if !known.contains(&context.as_str()) {
            return Err(Error::Kubeconfig(format!("there is no context {context:?}; {listed}")));
        }
        let options = KubeConfigOptions { context: Some(context), ..KubeConfigOptions::default() };
        let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
        config.map_err(|error| Error::Kubeconfig(error.to_string()))
    }
}

fn listed_files() -> Option<OsString> {
    std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty())
}

/// The files of `$KUBECONFIG` that exist, or else the kubeconfig in the home folder.
fn usual_files() -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = match listed_files() {
        Some(list) => std::env::split_paths(&list).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    files.retain(|file| file.exists());
    files
}

fn read(file: &Path) -> Result<Kubeconfig, Error> {
    Kubeconfig::read_from(file).map_err(|error| match error {
        KubeconfigError::ReadConfig(cause, _) => unusable(file, &cause),
        other => unusable(file, &other),
    })
}

/// Keeps only the first line of the cause, because a parser's further lines may quote the file's credentials.
fn unusable(file: &Path, cause: &dyn std::error::Error) -> Error {
    Error::Kubeconfig(format!("{}: {}", file.display(), cause.to_string().lines().next().unwrap_or_default()))
}
