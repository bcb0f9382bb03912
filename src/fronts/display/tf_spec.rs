//! Prints a parse spec as Python code that needs only TensorFlow.

use std::fmt::Write;

use crate::columns::text::is_hazard;
use crate::numpy::serialized::Encoding;
use crate::records::example::FeatureSpec;

pub(crate) fn show(specs: &[FeatureSpec]) -> String {
    let dict = |name: &str, is_feature_list: bool| {
        let entries = specs.iter().filter(|spec| spec.is_feature_list == is_feature_list);
        let entries: String = entries.map(|spec| format!("    {}: {}\n", literal(&spec.name), entry(spec))).collect();
        format!("{name} = {{\n{entries}}}\n")
    };
    let (dicts, call) = if specs.iter().any(|spec| spec.is_feature_list) {
        let dicts = dict("context_features", false) + &dict("sequence_features", true);
        (dicts, "parse_single_sequence_example(record, context_features, sequence_features)")
    } else {
        (dict("features", false), "parse_single_example(record, features)")
    };
    format!("import tensorflow as tf\n\n{dicts}\n\ndef parse(record):\n    return tf.io.{call}")
}

/// Makes the same choice as `to_tensorflow` in the Python package.
fn entry(spec: &FeatureSpec) -> String {
    let (dtype, lengths) = (format!("tf.{}", spec.dtype), spec.shape.iter().copied().collect::<Option<Vec<_>>>());
    let feature = match lengths.filter(|_| !spec.has_nulls) {
        Some(shape) if spec.is_feature_list => {
            format!("FixedLenSequenceFeature({shape:?}, {dtype}, allow_missing=True)")
        }
        Some(shape) => format!("FixedLenFeature({shape:?}, {dtype})"),
        None if spec.shape.len() < 2 => format!("RaggedFeature({dtype})"),
        None => {
            let partitions =
                spec.shape[1..].iter().flatten().map(|len| format!("tf.io.RaggedFeature.UniformRowLength({len})"));
            format!("RaggedFeature({dtype}, partitions=[{}])", Vec::from_iter(partitions).join(", "))
        }
    };
    let comment = match spec.encoding {
        Some(Encoding::Raw) => "  # for tf.io.decode_raw",
        Some(Encoding::Tensor) => "  # for tf.io.parse_tensor",
        Some(Encoding::Npy) => "  # for numpy.load",
        None => "",
    };
    format!("tf.io.{feature},{comment}")
}

/// Quotes a key, so that neither Python nor a terminal takes any of it for code.
fn literal(text: &str) -> String {
    let mut quoted = String::from('"');
    for letter in text.chars() {
        let _ = match letter {
            '"' | '\\' => write!(quoted, "\\{letter}"),
            _ if letter.is_control() || is_hazard(letter) => write!(quoted, "\\U{:08x}", u32::from(letter)),
            _ => write!(quoted, "{letter}"),
        };
    }
    quoted + "\""
}
