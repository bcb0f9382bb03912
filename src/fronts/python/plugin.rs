//! The expressions, as Polars loads them from this library. They run on its threads, without the GIL.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryViewArray, StructArray};
use arrow_schema::{DataType, Field, SchemaRef};
use polars_core::prelude::{Field as PolarsField, PolarsResult, Series};
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};

use super::call::parse_options;
use super::plugin_abi::export_expression;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::options::NamedOptions;
use crate::columns::batching::RowOptions;
use crate::columns::dtype;
use crate::columns::polars_arrays::{to_arrays, to_polars_error, to_series};
use crate::jobs::expressions::{parse_examples, parse_messages, to_examples, to_messages};
use crate::numpy::serialized::Encoding;
use crate::numpy::serialized::parse::parse_column;
use crate::numpy::serialized::write::Serializer;
use crate::records::example::EncodeOptions;
use crate::records::protobuf::options::MessageSource;
use crate::records::protobuf::payload::{MessageDecoder, Messages};

#[derive(Deserialize)]
struct Kwargs {
    /// The options are JSON text.
    options: String,
}

/// Carries the type of an expression's result, as the one field of a schema.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Target {
    schema: Option<SchemaRef>,
}

struct Call {
    target: Field,
    /// A call that has no type of its own takes that of a protobuf message.
    decoder: Option<MessageDecoder>,
    options: NamedOptions,
    context: Context,
}

impl Call {
    fn new(kwargs: &Kwargs, name: &str) -> Result<Self> {
        let warn = |warning: &crate::base::error::Warning| {
            // If a filter makes the warning an error, there is no caller here to raise it in.
            Python::try_attach(|py| {
                let warned = py
                    .import("shardframe._errors")
                    .and_then(|errors| errors.call_method1("warn", (warning.to_string(),)));
                if let Err(error) = warned {
                    error.write_unraisable(py, None);
                }
            });
        };
        let mut options = parse_options(&kwargs.options)?;
        let handlers = crate::base::settings::Settings { on_warning: Some(Arc::new(warn)), ..Default::default() };
        let context = Context::new(&handlers.take_from(&mut options)?);
        let target = options.take::<Target>()?.schema.and_then(|schema| Some(Field::clone(schema.fields().first()?)));
        let (target, decoder) = match target {
            Some(target) => (target, None),
            None => {
                let decoder = message_decoder(&mut options, &context)?;
                (Field::new_struct("", decoder.schema.fields().clone(), true), Some(decoder))
            }
        };
        Ok(Self { target: target.with_name(name), decoder, options, context })
    }
}

fn message_decoder(options: &mut NamedOptions, context: &Context) -> Result<MessageDecoder> {
    let rows: RowOptions = options.take()?;
    let messages = Messages { source: options.take()?, mapping: options.take()?, examples: options.take()? };
    messages.unsampled_decoder(rows.columns.as_deref(), context)
}

fn output_type(input: &PolarsField, kwargs: &Kwargs) -> PolarsResult<PolarsField> {
    let call = Call::new(kwargs, input.name()).map_err(to_polars_error)?;
    Ok(to_series(&call.target, [])?.field().into_owned())
}

fn run(input: &Series, kwargs: &Kwargs, work: impl Fn(&ArrayRef, &Call) -> Result<ArrayRef>) -> PolarsResult<Series> {
    let call = Call::new(kwargs, input.name()).map_err(to_polars_error)?;
    let chunks = to_arrays(input)?.1.iter().map(|chunk| work(chunk, &call)).collect::<Result<Vec<_>>>();
    to_series(&call.target, chunks.map_err(|error| to_polars_error(error.about(format!("column {:?}", input.name()))))?)
}

/// Returns a column as bytes. Text is accepted too, because bytes that happen to be UTF-8 are inferred to be text.
fn bytes(array: &ArrayRef) -> Result<BinaryViewArray> {
    match array.data_type() {
        DataType::BinaryView | DataType::Utf8View | DataType::Null => {
            Ok(arrow_cast::cast(array, &DataType::BinaryView)?.as_binary_view().clone())
        }
        other => Err(Error::schema(format!("it is {}, and not Binary", dtype::name(other)))),
    }
}

fn structs(array: &ArrayRef) -> Result<&StructArray> {
    array
        .as_struct_opt()
        .ok_or_else(|| Error::schema(format!("it is {}, and not a Struct", dtype::name(array.data_type()))))
}

fn parse_example(input: &Series, kwargs: &Kwargs) -> PolarsResult<Series> {
    run(input, kwargs, |array, call| match call.target.data_type() {
        DataType::Struct(fields) => {
            parse_examples(&bytes(array)?, Arc::new(arrow_schema::Schema::new(fields.clone())), &call.context)
        }
        _ => Err(Error::invalid("Examples are parsed as a Struct")),
    })
}

fn to_example(input: &Series, kwargs: &Kwargs) -> PolarsResult<Series> {
    run(input, kwargs, |array, call| {
        let options = EncodeOptions { is_never_raw: true, ..call.options.parse("to_example")? };
        to_examples(structs(array)?, &options, &call.context)
    })
}

fn parse_protobuf(input: &Series, kwargs: &Kwargs) -> PolarsResult<Series> {
    run(input, kwargs, |array, call| {
        parse_messages(&bytes(array)?, call.decoder.as_ref().ok_or_else(|| Error::invalid("the message is missing"))?)
    })
}

fn to_protobuf(input: &Series, kwargs: &Kwargs) -> PolarsResult<Series> {
    run(input, kwargs, |array, call| {
        to_messages(structs(array)?, &call.options.parse::<MessageSource>("to_protobuf")?, &call.context)
    })
}

fn parse_arrays(input: &Series, kwargs: &Kwargs, encoding: Encoding) -> PolarsResult<Series> {
    run(input, kwargs, |array, Call { target, context, .. }| {
        let flattens = matches!(target.data_type(), DataType::LargeList(_));
        parse_column(&bytes(array)?, encoding, target.data_type(), flattens, &context.limits)
    })
}

fn serialize_arrays(input: &Series, kwargs: &Kwargs, encoding: Encoding) -> PolarsResult<Series> {
    run(input, kwargs, |array, call| {
        let field = call.target.clone().with_data_type(array.data_type().clone());
        Serializer::new(&field, encoding, &call.context)?.serialize(array).map_err(|bad| Error::schema(bad.reason))
    })
}

export_expression!(parse_example, parse_example);
export_expression!(to_example, to_example);
export_expression!(parse_protobuf, parse_protobuf);
export_expression!(to_protobuf, to_protobuf);
export_expression!(parse_tensor, |input, kwargs| parse_arrays(input, kwargs, Encoding::Tensor));
export_expression!(parse_npy, |input, kwargs| parse_arrays(input, kwargs, Encoding::Npy));
export_expression!(to_tensor, |input, kwargs| serialize_arrays(input, kwargs, Encoding::Tensor));
export_expression!(to_npy, |input, kwargs| serialize_arrays(input, kwargs, Encoding::Npy));
