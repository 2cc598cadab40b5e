//! Twenty imputed tables beside one of them. Pooling should take less than 20 times one fit.

use std::io::{Result, Write};

use crate::command::{CFA, ESEM};
use crate::inputs::DataDesign;
use crate::runner::BenchmarkRunner;
use crate::timing::measure_command;

/// Every cell with this period counts as imputed. It shares no factor with the numbers of items.
const IMPUTED_PERIOD: usize = 7;

/// Writes `table_count` tables that differ only in their imputed cells, numbered in the column `imp`.
fn write_tables(design: &DataDesign, table_count: u64, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "imp,{}", design.list_items().join(","))?;
    let observed = design.draw(0);
    for number in 1..=table_count {
        let noise = design.draw(number);
        for row in 0..design.row_count {
            write!(out, "{number}")?;
            for item in 0..design.item_count {
                let mut value = observed[(row, item)];
                if (row * design.item_count + item).is_multiple_of(IMPUTED_PERIOD) {
                    value = 0.8 * value + 0.6 * noise[(row, item)];
                }
                write!(out, ",{value:.4}")?;
            }
            writeln!(out)?;
        }
    }
    Ok(())
}

pub fn run_jobs(runner: &BenchmarkRunner) {
    for (kind, format_model) in [CFA, ESEM] {
        for design in [DataDesign::new(9, 3, 301), DataDesign::new(30, 6, 1000)] {
            for (table_count, flags) in [(1, &[][..]), (20, &["--imputation", "imp"][..])] {
                let size = format!("{} items, {} rows", design.item_count, design.row_count);
                runner.run_job(&format!("imputation: {table_count} of 20 tables, {kind}, {size}"), || {
                    let model = runner.write_file("model.lav", |out| out.write_all(format_model(&design).as_bytes()));
                    let data = runner.write_file("data.csv", |out| write_tables(&design, table_count, out));
                    (measure_command(&[&["fit", &model, &data, "--json"][..], flags].concat()), None)
                });
            }
        }
    }
}
