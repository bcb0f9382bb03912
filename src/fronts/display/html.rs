//! Makes a page of a report and a sample of rows. It has no scripts, and needs no network.

use arrow_array::{ArrayRef, RecordBatch};
use indicatif::{HumanBytes, HumanCount};

use super::distribution::Distribution;
use super::report::{self, Rows};
use super::text::{self, count};
use super::thumbnails;
use crate::base::error::{ErrorKind, Result};
use crate::columns::arrays::list_parts;
use crate::columns::{dtype, structs};
use crate::interface::report::Report;
use crate::jobs::scan::Scan;

/// Only so many flat columns get a chart, and so many rows of a table are shown.
const MOST_CHARTS: usize = 120;
const MOST_ROWS: usize = 1000;
const IMAGE_BYTES: usize = 6 << 20;
const LONGEST_CELL: usize = 200;

/// Returns a whole page.
pub(crate) fn page(report: &Report, scan: &Scan) -> Result<String> {
    Ok(format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<meta name=\"color-scheme\" content=\"light dark\">\n\
         <title>{}</title>\n<body style=\"margin: 2em auto; max-width: 76em; padding: 0 1em\">\n{}</body>\n</html>\n",
        escape(&title(report)),
        fragment(report, scan)?
    ))
}

/// Returns one element, whose styles touch nothing around it.
pub(crate) fn fragment(report: &Report, scan: &Scan) -> Result<String> {
    // Notebooks would typeset whatever stands between dollar signs, unless it has these classes.
    let mut html = format!(
        "<div class=\"shardframe tex2jax_ignore mathjax_ignore\">\n<style>\n{}</style>\n",
        include_str!("report.css")
    );
    html += &format!("<h2>{}</h2>\n<p>", escape(&title(report)));
    for row in report::overview(report) {
        html += &format!("<span class=\"fact\"><small>{}</small> {}</span> ", row[0], escape(&row[1]));
    }
    html += "</p>\n";
    html.extend(
        report::groups(report).chain([report::features(report), report::outline(report)]).map(|rows| table(&rows)),
    );

    // A feature whose kinds conflict cannot be read.
    let readable =
        report.features.iter().filter(|feature| feature.kinds.len() < 2).map(|feature| feature.name.as_str());
    html += &match scan.sample(&Vec::from_iter(readable), MOST_CHARTS) {
        Ok(batches) => charts(&batches)?,
        Err(error) if matches!(error.kind(), ErrorKind::Schema | ErrorKind::Unsupported) => {
            format!("<p>There are no charts, as the files make no table: {}</p>\n", escape(&error.to_string()))
        }
        Err(error) => return Err(error),
    };
    Ok(html + "</div>\n")
}

fn title(report: &Report) -> String {
    let more = report.files.len().saturating_sub(1);
    let first =
        report.files.first().map_or("No files", |file| file.path.rsplit(['/', '\\']).next().unwrap_or_default());
    if more > 0 { format!("{first} and {} more", HumanCount(more as u64)) } else { first.into() }
}

fn escape(raw: &str) -> String {
    let mut escaped = String::new();
    for letter in text::escape(raw).chars() {
        match letter {
            '&' | '<' | '>' | '"' | '\'' => escaped += &format!("&#{};", u32::from(letter)),
            _ => escaped.push(letter),
        }
    }
    escaped
}

fn cell(raw: &str) -> String {
    escape(&console::truncate_str(&text::escape(raw), LONGEST_CELL, "…"))
}

fn table(rows: &Rows) -> String {
    let Some((header, rows)) = rows.split_first() else { return String::new() };
    let row = |cells: &Vec<String>, tag: &str| {
        format!("<tr>{}</tr>\n", String::from_iter(cells.iter().map(|raw| format!("<{tag}>{}</{tag}>", cell(raw)))))
    };
    let body = String::from_iter(rows.iter().take(MOST_ROWS).map(|cells| row(cells, "td")));
    let rest = rows.len().checked_sub(MOST_ROWS + 1).map(|rest| format!("<p>and {} more</p>\n", rest + 1));
    format!("<table>\n{}{body}</table>\n{}", row(header, "th"), rest.unwrap_or_default())
}

