//! Standard output, opened so that a line which is flushed was really written.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

/// Rust's own handle reports success for a descriptor that is closed or read-only.
pub struct Stdout {
    file: File,
    is_regular: bool,
}

impl Stdout {
    pub fn open() -> io::Result<Self> {
        let mut file = duplicate()?;
        if was_closed(&file) {
            return Err(io::Error::other(
                "stdout is closed; redirect it to a file or a pipe, or discard the events on \
                 purpose with >/dev/null",
            ));
        }
        let metadata = file.metadata().ok().filter(|metadata| metadata.is_file());
        if metadata.as_ref().is_some_and(|metadata| metadata.len() > 0) && !ends_its_line() {
            // An earlier run was cut off, as by a full disk. Its half line must not spoil a new one.
            file.write_all(b"\n")?;
        }
        Ok(Self { file, is_regular: metadata.is_some() })
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    /// Some file systems report a full disk only when they are asked to sync.
    fn flush(&mut self) -> io::Result<()> {
        if self.is_regular { self.file.sync_data() } else { Ok(()) }
    }
}

/// A file that is open for writing has to be opened again to be read. Where that is not possible,
/// an empty line does less harm than two lines joined.
fn ends_its_line() -> bool {
    let last_byte = || {
        let mut file = File::open("/proc/self/fd/1")?;
        let mut byte = [0];
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut byte).map(|()| byte)
    };
    last_byte().is_ok_and(|byte| byte == *b"\n")
}

#[cfg(unix)]
fn duplicate() -> io::Result<File> {
    use std::os::fd::AsFd;

    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}

#[cfg(windows)]
fn duplicate() -> io::Result<File> {
    use std::os::windows::io::AsHandle;

    Ok(io::stdout().as_handle().try_clone_to_owned()?.into())
}

/// Rust's start-up code replaces a closed descriptor with `/dev/null`, open for reading too.
/// A shell's `>/dev/null` opens it for writing alone.
#[cfg(unix)]
fn was_closed(mut file: &File) -> bool {
    use std::os::unix::fs::{FileTypeExt, MetadataExt};

    let (Ok(this), Ok(null)) = (file.metadata(), std::fs::metadata("/dev/null")) else {
        return false;
    };
    this.file_type().is_char_device() && this.rdev() == null.rdev() && file.read(&mut [0]).is_ok()
}

#[cfg(windows)]
fn was_closed(_: &File) -> bool {
    false
}
