//! Finds placeholders in a string that may be a whole file, and decides whether its reader expands them.

use std::collections::BTreeSet;

use crate::finding::{Doubt, Finding, Findings, Flaw};
use crate::scanner::{Scalar, Scanner, Style};
use crate::slot::{self, Context, Slot};
use crate::{name, scope, screen, token, value};

/// Files inside files are followed to this depth.
const DEEPEST: u8 = 3;

/// The flaws in the string `text`, which stands under `key`.
pub fn examine(text: &str, key: &str, context: Context) -> Findings {
    examine_at(0, text, key, context)
}

fn examine_at(depth: u8, text: &str, key: &str, context: Context) -> Findings {
    let mut found = Findings::default();
    if !screen::may_be_flawed(text) {
        return found;
    }
    let has_pairs = || token::seek(text, 0, |at, byte| byte == b':' && ends_key(text, at)) < text.len();
    if let Some(slot) = context.slot(key).filter(|_| !has_pairs()) {
        return value::in_slot(text, key, slot);
    }
    if depth > DEEPEST || !screen::may_hold_cidr(text) || name::is_not_config(key) || declares_itself(text) {
        return found;
    }
    let mut offset = 0;
    for text in text.split_inclusive("\n---") {
        let document = Document { text, name: key, depth, ..Document::default() };
        found.absorb(document.read(context).unwrap_or_default(), offset);
        offset += text.len();
    }
    found
}

/// Whether the colon at `at` follows a key, and is not part of an IPv6 address or a comment.
fn ends_key(text: &str, at: usize) -> bool {
    let bytes = text.as_bytes();
    let line = bytes[..at].iter().rev().take(80).take_while(|byte| **byte != b'\n');
    (text[..at].ends_with('"') || bytes.get(at + 1) == Some(&b' ') && !text[..at].ends_with(':'))
        && !line.into_iter().any(|byte| *byte == b'#')
}

fn declares_itself(text: &str) -> bool {
    let text = text.trim_start();
    text.starts_with("#!") || text.starts_with("## template:") || text.contains("\"panels\":")
}

/// Whether a line without a key shows that its file is a script or Markdown.
fn is_script_line(line: &str) -> bool {
    const STARTS: [&str; 14] = [
        "set -", "export ", "if [", "cat ", "echo ", "sed ", "exec ", "source ", "kubectl ", "envsubst",
        "eval ", "printf ", "import ", "```",
    ];
    STARTS.iter().any(|start| line.starts_with(start)) || line.ends_with("; do") || line.ends_with("; then")
}

/// One YAML document, or the whole of any other text.
#[derive(Default)]
struct Document<'a> {
    text: &'a str,
    name: &'a str,
    depth: u8,
    found: Findings,
    /// Names that `NAME=value` has given a value so far.
    assigned: BTreeSet<&'a str>,
    /// The `name` of every item of a name/value list.
    listed: BTreeSet<&'a str>,
    /// The key and the text of the scalar before this one.
    previous: (&'a str, &'a str),
    api_version: &'a str,
    kind: &'a str,
    has_pairs: bool,
    has_command: bool,
    runs_shell: bool,
}

impl<'a> Document<'a> {
    /// Returns `None` if the text turns out to be a script, or an exempt object.
    fn read(mut self, mut context: Context) -> Option<Findings> {
        let text = self.text;
        context.ip_block |= text.contains("cidr");
        context.metallb |= text.contains("metallb.io/");
        context.flannel |=
            name::mentions_any(name::base(self.name), "net-conf flannel") || text.contains("\"Backend\"");
        let has_host_local = text.contains("host-local");
        for scalar in Scanner::new(text, "", context) {
            let content = &text[scalar.span.clone()];
            if scalar.style == Style::Loose && is_script_line(content) {
                return None;
            }
            if scalar.key == scope::OPT_OUT && content == "true" {
                return None;
            }
            if has_host_local
                && scalar.context.slot(scalar.key) == Some(Slot::IpamSubnet)
                && value::is_stand_in(content.trim_end())
            {
                let start = scalar.span.start;
                self.found.add(start..start + content.trim_end().len(), scalar.key, Flaw::StandIn);
            } else if screen::may_be_flawed(content) {
                self.scalar(&scalar, content);
            }
            self.note(&scalar, content);
        }
        (!scope::is_exempt(self.api_version, self.kind)).then(|| self.weigh(context))
    }

