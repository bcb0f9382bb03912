//! Reads a large record by position, and hops over the features that a selection leaves out.

use std::ops::Range;

use super::Section;
use super::canonical::{FIRST, SECOND};
use super::selection::{SKIPPED, Selection};
use super::skim::take_field;
use crate::base::error::Result;
use crate::base::wire::put_header;
use crate::io::input::FileWindow;
use crate::records::block::Abridge;

/// A record whose entries are on average smaller than this is quicker to read whole.
const ENTRY_BYTES: u64 = 512;
/// A record with a longer key is read whole, which bounds what a look at a key reads.
const LONGEST_KEY: u64 = 1024;

impl Abridge for Selection {
    fn append(&self, file: &mut FileWindow, range: Range<u64>, out: &mut Vec<u8>) -> Result<()> {
        let mut entries = Vec::new();
        let Some(sections) = self.keep(file, range.clone(), &mut entries) else { return file.append_to(out, range) };
        for (tag, bytes) in sections {
            put_header(out, tag, bytes.len());
            out.extend_from_slice(&entries[bytes]);
        }
        Ok(())
    }
}

impl Selection {
    /// Says whether a read leaves out any feature that records may have.
    pub(super) fn skips_features(&self) -> bool {
        self.ignores_extra() || self.routes.iter().any(|(_, targets)| targets.contains(&SKIPPED))
    }

    /// Appends the entries that are needed to `kept`, and returns the tag of each section with its part of those. It
    /// returns `None` for anything unusual, which the decoder is to see whole.
    fn keep(
        &self,
        file: &mut FileWindow,
        mut record: Range<u64>,
        kept: &mut Vec<u8>,
    ) -> Option<Vec<(u8, Range<usize>)>> {
        let (mut sections, mut fields_left) = (Vec::new(), (record.end - record.start) / ENTRY_BYTES);
        while !record.is_empty() {
            let (tag, mut entries) = take_field(file, &mut record)?;
            let section = *Section::BOTH.get([FIRST, SECOND].iter().position(|&known| known == tag)?)?;
            let start = kept.len();
            fields_left = fields_left.checked_sub(1)?;
            while !entries.is_empty() {
                fields_left = fields_left.checked_sub(1)?;
                let at = entries.start;
                let (FIRST, entry) = take_field(file, &mut entries)? else { return None };
                if !self.is_skipped(file, section, entry)? {
                    file.append_to(kept, at..entries.start).ok()?;
                }
            }
            sections.push((tag, start..kept.len()));
        }
        Some(sections)
    }

    fn is_skipped(&self, file: &mut FileWindow, section: Section, mut entry: Range<u64>) -> Option<bool> {
        let (FIRST, key) = take_field(file, &mut entry).filter(|(_, key)| key.end - key.start <= LONGEST_KEY)? else {
            return None;
        };
        let (keys, targets) = &self.routes[section as usize];
        let key = file.get(key.start, (key.end - key.start) as usize).ok()?;
        let is_skipped = match keys.get(key, key) {
            Some(number) => targets[number] == SKIPPED,
            None => section == Section::Context && self.ignores_extra(),
        };
        // A second key in the entry would replace the first.
        (take_field(file, &mut entry)?.0 == SECOND && entry.is_empty()).then_some(is_skipped)
    }
}
