//! Real peers and scripted stand-ins for Fleet's tests.
