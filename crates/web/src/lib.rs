//! The web board. It is a client of the API, and holds no rules and no state.
//!
//! Pages are made here, where all text is escaped. The browser's one script fetches its page again when it is told that
//! something has changed, and patches in the difference.

mod actions;
mod files;
mod guard;
mod live;
mod pages;
mod problem;
mod sign_in;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodRouter, get, post};
use axum::serve::Listener;
use fleet_core::limits;
use fleet_link::client::{Client, Voice};
use futures_util::{StreamExt, stream};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;

use crate::problem::Problem;

/// Anything on this machine can connect, and the descriptors are the controller's too.
const CONNECTIONS: usize = 256;
/// A form takes up to three bytes for each of a goal's.
const LARGEST_FORM: usize = 4 * limits::TEXT_BYTES as usize;

#[derive(Clone)]
struct Board {
    client: Client,
    /// The names at which a proxy serves it over HTTPS.
    hosts: Arc<[String]>,
    /// Browsers send a host's cookies to all of its ports, so each board's has its own name.
    cookie: Arc<str>,
}

pub async fn serve(listener: TcpListener, client: &Client, hosts: Vec<String>) -> io::Result<()> {
    let cookie = format!("fleet-{}", listener.local_addr()?.port()).into();
    let board = Board { client: client.speaking(Voice::Surface("web")), hosts: hosts.into(), cookie };

    listener.set_nonblocking(true)?;
    let (listener, pages) =
        (tokio::net::TcpListener::from_std(listener)?, TowerToHyperService::new(routes(board)));
    let accepted = stream::unfold(listener, async |mut listener| {
        Some((Listener::accept(&mut listener).await.0, listener))
    });
    let serve = async |stream: TcpStream| {
        let _ = stream.set_nodelay(true);
        // With a timer, a connection that asks for nothing is closed.
        let _ = http1::Builder::new()
            .timer(TokioTimer::new())
            .serve_connection(TokioIo::new(stream), &pages)
            .await;
    };
    accepted.for_each_concurrent(CONNECTIONS, serve).await;
    Ok(())
}

fn routes(board: Board) -> Router {
    let private = Router::new()
        .route("/", get(pages::board::page))
        .route("/new", get(pages::new::page).post(actions::submit))
        .route("/graph", get(pages::graph::page))
        .route("/machines", get(pages::machines::page).post(actions::hold))
        .route("/usage", get(pages::usage::page))
        .route("/tasks", get(pages::list::page))
        .route("/tasks/{task}", get(pages::task::page).post(actions::tell))
        .route("/tasks/{task}/transcript", get(pages::transcript::page))
        .route("/tasks/{task}/diff", get(pages::diff::page))
        .route("/tasks/{task}/graph", get(pages::graph::of_task))
        .route("/tasks/{task}/patch", get(files::patch))
        .route("/tasks/{task}/files/{sha256}/{name}", get(files::artifact))
        .route("/live", get(live::changes))
        .route("/live/{task}", get(live::transcript))
        .route("/sign-out", post(sign_in::sign_out))
        .fallback(async || Problem::no_page())
        .layer(from_fn_with_state(board.clone(), sign_in::require));

    Router::new()
        .route("/sign-in/{link}", get(sign_in::follow_link).head(async || ()))
        .route("/board.css", asset("text/css", include_str!("assets/board.css")))
        .route("/board.js", asset("text/javascript", include_str!("assets/board.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .merge(private)
        .layer(DefaultBodyLimit::max(LARGEST_FORM))
        .layer(from_fn_with_state(board.clone(), guard::check))
        .with_state(board)
}

fn asset(kind: &'static str, text: &'static str) -> MethodRouter<Board> {
    get(async move || ([(CONTENT_TYPE, kind)], text))
}
