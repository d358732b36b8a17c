//! A child process that exchanges lines, and that cannot hang, flood or outlive its owner.

use std::collections::VecDeque;
use std::io::{BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use pairproof_canon::files::MIB;
use pairproof_canon::{Error, ErrorKind, Observer, Result, error, read_line, wait_until};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{Confinement, Enforced};

const LINE_LIMIT: u64 = 128 * MIB;
const STDERR_TAIL: usize = 2000;
const MOMENT: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(crate) struct Process {
    child: Child,
    reaped: bool,
    input: Sender<Vec<u8>>,
    output: Receiver<Vec<u8>>,
    stderr: (Arc<Mutex<VecDeque<u8>>>, JoinHandle<()>),
    pub(crate) enforced: Enforced,
}

/// What a short wait for a child's output gave.
pub(crate) enum Polled {
    Line(Vec<u8>),
    Nothing,
    /// The child's output has ended.
    End,
}

impl Process {
    pub(crate) fn start(mut command: Command, confinement: Option<&Confinement>) -> Result<Self> {
        // Give the child its own process group, so that whatever it starts can be killed with it.
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        let (mut child, enforced) = match confinement {
            Some(confinement) => confinement.spawn(&mut command)?,
            None => (command.spawn()?, Enforced::default()),
        };
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((mut stdin, stdout), stderr) =
            pipes.ok_or_else(|| error!("the worker has no pipes"))?;

        let (input, requests) = mpsc::channel::<Vec<u8>>();
        thread::spawn(move || requests.iter().try_for_each(|line| stdin.write_all(&line)));
        let (replies, output) = mpsc::sync_channel(1);
        thread::spawn(move || {
            let mut stdout = BufReader::new(stdout);
            while let Ok(Some(line)) = read_line(&mut stdout, LINE_LIMIT)
                && replies.send(line).is_ok()
            {}
        });
        let tail = Arc::new(Mutex::new(VecDeque::new()));
        let keeper = thread::spawn({
            let tail = Arc::clone(&tail);
            move || keep_tail(stderr, &tail)
        });
        Ok(Self { child, reaped: false, input, output, stderr: (tail, keeper), enforced })
    }

    /// Queues a line. If the child is dead, the next [`Self::receive`] says so.
    pub(crate) fn send(&self, line: Vec<u8>) {
        let _ = self.input.send(line);
    }

    /// The next line, unless the child dies, stays silent for `patience`, or the user cancels.
    pub(crate) fn receive(
        &mut self,
        patience: Duration,
        observer: &dyn Observer,
    ) -> Result<Vec<u8>> {
        let started = Instant::now();
        loop {
            observer.proceed()?;
            match self.poll() {
                Polled::Line(line) => return Ok(line),
                Polled::Nothing => {}
                Polled::End => return Err(self.died()),
            }
            if started.elapsed() > patience {
                let silent = error!("the worker said nothing for {} s", patience.as_secs());
                return Err(self.abandon(silent.with_kind(ErrorKind::Transient)));
            }
        }
    }

    pub(crate) fn poll(&self) -> Polled {
        match self.output.recv_timeout(POLL) {
            Ok(line) => Polled::Line(line),
            Err(RecvTimeoutError::Timeout) if !self.has_exited() => Polled::Nothing,
            // The child's last line may have been on its way while it exited.
            Err(_) => self.output.recv_timeout(20 * POLL).map_or(Polled::End, Polled::Line),
        }
    }

    /// Ends the child's input, once what is queued has been written.
    pub(crate) fn close_input(&mut self) {
        self.input = mpsc::channel().0;
    }

    /// Waits for the child to exit with 0, without printing anything more.
    pub(crate) fn finish(&mut self, patience: Duration, observer: &dyn Observer) -> Result<()> {
        wait_until(patience, || self.has_exited() || observer.is_cancelled());
        observer.proceed()?;
        if matches!(self.poll(), Polled::Line(_)) {
            return Err(self.abandon(error!("it printed more than it was asked for")));
        }
        if !self.has_exited() {
            return Err(self.abandon(error!("it did not end within {} s", patience.as_secs())));
        }
        self.stop();
        if self.child.wait()?.success() { Ok(()) } else { Err(self.died()) }
    }

    /// Kills the child, and adds the end of its stderr to `reason`.
    pub(crate) fn abandon(&mut self, reason: Error) -> Error {
        self.stop();
        let (tail, keeper) = &self.stderr;
        wait_until(MOMENT, || keeper.is_finished());
        let tail = tail
            .lock()
            .map(|mut tail| String::from_utf8_lossy(tail.make_contiguous()).into_owned());
        match tail.unwrap_or_default().trim_end() {
            "" => reason,
            tail => reason.with_excerpt(format_args!("the end of its stderr:\n{tail}")),
        }
    }

    fn died(&mut self) -> Error {
        wait_until(MOMENT, || self.has_exited());
        let exited = self.has_exited();
        self.stop();
        let status = self.child.wait().ok().filter(|_| exited);
        self.abandon(match status.map(|status| (status.code(), status.signal())) {
            // A container engine passes a kill on as this code.
            Some((Some(137), _)) => error!("the worker died with exit code 137"; hint: "that is a kill, as when memory runs out"),
            Some((Some(code), _)) => error!("the worker died with exit code {code}"),
            Some((_, Some(9))) => error!(
                "the worker died: it was killed (signal 9)";
                hint: "the system does that when memory runs out"
            ),
            Some((_, Some(signal))) => error!("the worker died of signal {signal}"),
            _ => error!("the worker closed its output"),
        })
    }

    /// Whether the child has exited. Does not reap it, so the group's id stays ours until the group is killed.
    fn has_exited(&self) -> bool {
        use rustix::process::{WaitId, WaitIdOptions, waitid};
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(waitid(WaitId::Pid(Pid::from_child(&self.child)), options), Ok(None))
    }

    fn stop(&mut self) {
        if !std::mem::replace(&mut self.reaped, true) {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

fn keep_tail(mut stream: impl Read, tail: &Mutex<VecDeque<u8>>) {
    let mut buffer = [0; 4096];
    while let Ok(count @ 1..) = stream.read(&mut buffer) {
        let Ok(mut tail) = tail.lock() else { return };
        tail.extend(&buffer[..count]);
        let excess = tail.len().saturating_sub(STDERR_TAIL);
        tail.drain(..excess);
    }
}
