//! Holds what decoding and encoding need to know of a message and of all that it refers to. Plans store this, so its
//! serde names must stay.

use serde::{Deserialize, Serialize};

use super::scalars::Scalar;
use crate::records::example::RecordType;

/// The first message is the one that records hold. Fields refer to messages and enums by their position.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Types {
    pub(super) messages: Vec<MessageType>,
    pub(super) enums: Vec<EnumType>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct MessageType {
    pub name: String,
    /// The fields are in the order of declaration, and extensions follow by number.
    pub fields: Vec<FieldType>,
    pub is_map_entry: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct EnumType {
    pub name: String,
    /// Aliases follow the name that they share a number with.
    pub values: Vec<(String, i32)>,
    /// Parsers of proto2 drop a number that has no name.
    pub is_closed: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct FieldType {
    pub name: String,
    pub number: u32,
    pub kind: Kind,
    pub label: Label,
    pub oneof: Option<usize>,
    /// The default of a number, as the wire would hold it.
    pub default_bits: u64,
    pub default_bytes: Vec<u8>,
    /// Parsers refuse a proto3 string that is not UTF-8, and let a proto2 string pass.
    pub requires_utf8: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    Scalar(Scalar),
    Enum(usize),
    Message(usize),
    Group(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Label {
    /// The field has no presence, so it is absent when it has its zero value.
    Implicit,
    Optional,
    Required,
    Repeated,
    Packed,
}

/// The messages that become something other than a Struct of their fields.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WellKnown {
    Timestamp,
    Duration,
    Wrapper,
    Example(RecordType),
}

impl Label {
    pub fn is_repeated(self) -> bool {
        matches!(self, Self::Repeated | Self::Packed)
    }
}

impl Kind {
    /// Returns the type that the wire holds, unless that is a message.
    pub fn scalar(self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(scalar),
            Self::Enum(_) => Some(Scalar::Int32),
            Self::Message(_) | Self::Group(_) => None,
        }
    }
}

impl MessageType {
    /// Recognizes a message by its name and its fields, since a descriptor may give that name to anything.
    pub fn well_known(&self) -> Option<WellKnown> {
        let single = |field: &FieldType| if field.label == Label::Implicit { field.kind.scalar() } else { None };
        let fields: Vec<_> = self.fields.iter().map(|field| (field.number, single(field))).collect();
        let is_time = fields == [(1, Some(Scalar::Int64)), (2, Some(Scalar::Int32))];
        match (self.name.as_str(), &fields[..]) {
            ("tensorflow.Example", [(1, None)]) => Some(WellKnown::Example(RecordType::Example)),
            ("tensorflow.SequenceExample", [(1, None), (2, None)]) => {
                Some(WellKnown::Example(RecordType::SequenceExample))
            }
            ("google.protobuf.Timestamp", _) if is_time => Some(WellKnown::Timestamp),
            ("google.protobuf.Duration", _) if is_time => Some(WellKnown::Duration),
            (name, [(1, Some(_))]) if name.starts_with("google.protobuf.") && name.ends_with("Value") => {
                Some(WellKnown::Wrapper)
            }
            _ => None,
        }
    }
}

impl Types {
    pub(super) fn root(&self) -> &MessageType {
        &self.messages[0]
    }
}
