//! The few questions that are put to git. None changes the repository.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use outbox_store::files;

const CANNOT_RUN: &str = "cannot run git, which holds the released contracts; install it";

#[derive(Clone)]
pub struct Repository {
    root: PathBuf,
}

/// A file in a commit.
pub struct Blob {
    /// From the repository's root.
    pub path: String,
    pub object: String,
}

/// A file as one commit left it.
pub struct FileEdit {
    pub commit: String,
    pub date: String,
    pub subject: String,
    pub blob: Blob,
}

/// An entry of a commit's tree that is not a folder.
pub struct TreeEntry {
    pub path: String,
    pub object: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Executable,
    Link,
    Submodule,
}

impl Repository {
    /// Looks for `.git` itself, so that a git that is missing or refuses to work is an error and
    /// is never mistaken for being outside a repository.
    pub fn holding(path: &Path) -> Option<Self> {
        path.ancestors().find_map(Self::at)
    }

    /// The repository whose root is `folder`.
    pub fn at(folder: &Path) -> Option<Self> {
        let git = folder.join(".git");
        (git.is_file() || git.join("HEAD").exists()).then(|| Self { root: folder.to_owned() })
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
        // Git runs the hook `pre-merge-commit` before it writes MERGE_HEAD, and sets these instead.
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let named = names.filter_map(|name| Some(name.strip_prefix("GITHEAD_")?.to_owned()));
        let mut merging = Vec::new();
        for revision in named.chain(["MERGE_HEAD".to_owned()]) {
            merging.extend(self.commit(&revision)?);
        }
        let mut arguments = vec!["merge-base", commit, "HEAD"];
        arguments.extend(merging.iter().map(String::as_str));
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

    /// The same for many files. Those that `commit` lacks are left out.
    pub fn texts(&self, commit: &str, files: &[PathBuf]) -> Result<Vec<String>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let wanted: HashSet<&PathBuf> = files.iter().collect();
        let mut blobs = self.files(commit, "")?;
        blobs.retain(|blob| wanted.contains(&self.root.join(&blob.path)));
        let objects: Vec<&str> = blobs.iter().map(|blob| blob.object.as_str()).collect();
        Ok(self.read(&objects)?.into_iter().flatten().collect())
    }

    /// The files and whole folders that git ignores, from the root.
    pub fn ignored(&self) -> Result<Vec<PathBuf>> {
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let paths = self.ask(&list)?.unwrap_or_default();
        Ok(paths.split_terminator('\0').map(|path| path.trim_end_matches('/').into()).collect())
    }

    /// Those of `paths` that pass through a filter, such as Git LFS or git-crypt.
    pub fn filtered(&self, paths: &[&str]) -> Result<HashSet<String>> {
        let paths: String = paths.iter().flat_map(|path| [path, "\0"]).collect();
        let mut git = self.command(&["check-attr", "-z", "--stdin", "filter"]);
        let listing = git.stdin(as_input(&paths)?).output().context(CANNOT_RUN)?.stdout;
        let listing = String::from_utf8_lossy(&listing);
        let records: Vec<&str> = listing.split('\0').collect();
        let records = records.as_chunks().0.iter();
        let filtered = records.filter(|[_, _, filter]| !["unspecified", "unset"].contains(filter));
        Ok(filtered.map(|[path, ..]| (*path).to_owned()).collect())
    }

