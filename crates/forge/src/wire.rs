//! Calls to a forge's API: conditional, paged, and held back for as long as it asks.

use std::collections::HashMap;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use fleet_core::text::{clip, safe};
use fleet_link::http;
use jiff::Timestamp;
use reqwest::header::{ACCEPT, ETAG, HeaderMap, IF_NONE_MATCH, LINK, LOCATION};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};
use url::Url;

use crate::{Error, Kind, Login};

/// Later ones don't say which commit a pull request was merged as.
const GITHUB_VERSION: &str = "2022-11-28";
const TIMEOUT: Duration = Duration::from_secs(60);
const LARGEST_ANSWER: usize = 32 << 20;
const MOST_PAGES: usize = 200;

/// GitHub asks for this between writes, and for a minute or more after a limit that names no end.
const WRITE_GAP: Duration = Duration::from_secs(1);
const FIRST_WAIT: Duration = Duration::from_mins(1);
const LONGEST_WAIT: Duration = Duration::from_hours(2);
/// GitHub shuts out whoever keeps trying a bad token.
const BAD_TOKEN_WAIT: Duration = Duration::from_mins(5);
const KEEP_UNUSED: Duration = Duration::from_hours(1);

pub(crate) struct Wire {
    pub(crate) login: Login,
    client: reqwest::Client,
    /// Until then, every call fails as the last did.
    rest: Option<(Instant, Error)>,
    failures: u32,
    next_write: Instant,
    kept: HashMap<Url, (Answer, Instant)>,
}

#[derive(Clone)]
struct Answer {
    status: StatusCode,
    headers: HeaderMap,
    body: Bytes,
}

impl Wire {
    pub(crate) fn new(login: Login) -> Result<Self, Error> {
        Ok(Self {
            login,
            client: http::client()?,
            rest: None,
            failures: 0,
            next_write: Instant::now(),
            kept: HashMap::new(),
        })
    }

