//! A bot that is paired on the stand-in for Telegram.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fleet_testkit::{Person, Telegram};
use tokio::time::sleep;

use crate::PATIENCE;
use crate::cluster::{Cluster, output_of};
use crate::samples::median;

const OWNER: Person = Person { chat: 7, user: 7 };
/// A bot may send one message a second, so this much silence means that it has sent all it has.
const QUIET: Duration = Duration::from_millis(1500);

pub struct Chat(Telegram);

impl Chat {
    pub async fn pair(cluster: &Cluster) -> Result<Self> {
        let (telegram, token) =
            (Telegram::serve(TcpListener::bind("127.0.0.1:0")?), cluster.folder().join("token"));
        fs_err::write(&token, Telegram::TOKEN)?;
        let mut add = cluster.cli(&["notify", "add", "telegram", "--api", &telegram.url()]);
        let code = output_of(add.stdin(std::fs::File::open(token)?))?;
        let chat = Self(telegram);
        chat.exchange(&format!("/start {code}")).await?;
        Ok(chat)
    }

    /// Until the first message of the answer has arrived.
    pub async fn time(&self, words: &str) -> Result<f64> {
        median(async || self.exchange(words).await).await
    }

    async fn exchange(&self, words: &str) -> Result<Duration> {
        let (before, start) = (self.0.count(), Instant::now());
        self.0.say(OWNER, words);
        while self.0.count() == before {
            ensure!(start.elapsed() < PATIENCE, "{words} got no answer");
            sleep(Duration::from_millis(1)).await;
        }
        let (took, mut seen) = (start.elapsed(), before);
        while std::mem::replace(&mut seen, self.0.count()) != seen {
            sleep(QUIET).await;
        }
        Ok(took)
    }
}
