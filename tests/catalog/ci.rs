//! `init`, the jobs that it writes, and the GitHub Action.

use std::fs;
use std::process::Command;

use outbox_contracts_tests::project::{Project, Run};
use outbox_contracts_tests::{Output, binary, cli, output, repository};

use crate::fixture::{Folder, files_in};

const WORKFLOW: &str = ".github/workflows/outbox-contracts.yml";
const GITLAB_JOB: &str = ".gitlab/outbox-contracts.yml";

const EVENT: &str = r#"
#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "parcel", version = 1)]
pub struct Parcel {
    #[outbox(key)]
    pub id: String,
    pub weight: u32,
}
"#;

/// Lints a workflow, along with its use of this repository's action as `./`.
pub fn actionlint(workflow: &str) -> Output {
    let folder = Folder::empty();
    fs::create_dir(folder.path(".git")).unwrap();
    folder.write("action.yml", action());
    folder.write(WORKFLOW, workflow);
    let program = std::env::var_os("ACTIONLINT").expect("tests/run installs actionlint");
    output(Command::new(program).current_dir(folder.root()))
}

fn action() -> String {
    fs::read_to_string(repository().join("action.yml")).unwrap()
}

/// The text of each `|` block in a YAML file.
fn scripts(yaml: &str) -> Vec<String> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let lines: Vec<&str> = yaml.lines().collect();
    let openings =
        lines.iter().enumerate().filter(|(_, line)| line.ends_with(": |") || line.ends_with("- |"));
    let body = |(at, opening): (usize, &&str)| {
        let body = lines[at + 1..].iter().take_while(|line| indent(line) > indent(opening));
        body.copied().collect::<Vec<_>>().join("\n")
    };
    openings.map(body).collect()
}

#[test]
fn init_writes_settings_that_load_and_overwrites_nothing() {
    let folder = Folder::shop();
    folder.run(&["init"]).exits(0).says("created outbox.toml");
    assert!(!folder.path(".github").exists());
    folder.write("outbox.toml", folder.read("outbox.toml").replace("# base-url", "base-url"));
    folder.run(&["consumers"]).exits(0);

    folder.write("outbox.toml", "# mine");
    folder.write(WORKFLOW, "# mine");
    folder.run(&["init", "--ci", "github"]).exits(0).says("kept outbox.toml");
    assert_eq!([folder.read("outbox.toml"), folder.read(WORKFLOW)], ["# mine"; 2]);
}

