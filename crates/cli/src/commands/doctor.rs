//! `fleet doctor`

mod connection;
mod crew;
mod machine;

use std::fmt::Display;

use fleet_core::member::MemberRole;
use fleet_link::config::Config;
use fleet_link::home::Home;
use fleet_link::identity::Identity;
use serde::Serialize;

use crate::failure::{Exit, Failure};
use crate::output::{BAD, BOLD, Cell, DIM, GOOD, WAITING, print_as, table};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Verdict {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    check: String,
    verdict: Verdict,
    detail: String,
    remedy: Option<String>,
}

#[derive(Default)]
struct Report(Vec<Finding>);

impl Report {
    fn ok(&mut self, check: impl Display, detail: impl Display) {
        self.add(check, Verdict::Ok, Failure::new(detail));
    }

    fn warn(&mut self, check: impl Display, detail: impl Display, remedy: impl Into<String>) {
        self.add(check, Verdict::Warning, Failure::new(detail).hint(remedy));
    }

    fn fail(&mut self, check: impl Display, detail: impl Display, remedy: impl Into<String>) {
        self.add(check, Verdict::Failed, Failure::new(detail).hint(remedy));
    }

    /// For a check whose error has its own remedy.
    fn take(&mut self, check: impl Display, result: Result<impl Display, impl Into<Failure>>) {
        match result {
            Ok(detail) => self.ok(check, detail),
            Err(error) => self.add(check, Verdict::Failed, error.into()),
        }
    }

    fn add(&mut self, check: impl Display, verdict: Verdict, Failure { message, hint, .. }: Failure) {
        self.0.push(Finding { check: check.to_string(), verdict, detail: message, remedy: hint });
    }
}

/// It changes nothing, but that a certificate which is due is renewed.
pub(crate) async fn run(json: bool) -> Result<Exit, Failure> {
    let (home, mut report) = (Home::from_env()?, Report::default());
    let identities = Identity::all(&home)?;
    let config = Config::load(&home).unwrap_or_else(|error| {
        report.fail("config.toml", error, "correct it; Fleet doesn't start until then");
        Config::default()
    });

    let has = |role| identities.iter().any(|(its, _)| *its == role);
    let survey = match has(MemberRole::Node) || !has(MemberRole::Operator) {
        true => Some(machine::examine(&home, &config, has(MemberRole::Node), &mut report).await?),
        false => None,
    };
    if let Some(status) = connection::examine(&home, &identities, &mut report).await {
        let node = identities.iter().find(|(role, _)| *role == MemberRole::Node);
        let own = node.map(|(_, identity)| identity.membership.name.as_str()).zip(survey.as_ref());
        crew::examine(&status, own, &mut report);
        if home.controller().exists() {
            crew::examine_backups(&status, &config, &mut report);
        }
    }

    print_as(json, &report.0, |findings| table("", findings.iter().flat_map(rows)))?;
    Ok(if report.0.iter().any(|it| it.verdict == Verdict::Failed) { Exit::Failed } else { Exit::Success })
}

fn rows(finding: &Finding) -> impl Iterator<Item = [Cell; 3]> {
    let style = match finding.verdict {
        Verdict::Ok => GOOD,
        Verdict::Warning => WAITING,
        Verdict::Failed => BAD,
    };
    let detail = finding.detail.split_whitespace().collect::<Vec<_>>().join(" ");
    let remedy = finding
        .remedy
        .iter()
        .map(|it| [Cell::plain(""), Cell::plain(""), Cell::new(DIM, format_args!("→ {it}"))]);
    [[Cell::new(style, finding.verdict), Cell::new(BOLD, &finding.check), Cell::plain(detail)]]
        .into_iter()
        .chain(remedy)
}
