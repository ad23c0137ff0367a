//! The settings and the waiver in `docs/checking.md`.

use crate::shop::*;

const PAGE: &str = include_str!("../../docs/checking.md");

const EVENT: &str = r#"



#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", version = 1)]
pub struct OrderPlaced {
    #[outbox(key)]
    pub order_id: String,
    pub total_cents: i64,
}
"#;

const FINDING: &str = r#"error[type-changed]: OrderPlaced v1: /total_cents was an integer, now a string
  --> src/lib.rs:10:5
   |
10 |     pub total_cents: String,
   |     ^^^^^^^^^^^^^^^^^^^^^^^
   |
   = breaks: old consumers, and replay of old messages
   = old consumers reject: {"type":"OrderPlaced","version":1,"order_id":"text","total_cents":"text"}
   = in the released code: invalid type: string "text", expected i64
   = help: add a new optional property beside the old one, or keep the released version and publish the new shape as `version = 2`
   = help: to accept it, run `outbox-contracts waive 4ec1a766aeec5f18 --reason "..."`
"#;

/// This also pins a fingerprint. If it changes, every waiver that users have committed is lost.
#[test]
fn the_examples_do_what_the_page_says() {
    let page = PAGE.replace("\r\n", "\n");
    let blocks: Vec<_> = page.split("```").filter_map(|it| it.strip_prefix("toml\n")).collect();
    let [waiver, settings] = blocks.try_into().unwrap();
    let project = branched("manual", EVENT);
    project.edit(LIB, "total_cents: i64", "total_cents: String");
    project.run(&["check"]).expect(1).says(FINDING);

    project.write("outbox.toml", format!("{settings}{waiver}"));
    project.run(&["generate"]).expect(0);
    project.run(&["check"]).expect(0).says("waived");
}
