//! Workspaces, selection flags and failed builds.

use outbox_contracts_tests::project::{Project, Run};

use crate::{event, library, published};

/// `<name>-orders` renames the library and re-exports it, `<name>-app` reaches it only through
/// that, `<name>-payments` uses it plainly, and `<name>-tool` does not use it or even compile.
fn workspace(name: &str) -> Project {
    let project = Project::empty(name);
    project.write("Cargo.toml", Project::workspace(&["app", "orders", "payments", "tool"]));
    let manifest = |member| Project::package(&format!("{name}-{member}"));
    let without_library = |member| {
        let text = manifest(member);
        let lines = text.lines().filter(|line| !line.starts_with("outbox-contracts"));
        lines.map(|line| format!("{line}\n")).collect::<String>()
    };
    let through = |path: &str, name| {
        let options = format!("#[outbox(crate = \"{path}\", ");
        event(name).replace("outbox_contracts", path).replacen("#[outbox(", &options, 1)
    };

    let renamed = "outbox = { package = \"outbox-contracts\",";
    project.write("orders/Cargo.toml", manifest("orders").replace("outbox-contracts = {", renamed));
    project.write("orders/src/lib.rs", format!("pub use outbox;\n{}", through("outbox", "Placed")));
    let orders = format!("orders = {{ package = \"{name}-orders\", path = \"../orders\" }}\n");
    project.write("app/Cargo.toml", without_library("app") + &orders);
    project.write("app/src/main.rs", through("orders::outbox", "Started") + "fn main() {}");
    project.write("payments/Cargo.toml", manifest("payments"));
    project.write("payments/src/lib.rs", event("Paid"));
    project.write("tool/Cargo.toml", without_library("tool"));
    project.write("tool/src/lib.rs", "compile_error!(\"an unrelated package was built\");");
    project
}

#[test]
fn the_whole_workspace_is_covered_unless_packages_are_named() {
    let project = workspace("generate-select");
    project.run(&["generate", "-p", "generate-select-app"]).expect(0);
    assert_eq!(published(&project), ["Started"]);
    project.run(&["generate", "--workspace", "--exclude", "*-payments"]).expect(0);
    assert_eq!(published(&project), ["Placed", "Started"]);
    Run::of(project.command().arg("generate").current_dir(project.path("orders"))).expect(0);
    assert_eq!(published(&project), ["Paid", "Placed", "Started"]);
    project.run(&["check", "--locked"]).expect(0);

    project.run(&["check", "-p", "generate-select-payments"]).expect(0);
    project.write("payments/src/lib.rs", "");
    project.run(&["check", "-p", "generate-select-payments"]).expect(1).says("Paid");

    project.write("payments/src/lib.rs", event("Placed"));
    let run = project.run(&["generate"]).expect(1);
    run.says("declared twice: at orders/src/lib.rs:2 and at payments/src/lib.rs:1");

    let run = project.run(&["generate", "-p", "paymnets"]).expect(2);
    run.says("no package of the workspace matches `paymnets`").says("generate-select-payments");
}

#[test]
fn events_in_a_path_dependency_that_is_no_member_are_named() {
    let project = Project::empty("generate-outside");
    let app = Project::package("generate-outside-app")
        + "generate-outside-own = { path = \"own\" }\n\
           generate-outside-other = { path = \"../other\" }\n";
    let root = |members| Project::workspace(members).replace("\n\n", "\nexclude = [\"own\"]\n\n");
    project.write("app/Cargo.toml", app.clone() + &root(&[]));
    project.write("app/Cargo.lock", project.read("Cargo.lock"));
    project.write("app/src/lib.rs", event("Started"));
    project.write("app/own/Cargo.toml", Project::package("generate-outside-own"));
    project.write("app/own/src/lib.rs", event("Own"));
    project.write("other/Cargo.toml", Project::package("generate-outside-other"));
    project.write("other/src/lib.rs", event("Other") + &event("Another"));
    let generate = |flags: &[&str]| {
        Run::of(project.command().arg("generate").args(flags).current_dir(project.path("app")))
    };

    generate(&[]).expect(1).says("the events of `generate-outside-own` have no contracts");
    project.write("app/Cargo.toml", app + &Project::workspace(&["own"]));
    generate(&[]).expect(0).says("pass `--exclude generate-outside-other`");
    generate(&["--exclude", "generate-outside-other"]).expect(0).never_says("warning[");
    assert_eq!(project.files("app/schemas/order"), ["Own.v1.json", "Started.v1.json"]);
}

#[test]
fn a_failed_build_shows_the_compilers_errors_and_the_command() {
    let project = library("generate-broken", &event("Broken").replace("String", "Strnig"));
    let run = project.run(&["generate"]).expect(2);
    assert_eq!(run.stdout, "");
    run.says("Compiling generate-broken")
        .says("cannot find type `Strnig`")
        .says("cargo test --no-run");
}

#[test]
fn the_export_needs_no_change_to_the_lockfile() {
    let project = library("generate-locked", &event("Locked"));
    Run::of(project.program("cargo").args(["update", "--workspace"])).expect(0);
    let lockfile = project.read("Cargo.lock");
    let manifest = project.path("Cargo.toml");
    let mut command = project.command();
    command.current_dir(project.root().parent().unwrap());
    Run::of(command.args(["generate", "--locked", "--manifest-path"]).arg(manifest)).expect(0);
    assert_eq!(published(&project), ["Locked"]);
    assert_eq!(project.read("Cargo.lock"), lockfile);
}

#[test]
fn a_library_of_another_protocol_says_which_side_to_upgrade() {
    let speaking = |protocol| {
        format!(
            "#[test] fn __outbox_export_other() {{ use std::io::Write; std::io::stdout()\
             .write_all(b\"\\n@outbox-contracts {{\\\"protocol\\\":{protocol}}}\\n\").unwrap(); }}"
        )
    };
    let project = library("generate-protocol", &speaking(99));
    project.run(&["generate"]).expect(2).says("upgrade the command");
    project.write("src/lib.rs", speaking(0));
    project.run(&["generate"]).expect(2).says("upgrade the dependency");
}

#[test]
fn outside_a_workspace_the_way_out_is_named() {
    Project::empty("generate-nothing").run(&["generate"]).expect(2).says("--manifest-path");
}

#[test]
fn running_under_cargo_run_rebuilds_nothing() {
    let project = library("generate-under-cargo", &event("Watched"));
    let script = r#"fn main() { println!("cargo::rerun-if-env-changed=CARGO_PKG_NAME"); }"#;
    project.write("build.rs", script);
    let generate = |name| Run::of(project.command().arg("generate").env("CARGO_PKG_NAME", name));
    generate("one").expect(0).says("Compiling generate-under-cargo");
    generate("another").expect(0).never_says("Compiling generate-under-cargo");
}
