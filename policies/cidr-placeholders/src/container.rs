//! What the kubelet or a shell expands in a container's env, command and args.

use std::collections::BTreeSet;

use wasmgate_sdk::Node;

use crate::finding::Doubt;
use crate::{name, token};

const ENV_KEYS: &str = "env envs envvars";

/// Whether what stands under `key` is likely to become a container's env or command line.
pub fn feeds_container(key: &str) -> bool {
    name::ends_with_any(key, ENV_KEYS) || name::ends_with_any(key, "arg args arguments flags")
}

/// Whether something will expand a token before it is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Expanded,
    Uncertain(Doubt),
    Literal,
}

/// The variables that `$(NAME)` can refer to.
#[derive(Default)]
pub struct Environment {
    names: BTreeSet<String>,
    /// One for each `envFrom` source, which may define any name that starts with it.
    prefixes: Vec<String>,
    /// False for the fragment of a container in a custom resource, to which an operator may add.
    pub is_complete: bool,
    /// Whether an entrypoint, which may be a shell, gets the arguments before the program does.
    pub has_entrypoint: bool,
}

impl Environment {
    const MOST_PREFIXES: usize = 32;

    /// The variables that exist before the container's first `env` entry.
    pub fn of(container: Node) -> Self {
        let prefix = |source: Node| source.get("prefix").string().unwrap_or_default();
        let mut prefixes: Vec<_> = container.get("envFrom").children().map(prefix).collect();
        if prefixes.len() > Self::MOST_PREFIXES {
            prefixes = vec![String::new()];
        }
        let is_complete = container.get("image").is_string() && container.get("name").is_string();
        Self { prefixes, is_complete, ..Self::default() }
    }

    /// Every variable that an object defines. A chart or an operator builds its containers from members
    /// such as `extraArgs` and `extraEnv`, which can stand anywhere.
    pub fn gather(object: Node) -> Self {
        let mut all = Self { is_complete: true, ..Self::default() };
        all.gather_under(object);
        all
    }

    fn gather_under(&mut self, node: Node) {
        for member in node.children() {
            let key = member.key();
            if name::ends_with_any(&key, ENV_KEYS) {
                let names =
                    member.children().map(|entry| entry.get("name").string().unwrap_or_else(|| entry.key()));
                names.for_each(|name| self.define(name));
            } else if name::ends_with_any(&key, "envfrom") && member.children().next().is_some() {
                self.prefixes = vec![String::new()];
            } else {
                self.gather_under(member);
            }
        }
    }

    pub fn define(&mut self, name: String) {
        self.names.insert(name);
    }

    /// `before` is the text that leads up to the token.
    pub fn fate(&self, before: &str, token: &str) -> Fate {
        let is_escaped = before.bytes().rev().take_while(|byte| *byte == b'$').count() % 2 == 1;
        let is_reference = token.starts_with("$(") && !is_escaped;
        if is_reference && self.may_define(token::variable(token)) {
            Fate::Expanded
        } else if self.has_entrypoint {
            Fate::Uncertain(Doubt::Entrypoint)
        } else if is_reference && !self.is_complete {
            Fate::Uncertain(Doubt::Operator)
        } else {
            Fate::Literal
        }
    }

    fn may_define(&self, name: &str) -> bool {
        self.names.contains(name)
            || self.prefixes.iter().any(|prefix| name.starts_with(prefix))
            // The kubelet adds these for each Service.
            || name.ends_with("_SERVICE_HOST")
            || name.contains("_PORT_") && name.ends_with("_ADDR")
    }
}

/// The first program to read a container's command line.
#[derive(PartialEq, Eq)]
pub enum Reader {
    /// A shell or another interpreter that is given its program on the line.
    Interpreter,
    /// The image's entrypoint, or a script file.
    Unknown,
    Program,
}

pub fn reader(container: Node) -> Reader {
    let command = container.get("command");
    let has_command = command.children().next().is_some();
    let words = command.children().chain(container.get("args").children()).filter_map(Node::string);
    let (mut has_shell, mut has_interpreter) = (false, false);
    for (position, word) in words.enumerate() {
        let may_be_shell = has_shell || position == 0 && !has_command;
        if may_be_shell && introduces_script(&word) || has_interpreter && matches!(&*word, "-c" | "-e") {
            return Reader::Interpreter;
        }
        let program = name::base(&word).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        // PowerShell takes a script without any flag.
        if name::is_any(program, "powershell powershell.exe") {
            return Reader::Interpreter;
        }
        has_shell |= name::is_shell(&word) || matches!(&*word, "$(SHELL)" | "su");
        has_interpreter = name::is_any(program, "python node perl ruby");
    }
    if has_command && !has_shell { Reader::Program } else { Reader::Unknown }
}

/// Whether a word is `-c`, alone or among other short options, or a Windows equivalent.
fn introduces_script(word: &str) -> bool {
    let is_short_options =
        |letters: &str| letters.len() <= 6 && letters.bytes().all(|byte| byte.is_ascii_alphabetic());
    word.strip_prefix('-').is_some_and(|letters| letters.contains('c') && is_short_options(letters))
        || name::is_any(word, "/c -command")
}
