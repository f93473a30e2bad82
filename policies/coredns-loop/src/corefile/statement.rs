use super::{Budget, Result, Token, Unreadable};

/// One line of words, and what follows it between braces.
#[derive(Clone, Copy)]
pub struct Statement<'a> {
    /// Never empty.
    pub words: &'a [Token<'a>],
    /// From `{` to `}`, or empty.
    braces: &'a [Token<'a>],
}

impl<'a> Statement<'a> {
    /// Takes a server block, whose keys go on past the end of a line after a comma.
    pub fn take_block(rest: &mut &'a [Token<'a>], budget: &Budget) -> Result<'a, Option<Self>> {
        Self::take(rest, budget, |word| word.text.ends_with(','))
    }

    pub fn take_line(rest: &mut &'a [Token<'a>], budget: &Budget) -> Result<'a, Option<Self>> {
        Self::take(rest, budget, |_| false)
    }

    fn take(
        rest: &mut &'a [Token<'a>],
        budget: &Budget,
        continues: fn(&Token) -> bool,
    ) -> Result<'a, Option<Self>> {
        let Some(first) = rest.first() else { return Ok(None) };
        if is_brace(first) {
            return Err(Unreadable::At(first, "this brace belongs to no block"));
        }
        let goes_on = |pair: &&[Token]| !is_brace(&pair[1]) && (!pair[1].starts_line || continues(&pair[0]));
        let (words, after) = rest.split_at(1 + rest.windows(2).take_while(goes_on).count());
        let (braces, after) = after.split_at(braced_length(after)?);
        *rest = after;
        let text_cost: usize = words.iter().map(|word| 2 + word.text.len() / 8).sum();
        budget.spend(8 + text_cost + braces.len())?;
        Ok(Some(Self { words, braces }))
    }

    pub fn name(self) -> &'a str {
        &self.words[0].text
    }

    pub fn arguments(self) -> impl Iterator<Item = &'a str> {
        self.words[1..].iter().map(|word| &*word.text)
    }

    pub fn body(self) -> &'a [Token<'a>] {
        match self.braces {
            [_, body @ .., _] => body,
            _ => &[],
        }
    }

    /// The body of a server block, if it has braces.
    pub fn server_body(self) -> Result<'a, Option<&'a [Token<'a>]>> {
        match self.braces {
            [] => Ok(None),
            [_, .., last, close] if !close.starts_line && !is_brace(last) => {
                Err(Unreadable::At(close, "a server's closing brace needs a line of its own"))
            }
            _ => Ok(Some(self.body())),
        }
    }
}

fn is_brace(token: &Token) -> bool {
    token.text == "{" || token.text == "}"
}

fn braced_length<'a>(tokens: &'a [Token<'a>]) -> Result<'a, usize> {
    let Some(open) = tokens.first().filter(|token| token.text == "{") else { return Ok(0) };
    let mut depth = 0_usize;
    for (position, token) in tokens.iter().enumerate() {
        depth = depth + usize::from(token.text == "{") - usize::from(token.text == "}");
        if depth == 0 {
            return Ok(position + 1);
        }
    }
    Err(Unreadable::At(open, "this brace is never closed"))
}
