//! Who is at the browser.
//!
//! A link is traded for a key, whose digest becomes the cookie. A browser sends a cookie to every port of a host, and an
//! agent's test server may be on one. So a change also takes the key, which only the board's own origin can read.

use axum::Extension;
use axum::extract::{Path, Request, State};
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use fleet_core::limits;
use fleet_link::crypto::{random_secret, sha256};
use fleet_proto::{Browser, SignInRequest};
use maud::html;
use tonic::Streaming;

use crate::Board;
use crate::actions::Outcome;
use crate::pages::frame;
use crate::problem::Problem;

const KEY_HEADER: &str = "fleet-key";

pub(crate) async fn follow_link(
    State(board): State<Board>,
    Path(link): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let key = random_secret();
    let browser = sha256(key.as_bytes()).to_string();
    board
        .client
        .surfaces()
        .sign_in(SignInRequest { link, browser: browser.clone() })
        .await
        .map_err(Problem::signing_in)?;

    let secure =
        if board.origin(&headers).is_some_and(|it| it.starts_with("https:")) { "; Secure" } else { "" };
    let life = limits::SIGN_IN_LIFE.as_secs();
    let cookie =
        format!("{}={browser}; Path=/; Max-Age={life}; HttpOnly; SameSite=Lax{secure}", board.cookie);
    let page = html! { main.alone data-key=(key) { a.button href="/" { "Go to the board" } } };
    Ok(([(SET_COOKIE, cookie)], frame::document("Signed in", page)).into_response())
}

pub(crate) async fn sign_out(State(board): State<Board>, Extension(browser): Extension<Browser>) -> Outcome {
    board
        .client
        .surfaces()
        .sign_out(browser)
        .await
        .map(|_| "/".to_owned())
        .map_or_else(Outcome::from, Outcome::Go)
}

pub(crate) async fn require(
    State(board): State<Board>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let pairs = request
        .headers()
        .get_all(COOKIE)
        .iter()
        .flat_map(|line| line.to_str().unwrap_or_default().split(';'));
    let secret =
        pairs.filter_map(|pair| pair.trim().split_once('=')).find(|(name, _)| **name == *board.cookie);
    let browser = Browser { secret: secret.ok_or_else(Problem::signed_out)?.1.into() };
    let key = request.headers().get(KEY_HEADER).map(|key| sha256(key.as_bytes()).to_string());

    if !request.method().is_safe() && key.as_ref() != Some(&browser.secret) {
        return Ok(
            (StatusCode::UNAUTHORIZED, "This browser must sign in again. Run `fleet web`.").into_response()
        );
    }
    board.while_signed_in(browser.clone()).await?;
    request.extensions_mut().insert(browser);
    Ok(next.run(request).await)
}

impl Board {
    /// A stream that ends when the browser is signed out.
    pub(crate) async fn while_signed_in(&self, browser: Browser) -> Result<Streaming<()>, Problem> {
        let mut watch = self.client.surfaces().watch_sign_in(browser).await?.into_inner();
        watch.message().await?.ok_or_else(Problem::signed_out)?;
        Ok(watch)
    }
}