fn charts(batches: &[RecordBatch]) -> Result<String> {
    let Some(schema) = batches.first().map(RecordBatch::schema) else { return Ok(String::new()) };
    let (mut cards, mut budget) = (Vec::new(), IMAGE_BYTES);
    for (position, field) in schema.fields().iter().enumerate() {
        let Ok(leaves) = structs::leaves(field) else { continue };
        let flat = batches.iter().map(|batch| structs::split(batch.column(position))).collect::<Result<Vec<_>>>()?;
        for (number, leaf) in leaves.iter().enumerate().take(MOST_CHARTS - cards.len()) {
            let chunks: Vec<_> = flat.iter().map(|columns| columns[number].clone()).collect();
            let images = thumbnails::pick(&chunks, &mut budget);
            let (class, body) = if images.is_empty() {
                let values: Vec<_> = chunks.iter().map(values_of).collect::<Result<_>>()?;
                ("card", Distribution::of(&values).map_or("<small>no values</small>".into(), |found| chart(&found)))
            } else {
                ("card images", String::from_iter(images.iter().map(|url| format!("<img alt=\"\" src=\"{url}\">"))))
            };
            let heading = format!("<h4>{} <small>{}</small></h4>", cell(leaf.name()), cell(&dtype::name_of(leaf)));
            cards.push(format!("<div class=\"{class}\">{heading}{body}</div>\n"));
        }
    }
    cards.sort_by_key(|card| !card.starts_with("<div class=\"card images"));
    let rows = count(batches.iter().map(|batch| batch.num_rows() as u64).sum(), "row");
    let limit =
        if cards.len() == MOST_CHARTS { format!(", for the first {MOST_CHARTS} columns") } else { String::new() };
    Ok(format!(
        "<h3>Values <small>in a sample of {rows}{limit}</small></h3>\n<div class=\"cards\">\n{}</div>\n",
        cards.concat()
    ))
}

/// Returns the innermost values, without those that lie under a null.
fn values_of(array: &ArrayRef) -> Result<ArrayRef> {
    if dtype::list_item(array.data_type()).is_none() {
        return Ok(array.clone());
    }
    let valid = match array.nulls() {
        Some(nulls) => {
            arrow_select::filter::filter(array, &arrow_array::BooleanArray::new(nulls.inner().clone(), None))?
        }
        None => array.clone(),
    };
    list_parts(&valid).map_or(Ok(valid), |(items, _)| values_of(&items))
}

fn chart(distribution: &Distribution) -> String {
    match distribution {
        Distribution::Histogram { least, greatest, counts, others, is_of_sizes } => {
            let tallest = counts.iter().copied().max().unwrap_or(0).max(1);
            let bars = counts.iter().map(|&count| {
                format!("<i title=\"{count}\" style=\"height:{}%\"></i>", (100 * count).div_ceil(tallest))
            });
            let [least, greatest] = [*least, *greatest]
                .map(|end| if *is_of_sizes { HumanBytes(end as u64).to_string() } else { number(end) });
            let others = if *others > 0 { format!("{others} not finite") } else { String::new() };
            format!(
                "<div class=\"bars\">{}</div><div class=\"ends\"><small>{least}</small><small>{others}</small><small>{greatest}</small></div>",
                String::from_iter(bars)
            )
        }
        Distribution::Commonest { values, distinct, total } => {
            let line = |(value, count): &(String, usize)| {
                let share = 100.0 * *count as f64 / *total as f64;
                format!(
                    "<div class=\"share\"><i style=\"width:{share:.1}%\"></i><span>{}</span><small>{share:.1}%</small></div>",
                    cell(value)
                )
            };
            format!(
                "{}<small>{} distinct</small>",
                String::from_iter(values.iter().map(line)),
                HumanCount(*distinct as u64)
            )
        }
    }
}

fn number(value: f64) -> String {
    match value.abs() {
        ..1e15 if value.fract() == 0.0 => format!("{value:.0}"),
        1e-3..1e15 => format!("{value:.3}"),
        _ => format!("{value:.2e}"),
    }
}
