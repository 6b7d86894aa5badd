//! The receiving end of a webhook.

use std::collections::{BTreeMap, VecDeque};
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};

use crate::eventually;
use crate::server::Server;

/// It takes a post at any path.
pub struct Inbox {
    tray: Arc<Mutex<Tray>>,
    server: Server,
}

#[derive(Debug, Clone)]
pub struct Post {
    pub time: Instant,
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
    /// What it was answered.
    pub status: u16,
}

#[derive(Default)]
struct Tray {
    posts: Vec<Post>,
    answers: VecDeque<u16>,
}

impl Inbox {
    /// What a 429 asks for.
    pub const RETRY_AFTER_SECONDS: u64 = 3;

    pub fn serve(listener: TcpListener) -> Self {
        let tray = Arc::<Mutex<Tray>>::default();
        let routes = Router::new().fallback(receive).with_state(tray.clone());
        Self { server: Server::start(listener, routes).expect("cannot serve"), tray }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.server.address())
    }

    /// Answers the next posts so, and any after those with 200.
    pub fn answer(&self, statuses: impl IntoIterator<Item = u16>) {
        lock(&self.tray).answers = statuses.into_iter().collect();
    }

    pub fn posts(&self) -> Vec<Post> {
        lock(&self.tray).posts.clone()
    }

    /// Waits until it has accepted a post at that path with these words.
    #[track_caller]
    pub fn sees(&self, path: &str, words: &str) -> Post {
        let is_it = |post: &Post| post.status == 200 && post.path == path && post.body.contains(words);
        eventually(&format!("a post to {path} with {words:?}"), || self.posts().into_iter().find(is_it))
    }
}

fn lock(tray: &Mutex<Tray>) -> MutexGuard<'_, Tray> {
    tray.lock().expect("the inbox has failed")
}

async fn receive(
    State(tray): State<Arc<Mutex<Tray>>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let headers = headers
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_str().unwrap_or_default().into()))
        .collect();
    let mut tray = lock(&tray);
    let status = tray.answers.pop_front().unwrap_or(200);
    tray.posts.push(Post { time: Instant::now(), path: uri.path().into(), headers, body, status });

    let header = if status == 429 {
        ("retry-after", Inbox::RETRY_AFTER_SECONDS.to_string())
    } else {
        ("location", "/elsewhere".into())
    };
    (StatusCode::from_u16(status).expect("not a status"), [header]).into_response()
}
