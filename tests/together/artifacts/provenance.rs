use wakeloop::artifact::Graph;

use super::*;

fn keys(graph: &Graph) -> Vec<&str> {
    graph.nodes.iter().map(|node| node.key.as_str()).collect()
}

#[tokio::test]
async fn the_graph_follows_reads_listings_and_links_both_ways() {
    for context in both().await {
        fill(&context).await;
        books(&Log::default()).settle(&context).await.unwrap();
        let graph = context.provenance(&key("total/all")).await.unwrap();
        assert_eq!(keys(&graph), ["total/all", "tax/1", "tax/2", "order/1", "rate/de", "order/2", "rate/fr"]);
        assert_eq!(graph.sources().count(), 4);
        assert_eq!(
            keys(&context.dependents(&key("rate/de")).await.unwrap()),
            ["rate/de", "tax/1", "total/all"]
        );

        context.remove(&key("rate/de")).await.unwrap();
        let graph = context.provenance(&key("tax/1")).await.unwrap();
        let chart = [
            "flowchart LR",
            r#"  n0["tax/1 v2 out of date"]"#,
            r#"  n1["order/1 v1"]"#,
            r#"  n2["rate/de absent"]"#,
            "  n0 -.-> n1",
            "  n0 -.-> n2",
            r#"  n0 -->|"cites"| n2"#,
        ];
        assert_eq!(Vec::from_iter(graph.mermaid().lines()), chart);
        let report = graph.report();
        for part in
            ["tax/1 (out of date)\n  version 2, by tax on order/1", "  value 100\n", "  cites -> rate/de"]
        {
            assert!(report.contains(part), "{report}");
        }
    }
}

#[tokio::test]
async fn text_stays_text_in_the_report_and_the_chart() {
    let context = Context::memory();
    let odd = context.put("\"] --> x <b>`#;", &order(1, "\n\u{1b}[2J\u{9b}tax/9")).await.unwrap();
    let graph = context.provenance(&odd).await.unwrap();
    let node = "  n0[\"order/#34;#93;#32;#45;#45;#62;#32;x#32;#60;b#62;#96;#35;#59; v1\"]";
    assert_eq!(graph.mermaid().lines().nth(1), Some(node));
    assert_eq!(graph.report().lines().count(), 6);
    assert!(!graph.report().contains(['\u{1b}', '\u{9b}']));
}
