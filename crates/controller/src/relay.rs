//! Feeds the core the bus and the clock, and carries its orders and effects out.

use std::time::Duration;

use fleet_core::decision::Effect;
use fleet_core::id::MemberId;
use fleet_core::input::Input;
use fleet_core::limits;
use fleet_core::protocol::{FromNode, Report, ToNode};
use fleet_link::bus::{Arrival, Receiver, Route, Sender};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::hub::Hub;
use crate::rations::Debts;
use crate::state::{Orders, Outbox, State};
use crate::{Error, traces};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How far a node may run ahead of its rate.
const BURST: Duration = Duration::from_secs(4);
const FLOOD: Duration = Duration::from_secs(30);

/// The controller's own server must let it in at once. A cluster may have yet to load its rights.
pub(crate) async fn connect(route: &Route) -> Result<(Sender<ToNode>, Receiver<FromNode>), Error> {
    let (sender, mut receiver) = fleet_link::bus::for_controller(route).await?;
    if route.cluster.is_none() {
        let late = |_| Error::Bus("it started, but doesn't accept the controller's connection".into());
        tokio::time::timeout(CONNECT_TIMEOUT, receiver.next()).await.map_err(late)??;
    }
    Ok((sender, receiver))
}

pub(crate) fn start(
    state: &State,
    outbox: Outbox,
    (sender, receiver): (Sender<ToNode>, Receiver<FromNode>),
    bench: mpsc::Sender<MemberId>,
    hub: &Hub,
    parts: &mut JoinSet<Result<(), Error>>,
) {
    parts.spawn(listen(state.clone(), receiver, bench));
    parts.spawn(speak(outbox.orders, sender));
    parts.spawn(tick(state.clone()));
    parts.spawn(perform(state.clone(), outbox.effects, hub.clone()));
}

/// A node that says more than its share isn't heard. One that floods would crowd the others out of the bus itself.
async fn listen(
    state: State,
    mut bus: Receiver<FromNode>,
    bench: mpsc::Sender<MemberId>,
) -> Result<(), Error> {
    let debts = Debts::default();
    loop {
        let Arrival::Message { node, bytes, message } = bus.next().await? else {
            state.tell(Input::BusConnected).await?;
            continue;
        };
        match (debts.charge(node, cost(bytes, message.as_ref())), message) {
            (debt, _) if debt > FLOOD => _ = bench.try_send(node),
            (debt, Some(message)) if debt <= BURST => {
                state.tell(Input::Message { from: node, message }).await?
            }
            _ => {}
        }
    }
}

/// Each second a node may send 10,000 reports, 16 MiB, or 20 messages that are unreadable or may each take many orders to answer.
fn cost(bytes: usize, message: Option<&FromNode>) -> Duration {
    let each = match message.map(|message| &message.report) {
        None | Some(Report::Hello { .. } | Report::Heartbeat { .. }) => Duration::from_millis(50),
        Some(_) => Duration::from_micros(100),
    };
    each + Duration::from_nanos(60 * bytes as u64)
}

async fn speak(mut outbox: mpsc::Receiver<Orders>, bus: Sender<ToNode>) -> Result<(), Error> {
    while let Some(orders) = outbox.recv().await {
        for (node, mut order) in orders {
            let _span = traces::dispatch(node, &mut order);
            bus.send(node, order).await;
        }
    }
    Ok(())
}

async fn tick(state: State) -> Result<(), Error> {
    loop {
        state.tell(Input::Tick).await?;
        tokio::time::sleep(limits::TICK).await;
    }
}

async fn perform(state: State, mut effects: mpsc::Receiver<Effect>, hub: Hub) -> Result<(), Error> {
    let mut running = JoinSet::new();
    while let Some(effect) = effects.recv().await {
        while running.try_join_next().is_some() {}
        let (state, hub) = (state.clone(), hub.clone());
        running.spawn(async move { state.tell(hub.perform(effect).await).await });
    }
    Ok(())
}
