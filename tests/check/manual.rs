//! Follows `docs/checking.md`, with the page's own examples.

use crate::shop::*;

const PAGE: &str = include_str!("../../docs/checking.md");

fn blocks(language: &str) -> Vec<String> {
    let page = PAGE.replace("\r\n", "\n");
    let blocks = page.split("```").skip(1).step_by(2);
    let bodies = blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    // A project has these imports already. Their lines stay, so that the page's line numbers hold.
    let without_imports = |body: &str| {
        let lines = body.split_inclusive('\n');
        lines.map(|line| if line.starts_with("use ") { "\n" } else { line }).collect()
    };
    bodies.map(without_imports).collect()
}

/// This also pins a fingerprint. If it changes, every waiver that users have committed is lost.
#[test]
fn the_examples_do_what_the_page_says() {
    let [first] = blocks("rust").try_into().unwrap();
    let [waiver, settings] = blocks("toml").try_into().unwrap();
    let [session] = blocks("console").try_into().unwrap();
    let project = branched("manual", &first);
    project.edit(LIB, "total_cents: i64", "total_cents: String");
    let (_, shown) = session.split_once('\n').unwrap();
    project.run(&["check"]).expect(1).says(shown);

    project.write("outbox.toml", format!("{settings}{waiver}"));
    project.run(&["generate"]).expect(0);
    project.run(&["check"]).expect(0).says("waived");
}
