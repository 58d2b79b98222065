//! Request bodies as the proto3 JSON mapping allows them, and as scripts write them.

use serde::de::value::MapDeserializer;
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::{Error, Map, Number, Value};

/// Fields whose values are text, though a script may hold them as numbers or lists.
const TEXT_MAPS: [&str; 2] = ["labels", "headers"];

pub(crate) fn parse<T: DeserializeOwned>(body: &[u8]) -> anyhow::Result<T> {
    let mut fields: Map<String, Value> = serde_json::from_slice(body)?;
    // PHP writes an empty map as a list.
    fields.retain(|_, value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty));
    from_fields(fields)
}

/// Unlike [`parse`], it takes no null and no empty list for an absent field.
pub(crate) fn from_fields<T: DeserializeOwned>(
    mut fields: Map<String, Value>,
) -> anyhow::Result<T> {
    for (name, field) in &mut fields {
        if let Value::Object(map) = field {
            map.retain(|_, value| !value.is_null());
            if TEXT_MAPS.contains(&name.as_str()) {
                map.values_mut().for_each(into_text);
            }
        }
    }
    Ok(serde_path_to_error::deserialize(Proto3(fields.into()))?)
}

fn into_text(value: &mut Value) {
    match value {
        Value::Number(_) | Value::Bool(_) => *value = value.to_string().into(),
        Value::Array(items) => {
            let texts: Option<Vec<_>> = items.iter().map(Value::as_str).collect();
            if let Some(joined) = texts.map(|texts| texts.join(", ")) {
                *value = joined.into();
            }
        }
        _ => {}
    }
}

/// A value whose integers may be written `"2"`, `2.0` or `2e0`, and whose fields may be named in
/// lowerCamelCase. The type that is read says where those are.
struct Proto3(Value);

macro_rules! integers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            integer(&self.0).map_or(self.0, Value::Number).deserialize_any(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Proto3 {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Object(map) => {
                let entries = map.into_iter().map(|(key, value)| (key, Self(value)));
                MapDeserializer::new(entries).deserialize_any(visitor)
            }
            value => value.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let Value::Object(map) = self.0 else {
            return self.deserialize_any(visitor);
        };
        let entries = map.into_iter().map(|(name, value)| {
            let field = fields.iter().find(|field| is_camel_case_of(&name, field));
            (field.map_or(name, |&field| field.into()), Self(value))
        });
        MapDeserializer::new(entries).deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match integer(&self.0).and_then(|number| number.as_u64()) {
            Some(number) if number > u32::MAX.into() => Err(Error::custom(format!(
                "{number} is too large; the most is {}, which for a time is about 49 days",
                u32::MAX
            ))),
            _ => self.deserialize_u64(visitor),
        }
    }

    integers!(deserialize_i32 deserialize_i64 deserialize_u64);

    serde::forward_to_deserialize_any! {
        bool i8 i16 u8 u16 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct
        seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Proto3 {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// The whole number that a string or a float stands for.
fn integer(value: &Value) -> Option<Number> {
    let number = match value {
        Value::String(text) => text.parse().ok()?,
        Value::Number(number) => number.clone(),
        _ => return None,
    };
    match number.as_f64().filter(|_| number.is_f64()) {
        Some(float) if float.fract() == 0.0 => Number::from_i128(float as i128),
        _ => Some(number),
    }
}

fn is_camel_case_of(name: &str, field: &str) -> bool {
    let mut letters = field.bytes();
    let camel_case = std::iter::from_fn(|| match letters.next()? {
        b'_' => letters.next().map(|letter| letter.to_ascii_uppercase()),
        letter => Some(letter),
    });
    name.bytes().eq(camel_case)
}
