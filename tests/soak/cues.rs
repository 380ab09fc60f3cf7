//! Ties faults to the binary's own writes, so that a seed strikes at the same step on a fast machine and a slow one.

use std::sync::{
    Arc, Mutex,
    mpsc::{Receiver, Sender, channel},
};

/// A write that waits in its proxy until this is dropped.
pub struct Cue {
    /// The index of the actor that sent it.
    pub actor: usize,
    _hold: Sender<()>,
}

#[derive(Default)]
struct State {
    writes: usize,
    waiting: Vec<(usize, Sender<Cue>)>,
}

#[derive(Clone, Default)]
pub struct Cues(Arc<Mutex<State>>);

impl Cues {
    /// Counts from 0 again, and hangs up on those who still wait.
    pub fn reset(&self) {
        *self.0.lock().unwrap() = State::default();
    }

    pub fn at(&self, write: usize) -> Receiver<Cue> {
        let (sender, receiver) = channel();
        self.0.lock().unwrap().waiting.push((write, sender));
        receiver
    }

    pub fn writes(&self) -> usize {
        self.0.lock().unwrap().writes
    }

    /// Returns once the faults that wait for this write let it go on.
    pub fn note_write(&self, actor: usize) {
        let (hold, released) = channel();
        let mut state = self.0.lock().unwrap();
        let number = state.writes;
        state.writes += 1;
        for (_, fault) in state.waiting.extract_if(.., |(write, _)| *write == number) {
            let _ = fault.send(Cue { actor, _hold: hold.clone() });
        }
        drop((state, hold));
        let _ = released.recv();
    }
}
