//! Gathers what features some records hold, for schema inference and for `inspect`.

use super::canonical::{self, List};
use super::keys::{Keys, SHORT};
use super::normalize::{malformed, normalize};
use super::text::ByteStats;
use super::{Kind, RecordType, Section};
use crate::base::error::{Place, Result};
use crate::base::limits::Limits;
use crate::base::parallel::MemorySize;
use crate::base::wire::take_varint;
use crate::columns::show::{show_bytes, show_list};
use crate::columns::text::is_text;
use crate::records::block::RecordBlock;

/// The least and the greatest of some lengths.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct LengthRange(pub Option<(usize, usize)>);

impl LengthRange {
    fn add(&mut self, length: usize) {
        let (least, greatest) = self.0.unwrap_or((length, length));
        self.0 = Some((least.min(length), greatest.max(length)));
    }

    fn merge(&mut self, other: Self) {
        if let Some((least, greatest)) = other.0 {
            self.add(least);
            self.add(greatest);
        }
    }

    pub fn greatest(self) -> usize {
        self.0.map_or(0, |(_, greatest)| greatest)
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct FeatureStats {
    pub name: String,
    /// Each kind seen, with its first place.
    pub kinds: Vec<(Kind, Place)>,
    /// This counts the records in which the feature has a kind or, for a feature list, an entry.
    pub present: u64,
    /// This counts the values in a feature, or in one step of a feature list.
    pub values: LengthRange,
    pub steps: LengthRange,
    pub bytes: ByteStats,
    pub sample: Option<String>,
    /// The number of the last parse that met the feature, which reveals a duplicate key.
    last_parse: u64,
    /// The number of the feature that last followed this one in a record.
    successor: usize,
}

#[derive(Debug, Clone, Default)]
struct SectionStats {
    keys: Keys,
    features: Vec<FeatureStats>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Survey {
    asked: RecordType,
    limits: Limits,
    pub records: u64,
    /// The total size of the records.
    pub bytes: u64,
    /// The statistics of the records as plain bytes, in which `values` counts bytes.
    pub raw: FeatureStats,
    /// The number of records that are not strictly an Example or a SequenceExample, and the place of the first.
    pub foreign: Option<(u64, Place)>,
    sections: [SectionStats; 2],
    parses: u64,
}

/// A map entry that was checked, but not yet counted.
struct Entry<'a> {
    section: Section,
    feature: usize,
    value: &'a [u8],
    /// This counts the values of a context feature, or the steps of a feature list.
    count: usize,
}

impl Survey {
    pub fn new(asked: RecordType, limits: Limits) -> Self {
        Self { asked, limits, ..Self::default() }
    }

    /// Returns a survey of no records, with the settings of this one.
    pub fn emptied(&self) -> Self {
        Self::new(self.asked, self.limits)
    }

    pub fn features(&self, section: Section) -> &[FeatureStats] {
        &self.sections[section as usize].features
    }

    pub fn feature(&self, section: Section, name: &str) -> Option<&FeatureStats> {
        let known = &self.sections[section as usize];
        known.keys.get(name.as_bytes(), &[]).map(|number| &known.features[number])
    }

    /// Counts a name as seen, with no kind if no record had it.
    #[cfg(feature = "plugin")]
    pub fn assume(&mut self, section: Section, name: &str) {
        if self.feature(section, name).is_none() {
            self.sections[section as usize].insert(name);
        }
    }

    /// Adds one record. `whole` is the buffer that holds it.
    pub fn add(&mut self, record: &[u8], whole: &[u8], place: impl Fn() -> Place) -> Result<()> {
        if self.asked != RecordType::Raw && !self.add_canonical(record, whole, &place)? {
            let is_auto = self.asked == RecordType::Auto;
            let normalized = normalize(record, self.asked, &self.limits);
            let added = match normalized.filter(|normalized| !(is_auto && normalized.had_unknown_fields)) {
                Some(normalized) => self.add_canonical(&normalized.bytes, &normalized.bytes, &place)?,
                None => false,
            };
            match (added, is_auto) {
                (true, _) => {}
                (false, true) => self.foreign.get_or_insert_with(|| (0, place())).0 += 1,
                (false, false) => return Err(malformed(self.asked).at(place())),
            }
        }
        self.records += 1;
        self.bytes += record.len() as u64;
        self.raw.present += 1;
        self.raw.values.add(record.len());
        self.raw.bytes.contents.add(record);
        self.raw.sample.get_or_insert_with(|| show_bytes(record));
        Ok(())
    }

    /// Adds up to `most` records of a block. After an error the survey holds those that came before.
    pub fn add_block(&mut self, block: &RecordBlock, most: usize) -> Result<()> {
        for index in 0..most.min(block.len()) {
            self.add(block.record(index), block.data(), || block.place(index))?;
        }
        Ok(())
    }

    /// Counts the features of a canonical record. For any other record it counts nothing and returns false.
    fn add_canonical(&mut self, record: &[u8], whole: &[u8], place: &impl Fn() -> Place) -> Result<bool> {
        let entries = self.parse(record, whole);
        self.check_limit().map_err(|error| error.at(place()))?;
        let Some(entries) = entries else { return Ok(false) };
        for entry in entries {
            let stats = &mut self.sections[entry.section as usize].features[entry.feature];
            match entry.section {
                Section::Context => {
                    if let Some(list) = List::of(entry.value) {
                        stats.present += 1;
                        stats.add_list(list, entry.count, place);
                    }
                }
                Section::FeatureLists => {
                    stats.present += 1;
                    stats.steps.add(entry.count);
                    let mut steps = entry.value;
                    for list in std::iter::from_fn(|| canonical::take_item(&mut steps)).filter_map(List::of) {
                        stats.add_list(list, list.count().unwrap_or_default(), place);
                    }
                }
            }
        }
        Ok(true)
    }

    fn parse<'a>(&mut self, record: &'a [u8], whole: &[u8]) -> Option<Vec<Entry<'a>>> {
        let count_values = |feature: &[u8]| if feature.is_empty() { Some(0) } else { List::of(feature)?.count() };
        self.parses += 1;
        let mut entries = Vec::with_capacity(self.features(Section::Context).len().min(record.len() / 8));
        for (section, mut rest) in Section::BOTH.into_iter().zip(canonical::sections(record)?) {
            if section == Section::FeatureLists && self.asked == RecordType::Example {
                break;
            }
            let (known, mut previous) = (&mut self.sections[section as usize], 0);
            while !rest.is_empty() {
                let (key, value) = canonical::take_entry(&mut rest)?;
                let count = match section {
                    Section::Context => count_values(value)?,
                    Section::FeatureLists => {
                        let (mut steps, mut count) = (value, 0);
                        while !steps.is_empty() {
                            count_values(canonical::take_item(&mut steps)?)?;
                            count += 1;
                        }
                        count
                    }
                };
                let feature = match known.find(key, whole, previous) {
                    Some(number) => number,
                    None if known.features.len() > self.limits.max_features => return None,
                    None if self.asked == RecordType::Auto && !is_text(key) => return None,
                    None => known.insert(str::from_utf8(key).ok()?),
                };
                if std::mem::replace(&mut known.features[feature].last_parse, self.parses) == self.parses {
                    return None;
                }
                (known.features[previous].successor, previous) = (feature, feature);
                entries.push(Entry { section, feature, value, count });
            }
        }
        Some(entries)
    }

