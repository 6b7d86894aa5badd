//! `fleet install`

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use fleet_core::attempt::Artifact;
use fleet_core::limits;
use fleet_core::rejection::Rejection;
use fleet_link::{crypto, transfer};
use fleet_proto::{Delivery, InstallRequest, NameRequest, WaitInstallsRequest, delivery, device};

use crate::failure::{Exit, Failure};
use crate::operator::{self, Patience};
use crate::output::{BOLD, Cell, print_as, table, warn};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Installed one after another
    #[arg(required = true, value_name = "FILE.apk")]
    files: Vec<PathBuf>,
    /// The phone
    #[arg(long, value_name = "DEVICE")]
    on: String,
    /// Wait until the phone has taken or refused each
    #[arg(long)]
    wait: bool,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<Exit, Failure> {
    let client = operator::connect()?;
    let phone = client.fleet().get_device(NameRequest { name: args.on.clone() }).await?.into_inner();
    let apks = args.files.iter().map(|file| measure(file)).collect::<Result<Vec<_>, _>>()?;
    for (apk, file) in apks.iter().zip(&args.files) {
        transfer::put_blob(&client, apk, file).await?;
    }

    let request =
        InstallRequest { device: args.on, artifacts: apks.iter().map(transfer::describe).collect() };
    let mut queued = client.fleet().install(request).await?.into_inner();
    if phone.state() != device::State::Online {
        warn(format_args!("{} is {}, so this waits for it", phone.name, phone.state()));
    }
    if args.wait {
        let request =
            WaitInstallsRequest { ids: queued.installs.into_iter().map(|install| install.id).collect() };
        let wait = || async { client.fleet().wait_installs(request.clone()).await };
        queued = Patience::new(&client).await?.call(wait).await?.into_inner();
    }

    print_as(json, &queued, |queued| rows("", &queued.installs))?;
    let was_refused = queued.installs.iter().any(|install| install.state() == delivery::State::Failed);
    Ok(if was_refused { Exit::Failed } else { Exit::Success })
}

fn measure(path: &Path) -> Result<Artifact, Failure> {
    let mut file = fs_err::File::open(path)?;
    if file.metadata()?.len() > limits::ARTIFACT_BYTES {
        return Err(Rejection::TooLarge { what: "the APK", limit: limits::ARTIFACT_BYTES }.into());
    }
    let mut start = Vec::new();
    (&mut file).take(2).read_to_end(&mut start)?;
    if start != b"PK" {
        return Err(
            Failure::new(format!("{} is not an APK", path.display())).hint("name a file that a build made")
        );
    }

    let (digest, size) = crypto::copy_hashing(start.chain(file), io::sink())?;
    Ok(Artifact { name: path.file_name().unwrap_or_default().to_string_lossy().into(), digest, size })
}

pub(super) fn rows(indent: &str, installs: &[Delivery]) -> String {
    let rows = installs.iter().map(|install| {
        let file = install.artifact.as_ref().map_or("", |artifact| &artifact.name);
        [
            Cell::new(BOLD, &install.device),
            Cell::plain(file),
            Cell::state(install.state()),
            Cell::plain(&install.reason),
        ]
    });
    table(indent, rows)
}