    fn scalar(&mut self, scalar: &Scalar<'a>, content: &'a str) {
        let is_argument = matches!(scalar.key, "command" | "args");
        let key = match self.previous {
            ("name" | "key" | "path", name) if scalar.key == "value" => name,
            ("path", path) if scalar.key == "content" => path,
            (list, flag)
                if list == scalar.key && slot::after_flag(flag).is_some() && !content.starts_with('-') =>
            {
                flag
            }
            _ if scalar.key.is_empty() && scalar.context.slot(self.name).is_none() => self.name,
            _ => scalar.key,
        };
        let key = name::base(key);
        let is_json = content.starts_with('{') && token::end_of(content.as_bytes(), 0).is_none();
        let slot = scalar.context.slot(key);
        let mut found = if scalar.style == Style::Block {
            examine_at(self.depth + 1, content, key, scalar.context)
        } else if scalar.style == Style::Quoted && (is_json || content.contains("\\n")) {
            examine_at(self.depth + 1, &unescape(content), key, scalar.context)
        } else if let Some(slot) = slot {
            value::in_slot(content, key, slot)
        } else if !screen::may_hold_cidr(content) || !is_argument && name::is_not_config(key) {
            return;
        } else {
            value::in_words(content, key)
        };
        // A command line starts with a program's name, and flags follow.
        let is_command_line = slot.is_none()
            && scalar.style != Style::Block
            && !content.starts_with('-')
            && content.contains(" -");
        found.0.retain_mut(|finding| {
            let token = &content[finding.span.clone()];
            finding.in_command_line |= is_argument;
            if is_command_line && token.starts_with('$') {
                finding.doubt = Some(Doubt::Entrypoint);
            }
            let variable = token::variable(token);
            let is_earlier_entry =
                token.starts_with("$(") && variable != key && self.listed.contains(variable);
            !(is_earlier_entry || token.starts_with('$') && self.assigned.contains(variable))
        });
        let mut start = scalar.span.start;
        if let ([empty], true) = (&mut found.0[..], content.is_empty()) {
            // An empty span would mean the whole file, so it is widened to the quotes or the comma.
            let before = usize::from(self.text[..start].ends_with(['"', '\'']));
            start -= before;
            empty.span = 0..self.text.ceil_char_boundary(start + before + 1) - start;
        }
        self.found.absorb(found, start);
    }

    fn note(&mut self, scalar: &Scalar<'a>, content: &'a str) {
        match scalar.key {
            "apiVersion" if self.api_version.is_empty() => self.api_version = content,
            "kind" if self.kind.is_empty() => self.kind = content,
            "name" => drop(self.listed.insert(content)),
            "command" | "args" => {
                self.has_command |= scalar.key == "command";
                self.runs_shell |= name::is_shell(content) || content == "-c";
            }
            key if scalar.style == Style::Assigned => drop(self.assigned.insert(key)),
            _ => {}
        }
        self.has_pairs |= !scalar.key.is_empty();
        self.previous = (scalar.key, content);
    }

    /// Drops the findings whose token will be expanded, and marks as doubtful those whose token may be.
    fn weigh(mut self, context: Context) -> Findings {
        let mut found = std::mem::take(&mut self.found);
        if found.0.is_empty() {
            return found;
        }
        let has = |marks: &[&str]| marks.iter().any(|mark| self.text.contains(mark));
        let name = name::base(self.name);
        let is_file = self.has_pairs && (self.text.contains('\n') || name::is_config_file(name));
        let is_infrastructure = !self.api_version.is_empty()
            || context.flannel
            || has(&["cniVersion", "\"ipam\"", "address-pools"]);
        let is_framework = name::mentions_any(name, "application. application- bootstrap. appsettings");
        let has_env_from = has(&["envFrom"]);
        let has_logic = has(&["{{ end", "{{- end", "{{end", "{% end", "{%- end"]);
        let has_installer = name.eq_ignore_ascii_case("cni_network_config")
            || has(&["__KUBERNETES_NODE_NAME__", "__KUBECONFIG_FILEPATH__"]);
        found.0.retain_mut(|finding| {
            let token = &self.text[finding.span.clone()];
            // A command line may refer to an entry that is written after it.
            let is_flag = finding.in_command_line || finding.key.starts_with('-');
            let is_defined = has_env_from || is_flag && self.listed.contains(token::variable(token));
            if token.starts_with("$(") && is_defined || finding.in_command_line && self.runs_shell {
                return false;
            }
            // Istio keeps the template of a gateway's Service in a ConfigMap.
            if finding.is_address && has_logic && token.starts_with("{{") {
                return false;
            }
            let doubt = match token.as_bytes() {
                _ if finding.flaw == Flaw::StandIn && (has_installer || self.depth > 0) => {
                    Some(Doubt::Installer)
                }
                _ if finding.flaw != Flaw::Token => None,
                _ if finding.in_command_line && !self.has_command => Some(Doubt::Entrypoint),
                [b'_', ..] if has_installer => Some(Doubt::Installer),
                [b'{', ..] if has_logic => Some(Doubt::Application),
                _ if is_infrastructure => None,
                [b'$', ..] if is_framework || is_file && !is_about_cluster(finding, token) => {
                    Some(Doubt::Application)
                }
                _ => None,
            };
            finding.doubt = finding.doubt.or(doubt);
            true
        });
        found
    }
}

fn is_about_cluster(finding: &Finding, token: &str) -> bool {
    finding.shaped
        || !name::is_allow_list(&finding.key)
            && (name::is_cluster_network(&finding.key) || name::is_cluster_network(token))
}

/// Undoes `\"` and `\n`, with a space for each backslash so that every byte keeps its position.
fn unescape(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            Some('n') => plain.push_str(" \n"),
            Some('r' | 't') => plain.push_str("  "),
            Some(escaped) => plain.extend([' ', escaped]),
            None => plain.push(character),
        }
    }
    plain
}
