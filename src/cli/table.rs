//! Text in aligned columns.

use console::{Alignment, Style, measure_text_width, pad_str, strip_ansi_codes};

use super::{
    flags::Format,
    output::{escape_markdown, paint},
};

pub(super) struct Table<const COLUMNS: usize> {
    /// Each row, with the lines to print beneath it.
    rows: Vec<([String; COLUMNS], String)>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(headings: [&str; COLUMNS]) -> Self {
        Self { rows: vec![(headings.map(|heading| paint(heading, Style::new().bold())), String::new())] }
    }

    pub fn without_headings() -> Self {
        Self { rows: Vec::new() }
    }

    pub fn row(&mut self, cells: [String; COLUMNS]) {
        self.row_with(cells, String::new());
    }

    pub fn row_with(&mut self, cells: [String; COLUMNS], beneath: String) {
        self.rows.push((cells, beneath));
    }

    pub fn render_as(&self, format: Format) -> String {
        if format != Format::Markdown {
            return self.render();
        }
        let line = |cells: &[String; COLUMNS]| {
            format!("| {} |\n", cells.each_ref().map(|cell| escape_markdown(&strip_ansi_codes(cell))).join(" | "))
        };
        let mut lines: Vec<String> = self.rows.iter().map(|(cells, _)| line(cells)).collect();
        lines.insert(1, "| --- ".repeat(COLUMNS) + "|\n");
        lines.concat()
    }

    pub fn render(&self) -> String {
        let width =
            |column: usize| self.rows.iter().map(|(cells, _)| measure_text_width(&cells[column])).max().unwrap_or(0);
        let widths: [usize; COLUMNS] = std::array::from_fn(width);
        let line = |(cells, beneath): &([String; COLUMNS], String)| {
            let padded: Vec<_> =
                cells.iter().zip(widths).map(|(cell, width)| pad_str(cell, width, Alignment::Left, None)).collect();
            format!("{}\n{beneath}", padded.join("  ").trim_end())
        };
        self.rows.iter().map(line).collect()
    }
}
