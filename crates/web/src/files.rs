//! Agents' files. A picture is shown, and anything else is only ever a download.

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use fleet_core::name::Name;
use fleet_proto::{Artifact, BlobRequest, Chunk, DiffRequest};
use futures_util::TryStreamExt;
use tonic::Streaming;

use crate::Board;
use crate::problem::Problem;

/// SVG is left out, since it can hold a script.
pub(crate) fn picture_type(file: &Artifact) -> Option<&'static str> {
    match file.name.rsplit_once('.')?.1.to_lowercase().as_str() {
        "png" => Some("image/png"),
        "jpg" | "jpeg" => Some("image/jpeg"),
        "gif" => Some("image/gif"),
        "webp" => Some("image/webp"),
        _ => None,
    }
}

/// The end of its address. Two files with the same contents may be of different kinds.
pub(crate) fn place(file: &Artifact) -> String {
    format!("{}/{}", file.sha256, Name::like(file.file_name()))
}

pub(crate) async fn artifact(
    State(board): State<Board>,
    Path((task, sha256, name)): Path<(String, String, String)>,
) -> Result<Response, Problem> {
    let files = board.show(task).await?.artifacts();
    let file =
        files.iter().find(|file| place(file) == format!("{sha256}/{name}")).ok_or_else(Problem::no_page)?;
    let contents = board.client.hub().get_blob(BlobRequest { sha256 }).await?.into_inner();
    let cache = if picture_type(file).is_some() { "private, max-age=3600" } else { "no-store" };
    Ok(([(CACHE_CONTROL, cache)], download(file.file_name(), picture_type(file), contents)).into_response())
}

pub(crate) async fn patch(State(board): State<Board>, Path(task): Path<String>) -> Result<Response, Problem> {
    let name = format!("{task}.patch");
    Ok(download(
        &name,
        None,
        board.client.fleet().diff(DiffRequest { task, stat: false }).await?.into_inner(),
    ))
}

fn download(name: &str, picture: Option<&str>, contents: Streaming<Chunk>) -> Response {
    let manner = if picture.is_some() { "inline" } else { "attachment" };
    let headers = [
        (CONTENT_TYPE, picture.unwrap_or("application/octet-stream").into()),
        (CONTENT_DISPOSITION, format!("{manner}; filename=\"{}\"", Name::like(name))),
        (CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox".into()),
    ];
    (headers, Body::from_stream(contents.map_ok(|chunk| chunk.data))).into_response()
}
