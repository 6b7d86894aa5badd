//! Draws the whole screen, at any size.

use std::fmt::Display;

use fleet_core::text::{clip, roughly, safe};
use fleet_proto::concern::Subject;
use fleet_proto::{FleetStatus, Tone, from_timestamp, worker};
use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Block, BorderType, Cell, Paragraph, Row, Table, Wrap};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::app::{App, Prompt, Reader, Tail, Verb, View};
use super::feeds::TASKS_LISTED;
use super::panes;
use crate::commands::worker::load;

/// From this many columns on, the panes stand beside the tasks.
const WIDE: u16 = 150;
const MACHINE_ROWS: u16 = 2;
const ALERT_ROWS: u16 = 3;
const CONCERNS_SHOWN: usize = 2;
const VERBS: [(Verb, &str, &str); 5] = [
    (Verb::Answer, "a", "answer"),
    (Verb::Approve, "y", "approve"),
    (Verb::Reject, "r", "reject"),
    (Verb::Say, "s", "say"),
    (Verb::Cancel, "c", "cancel"),
];

/// Returns the tasks whose logs are in view.
pub(super) fn draw(frame: &mut Frame, app: &mut App) -> Vec<String> {
    let (machines, alerts) = (machines(&app.status), alerts(app));
    let rows = |line: &Line, most| (line.width() as u16).div_ceil(frame.area().width.max(1)).min(most);
    let heights = [
        Length(1),
        Length(rows(&machines, MACHINE_ROWS)),
        Length(alerts.iter().map(|it| rows(it, ALERT_ROWS)).sum()),
        Fill(1),
        Length(1),
    ];
    let [top, crew, trouble, body, bottom] = Layout::vertical(heights).areas(frame.area());

    frame.render_widget(counts(&app.status), top);
    frame.render_widget(Paragraph::new(machines).wrap(Wrap { trim: false }), crew);
    frame.render_widget(Paragraph::new(alerts).wrap(Wrap { trim: false }), trouble);
    match &app.prompt {
        Some(it) => prompt(frame, bottom, it),
        None => frame.render_widget(keys(app, bottom.width.into()), bottom),
    }

    let Some(it) = &mut app.reader else { return overview(frame, body, app) };
    reader(frame, body, it, app.tails.get(&it.task.id));
    Vec::from_iter((it.view == View::Log).then(|| it.task.id.clone()))
}

fn overview(frame: &mut Frame, area: Rect, app: &mut App) -> Vec<String> {
    let [list, sessions] = match app.sessions().len() {
        0 => [area, Rect::ZERO],
        _ if area.width >= WIDE => Layout::horizontal([Percentage(45), Fill(1)]).areas(area),
        _ => Layout::vertical([Length((app.tasks.len() as u16 + 2).min(area.height * 2 / 5 + 1)), Fill(1)])
            .areas(area),
    };
    tasks(frame, list, app);
    panes::draw(frame, sessions, app)
}

pub(super) fn toned(state: impl Display) -> Span<'static> {
    let style = match Tone::of(&state) {
        Tone::Good => Style::new().green(),
        Tone::Busy => Style::new().cyan(),
        Tone::Waiting => Style::new().yellow(),
        Tone::Bad => Style::new().red(),
        Tone::Quiet => Style::new().dim(),
    };
    Span::styled(state.to_string(), style)
}

/// Someone's text, fit for one row.
pub(super) fn flat(text: &str) -> String {
    safe(text).replace('\t', "    ").replace('\n', " ")
}

pub(super) fn boxed<'a>(title: impl Display) -> Block<'a> {
    let title = Span::styled(format!(" {} ", flat(&title.to_string())), Style::reset().bold());
    Block::bordered().border_type(BorderType::Rounded).border_style(Style::new().dim()).title(title)
}

fn counts(status: &FleetStatus) -> Line<'static> {
    let paused = status.paused.then(|| " paused ".yellow().reversed());
    let counts = status.counts().flat_map(|(state, count)| [format!("  {count} ").into(), toned(state)]);
    [" Fleet ".bold().reversed()].into_iter().chain(paused).chain(counts).collect()
}

fn machines(status: &FleetStatus) -> Line<'static> {
    // A line is wrapped at its plain spaces.
    let chip = |name: &str, state: Span<'static>, fact: String| {
        [Span::styled(" ●\u{a0}", state.style), flat(name).into(), format!("\u{a0}{fact} ").dim()]
    };
    let workers = status.workers.iter().flat_map(|it| {
        let is_usual = it.state() == worker::State::Online && it.slots > 0;
        chip(&it.name, toned(it.state()), if is_usual { load(it) } else { it.state().to_string() })
    });
    let phones = status
        .devices
        .iter()
        .flat_map(|it| chip(&it.name, toned(it.state()), format!("phone,\u{a0}{}", it.state())));
    workers.chain(phones).collect()
}

fn alerts(app: &App) -> Vec<Line<'static>> {
    let concerns = app.status.attention.iter().filter_map(|concern| match &concern.subject {
        Some(Subject::Task(_)) => None,
        Some(Subject::Worker(name) | Subject::Device(name)) => Some(format!("{name}: {}", concern.reason)),
        None => Some(concern.reason.clone()),
    });
    let outage =
        app.outage.iter().map(|why| format!(" Reconnecting: {} ", flat(why)).red().reversed().into());
    let refusal = app.flash.iter().filter(|_| app.prompt.is_some()).map(flash);
    outage
        .chain(concerns.take(CONCERNS_SHOWN).map(|it| format!(" ! {}", flat(&it)).yellow().into()))
        .chain(refusal)
        .collect()
}

