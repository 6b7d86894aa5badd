//! What a session can do on a phone that its role was granted.

use std::path::PathBuf;
use std::time::Duration;

use fleet_proto::delivery::State;
use fleet_proto::use_device_request::{Action, Input, Logcat};
use fleet_proto::{InstallRequest, UseDeviceRequest};
use fleet_worker_node::inside::Session;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::timeout;

use super::calls::{reach, upload};
use crate::answer::Answer;
use crate::commands::device::LOG_LINES;
use crate::commands::install;
use crate::failure::Failure;

/// How long an agent is kept waiting for a phone that is away.
const AWAY_PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Subcommand, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum PhoneCall {
    /// Install an APK that you have built on the phone, keeping the app's data
    Install {
        /// Its path, or those of a base and its splits
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// Which phone, if you have several
        #[arg(long)]
        device: Option<String>,
    },
    /// Start an app cold on the phone, and get its log if it crashes within five seconds
    Launch {
        /// Its id, if it is not the one that was last installed
        package: Option<String>,
        /// Which phone, if you have several
        #[arg(long)]
        device: Option<String>,
    },
    /// See the phone's screen
    Screenshot {
        /// A file to save the PNG in
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Which phone, if you have several
        #[arg(long)]
        device: Option<String>,
    },
    /// Read the end of the phone's log
    Logcat {
        /// Only this app's lines, if it is running
        #[arg(long)]
        package: Option<String>,
        /// How many lines, if not 200
        #[arg(short = 'n', long)]
        lines: Option<u32>,
        /// Which phone, if you have several
        #[arg(long)]
        device: Option<String>,
    },
    /// Touch or type on the phone; several of these are done in the order tap, swipe, text, key
    Input {
        /// X,Y in the screen's own pixels
        #[arg(long)]
        tap: Option<String>,
        /// X,Y,X,Y and perhaps ,MILLISECONDS
        #[arg(long)]
        swipe: Option<String>,
        /// One line of ASCII to type
        #[arg(long, allow_hyphen_values = true)]
        text: Option<String>,
        /// A key, such as BACK, HOME, ENTER or WAKEUP
        #[arg(long)]
        key: Option<String>,
        /// Which phone, if you have several
        #[arg(long)]
        device: Option<String>,
    },
}

impl PhoneCall {
    pub(super) async fn make(self) -> Result<Answer, Failure> {
        let session = Session::current()?;
        let (device, action) = match self {
            Self::Install { paths, device } => return install(&session, &paths, device).await,
            Self::Screenshot { output, device } => return screenshot(&session, output, device).await,
            Self::Launch { package, device } => (device, Action::Launch(package.unwrap_or_default())),
            Self::Logcat { package, lines, device } => {
                (device, Action::Logcat(Logcat { package, lines: lines.unwrap_or(LOG_LINES) }))
            }
            Self::Input { tap, swipe, text, key, device } => {
                (device, Action::Input(Input { tap, swipe, text, key }))
            }
        };
        let text = String::from_utf8_lossy(&act(&session, device, action).await?).into_owned();
        Ok(Answer::new(text.clone(), &text))
    }
}

async fn act(session: &Session, device: Option<String>, action: Action) -> Result<Vec<u8>, Failure> {
    let request = UseDeviceRequest { device: device.unwrap_or_default(), action: Some(action) };
    Ok(reach(session).await?.use_device(request).await?.into_inner().data.into())
}

async fn screenshot(
    session: &Session,
    output: Option<PathBuf>,
    device: Option<String>,
) -> Result<Answer, Failure> {
    let image = act(session, device, Action::Screenshot(())).await?;
    let file = output.unwrap_or_else(|| std::env::temp_dir().join("screenshot.png"));
    fs_err::write(&file, &image)?;

    // An engine may shrink the picture, and taps need the true size. A PNG has that at a fixed place.
    let side = |at: usize| {
        image.get(at..at + 4).and_then(|bytes| bytes.try_into().ok()).map_or(0, u32::from_be_bytes)
    };
    let warning = Some(format!("The screen is {} by {} pixels.", side(16), side(20)));
    Ok(Answer { image: Some(image), warning, ..Answer::new(format!("{}\n", file.display()), &file) })
}

async fn install(session: &Session, paths: &[PathBuf], device: Option<String>) -> Result<Answer, Failure> {
    let (mut sessions, artifacts) = upload(session, paths).await?;
    let request = InstallRequest { device: device.unwrap_or_default(), artifacts, launch: false };
    let mut last = sessions.install(request).await?.into_inner();

    let mut news = sessions.wait_installs(install::ids(&last)).await?.into_inner();
    loop {
        let is_away = last.installs.iter().any(|it| it.reason.starts_with("waiting for the phone"));
        let next = timeout(if is_away { AWAY_PATIENCE } else { Duration::MAX }, news.message()).await;
        let Some(now) = next.unwrap_or(Ok(None))? else { break };
        last = now;
    }
    let rows = install::rows("", &last.installs);
    match last.installs.iter().all(|it| it.state() == State::Installed) {
        true => Ok(Answer::new(rows, &last)),
        false => Err(Failure::new(format!("it is not installed:\n{}", rows.trim_end()))),
    }
}
