//! An outside NATS client, which knows only what `fleet observer add` wrote.

use std::path::PathBuf;

use async_nats::jetstream::consumer::{AckPolicy, pull};
use async_nats::{Client, ConnectError, ConnectOptions, ServerAddr, jetstream};
use fleet_testkit::Machine;
use futures_util::StreamExt;
use serde_json::Value;

use super::outsider::soon;
use super::text;

pub struct Observer {
    pub folder: PathBuf,
    pub connection: Value,
}

impl Observer {
    pub fn add(home: &Machine, name: &str) -> Self {
        home.run(&["observer", "add", name, name]);
        let folder = home.folder().join(name);
        let connection = fs_err::read(folder.join("connection.json")).expect("no connection.json");
        Self { folder, connection: serde_json::from_slice(&connection).expect("not JSON") }
    }

    pub async fn connect(&self) -> Result<Client, ConnectError> {
        let Self { folder, connection } = self;
        let mut options = ConnectOptions::new()
            .add_root_certificates(folder.join(text(&connection["ca_file"])))
            .add_client_certificate(folder.join("certificate.pem"), folder.join("key.pem"));
        if let Some(user) = connection["user"].as_str() {
            options = options.user_and_password(user.into(), text(&connection["password"]).into());
        }
        let servers: Vec<String> = serde_json::from_value(connection["servers"].clone()).expect("no servers");
        let servers = servers.iter().map(|server| server.parse().expect("not a server"));
        options.connect(servers.collect::<Vec<ServerAddr>>()).await
    }

    /// The first `count` events on those subjects. It waits for the stream, and for a cluster to choose its leader.
    pub async fn replay(&self, subjects: &str, count: usize) -> Vec<Value> {
        let read = async || -> Result<_, async_nats::Error> {
            let context = jetstream::with_prefix(self.connect().await?, text(&self.connection["api_prefix"]));
            let stream = context.get_stream(text(&self.connection["stream"])).await?;
            // A consumer with one copy may be given to a server that has died, and then never answers.
            let num_replicas = stream.cached_info().config.num_replicas;
            let wanted = pull::Config {
                filter_subject: subjects.into(),
                ack_policy: AckPolicy::None,
                num_replicas,
                ..Default::default()
            };
            let (mut messages, mut events) =
                (stream.create_consumer(wanted).await?.messages().await?, Vec::new());
            while events.len() < count {
                events.push(serde_json::from_slice(&messages.next().await.ok_or("it ended")??.payload)?);
            }
            Ok(events)
        };
        let persist = async {
            loop {
                match read().await {
                    Ok(events) => return events,
                    Err(error) => eprintln!("the stream can't be read yet: {error}"),
                }
                tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            }
        };
        soon("the events", persist).await
    }
}
