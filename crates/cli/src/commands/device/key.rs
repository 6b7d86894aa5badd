//! `fleet device key`

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use fleet_link::client::Client;
use fleet_proto::{DebugKey, SetDebugKeyRequest};
use tonic::Code;

use crate::failure::Failure;
use crate::output::{note, print_as};

const LONGEST_KEYSTORE: u64 = 1 << 20;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print its fingerprints, as Firebase and Google sign-in ask for them
    Show,
    /// Have every worker sign with your own key, which your installed apps already know
    Import {
        /// The keystore [default: ~/.android/debug.keystore]
        file: Option<PathBuf>,
        /// Give up the fleet's present key for it
        #[arg(long)]
        replace: bool,
    },
}

pub(super) async fn run(client: &Client, command: Command, json: bool) -> Result<(), Failure> {
    let key = match command {
        Command::Show => client.fleet().get_debug_key(()).await?.into_inner(),
        Command::Import { file, replace } => import(client, &file.unwrap_or_else(own), replace).await?,
    };
    Ok(print_as(json, &key, |key| format!("SHA-1    {}\nSHA-256  {}\n", key.sha1, key.sha256))?)
}

/// Before the fleet makes a key of its own.
pub(super) async fn offer_import(client: &Client) -> Result<(), Failure> {
    let file = own();
    if !file.exists()
        || !client.fleet().get_debug_key(()).await.is_err_and(|status| status.code() == Code::NotFound)
    {
        return Ok(());
    }
    note(format_args!(
        "Apps that you have built here are signed with {}, and Firebase may know that key.",
        file.display()
    ));
    if !io::stdin().is_terminal() {
        note("The fleet will make its own. To use yours instead, run `fleet device key import --replace`.");
        return Ok(());
    }

    note("Have every worker sign debug builds with it? [Y/n]");
    let answer = io::stdin().lines().next().transpose()?.unwrap_or("n".into());
    if !answer.trim().to_lowercase().starts_with('n') {
        import(client, &file, false).await?;
    }
    Ok(())
}

async fn import(client: &Client, file: &Path, replace: bool) -> Result<DebugKey, Failure> {
    let mut keystore = Vec::new();
    let hint = "name a keystore, or copy ~/.android/debug.keystore from the machine that built your app";
    fs_err::File::open(file)
        .map_err(|error| Failure::from(error).hint(hint))?
        .take(LONGEST_KEYSTORE)
        .read_to_end(&mut keystore)?;
    let reply = client.fleet().set_debug_key(SetDebugKeyRequest { keystore: keystore.into(), replace }).await;
    Ok(reply.map_err(|status| Failure::from(status).within(file.display()))?.into_inner())
}

fn own() -> PathBuf {
    let folder = std::env::var_os("ANDROID_USER_HOME").map(PathBuf::from);
    folder.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".android")).join("debug.keystore")
}
