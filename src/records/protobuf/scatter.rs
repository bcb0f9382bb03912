//! Walks the messages of one level, and sorts the values of their fields into a slot for each column.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::slot::{Part, Slot};
use super::sweep::sweep;
use super::types::{FieldType, Kind};
use crate::base::wire::{WireType, take_field, take_group, take_varint};

/// Tags below this are looked up by index. Nearly all are.
const INDEXED_TAGS: u32 = 1 << 11;
/// One message keeps count of at most this many distinct unknown fields.
const COUNTED_UNKNOWN: usize = 100;
/// This many messages are swept at a time, so that they stay in the cache from one field to the next.
const SWEPT_PARTS: usize = 256;
const NO_SLOT: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
enum Action {
    #[default]
    Unknown,
    Skip,
    SetVarint32,
    SetVarint64,
    SetFixed32,
    SetFixed64,
    SetBytes,
    AppendDelimited,
    /// The tag precedes one number of a repeated field that is not packed.
    AppendNumber,
    AppendGroup,
}

#[derive(Clone, Copy, Default)]
struct Route {
    action: Action,
    /// The field is a single value of a closed enum.
    is_closed: bool,
    oneof: Option<u16>,
    slot: u32,
}

/// Says what to do at each tag of a message. A known number with another wire type is unknown, as in Google's parsers.
#[derive(Default)]
pub(super) struct Routes {
    indexed: Vec<Route>,
    others: HashMap<u32, Route>,
    oneofs: usize,
    /// The numbers that have names, for the tag of each field of a closed enum.
    named: HashMap<u32, Arc<HashSet<i32>>>,
}

/// What [`Routes::scatter`] found, besides the values in its slots.
#[derive(Default)]
pub(super) struct Unknown {
    /// This counts the occurrences of each field number.
    pub counts: BTreeMap<u32, u64>,
    pub total: u64,
}

impl Routes {
    /// Routes a field to a slot. With none it is skipped, but still displaces the other members of its oneof.
    /// `named` has the numbers of its enum, if that is closed.
    pub fn add(&mut self, field: &FieldType, slot: Option<usize>, named: Option<Arc<HashSet<i32>>>) {
        let is_closed = named.is_some() && !field.label.is_repeated();
        self.named.extend(named.map(|named| (WireType::Varint.tag(field.number), named)));
        let oneof = field.oneof.and_then(|oneof| u16::try_from(oneof).ok());
        self.oneofs = self.oneofs.max(oneof.map_or(0, |oneof| usize::from(oneof) + 1));
        let mut add = |wire_type: WireType, action| {
            let route = match slot {
                Some(slot) => Route { action, is_closed, oneof, slot: slot as u32 },
                None => Route { action: Action::Skip, is_closed, oneof, slot: NO_SLOT },
            };
            self.insert(wire_type.tag(field.number), route);
        };
        match (field.kind, field.kind.scalar()) {
            (Kind::Group(_), _) => add(WireType::StartGroup, Action::AppendGroup),
            (_, Some(scalar)) if !field.label.is_repeated() => {
                let action = match scalar.wire_type() {
                    WireType::Varint if scalar.is_narrow() => Action::SetVarint32,
                    WireType::Varint => Action::SetVarint64,
                    WireType::Fixed32 => Action::SetFixed32,
                    WireType::Fixed64 => Action::SetFixed64,
                    _ => Action::SetBytes,
                };
                add(scalar.wire_type(), action);
            }
            (_, scalar) => {
                // Numbers may come packed or not, whatever their declaration says.
                if let Some(number) = scalar.filter(|scalar| scalar.is_number()) {
                    add(number.wire_type(), Action::AppendNumber);
                }
                add(WireType::Delimited, Action::AppendDelimited);
            }
        }
    }

    fn insert(&mut self, tag: u32, route: Route) {
        if tag < INDEXED_TAGS {
            self.indexed.resize(self.indexed.len().max(tag as usize + 1), Route::default());
            self.indexed[tag as usize] = route;
        } else {
            self.others.insert(tag, route);
        }
    }

    #[inline(always)]
    fn get(&self, tag: u32) -> Route {
        match self.indexed.get(tag as usize) {
            Some(route) => *route,
            None => self.others.get(&tag).copied().unwrap_or_default(),
        }
    }

    /// Fills `slots` from the messages at `parts` of `data`, whose rows must ascend. The error is a malformed part.
    pub fn scatter(
        &self,
        data: &[u8],
        parts: &[Part],
        slots: &mut [Slot],
        max_nesting: usize,
    ) -> Result<Unknown, Part> {
        let chosen = vec![(u32::MAX, NO_SLOT); self.oneofs];
        let mut walk = Walk { routes: self, slots, chosen, unknown: Unknown::default(), max_nesting };
        // The parts of one message must be merged in their order, which sweeps do not keep.
        let may_sweep = parts.array_windows().all(|[a, b]| a.row < b.row);
        let mut rests = Vec::with_capacity(SWEPT_PARTS.min(parts.len()));
        for group in parts.chunks(SWEPT_PARTS) {
            rests.clear();
            rests.extend_from_slice(group);
            if may_sweep {
                self.sweep(data, &mut rests, walk.slots);
            }
            for (rest, &part) in rests.iter().zip(group).filter(|(rest, _)| rest.start < rest.end) {
                walk.message(&data[rest.range()], *rest).ok_or(part)?;
            }
        }
        Ok(walk.unknown)
    }

