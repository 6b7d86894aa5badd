//! `fleet top`. It draws when a key is pressed or the controller pushes something, and once a minute for the ages.

mod app;
mod calls;
mod feeds;
mod keys;
mod panes;
mod screen;

use std::io::{self, IsTerminal};
use std::time::Duration;

use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste, EventStream};
use crossterm::execute;
use fleet_link::client::Client;
use futures_util::StreamExt;
use ratatui::DefaultTerminal;
use tokio::sync::mpsc;
use tokio::time::sleep;

use self::app::{App, News};
use self::feeds::Feeds;
use self::keys::Wish;
use crate::failure::{Exit, Failure};
use crate::{machine, operator};

/// News that comes within this long of a drawing waits for the next. A key never does.
const FRAME: Duration = Duration::from_millis(50);
const AGEING: Duration = Duration::from_secs(60);
const QUEUE: usize = 64;

pub(crate) async fn run() -> Result<(), Failure> {
    if !io::stdout().is_terminal() {
        let hint = "`fleet status` and `fleet watch` print to anything";
        return Err(Failure::new("this needs a terminal").hint(hint).exit(Exit::Usage));
    }
    let (client, stop) = (operator::connect().await?, machine::stop_signal()?);
    client.hub().ping(()).await?;

    let mut terminal = ratatui::try_init()?;
    execute!(io::stdout(), EnableBracketedPaste)?;
    let ended = stop.run_until_cancelled(watch(&mut terminal, client)).await;
    execute!(io::stdout(), DisableBracketedPaste).and(ratatui::try_restore())?;
    Ok(ended.unwrap_or(Ok(()))?)
}

async fn watch(terminal: &mut DefaultTerminal, client: Client) -> io::Result<()> {
    let (sender, mut inbox) = mpsc::channel(QUEUE);
    let (mut app, mut feeds, mut events) = (App::default(), Feeds::start(client, sender), EventStream::new());
    loop {
        let mut in_view = Vec::new();
        terminal.draw(|frame| in_view = screen::draw(frame, &mut app))?;
        app.tails.retain(|task, _| in_view.contains(task));
        feeds.follow(&in_view);

        let wish = tokio::select! {
            biased;
            event = events.next() => event.transpose()?.map_or(Some(Wish::Quit), |event| app.press(event)),
            news = next_news(&mut inbox) => {
                news.into_iter().for_each(|news| app.take(news));
                None
            }
            () = sleep(AGEING) => None,
        };
        match wish {
            Some(Wish::Quit) => return Ok(()),
            Some(Wish::Call(call)) => feeds.make(call),
            None => {}
        }
    }
}

async fn next_news(inbox: &mut mpsc::Receiver<News>) -> Vec<News> {
    let mut news = Vec::new();
    sleep(FRAME).await;
    inbox.recv_many(&mut news, QUEUE).await;
    news
}
