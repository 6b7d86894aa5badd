//! What each key does. None changes a task by itself: each opens a prompt, which Enter sends.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use fleet_proto::{TaskState, TaskSummary};

use super::app::{App, Prompt, Reader, Verb, View};
use super::calls::Call;

const PAGE: isize = 15;

pub(super) enum Wish {
    Quit,
    Call(Call),
}

impl Verb {
    /// Whether to offer it. The controller has the last word.
    pub(super) fn suits(self, state: TaskState) -> bool {
        match self {
            Self::Answer => state == TaskState::Blocked,
            Self::Approve | Self::Reject => state == TaskState::Review,
            Self::Say | Self::Cancel => !state.is_finished(),
            Self::Find => true,
        }
    }
}

impl App {
    pub(super) fn press(&mut self, event: Event) -> Option<Wish> {
        match (event, &mut self.prompt) {
            (Event::Paste(text), Some(prompt)) => {
                prompt.text += &text.replace("\r\n", "\n").replace('\r', "\n")
            }
            (Event::Key(key), _) if key.code == KeyCode::Char('c') && is_control(key) => {
                return Some(Wish::Quit);
            }
            (Event::Key(key), prompt) => {
                self.flash = None;
                return if prompt.is_some() { self.type_in(key) } else { self.command(key.code) };
            }
            _ => {}
        }
        None
    }

    /// The task that a key is about.
    pub(super) fn subject(&self) -> Option<&TaskSummary> {
        self.reader.as_ref().map(|reader| &reader.task).or(self.selected())
    }

    fn command(&mut self, key: KeyCode) -> Option<Wish> {
        match key {
            KeyCode::Char('q') if self.reader.is_none() => return Some(Wish::Quit),
            KeyCode::Char('q') | KeyCode::Esc | KeyCode::Left => self.reader = None,
            KeyCode::Char('j') | KeyCode::Down => self.step(1),
            KeyCode::Char('k') | KeyCode::Up => self.step(-1),
            KeyCode::Char(' ') | KeyCode::PageDown => self.step(PAGE),
            KeyCode::Char('b') | KeyCode::PageUp => self.step(-PAGE),
            KeyCode::Char('G') | KeyCode::End => self.step(isize::MAX),
            KeyCode::Char('g') | KeyCode::Home => self.step(-isize::MAX),
            KeyCode::Tab if self.reader.is_none() => self.next_session(),
            KeyCode::Enter | KeyCode::Right => return self.open(View::Details),
            KeyCode::Char('d') => return self.open(View::Diff),
            KeyCode::Char('l') => return self.open(View::Log),
            KeyCode::Char('a') => return self.ask(Verb::Answer),
            KeyCode::Char('y') => return self.ask(Verb::Approve),
            KeyCode::Char('r') => return self.ask(Verb::Reject),
            KeyCode::Char('s') => return self.ask(Verb::Say),
            KeyCode::Char('c') => return self.ask(Verb::Cancel),
            KeyCode::Char('/') => {
                self.prompt =
                    Some(Prompt { verb: Verb::Find, task: TaskSummary::default(), text: String::new() })
            }
            _ => {}
        }
        None
    }

    fn step(&mut self, by: isize) {
        match &mut self.reader {
            Some(reader) => {
                reader.scroll =
                    reader.scroll.saturating_add_signed(if reader.view == View::Log { -by } else { by })
            }
            None => self.select(self.table.selected().unwrap_or(0).saturating_add_signed(by)),
        }
    }

    fn next_session(&mut self) {
        let sessions = self.sessions();
        let is_on_it =
            sessions.get(self.pane).map(|(_, it)| &it.task) == self.selected().map(|task| &task.id);
        let Some(next) = (self.pane + usize::from(is_on_it)).checked_rem(sessions.len()) else { return };
        let place = self.tasks.iter().position(|task| task.id == sessions[next].1.task);
        self.table.select(place.or(self.table.selected()));
        self.pane = next;
    }

    fn open(&mut self, view: View) -> Option<Wish> {
        let task = self.subject()?.clone();
        let call = Call::Read(task.id.clone(), view);
        self.reader = Some(Reader { task, view, lines: Vec::new(), scroll: 0 });
        (view != View::Log).then_some(Wish::Call(call))
    }

    /// The prompt is there at once, so that what is typed next is never taken for commands.
    fn ask(&mut self, verb: Verb) -> Option<Wish> {
        let task = self.subject()?.clone();
        if !verb.suits(task.state()) {
            self.flash =
                Some(Err(format!("That key is not for {}, whose state is {}.", task.label(), task.state())));
            return None;
        }
        self.prompt = Some(Prompt { verb, task, text: String::new() });
        let must_read = self.reader.as_ref().is_none_or(|it| it.view == View::Log)
            && matches!(verb, Verb::Answer | Verb::Approve | Verb::Reject);
        if must_read { self.open(View::Details) } else { None }
    }

    fn type_in(&mut self, key: KeyEvent) -> Option<Wish> {
        let text = &mut self.prompt.as_mut()?.text;
        match (key.code, is_control(key)) {
            (KeyCode::Enter, _) => return self.send(),
            (KeyCode::Esc, _) => self.prompt = None,
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => _ = text.pop(),
            (KeyCode::Char('u'), true) => text.clear(),
            (KeyCode::Char('w'), true) => {
                text.truncate(text.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len())
            }
            (KeyCode::Char(letter), false) => text.push(letter),
            (KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown, _)
                if self.reader.is_some() =>
            {
                return self.command(key.code);
            }
            _ => {}
        }
        None
    }

    fn send(&mut self) -> Option<Wish> {
        let prompt = self.prompt.take()?;
        match prompt.verb {
            Verb::Say => {}
            Verb::Find => {
                self.reader = Some(Reader {
                    task: prompt.task.clone(),
                    view: View::Details,
                    lines: Vec::new(),
                    scroll: 0,
                })
            }
            _ => self.reader = None,
        }
        Some(Wish::Call(Call::Send(prompt.into())))
    }
}

fn is_control(key: KeyEvent) -> bool {
    key.modifiers.contains(KeyModifiers::CONTROL)
}
