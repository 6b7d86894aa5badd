//! What agents have used, day by day.

use axum::extract::{Query, State};
use fleet_core::text::amount;
use fleet_proto::{Usage, UsageRequest, UsageRow};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use maud::{Html, html};
use serde::Deserialize;

use super::Page;
use super::frame::{self, Life};
use super::parts::panel;
use crate::Board;

const PERIODS: [u32; 3] = [7, 30, 90];
const ROWS_SHOWN: usize = 15;

#[derive(Deserialize)]
pub(crate) struct Period {
    days: Option<u32>,
}

pub(crate) async fn page(State(board): State<Board>, Query(period): Query<Period>) -> Page {
    let days = period.days.filter(|days| PERIODS.contains(days)).unwrap_or(PERIODS[1]);
    let report = board.client.fleet().get_usage(UsageRequest { days }).await?.into_inner();
    let total = report.total.clone().unwrap_or_default();
    let figures = [
        ("Tokens", amount(total.tokens)),
        ("Cost", total.cost),
        ("Sessions", total.runs.to_string()),
        ("Daily budget", report.daily_budget.unwrap_or("none".into())),
    ];

    let content = html! {
        div.heading {
            h1 { "Usage" }
            nav.switch aria-label="Period" {
                @for it in PERIODS {
                    a href={ "?days=" (it) } aria-current=[(it == days).then_some("page")] { (it) " days" }
                }
            }
        }
        div.stack {
            dl.figures { @for (what, figure) in figures { div.panel { dt { (what) } dd { (figure) } } } }
            (panel("Tokens a day", false, chart(&report.days, days)))
            div.tiles {
                (table("By engine", &report.engines))
                (table("By role", &report.roles))
            }
            (table("By task", &report.tasks))
        }
    };
    Ok(frame::page("Usage", "/usage", Life::Live, content))
}

fn chart(rows: &[UsageRow], count: u32) -> Html {
    let used =
        |day: Date| rows.iter().find(|row| row.key.parse().is_ok_and(|it: Date| it == day))?.usage.clone();
    let today = rows
        .iter()
        .filter_map(|row| row.key.parse().ok())
        .fold(TimeZone::system().to_datetime(Timestamp::now()).date(), Date::max);
    let days: Vec<(Date, Usage)> =
        today.series(-1.day()).take(count as usize).map(|day| (day, used(day).unwrap_or_default())).collect();
    let (most, step) =
        (days.iter().map(|(_, usage)| usage.tokens).max().unwrap_or(0), 100.0 / f64::from(count));
    let percent = |share: f64| format!("{share:.2}%");

    html! {
        p.axis { span { (amount(most)) } }
        svg.chart role="img" aria-label={ "At most " (amount(most)) " tokens in a day" } {
            @for (place, (day, usage)) in days.iter().rev().enumerate() {
                @let height = (100.0 * usage.tokens as f64 / most.max(1) as f64).max(1.0);
                rect.unused[usage.tokens == 0] x=(percent(step * (place as f64 + 0.12))) y=(percent(100.0 - height))
                    width=(percent(step * 0.76)) height=(percent(height)) rx="2" {
                    title { (day.to_string()) ": " (amount(usage.tokens)) " tokens, " (usage.cost) }
                }
            }
        }
        p.axis {
            @for (day, _) in days.last().into_iter().chain(days.first()) {
                span { (day.strftime("%-d %b").to_string()) }
            }
        }
    }
}

fn table(heading: &str, rows: &[UsageRow]) -> Html {
    let body = html! {
        table {
            thead { tr { td {} th { "Sessions" } th { "Tokens" } th { "Cost" } } }
            tbody {
                @for row in rows.iter().take(ROWS_SHOWN) {
                    @let usage = row.usage.clone().unwrap_or_default();
                    tr {
                        th scope="row" {
                            @if let Some(title) = &row.title {
                                a.stop href={ "/tasks/" (row.key) } { (title) }
                            } @else {
                                (row.key)
                            }
                        }
                        td { (usage.runs) } td { (amount(usage.tokens)) } td { (usage.cost) }
                    }
                }
            }
        }
    };
    panel(heading, rows.is_empty(), body)
}
