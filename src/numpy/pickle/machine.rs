//! Interprets the opcodes of pickle protocols 2 to 5.

use super::classes;
use super::objects::{Object, Objects, Value, malformed};
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;

/// Returns the objects, the value of the pickle, and its length. The pickle took `stored_bytes` in its file.
pub(crate) fn run<'a>(
    bytes: &'a [u8],
    stored_bytes: usize,
    limits: &Limits,
) -> Result<(Objects<'a>, Value<'a>, usize)> {
    let objects = Objects::new(stored_bytes, limits);
    let mut held_bytes = 0;
    let mut machine = Machine { rest: bytes, objects, stack: Vec::new(), marks: Vec::new(), memo: Vec::new() };
    if !bytes.is_empty() && !matches!(bytes, [0x80] | [0x80, 2..=5, ..]) {
        return Err(Error::unsupported("the data is not a pickle of protocol 2 to 5"));
    }
    loop {
        match machine.number(1)? as u8 {
            b'.' => {
                let root = machine.pop()?;
                return Ok((machine.objects, root, bytes.len() - machine.rest.len()));
            }
            opcode => machine.step(opcode, bytes.len() - machine.rest.len())?,
        }
        let now = size_of_val(&*machine.stack)
            + size_of_val(&*machine.marks)
            + size_of_val(&*machine.memo)
            + machine.objects.held_bytes();
        if now > held_bytes {
            machine.objects.spend(now - held_bytes)?;
            held_bytes = now;
        }
    }
}

struct Machine<'a> {
    rest: &'a [u8],
    objects: Objects<'a>,
    stack: Vec<Value<'a>>,
    marks: Vec<usize>,
    memo: Vec<Option<Value<'a>>>,
}

