//! A proxy in front of the real API server, for faults and races.

mod connection;
mod rule;
mod tests;

use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use serde_json::Value;

pub use rule::{Fault, Request, When};

use super::Api;

/// The pid and the token of the process that was last started through the proxy.
pub(super) type ClientSlot = Arc<Mutex<Option<(u32, String)>>>;

type Hook = Arc<Mutex<dyn FnMut(&Api, &Request) + Send>>;

type Test = Arc<dyn Fn(&Value) -> bool + Send + Sync>;

#[derive(Clone)]
enum Action {
    Fault(Fault),
    Before(Hook),
    After(Hook),
    Answer(Value),
    Hide(Test),
}

#[derive(Default)]
struct State {
    rules: Vec<(When, Action)>,
    log: Vec<Request>,
    fired: usize,
    latency: Duration,
    page_size: Option<usize>,
    date_shift: i64,
    connections: Vec<Weak<TcpStream>>,
    closed: bool,
    hook_panicked: bool,
}

struct Shared {
    api: Api,
    client: ClientSlot,
    state: Mutex<State>,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

/// Speaks plain HTTP on loopback, over which neither kubectl nor the plugin sends a token.
/// So it adds that of the user of the process that was last started through it.
pub struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl Proxy {
    pub(super) fn start(api: Api) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared { api, client: Arc::default(), state: Mutex::default() });
        let accepting = shared.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().map(Arc::new) {
                let mut state = accepting.state();
                if state.closed {
                    return;
                }
                state.connections.push(Arc::downgrade(&stream));
                let shared = accepting.clone();
                std::thread::spawn(move || connection::serve(&shared, &stream));
            }
        });
        Proxy { address, shared }
    }

    pub(super) fn client_slot(&self) -> ClientSlot {
        self.shared.client.clone()
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    fn add(&self, when: When, action: Action) -> &Self {
        self.shared.state().rules.push((when, action));
        self
    }

    /// Of several faults that take one request, the first applies.
    pub fn on(&self, when: When, fault: Fault) -> &Self {
        self.add(when, Action::Fault(fault))
    }

    /// Runs `hook` while the request is held, before the server sees it.
    pub fn before(&self, when: When, hook: impl FnMut(&Api, &Request) + Send + 'static) -> &Self {
        self.add(when, Action::Before(Arc::new(Mutex::new(hook))))
    }

    /// Runs `hook` once the server has answered, before the caller gets the answer.
    pub fn after(&self, when: When, hook: impl FnMut(&Api, &Request) + Send + 'static) -> &Self {
        self.add(when, Action::After(Arc::new(Mutex::new(hook))))
    }

    /// Answers 200 with `body`, for an API that the server lacks.
    pub fn answer(&self, when: When, body: Value) -> &Self {
        self.add(when, Action::Answer(body))
    }

    /// Leaves objects out of lists and still answers 200, as an access proxy does. Such lists come as JSON.
    pub fn hide(&self, when: When, is_hidden: impl Fn(&Value) -> bool + Send + Sync + 'static) -> &Self {
        self.add(when.and(Request::is_read), Action::Hide(Arc::new(is_hidden)))
    }

    /// Serves no SelfSubjectReview, like Kubernetes before 1.28.
    pub fn hide_self_subject_review(&self) -> &Self {
        self.on(When::request("POST", "/selfsubjectreviews").always(), Fault::Status(404))
    }

    /// Moves the `Date` of the server's answers. With -900, the caller's clock seems 15 minutes fast.
    pub fn shift_date(&self, seconds: i64) -> &Self {
        self.shared.state().date_shift = seconds;
        self
    }

    /// Lowers the `limit` of every paged list.
    pub fn page_size(&self, size: usize) -> &Self {
        self.shared.state().page_size = Some(size);
        self
    }

    /// Delays every request.
    pub fn latency(&self, latency: Duration) -> &Self {
        self.shared.state().latency = latency;
        self
    }

    /// Cuts all open connections, watches and stalled requests among them.
    pub fn drop_connections(&self) {
        for stream in self.shared.state().connections.drain(..).filter_map(|stream| stream.upgrade()) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    /// Forgets the rules, the log, the count of rules fired, and every setting.
    pub fn reset(&self) {
        let mut state = self.shared.state();
        let connections = std::mem::take(&mut state.connections);
        *state = State { connections, hook_panicked: state.hook_panicked, ..State::default() };
    }

    /// All requests so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.state().log.clone()
    }

    /// See [`Request::is_write`].
    pub fn writes(&self) -> Vec<Request> {
        self.requests().into_iter().filter(Request::is_write).collect()
    }

    /// How often a rule has taken a request. Assert on it: a fault that never fired proves nothing.
    pub fn fired(&self) -> usize {
        self.shared.state().fired
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.state().closed = true;
        self.drop_connections();
        // Wakes the listener, which then sees that it is closed.
        let _ = TcpStream::connect(self.address);
        assert!(std::thread::panicking() || !self.shared.state().hook_panicked, "a proxy hook panicked");
    }
}
