//! A pane for each session, a page at a time.

use fleet_proto::Session;
use ratatui::Frame;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::Paragraph;
use unicode_width::UnicodeWidthStr;

use super::app::{App, Tail};
use super::screen::{boxed, flat, toned};

const SMALLEST: (u16, u16) = (40, 5);
/// Each is a stream from the controller.
const MOST: (usize, usize) = (3, 5);

/// Returns the tasks that it has drawn.
pub(super) fn draw(frame: &mut Frame, area: Rect, app: &App) -> Vec<String> {
    let sessions = app.sessions();
    let most_columns = usize::from(area.width / SMALLEST.0).clamp(1, MOST.0);
    let most_rows = usize::from(area.height / SMALLEST.1).clamp(1, MOST.1);
    let (current, room) = (app.pane.min(sessions.len().saturating_sub(1)), most_columns * most_rows);
    let Some(page) = sessions.chunks(room).nth(current / room) else { return Vec::new() };

    // A log is better read wide than tall.
    let columns = page.len().div_ceil(most_rows);
    let rows = Layout::vertical(vec![Fill(1); page.len().div_ceil(columns)]).split(area);
    for (row, panes) in rows.iter().zip(page.chunks(columns)) {
        for (spot, (machine, session)) in
            Layout::horizontal(vec![Fill(1); panes.len()]).split(*row).iter().zip(panes)
        {
            let is_selected = app.selected().is_some_and(|task| task.id == session.task);
            pane(frame, *spot, (machine, session), app.tails.get(&session.task), is_selected);
        }
    }
    if sessions.len() > room {
        let place = format!(" page {} of {} ", current / room + 1, sessions.len().div_ceil(room));
        let corner = Rect {
            y: area.bottom().saturating_sub(1),
            height: 1,
            width: area.width.saturating_sub(1),
            ..area
        };
        frame.render_widget(Line::from(place).right_aligned(), corner.intersection(area));
    }
    page.iter().map(|(_, session)| session.task.clone()).collect()
}

fn pane(
    frame: &mut Frame,
    area: Rect,
    (machine, session): (&str, &Session),
    tail: Option<&Tail>,
    is_selected: bool,
) {
    let state = match (&session.state, session.activity.as_str()) {
        (_, "stopping") => "stopping",
        (Some(state), _) => state,
        (None, "check") => "checking",
        (None, _) => "working",
    };
    let mark = Span::styled(format!(" ● {state} "), Style::reset().patch(toned(state).style));
    let room = usize::from(area.width).saturating_sub(mark.content.width() + 5);
    let title = textwrap::core::Word::from(&session.title)
        .break_apart(room.max(1))
        .next()
        .map_or_default(|it| it.word);
    let context = session.context_percent.map_or_default(|percent| format!(", context {percent}%"));

    let mut block = boxed(title)
        .title_top(Line::from(mark).right_aligned())
        .title_bottom(flat(&format!(" {} on {machine}{context} ", session.activity)));
    if is_selected {
        block = block.border_style(Style::reset().cyan());
    }

    let holdup = session
        .action
        .as_ref()
        .filter(|_| state == "blocked")
        .map(|why| Line::styled(flat(why), toned(state).style));
    let log = tail
        .into_iter()
        .flat_map(Tail::lines)
        .rev()
        .filter(|line| !line.trim().is_empty())
        .map(|line| Line::from(flat(line)));
    let mut lines: Vec<_> = holdup.into_iter().chain(log).take(block.inner(area).height.into()).collect();
    lines.reverse();
    frame.render_widget(Paragraph::new(Text::from(lines)).block(block), area);
}
