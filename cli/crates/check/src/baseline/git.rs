//! The few questions that are put to git. All use plumbing, and none changes the repository.

use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use outbox_store::files::{self, MAX_FILE_BYTES};

const CANNOT_RUN: &str = "cannot run git, which holds the released contracts; install it";

pub struct Repository {
    root: PathBuf,
}

/// A file in a commit.
pub struct Blob {
    /// From the repository's root.
    pub path: String,
    pub object: String,
}

impl Repository {
    /// Looks for `.git` itself, so that a git that is missing or refuses to work is an error and
    /// is never mistaken for being outside a repository.
    pub fn holding(path: &Path) -> Option<Self> {
        let is_root = |folder: &&Path| {
            let git = folder.join(".git");
            git.is_file() || git.join("HEAD").exists()
        };
        path.ancestors().find(is_root).map(|root| Self { root: root.to_owned() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A folder as git spells it: from the root, and empty or ending with `/`.
    pub fn folder(&self, path: &Path) -> Option<String> {
        let parts = path.strip_prefix(&self.root).ok()?.iter();
        Some(parts.map(|part| format!("{}/", part.to_string_lossy())).collect())
    }

    /// The commit that `revision` names, if this clone has it.
    pub fn commit(&self, revision: &str) -> Result<Option<String>> {
        let revision = format!("{revision}^{{commit}}");
        self.ask(&["rev-parse", "--verify", "--quiet", "--end-of-options", &revision])
    }

    /// The commit's first parent, even where a shallow clone has cut it off.
    pub fn parent(&self, commit: &str) -> Result<Option<String>> {
        let object = self.ask(&["cat-file", "commit", commit])?.unwrap_or_default();
        Ok(object.lines().nth(1).and_then(|line| line.strip_prefix("parent ")).map(str::to_owned))
    }

    /// The newest commit that `commit` shares with the working tree, a merge in progress included.
    pub fn merge_base(&self, commit: &str) -> Result<Option<String>> {
        let merging = self.commit("MERGE_HEAD")?;
        let mut arguments = vec!["merge-base", commit, "HEAD"];
        arguments.extend(merging.as_deref());
        self.ask(&arguments)
    }

    pub fn is_ancestor(&self, earlier: &str, later: &str) -> Result<bool> {
        Ok(self.ask(&["merge-base", "--is-ancestor", earlier, later])?.is_some())
    }

    /// What a symbolic reference such as `HEAD` points to.
    pub fn target(&self, reference: &str) -> Result<Option<String>> {
        self.ask(&["symbolic-ref", "--quiet", reference])
    }

    /// The full names of the local and remote branches.
    pub fn branches(&self) -> Result<Vec<String>> {
        let names =
            self.ask(&["for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes"]);
        Ok(names?.unwrap_or_default().lines().map(str::to_owned).collect())
    }

    pub fn is_shallow(&self) -> Result<bool> {
        Ok(self.ask(&["rev-parse", "--is-shallow-repository"])?.as_deref() == Some("true"))
    }

    /// Whether contracts in `folder` would be ignored, and none is committed in spite of that.
    pub fn ignores(&self, folder: &str) -> Result<bool> {
        // Asked about a folder, git takes a blank line in a CRLF `.gitignore` for a match.
        let probe = format!("./{folder}aggregate/Event.v1.json");
        Ok(self.ask(&["check-ignore", "--quiet", "--", &probe])?.is_some()
            && (self.commit("HEAD")?.is_none() || self.files("HEAD", folder)?.is_empty()))
    }

    /// The text that `commit` has for the file at this absolute path.
    pub fn text(&self, commit: &str, file: &Path) -> Result<Option<String>> {
        let Some(path) = self.folder(file) else { return Ok(None) };
        let blobs = self.files(commit, path.trim_end_matches('/'))?;
        let Some(blob) = blobs.first() else { return Ok(None) };
        Ok(self.read(&[&blob.object])?.pop().and_then(Result::ok))
    }

    /// The files of `commit` in `folder`, which is empty or ends with `/`.
    pub fn files(&self, commit: &str, folder: &str) -> Result<Vec<Blob>> {
        let folder = format!("./{folder}");
        let listing = self.ask(&["ls-tree", "-r", "-z", commit, "--", &folder])?;
        let listing = listing.with_context(|| format!("cannot list the files of {commit}"))?;
        let blob = |record: &str| {
            let (fields, path) = record.split_once('\t')?;
            let object = fields.split_once(" blob ")?.1;
            Some(Blob { path: path.to_owned(), object: object.to_owned() })
        };
        Ok(listing.split('\0').filter_map(blob).collect())
    }

    /// The files of `commit` that match `glob` and that the working tree no longer has.
    pub fn deleted_since(&self, commit: &str, glob: &str) -> Result<Vec<Blob>> {
        let glob = format!(":(glob){glob}");
        let listing = self.ask(&["diff-index", "-z", "--diff-filter=D", commit, "--", &glob])?;
        let listing = listing.with_context(|| format!("cannot compare with {commit}"))?;
        let records: Vec<&str> = listing.split('\0').collect();
        let blob = |[fields, path]: &[&str; 2]| {
            Some(Blob { path: (*path).to_owned(), object: fields.split(' ').nth(2)?.to_owned() })
        };
        Ok(records.as_chunks().0.iter().filter_map(blob).collect())
    }

    /// The text of each blob, from one process however many there are.
    pub fn read(&self, objects: &[&str]) -> Result<Vec<Result<String>>> {
        // Requests come from a file, because two full pipes would wait for each other.
        let requests: String = objects.iter().flat_map(|object| [object, "\n"]).collect();
        let mut input = tempfile::tempfile().context("cannot create a temporary file")?;
        input.write_all(requests.as_bytes()).context("cannot write a temporary file")?;
        input.rewind()?;
        let mut git = self.command(&["cat-file", "--batch"]);
        let mut git = git.stdin(input).stdout(Stdio::piped()).spawn().context(CANNOT_RUN)?;
        let mut answers = BufReader::new(git.stdout.take().context(CANNOT_RUN)?);
        let texts = objects.iter().map(|object| {
            let bytes = next_blob(&mut answers);
            Ok(files::text(bytes.with_context(|| format!("git cannot read the object {object}"))?))
        });
        let texts = texts.collect();
        drop(answers);
        git.wait()?;
        texts
    }

    /// Runs git. Exit code 1 is its "no"; any other failure is an error.
    fn ask(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.command(arguments).output().context(CANNOT_RUN)?;
        match output.status.code() {
            Some(0) => Ok(Some(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())),
            Some(1) => Ok(None),
            _ => {
                let complaint = String::from_utf8_lossy(&output.stderr);
                bail!("`git {}` failed: {}", arguments.join(" "), complaint.trim_end())
            }
        }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new("git");
        git.current_dir(&self.root).args(arguments);
        // Git sets these for hooks, and they may be relative to another folder.
        for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_LITERAL_PATHSPECS"] {
            git.env_remove(variable);
        }
        git
    }
}

/// Reads `<object> blob <size>\n<bytes>\n`, keeping one byte more than a file may have.
fn next_blob(answers: &mut impl BufRead) -> Result<Vec<u8>> {
    let mut header = String::new();
    answers.read_line(&mut header)?;
    let size = header.trim_end().split_once(" blob ").and_then(|(_, size)| size.parse().ok());
    let size: u64 = size.with_context(|| format!("it answered {:?}", header.trim_end()))?;
    let mut bytes = Vec::new();
    let kept = answers.take(size.min(MAX_FILE_BYTES + 1)).read_to_end(&mut bytes)? as u64;
    let skipped = io::copy(&mut answers.take(size - kept + 1), &mut io::sink())?;
    ensure!(kept + skipped == size + 1, "its answer was cut short");
    Ok(bytes)
}
