//! All that `top` shows, and how news changes it.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};

use fleet_core::text::{clip, safe};
use fleet_link::transcript::Passage;
use fleet_proto::{Board, FleetStatus, Session, TaskState, TaskSummary, from_timestamp};
use ratatui::style::Style;
use ratatui::widgets::TableState;

const TAIL_LINES: usize = 1000;
const LINE_BYTES: usize = 2000;

#[derive(Default)]
pub(super) struct App {
    pub(super) status: FleetStatus,
    /// What needs a person comes first.
    pub(super) tasks: Vec<TaskSummary>,
    pub(super) table: TableState,
    /// The session whose page of panes is shown.
    pub(super) pane: usize,
    pub(super) tails: HashMap<String, Tail>,
    /// It covers the tasks and the panes.
    pub(super) reader: Option<Reader>,
    pub(super) prompt: Option<Prompt>,
    /// How the last thing that was asked for went.
    pub(super) flash: Option<Result<String, String>>,
    /// Why the controller can't be reached.
    pub(super) outage: Option<String>,
}

pub(super) struct Reader {
    /// As it stood when its text was fetched, so that nothing newer is approved from it.
    pub(super) task: TaskSummary,
    pub(super) view: View,
    pub(super) lines: Vec<(Style, String)>,
    /// In rows, from the top. A log counts from its end.
    pub(super) scroll: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(super) enum View {
    Details,
    Diff,
    Log,
}

#[derive(Clone)]
pub(super) struct Prompt {
    pub(super) verb: Verb,
    pub(super) task: TaskSummary,
    pub(super) text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Answer,
    Approve,
    Reject,
    Say,
    Cancel,
    Find,
}

pub(super) enum News {
    Board(Box<Board>),
    Outage(String),
    Passage(String, Passage),
    Read(Box<Reader>),
    Done(String),
    /// With the prompt that it came from, so that nothing typed is lost.
    Refused(String, Option<Box<(Prompt, Option<Reader>)>>),
}

/// The last lines of a task's log. The very last may yet grow.
#[derive(Default)]
pub(super) struct Tail(VecDeque<String>);

impl Tail {
    fn push(&mut self, Passage { heading, text }: Passage) {
        let heading = heading.map_or_default(|heading| format!("{heading}\n"));
        let unfinished = self.0.pop_back().unwrap_or_default();
        let gap = if heading.is_empty() || unfinished.is_empty() { "" } else { "\n" };
        let text = safe(&format!("{unfinished}{gap}{heading}{text}"));

        let lines: Vec<_> = text.rsplit('\n').take(TAIL_LINES).collect();
        self.0.extend(lines.into_iter().rev().map(|line| clip(line, LINE_BYTES).into_owned()));
        self.0.drain(..self.0.len().saturating_sub(TAIL_LINES));
    }

    pub(super) fn lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        let ended = self.0.len() - usize::from(self.0.back().is_some_and(String::is_empty));
        self.0.range(..ended).map(String::as_str)
    }
}

impl App {
    pub(super) fn take(&mut self, news: News) {
        match news {
            News::Board(board) => self.show(*board),
            News::Outage(why) => self.outage = Some(why),
            News::Passage(task, passage) => self.tails.entry(task).or_default().push(passage),
            News::Read(read) => {
                let is_awaited =
                    |it: &&mut Reader| it.view == read.view && [&read.task.id, ""].contains(&&*it.task.id);
                if let Some(reader) = self.reader.as_mut().filter(is_awaited) {
                    *reader = *read;
                }
            }
            News::Done(note) => self.flash = Some(Ok(note)),
            News::Refused(why, again) => {
                self.reader.take_if(|reader| reader.lines.is_empty() && reader.view != View::Log);
                if let Some((prompt, reader)) = again.filter(|_| self.prompt.is_none()).map(|it| *it) {
                    (self.prompt, self.reader) = (Some(prompt), reader.or(self.reader.take()));
                }
                self.flash = Some(Err(why));
            }
        }
    }

    /// The selection follows its task.
    fn show(&mut self, board: Board) {
        let selected = self.selected().map(|task| task.id.clone());
        (self.status, self.tasks, self.outage) = (board.status.unwrap_or_default(), board.tasks, None);
        self.tasks.sort_by_key(|task| {
            (rank(task.state()), Reverse(from_timestamp(task.since).filter(|_| task.state().is_finished())))
        });

        // A log is live, so the task that it is of must be.
        if let Some(reader) = self.reader.as_mut().filter(|it| it.view == View::Log)
            && let Some(task) = self.tasks.iter().find(|task| task.id == reader.task.id)
        {
            reader.task = task.clone();
        }

        let place = self.tasks.iter().position(|task| Some(&task.id) == selected.as_ref());
        self.select(place.or(self.table.selected()).unwrap_or(0));
    }

    pub(super) fn selected(&self) -> Option<&TaskSummary> {
        self.tasks.get(self.table.selected()?)
    }

    pub(super) fn select(&mut self, place: usize) {
        self.table.select(self.tasks.len().checked_sub(1).map(|last| place.min(last)));
        let task = self.selected().map(|task| &task.id);
        self.pane =
            self.sessions().iter().position(|(_, session)| Some(&session.task) == task).unwrap_or(self.pane);
    }

    /// Oldest first, each with its machine.
    pub(super) fn sessions(&self) -> Vec<(&str, &Session)> {
        let mut sessions: Vec<_> = self.status.sessions().collect();
        sessions.sort_by_key(|(_, session)| from_timestamp(session.started));
        sessions
    }
}

fn rank(state: TaskState) -> u8 {
    match state {
        TaskState::Blocked | TaskState::Review => 0,
        TaskState::Running => 1,
        TaskState::Checking | TaskState::Landing => 2,
        TaskState::Ready => 3,
        TaskState::Todo => 4,
        TaskState::Done | TaskState::Failed | TaskState::Cancelled | TaskState::Unspecified => 5,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tail_joins_split_lines_drops_escapes_and_stays_small() {
        let mut tail = Tail::default();
        let passage = |text: &str| Passage { heading: None, text: text.into() };

        tail.push(passage(&"old\n".repeat(5000)));
        ["one \x1b[2Jand ", "two\n"].into_iter().for_each(|text| tail.push(passage(text)));

        assert_eq!(tail.lines().next_back(), Some("one and two"));
        assert!(tail.lines().count() <= TAIL_LINES);
    }
}
