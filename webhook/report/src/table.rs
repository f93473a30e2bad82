//! Findings about stored objects, as rows. Rows are printed as they come, so a column widens when a longer cell
//! arrives.

use wasmgate_core::one_line;

const HEADER: [&str; 4] = ["LEVEL", "NAMESPACE", "OBJECT", "POLICY"];
const FIRST_WIDTHS: [usize; 4] = [12, 12, 24, 19];
/// A longer cell shifts only its own row.
const MAX_WIDTH: usize = 48;

#[derive(Default)]
pub struct Table {
    /// Absent until the header is printed.
    widths: Option<[usize; 4]>,
}

impl Table {
    /// A longer cell or message is cut.
    pub const MAX_TEXT: usize = 4000;

    /// The cells are the level, the namespace, the object and the policy. The first row is preceded by the header.
    pub fn row(&mut self, cells: [Option<&str>; 4], message: &str) -> String {
        let cells = cells.map(|cell| one_line(cell.unwrap_or("-"), Self::MAX_TEXT));
        let is_first = self.widths.is_none();
        let widths = self.widths.get_or_insert(FIRST_WIDTHS);
        for (width, cell) in widths.iter_mut().zip(&cells) {
            *width = cell.chars().count().clamp(*width, MAX_WIDTH);
        }
        let line = |cells: [&str; 4], last: &str| {
            let padded: String =
                cells.iter().zip(*widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
            (padded + last).trim_end().to_owned() + "\n"
        };
        let header = if is_first { line(HEADER, "MESSAGE") } else { String::new() };
        header + &line(cells.each_ref().map(String::as_str), &one_line(message, Self::MAX_TEXT))
    }
}
