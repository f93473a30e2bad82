//! Pieces of the messages that several commands print.

use wasmgate_cluster::Target;

/// Such as `1 object` or `2 objects`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// With `--kubeconfig` and `--context`, so that a cure reaches the cluster that was examined.
pub fn kubectl(target: &Target) -> String {
    let file =
        target.kubeconfig.iter().map(|file| format!(" --kubeconfig {}", shell_word(&file.to_string_lossy())));
    let context = target.context.iter().map(|name| format!(" --context {}", shell_word(name)));
    format!("kubectl{}", file.chain(context).collect::<String>())
}

/// One word for a shell. Quoting fails only on a NUL, which no shell can pass on.
pub fn shell_word(word: &str) -> String {
    shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into_owned()
}
