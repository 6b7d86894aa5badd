//! Watches phones and installs APKs on them over adb.
