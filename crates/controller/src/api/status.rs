//! The whole fleet at a glance. Its cost doesn't depend on how many tasks have finished.

use fleet_core::delivery::DeliveryState;
use fleet_core::member::{Member, MemberRole};
use fleet_core::{Chore, Concern, Fleet, Node, Subject};
use fleet_link::disk;
use fleet_proto::{self as pb, StatusRequest, concern, to_timestamp};
use jiff::{SignedDuration, Timestamp};

use super::{Api, view};
use crate::Error;

/// A failure stays in view for this long, which covers a night.
const RECENT: SignedDuration = SignedDuration::from_hours(24);
const FAILURES_SHOWN: usize = 5;
/// With more, a brief status has one for each worker.
const SESSIONS_SHOWN: usize = 200;

impl Api {
    pub(super) async fn status(&self, request: StatusRequest) -> Result<pb::FleetStatus, Error> {
        Ok(self.status_with(request, usize::MAX).await?.0)
    }

    /// With no more than `most` concerns, and how many that leaves out.
    pub(super) async fn status_with(
        &self,
        request: StatusRequest,
        most: usize,
    ) -> Result<(pb::FleetStatus, usize), Error> {
        let devices = self
            .state
            .read(|fleet| fleet.devices().map(|it| it.device.name.clone()).collect::<Vec<_>>())
            .await?;
        let (failed, last_deliveries) = self
            .archive
            .read(move |history| {
                let last = devices.iter().filter_map(|device| history.last_delivery_to(device).transpose());
                let last = last.collect::<Result<Vec<_>, _>>()?;
                history.standing_failures(FAILURES_SHOWN).map(|failed| (failed, last))
            })
            .await?;

        let is_recent = |time: Timestamp| Timestamp::now().duration_since(time) < RECENT;
        let refused = last_deliveries.into_iter().filter(move |it| is_recent(it.since)).filter_map(|it| {
            let DeliveryState::Failed { reason } = it.state else { return None };
            let reason = format!("{} was not installed: {reason}", it.build.main().file.name);
            Some(pb::Concern { subject: Some(concern::Subject::Device(it.device.to_string())), reason })
        });

        let unheard = self.channels.list().into_iter().filter_map(|it| {
            Some(pb::Concern {
                subject: None,
                reason: format!("notices can't reach {}: {}", it.name, it.trouble?),
            })
        });

        self.state
            .read(move |fleet| {
                let concerns = fleet.concerns();
                let is_listed = |task| concerns.iter().any(|concern| concern.subject == Subject::Task(task));
                let failed =
                    failed.iter().filter(|task| is_recent(task.since) && !is_listed(task)).map(|task| {
                        let task = view::task(fleet, task);
                        pb::Concern {
                            reason: task.reason.clone(),
                            subject: Some(concern::Subject::Task(task)),
                        }
                    });
                let others: Vec<_> = failed.chain(refused).chain(unheard).collect();
                let left_out = (concerns.len() + others.len()).saturating_sub(most);
                let concerns = concerns.iter().map(|concern| describe(fleet, concern));
                (overview(fleet, request, concerns.chain(others).take(most).collect()), left_out)
            })
            .await
    }

    pub(super) async fn examine(&self, member: Member) -> Result<pb::Examination, Error> {
        let mut status = self.status(StatusRequest::BRIEF).await?;
        if member.role == MemberRole::Node {
            status = share_of(member.name.as_str(), status);
        }
        Ok(pb::Examination { time: Some(to_timestamp(Timestamp::now())), status: Some(status) })
    }

    pub(super) async fn scrape(&self) -> Result<String, Error> {
        Ok(self
            .metrics
            .render(&self.status(StatusRequest::BRIEF).await?, disk::free(&self.home.controller())?)?)
    }
}

/// What is about a node and the phones that it reaches.
fn share_of(node: &str, status: pb::FleetStatus) -> pb::FleetStatus {
    let pb::FleetStatus { mut workers, mut devices, mut attention, paused, .. } = status;
    workers.retain(|worker| worker.name == node);
    devices.retain(|device| device.via == node);
    attention.retain(|it| matches!(&it.subject, Some(concern::Subject::Worker(name)) if name == node));
    pb::FleetStatus { workers, devices, attention, paused, ..Default::default() }
}

fn overview(fleet: &Fleet, request: StatusRequest, attention: Vec<pb::Concern>) -> pb::FleetStatus {
    let is_crowded = request.brief && fleet.nodes().flat_map(Node::attempts).nth(SESSIONS_SHOWN).is_some();
    let most_sessions = if is_crowded { 1 } else { usize::MAX };
    let open = fleet.followed_pulls().filter(|(.., pull)| pull.page.is_some() && !pull.has_ended());
    let mut status = pb::FleetStatus {
        workers: fleet.nodes().map(|node| view::worker(fleet, node, most_sessions)).collect(),
        devices: fleet.devices().map(|device| view::device(fleet, device)).collect(),
        repos: fleet.repos().map(|repo| view::repo(fleet, repo)).collect(),
        tasks: fleet.counts().iter().map(|(status, count)| (status.to_string(), *count)).collect(),
        pulls: open.filter_map(|(_, branch, _)| view::pull(fleet, branch)).collect(),
        attention,
        paused: fleet.is_paused(),
        last_backup: fleet.chore(Chore::Backup).done.map(to_timestamp),
    };
    status.workers.sort_by(|a, b| a.name.cmp(&b.name));
    status.pulls.sort_by_key(|pull| (pull.repo.clone(), pull.number));
    status.repos.sort_by(|a, b| a.name.cmp(&b.name));
    status
}

fn describe(fleet: &Fleet, Concern { subject, reason }: &Concern) -> pb::Concern {
    let subject = match subject {
        Subject::Task(task) => Some(concern::Subject::Task(view::task(fleet, task))),
        Subject::Worker(name) => Some(concern::Subject::Worker(name.to_string())),
        Subject::Device(name) => Some(concern::Subject::Device(name.to_string())),
        Subject::Fleet => None,
    };
    pb::Concern { subject, reason: view::first_line(reason) }
}
