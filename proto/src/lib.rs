//! Fleet's gRPC API.
