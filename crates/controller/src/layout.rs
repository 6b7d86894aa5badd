//! Where things are in the controller's folder.

use std::path::PathBuf;

use fleet_link::home::Home;
use fleet_link::identity::Credentials;

#[derive(Clone)]
pub(crate) struct Layout(pub(crate) PathBuf);

impl Layout {
    pub(crate) fn of(home: &Home) -> Self {
        Self(home.controller())
    }

    pub(crate) fn store(&self) -> PathBuf {
        self.0.join("fleet.db")
    }

    pub(crate) fn hub(&self) -> PathBuf {
        self.0.join("hub")
    }

    /// No backup has it, and it is made anew if it is missing.
    pub(crate) fn wiki_index(&self) -> PathBuf {
        self.0.join("wiki-index.db")
    }

    pub(crate) fn blobs(&self) -> PathBuf {
        self.0.join("blobs")
    }

    pub(crate) fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    pub(crate) fn secrets(&self) -> PathBuf {
        self.0.join("secrets")
    }

    pub(crate) fn channels(&self) -> PathBuf {
        self.0.join("channels")
    }

    pub(crate) fn forges(&self) -> PathBuf {
        self.0.join("forges.json")
    }

    pub(crate) fn authority_key(&self) -> PathBuf {
        self.0.join("authority-key.pem")
    }

    pub(crate) fn server(&self) -> Credentials {
        Credentials(self.0.join("tls"))
    }
}