    pub(crate) async fn get<T: DeserializeOwned>(
        &mut self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<T, Error> {
        self.fetch(self.url(path, query)?).await?.json()
    }

    pub(crate) async fn list<T: DeserializeOwned>(
        &mut self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<T>, Error> {
        self.list_within(path, query, |page: Option<Vec<T>>| page.unwrap_or_default()).await
    }

    /// For a list whose pages are objects.
    pub(crate) async fn list_within<P: DeserializeOwned, T>(
        &mut self,
        path: &str,
        query: &[(&str, &str)],
        items: fn(P) -> Vec<T>,
    ) -> Result<Vec<T>, Error> {
        let size = if self.login.kind == Kind::GitHub { ("per_page", "100") } else { ("limit", "50") };
        let first = self.url(path, &[query, &[size]].concat())?;
        let (mut url, mut all) = (first.clone(), Vec::new());
        for page in 2..=MOST_PAGES {
            let answer = self.fetch(url.clone()).await?;
            let (before, total) = (all.len(), answer.number("x-total-count").unwrap_or_default());
            all.extend(items(answer.json()?));

            // Only a link's query is taken, so the token goes nowhere else. Some of Gitea's lists have just a count.
            match answer.next_link() {
                Some(next) => url.set_query(next.query()),
                None if (before + 1..total as usize).contains(&all.len()) => {
                    url.clone_from(&first);
                    url.query_pairs_mut().append_pair("page", &page.to_string());
                }
                None => return Ok(all),
            }
        }
        Err(endless())
    }

    /// For Gitea's timeline, which has neither a link nor a true count.
    pub(crate) async fn list_uncounted<T: DeserializeOwned>(&mut self, path: &str) -> Result<Vec<T>, Error> {
        let mut all = Vec::new();
        for page in 1..=MOST_PAGES {
            let items: Option<Vec<T>> =
                self.get(path, &[("limit", "50"), ("page", &page.to_string())]).await?;
            let Some(items) = items.filter(|items| !items.is_empty()) else { return Ok(all) };
            all.extend(items);
        }
        Err(endless())
    }

    pub(crate) async fn write<T: DeserializeOwned>(
        &mut self,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<T, Error> {
        self.write_at(method, self.url(path, &[])?.as_str(), body).await
    }

    /// GraphQL reports a failure in the body of a success.
    pub(crate) async fn mutate(&mut self, body: Value) -> Result<(), Error> {
        let answer: Value = self.write_at(Method::POST, &self.login.apis().1, body).await?;
        answer["errors"][0]["message"].as_str().map_or(Ok(()), |why| Err(Error::Refused(tame(why))))
    }

    async fn write_at<T: DeserializeOwned>(
        &mut self,
        method: Method,
        url: &str,
        body: Value,
    ) -> Result<T, Error> {
        if self.login.kind == Kind::GitHub {
            sleep_until(self.next_write).await;
        }
        let answer = self.call(self.request(method, url).json(&body)).await;
        self.next_write = Instant::now() + WRITE_GAP;
        answer?.json()
    }

    /// The download that this path redirects to, which is asked for without the token.
    pub(crate) async fn download(&mut self, path: &str) -> Result<Response, Error> {
        let answer = self.call(self.request(Method::GET, self.url(path, &[])?.as_str())).await?;
        let place = answer.text(LOCATION.as_str()).ok_or(Error::NotFound)?;
        Ok(self.client.get(place).timeout(TIMEOUT).send().await?.error_for_status()?)
    }

    /// An answer that has not changed costs nothing of GitHub's rate limit.
    async fn fetch(&mut self, url: Url) -> Result<Answer, Error> {
        self.kept.retain(|_, (_, used)| used.elapsed() < KEEP_UNUSED);
        let kept = self.kept.get(&url).map(|(answer, _)| answer.clone());
        let tag = kept.as_ref().and_then(|kept| kept.headers.get(ETAG).cloned());
        let request = self
            .request(Method::GET, url.as_str())
            .headers(tag.map(|tag| (IF_NONE_MATCH, tag)).into_iter().collect());

        let answer = self.call(request).await?;
        let answer = kept.filter(|_| answer.status == StatusCode::NOT_MODIFIED).unwrap_or(answer);
        // A full page stays the same when a next one appears, so only a fresh answer can say that there is none.
        let is_last_and_full =
            || answer.next_link().is_none() && answer.json::<Vec<Value>>().is_ok_and(|it| it.len() >= 100);
        if answer.headers.contains_key(ETAG) && !is_last_and_full() {
            self.kept.insert(url, (answer.clone(), Instant::now()));
        }
        Ok(answer)
    }

    fn url(&self, path: &str, query: &[(&str, &str)]) -> Result<Url, Error> {
        let url = Url::parse_with_params(&(self.login.apis().0 + path), query);
        url.map_err(|error| Error::Refused(error.to_string()))
    }

    fn request(&self, method: Method, url: &str) -> RequestBuilder {
        let request = self.client.request(method, url).bearer_auth(&self.login.token).timeout(TIMEOUT);
        match self.login.kind {
            Kind::GitHub => request
                .header(ACCEPT, "application/vnd.github+json")
                .header("x-github-api-version", GITHUB_VERSION),
            Kind::Gitea => request.header(ACCEPT, "application/json"),
        }
    }

    async fn call(&mut self, request: RequestBuilder) -> Result<Answer, Error> {
        if let Some((_, error)) = self.rest.as_ref().filter(|(until, _)| *until > Instant::now()) {
            return Err(error.clone());
        }
        let backoff = 1 << self.failures.min(6);
        self.failures += 1;
        let answer = Answer::to(request)
            .await
            .map_err(|error| self.rest_for(Duration::from_secs(backoff.into()), error))?;

        let asked = answer.wait_asked().map(|wait| wait.min(LONGEST_WAIT));
        let failure = match answer.status.as_u16() {
            ..=399 => None,
            401 => Some(self.rest_for(BAD_TOKEN_WAIT, Error::BadToken)),
            403 | 429 | 503 if asked.is_some() || answer.is_about_rate() => {
                let wait = asked.unwrap_or(FIRST_WAIT * backoff);
                return Err(self.rest_for(wait, Error::Limited(wait)));
            }
            403 => Some(Error::Forbidden(answer.complaint())),
            404 | 410 => Some(Error::NotFound),
            500.. => Some(Error::Unreachable(answer.complaint())),
            _ => Some(Error::Refused(answer.complaint())),
        };
        self.failures = 0;
        asked.into_iter().for_each(|wait| _ = self.rest_for(wait, Error::Limited(wait)));
        failure.map_or(Ok(answer), Err)
    }

    fn rest_for(&mut self, wait: Duration, error: Error) -> Error {
        self.rest = Some((Instant::now() + wait, error.clone()));
        error
    }
}

impl Answer {
    async fn to(request: RequestBuilder) -> Result<Self, Error> {
        let (mut response, mut body) = (request.send().await?, BytesMut::new());
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            if body.len() > LARGEST_ANSWER {
                return Err(Error::Garbled("it has no end".into()));
            }
        }
        Ok(Self { status: response.status(), headers: response.headers().clone(), body: body.freeze() })
    }

    fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        if self.status.is_redirection() {
            return Err(Error::Moved);
        }
        serde_json::from_slice(&self.body).map_err(|error| Error::Garbled(tame(&error.to_string())))
    }

    fn text(&self, header: &str) -> Option<&str> {
        self.headers.get(header)?.to_str().ok()
    }

    fn number(&self, header: &str) -> Option<i64> {
        self.text(header)?.parse().ok()
    }

    fn next_link(&self) -> Option<Url> {
        let (before, _) = self.text(LINK.as_str())?.split_once(">; rel=\"next\"")?;
        before.rsplit_once('<')?.1.parse().ok()
    }

    fn wait_asked(&self) -> Option<Duration> {
        let reset =
            self.number("x-ratelimit-reset").filter(|_| self.number("x-ratelimit-remaining") == Some(0));
        let until_reset =
            reset.map(|reset| reset.saturating_sub(Timestamp::now().as_second()).max(0).unsigned_abs() + 1);
        http::retry_after(&self.headers).or(until_reset.map(Duration::from_secs))
    }

    fn is_about_rate(&self) -> bool {
        self.status == StatusCode::TOO_MANY_REQUESTS || self.complaint().contains("rate limit")
    }

    fn complaint(&self) -> String {
        let said: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let words: Vec<_> =
            [&said["message"], &said["errors"][0]["message"]].into_iter().filter_map(Value::as_str).collect();
        if words.is_empty() { format!("it answered {}", self.status) } else { tame(&words.join(": ")) }
    }
}

fn endless() -> Error {
    Error::Refused(format!("a list has over {MOST_PAGES} pages"))
}

fn tame(words: &str) -> String {
    clip(&safe(words).replace('\n', " "), 300).into()
}
