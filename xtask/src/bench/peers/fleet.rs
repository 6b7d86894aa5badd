//! Fleet, with its defaults on.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use super::Contender;
use crate::CHAIN;
use crate::TASKS;
use crate::cluster::Cluster;
use crate::plan::{Plan, Shape};

impl Contender for Cluster {
    const CHAIN: u32 = CHAIN;
    const LOAD: u32 = TASKS;

    async fn run(&mut self, script: &str) -> Result<()> {
        self.finish(vec![self.submit(script).await?]).await
    }

    async fn run_chain(&mut self, tasks: u32) -> Result<Duration> {
        self.run_plan(Plan::no_ops(Shape::Chain, tasks)).await
    }

    async fn run_load(&mut self, tasks: u32) -> Result<Duration> {
        self.run_plan(Plan::no_ops(Shape::Flat, tasks)).await
    }

    async fn fill(&mut self, tasks: u32) -> Result<()> {
        self.pause().await?;
        self.apply(Plan::no_ops(Shape::Flat, tasks)).await.map(drop)
    }

    fn status(&self) -> Command {
        self.cli(&["status"])
    }

    fn list(&self) -> Command {
        self.cli(&["list"])
    }

    fn pids(&self) -> Vec<u32> {
        Self::pids(self)
    }
}
