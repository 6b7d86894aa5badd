//! Generates the API's types without `protoc`, and teaches them the JSON that `--json` prints.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prost::Message;
use prost_types::DescriptorProto;
use prost_types::field_descriptor_proto::Type;
use tonic_prost_build::Builder;

/// The messages that commands print.
const PRINTED: &[&str] = &[
    "AddChannelReply",
    "AddRoleReply",
    "Applied",
    "ApplyReply",
    "Artifact",
    "Attempt",
    "Brief",
    "Briefing",
    "Channel",
    "Concern",
    "DebugKey",
    "Deliveries",
    "Delivery",
    "Device",
    "DiskUse",
    "Event",
    "Explanation",
    "Fact",
    "FleetStatus",
    "Forge",
    "GcReply",
    "Guest",
    "InviteReply",
    "Landing",
    "Lens",
    "Message",
    "Notice",
    "Operator",
    "Page",
    "PairDeviceReply",
    "Proposal",
    "ProposedTask",
    "Pull",
    "PushExportReply",
    "Remark",
    "Repo",
    "Revision",
    "Role",
    "SayReply",
    "Schedule",
    "Session",
    "SignInLinks",
    "Skill",
    "SkillFile",
    "SubmitReply",
    "TaskDetail",
    "TaskState",
    "TaskSummary",
    "Usage",
    "UsageReport",
    "UsageRow",
    "WaitReply",
    "Worker",
    "Written",
];

/// The fields whose own fields are printed in their place.
const FLATTENED: &[&str] = &[
    ".fleet.v1.AddChannelReply.channel",
    ".fleet.v1.Applied.task",
    ".fleet.v1.Explanation.task",
    ".fleet.v1.Page.revision",
    ".fleet.v1.ProposedTask.task",
    ".fleet.v1.TaskDetail.task",
    ".fleet.v1.SayReply.task",
    ".fleet.v1.UsageRow.usage",
    ".fleet.v1.Written.revision",
    "Concern.subject",
];

/// The enums that are shown as words.
const WORDS: &[&str] = &[
    "Applied.Fate",
    "Attempt.Outcome",
    "Attempt.Purpose",
    "Channel.Kind",
    "Delivery.State",
    "Device.State",
    "Notice.Kind",
    "TaskState",
    "Worker.State",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=fleet");
    let files = protox::compile(["fleet/v1/fleet.proto"], ["."])?;
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"), files.encode_to_vec())?;

    let mut builder =
        tonic_prost_build::configure().build_transport(false).bytes(".").btree_map(".").field_attribute(
            ".fleet.v1.TaskDetail.metadata",
            r#"#[serde(serialize_with = "crate::json::nested")]"#,
        );
    builder = builder
        .field_attribute(".fleet.v1.SkillFile.data", r#"#[serde(serialize_with = "crate::json::text")]"#);
    for field in FLATTENED {
        builder = builder.field_attribute(field, "#[serde(flatten)]");
    }
    for name in PRINTED {
        let derive = r#"#[derive(serde::Serialize)] #[serde(rename_all = "snake_case")]"#;
        builder = builder.type_attribute(format!(".fleet.v1.{name}"), derive);
    }
    for name in WORDS {
        let derive = r#"#[derive(strum::Display, strum::EnumString)] #[strum(serialize_all = "snake_case")]"#;
        builder = builder.enum_attribute(format!(".fleet.v1.{name}"), derive);
    }
    for message in files.file.iter().flat_map(|file| &file.message_type) {
        if PRINTED.contains(&message.name()) {
            builder = print_readably(builder, message);
        }
    }
    Ok(builder.compile_fds(files)?)
}

/// Prints the message's enums as words and its times in RFC 3339.
fn print_readably(builder: Builder, message: &DescriptorProto) -> Builder {
    message.field.iter().fold(builder, |builder, field| {
        let function = match (field.r#type(), field.type_name()) {
            (Type::Message, ".google.protobuf.Timestamp") => "time".into(),
            (Type::Enum, name) => format!("word::<{}, _>", rust_path(name)),
            _ => return builder,
        };
        let attribute = format!(r#"#[serde(serialize_with = "crate::json::{function}")]"#);
        builder.field_attribute(format!(".fleet.v1.{}.{}", message.name(), field.name()), attribute)
    })
}

/// `.fleet.v1.Worker.State` is `worker::State`.
fn rust_path(name: &str) -> String {
    match name.trim_start_matches(".fleet.v1.").split_once('.') {
        Some((parent, name)) => format!("{}::{name}", parent.to_lowercase()),
        None => name.trim_start_matches(".fleet.v1.").into(),
    }
}
