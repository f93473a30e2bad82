//! Finds what a template tool should have replaced in a Corefile. CoreDNS expands only `{$X}` and `{%X%}`.

use crate::address::is_variable;
use crate::corefile::{Block, Statement, Token};

/// The directives whose arguments are only zones, addresses and files. Others, such as `template`, take Go
/// templates and regular expressions.
const PLAIN_DIRECTIVES: [&str; 9] =
    ["forward", "proxy", "grpc", "kubernetes", "bind", "k8s_external", "prometheus", "health", "ready"];

#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    Token,
    /// A word in capitals, such as `UPSTREAMNAMESERVER`. It could be a real zone, file or host.
    BareWord,
    /// A `forward` whose upstream was an empty variable.
    NoUpstream,
    /// An upstream with a part missing, such as `10.0..2` or `:53`.
    Hole,
}

/// The first flaw of each line.
pub fn find<'a>(blocks: &[Block<'a>]) -> Vec<(&'a Token<'a>, Flaw)> {
    let mut flaws = Vec::new();
    for block in blocks {
        flaws.extend(first_placeholder(block.key_tokens));
        for directive in &block.directives {
            flaws.extend(in_directive(directive.line));
            let server_names = directive.options.iter().filter(|option| option.name() == "tls_servername");
            flaws.extend(server_names.filter_map(|option| first_placeholder(option.words)));
            if directive.line.name() == "hosts" {
                let tokens =
                    directive.options.iter().filter_map(|entry| first_placeholder(&entry.words[..1]));
                flaws.extend(tokens);
            }
        }
    }
    // A snippet is here once for each block that imports it.
    flaws.sort_by_key(|(token, _)| (token.file, token.span.start));
    flaws.dedup_by_key(|(token, _)| (token.file, token.span.start));
    flaws
}

fn in_directive(line: Statement<'_>) -> Option<(&Token<'_>, Flaw)> {
    let is_plain = PLAIN_DIRECTIVES.contains(&line.name());
    // A variable may expand to the zone and the upstream together.
    let lacks_upstream =
        line.name() == "forward" && line.words.len() < 3 && !line.arguments().any(is_variable);
    let mut upstreams = line.words.iter().skip(2).filter(|_| line.name() == "forward");
    first_placeholder(if is_plain { line.words } else { &line.words[..1] })
        .or_else(|| upstreams.find(|word| is_hole(&word.text)).map(|word| (word, Flaw::Hole)))
        .or_else(|| lacks_upstream.then(|| (&line.words[0], Flaw::NoUpstream)))
}

fn first_placeholder<'a>(words: &'a [Token<'a>]) -> Option<(&'a Token<'a>, Flaw)> {
    let token = words.iter().find(|word| is_token(&word.text)).map(|word| (word, Flaw::Token));
    token.or_else(|| words.iter().find(|word| is_bare_word(&word.text)).map(|word| (word, Flaw::BareWord)))
}

fn is_token(word: &str) -> bool {
    let is_enclosed = |mark| word.split(mark).count() > 2;
    word.contains("{{")
        || !is_variable(word) && (word.contains(['$', '<']) || is_enclosed("__") || is_enclosed("%"))
}

fn is_hole(upstream: &str) -> bool {
    let address = upstream.split_once("://").map_or(upstream, |(_, rest)| rest);
    let host =
        address.split_once(':').filter(|(_, port)| !port.contains(':')).map_or(address, |(host, _)| host);
    host.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') && host.split('.').any(str::is_empty)
}

fn is_bare_word(word: &str) -> bool {
    word.len() > 3 && !is_variable(word) && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
}
