//! Boils a linked descriptor down to the types that decoding and encoding need.

use std::collections::HashMap;

use prost_reflect::prost_types::FieldDescriptorProto;
use prost_reflect::prost_types::field_descriptor_proto::{Label as Declared, Type};
use prost_reflect::{EnumDescriptor, MessageDescriptor, Syntax, Value};

use super::scalars::{Scalar, to_zigzag};
use super::types::{EnumType, FieldType, Kind, Label, MessageType, Types};
use crate::base::error::{Error, Result};

impl Types {
    pub(super) fn of(root: &MessageDescriptor) -> Result<Self> {
        let mut found = Found::default();
        found.message(root);
        let mut messages = Vec::new();
        while let Some(message) = found.messages.get(messages.len()).cloned() {
            if message.descriptor_proto().options.as_ref().is_some_and(|options| options.message_set_wire_format()) {
                return Err(Error::unsupported(format!(
                    "{} is a MessageSet, which is not supported",
                    message.full_name()
                )));
            }
            messages.push(found.describe(&message));
        }
        let describe = |definition: &EnumDescriptor| EnumType {
            name: definition.full_name().into(),
            is_closed: definition.parent_file().syntax() == Syntax::Proto2,
            values: Vec::from_iter(
                definition.enum_descriptor_proto().value.iter().map(|value| (value.name().into(), value.number())),
            ),
        };
        Ok(Self { messages, enums: found.enums.iter().map(describe).collect() })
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
            name: proto.json_name().into(),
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
