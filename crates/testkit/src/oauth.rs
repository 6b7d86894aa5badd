//! An OAuth server whose refresh tokens work once. It answers over plain HTTP, and as a proxy for [`HOST`].

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

/// Where Claude Code refreshes its login. Nothing is ever sent there.
const HOST: &str = "platform.claude.com";

/// The refresh tokens are `refresh-0`, `refresh-1` and so on.
pub struct OAuth {
    /// Such as `http://127.0.0.1:40123`.
    pub url: String,
    /// What a client of the proxy must trust.
    pub certificate: String,
    counts: Arc<Counts>,
}

#[derive(Default)]
struct Counts {
    granted: AtomicU32,
    refused: AtomicU32,
}

impl OAuth {
    /// Serves until the test's process ends.
    #[allow(deprecated, reason = "a test needs no post-quantum key exchange")]
    pub fn serve(listener: TcpListener) -> Self {
        let identity =
            rcgen::generate_simple_self_signed([HOST.to_owned()]).expect("cannot make a certificate");
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let tls = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().expect("ring has them").with_no_client_auth();
        let tls = Arc::new(
            tls.with_single_cert(vec![identity.cert.der().clone()], key.into()).expect("the key fits"),
        );

        let url = format!("http://{}", listener.local_addr().expect("it has an address"));
        let server = Self { url, certificate: identity.cert.pem(), counts: Arc::default() };
        let counts = server.counts.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (tls, counts) = (tls.clone(), counts.clone());
                thread::spawn(move || accept(stream, tls, &counts));
            }
        });
        server
    }

    /// An unsigned token for the one account that there is. It runs out at a Unix time.
    pub fn token(expires: u64) -> String {
        let account = json!({ "chatgpt_account_id": "account", "chatgpt_user_id": "user", "chatgpt_plan_type": "plus" });
        let claims = json!({ "exp": expires, "https://api.openai.com/auth": account });
        format!("e30.{}.e30", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()))
    }

    /// How many refreshes it has granted, and how many it has refused.
    pub fn refreshes(&self) -> (u32, u32) {
        (self.counts.granted.load(Ordering::SeqCst), self.counts.refused.load(Ordering::SeqCst))
    }
}

fn accept(mut stream: TcpStream, tls: Arc<ServerConfig>, counts: &Counts) -> io::Result<()> {
    let request = read_request(&mut stream)?;
    if !request.starts_with(&format!("CONNECT {HOST}:")) {
        return answer(&request, stream, counts);
    }
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let mut stream = StreamOwned::new(ServerConnection::new(tls).map_err(io::Error::other)?, stream);
    answer(&read_request(&mut stream)?, stream, counts)
}

fn read_request(stream: impl Read) -> io::Result<String> {
    let (mut stream, mut request) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut request)? > 2 {}
    let length =
        request.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    stream.take(length.unwrap_or(0)).read_to_string(&mut request)?;
    Ok(request)
}

fn answer(request: &str, mut stream: impl Write, Counts { granted, refused }: &Counts) -> io::Result<()> {
    let spend = |current| request.contains(&format!("refresh-{current}")).then_some(current + 1);
    let (status, body) = match granted.try_update(Ordering::SeqCst, Ordering::SeqCst, spend) {
        Ok(spent) => {
            let (token, scope) = (format!("refresh-{}", spent + 1), "user:inference user:profile");
            let access = OAuth::token(4_000_000_000);
            (
                200,
                json!({ "access_token": access, "id_token": access, "refresh_token": token, "expires_in": 28_800, "scope": scope }),
            )
        }
        Err(_) if request.contains("/oauth/token") => {
            refused.fetch_add(1, Ordering::SeqCst);
            (400, json!({ "error": "invalid_grant" }))
        }
        Err(_) => (404, json!({})),
    };
    let (body, headers) = (body.to_string(), "connection: close\r\ncontent-type: application/json");
    write!(stream, "HTTP/1.1 {status} -\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
    stream.flush()
}
