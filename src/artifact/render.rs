//! A graph as an audit report and as a Mermaid chart.

use std::collections::BTreeMap;

use super::{Edge, Graph, Key, Node};
use crate::domain::text::{one_line, quote_json};

impl Graph {
    /// The artifacts in it that came from outside.
    pub fn sources(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.record.as_ref().is_some_and(|record| record.by.is_none()))
    }

    /// Plain text that gives each artifact's value, version, digest and maker, and what it rests on. Nothing in an
    /// artifact can begin a line of it or reach a terminal.
    pub fn report(&self) -> String {
        let name = |key: &Key| one_line(key.as_str(), 300);
        let mut lines = vec![format!("Context {} at commit {}", self.hash, self.commit)];
        let mut edges = BTreeMap::<&Key, Vec<&Edge>>::new();
        self.edges.iter().for_each(|edge| edges.entry(&edge.from).or_default().push(edge));
        for Node { key, record, stale } in &self.nodes {
            lines.push(format!("\n{}{}", name(key), if *stale { " (out of date)" } else { "" }));
            match record {
                None => lines.push("  absent".into()),
                Some(record) => {
                    let by = record.by.as_ref().map_or("from outside".into(), |job| format!("by {job}"));
                    lines.push(format!("  version {}, {}", record.version, one_line(&by, 400)));
                    lines.push(format!("  digest {}", record.digest));
                    lines.push(format!("  value {}", quote_json(&record.data, 1_000)));
                }
            }
            for edge in edges.get(key).into_iter().flatten() {
                let relation = one_line(edge.relation.as_deref().unwrap_or("read"), 100);
                lines.push(format!("  {relation} -> {}", name(&edge.to)));
            }
        }
        lines.extend(self.truncated.then(|| "\n[cut: there are more artifacts]".into()));
        lines.join("\n") + "\n"
    }

    /// A Mermaid flowchart, whose arrows point to what an artifact rests on. Links are solid and reads are dotted.
    pub fn mermaid(&self) -> String {
        let places = BTreeMap::from_iter(self.nodes.iter().enumerate().map(|(at, node)| (&node.key, at)));
        let mut lines = vec!["flowchart LR".to_owned()];
        for (at, Node { key, record, stale }) in self.nodes.iter().enumerate() {
            let state = match record {
                None => "absent".into(),
                Some(record) => format!("v{}{}", record.version, if *stale { " out of date" } else { "" }),
            };
            lines.push(format!("  n{at}[\"{} {state}\"]", label(key.as_str())));
        }
        for edge in &self.edges {
            let (Some(from), Some(to)) = (places.get(&edge.from), places.get(&edge.to)) else { continue };
            let arrow = edge.relation.as_ref().map_or("-.->".into(), |it| format!("-->|\"{}\"|", label(it)));
            lines.push(format!("  n{from} {arrow} n{to}"));
        }
        lines.extend(self.truncated.then(|| "  more[\"and more\"]".into()));
        lines.join("\n") + "\n"
    }
}

/// Mermaid reads HTML, Markdown and its own keywords even inside quotes, so all but letters, digits and slashes are
/// written as entity codes.
fn label(text: &str) -> String {
    let code =
        |c: char| if c.is_alphanumeric() || c == '/' { c.to_string() } else { format!("#{};", u32::from(c)) };
    one_line(text, 300).chars().map(code).collect()
}