    /// The file as a checkout would write it. `None` if its filter fails.
    pub fn through_filter(&self, entry: &TreeEntry) -> Option<File> {
        let mut content = tempfile::tempfile().ok()?;
        let path = format!("--path={}", entry.path);
        let mut git = self.command(&["cat-file", "--filters", &path, &entry.object]);
        // Its complaints are dropped, because they can quote a URL with a password.
        git.env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null()).stderr(Stdio::null());
        let status = git.stdout(content.try_clone().ok()?).status().ok()?;
        (status.success() && content.rewind().is_ok()).then_some(content)
    }

    /// The files of `commit` in `folder`, which is empty or ends with `/`.
    pub fn files(&self, commit: &str, folder: &str) -> Result<Vec<Blob>> {
        let entries = self.tree(commit, folder)?.into_iter();
        let blobs = entries.filter(|entry| entry.kind != Kind::Submodule);
        Ok(blobs.map(|TreeEntry { path, object, .. }| Blob { path, object }).collect())
    }

    /// The same, with submodules and each entry's kind.
    pub fn tree(&self, commit: &str, folder: &str) -> Result<Vec<TreeEntry>> {
        let folder = format!("./{folder}");
        let listing = self.ask(&["ls-tree", "-r", "-z", commit, "--", &folder])?;
        let listing = listing.with_context(|| format!("cannot list the files of {commit}"))?;
        let entry = |record: &str| {
            let (fields, path) = record.split_once('\t')?;
            let [mode, _, object] = fields.split(' ').collect::<Vec<_>>()[..] else { return None };
            let kind = match mode {
                "100755" => Kind::Executable,
                "120000" => Kind::Link,
                "160000" => Kind::Submodule,
                _ => Kind::File,
            };
            Some(TreeEntry { path: path.to_owned(), object: object.to_owned(), kind })
        };
        Ok(listing.split('\0').filter_map(entry).collect())
    }

    /// The files that `matter`, and in which the working tree differs from `commit`.
    ///
    /// `git diff` would refresh the index, so files whose times have changed are hashed here.
    pub fn changed_since(
        &self,
        commit: &str,
        matter: &dyn Fn(&Path) -> bool,
    ) -> Result<Vec<PathBuf>> {
        let listing = self.ask(&["diff-index", "-z", "--no-renames", commit, "--"])?;
        let listing = listing.with_context(|| format!("cannot compare with {commit}"))?;
        let records: Vec<&str> = listing.split('\0').collect();
        let (mut changed, mut touched) = (Vec::new(), Vec::new());
        for [fields, path] in records.as_chunks().0 {
            match fields.split(' ').collect::<Vec<_>>()[..] {
                _ if !matter(&self.root.join(path)) => {}
                [_, "100644" | "100755", object, _, "M"] if !path.contains(['\n', '"']) => {
                    touched.push((*path, object));
                }
                _ => changed.push(self.root.join(path)),
            }
        }
        if !touched.is_empty() {
            let paths: String = touched.iter().flat_map(|(path, _)| [path, "\n"]).collect();
            let mut hash = self.command(&["hash-object", "--stdin-paths"]);
            let hashes = hash.stdin(as_input(&paths)?).output().context(CANNOT_RUN)?.stdout;
            let hashes = String::from_utf8_lossy(&hashes);
            let mut hashes = hashes.lines();
            touched.retain(|(_, object)| hashes.next() != Some(object));
            changed.extend(touched.iter().map(|(path, _)| self.root.join(path)));
        }
        // Released code that has no lockfile is built with today's.
        let untracked = self.ask(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        let untracked = untracked.unwrap_or_default();
        let untracked = untracked.split_terminator('\0').filter(|it| !it.ends_with("Cargo.lock"));
        changed.extend(untracked.map(|path| self.root.join(path)).filter(|file| matter(file)));
        Ok(changed)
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

    /// What the current branch added or changed in `folder`, the newest first, with paths from
    /// that folder. A merged branch counts as one commit.
    pub fn edits(&self, folder: &str) -> Result<Vec<FileEdit>> {
        let Some(head) = self.commit("HEAD")? else { return Ok(Vec::new()) };
        let (relative, within) = (format!("--relative={folder}"), format!("./{folder}"));
        let log = self.ask(&[
            "log",
            "--format=%H %cs %s",
            "--raw",
            "--root",
            "-m",
            "--first-parent",
            "--diff-filter=AM",
            "--no-abbrev",
            "--no-color",
            "--no-renames",
            "--no-show-signature",
            &relative,
            &head,
            "--",
            &within,
        ])?;
        let (mut heading, mut edits) = ("", Vec::new());
        for line in log.as_deref().unwrap_or_default().lines().filter(|line| !line.is_empty()) {
            let Some((fields, path)) = line.strip_prefix(':').and_then(|it| it.split_once('\t'))
            else {
                heading = line;
                continue;
            };
            let mut words = heading.splitn(3, ' ').map(str::to_owned);
            let [commit, date, subject] = [(); 3].map(|()| words.next().unwrap_or_default());
            let object = fields.split(' ').nth(3).unwrap_or_default().to_owned();
            let blob = Blob { path: path.to_owned(), object };
            edits.push(FileEdit { commit, date, subject, blob });
        }
        Ok(edits)
    }

    /// The text of each blob, from one process however many there are.
    pub fn read(&self, objects: &[&str]) -> Result<Vec<Result<String>>> {
        let mut texts = Vec::new();
        self.each_blob(objects, |_, content| {
            texts.push(files::text(content));
            Ok(())
        })?;
        Ok(texts)
    }

    /// Gives `visit` the position and the content of each blob.
    pub fn each_blob(
        &self,
        objects: &[&str],
        mut visit: impl FnMut(usize, &mut dyn Read) -> Result<()>,
    ) -> Result<()> {
        let requests: String = objects.iter().flat_map(|object| [object, "\n"]).collect();
        let mut git = self.command(&["cat-file", "--batch"]);
        let git = git.stdin(as_input(&requests)?).stdout(Stdio::piped());
        let mut git = git.spawn().context(CANNOT_RUN)?;
        let mut answers = BufReader::new(git.stdout.take().context(CANNOT_RUN)?);
        let visited = objects.iter().enumerate().try_for_each(|(index, object)| {
            let unreadable = || format!("git cannot read the object {object}");
            let size = blob_size(&mut answers).with_context(unreadable)?;
            let mut content = answers.by_ref().take(size);
            visit(index, &mut content)?;
            io::copy(&mut content, &mut io::sink())?;
            // Each blob ends with a newline.
            answers.read_exact(&mut [0]).with_context(unreadable)
        });
        drop(answers);
        git.wait()?;
        visited
    }

    /// Runs git. Exit code 1 is its "no"; any other failure is an error.
    pub(super) fn ask(&self, arguments: &[&str]) -> Result<Option<String>> {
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

    pub(super) fn command(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new("git");
        git.current_dir(&self.root).args(arguments);
        // Git sets these for hooks, and they may be relative to another folder.
        for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_LITERAL_PATHSPECS"] {
            git.env_remove(variable);
        }
        git
    }
}

/// Requests come from a file, because two full pipes would wait for each other.
fn as_input(text: &str) -> Result<File> {
    let mut input = tempfile::tempfile().context("cannot create a temporary file")?;
    input.write_all(text.as_bytes()).context("cannot write a temporary file")?;
    input.rewind()?;
    Ok(input)
}

/// Reads the line `<object> blob <size>`.
fn blob_size(answers: &mut impl BufRead) -> Result<u64> {
    let mut header = String::new();
    answers.read_line(&mut header)?;
    let size = header.trim_end().split_once(" blob ").and_then(|(_, size)| size.parse().ok());
    size.with_context(|| format!("it answered {:?}", header.trim_end()))
}
