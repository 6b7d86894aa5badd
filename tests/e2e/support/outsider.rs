//! Plain gRPC and NATS clients, with a machine's certificate or with none.

use std::path::PathBuf;

use async_nats::{ConnectError, ConnectOptions, Event};
use fleet_testkit::Machine;
use serde_json::Value;
use tokio::sync::mpsc;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};

use super::text;

#[derive(Clone)]
pub struct Outsider {
    /// Where its certificate and key are.
    pub folder: Option<PathBuf>,
    authority: PathBuf,
    membership: Value,
}

impl Outsider {
    /// With the machine's identity as a `node` or an `operator`.
    pub fn of(machine: &Machine, role: &str) -> Self {
        let folder = machine.home().join("identity").join(role);
        let membership = fs_err::read(folder.join("membership.json")).expect("no identity");
        let membership = serde_json::from_slice(&membership).expect("not JSON");
        Self { authority: folder.join("authority.pem"), folder: Some(folder), membership }
    }

    pub fn nobody(home: &Machine) -> Self {
        Self { folder: None, ..Self::of(home, "operator") }
    }

    /// With the controller's own certificate.
    pub fn controller(home: &Machine) -> Self {
        Self { folder: Some(home.home().join("controller/tls")), ..Self::nobody(home) }
    }

    pub fn id(&self) -> &str {
        text(&self.membership["id"])
    }

    fn address(&self, port: &str) -> String {
        let controller = &self.membership["controller"];
        format!("{}:{}", text(&controller["hosts"][0]), controller[port])
    }

    pub fn endpoint(&self) -> Endpoint {
        let read = |file| fs_err::read(file).expect("cannot read the identity");
        let authority = Certificate::from_pem(read(self.authority.clone()));
        let mut tls = ClientTlsConfig::new().domain_name("controller.fleet").ca_certificate(authority);
        if let Some(folder) = &self.folder {
            tls = tls.identity(Identity::from_pem(
                read(folder.join("certificate.pem")),
                read(folder.join("key.pem")),
            ));
        }
        let endpoint = Endpoint::from_shared(format!("https://{}", self.address("port")));
        endpoint.and_then(|endpoint| endpoint.tls_config(tls)).expect("cannot set up TLS")
    }

    pub fn channel(&self) -> Channel {
        self.endpoint().connect_lazy()
    }

    pub async fn on_cluster(&self) -> Result<async_nats::Client, ConnectError> {
        let (cluster, folder) = (&self.membership["cluster"], self.authority.with_file_name(""));
        let options = ConnectOptions::with_user_and_password(
            text(&cluster["user"]).into(),
            text(&cluster["password"]).into(),
        );
        options
            .add_root_certificates(folder.join("cluster-authority.pem"))
            .connect(text(&cluster["servers"][0]))
            .await
    }

    /// A client, and what befalls its connection.
    pub async fn bus(&self) -> Result<(async_nats::Client, mpsc::Receiver<Event>), ConnectError> {
        let (tell, events) = mpsc::channel(64);
        let mut options = ConnectOptions::new()
            .add_root_certificates(self.authority.clone())
            .tls_server_name("controller.fleet")
            .event_callback(move |event| std::future::ready(_ = tell.try_send(event)));
        if let Some(folder) = &self.folder {
            options = options.add_client_certificate(folder.join("certificate.pem"), folder.join("key.pem"));
        }
        Ok((options.connect(format!("tls://{}", self.address("bus_port"))).await?, events))
    }
}

/// Waits for something that a test needs, for as long as `eventually` would.
pub async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    let patience = std::time::Duration::from_secs(60);
    tokio::time::timeout(patience, future).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Runs async work on the machine's host.
pub fn on<T: Send>(machine: &Machine, work: impl AsyncFnOnce() -> T + Send) -> T {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().expect("no runtime");
    machine.host().expect("the machine has no host").run(|| runtime().block_on(work()))
}
