//! Decodes transposed chunks, in which the values of each protobuf field lie together in a buffer.
//!
//! A state machine puts the records together again, from the last field of the last record to the first of the first.
//! The bytes are therefore appended in reverse, and turned around at the end.

use super::budget::Budget;
use super::buffer::RecordBuffer;
use super::chunk::{Header, mismatch};
use super::codec::{Codec, Compressed, take_size};
use crate::base::error::{Error, Result};

/// Riegeli's writer stores any message that lies more than 100 deep as plain bytes.
const MAX_DEPTH: usize = 128;
/// A subtype below this is the length of a varint less one. Any other is this plus the varint's only byte.
const INLINE_VARINT: u8 = 10;
/// A transition reaches only 64 states, so a writer leads to others through a tree of idle ones, which is shallow.
const MAX_IDLE_STEPS: usize = 32;

/// What a state writes. A `buffer` is the number of the buffer that it reads.
#[derive(Clone, Copy)]
enum Action {
    Nothing,
    /// This writes a whole record that is no protobuf.
    Opaque {
        buffer: usize,
    },
    StartSubmessage,
    StartRecord,
    EndSubmessage,
    Varint {
        buffer: usize,
        len: u8,
    },
    InlineVarint(u8),
    Fixed {
        buffer: usize,
        len: u8,
    },
    Delimited {
        buffer: usize,
    },
    TagAlone,
}

#[derive(Clone, Copy)]
struct State {
    tag: u32,
    action: Action,
    next: usize,
    /// The state that follows is `next` itself, and no transition is spent on it.
    is_implicit: bool,
}

fn malformed(reason: &str) -> Error {
    Error::corrupt(format!("the transposed chunk is malformed: {reason}"))
}

pub(super) fn decode(header: &Header, mut data: &[u8], budget: &mut Budget, out: &mut RecordBuffer) -> Result<()> {
    budget.check(header.decoded_len)?;
    let codec = Codec::take(&mut data)?;
    let (stored_len, mut description) = (take_size(&mut data)?, Vec::new());
    budget.decompress(&Compressed::take(codec, &mut data, stored_len)?, &mut description)?;
    let description = &mut description.as_slice();

    let (bucket_count, buffer_count) = (take_count(description)?, take_count(description)?);
    let mut buckets = Vec::new();
    for _ in 0..bucket_count {
        budget.decompress(&Compressed::take(codec, &mut data, take_size(description)?)?, &mut buckets)?;
    }
    budget.spend(buffer_count.saturating_mul(size_of::<&[u8]>()))?;
    let (mut rest, mut buffers) = (buckets.as_slice(), Vec::with_capacity(buffer_count));
    for _ in 0..buffer_count {
        let buffer = rest.split_off(..take_size(description)?);
        buffers.push(buffer.ok_or_else(|| malformed("its buffers are longer than its buckets"))?);
    }
    if !rest.is_empty() {
        return Err(malformed("its buckets are longer than its buffers"));
    }

    let states = take_states(description, buffer_count, budget)?;
    let first = take_index(description, states.len(), "its first state is out of range")?;
    if !description.is_empty() {
        return Err(malformed("bytes follow its first state"));
    }
    check_no_cycle(&states)?;
    let mut transitions = Vec::new();
    budget.decompress(&Compressed::parse(codec, data)?, &mut transitions)?;

    let (start, first_record) = (out.data.len(), out.len());
    let mut output =
        Output { header, budget, buffers, open: Vec::new(), start, first_record, record_start: start, out };
    run(&states, first, &transitions, &mut output)?;
    output.finish()
}

/// Takes the count of a list. Each item takes at least a byte of what follows.
fn take_count(description: &mut &[u8]) -> Result<usize> {
    let count = take_size(description)?;
    if count <= description.len() { Ok(count) } else { Err(malformed("it counts more items than it describes")) }
}

