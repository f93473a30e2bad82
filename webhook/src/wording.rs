//! Pieces of the messages that several commands print.

use wasmgate_cluster::Target;

/// The words that make a cure reach the cluster that was examined.
pub fn cluster_flags(target: &Target) -> Vec<String> {
    let file = target.kubeconfig.iter().flat_map(|file| ["--kubeconfig".into(), file.display().to_string()]);
    let context = target.context.iter().flat_map(|name| ["--context".into(), name.clone()]);
    file.chain(context).collect()
}

/// One word for a shell. Quoting fails only on a NUL, which no shell can pass on.
pub fn shell_word(word: &str) -> String {
    shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into_owned()
}
