//! A command lasts milliseconds, and must not wait for a collector. It leaves its span to a process that outlives it.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use bytes::Bytes;
use opentelemetry_http::{HttpClient, HttpError, Request, Response};
use serde::{Deserialize, Serialize};

use crate::failure::Failure;

const TIMEOUT: Duration = Duration::from_secs(10);

/// Its headers may hold a key, so it goes through a pipe.
#[derive(Serialize, Deserialize)]
struct Parcel {
    url: String,
    headers: Vec<(String, Vec<u8>)>,
    body: Vec<u8>,
}

#[derive(Debug)]
pub(super) struct Courier;

#[tonic::async_trait]
impl HttpClient for Courier {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let headers =
            request.headers().iter().map(|(name, value)| (name.to_string(), value.as_bytes().into()));
        let parcel = Parcel {
            url: request.uri().to_string(),
            headers: headers.collect(),
            body: request.body().to_vec(),
        };

        let mut courier = Command::new(std::env::current_exe()?);
        courier.args(["internal", "post"]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let pipe = courier.process_group(0).spawn()?.stdin.ok_or("the courier has no input")?;
        serde_json::to_writer(io::BufWriter::new(pipe), &parcel)?;
        Ok(Response::default())
    }
}

/// `fleet internal post`
pub(crate) async fn main() -> Result<(), Failure> {
    let Parcel { url, headers, body } = serde_json::from_reader(io::stdin().lock()).map_err(Failure::new)?;
    let request =
        reqwest::Client::builder().timeout(TIMEOUT).build().map_err(Failure::new)?.post(url).body(body);
    let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
    request.send().await.map(drop).map_err(Failure::new)
}
