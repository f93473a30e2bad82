//! Classifies the names of keys and files. Lists of words are single strings, which keeps the module small.

/// Whether `name`, lower-cased and without punctuation, ends in one of the space-separated `endings`.
pub fn ends_with_any(name: &str, endings: &str) -> bool {
    let mut buffer = [0; 24];
    let mut start = buffer.len();
    for byte in name.bytes().rev().filter(u8::is_ascii_alphanumeric).take(start) {
        start -= 1;
        buffer[start] = byte.to_ascii_lowercase();
    }
    endings.as_bytes().split(|byte| *byte == b' ').any(|ending| buffer[start..].ends_with(ending))
}

/// Whether `name` holds one of the space-separated `parts`, in any case.
pub fn mentions_any(name: &str, parts: &str) -> bool {
    let holds = |part: &[u8]| name.as_bytes().windows(part.len()).any(|here| here.eq_ignore_ascii_case(part));
    parts.as_bytes().split(|byte| *byte == b' ').any(holds)
}

/// Whether `word` is one of the space-separated `words`, in any case.
pub fn is_any(word: &str, words: &str) -> bool {
    words.as_bytes().split(|byte| *byte == b' ').any(|known| known.eq_ignore_ascii_case(word.as_bytes()))
}

/// Whether `text` could be a key, a variable or a flag, as opposed to prose.
pub fn is_key(text: &str) -> bool {
    (1..=LONGEST).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./[]".contains(&byte))
}

/// The longest annotation key.
const LONGEST: usize = 317;

/// Returns a name without its folder or annotation prefix. The length is bounded, because the name of a list is
/// examined again for each item.
pub fn base(name: &str) -> &str {
    let tail = tail(name, LONGEST);
    tail.rsplit(['/', '\\']).next().unwrap_or(tail)
}

/// At most the last `length` bytes.
pub fn tail(name: &str, length: usize) -> &str {
    &name[name.ceil_char_boundary(name.len().saturating_sub(length))..]
}

/// Whether the name says that the text under it is a script, a template or a document.
pub fn is_not_config(name: &str) -> bool {
    const EXTENSIONS: &str = "sh bash zsh ksh ps1 psm1 bat py rb pl php js mjs ts lua go groovy awk sql mk \
        service tf hcl rego cue jsonnet libsonnet star vcl tpl tftpl j2 erb hbs ftl in dist example sample \
        md markdown rst adoc txt html htm";
    const ANYWHERE: &str = "template tmpl jinja mustache envsubst readme runbook dashboard makefile \
        dockerfile jenkinsfile last-applied";
    const ENDINGS: &str = "script scripts command commands cmd snippet userdata tpl expr expression query \
        format regex pattern rego description descriptions message summary comment comments note notes help \
        usage doc docs documentation example examples changecause original";
    let name = base(name);
    let mut extensions = name.rsplit('.').take(name.matches('.').count().min(2));
    let last = extensions.next().is_some_and(|extension| is_any(extension, EXTENSIONS));
    let inner = extensions.next().is_some_and(|extension| is_any(extension, "tpl j2 example sample"));
    last || inner || mentions_any(name, ANYWHERE) || ends_with_any(name, ENDINGS)
}

pub fn is_config_file(name: &str) -> bool {
    let extension = name.rsplit('.').next().unwrap_or(name);
    is_any(extension, "yaml yml json toml ini conf cfg config properties env")
}

pub fn is_shell(program: &str) -> bool {
    let program = base(program);
    is_any(
        program.strip_suffix(".exe").unwrap_or(program),
        "sh bash ash dash zsh ksh fish pwsh powershell cmd",
    )
}

/// Whether a key or a variable is about the cluster's own networks, which no application configures.
pub fn is_cluster_network(name: &str) -> bool {
    mentions_any(name, "pod cluster service svc node masq pool routing flannel calico cilium kube cni")
}

pub fn is_allow_list(name: &str) -> bool {
    mentions_any(name, "allow trust whitelist")
}
