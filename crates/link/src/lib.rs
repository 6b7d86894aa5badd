//! A machine's identity and its connections to the controller.