#[test]
fn the_job_goes_to_the_top_of_the_repository() {
    let folder = Folder::empty();
    fs::create_dir(folder.path(".git")).unwrap();
    folder.write("services/my: shop/src/lib.rs", "");
    output(&mut cli(&folder.path("services/my: shop"), &["init"])).exits(0);
    output(&mut cli(&folder.path("services/my: shop/src"), &["init", "--ci", "github"])).exits(0);
    let expected = [WORKFLOW, "services/my: shop/outbox.toml", "services/my: shop/src/lib.rs"];
    assert_eq!(files_in(folder.root()), expected);

    let workflow = folder.read(WORKFLOW);
    assert!(workflow.contains(r#"working-directory: "services/my: shop""#));
    assert!(workflow.contains("fetch-depth: 0"));
    assert!(workflow.contains("name: ${{ github.event_name == 'push' &&"), "a skip would pass");
    actionlint(&workflow).exits(0);
}

#[test]
fn a_gitlab_pipeline_is_created_or_left_to_its_owner() {
    let folder = Folder::empty();
    folder.run(&["init", "--ci", "gitlab"]).exits(0);
    assert!(folder.read(".gitlab-ci.yml").contains(GITLAB_JOB));
    assert!(folder.read(GITLAB_JOB).contains(r#"GIT_DEPTH: "0""#));

    let mine = format!("# include: {GITLAB_JOB}");
    folder.write(".gitlab-ci.yml", &mine);
    folder.run(&["init", "--ci", "gitlab"]).exits(0).says("under `include:`").says("`stage`");
    assert_eq!(folder.read(".gitlab-ci.yml"), mine);
}

/// A pull request from a fork sees none of the repository's variables.
#[test]
fn a_job_installs_the_command_from_where_cargo_gets_the_library() {
    let library = Project::empty("ci-library");
    library.write("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['cli', 'library']");
    let package = |name| format!("[package]\nname = '{name}'\nedition = '2024'\n");
    library.write("library/Cargo.toml", package("outbox-contracts"));
    library.write("library/src/lib.rs", "");
    library.write("cli/Cargo.toml", package("outbox-contracts-cli"));
    library.write("cli/src/main.rs", "fn main() {}");
    Run::of(library.program("cargo").arg("generate-lockfile")).expect(0);
    library.git(&["init", "--initial-branch=main"]);
    library.git(&["add", "--all"]);
    library.git(&["commit", "--message=Release"]);

    let (project, root) = (Project::empty("ci-fork"), library.root().display());
    project.write("src/lib.rs", "");
    project.run(&["init", "--ci", "github"]).expect(0);
    for source in
        [format!("git = 'file://{root}', branch = 'main'"), format!("path = '{root}/library'")]
    {
        let dependency = format!("[dependencies]\noutbox-contracts = {{ {source} }}");
        project.write("Cargo.toml", package("service") + &dependency);
        let runner = Folder::empty();
        let mut shell = project.program("bash");
        shell.args(["-e", "-c", &scripts(&project.read(WORKFLOW))[0]]);
        shell.env("RUNNER_TEMP", runner.root()).env("CARGO_NET_OFFLINE", "false");
        shell.envs(
            ["GITHUB_PATH", "CARGO_HOME", "CARGO_TARGET_DIR"].map(|it| (it, runner.path(it))),
        );
        Run::of(&mut shell).expect(0);
        assert!(runner.path("outbox-contracts/bin/outbox-contracts-cli").exists(), "{source}");
    }
}

#[test]
fn init_names_the_files_that_it_creates() {
    let printed = Folder::shop().run(&["init", "--ci", "github"]).exits(0).stdout;
    assert_eq!(printed, format!("created outbox.toml\ncreated {WORKFLOW}\n"));
}

#[test]
fn the_action_takes_its_inputs_only_through_variables() {
    let scripts = scripts(&action());
    assert_eq!(scripts.len(), action().matches(" run:").count());
    assert!(scripts.iter().all(|script| !script.contains("${{")));

    let workflow =
        "on: push\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: ./\n";
    actionlint(&format!("{workflow}        with: {{against: main}}\n")).exits(0);
    actionlint(&format!("{workflow}        with: {{args: --workspace}}\n")).exits(0);
    actionlint(&format!("{workflow}        with: {{unknown: main}}\n")).exits(1);
}

#[test]
fn each_pre_commit_hook_names_its_stages() {
    let hooks = fs::read_to_string(repository().join(".pre-commit-hooks.yaml")).unwrap();
    assert_eq!(hooks.matches("\n  stages: [pre-commit").count(), hooks.matches("- id:").count());
}

#[test]
fn each_ci_script_passes_a_sound_project_and_fails_a_broken_one() {
    let project = Project::new("ci_scripts", EVENT);
    project.git(&["init", "--initial-branch", "main"]);
    for arguments in [&["init", "--ci", "github"][..], &["init", "--ci", "gitlab"], &["generate"]] {
        project.run(arguments).expect(0);
    }
    project.write("consumers/depot.toml", crate::fixture::manifest(&["weight"]));
    project.git(&["add", "."]);
    project.git(&["commit", "--message", "Publish"]);
    project.git(&["switch", "--create", "change"]);

    let runner = Folder::empty();
    let path =
        format!("{}:{}", binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
    let run_last_script = |yaml: &str, against: &str| {
        let mut shell = project.program("bash");
        shell.args(["-eo", "pipefail", "-c", scripts(yaml).last().unwrap()]);
        shell.envs([("PATH", &*path), ("PROJECT_FOLDER", "."), ("BINARY", "outbox-contracts")]);
        shell.envs([("AGAINST", against), ("ARGS", "--workspace\n--all-features")]);
        shell.envs(["RUNNER_TEMP", "CI_PROJECT_DIR"].map(|name| (name, runner.root())));
        shell.envs(["GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT"].map(|name| (name, runner.path(name))));
        Run::of(&mut shell)
    };
    let (action, github, gitlab) = (action(), project.read(WORKFLOW), project.read(GITLAB_JOB));
    for yaml in [&action, &github, &gitlab] {
        run_last_script(yaml, "").expect(0);
    }

    project.edit("src/lib.rs", "weight: u32", "weight: String");
    run_last_script(&action, "main").expect(1).says("::error ");
    let outputs = runner.read("GITHUB_OUTPUT");
    let report = outputs.lines().last().unwrap().strip_prefix("report=").unwrap();
    assert!(runner.read(report).contains("depot"));
    assert!(runner.read("GITHUB_STEP_SUMMARY").contains("depot"));
    run_last_script(&github, "").expect(1).says("::error ");
    run_last_script(&gitlab, "").expect(1).says("depot");
    assert!(runner.json("event-contracts.json")[0]["description"].to_string().contains("weight"));

    run_last_script(&action, "$(touch evaluated)").expect(1).says("names no commit");
    assert!(!project.path("evaluated").exists());
}
