//! Every event is found, wherever it is declared, and only those of production.

use outbox_contracts_tests::project::Run;

use crate::{event, findings, library, published};

const LOUD_MAIN: &str = "fn main() { std::fs::write(\"main-ran\", \"\").unwrap(); }\n";

#[test]
fn events_are_found_in_any_module_and_target_but_not_in_tests() {
    let lib = [
        "mod private; mod shared; mod r#type; #[path = \"elsewhere/moved.rs\"] mod moved;",
        "mod inline { mod deep; } include!(\"included.rs\");",
        "#[cfg(test)] mod tests; mod inner_attribute;",
        &format!("macro_rules! declare {{ ($name:ident) => {{ {} }} }}", event("$name")),
        "declare!(FromMacro);",
        "#[cfg(test)] declare!(TestMacro);",
        &format!("#[cfg(test)] {}", event("TestStruct")),
        &format!("#[cfg(all(test, unix))] {}", event("TestOnUnix")),
        &format!("#[test] fn own() {{ {} panic!(\"a user's test ran\") }}", event("InTest")),
    ];
    let project = library("generate-places", &lib.join("\n"));
    project.write("src/private/mod.rs", format!("mod nested; {}", event("Private")));
    project.write(
        "src/private/nested.rs",
        format!("\u{feff}{}", event("Nested").replace('\n', "\r\n")),
    );
    project.write("src/shared.rs", event("Shared"));
    project.write("src/type.rs", event("Raw"));
    project.write("src/elsewhere/moved.rs", event("Moved"));
    project.write("src/inline/deep.rs", event("Deep"));
    project.write("src/included.rs", event("Included"));
    project.write("src/tests.rs", event("TestFile"));
    project.write("src/inner_attribute.rs", format!("#![cfg(test)] {}", event("TestInner")));
    project.write("src/main.rs", format!("mod shared; {}{LOUD_MAIN}", event("InBinary")));
    project.write("examples/demo.rs", format!("{}{LOUD_MAIN}", event("InExample")));

    project.run(&["generate"]).expect(0).never_says("warning[");
    let expected = [
        "Deep",
        "FromMacro",
        "InBinary",
        "Included",
        "Moved",
        "Nested",
        "Private",
        "Raw",
        "Shared",
    ];
    assert_eq!(published(&project), expected);
    assert!(!project.path("main-ran").exists());
}

#[test]
fn a_target_with_its_own_main_is_never_started() {
    let project = library("generate-harness", &event("InLibrary"));
    let binary =
        "[[bin]]\nname = \"generate-harness-own\"\npath = \"src/own.rs\"\nharness = false\n";
    project.write("Cargo.toml", project.read("Cargo.toml") + binary);
    project.write("src/own.rs", LOUD_MAIN);
    project.run(&["generate"]).expect(0);

    project.write("src/own.rs", event("Unreachable") + LOUD_MAIN);
    project
        .run(&["generate"])
        .expect(1)
        .says("`Unreachable` has no contract")
        .says("harness = false");
    assert!(!project.path("main-ran").exists());
}

#[test]
fn an_event_behind_a_feature_is_named_until_the_feature_is_on() {
    let source = format!("{}#[cfg(feature = \"gifts\")] {}", event("Always"), event("Gift"));
    let project = library("generate-features", &source);
    project.write("Cargo.toml", project.read("Cargo.toml") + "[features]\ngifts = []\n");
    project.run(&["generate", "--features", "gifts"]).expect(0);
    assert_eq!(published(&project), ["Always", "Gift"]);
    project.run(&["check", "--all-features"]).expect(0);

    let report = project.run(&["check", "--format", "json"]).expect(1).json();
    let rules: Vec<_> = findings(&report).into_iter().map(|finding| &finding["rule"]).collect();
    assert_eq!(rules, ["event-not-exported"]);
}