    /// Takes the single scalars whose tags are one byte from the fronts of `parts`.
    fn sweep(&self, data: &[u8], parts: &mut [Part], slots: &mut [Slot]) {
        for (route, tag) in self.indexed.iter().zip(0..0x80).filter(|(route, _)| route.oneof.is_none()) {
            match route.action {
                Action::Unknown | Action::AppendDelimited | Action::AppendNumber | Action::AppendGroup => {}
                _ => sweep(data, parts, tag, slots.get_mut(route.slot as usize)),
            }
        }
    }
}

struct Walk<'a> {
    routes: &'a Routes,
    slots: &'a mut [Slot],
    /// For each oneof, this has the last row that set it and the slot of that member.
    chosen: Vec<(u32, u32)>,
    unknown: Unknown,
    max_nesting: usize,
}

impl Walk<'_> {
    #[inline(always)]
    fn message(&mut self, mut rest: &[u8], Part { row, end, .. }: Part) -> Option<()> {
        let position = |rest: &[u8]| end - rest.len() as u32;
        while !rest.is_empty() {
            let field = rest;
            let tag = u32::try_from(varint(&mut rest)?).ok()?;
            let route = self.routes.get(tag);
            if route.is_closed && self.is_passed_over(tag, route, row, rest) {
                skip_value(tag, &mut rest)?;
                continue;
            }
            if let Some(oneof) = route.oneof {
                self.choose(oneof.into(), row, route.slot);
            }
            let slot = route.slot as usize;
            match route.action {
                Action::SetVarint32 => self.slots[slot].set_narrow(row as usize, varint(&mut rest)? as u32),
                Action::SetVarint64 => self.slots[slot].set_wide(row as usize, varint(&mut rest)?),
                Action::SetFixed32 => self.slots[slot].set_narrow(row as usize, u32::from_le_bytes(fixed(&mut rest)?)),
                Action::SetFixed64 => self.slots[slot].set_wide(row as usize, u64::from_le_bytes(fixed(&mut rest)?)),
                Action::SetBytes => {
                    let (len, end) = (skip_delimited(&mut rest)?, position(rest));
                    self.slots[slot].set_wide(row as usize, u64::from(end - len) | u64::from(end) << 32);
                }
                Action::AppendDelimited => {
                    let (len, end) = (skip_delimited(&mut rest)?, position(rest));
                    self.slots[slot].parts.push(Part { row, start: end - len, end });
                }
                Action::AppendNumber => {
                    let start = position(rest);
                    skip_value(tag, &mut rest)?;
                    self.slots[slot].parts.push(Part { row, start, end: position(rest) });
                }
                Action::AppendGroup => {
                    let start = position(rest);
                    let body = take_group(&mut rest, tag >> 3, self.max_nesting)?;
                    self.slots[slot].parts.push(Part { row, start, end: start + body.len() as u32 });
                }
                Action::Skip if WireType::of(tag) != Some(WireType::StartGroup) => skip_value(tag, &mut rest)?,
                Action::Skip | Action::Unknown => rest = self.pass_over(field, route)?,
            }
        }
        Some(())
    }

    /// Says whether `value` is a number without a name that follows a value of its field or oneof. Google's parsers set such a
    /// number aside, so it displaces nothing.
    #[cold]
    fn is_passed_over(&self, tag: u32, route: Route, row: u32, mut value: &[u8]) -> bool {
        let follows_value = match route.oneof {
            Some(oneof) => self.chosen[usize::from(oneof)].0 == row,
            None => {
                self.slots.get(route.slot as usize).is_some_and(|slot| slot.present.get(row as usize) == Some(&true))
            }
        };
        follows_value && varint(&mut value).is_some_and(|number| !self.routes.named[&tag].contains(&(number as i32)))
    }

    #[inline]
    fn choose(&mut self, oneof: usize, row: u32, slot: u32) {
        let (last_row, last_slot) = std::mem::replace(&mut self.chosen[oneof], (row, slot));
        if last_row == row && last_slot != slot && last_slot != NO_SLOT {
            self.slots[last_slot as usize].clear(row as usize);
        }
    }

    /// Passes over the field at the start of `bytes`, and returns what follows it.
    #[cold]
    fn pass_over<'a>(&mut self, mut bytes: &'a [u8], route: Route) -> Option<&'a [u8]> {
        let (number, _) = take_field(&mut bytes, self.max_nesting)?;
        if matches!(route.action, Action::Unknown) {
            let Unknown { counts, total } = &mut self.unknown;
            *total += 1;
            if counts.len() < COUNTED_UNKNOWN || counts.contains_key(&number) {
                *counts.entry(number).or_default() += 1;
            }
        }
        Some(bytes)
    }
}

#[inline(always)]
fn varint(bytes: &mut &[u8]) -> Option<u64> {
    match **bytes {
        [first @ ..0x80, ref rest @ ..] => {
            *bytes = rest;
            Some(first.into())
        }
        _ => take_varint(bytes),
    }
}

#[inline(always)]
fn fixed<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (value, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*value)
}

/// Skips a length and that many bytes, and returns the length.
#[inline(always)]
fn skip_delimited(bytes: &mut &[u8]) -> Option<u32> {
    let len = u32::try_from(varint(bytes)?).ok()?;
    *bytes = bytes.get(len as usize..)?;
    Some(len)
}

#[inline(always)]
fn skip_value(tag: u32, bytes: &mut &[u8]) -> Option<()> {
    match WireType::of(tag)? {
        WireType::Varint => varint(bytes).map(drop),
        WireType::Fixed32 => fixed::<4>(bytes).map(drop),
        WireType::Fixed64 => fixed::<8>(bytes).map(drop),
        WireType::Delimited => skip_delimited(bytes).map(drop),
        WireType::StartGroup | WireType::EndGroup => None,
    }
}