impl<'a> Machine<'a> {
    fn step(&mut self, opcode: u8, position: usize) -> Result<()> {
        let value = match opcode {
            // These are PROTO and FRAME.
            0x80 => return self.take(1).map(drop),
            0x95 => return self.take(8).map(drop),
            b'(' => {
                self.marks.push(self.stack.len());
                return Ok(());
            }
            b'0' => return self.pop().map(drop),
            b'1' => return self.pop_to_mark().map(drop),
            b'2' => self.top()?,

            // These are BINPUT, LONG_BINPUT, MEMOIZE, BINGET and LONG_BINGET.
            b'q' => return self.number(1).and_then(|slot| self.remember(slot, position)),
            b'r' => return self.number(4).and_then(|slot| self.remember(slot, position)),
            0x94 => return self.remember(self.memo.len() as u64, position),
            b'h' => self.recall(1)?,
            b'j' => self.recall(4)?,

            b'N' => Value::None,
            0x88 | 0x89 => Value::Bool(opcode == 0x88),
            b'K' => Value::Int(self.number(1)? as i64),
            b'M' => Value::Int(self.number(2)? as i64),
            b'J' => Value::Int((self.number(4)? as i32).into()),
            b'I' => match self.line()? {
                flag @ ("00" | "01") => Value::Bool(flag == "01"),
                digits => Value::Int(digits.parse().map_err(|_| malformed("an integer is not one"))?),
            },
            0x8a => long(self.sized(1)?)?,
            0x8b => long(self.sized(4)?)?,
            b'G' => Value::Float(f64::from_bits(self.number(8)?.swap_bytes())),
            0x8c => Value::Text(self.sized(1)?),
            b'X' => Value::Text(self.sized(4)?),
            0x8d => Value::Text(self.sized(8)?),
            b'C' => Value::Bytes(self.sized(1)?),
            b'B' => Value::Bytes(self.sized(4)?),
            0x8e | 0x96 => Value::Bytes(self.sized(8)?),
            b'U' => Value::Ambiguous(self.sized(1)?),
            b'T' => Value::Ambiguous(self.sized(4)?),

            // These make empty containers, tuples of one to three items, and containers up to a mark.
            b']' | b')' | 0x8f => self.objects.add(Object::Sequence(Vec::new())),
            b'}' => self.objects.add(Object::Dict(Vec::new())),
            0x85..=0x87 => {
                self.pop_some(usize::from(opcode - 0x84)).map(|items| self.objects.add(Object::Sequence(items)))?
            }
            b't' | b'l' | 0x91 => self.pop_to_mark().map(|items| self.objects.add(Object::Sequence(items)))?,
            // These are APPEND, SETITEM, APPENDS, ADDITEMS and SETITEMS.
            b'a' => return self.pop_some(1).and_then(|items| self.extend(items, false)),
            b's' => return self.pop_some(2).and_then(|items| self.extend(items, true)),
            b'e' | 0x90 | b'u' => return self.pop_to_mark().and_then(|items| self.extend(items, opcode == b'u')),

            // These are GLOBAL and STACK_GLOBAL.
            b'c' => classes::look_up(self.line()?, self.line()?)?,
            0x93 => {
                let (name, module) = (self.pop()?, self.pop()?);
                let (Some(module), Some(name)) = (self.objects.name(module), self.objects.name(name)) else {
                    return Err(malformed("a class has no name"));
                };
                classes::look_up(module, name)?
            }
            // These are REDUCE and BUILD.
            b'R' => {
                let (arguments, class) = (self.pop()?, self.pop()?);
                classes::make(&mut self.objects, class, arguments)?
            }
            b'b' => {
                let (state, target) = (self.pop()?, self.top()?);
                return classes::set_state(&mut self.objects, target, state);
            }
            _ => {
                return Err(Error::corrupt(format!(
                    "the pickle has the opcode {opcode:#04x} at byte {}, which plain data does not need",
                    position - 1
                )));
            }
        };
        self.stack.push(value);
        Ok(())
    }

    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..len).ok_or_else(|| Error::corrupt("the data is truncated: it ends within the pickle"))
    }

    fn number(&mut self, width: usize) -> Result<u64> {
        Ok(self.take(width)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn sized(&mut self, width: usize) -> Result<&'a [u8]> {
        let len = self.number(width)?;
        self.take(usize::try_from(len).unwrap_or(usize::MAX))
    }

    fn line(&mut self) -> Result<&'a str> {
        let line = self.take(self.rest.iter().position(|&byte| byte == b'\n').unwrap_or(self.rest.len()) + 1)?;
        str::from_utf8(line.trim_ascii_end()).map_err(|_| malformed("a line is not text"))
    }

    fn top(&self) -> Result<Value<'a>> {
        self.stack.last().copied().ok_or_else(|| malformed("its stack is empty"))
    }

    fn pop(&mut self) -> Result<Value<'a>> {
        self.stack.pop().ok_or_else(|| malformed("its stack is empty"))
    }

    fn pop_some(&mut self, count: usize) -> Result<Vec<Value<'a>>> {
        let start = self.stack.len().checked_sub(count).ok_or_else(|| malformed("its stack is empty"))?;
        self.objects.spend(count * size_of::<Value>())?;
        Ok(self.stack.drain(start..).collect())
    }

    fn pop_to_mark(&mut self) -> Result<Vec<Value<'a>>> {
        let count = self.marks.pop().and_then(|mark| self.stack.len().checked_sub(mark));
        self.pop_some(count.ok_or_else(|| malformed("a mark is missing"))?)
    }

    fn extend(&mut self, more: Vec<Value<'a>>, are_pairs: bool) -> Result<()> {
        match self.objects.get_mut(self.top()?) {
            Some(Object::Sequence(items)) if !are_pairs => items.extend(more),
            Some(Object::Dict(items)) if are_pairs && more.len().is_multiple_of(2) => items.extend(more),
            _ => return Err(malformed("items are added to what cannot hold them")),
        }
        Ok(())
    }

    fn remember(&mut self, slot: u64, position: usize) -> Result<()> {
        // Writers count slots up, so this bounds the memo by the input.
        let slot = usize::try_from(slot).ok().filter(|&slot| slot <= position.max(255));
        let slot = slot.ok_or_else(|| malformed("a memo number is too large"))?;
        self.objects.spend(slot.saturating_sub(self.memo.len()) * size_of::<Value>())?;
        self.memo.resize(self.memo.len().max(slot + 1), None);
        self.memo[slot] = Some(self.top()?);
        Ok(())
    }

    fn recall(&mut self, width: usize) -> Result<Value<'a>> {
        let slot = self.number(width)? as usize;
        self.memo.get(slot).copied().flatten().ok_or_else(|| malformed("a memo entry is missing"))
    }
}

fn long(bytes: &[u8]) -> Result<Value<'static>> {
    let sign = if bytes.last().is_some_and(|&last| last >= 0x80) { -1 } else { 0 };
    let too_large = || Error::unsupported("the pickle holds an integer of more than 64 bits");
    if bytes.len() > 15 {
        return Err(too_large());
    }
    let number = bytes.iter().rev().fold(sign, |number: i128, &byte| number << 8 | i128::from(byte));
    number.try_into().map(Value::Int).or_else(|_| number.try_into().map(Value::UInt)).map_err(|_| too_large())
}
