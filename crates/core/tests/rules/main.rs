//! The core's rules, shown on a simulated fleet: the real controller and node logic over an in-memory bus.

mod apks;
mod audit;
mod autonomy;
mod batches;

mod briefs;
mod budgets;
mod cancelling;
mod chores;
mod controls;
mod deliveries;
mod editing;
mod enrolment;

mod gates;
mod graphs;
mod histories;
mod landing;
mod leaks;
mod memory;
mod parsers;
mod placement;
mod plans;
mod presence;
mod protocol;
mod pulls;
mod quotas;
mod reasons;
mod rejections;
mod requests;
mod restores;
mod retries;
mod reviews;
mod roles;
mod schedules;
mod scrubbing;
mod sim;
mod skills;
mod steering;
mod subtasks;
mod surfaces;
mod threads;
mod trials;
mod turfs;
mod wiki;
mod wording;
