//! Reads members side by side, a batch at a time.
//!
//! There is a task for each member of each batch. It gets the member's cursor from the task of the
//! batch before, and whichever task of a batch ends last gives the batch.

use std::ops::Range;
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, UInt32Array};
use arrow_schema::SchemaRef;

use super::member::{Cursor, Member};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::parallel::{Task, Tasks, one_task};
use crate::base::sync::lock;
use crate::columns::arrays::array_bytes;
use crate::columns::batching::BatchSize;
use crate::columns::unify;
use crate::formats::npy::rows::batch_rows;
use crate::interface::request::Decoded;

const LEAST_MEMBER_BYTES: usize = 8 << 10;

/// Each member of a batch should be worth a task and an array.
const BYTES_PER_MEMBER: usize = 1 << 20;

enum State {
    /// The read starts at this row.
    Unopened(Box<Member>, usize),
    Open(Box<Cursor>),
    /// The member is a single item, which is repeated in every row.
    Repeated(ArrayRef),
}

struct PartialBatch {
    schema: SchemaRef,
    first_row: u64,
    rows: usize,
    /// This holds the finished columns and the number still missing.
    columns: Mutex<(Vec<Option<ArrayRef>>, usize)>,
}

pub(super) fn tasks(
    members: Vec<Member>,
    schema: SchemaRef,
    Range { start: first_row, end: rows }: Range<usize>,
    is_one_row: bool,
    size: BatchSize,
    context: &Context,
) -> Result<Tasks<Decoded>> {
    if members.is_empty() {
        let decoded = unify::batch(schema, Vec::new(), rows).map(|batch| Decoded::new(batch, 0));
        return Ok(one_task(std::iter::once(decoded)));
    }
    let block_bytes = size.block_bytes().max((BYTES_PER_MEMBER * members.len()).min(size.bytes / 4));
    let (mut weight, mut headers, mut receivers) = (0_usize, Vec::new(), Vec::new());
    for member in members {
        headers.push(member.header().clone());
        let state = if member.header().shape().is_empty() && !is_one_row {
            let entry = member.entry.clone();
            let item = member.open(context)?.take(1)?.finish()?.remove(0);
            // Text and bytes are views, so they repeat without a copy.
            let item_bytes = if item.data_type().is_nested() { array_bytes(&item) } else { size_of::<u128>() };
            let copies = item_bytes.saturating_mul(rows);
            context
                .limits
                .check_expansion(copies, rows.saturating_add(item_bytes), "repeating it in every row")
                .map_err(|error| entry.in_member(error))?;
            weight = weight.saturating_add(item_bytes);
            State::Repeated(item)
        } else {
            weight = weight.saturating_add(if member.is_mapped() { 0 } else { member.columns.row_weight() });
            State::Unopened(Box::new(member), first_row)
        };
        let (sender, receiver) = channel();
        let _ = sender.send(state);
        receivers.push(receiver);
    }
    // Each member costs a little in each batch, so with thousands of them batches must grow.
    let block_bytes = block_bytes.max((headers.len() * LEAST_MEMBER_BYTES).min(size.bytes / 2));
    let step = headers.iter().map(|header| batch_rows(header, weight, block_bytes, &size)).max().unwrap_or(1);
    let context = context.clone();
    // Members without rows are opened too, which checks their CRCs.
    Ok(Box::new((first_row..rows.max(1)).step_by(step).flat_map(move |start| {
        let (count, width) = (step.min(rows - start), receivers.len());
        let partial = Arc::new(PartialBatch {
            schema: schema.clone(),
            first_row: start as u64,
            rows: count,
            columns: Mutex::new((vec![None; width], width)),
        });
        let steps = receivers.iter_mut().enumerate().map(|(column, latest)| {
            let (next, receiver) = channel();
            (column, std::mem::replace(latest, receiver), next, Arc::clone(&partial), context.clone())
        });
        steps.collect::<Vec<_>>().into_iter().map(move |(column, previous, next, partial, context)| -> Task<Decoded> {
            let work = move || {
                let send_state = move |state| drop(next.send(state));
                let array =
                    take(&previous, send_state, if is_one_row { usize::MAX } else { count }, &context).transpose()?;
                array.and_then(|array| partial.add(column, array)).transpose()
            };
            Box::new(std::iter::once_with(work).flatten())
        })
    })))
}

/// Reads the next `count` rows of a member, and passes its state to the next task. Returns `None` if an earlier task of
/// this member has failed.
fn take(
    previous: &Receiver<State>,
    send_state: impl FnOnce(State),
    count: usize,
    context: &Context,
) -> Result<Option<ArrayRef>> {
    let mut cursor = match previous.recv() {
        Err(_) => return Ok(None),
        Ok(State::Repeated(item)) => {
            send_state(State::Repeated(item.clone()));
            return Ok(Some(arrow_select::take::take(&item, &UInt32Array::from_value(0, count), None)?));
        }
        Ok(State::Unopened(member, first_row)) => Box::new(member.open_at(first_row, context)?),
        Ok(State::Open(cursor)) => cursor,
    };
    let taken = cursor.take(count)?;
    // A cursor at its end is dropped, and its buffers with it.
    if cursor.left() > 0 {
        send_state(State::Open(cursor));
    }
    Ok(taken.finish()?.pop())
}

impl PartialBatch {
    fn add(&self, column: usize, array: ArrayRef) -> Result<Option<Decoded>> {
        let (columns, missing) = &mut *lock(&self.columns);
        columns[column] = Some(array);
        *missing -= 1;
        if *missing > 0 {
            return Ok(None);
        }
        let batch = unify::batch(self.schema.clone(), columns.drain(..).flatten().collect(), self.rows)?;
        Ok(Some(Decoded::new(batch, self.first_row)))
    }
}
