//! What a person or an agent asks of a phone, such as a screenshot or a tap.

use fleet_core::delivery::Mishap;
use fleet_core::errand::{Action, Gesture};

use super::Result;
use super::launch::{WATCH, launch};
use super::phone::{Phone, word};
use super::staging::ALL_FOLDERS;

const NO_SUCH_APP: &str = "[DELETE_FAILED_INTERNAL_ERROR]";

const PNG: &[u8] = b"\x89PNG";

/// What it gives, or why the phone couldn't do it.
pub(super) fn perform(phone: &Phone, action: Action) -> Result<std::result::Result<Vec<u8>, String>> {
    let silent = |said: String| if said.is_empty() { Ok(Vec::new()) } else { Err(said) };
    Ok(match action {
        Action::Launch(package) => match launch(phone, &package)? {
            None => Ok(format!("{package} started, and did not crash in {WATCH:?}.\n").into()),
            Some(Mishap::Crash(log)) => Err(format!("{package} crashed:\n{log}")),
            Some(Mishap::Unstarted(why)) => Err(format!("{package} could not be launched: {why}")),
        },
        Action::Screenshot => match phone.bytes("screencap -p 2>/dev/null")? {
            image if image.starts_with(PNG) => Ok(image),
            _ => Err("it gave no picture; its screen may be off, or an app may forbid screenshots".into()),
        },
        Action::Logcat { package, lines } => {
            // An app that has died has no process to filter by, and what is logged of its death is wanted.
            let find = package.map_or_default(|package| format!("pid=$(pidof -s {}); ", word(package)));
            Ok(phone.bytes(&format!("{find}logcat -d ${{pid:+--pid=$pid}} | tail -n {lines}"))?)
        }
        Action::Input(gestures) => {
            silent(phone.shell(&gestures.iter().map(input).collect::<Vec<_>>().join(" && "))?)
        }
        Action::Uninstall(package) => {
            let said = phone.shell(&format!("pm uninstall {}", word(package)))?.replace("Success", "");
            silent(said.replace(NO_SUCH_APP, &format!("{NO_SUCH_APP}, as for an app that is not installed")))
        }
        Action::Tidy => silent(phone.shell(&format!("rm -rf {ALL_FOLDERS}"))?),
    })
}

fn input(gesture: &Gesture) -> String {
    let spaced = |numbers: &[u32]| numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(" ");
    match gesture {
        Gesture::Tap(point) => format!("input tap {}", spaced(point)),
        Gesture::Swipe(path) => format!("input swipe {}", spaced(path)),
        Gesture::Key(key) => format!("input keyevent {}", word(key)),
        // It would type `%s` as a space.
        Gesture::Text(text) => {
            let text = text.replace("%s", "%\ns");
            format!(
                "for part in {}; do input text \"$part\"; done",
                text.lines().map(word).collect::<Vec<_>>().join(" ")
            )
        }
    }
}
