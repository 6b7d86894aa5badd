//! What GitHub does around every operation: tokens, rate limits, pages and conditional requests.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use url::form_urlencoded;

use super::api::{Call, Reply};
use super::description::Operation;
use super::{Limit, TOKEN, WRITERS_TOKEN, World};

/// Whatever is asked for, so that a short list has several pages.
const PAGE: usize = 2;
const WAIT_SECONDS: u64 = 2;

pub(super) async fn serve(State(world): State<Arc<Mutex<World>>>, request: Parts, body: Bytes) -> Response {
    let mut world = world.lock().expect("the stand-in has failed");
    world.route(&request, &body).unwrap_or_else(|fault| {
        world.faults.push(format!("{} {}: {fault:#}", request.method, request.uri));
        StatusCode::BAD_REQUEST.into_response()
    })
}

fn header<'a>(request: &'a Parts, name: &str) -> &'a str {
    request.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

impl World {
    fn route(&mut self, request: &Parts, body: &[u8]) -> Result<Response> {
        let (path, proof) = (request.uri.path(), header(request, "authorization"));
        if let Some(job) = path.strip_prefix("/logs/") {
            ensure!(proof.is_empty(), "the token has followed a redirect");
            return Ok(self.logs[job.parse::<usize>()?].clone().into_response());
        }
        if let Some(path) = path.strip_prefix("/acme/app.git") {
            let logins = [format!("robot:{TOKEN}"), format!("acme:{WRITERS_TOKEN}")];
            return match logins
                .map(|login| format!("Basic {}", BASE64_STANDARD.encode(login)))
                .contains(&proof.into())
            {
                true => self.repository.serve(path, request, body),
                false => Ok((StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic")]).into_response()),
            };
        }

        if proof != format!("Bearer {TOKEN}") {
            return Ok(
                (StatusCode::UNAUTHORIZED, Json(json!({ "message": "Bad credentials" }))).into_response()
            );
        }
        ensure!(!header(request, "user-agent").is_empty(), "it names no user agent");
        ensure!(self.closed_until.is_none_or(|until| until <= Instant::now()), "it has not waited");
        if let Some(limit) = self.limits.pop() {
            return self.refuse(limit);
        }
        let body = if body.is_empty() { Value::Null } else { serde_json::from_slice(body)? };
        match path.strip_prefix("/api/v3") {
            Some(path) => self.answer(path, request, body),
            None if path == "/api/graphql" => Ok(Json(self.mutate(&body)).into_response()),
            None => anyhow::bail!("it is outside the API"),
        }
    }

    fn refuse(&mut self, limit: Limit) -> Result<Response> {
        self.tally.limited += 1;
        self.closed_until = Some(Instant::now() + Duration::from_secs(WAIT_SECONDS));
        let reset = SystemTime::UNIX_EPOCH.elapsed()?.as_secs() + WAIT_SECONDS + 1;
        let (status, remaining, wait) = match limit {
            Limit::Primary => (StatusCode::FORBIDDEN, 0, ("x-ratelimit-reset", reset)),
            Limit::Secondary => (StatusCode::TOO_MANY_REQUESTS, 4000, ("retry-after", WAIT_SECONDS)),
        };
        let headers =
            [("x-ratelimit-remaining", remaining), wait].map(|(name, value)| (name, value.to_string()));
        Ok((status, headers, Json(json!({ "message": "API rate limit exceeded" }))).into_response())
    }

    fn answer(&mut self, path: &str, request: &Parts, body: Value) -> Result<Response> {
        let query: BTreeMap<_, _> =
            form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
        let (operation, mut values) =
            Operation::at(request.method.as_str(), path).context("GitHub has no such operation")?;
        values.extend(query.clone());
        operation.check_request(&values, &body)?;

        let place = path.trim_start_matches("/repos/acme/app/");
        let mut response = Response::builder().header("content-type", "application/json");
        let (status, reply) =
            match self.perform(Call { operation: operation.id(), place, values: &values, body }) {
                Reply::One(status, reply) => (status, reply),
                Reply::Redirect(to) => {
                    operation.reply(302, Value::Null)?;
                    return Ok((StatusCode::FOUND, [("location", to)]).into_response());
                }
                Reply::Many(field, all) => {
                    let page: usize = query.get("page").map_or(Ok(1), |page| page.parse())?;
                    self.tally.later_pages += u32::from(page > 1);
                    if page * PAGE < all.len() {
                        let mut next = form_urlencoded::Serializer::new(String::new());
                        next.extend_pairs(query.iter().filter(|(name, _)| *name != "page"))
                            .append_pair("page", &(page + 1).to_string());
                        let next = format!(
                            "<http://127.0.0.1:{}/api/v3{path}?{}>; rel=\"next\"",
                            self.port,
                            next.finish()
                        );
                        response = response.header("link", next);
                    }
                    let items = Value::from_iter(all.into_iter().skip((page - 1) * PAGE).take(PAGE));
                    (200, field.map_or(items.clone(), |field| json!({ field: items })))
                }
            };

        let (reply, mut hasher) = (operation.reply(status, reply)?.to_string(), DefaultHasher::new());
        (&reply, response.headers_ref().and_then(|headers| headers.get("link"))).hash(&mut hasher);
        let tag = format!("W/\"{:x}\"", hasher.finish());
        if header(request, "if-none-match") == tag {
            self.tally.not_modified += 1;
            return Ok(StatusCode::NOT_MODIFIED.into_response());
        }
        self.tally.charged += 1;
        Ok(response.status(status).header("etag", tag).body(reply.into())?)
    }
}
