//! `fleet web`

use std::io::{IsTerminal, stderr};

use anstyle::{AnsiColor, Color};
use fleet_core::limits;
use fleet_core::text::roughly;
use fleet_link::home::Home;
use qrcodegen::{QrCode, QrCodeEcc};

use crate::failure::Failure;
use crate::operator;
use crate::output::{note, paint, print_as};

/// The blank modules around a QR code.
const MARGIN: i32 = 2;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Sign every browser out instead, and void every link
    #[arg(long)]
    sign_out: bool,
}

pub(crate) async fn run(args: Args, json: bool) -> Result<(), Failure> {
    let mut fleet = operator::connect().await?.fleet();
    if args.sign_out {
        fleet.sign_out_browsers(()).await?;
        note("Every browser is signed out.");
        return Ok(());
    }

    let (links, is_here) =
        (fleet.offer_sign_in(()).await?.into_inner(), Home::from_env()?.controller().exists());
    let proxied = links.urls.get(1);
    let best = proxied.filter(|_| !is_here).or(links.urls.first()).cloned().unwrap_or_default();
    print_as(json, &links, |_| format!("{best}\n"))?;

    note(format_args!("It signs one browser in, within {}.", roughly(limits::LINK_LIFE)));
    links
        .urls
        .iter()
        .skip(1)
        .filter(|url| **url != best)
        .for_each(|url| note(format_args!("From elsewhere, it is {url}")));
    match proxied {
        Some(url) if stderr().is_terminal() => note(qr_code(url)?),
        None if !is_here => note(
            "That address is on the controller's machine. Reach it with `ssh -L`, or with `tailscale serve`.",
        ),
        _ => {}
    }
    Ok(())
}

/// Two modules to a line of text.
fn qr_code(text: &str) -> Result<String, Failure> {
    let code = QrCode::encode_text(text, QrCodeEcc::Low).map_err(Failure::new)?;
    let span = -MARGIN..code.size() + MARGIN;
    let cell = |x, y| {
        [' ', '▀', '▄', '█'][usize::from(code.get_module(x, y)) + 2 * usize::from(code.get_module(x, y + 1))]
    };
    let ink = Color::from(AnsiColor::Black).on(AnsiColor::BrightWhite);
    let line = |y| paint(ink, span.clone().map(|x| cell(x, y)).collect::<String>());
    Ok(span.clone().step_by(2).map(line).collect::<Vec<_>>().join("\n"))
}
