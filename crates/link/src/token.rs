//! An invitation as one word that survives being pasted.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use fleet_proto::Token;
use prost::Message;

use crate::Error;
use crate::crypto::sha256;

const PREFIX: &str = "fleet1";

pub fn encode(token: &Token) -> String {
    let mut bytes = token.encode_to_vec();
    bytes.extend(checksum(&bytes));
    format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode(bytes))
}

/// Ignores the line breaks that mail and chat add. The checksum keeps a damaged address from being dialled.
pub fn decode(text: &str) -> Result<Token, Error> {
    let word: String = text.split_whitespace().collect();
    let bytes =
        word.strip_prefix(PREFIX).and_then(|rest| URL_SAFE_NO_PAD.decode(rest).ok()).unwrap_or_default();
    let (body, _) =
        bytes.split_last_chunk().filter(|(body, sum)| checksum(body) == **sum).ok_or(Error::BadToken)?;
    Token::decode(body).map_err(|_| Error::BadToken)
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    let [a, b, c, d, ..] = sha256(bytes).0;
    [a, b, c, d]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token() -> Token {
        Token {
            authority: vec![1; 32].into(),
            secret: vec![2; 16].into(),
            hosts: vec!["::1".into()],
            port: 7420,
        }
    }

    #[test]
    fn a_token_survives_being_wrapped_and_indented() {
        let text = encode(&token());
        let (start, end) = text.split_at(40);

        assert_eq!(decode(&format!("  {start}\r\n  {end}\n")).unwrap(), token());
    }

    #[test]
    fn no_cut_or_mistyped_token_is_taken() {
        let text = encode(&token());
        for at in 0..text.len() {
            let wrong = if &text[at..=at] == "A" { "B" } else { "A" };
            assert!(decode(&text[..at]).is_err());
            assert!(decode(&format!("{}{wrong}{}", &text[..at], &text[at + 1..])).is_err());
        }
    }
}