    /// Adds the survey of later records.
    pub fn merge(&mut self, later: Self) -> Result<()> {
        self.records += later.records;
        self.bytes += later.bytes;
        self.raw.merge(later.raw);
        if let Some((count, place)) = later.foreign {
            self.foreign.get_or_insert((0, place)).0 += count;
        }
        for (known, later) in self.sections.iter_mut().zip(later.sections) {
            for stats in later.features {
                let number = known.keys.get(stats.name.as_bytes(), &[]).unwrap_or_else(|| known.insert(&stats.name));
                known.features[number].merge(stats);
            }
        }
        self.check_limit()
    }

    /// Returns a number that grows with every record that could change a type, and with no other.
    pub fn findings(&self) -> u64 {
        let of_feature = |stats: &FeatureStats| {
            let flags = [stats.bytes.has_invalid_utf8, stats.bytes.has_nul];
            1 + stats.kinds.len() + stats.values.greatest().min(2) + flags.into_iter().filter(|&flag| flag).count()
        };
        let features = self.sections.iter().flat_map(|known| &known.features).map(of_feature).sum::<usize>();
        features as u64 + self.foreign.as_ref().map_or(0, |(count, _)| *count)
    }

    /// Returns whether the records so far are all Examples or SequenceExamples, and have values.
    pub fn has_only_examples(&self) -> bool {
        self.foreign.is_none()
            && self.sections.iter().flat_map(|known| &known.features).any(|stats| !stats.kinds.is_empty())
    }

    fn feature_count(&self) -> usize {
        self.sections.iter().map(|known| known.features.len()).sum()
    }

    fn check_limit(&self) -> Result<()> {
        self.limits.check_features(self.feature_count(), "distinct features")
    }
}

impl MemorySize for Survey {
    fn memory_size(&self) -> usize {
        self.feature_count() * 3 * size_of::<FeatureStats>()
    }
}

impl SectionStats {
    /// Most writers keep to one order, and comparing a long name is much quicker than hashing it.
    #[inline(always)]
    fn find(&self, key: &[u8], whole: &[u8], previous: usize) -> Option<usize> {
        let likely = self.features.get(previous).filter(|_| key.len() >= SHORT).map(|stats| stats.successor);
        likely.filter(|&number| self.features[number].name.as_bytes() == key).or_else(|| self.keys.get(key, whole))
    }

    fn insert(&mut self, name: &str) -> usize {
        self.features.push(FeatureStats { name: name.to_owned(), ..FeatureStats::default() });
        self.keys.insert(name.as_bytes())
    }
}

impl FeatureStats {
    fn has_kind(&self, kind: Kind) -> bool {
        self.kinds.iter().any(|(seen, _)| *seen == kind)
    }

    fn add_list(&mut self, list: List, count: usize, place: &impl Fn() -> Place) {
        if !self.has_kind(list.kind) {
            self.kinds.push((list.kind, place()));
        }
        self.values.add(count);
        if list.kind == Kind::Bytes {
            for value in list.items() {
                self.bytes.add(value);
            }
        }
        if self.sample.is_none() && count > 0 {
            self.sample = Some(show_values(list, count));
        }
    }

    fn merge(&mut self, later: Self) {
        for (kind, place) in later.kinds {
            if !self.has_kind(kind) {
                self.kinds.push((kind, place));
            }
        }
        self.present += later.present;
        self.values.merge(later.values);
        self.steps.merge(later.steps);
        self.bytes.merge(&later.bytes);
        self.sample = self.sample.take().or(later.sample);
    }
}

fn show_values(mut list: List, count: usize) -> String {
    let mut values: Box<dyn Iterator<Item = String>> = match list.kind {
        Kind::Bytes => Box::new(list.items().map(show_bytes)),
        Kind::Float => Box::new(list.floats().map(|float| format!("{float:?}"))),
        Kind::Int64 => {
            Box::new(std::iter::from_fn(move || take_varint(&mut list.values)).map(|int| (int as i64).to_string()))
        }
    };
    if count == 1 { values.next().unwrap_or_default() } else { show_list(values) }
}
