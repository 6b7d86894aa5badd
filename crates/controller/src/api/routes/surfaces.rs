//! The calls of the web board and the gateway.

use fleet_proto as pb;
use fleet_proto::surfaces_server::Surfaces;
use tonic::{Request, Response};

use super::{Reply, Routes, reply};
use crate::api::access::actor;
use crate::api::streams::{Replies, replies};

#[tonic::async_trait]
impl Surfaces for Routes {
    type WatchSignInStream = Replies<()>;
    type WatchChannelsStream = Replies<pb::ChannelRecords>;

    async fn sign_in(&self, request: Request<pb::SignInRequest>) -> Reply<()> {
        reply(self.0.sign_in(actor(&request)?, request.into_inner()).await)
    }

    async fn watch_sign_in(&self, request: Request<pb::Browser>) -> Reply<Self::WatchSignInStream> {
        Ok(Response::new(replies(|out| self.0.clone().watch_sign_in(request.into_inner(), out))))
    }

    async fn sign_out(&self, request: Request<pb::Browser>) -> Reply<()> {
        reply(self.0.sign_out(actor(&request)?, Some(request.into_inner())).await)
    }

    async fn watch_channels(&self, _: Request<()>) -> Reply<Self::WatchChannelsStream> {
        Ok(Response::new(replies(|out| self.0.clone().watch_channels(out))))
    }

    async fn save_channel(&self, request: Request<pb::ChannelRecord>) -> Reply<()> {
        reply(self.0.save_channel(actor(&request)?, request.into_inner()).await)
    }

    async fn next_notices(&self, request: Request<pb::NoticesRequest>) -> Reply<pb::Notices> {
        reply(self.0.next_notices(request.into_inner()).await)
    }
}
