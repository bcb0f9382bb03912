//! Collects the images of some rows, with their labels and boxes. The browser decodes and scales them.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::pixels;
use crate::columns::arrays::{as_bytes, list_parts};
use crate::columns::media::Media;
use crate::columns::show::{BRIEF, Detail};

/// Image files are embedded as they are, up to this size in all.
pub(super) const PAGE_BYTES: usize = 8 << 20;
const MOST_BOXES: usize = 100;
const CAPTION: Detail = Detail { characters: 80, ..BRIEF };

/// The name of a flat column, and its value in one row.
type Cell<'a> = (&'a str, ArrayRef);

pub(super) struct Pictures {
    pub bytes_left: usize,
    galleries: Vec<Gallery>,
}

#[derive(Default, serde::Serialize)]
struct Gallery {
    name: String,
    pictures: Vec<Picture>,
    /// Why some image is not shown.
    remark: Option<&'static str>,
    /// Of the `offered` images, those whose number ends in so many zero bits are kept.
    halvings: u32,
    offered: usize,
}

#[derive(serde::Serialize)]
struct Picture {
    url: String,
    row: u64,
    caption: String,
    boxes: Vec<Value>,
    file_bytes: usize,
    /// How many halvings of its gallery it outlasts.
    rank: u32,
}

fn words(name: &str) -> impl Iterator<Item = String> {
    name.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

pub(super) fn is_label(name: &str) -> bool {
    const WORDS: [&str; 9] = ["label", "labels", "class", "classes", "category", "target", "targets", "caption", "y"];
    words(name).any(|word| WORDS.contains(&&*word))
}

impl Pictures {
    pub fn new(bytes_left: usize) -> Self {
        Self { bytes_left, galleries: Vec::new() }
    }

    pub fn add(&mut self, row: u64, cells: &[Cell]) {
        for (name, cell) in cells {
            let Some((file, media)) = image_file(cell) else { continue };
            let position = self.galleries.iter().position(|gallery| gallery.name == *name).unwrap_or_else(|| {
                self.galleries.push(Gallery { name: (*name).into(), ..Gallery::default() });
                self.galleries.len() - 1
            });
            let gallery = &mut self.galleries[position];
            if media == Media::Tiff {
                gallery.remark = Some("Browsers do not show TIFF.");
                continue;
            }
            let (rank, file_bytes) = (gallery.offered.trailing_zeros(), file.len());
            gallery.offered += 1;
            // Every second picture makes room, so that those which stay are still spread over the data.
            while rank >= gallery.halvings && file_bytes > self.bytes_left && gallery.pictures.len() > 1 {
                gallery.halvings += 1;
                let dropped = gallery.pictures.extract_if(.., |picture| picture.rank < gallery.halvings);
                self.bytes_left += dropped.map(|picture| picture.file_bytes).sum::<usize>();
            }
            if rank >= gallery.halvings && file_bytes <= self.bytes_left {
                self.bytes_left -= file_bytes;
                let url = format!("data:image/{};base64,{}", media.name().to_lowercase(), BASE64_STANDARD.encode(file));
                let (caption, boxes) = (caption(name, cells), boxes(cells));
                gallery.pictures.push(Picture { url, row, caption, boxes, file_bytes, rank });
            }
            if gallery.pictures.len() < gallery.offered {
                gallery.remark.get_or_insert("Some are left out, to keep the page small.");
            }
        }
    }

    pub fn view(self) -> Value {
        json!(self.galleries)
    }
}

/// Returns the first value of bytes in a cell if that is an image, or a PNG of its pixels.
fn image_file(cell: &ArrayRef) -> Option<(Vec<u8>, Media)> {
    let (mut values, mut shape) = (cell.clone(), Vec::new());
    while let Some((items, bounds)) = list_parts(&values).filter(|_| values.null_count() == 0) {
        shape.push(*bounds.get(1)?);
        values = items;
    }
    if !values.data_type().is_binary() {
        return pixels::to_png(&values, &shape).map(|file| (file, Media::Png));
    }
    let file = as_bytes(&values).ok()?.iter().flatten().next()?.to_vec();
    Media::of(&file).filter(|media| media.is_image()).map(|media| (file, media))
}

/// Returns the items of a cell that is a list, or else the cell.
fn items(cell: &ArrayRef) -> ArrayRef {
    list_parts(cell).map_or_else(|| cell.clone(), |(items, _)| items)
}

fn show(values: &ArrayRef, item: usize) -> String {
    let shown = CAPTION.show_cell(values, item);
    shown.strip_prefix('"').map_or(shown.clone(), |text| text.replacen("\"…", "…", 1).trim_end_matches('"').into())
}

/// Shows the labels of a row. Of `y_train` and `y_test`, an image `x_train` gets the first.
fn caption(image: &str, cells: &[Cell]) -> String {
    let labels = || cells.iter().filter(|(name, _)| is_label(name) && *name != image && !name.contains("object"));
    let kinship = |name: &str| words(name).filter(|word| words(image).any(|own| own == *word)).count();
    let nearest = labels().map(|(name, _)| kinship(name)).max();
    let own = labels().filter(|(name, cell)| Some(kinship(name)) == nearest && !items(cell).data_type().is_nested());
    Vec::from_iter(own.take(2).map(|(_, cell)| show(cell, 0))).join(", ")
}

/// Finds boxes as TensorFlow's detection API or TFDS stores them, in shares of the image's sides.
fn boxes(cells: &[Cell]) -> Vec<Value> {
    let find = |end: &str| cells.iter().find(|(name, _)| name.ends_with(end)).map(|(_, cell)| items(cell));
    let floats = |values: ArrayRef| {
        let floats = arrow_cast::cast(&values, &DataType::Float64).ok().filter(|_| values.data_type().is_floating())?;
        Some(Vec::from_iter(floats.as_primitive::<Float64Type>().iter().map(|it| it.unwrap_or(f64::NAN))))
    };
    let by_sides = || {
        let sides = ["ymin", "xmin", "ymax", "xmax"].map(|side| floats(find(&format!("bbox/{side}"))?));
        let sides = sides.into_iter().collect::<Option<Vec<_>>>()?;
        Some(Vec::from_iter(
            (0..sides.iter().map(Vec::len).min()?).flat_map(|it| sides.iter().map(move |side| side[it])),
        ))
    };
    let corners = by_sides().or_else(|| floats(items(&find("bbox")?))).unwrap_or_default();
    let names = ["object/class/text", "object/class/label", "objects/label"].into_iter().find_map(find);
    let is_inside = |sides: &[f64; 4]| sides.iter().all(|side| (-0.5..=1.5).contains(side));
    let place = |(number, &[top, left, bottom, right]): (usize, &[f64; 4])| {
        let label = names.as_ref().filter(|names| number < names.len()).map(|names| show(names, number));
        json!({"place": ([left, top, right - left, bottom - top].map(|share| format!("{:.2}", 100.0 * share))), "label": label})
    };
    corners.as_chunks().0.iter().enumerate().filter(|(_, sides)| is_inside(sides)).take(MOST_BOXES).map(place).collect()
}
