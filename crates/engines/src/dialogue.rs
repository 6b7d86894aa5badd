//! The conversation with an agent, whatever its engine: the brief, people's messages, at most one reminder, a request
//! to hand off, and the verdict on how it ended.

use std::collections::VecDeque;

use fleet_core::attempt::Ending;
use fleet_core::brief::{HAND_OFF, REMINDER};
use fleet_core::limits;
use fleet_core::steering::{Activity, Bounds, Progress, Steer};
use fleet_core::text::{headline, roughly};

use crate::trouble::{Kind, Trouble};
use crate::{Adapter, Event, Opening, Protocol, Wire, acp, claude, codex, plain};

/// The session around a dialogue.
pub trait Surroundings {
    /// How the agent has said that it ends, if it has.
    fn last_word(&self) -> Option<Ending>;
    fn withdraw_done(&self);
    fn mask(&self, text: &str) -> String;
}

#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    /// The note of a hand-off is empty if the agent wrote none.
    pub ending: Ending,
    /// The engine may still be at work, so it must not be left to exit by itself.
    pub is_abrupt: bool,
}

struct Handoff {
    why: String,
    turns_before: u32,
}

pub struct Dialogue {
    adapter: Box<dyn Adapter>,
    wire: Wire,
    surroundings: Box<dyn Surroundings>,
    bounds: Bounds,
    /// What the engine can't take yet. The brief is the first.
    unsaid: VecDeque<String>,
    was_briefed: bool,
    /// By a person.
    was_told: bool,
    was_reminded: bool,
    handoff: Option<Handoff>,
    last_words: String,
    transcript: String,
    pub progress: Progress,
    /// The engine's own id for it.
    pub conversation: Option<String>,
    pub verdict: Option<Verdict>,
}

impl Dialogue {
    pub fn new(opening: Opening, bounds: Bounds, surroundings: Box<dyn Surroundings>) -> Self {
        let mut wire = Wire::default();
        let adapter: Box<dyn Adapter> = match opening.protocol {
            Protocol::Claude => Box::new(claude::Claude::open(opening.resumes.is_some(), &mut wire)),
            Protocol::Codex => Box::new(codex::Codex::open(&opening, &mut wire)),
            Protocol::Acp => Box::new(acp::Acp::open(&opening, &mut wire)),
            Protocol::Stdin => Box::new(plain::Plain),
        };
        let mut dialogue = Self {
            adapter,
            wire,
            surroundings,
            bounds,
            unsaid: [opening.brief].into(),
            was_briefed: false,
            was_told: false,
            was_reminded: false,
            handoff: None,
            last_words: String::new(),
            transcript: String::new(),
            progress: Progress::default(),
            conversation: None,
            verdict: None,
        };
        dialogue.speak();
        dialogue
    }

    /// What is to go to the engine, and whether its input is then to be closed.
    pub fn take_input(&mut self) -> (Vec<u8>, bool) {
        (std::mem::take(&mut self.wire.to_engine), self.wire.is_closed || self.verdict.is_some())
    }

    pub fn take_transcript(&mut self) -> String {
        std::mem::take(&mut self.transcript)
    }

    pub fn is_handing_off(&self) -> bool {
        self.handoff.is_some()
    }

    pub fn hear(&mut self, line: &str) {
        self.adapter.hear(line, &mut self.wire);
        let events = std::mem::take(&mut self.wire.events);
        let has_news = !events.is_empty();
        events.into_iter().for_each(|event| self.follow(event));
        if has_news && self.verdict.is_none() {
            self.enforce_bounds();
        }
        self.speak();
    }

    /// Takes each place once, and in order.
    pub fn steer(&mut self, place: usize, steer: Steer) {
        if place != self.progress.steered || self.verdict.is_some() {
            return;
        }
        self.progress.steered += 1;
        match steer {
            Steer::Say(words) => self.unsaid.push_back(words),
            Steer::HandOff => self.hand_off("a person asked for a hand-off".into()),
        }
        self.speak();
    }

    /// Its time to hand off has come.
    pub fn age(&mut self) {
        self.hand_off(format!("it has run for {}", roughly(self.bounds.handoff_after())));
        self.speak();
    }

    /// It has been silent for too long, or too slow with its note.
    pub fn lose_patience(&mut self, silence: &str) {
        self.cut_short(Ending::Failed { reason: format!("the engine stalled: it was silent for {silence}") });
    }

    fn hand_off(&mut self, why: String) {
        if self.handoff.is_some() || self.surroundings.last_word().is_some() {
            return;
        }
        self.record(Event::Notice(format!("{why}, so it is to hand off")));
        self.handoff = Some(Handoff { why, turns_before: self.progress.turns });
        if self.wire.is_closed {
            return self.cut_short(Ending::Stopped);
        }
        self.adapter.make_way(&mut self.wire);
        self.unsaid.push_back(HAND_OFF.into());
    }

    /// An agent that has had its last word is let end its turn first, or the two turns' ends couldn't be told apart.
    fn speak(&mut self) {
        while self.verdict.is_none()
            && !self.unsaid.is_empty()
            && self.surroundings.last_word().is_none()
            && let Some(words) = self.unsaid.pop_front_if(|words| self.adapter.say(words, &mut self.wire))
        {
            if std::mem::replace(&mut self.was_briefed, true)
                && ![HAND_OFF, REMINDER].contains(&words.as_str())
            {
                self.was_told = true;
                self.record(Event::Told(words));
            }
            self.progress.activity = Activity::Working;
        }
        self.progress.queued = self.unsaid.len();
    }

