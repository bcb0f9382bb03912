//! Brings protobuf's JSON, which has several spellings for one message, into the one that TFDS writes.

use serde_json::Value;

/// Renames `shard_lengths` to `shardLengths`, and drops the fields that are null or empty text, which count as absent.
fn respell_fields(message: &mut Value) {
    let Some(fields) = message.as_object_mut() else { return };
    let capital = |word: &str| word.get(..1).map(|first| first.to_ascii_uppercase() + &word[1..]);
    let camel_case = |name: String| {
        let mut words = name.split('_');
        String::from_iter(words.next().map(String::from).into_iter().chain(words.filter_map(capital)))
    };
    let given = std::mem::take(fields).into_iter().filter(|(_, value)| !value.is_null() && value != "");
    *fields = given.map(|(name, value)| (camel_case(name), value)).collect();
}

pub(super) fn respell_info(info: &mut Value) {
    respell_fields(info);
    info.get_mut("splits").and_then(Value::as_array_mut).into_iter().flatten().for_each(respell_fields);
    info.get_mut("features").into_iter().for_each(respell_feature);
}

/// The JSON parser has bounded the depth. The oldest files are not protobuf's, and stay as they are.
pub(super) fn respell_feature(feature: &mut Value) {
    if feature.get("type").is_some() {
        return;
    }
    respell_fields(feature);
    for (name, content) in feature.as_object_mut().into_iter().flatten().filter(|(name, _)| *name != "content") {
        respell_fields(content);
        match name.as_str() {
            "featuresDict" => {
                let children = content.get_mut("features").and_then(Value::as_object_mut);
                children.into_iter().flatten().for_each(|(_, child)| respell_feature(child));
            }
            "sequence" => content.get_mut("feature").into_iter().for_each(respell_feature),
            _ => {}
        }
    }
}
