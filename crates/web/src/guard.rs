//! Keeps other sites out. A request must name this board as its host, and come from none but the board's own pages.

use axum::extract::{Request, State};
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::Board;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// For every answer that doesn't set its own.
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

const FOREIGN_HOST: &str = "The board doesn't answer to that name. To allow one, set `host` under `[web]` in the controller's config.toml.\n";
const FOREIGN_ORIGIN: &str = "The board takes requests only from its own pages.\n";

pub(crate) async fn check(State(board): State<Board>, request: Request, next: Next) -> Response {
    let stated = request.headers().get(ORIGIN);
    let mut response = match board.origin(request.headers()) {
        None => (StatusCode::FORBIDDEN, FOREIGN_HOST).into_response(),
        Some(own) if stated.map_or(request.method().is_safe(), |it| *it == own) => next.run(request).await,
        Some(_) => (StatusCode::FORBIDDEN, FOREIGN_ORIGIN).into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

impl Board {
    /// That of the board's pages, if the request's host is the board. A tunnel may give loopback any port.
    pub(crate) fn origin(&self, headers: &HeaderMap) -> Option<String> {
        let host = headers.get(HOST)?.to_str().ok()?.to_lowercase();
        if self.hosts.contains(&host) {
            return Some(format!("https://{host}"));
        }
        let is_loopback =
            ["127.0.0.1", "localhost", "[::1]"].contains(&host.parse::<Authority>().ok()?.host());
        (is_loopback && !host.contains('@')).then(|| format!("http://{host}"))
    }
}