    /// Returns it masked.
    fn record(&mut self, mut event: Event) -> Event {
        event.rewrite(|text| self.surroundings.mask(text));
        self.transcript.push_str(&event.to_string());
        event
    }

    fn follow(&mut self, event: Event) {
        let event = self.record(event);
        let usage = &mut self.progress.usage;
        match event {
            Event::Opened(id) => self.conversation = Some(id),
            Event::Unheard(words) => self.unsaid.push_front(words),
            Event::Text(words) => self.last_words = words,
            Event::ToolCall { name, input } => {
                self.progress.turns += 1;
                self.show(Activity::Working, &format!("{name} {input}"));
            }
            Event::ToolResult(_) => self.show(Activity::Working, ""),
            Event::Retrying(why) => self.show(Activity::Blocked, &why),
            Event::Tokens(tokens) => usage.tokens = usage.tokens.saturating_add(tokens),
            Event::Cost(total) if total > usage.micro_usd => {
                (usage.micro_usd, usage.priced) = (total, usage.tokens)
            }
            Event::Context(context) => self.progress.context = Some(context),
            Event::TurnEnded(trouble) if self.verdict.is_none() => self.end_turn(trouble),
            _ => {}
        }
    }

    fn show(&mut self, activity: Activity, action: &str) {
        (self.progress.activity, self.progress.action) = match self.surroundings.last_word() {
            Some(Ending::Blocked { .. }) => (Activity::Blocked, "it has a question".into()),
            Some(_) => (Activity::Idle, "it has finished".into()),
            None => (activity, headline(action)),
        };
    }

    fn enforce_bounds(&mut self) {
        let Bounds { allowance, max_turns, .. } = self.bounds;
        let is_dawdling =
            |handoff: &Handoff| self.progress.turns > handoff.turns_before + limits::HANDOFF_CALLS;
        if allowance.is_spent_by(self.progress.usage) {
            self.cut_short(Ending::OverBudget);
        } else if let Some(most) = max_turns.filter(|most| self.progress.turns > *most) {
            self.cut_short(Ending::Failed { reason: format!("the agent has used its {most} turns") });
        } else if self.handoff.as_ref().is_some_and(is_dawdling) {
            self.cut_short(Ending::Stopped);
        } else if let Some(context) = self.progress.context.filter(|it| self.bounds.is_too_full(*it)) {
            self.hand_off(format!("its {}", context.to_string().replacen("context", "context is", 1)));
        }
    }

    fn has_mail(&self) -> bool {
        self.unsaid.iter().any(|words| words != HAND_OFF)
    }

    /// Engines end their turns calmly after all kinds of failure, so only the agent's own word counts as done.
    fn end_turn(&mut self, trouble: Option<Trouble>) {
        self.show(Activity::Idle, "");
        let word = self.surroundings.last_word();
        // What a person said in time is heard, even by an agent that thought it was done.
        let has_mail = self.has_mail();
        match (trouble, word) {
            (Some(Trouble { kind: Kind::Refused(refusal), message }), _) => {
                self.cut_short(Ending::Refused { refusal, reason: message });
            }
            (Some(Trouble { kind: Kind::Overflow, .. }), _) => {
                self.cut_short(Ending::HandedOff {
                    why: "its context overflowed".into(),
                    note: String::new(),
                });
            }
            (Some(trouble), _) => {
                self.cut_short(Ending::Failed { reason: format!("the engine failed: {}", trouble.message) })
            }
            (None, Some(Ending::Done { .. })) if has_mail => {
                self.surroundings.withdraw_done();
                self.was_reminded = false;
            }
            (None, Some(word)) => self.conclude(word, false),
            (None, None) if !self.unsaid.is_empty() => {}
            (None, None) if !std::mem::replace(&mut self.was_reminded, true) => {
                self.record(Event::Notice("reminded to say how it ends".into()));
                self.unsaid.push_back(if self.handoff.is_some() { HAND_OFF } else { REMINDER }.into());
            }
            (None, None) => {
                let reason =
                    format!("the agent stopped without saying that it was done: {}", self.last_words);
                self.conclude(Ending::Failed { reason }, false);
            }
        }
    }

    /// What the agent has said of its end stands, unless it may have gone back to work on a person's message since.
    fn cut_short(&mut self, ending: Ending) {
        let is_in_doubt = self.was_told || self.has_mail();
        let word = self
            .surroundings
            .last_word()
            .filter(|word| !(is_in_doubt && matches!(word, Ending::Done { .. })));
        self.conclude(word.unwrap_or(ending), true);
    }

    fn conclude(&mut self, ending: Ending, is_abrupt: bool) {
        let ending = match (ending, &self.handoff) {
            (Ending::HandedOff { note, .. }, Some(Handoff { why, .. })) => {
                Ending::HandedOff { why: why.clone(), note }
            }
            (Ending::Failed { .. } | Ending::Stopped, Some(Handoff { why, .. })) => {
                Ending::HandedOff { why: why.clone(), note: String::new() }
            }
            (ending, _) => ending,
        };
        self.progress.activity = Activity::Idle;
        self.verdict.get_or_insert(Verdict { ending, is_abrupt });
    }
}
