//! JSON Lines on stdout or any other writer.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::sync::{Arc, mpsc};

use serde::de::IgnoredAny;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::stdout::Stdout;
use crate::relay::{Destination, Message, Sink, SinkError};

/// The most bytes that wait for a slow reader. A longer chunk waits alone.
const QUEUE_BYTES: u32 = 4 << 20;

/// Writes a line of JSON for each event: `{"id":…,"topic":…,"key":…,"type":…,"payload":{…}}`.
/// An event with headers also has `"headers":{…}`.
///
/// An event counts as delivered once its line is flushed. A failed write, as to a closed pipe or
/// a full disk, is [fatal](SinkError::fatal), since it may have left half a line.
#[derive(Debug)]
pub struct LineSink {
    chunks: mpsc::Sender<Chunk>,
    room: Arc<Semaphore>,
}

struct Chunk {
    lines: Vec<u8>,
    flushed: oneshot::Sender<Result<(), SinkError>>,
    _room: OwnedSemaphorePermit,
}

impl LineSink {
    /// Writes to stdout. If that is a file, a line counts as flushed once it is synced to disk.
    ///
    /// # Errors
    ///
    /// Fails if stdout is closed, or its thread cannot be started.
    pub fn stdout() -> io::Result<Self> {
        Self::new(Stdout::open()?)
    }

    /// Writes to `writer`, on a thread of its own.
    ///
    /// # Errors
    ///
    /// Fails if the thread cannot be started.
    pub fn new(writer: impl Write + Send + 'static) -> io::Result<Self> {
        let (chunks, queue) = mpsc::channel();
        let thread = std::thread::Builder::new().name("outbox-lines".to_owned());
        thread.spawn(move || write_chunks(&queue, BufWriter::with_capacity(64 << 10, writer)))?;
        Ok(Self { chunks, room: Arc::new(Semaphore::new(QUEUE_BYTES as usize)) })
    }
}

impl Sink for LineSink {
    fn destination(&self) -> Destination {
        Destination::stdout()
    }

    async fn send(&self, message: &Message) -> Result<(), SinkError> {
        self.send_prefix(std::slice::from_ref(message)).await.map(drop)
    }

    async fn send_prefix(&self, messages: &[Message]) -> Result<usize, SinkError> {
        let size = messages.iter().map(|message| message.payload().len() + 160).sum();
        let mut lines = Vec::with_capacity(size);
        for message in messages {
            write_line(message, &mut lines).map_err(SinkError::fatal)?;
        }
        let wanted = u32::try_from(size).unwrap_or(u32::MAX).min(QUEUE_BYTES);
        let room =
            Arc::clone(&self.room).acquire_many_owned(wanted).await.map_err(SinkError::fatal)?;
        let (flushed, answer) = oneshot::channel();
        let stopped = || SinkError::fatal("the writer has stopped");
        self.chunks.send(Chunk { lines, flushed, _room: room }).map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?.map(|()| messages.len())
    }

    fn concurrency(&self) -> usize {
        4096
    }
}

/// One flush serves all the chunks that were waiting. Nothing is written after a failure.
fn write_chunks(queue: &mpsc::Receiver<Chunk>, mut writer: BufWriter<impl Write>) {
    let mut state = Ok(());
    while let Ok(first) = queue.recv() {
        let waiting = std::iter::once(first).chain(queue.try_iter());
        let chunks: Vec<Chunk> = waiting.filter(|chunk| !chunk.flushed.is_closed()).collect();
        state = state.and_then(|()| {
            (chunks.iter().try_for_each(|chunk| writer.write_all(&chunk.lines)))
                .and_then(|()| writer.flush())
                .map_err(|error| SinkError::fatal(format!("cannot write a line: {error}")))
        });
        for chunk in chunks {
            let _ = chunk.flushed.send(state.clone());
        }
    }
    // Dropping the buffer whole would try the failed write again.
    drop(writer.into_parts());
}

fn write_line(message: &Message, line: &mut Vec<u8>) -> io::Result<()> {
    write!(line, r#"{{"id":"{}""#, message.id())?;
    for (name, text) in
        [("topic", message.topic()), ("key", message.key()), ("type", message.event_type())]
    {
        write!(line, r#","{name}":"#)?;
        serde_json::to_writer(&mut *line, text)?;
    }
    let present = message.headers().filter_map(|(name, value)| Some((name, value?)));
    let headers: BTreeMap<_, _> = present.collect();
    if !headers.is_empty() {
        line.extend_from_slice(br#","headers":"#);
        serde_json::to_writer(&mut *line, &headers)?;
    }
    line.extend_from_slice(br#","payload":"#);
    if !message.is_surely_json && serde_json::from_str::<IgnoredAny>(message.payload()).is_err() {
        serde_json::to_writer(&mut *line, message.payload())?;
    } else {
        // In JSON, a line break can only be white space.
        let unbroken = |byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte };
        line.extend(message.payload().bytes().map(unbroken));
    }
    line.write_all(b"}\n")
}