fn tasks(frame: &mut Frame, area: Rect, app: &mut App) {
    let rows = app.tasks.iter().map(|task| {
        let age = from_timestamp(task.since).map_or_default(|since| Timestamp::now().duration_since(since));
        let age = if age.as_mins() < 1 { "now".into() } else { roughly(age) };
        Row::new([
            Cell::from(toned(task.state())),
            flat(task.label()).into(),
            age.dim().into(),
            flat(&task.reason).into(),
        ])
    });
    let longest = app.tasks.iter().map(|task| task.label().width()).max().unwrap_or(0) as u16;
    let is_cut =
        app.status.counts().any(|(state, count)| !state.is_finished() && count > TASKS_LISTED.into());
    let remark = match app.selected() {
        None => " none yet; start one with `fleet run` ".into(),
        Some(_) if is_cut => format!(" the first {TASKS_LISTED} of each state; / finds any "),
        Some(task) => format!(" {} ", task.id),
    };

    let table = Table::new(rows, [Length(9), Length(longest.min(area.width / 3)), Length(3), Fill(1)])
        .column_spacing(2)
        .row_highlight_style(Style::new().reversed())
        .block(boxed("Tasks").title_top(Line::from(remark).right_aligned()));
    frame.render_stateful_widget(table, area, &mut app.table);
}

fn reader(frame: &mut Frame, area: Rect, reader: &mut Reader, tail: Option<&Tail>) {
    let block = boxed(format_args!("{}: {}", reader.task.label(), reader.view));
    let (width, height) = (usize::from(block.inner(area).width), usize::from(block.inner(area).height));
    let log = tail
        .into_iter()
        .flat_map(Tail::lines)
        .filter(|_| reader.view == View::Log)
        .map(|line| (Style::new(), line));
    let lines = reader.lines.iter().map(|(style, line)| (*style, line.as_str())).chain(log);
    let rows: Vec<_> = lines
        .flat_map(|(style, line)| wrap(line, width).into_iter().map(move |row| Line::styled(row, style)))
        .collect();

    let last = rows.len().saturating_sub(height);
    reader.scroll = reader.scroll.min(last);
    let first = if reader.view == View::Log { last - reader.scroll } else { reader.scroll };
    let place = if last > 0 { format!(" {} of {} ", first + height, rows.len()) } else { String::new() };
    let shown = Text::from_iter(rows.into_iter().skip(first).take(height));
    frame.render_widget(
        Paragraph::new(shown).block(block.title_bottom(Line::from(place).right_aligned())),
        area,
    );
}

fn wrap(line: &str, width: usize) -> Vec<String> {
    let line = line.replace('\t', "    ");
    let indent = " ".repeat((line.len() - line.trim_start().len()).min(width / 2));
    textwrap::wrap(&line, textwrap::Options::new(width.max(1)).subsequent_indent(&indent))
        .into_iter()
        .map(String::from)
        .collect()
}

fn flash(outcome: &Result<String, String>) -> Line<'static> {
    match outcome {
        Ok(note) => format!(" {}", flat(note)).green().into(),
        Err(why) => format!(" {}", flat(why)).red().into(),
    }
}

/// As many as fit.
fn keys(app: &App, mut room: usize) -> Line<'static> {
    if let Some(outcome) = &app.flash {
        return flash(outcome);
    }
    let verbs =
        VERBS.into_iter().filter(|(verb, ..)| app.subject().is_some_and(|task| verb.suits(task.state())));
    let others: &[_] = match app.reader {
        Some(_) => &[("d", "diff"), ("l", "log"), ("↑↓", "scroll"), ("q", "back")],
        None => &[
            ("↵", "open"),
            ("d", "diff"),
            ("l", "log"),
            ("q", "quit"),
            ("/", "find"),
            ("tab", "next session"),
        ],
    };
    let keys = verbs.map(|(_, key, what)| (key, what)).chain(others.iter().copied());
    let keys = keys.take_while(|(key, what)| spend(&mut room, key.width() + what.width() + 3));
    keys.flat_map(|(key, what)| [format!(" {key} ").bold(), format!("{what} ").dim()]).collect()
}

fn prompt(frame: &mut Frame, area: Rect, Prompt { verb, task, text }: &Prompt) {
    let label = flat(&clip(task.label(), 20));
    let question = match verb {
        Verb::Answer => format!("Answer {label}"),
        Verb::Approve => format!("Approve {label}? Enter does, Esc doesn't. Note"),
        Verb::Reject => format!("Reject {label}, because"),
        Verb::Say => format!("Say to {label}"),
        Verb::Cancel => format!("Cancel {label}? Enter does, Esc doesn't. Why"),
        Verb::Find => "Name or id".into(),
    };
    let question = format!(" {question}: ");

    // The end of it, which is where the cursor is.
    let (text, mut room) = (flat(text), usize::from(area.width).saturating_sub(question.width() + 1));
    let fits = |c: &char| spend(&mut room, c.width().unwrap_or(0));
    let shown: usize = text.chars().rev().take_while(fits).map(char::len_utf8).sum();
    let line = Line::from_iter([question.yellow().bold(), text[text.len() - shown..].into()]);
    frame.set_cursor_position((area.x + line.width() as u16, area.y));
    frame.render_widget(line, area);
}

/// Takes that many columns out of `room`, if it has them.
fn spend(room: &mut usize, columns: usize) -> bool {
    room.checked_sub(columns).map(|left| *room = left).is_some()
}
