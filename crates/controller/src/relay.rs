//! Feeds the core the bus and the clock, and carries its orders and effects out.

use std::time::Duration;

use fleet_core::decision::Effect;
use fleet_core::id::MemberId;
use fleet_core::input::Input;
use fleet_core::limits;
use fleet_core::protocol::{FromNode, ToNode};
use fleet_link::bus::{Arrival, Receiver, Sender};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::Error;
use crate::hub::Hub;
use crate::state::{Outbox, State};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// Returns once the controller is on the bus.
pub(crate) async fn start(
    state: &State,
    outbox: Outbox,
    (sender, mut receiver): (Sender<ToNode>, Receiver<FromNode>),
    hub: &Hub,
    parts: &mut JoinSet<Result<(), Error>>,
) -> Result<(), Error> {
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, receiver.next()).await;
    connected
        .map_err(|_| Error::Bus("it started, but doesn't accept the controller's connection".into()))??;

    parts.spawn(listen(state.clone(), receiver));
    parts.spawn(speak(outbox.orders, sender));
    parts.spawn(tick(state.clone()));
    parts.spawn(perform(state.clone(), outbox.effects, hub.clone()));
    Ok(())
}

async fn listen(state: State, mut bus: Receiver<FromNode>) -> Result<(), Error> {
    loop {
        let input = match bus.next().await? {
            Arrival::Connected => Input::BusConnected,
            Arrival::Message(from, message) => Input::Message { from, message },
        };
        state.tell(input).await?;
    }
}

async fn speak(mut orders: mpsc::Receiver<(MemberId, ToNode)>, bus: Sender<ToNode>) -> Result<(), Error> {
    while let Some((node, order)) = orders.recv().await {
        bus.send(node, &order).await;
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
