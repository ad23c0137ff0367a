//! Sets a project up, without overwriting anything.

use std::path::{Path, PathBuf};

use anyhow::Result;
use outbox_store::files;

use crate::fingerprint::portable;

const CONFIG: &str = include_str!("init/outbox.toml");
const GITHUB_JOB: &str = include_str!("init/github.yml");
const GITLAB_JOB: &str = include_str!("init/gitlab.yml");
const INSTALL_SCRIPT: &str = include_str!("init/install.sh");
const GITLAB_JOB_FILE: &str = ".gitlab/outbox-contracts.yml";
const GITLAB_PIPELINE_FILE: &str = ".gitlab-ci.yml";

/// Stands for the project's folder in a job's template.
const FOLDER_PLACEHOLDER: &str = "PROJECT_FOLDER_HERE";
const INSTALL_PLACEHOLDER: &str = "INSTALL_SCRIPT_HERE";

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
#[value(rename_all = "lower")]
pub enum Ci {
    GitHub,
    GitLab,
}

/// What was done, and what is left to the user.
#[derive(Debug, Default)]
pub struct Setup {
    pub created: Vec<PathBuf>,
    pub kept: Vec<PathBuf>,
    pub next_steps: Vec<String>,
}

/// Creates `config_file`, an absolute path, and a job at the top of the repository that holds it.
/// `proposed` is more settings for the file.
pub fn run(config_file: &Path, proposed: &str, ci: Option<Ci>) -> Result<Setup> {
    let mut setup = Setup::default();
    let config =
        if proposed.is_empty() { CONFIG.to_owned() } else { format!("{CONFIG}\n{proposed}") };
    if setup.create(config_file.to_owned(), &config)? {
        setup.advise("run `outbox-contracts generate` once a type derives `OutboxEvent`");
    } else if !proposed.is_empty() {
        setup.advise("copy the settings above into outbox.toml");
    }
    let Some(ci) = ci else { return Ok(setup) };

    let project = config_file.parent().unwrap_or(config_file);
    let top = project.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(project);
    let job = |template: &str| {
        with_install_script(template).replace(FOLDER_PLACEHOLDER, &yaml_path(project, top))
    };
    match ci {
        Ci::GitHub => {
            setup.create(top.join(".github/workflows/outbox-contracts.yml"), &job(GITHUB_JOB))?;
        }
        Ci::GitLab => {
            setup.create(top.join(GITLAB_JOB_FILE), &job(GITLAB_JOB))?;
            setup.include_gitlab_job(top)?;
        }
    }
    Ok(setup)
}

impl Setup {
    fn create(&mut self, file: PathBuf, contents: &str) -> Result<bool> {
        let is_new = files::create_new(&file, contents)?;
        if is_new { &mut self.created } else { &mut self.kept }.push(file);
        Ok(is_new)
    }

    fn advise(&mut self, step: impl Into<String>) {
        self.next_steps.push(step.into());
    }

    fn include_gitlab_job(&mut self, top: &Path) -> Result<()> {
        let pipeline = top.join(GITLAB_PIPELINE_FILE);
        let is_new =
            self.create(pipeline.clone(), &format!("include:\n  - local: {GITLAB_JOB_FILE}\n"))?;
        let names_job = |line: &str| line.split('#').take(1).any(|it| it.contains(GITLAB_JOB_FILE));
        if !is_new && !files::read_text(&pipeline)?.lines().any(names_job) {
            self.advise(format!(
                "add `- local: {GITLAB_JOB_FILE}` under `include:` in {GITLAB_PIPELINE_FILE}; \
                 if its `stages` lack `test`, change the job's `stage`"
            ));
        }
        Ok(())
    }
}

fn with_install_script(template: &str) -> String {
    let indent = template.lines().find_map(|line| line.strip_suffix(INSTALL_PLACEHOLDER));
    let lines: Vec<&str> = INSTALL_SCRIPT.lines().collect();
    template.replace(INSTALL_PLACEHOLDER, &lines.join(&format!("\n{}", indent.unwrap_or_default())))
}

/// `project` as seen from `top`. A JSON string is also a YAML string.
fn yaml_path(project: &Path, top: &Path) -> String {
    let within = portable(project.strip_prefix(top).unwrap_or(project));
    serde_json::Value::from(if within.is_empty() { "." } else { &within }).to_string()
}
