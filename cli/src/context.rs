//! What every command is given: the settings, the project's place, and the two output streams.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use outbox_store::files::without_dots;

use crate::config::Config;

pub struct Context {
    config_flag: Option<PathBuf>,
}

/// A project's settings and where they came from.
pub struct Project {
    pub config: Config,
    /// The absolute path of `outbox.toml`, if there is one.
    pub config_file: Option<PathBuf>,
}

impl Project {
    /// The folder that paths in the settings are relative to: that of `outbox.toml`, or without
    /// one `fallback` (the Cargo workspace's root, where that is known).
    pub fn root<'a>(&'a self, fallback: &'a Path) -> &'a Path {
        self.config_file.as_deref().and_then(Path::parent).unwrap_or(fallback)
    }

    /// A path from the settings, spelt from the current folder if it lies within that.
    pub fn path(&self, path: &Path) -> PathBuf {
        let path = self.root(Path::new("")).join(path);
        let here = std::env::current_dir().unwrap_or_default();
        let within = path.strip_prefix(here).ok().filter(|within| *within != Path::new(""));
        within.unwrap_or(&path).to_owned()
    }
}

impl Context {
    pub fn new(config_flag: Option<PathBuf>) -> Self {
        Self { config_flag }
    }

    /// The settings file, if `--config` names it.
    #[cfg(feature = "delivery")]
    pub fn config_flag(&self) -> Option<&Path> {
        self.config_flag.as_deref()
    }

    /// The project that holds the current folder.
    pub fn project(&self) -> Result<Project> {
        self.project_at(Path::new("."))
    }

    /// The project that holds the `--manifest-path`, or else the current folder.
    pub fn project_of(&self, manifest_path: Option<&Path>) -> Result<Project> {
        let folder = manifest_path.and_then(Path::parent).unwrap_or(Path::new(""));
        self.project_at(&Path::new(".").join(folder))
    }

    /// The project that holds `folder`, unless `--config` names another.
    pub fn project_at(&self, folder: &Path) -> Result<Project> {
        let resolve = |path: &Path| {
            std::path::absolute(path).with_context(|| format!("cannot find {}", path.display()))
        };
        let config_file = match &self.config_flag {
            Some(file) => Some(resolve(file)?),
            // With a `..` left in the path, the search would pass through the current folder.
            None => outbox_declaration::file::at_or_above(&without_dots(&resolve(folder)?)).next(),
        };
        let config = config_file.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        Ok(Project { config, config_file })
    }

    /// Writes a result to stdout as it is, adding no newline. Colour is stripped unless stdout
    /// is a terminal that wants it. A reader that has gone away, such as `head`, is no error.
    pub fn print(&self, text: impl Display) -> Result<()> {
        self.print_if_read(text).map(drop)
    }

    /// The same, and says whether there is still a reader.
    pub fn print_if_read(&self, text: impl Display) -> Result<bool> {
        let mut stdout = anstream::stdout().lock();
        match stdout.write_all(text.to_string().as_bytes()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
            written => written.map(|()| true).context("cannot write to stdout"),
        }
    }

    /// Writes a line of progress or advice to stderr.
    pub fn note(&self, line: impl Display) {
        let _ = writeln!(anstream::stderr(), "{line}");
    }
}

/// The `--format` of every command that has no formats for CI services.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Human,
    Json,
}

#[cfg(feature = "delivery")]
impl Format {
    pub fn print(
        self,
        context: &Context,
        result: &(impl Display + serde::Serialize),
    ) -> Result<()> {
        match self {
            Self::Human => context.print(result),
            Self::Json => context.print(serde_json::to_string_pretty(result)? + "\n"),
        }
    }
}

/// The flag of every command that works from published contracts alone.
#[derive(Clone, clap::Args)]
pub struct SchemasArg {
    /// The folder of published contracts [default: the project's]
    #[arg(long, value_name = "DIR")]
    schemas: Option<PathBuf>,
}

impl SchemasArg {
    pub fn is_given(&self) -> bool {
        self.schemas.is_some()
    }

    pub fn folder(self, project: &Project) -> PathBuf {
        self.schemas.unwrap_or_else(|| project.path(&project.config.contracts.schemas))
    }
}