fn take_index(description: &mut &[u8], len: usize, reason: &str) -> Result<usize> {
    let index = take_size(description)?;
    if index < len { Ok(index) } else { Err(malformed(reason)) }
}

/// Takes the states, which are stored as four lists: tags, successors, subtypes and buffers.
fn take_states(description: &mut &[u8], buffer_count: usize, budget: &mut Budget) -> Result<Vec<State>> {
    let count = take_count(description)?;
    budget.spend(count.saturating_mul(size_of::<State>()))?;
    let mut states = Vec::with_capacity(count);
    for _ in 0..count {
        let tag = u32::try_from(take_size(description)?).map_err(|_| malformed("a tag is out of range"))?;
        states.push(State { tag, action: Action::Nothing, next: 0, is_implicit: false });
    }
    for state in &mut states {
        let next = take_index(description, 2 * count, "a state is out of range")?;
        (state.next, state.is_implicit) = (next % count, next >= count);
    }
    let varint_count = states.iter().filter(|state| state.tag > 0 && state.tag & 7 == 0).count();
    let mut subtypes = description.split_off(..varint_count).unwrap_or_default();
    for state in &mut states {
        let mut take_buffer = || take_index(description, buffer_count, "a buffer is out of range");
        state.action = match (state.tag >> 3, state.tag & 7) {
            (0, 0) => Action::Nothing,
            (0, 1) => Action::Opaque { buffer: take_buffer()? },
            (0, 2) => Action::StartSubmessage,
            (0, 3) => Action::StartRecord,
            (1.., 0) => match subtypes.split_off_first() {
                Some(&subtype) if subtype < INLINE_VARINT => {
                    Action::Varint { buffer: take_buffer()?, len: subtype + 1 }
                }
                Some(&subtype) if subtype - INLINE_VARINT < 0x80 => Action::InlineVarint(subtype - INLINE_VARINT),
                _ => return Err(malformed("a subtype is missing or out of range")),
            },
            (1.., 1) => Action::Fixed { buffer: take_buffer()?, len: 8 },
            (1.., 2) => Action::Delimited { buffer: take_buffer()? },
            (1.., 3 | 4) => Action::TagAlone,
            (1.., 5) => Action::Fixed { buffer: take_buffer()?, len: 4 },
            (1.., 6) => Action::EndSubmessage,
            _ => return Err(malformed("a tag is out of range")),
        };
    }
    Ok(states)
}

/// Refuses implicit states that lead back to themselves, since nothing would end them.
fn check_no_cycle(states: &[State]) -> Result<()> {
    let mut reached_from = vec![usize::MAX; states.len()];
    for first in 0..states.len() {
        let mut state = first;
        while states[state].is_implicit && reached_from[state] == usize::MAX {
            reached_from[state] = first;
            state = states[state].next;
        }
        if reached_from[state] == first {
            return Err(malformed("its implicit states form a cycle"));
        }
    }
    Ok(())
}

fn run(states: &[State], first: usize, mut transitions: &[u8], output: &mut Output) -> Result<()> {
    let (mut state, mut idle_steps) = (&states[first], 0);
    let mut free_steps = usize::from(state.is_implicit);
    loop {
        // The sizes in the header bound how often any other action can happen.
        idle_steps = if let Action::Nothing = state.action { idle_steps + 1 } else { 0 };
        if idle_steps > MAX_IDLE_STEPS {
            return Err(malformed("its states run idle"));
        }
        output.act(state)?;
        if free_steps > 0 {
            state = &states[state.next];
            free_steps -= usize::from(!state.is_implicit);
        } else if let Some(&transition) = transitions.split_off_first() {
            let next = states.get(state.next + usize::from(transition >> 2));
            state = next.ok_or_else(|| malformed("a transition is out of range"))?;
            free_steps = usize::from(transition & 3) + usize::from(state.is_implicit);
        } else {
            return Ok(());
        }
    }
}

