//! `fleet notify`

use std::mem::replace;

use fleet_proto::channel::Kind;
use fleet_proto::{AddChannelReply, AddChannelRequest, Channel, NameRequest};
use reqwest::Url;

use crate::failure::Failure;
use crate::output::{BAD, BOLD, Cell, DIM, note, print_as, safe, table};
use crate::{operator, read};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Send notices to a chat or a webhook, in place of any channel of the same name
    #[command(subcommand)]
    Add(Add),
    /// List the channels, and what is wrong with any
    List,
    /// Send a notice, and say whether it has arrived
    Test {
        /// [default: every channel]
        name: Option<String>,
    },
    /// Stop sending to a channel, and forget its secrets
    Remove { name: String },
}

#[derive(clap::Subcommand)]
pub(crate) enum Add {
    /// Pair a Telegram bot, whose token comes from standard input, with your chat
    Telegram {
        #[arg(long, default_value = "telegram")]
        name: String,
        /// A Bot API server of your own
        #[arg(long, value_name = "URL", default_value = "https://api.telegram.org")]
        api: String,
    },
    /// Post to Discord, Slack, ntfy or a server of your own
    Webhook {
        /// [default: from standard input, which keeps it out of your shell's history]
        url: Option<String>,
        /// [default: that of the URL's host, or else generic]
        #[arg(long)]
        preset: Option<Preset>,
        /// [default: that of the preset]
        #[arg(long)]
        name: Option<String>,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Preset {
    /// Signed JSON
    Generic,
    Discord,
    Slack,
    Ntfy,
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let mut fleet = operator::connect().await?.fleet();
    match command {
        Command::Add(add) => announce(&fleet.add_channel(add.request()?).await?.into_inner(), json)?,
        Command::List => {
            print_as(json, &fleet.list_channels(()).await?.into_inner().channels, |all| list(all))?
        }
        Command::Test { name } => {
            let names = match name {
                Some(name) => vec![name],
                None => fleet
                    .list_channels(())
                    .await?
                    .into_inner()
                    .channels
                    .into_iter()
                    .map(|it| it.name)
                    .collect(),
            };
            names
                .first()
                .ok_or_else(|| Failure::new("there is no channel").hint("add one with `fleet notify add`"))?;
            let mut outcome = Ok(());
            for name in names {
                match fleet.test_channel(NameRequest { name: name.clone() }).await {
                    Ok(_) => note(safe(&format!("{name}: it has arrived."))),
                    // The last failure is the command's own.
                    Err(refusal) => {
                        _ = replace(&mut outcome, Err(Failure::from(refusal).within(&name)))
                            .map_err(Failure::report)
                    }
                }
            }
            outcome?;
        }
        Command::Remove { name } => {
            fleet.remove_channel(NameRequest { name: name.clone() }).await?;
            note(format_args!("Removed {name}."));
        }
    }
    Ok(())
}

impl Add {
    fn request(self) -> Result<AddChannelRequest, Failure> {
        Ok(match self {
            Self::Telegram { name, api } => AddChannelRequest {
                name,
                kind: Kind::Telegram.into(),
                url: api,
                token: read::secret("the token from @BotFather")?,
            },
            Self::Webhook { url, preset, name } => {
                let url = url
                    .filter(|url| url != read::STDIN)
                    .map_or_else(|| read::secret("the webhook's URL"), Ok)?;
                let kind = match preset.unwrap_or_else(|| Preset::of(&url)) {
                    Preset::Generic => Kind::Webhook,
                    Preset::Discord => Kind::Discord,
                    Preset::Slack => Kind::Slack,
                    Preset::Ntfy => Kind::Ntfy,
                };
                AddChannelRequest {
                    name: name.unwrap_or(kind.to_string()),
                    kind: kind.into(),
                    url,
                    token: String::new(),
                }
            }
        })
    }
}

impl Preset {
    fn of(url: &str) -> Self {
        match Url::parse(url.trim()).ok().as_ref().and_then(Url::host_str).unwrap_or_default() {
            "discord.com" | "discordapp.com" | "ptb.discord.com" | "canary.discord.com" => Self::Discord,
            "hooks.slack.com" => Self::Slack,
            "ntfy.sh" => Self::Ntfy,
            _ => Self::Generic,
        }
    }
}

fn announce(reply: &AddChannelReply, json: bool) -> Result<(), Failure> {
    let Channel { name, bot, trouble, .. } = reply.channel.clone().unwrap_or_default();
    let told_once = reply.pairing_code.as_ref().or(reply.signing_secret.as_ref());
    print_as(json, reply, |_| told_once.map_or_default(|secret| format!("{secret}\n")))?;

    let next = match (&reply.pairing_code, bot) {
        (Some(code), Some(bot)) => {
            format!(
                "Within an hour, send that code to @{bot}, or open https://t.me/{bot}?start={code}\nWhoever does so first commands the fleet."
            )
        }
        (Some(_), None) => {
            let hint = format!(
                "Fleet keeps trying. Add it again to change its token, or run `fleet notify remove {name}`"
            );
            return Err(Failure::new(format!(
                "the bot doesn't answer: {}",
                trouble.unwrap_or("it timed out".into())
            ))
            .hint(hint));
        }
        (None, _) if told_once.is_some() => {
            format!(
                "That is the key that signs each post, and it isn't shown again. Try it with `fleet notify test {name}`."
            )
        }
        (None, _) => format!("Added. Try it with `fleet notify test {name}`."),
    };
    note(safe(&next));
    Ok(())
}

fn list(channels: &[Channel]) -> String {
    let place = |it: &Channel| match (&it.bot, &it.chat) {
        (Some(bot), Some(chat)) => format!("@{bot}, paired with {chat}"),
        (Some(bot), None) => format!("@{bot}, not yet paired"),
        (None, _) => it.host.clone(),
    };
    let row = |it: &Channel| {
        [
            Cell::new(BOLD, &it.name),
            Cell::new(DIM, it.kind()),
            Cell::plain(place(it)),
            Cell::new(BAD, it.trouble()),
        ]
    };
    table("", channels.iter().map(row))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_preset_follows_the_host_and_nothing_else_in_the_url() {
        assert!(matches!(Preset::of(" https://hooks.slack.com/services/T/B/x\n"), Preset::Slack));
        assert!(matches!(Preset::of("https://discord.com/api/webhooks/1/x"), Preset::Discord));
        assert!(matches!(Preset::of("https://example.org/ntfy.sh"), Preset::Generic));
    }
}
