//! Splits a JSON list or a watch into its items as the bytes arrive, without parsing the items.

#[derive(Debug, PartialEq)]
pub enum Piece {
    Item(Vec<u8>),
    /// All that lies before, between or after items.
    Frame(Vec<u8>),
}

pub struct Splitter {
    /// The brackets that are open where an item starts.
    around_items: &'static [u8],
    open: Vec<u8>,
    in_string: bool,
    escaped: bool,
    pending: Vec<u8>,
}

impl Splitter {
    /// Items are the maps in the lists of one map: a list's objects, or a table's columns and rows.
    pub fn for_list() -> Self {
        Self::new(b"{[")
    }

    /// The items of a watch are its events.
    pub fn for_watch() -> Self {
        Self::new(b"")
    }

    fn new(around_items: &'static [u8]) -> Self {
        Self { around_items, open: Vec::new(), in_string: false, escaped: false, pending: Vec::new() }
    }

    pub fn push(&mut self, chunk: &[u8]) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let mut start = 0;
        for (at, &byte) in chunk.iter().enumerate() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => {
                    if self.open == self.around_items {
                        pieces.push(Piece::Frame(self.take(&chunk[start..at])));
                        start = at;
                    }
                    self.open.push(byte);
                }
                b'}' | b']' => {
                    self.open.pop();
                    if byte == b'}' && self.open == self.around_items {
                        pieces.push(Piece::Item(self.take(&chunk[start..=at])));
                        start = at + 1;
                    }
                }
                _ => {}
            }
        }
        self.pending.extend_from_slice(&chunk[start..]);
        pieces
    }

    /// The size of the piece that is not complete yet, which the caller should bound.
    pub fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    /// Returns the last frame, or `None` if the text was cut short.
    pub fn finish(&mut self) -> Option<Vec<u8>> {
        self.open.is_empty().then(|| self.take(b""))
    }

    fn take(&mut self, end: &[u8]) -> Vec<u8> {
        self.pending.extend_from_slice(end);
        std::mem::take(&mut self.pending)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIST: &str = r#"{"metadata":{"continue":"[{"},"items":[{"a":"}\"\\","b":[{}]},{"c":{}}]}"#;

    #[test]
    fn finds_the_same_items_wherever_chunks_end() {
        let item = |text: &str| Piece::Item(text.into());
        let frame = |text: &str| Piece::Frame(text.into());
        for size in 1..=LIST.len() {
            let mut splitter = Splitter::for_list();
            let chunks = LIST.as_bytes().chunks(size);
            let mut pieces: Vec<_> = chunks.flat_map(|chunk| splitter.push(chunk)).collect();
            pieces.push(Piece::Frame(splitter.finish().unwrap()));
            let head = frame(r#"{"metadata":{"continue":"[{"},"items":["#);
            let first = item(r#"{"a":"}\"\\","b":[{}]}"#);
            assert_eq!(pieces, [head, first, frame(","), item(r#"{"c":{}}"#), frame("]}")]);
        }
    }

    #[test]
    fn a_list_that_is_cut_short_is_an_error() {
        let mut splitter = Splitter::for_list();
        splitter.push(&LIST.as_bytes()[..LIST.len() - 1]);
        assert!(splitter.finish().is_none());
    }
}
