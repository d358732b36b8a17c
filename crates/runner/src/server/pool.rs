//! Many requests at once.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};

use pairproof_canon::{Context, Event, Observer, Result, error};

use super::client::{Fault, TICK};
use super::{Attempt, Client, Reply, Request};

/// How many different reasons for a retry are mentioned.
const MOST_NOTES: usize = 3;

/// What the threads share. Threads may outlive `ask_all`, so that a hung request cannot block it.
struct Queue {
    client: Arc<Client>,
    requests: Vec<Arc<Request>>,
    next: AtomicUsize,
    is_over: AtomicBool,
}

enum Message {
    Finished(usize, Result<Box<Reply>, Fault>),
    Note(String),
}

/// One thread's channel to the caller.
struct Relay {
    queue: Arc<Queue>,
    sender: Sender<Message>,
}

/// Sends every request, and hands each result to `take`, with the request's index, as soon as it is known.
pub fn ask_all(
    client: &Arc<Client>,
    requests: Vec<Arc<Request>>,
    observer: &dyn Observer,
    mut take: impl FnMut(usize, Attempt) -> Result<()>,
) -> Result<()> {
    let threads = client.settings.concurrency.min(requests.len());
    let queue = Arc::new(Queue {
        client: Arc::clone(client),
        requests,
        next: 0.into(),
        is_over: false.into(),
    });
    let mut run = || {
        let (sender, receiver) = mpsc::channel();
        for _ in 0..threads {
            let relay = Relay { queue: Arc::clone(&queue), sender: sender.clone() };
            std::thread::Builder::new()
                .spawn(move || relay.work())
                .hint("lower `--concurrency`")?;
        }
        drop(sender);
        let mut said = HashSet::new();
        loop {
            observer.proceed()?;
            match receiver.recv_timeout(TICK) {
                Ok(Message::Finished(at, Ok(reply))) => take(at, Ok(*reply))?,
                Ok(Message::Finished(at, Err(Fault::Request(cause)))) => take(at, Err(cause))?,
                Ok(Message::Finished(_, Err(Fault::Run(error) | Fault::Unavailable(error)))) => {
                    return Err(error);
                }
                Ok(Message::Note(text)) => {
                    if said.len() < MOST_NOTES && said.insert(text.clone()) {
                        observer.event(Event::Note(&text));
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    };
    let ended = run();
    queue.is_over.store(true, Ordering::Relaxed);
    ended
}

/// Sends every request, and returns the results in their order.
pub fn ask_each(
    client: &Arc<Client>,
    requests: Vec<Arc<Request>>,
    observer: &dyn Observer,
) -> Result<Vec<Attempt>> {
    let mut attempts = vec![None; requests.len()];
    ask_all(client, requests, observer, |at, attempt| {
        attempts[at] = Some(attempt);
        Ok(())
    })?;
    attempts.into_iter().collect::<Option<_>>().ok_or_else(|| error!("a request was lost"))
}

/// Sends one request. Unlike a plain call, it can be cancelled while the server is silent.
pub fn ask_one(client: &Arc<Client>, request: Request, observer: &dyn Observer) -> Result<Attempt> {
    Ok(ask_each(client, vec![Arc::new(request)], observer)?.remove(0))
}

impl Relay {
    fn work(self) {
        while !self.is_cancelled() {
            let at = self.queue.next.fetch_add(1, Ordering::Relaxed);
            let Some(request) = self.queue.requests.get(at) else { return };
            let reply = request.send(&self.queue.client, &self);
            if matches!(reply, Err(Fault::Run(_) | Fault::Unavailable(_))) {
                self.queue.next.store(self.queue.requests.len(), Ordering::Relaxed);
            }
            let _ = self.sender.send(Message::Finished(at, reply.map(Box::new)));
        }
    }
}

impl Observer for Relay {
    fn event(&self, event: Event<'_>) {
        if let Event::Note(text) = event {
            let _ = self.sender.send(Message::Note(text.to_owned()));
        }
    }

    fn is_cancelled(&self) -> bool {
        self.queue.is_over.load(Ordering::Relaxed)
    }
}
