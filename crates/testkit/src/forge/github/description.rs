//! GitHub's OpenAPI description: it finds a request's operation, fills a reply out, and judges both.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::{Context, Result, anyhow, ensure};
use jsonschema::Validator;
use serde_json::{Map, Value, json};

use super::text;
use crate::Tool;

pub(super) const TIME: &str = "2030-01-01T00:00:00Z";

static DESCRIPTION: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_slice(&fs_err::read(Tool::GitHubApi.path()).expect("no description"))
        .expect("it is not JSON")
});

pub(super) struct Operation(&'static Value);

impl Operation {
    /// With the parameters of its path. Of two templates that fit, the more literal is meant.
    pub(super) fn at(method: &str, path: &str) -> Option<(Self, BTreeMap<String, String>)> {
        let fit = |(template, item): (&String, &'static Value)| {
            let mut values = BTreeMap::new();
            for (wanted, given) in template.split('/').zip(path.split('/')) {
                match wanted.strip_circumfix('{', '}') {
                    Some(name) => _ = values.insert(name.to_owned(), given.to_owned()),
                    None => (wanted == given).then_some(())?,
                }
            }
            let is_as_long = template.matches('/').count() == path.matches('/').count();
            Some((Self(item.get(method.to_lowercase()).filter(|_| is_as_long)?), values))
        };
        DESCRIPTION["paths"].as_object()?.iter().filter_map(fit).min_by_key(|(_, values)| values.len())
    }

    pub(super) fn id(&self) -> &'static str {
        text(&self.0["operationId"])
    }

    pub(super) fn check_request(&self, values: &BTreeMap<String, String>, body: &Value) -> Result<()> {
        let parameters: Vec<_> = self.0["parameters"].as_array().into_iter().flatten().map(resolve).collect();
        for (name, value) in values {
            let schema = &parameters
                .iter()
                .find(|it| it["name"] == *name)
                .with_context(|| format!("it takes no {name}"))?["schema"];
            judge(
                schema,
                &if schema["type"] == "integer" { value.parse::<i64>()?.into() } else { json!(value) },
            )?;
        }
        match self.0.pointer("/requestBody/content/application~1json/schema") {
            // Filling it out refuses a field that isn't described.
            Some(schema) => judge(schema, body).and(fill(schema, Some(body)).map(drop)),
            None => body.is_null().then_some(()).context("it takes no body"),
        }
    }

    /// The whole reply of which `given` is a part.
    pub(super) fn reply(&self, status: u16, given: Value) -> Result<Value> {
        let response = resolve(
            self.0["responses"]
                .get(status.to_string())
                .with_context(|| format!("it never answers {status}"))?,
        );
        let Some(schema) = response.pointer("/content/application~1json/schema") else { return Ok(given) };
        let reply = fill(schema, Some(&given))?;
        judge(schema, &reply).map(|()| reply)
    }
}

fn resolve(value: &'static Value) -> &'static Value {
    value["$ref"].as_str().and_then(|place| DESCRIPTION.pointer(&place[1..])).map_or(value, resolve)
}

/// Adds the plainest value for all that is required, and refuses a field that isn't described.
fn fill(schema: &'static Value, given: Option<&Value>) -> Result<Value> {
    let schema = resolve(schema);
    if let Some(choices) = schema.get("oneOf").or(schema.get("anyOf")).and_then(Value::as_array) {
        let fits = |choice| fill(choice, given).ok().filter(|value| judge(schema, value).is_ok());
        return choices.iter().find_map(fits).context("it is none of the kinds that it may be");
    }
    Ok(match (given, text(&schema["type"])) {
        (None, _) if schema["nullable"] == true => Value::Null,
        (None, _) if let Some(first) = schema["enum"].get(0) => first.clone(),
        (None | Some(Value::Object(_)), "object") => {
            let given = given.and_then(Value::as_object).cloned().unwrap_or_default();
            let required = schema["required"].as_array().into_iter().flatten().map(text);
            let field = |name: &str| {
                ensure!(schema["properties"].get(name).is_some(), "no field {name} is described");
                Ok((name.to_owned(), fill(&schema["properties"][name], given.get(name))?))
            };
            required.chain(given.keys().map(String::as_str)).map(field).collect::<Result<Map<_, _>>>()?.into()
        }
        (Some(Value::Array(items)), _) => {
            items.iter().map(|item| fill(&schema["items"], Some(item))).collect::<Result<_>>()?
        }
        (Some(value), _) => value.clone(),
        (None, "array") => json!([]),
        (None, "integer" | "number") => 1.into(),
        (None, "boolean") => false.into(),
        (None, _) if schema["format"] == "date-time" => TIME.into(),
        (None, _) if schema["format"] == "uri" => "http://127.0.0.1/".into(),
        (None, _) => "x".into(),
    })
}

fn judge(schema: &'static Value, value: &Value) -> Result<()> {
    static COMPILED: LazyLock<Mutex<HashMap<usize, Arc<Validator>>>> = LazyLock::new(Mutex::default);
    let compile =
        || Arc::new(jsonschema::draft4::new(&as_json_schema(schema)).expect("a schema is not valid"));
    let address = std::ptr::from_ref(schema).addr();
    let validator =
        COMPILED.lock().expect("a schema has failed").entry(address).or_insert_with(compile).clone();
    validator.validate(value).map_err(|error| anyhow!("{} does not fit: {error}", error.instance_path()))
}

/// OpenAPI 3.0 has its own way to allow null.
fn as_json_schema(schema: &'static Value) -> Value {
    match resolve(schema) {
        Value::Array(items) => items.iter().map(as_json_schema).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(name, _)| *name != "example");
            let plain: Value = kept.map(|(name, value)| (name.clone(), as_json_schema(value))).collect();
            if fields.get("nullable") == Some(&json!(true)) {
                json!({ "anyOf": [plain, { "type": "null" }] })
            } else {
                plain
            }
        }
        other => other.clone(),
    }
}