#[test]
fn a_break_is_located_in_the_nested_type_that_has_it() {
    let derive = "#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]";
    let fields = "String, pub lines: Vec<Change<Price>> }";
    let lib = format!(
        "mod billing; mod shipping; use shipping::Money as Price;\n{}\
         {derive} pub struct Change<T> {{ #[serde(rename = \"now\")] after: T }}",
        event("Priced").replace("String }", fields),
    );
    let project = library("generate-locations", &lib);
    let money = format!(
        "{derive} #[serde(rename_all = \"camelCase\")]\npub struct Money {{\nnet_cents: u8,\n}}"
    );
    project.write("src/billing.rs", &money);
    project.write("src/shipping.rs", &money);
    project.run(&["generate"]).expect(0);

    project.edit("src/shipping.rs", "u8", "String");
    let run = project.run(&["check"]).expect(1);
    run.says("/lines/*/now/netCents").says("src/shipping.rs:3");
}

#[test]
fn the_export_passes_strict_lints_and_is_absent_from_ordinary_builds() {
    let lints = "#![deny(warnings, missing_docs, unused, clippy::pedantic)]\n\
                 #![forbid(unsafe_code, non_snake_case, unused_results)]\n\
                 //! Events.\n";
    // The derive of JsonSchema itself warns on a deprecated struct.
    let by_hand = r#"#[allow(deprecated)] impl schemars::JsonSchema for Former {
        fn schema_name() -> std::borrow::Cow<'static, str> { "Former".into() }
        fn json_schema(with: &mut schemars::SchemaGenerator) -> schemars::Schema {
            Current::json_schema(with)
        }
    }"#;
    let documented = |name| event(name).replace("#[outbox(key)]", "/** Its id. */ #[outbox(key)]");
    let source = format!(
        "{lints}/// New.\n{}/// Old.\n#[deprecated] {}#[test] fn own() {{ #[allow(dead_code)] {} }}",
        documented("Current"),
        documented("Former").replace("schemars::JsonSchema, ", "") + by_hand,
        event("Local"),
    );
    let project = library("generate-lints", &source);
    project.run(&["generate"]).expect(0).never_says("warning");
    assert_eq!(published(&project), ["Current", "Former"]);

    let list = Run::of(project.program("cargo").args(["test", "--lib", "--", "--list"]));
    list.expect(0).says("own: test").never_says("outbox_export");
}

#[test]
fn namesakes_raise_nothing_and_a_silent_macro_hides_no_removal() {
    let source = format!(
        "macro_rules! event {{ () => {{}}; ($name:ident) => {{ {} }} }}\n\
         event!(Made);\n\
         pub fn show(event: u8) {{ println!(\"{{}}\", event != 0); }}\n\
         pub trait OutboxEvent {{}} impl OutboxEvent for u8 {{}}",
        event("$name"),
    );
    let project = library("generate-namesakes", &source);
    project.run(&["generate"]).expect(0).never_says("warning[");
    assert_eq!(published(&project), ["Made"]);

    project.edit("src/lib.rs", "event!(Made)", "event!()");
    project.run(&["check"]).expect(1).says("event-perhaps-not-exported").says("Made v1");
}

#[test]
fn the_arms_of_cfg_macros_are_read_as_code() {
    let source = format!(
        "macro_rules! cfg_if {{ (if #[cfg($when:meta)] {{ $($yes:item)* }} else {{ $($no:item)* }}) \
         => {{ $(#[cfg($when)] $yes)* $(#[cfg(not($when))] $no)* }} }}\n\
         cfg_if! {{ if #[cfg(feature = \"gifts\")] {{ mod gifts; }} else {{ }} }}\n\
         cfg_select! {{ test => {{ {} }} _ => {{ }} }}\n\
         cfg_select! {{ feature = \"gifts\" => {{ {} }} _ => {{ }} }}",
        event("Fixture"),
        event("Wrapped"),
    );
    let project = library("generate-cfg-macros", &source);
    project.write("Cargo.toml", project.read("Cargo.toml") + "[features]\ngifts = []\n");
    project.write("src/gifts.rs", event("Gift"));
    let run = project.run(&["generate"]).expect(1).says("pass `--features gifts`");
    run.says("`Gift` has no contract").says("`Wrapped` has no contract");

    project.run(&["generate", "--features", "gifts"]).expect(0).never_says("warning[");
    assert_eq!(published(&project), ["Gift", "Wrapped"]);
}
