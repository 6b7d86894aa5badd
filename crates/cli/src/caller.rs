//! Whoever uses the memory or the wiki: a person, a guest or a session. All three make the same calls.

use fleet_link::client::Client;
use fleet_worker_node::inside::Session;

use crate::failure::Failure;
use crate::operator;

pub(crate) struct Caller {
    pub(crate) client: Client,
    pub(crate) session: Option<Session>,
}

impl Caller {
    pub(crate) async fn operator() -> Result<Self, Failure> {
        Ok(Self::outside(operator::connect().await?))
    }

    pub(crate) fn outside(client: Client) -> Self {
        Self { client, session: None }
    }

    pub(crate) fn session() -> Result<Self, Failure> {
        let session = Session::current()?;
        Ok(Self { client: session.ticket()?.client(), session: Some(session) })
    }

    /// A session waits out a restart of the controller. A call that changes something is then made only once.
    pub(crate) async fn reach(&self) -> Result<&Client, Failure> {
        if let Some(session) = &self.session {
            let sessions = self.client.sessions(session.ticket()?);
            operator::Patience::default().call(|| async { sessions.clone().ping(()).await }).await?;
        }
        Ok(&self.client)
    }

    /// Without a session's secrets, since every other task can read it.
    pub(crate) fn mask(&self, text: String) -> String {
        self.session.as_ref().map(|session| session.mask(&text)).unwrap_or(text)
    }
}
