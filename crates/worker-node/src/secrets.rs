//! The values that must not reach a log or a summary, in each form that they may take.

use std::path::Path;

use fleet_core::mask::Mask;
use fleet_core::secret::{SHORTEST, secret_in, secret_settings};
use serde_json::Value;

use crate::environment::Variables;
use crate::session::SessionDir;

const MASK: &str = "[secret]";
const SHORTEST_GRANTED: usize = 4;
/// Names the variables that hold granted secrets.
pub(crate) const GRANTED_VARIABLE: &str = "FLEET_SECRETS";

#[derive(Debug, Clone)]
pub(crate) struct Secrets(Mask);

impl Secrets {
    pub(crate) fn of(session: &SessionDir, variables: &Variables) -> Self {
        let files =
            files(&session.secrets()).into_iter().map(|file| String::from_utf8_lossy(&file).into_owned());
        Self::among(variables, &files.collect::<Vec<_>>())
    }

    pub(crate) fn among(variables: &Variables, files: &[String]) -> Self {
        let names = variables.get(GRANTED_VARIABLE).into_iter().flat_map(|names| names.split(' '));
        let granted: Vec<_> =
            names.filter_map(|name| variables.get(name)).chain(files).map(|it| it.trim()).collect();
        let others = variables.iter().filter(|(name, _)| *name != GRANTED_VARIABLE);
        let values = others.filter_map(|(name, value)| secret_in(name, value)).chain(granted.clone());

        let mut forms: Vec<_> = values.flat_map(forms).filter(|form| form.len() >= SHORTEST).collect();
        forms.extend(granted.into_iter().filter(|value| value.len() >= SHORTEST_GRANTED).map(String::from));
        Self(Mask::new(forms, MASK))
    }

    /// Masks text that is whole. Do it before any cutting or reformatting, which would hide a secret from it.
    pub(crate) fn mask(&self, text: &str) -> String {
        self.0.over(text)
    }

    /// Leaves it JSON.
    pub(crate) fn mask_json(&self, json: Value) -> Value {
        match json {
            Value::Array(items) => items.into_iter().map(|item| self.mask_json(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, value)| (self.mask(&key), self.mask_json(value))).collect()
            }
            Value::String(text) => self.mask(&text).into(),
            other if self.mask(&other.to_string()).contains(MASK) => MASK.into(),
            other => other,
        }
    }

    /// See [`Mask::take`].
    pub(crate) fn take_masked(&self, stream: &mut Vec<u8>, is_last: bool) -> Vec<u8> {
        self.0.take(stream, is_last)
    }
}

/// What is in the folder where a session's secret files are staged.
pub(crate) fn files(folder: &Path) -> Vec<Vec<u8>> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    files.filter_map(|file| std::fs::read(file.path()).ok()).collect()
}

/// It, each of its lines and each setting in it that looks secret, both as they are and as they stand in JSON.
fn forms(secret: &str) -> Vec<String> {
    let values = secret_settings(secret);
    let texts = [secret]
        .into_iter()
        .chain(values.iter().map(String::as_str))
        .flat_map(|text| text.lines().map(str::trim).chain([text]));
    let both = |text: &str| {
        let quoted = Value::from(text).to_string();
        [text.into(), quoted[1..quoted.len() - 1].into()]
    };
    texts.flat_map(both).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn among(variables: &[(&str, &str)]) -> Secrets {
        Secrets::among(
            &variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
            &[],
        )
    }

    #[test]
    fn a_secret_is_masked_however_the_output_is_cut_up() {
        let secrets = among(&[("A_KEY", "sk-12345678"), ("b_token", "sk-12345678-long")]);
        let output = "sk-sk-12345678 and sk-12345678-long, not sk-1234";

        for size in 1..=output.len() {
            let (mut held, mut log) = (Vec::new(), Vec::new());
            for piece in output.as_bytes().chunks(size) {
                held.extend(piece);
                log.extend(secrets.take_masked(&mut held, false));
            }
            log.extend(secrets.take_masked(&mut held, true));
            assert_eq!(log, b"sk-[secret] and [secret], not sk-1234");
        }
    }

    #[test]
    fn only_the_settings_of_a_file_that_look_secret_are_masked() {
        let files = [
            "NODE_ENV=production\nAPI_KEY=first-one # mine\nexport PASS='second #one'\nDB=db://me:third-one@localhost",
            "host: localhost\npassword: fourth-one",
            r#"{"package":"com.example.hello","a":[{"private_key":"fifth-one"}],"id":"a1b2c3d4e5f6a7b8"}"#,
        ];
        let secrets = Secrets::among(&Variables::new(), &files.map(String::from));

        for value in ["first-one", "second #one", "third-one", "fourth-one", "fifth-one", "a1b2c3d4e5f6a7b8"]
        {
            assert_eq!(secrets.mask(value), MASK);
        }
        let plain = "the production build of com.example.hello on localhost";
        assert_eq!(secrets.mask(plain), plain);
    }

    #[test]
    fn masked_json_is_json() {
        let masked = among(&[("PIN_KEY", "12345678")])
            .mask_json(serde_json::json!({ "a": [12_345_678, 1, "is 12345678"] }));

        assert_eq!(masked.to_string(), r#"{"a":["[secret]",1,"is [secret]"]}"#);
    }

    #[test]
    fn a_secret_is_known_by_its_lines_in_json_and_inside_a_url() {
        let proxy = ("HTTPS_PROXY", "http://me:hunter2222@proxy");
        let secrets =
            among(&[("SIGNING_KEY", "first \"line\"\nsecond line"), proxy, ("COLOUR", "dark blue")]);

        let masked = secrets.mask(r#"first \"line\"\nsecond line; 2: second line; hunter2222; dark blue"#);

        assert_eq!(masked, "[secret]; 2: [secret]; [secret]; dark blue");
    }
}
