//! Sums up what values of bytes hold: their sizes, and whether they are images, sounds or arrays.

use std::collections::BTreeSet;

use super::report::FeatureReport;
use crate::columns::media::Media;
use crate::numpy::serialized::ArrayType;

#[derive(Debug, Clone, Default)]
pub(crate) struct Contents {
    /// These are the least and the greatest size.
    sizes: Option<(usize, usize)>,
    media: BTreeSet<Media>,
    pub arrays: Option<ArrayType>,
    /// Some value that is not empty is none of those.
    has_other: bool,
}

impl Contents {
    #[inline]
    pub fn add(&mut self, value: &[u8]) {
        self.add_size(value.len());
        // Most features are plain text, which is not worth a closer look at every value.
        if !value.is_empty() && (self.is_known() || !self.has_other) {
            self.recognize(value);
        }
    }

    fn recognize(&mut self, value: &[u8]) {
        if let Some(media) = Media::of(value) {
            self.media.insert(media);
        } else if let Some(array) = ArrayType::of(value) {
            self.add_arrays(&array);
        } else {
            self.has_other = true;
        }
    }

    fn add_size(&mut self, size: usize) {
        let (least, greatest) = self.sizes.unwrap_or((size, size));
        self.sizes = Some((least.min(size), greatest.max(size)));
    }

    fn add_arrays(&mut self, other: &ArrayType) {
        match &mut self.arrays {
            Some(own) if own.encoding == other.encoding => own.merge(other),
            Some(_) => self.has_other = true,
            none => *none = Some(other.clone()),
        }
    }

    pub fn merge(&mut self, later: &Self) {
        later.sizes.iter().flat_map(|&(least, greatest)| [least, greatest]).for_each(|size| self.add_size(size));
        self.media.extend(&later.media);
        later.arrays.iter().for_each(|arrays| self.add_arrays(arrays));
        self.has_other |= later.has_other;
    }

    fn is_known(&self) -> bool {
        !self.media.is_empty() || self.arrays.is_some()
    }

    /// Names what the values are, as in `JPEG, PNG` or `TensorProto Float32 (?, 3)`.
    pub fn describe(&self) -> Option<String> {
        let media = self.media.iter().map(|media| media.name().to_owned());
        let names =
            media.chain(self.arrays.iter().map(ToString::to_string)).chain(self.has_other.then(|| "other".into()));
        self.is_known().then(|| names.collect::<Vec<_>>().join(", "))
    }

    pub fn add_to(&self, feature: &mut FeatureReport) {
        (feature.min_bytes, feature.max_bytes) = self.sizes.unzip();
        feature.content = self.describe();
    }
}