/// The records of one chunk, while their bytes and their order are still reversed.
struct Output<'a> {
    header: &'a Header,
    budget: &'a Budget<'a>,
    buffers: Vec<&'a [u8]>,
    /// Each submessage whose start is yet to come has its tag here, and the length that the output had at its end.
    open: Vec<(u32, usize)>,
    out: &'a mut RecordBuffer,
    /// The bytes and the records of this chunk start here in `out`.
    start: usize,
    first_record: usize,
    record_start: usize,
}

impl Output<'_> {
    fn act(&mut self, state: &State) -> Result<()> {
        match state.action {
            Action::Nothing => {}
            Action::Opaque { buffer } => {
                let lengths = self.buffers.len() - 1;
                let len = take_size(&mut self.buffers[lengths])?;
                self.copy(buffer, len)?;
                self.start_record()?;
            }
            Action::StartRecord => self.start_record()?,
            Action::EndSubmessage if self.open.len() == MAX_DEPTH => return Err(malformed("it nests too deeply")),
            // Wire type 6 stands for type 2 here.
            Action::EndSubmessage => self.open.push((state.tag - 4, self.out.data.len())),
            Action::StartSubmessage => {
                let (tag, end) = self.open.pop().ok_or_else(|| malformed("a submessage has no end"))?;
                self.put_varint((self.out.data.len() - end) as u64);
                self.put_varint(tag.into());
            }
            Action::Varint { buffer, len } => {
                let last = self.out.data.len();
                self.copy(buffer, len.into())?;
                for byte in &mut self.out.data[last + 1..] {
                    *byte |= 0x80;
                }
                self.put_varint(state.tag.into());
            }
            Action::InlineVarint(byte) => {
                self.out.data.push(byte);
                self.put_varint(state.tag.into());
            }
            Action::Fixed { buffer, len } => {
                self.copy(buffer, len.into())?;
                self.put_varint(state.tag.into());
            }
            Action::Delimited { buffer } => {
                let mut value = self.buffers[buffer];
                let len = take_size(&mut value)?;
                self.copy(buffer, len.saturating_add(self.buffers[buffer].len() - value.len()))?;
                self.put_varint(state.tag.into());
            }
            Action::TagAlone => self.put_varint(state.tag.into()),
        }
        if (self.out.data.len() - self.start) as u64 > self.header.decoded_len {
            return Err(mismatch(self.header));
        }
        Ok(())
    }

    fn copy(&mut self, buffer: usize, len: usize) -> Result<()> {
        let bytes = self.buffers[buffer].split_off(..len).ok_or_else(|| malformed("a buffer ends too soon"))?;
        self.out.data.extend(bytes.iter().rev());
        Ok(())
    }

    fn put_varint(&mut self, value: u64) {
        let start = self.out.data.len();
        crate::base::wire::put_varint(&mut self.out.data, value);
        self.out.data[start..].reverse();
    }

    fn start_record(&mut self) -> Result<()> {
        if !self.open.is_empty() {
            return Err(malformed("a submessage has no start"));
        }
        if (self.out.len() - self.first_record) as u64 == self.header.records {
            return Err(mismatch(self.header));
        }
        let record = self.record_start..self.out.data.len();
        self.budget.check_record(record.len())?;
        self.record_start = record.end;
        self.out.ranges.push(record);
        Ok(())
    }

    /// Checks that nothing is missing, and turns the bytes and the records around.
    fn finish(self) -> Result<()> {
        let (records, end) = (&mut self.out.ranges[self.first_record..], self.out.data.len());
        let is_whole = self.open.is_empty() && self.record_start == end;
        if !is_whole
            || (records.len() as u64, (end - self.start) as u64) != (self.header.records, self.header.decoded_len)
        {
            return Err(mismatch(self.header));
        }
        self.out.data[self.start..].reverse();
        records.reverse();
        for record in records {
            *record = self.start + (end - record.end)..self.start + (end - record.start);
        }
        Ok(())
    }
}
