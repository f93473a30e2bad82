//! Reads a Corefile into server blocks, with its snippets and imported files put in place.

mod lexer;
mod statement;

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;

pub use lexer::Token;
pub use statement::Statement;

/// Deeper imports than this are taken to be circular.
const DEEPEST_IMPORT: usize = 16;

/// Why a Corefile could not be checked.
pub enum Unreadable<'a> {
    At(&'a Token<'a>, &'static str),
    TooLarge,
}

pub type Result<'a, T> = std::result::Result<T, Unreadable<'a>>;

/// Bounds time and memory, which imports and zones can multiply. A unit is about one short word read.
pub struct Budget(Cell<usize>);

impl Budget {
    pub fn new() -> Self {
        Self(Cell::new(4_000_000))
    }

    pub fn spend(&self, units: usize) -> Result<'static, ()> {
        self.0.set(self.0.get().checked_sub(units).ok_or(Unreadable::TooLarge)?);
        Ok(())
    }
}

/// One key of a ConfigMap. It is split into words only if something imports it.
pub struct File<'a> {
    pub name: &'a str,
    pub text: &'a str,
    tokens: OnceCell<Vec<Token<'a>>>,
}

impl<'a> File<'a> {
    pub fn new(name: &'a str, text: &'a str) -> Self {
        Self { name, text, tokens: OnceCell::new() }
    }
}

pub struct Block<'a> {
    /// As in `example.org:53`.
    pub keys: Vec<&'a str>,
    pub key_tokens: &'a [Token<'a>],
    pub directives: Vec<Directive<'a>>,
}

pub struct Directive<'a> {
    pub line: Statement<'a>,
    pub options: Vec<Statement<'a>>,
}

impl<'a> Directive<'a> {
    pub fn options_named(&self, name: &str) -> impl Iterator<Item = &Statement<'a>> {
        self.options.iter().filter(move |option| option.name() == name)
    }
}

pub struct Reader<'a> {
    files: &'a [File<'a>],
    budget: &'a Budget,
    snippets: BTreeMap<&'a str, &'a [Token<'a>]>,
    blocks: Vec<Block<'a>>,
}

impl<'a> Reader<'a> {
    pub fn new(files: &'a [File<'a>], budget: &'a Budget) -> Self {
        Self { files, budget, snippets: BTreeMap::new(), blocks: Vec::new() }
    }

    pub fn corefile(mut self, file: usize) -> Result<'a, Vec<Block<'a>>> {
        self.read_blocks(self.tokens(file)?, 0)?;
        Ok(self.blocks)
    }

    /// Reads `coredns-custom` as k3s and AKS import it: `*.override` into the main block, `*.server` beside it.
    pub fn custom(mut self) -> Result<'a, Vec<Block<'a>>> {
        let files = self.files;
        let ending = |suffix| (0..files.len()).filter(move |file| files[*file].name.ends_with(suffix));
        for file in ending(".server") {
            self.read_blocks(self.tokens(file)?, 0)?;
        }
        let mut directives = Vec::new();
        for file in ending(".override") {
            directives.extend(self.directives(self.tokens(file)?)?);
        }
        self.blocks.push(Block { keys: vec![".:53"], key_tokens: &[], directives });
        Ok(self.blocks)
    }

    fn read_blocks(&mut self, mut rest: &'a [Token<'a>], depth: usize) -> Result<'a, ()> {
        while let Some(statement) = Statement::take_block(&mut rest, self.budget)? {
            let snippet = statement.name().strip_prefix('(').and_then(|name| name.strip_suffix(')'));
            if statement.name() == "import" {
                for tokens in self.imported(statement, depth)? {
                    self.read_blocks(tokens, depth + 1)?;
                }
            } else if let Some(name) = snippet {
                self.snippets.insert(name, statement.body());
            } else {
                // A file with one server needs no braces.
                let body = statement.server_body()?.unwrap_or_else(|| std::mem::take(&mut rest));
                let keys = statement.words.iter().map(|key| key.text.trim_end_matches(','));
                let keys = keys.filter(|key| !key.is_empty()).collect();
                self.blocks.push(Block {
                    keys,
                    key_tokens: statement.words,
                    directives: self.directives(body)?,
                });
            }
        }
        Ok(())
    }

    fn directives(&self, body: &'a [Token<'a>]) -> Result<'a, Vec<Directive<'a>>> {
        let with_options =
            |line: Statement<'a>| Ok(Directive { line, options: self.statements(line.body(), 0)? });
        self.statements(body, 0)?.into_iter().map(with_options).collect()
    }

    fn statements(&self, mut rest: &'a [Token<'a>], depth: usize) -> Result<'a, Vec<Statement<'a>>> {
        let mut statements = Vec::new();
        while let Some(statement) = Statement::take_line(&mut rest, self.budget)? {
            if statement.name() == "import" {
                for tokens in self.imported(statement, depth)? {
                    statements.extend(self.statements(tokens, depth + 1)?);
                }
            } else {
                statements.push(statement);
            }
        }
        Ok(statements)
    }

    /// Returns the snippet, or the keys of this ConfigMap, that an `import` names.
    fn imported(&self, import: Statement<'a>, depth: usize) -> Result<'a, Vec<&'a [Token<'a>]>> {
        let Some(argument) = import.words.get(1) else { return Ok(Vec::new()) };
        if depth >= DEEPEST_IMPORT {
            return Err(Unreadable::At(argument, "this import leads back to itself"));
        }
        if let Some(snippet) = self.snippets.get(&*argument.text) {
            return Ok(vec![snippet]);
        }
        self.budget.spend(self.files.len())?;
        let (folder, pattern) = argument.text.rsplit_once('/').unwrap_or((".", &argument.text));
        // The pod's mounts are unknown, so keys are matched by file name. A lone `*` in another folder gives no name
        // to go by.
        if pattern == "*" && ![".", "/etc/coredns"].contains(&folder) {
            return Ok(Vec::new());
        }
        let glob = pattern.split_once('*');
        let matches = |name: &str| match glob {
            Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
            None => name == pattern,
        };
        (0..self.files.len())
            .filter(|file| *file != argument.file && matches(self.files[*file].name))
            .map(|file| self.tokens(file))
            .collect()
    }

    fn tokens(&self, position: usize) -> Result<'a, &'a [Token<'a>]> {
        let file = &self.files[position];
        if let Some(tokens) = file.tokens.get() {
            return Ok(tokens);
        }
        let tokens = lexer::tokens(position, file.text)
            .map(|token| self.budget.spend(10).map(|()| token))
            .collect::<Result<_>>()?;
        Ok(file.tokens.get_or_init(|| tokens))
    }
}
