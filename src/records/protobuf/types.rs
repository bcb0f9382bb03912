//! Holds what decoding and encoding need to know of a message and of all that it refers to. Plans store this, so its
//! serde names must stay.

use std::collections::HashMap;

use prost_reflect::prost_types::FieldDescriptorProto;
use prost_reflect::prost_types::field_descriptor_proto::{Label as Declared, Type};
use prost_reflect::{EnumDescriptor, MessageDescriptor, Syntax, Value};
use serde::{Deserialize, Serialize};

use super::scalars::{Scalar, to_zigzag};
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
    pub(super) fn of(root: &MessageDescriptor) -> Self {
        let mut found = Found::default();
        found.message(root);
        let mut messages = Vec::new();
        while let Some(message) = found.messages.get(messages.len()).cloned() {
            messages.push(found.describe(&message));
        }
        let describe = |definition: &EnumDescriptor| EnumType {
            name: definition.full_name().into(),
            is_closed: definition.parent_file().syntax() == Syntax::Proto2,
            values: Vec::from_iter(
                definition.enum_descriptor_proto().value.iter().map(|value| (value.name().into(), value.number())),
            ),
        };
        Self { messages, enums: found.enums.iter().map(describe).collect() }
    }

    pub(super) fn root(&self) -> &MessageType {
        &self.messages[0]
    }
}

/// The definitions that fields have referred to so far.
#[derive(Default)]
struct Found {
    messages: Vec<MessageDescriptor>,
    enums: Vec<EnumDescriptor>,
    positions: HashMap<String, usize>,
}

impl Found {
    fn message(&mut self, message: &MessageDescriptor) -> usize {
        *self.positions.entry(message.full_name().into()).or_insert_with(|| {
            self.messages.push(message.clone());
            self.messages.len() - 1
        })
    }

    fn describe(&mut self, message: &MessageDescriptor) -> MessageType {
        let mut fields = Vec::new();
        let declared = message.descriptor_proto().field.iter();
        for field in declared.filter_map(|proto| message.get_field(proto.number() as u32)) {
            let (proto, syntax) = (field.field_descriptor_proto(), field.parent_file().syntax());
            let oneof = field.containing_oneof().filter(|oneof| !oneof.is_synthetic());
            let mut described = self.field(proto, &field.kind(), syntax, field.is_packed(), field.default_value());
            if described.label == Label::Optional && !field.supports_presence() {
                described.label = Label::Implicit;
            }
            if oneof.is_some() && !described.label.is_repeated() {
                described.oneof = Some(proto.oneof_index() as usize);
            }
            fields.push(described);
        }
        let mut extensions: Vec<_> = message.extensions().collect();
        extensions.sort_by_key(|extension| extension.number());
        extensions.dedup_by_key(|extension| extension.number());
        let mut uses = HashMap::<_, usize>::new();
        for name in fields.iter().map(|field| &*field.name).chain(extensions.iter().map(|extension| extension.name())) {
            *uses.entry(name.to_owned()).or_default() += 1;
        }
        for extension in extensions.iter().filter(|extension| message.get_field(extension.number()).is_none()) {
            let (proto, syntax) = (extension.field_descriptor_proto(), extension.parent_file().syntax());
            let mut described =
                self.field(proto, &extension.kind(), syntax, extension.is_packed(), extension.default_value());
            if uses[extension.name()] > 1 {
                described.name = format!("[{}]", extension.full_name());
            }
            fields.push(described);
        }
        let is_key_and_value = matches!(&fields[..], [key, value]
            if key.kind.scalar().is_some() && !key.label.is_repeated() && !value.label.is_repeated());
        MessageType {
            name: message.full_name().into(),
            is_map_entry: message.is_map_entry() && is_key_and_value,
            fields,
        }
    }

    fn field(
        &mut self,
        proto: &FieldDescriptorProto,
        kind: &prost_reflect::Kind,
        syntax: Syntax,
        is_packed: bool,
        default: Value,
    ) -> FieldType {
        let kind = self.kind(kind, proto.r#type() == Type::Group);
        let signed = |value: i64| match kind {
            Kind::Scalar(Scalar::SInt32 | Scalar::SInt64) => to_zigzag(value),
            _ => value as u64,
        };
        let (default_bits, default_bytes) = match default {
            Value::Bool(value) => (value.into(), Vec::new()),
            Value::I32(value) | Value::EnumNumber(value) => (signed(value.into()), Vec::new()),
            Value::I64(value) => (signed(value), Vec::new()),
            Value::U32(value) => (value.into(), Vec::new()),
            Value::U64(value) => (value, Vec::new()),
            Value::F32(value) => (value.to_bits().into(), Vec::new()),
            Value::F64(value) => (value.to_bits(), Vec::new()),
            Value::String(text) => (0, text.into()),
            Value::Bytes(bytes) => (0, bytes.into()),
            Value::Message(_) | Value::List(_) | Value::Map(_) => (0, Vec::new()),
        };

        let is_number = kind.scalar().is_some_and(Scalar::is_number);
        let label = match proto.label() {
            Declared::Repeated if is_number && is_packed => Label::Packed,
            Declared::Repeated => Label::Repeated,
            Declared::Required => Label::Required,
            Declared::Optional => Label::Optional,
        };
        FieldType {
            name: proto.name().into(),
            number: proto.number() as u32,
            kind,
            label,
            oneof: None,
            default_bits,
            default_bytes,
            requires_utf8: syntax == Syntax::Proto3,
        }
    }

    fn kind(&mut self, kind: &prost_reflect::Kind, is_group: bool) -> Kind {
        use prost_reflect::Kind as Theirs;
        Kind::Scalar(match kind {
            Theirs::Message(message) if is_group => return Kind::Group(self.message(message)),
            Theirs::Message(message) => return Kind::Message(self.message(message)),
            Theirs::Enum(definition) => {
                return Kind::Enum(*self.positions.entry(definition.full_name().into()).or_insert_with(|| {
                    self.enums.push(definition.clone());
                    self.enums.len() - 1
                }));
            }
            Theirs::Double => Scalar::Double,
            Theirs::Float => Scalar::Float,
            Theirs::Int32 => Scalar::Int32,
            Theirs::Int64 => Scalar::Int64,
            Theirs::Uint32 => Scalar::UInt32,
            Theirs::Uint64 => Scalar::UInt64,
            Theirs::Sint32 => Scalar::SInt32,
            Theirs::Sint64 => Scalar::SInt64,
            Theirs::Fixed32 => Scalar::Fixed32,
            Theirs::Fixed64 => Scalar::Fixed64,
            Theirs::Sfixed32 => Scalar::SFixed32,
            Theirs::Sfixed64 => Scalar::SFixed64,
            Theirs::Bool => Scalar::Bool,
            Theirs::String => Scalar::String,
            Theirs::Bytes => Scalar::Bytes,
        })
    }
}
