//! A graph of tasks as a Mermaid flowchart.

use fleet_proto::TaskSummary;

use crate::output::safe;

const STYLES: &str = "    classDef done stroke:#2e7d32,stroke-width:2px
    classDef running,checking,landing stroke:#0277bd,stroke-width:2px
    classDef blocked,review stroke:#ef6c00,stroke-width:2px
    classDef failed,cancelled stroke:#c62828,stroke-width:2px
";

pub(super) fn flowchart(tasks: &[TaskSummary]) -> String {
    let nodes = tasks.iter().map(|task| {
        let state = task.state();
        format!("    {}[\"{}<br>{state}\"]:::{state}\n", node(&task.id), escape(task.label()))
    });
    let edges = tasks.iter().flat_map(|task| {
        let arrows =
            task.after.iter().map(|parent| (parent, "-->")).chain(task.creator.iter().map(|it| (it, "-.->")));
        arrows.map(|(from, arrow)| format!("    {} {arrow} {}\n", node(from), node(&task.id)))
    });
    format!("flowchart TD\n{}{STYLES}", nodes.chain(edges).collect::<String>())
}

fn node(id: &str) -> String {
    id.replace('-', "_")
}

/// Leaves nothing that Mermaid, Markdown or HTML could take for syntax.
fn escape(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || matches!(c, ' ' | '-' | ',');
    safe(text).chars().map(|c| if is_plain(c) { c.into() } else { format!("#{};", u32::from(c)) }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_stays_text() {
        assert_eq!(escape("a\"] --> <b>日本`"), "a#34;#93; --#62; #60;b#62;日本#96;");
    }
}
