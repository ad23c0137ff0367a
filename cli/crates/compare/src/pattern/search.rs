//! Finds a string that some automata accept and others reject.

use std::collections::BTreeMap;

use regex_automata::hybrid::LazyStateID;

use super::{Automaton, BYTES_PER_STEP};
use crate::Map;
use crate::budget::Budget;
use crate::limits::MAX_EXAMPLE_CHARACTERS;
use crate::size::Size;

/// A search gives up after visiting this many states, so that one pattern cannot use up the
/// work limit of the whole comparison.
const MAX_VISITS: usize = 200_000;

/// The characters to build a string from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Alphabet {
    /// Visible ASCII and the space.
    Printable,
    /// Those and the line feed, though not as the last character, where engines disagree on `$`.
    Lines,
    Unicode,
}

pub(crate) enum Outcome {
    Found(String),
    /// There is a string, but it is too long to build.
    TooLong,
    Nothing,
    GaveUp,
}

/// The shortest string of such a length that each automaton accepts or rejects, as it is marked.
pub(crate) fn search(
    automata: &[(&Automaton, bool)],
    length: Size,
    alphabet: Alphabet,
    budget: &Budget,
) -> Outcome {
    let mut product = Product {
        automata,
        letters: letters(automata, alphabet),
        final_newline: alphabet == Alphabet::Unicode,
        states: Vec::new(),
        ids: Map::default(),
    };
    let size = || automata.iter().map(|(automaton, _)| automaton.size()).sum::<usize>();
    let before = size();
    let outcome = product.search(length, budget);
    budget.spend(size().saturating_sub(before) / BYTES_PER_STEP);
    outcome.unwrap_or(Outcome::GaveUp)
}

/// All the automata, run side by side.
struct Product<'a> {
    automata: &'a [(&'a Automaton, bool)],
    letters: Vec<char>,
    final_newline: bool,
    states: Vec<State>,
    ids: Map<(Vec<LazyStateID>, bool), usize>,
}

struct State {
    parts: Vec<LazyStateID>,
    accepting: bool,
    /// The successors, each with the most readable character that leads there.
    next: Option<Vec<(usize, char)>>,
}

/// The states that strings of one length reach, each with a previous state and character.
type Layer = BTreeMap<usize, (usize, char)>;

impl Product<'_> {
    fn search(&mut self, length: Size, budget: &Budget) -> Option<Outcome> {
        let start = self.automata.iter().map(|(it, _)| it.start()).collect::<Option<_>>()?;
        let mut layers = vec![Layer::from([(self.state(start, true)?, (0, ' '))])];
        let mut seen = Map::default();
        let mut visits = 0;
        // Layers repeat sooner or later, which settles every greater length as well.
        let period = loop {
            let last = layers.len() - 1;
            if length.has(last) && self.accepting(&layers[last]).is_some() {
                return self.spell(last as u64, |at| &layers[at as usize]);
            }
            if last as u64 >= length.max {
                return Some(Outcome::Nothing);
            }
            let states: Vec<_> = layers[last].keys().copied().collect();
            if let Some(earlier) = seen.insert(states.clone(), last) {
                break (last - earlier) as u64;
            }
            let mut layer = Layer::new();
            for state in states {
                let cost = if self.states[state].next.is_some() { 1 } else { self.letters.len() };
                visits += cost;
                (visits < MAX_VISITS && budget.spend(cost * self.automata.len().max(1)))
                    .then_some(())?;
                for &(next, letter) in self.successors(state)? {
                    layer.entry(next).or_insert((state, letter));
                }
            }
            layers.push(layer);
        };
        let last = layers.len() as u64 - 1;
        let layer_at = |at: u64| match at.checked_sub(last + 1) {
            Some(beyond) => &layers[(last - period + 1 + beyond % period) as usize],
            None => &layers[at as usize],
        };
        let mut lengths = (length.min.max(last)..=length.max).take(period as usize);
        match lengths.find(|&at| self.accepting(layer_at(at)).is_some()) {
            Some(at) if at > MAX_EXAMPLE_CHARACTERS => Some(Outcome::TooLong),
            Some(at) => self.spell(at, layer_at),
            None => Some(Outcome::Nothing),
        }
    }

    fn accepting(&self, layer: &Layer) -> Option<usize> {
        layer.keys().copied().find(|&state| self.states[state].accepting)
    }

    fn spell<'l>(&self, length: u64, layer_at: impl Fn(u64) -> &'l Layer) -> Option<Outcome> {
        let mut state = self.accepting(layer_at(length))?;
        let mut backwards = Vec::new();
        for at in (1..=length).rev() {
            let &(previous, letter) = layer_at(at).get(&state)?;
            backwards.push(letter);
            state = previous;
        }
        Some(Outcome::Found(backwards.into_iter().rev().collect()))
    }

    fn successors(&mut self, state: usize) -> Option<&[(usize, char)]> {
        if self.states[state].next.is_none() {
            let mut next = Vec::new();
            for letter in self.letters.clone() {
                let text = &*letter.encode_utf8(&mut [0; 4]).to_owned();
                let steps = self.automata.iter().zip(&self.states[state].parts);
                let parts: Vec<_> =
                    steps.map(|((it, _), &part)| it.step(part, text)).collect::<Option<_>>()?;
                if self.automata.iter().zip(&parts).any(|(it, part)| it.1 && part.is_dead()) {
                    continue;
                }
                let successor = self.state(parts, letter != '\n' || self.final_newline)?;
                if next.iter().all(|&(known, _)| known != successor) {
                    next.push((successor, letter));
                }
            }
            self.states[state].next = Some(next);
        }
        self.states[state].next.as_deref()
    }

    fn state(&mut self, parts: Vec<LazyStateID>, may_end: bool) -> Option<usize> {
        let key = (parts, may_end);
        if let Some(&id) = self.ids.get(&key) {
            return Some(id);
        }
        let mut accepting = may_end;
        for ((automaton, wanted), &part) in self.automata.iter().zip(&key.0) {
            accepting &= automaton.accepts(part)? == *wanted;
        }
        self.states.push(State { parts: key.0.clone(), accepting, next: None });
        self.ids.insert(key, self.states.len() - 1);
        Some(self.states.len() - 1)
    }
}

/// One character from each run that all the automata treat alike, the most readable first.
fn letters(automata: &[(&Automaton, bool)], alphabet: Alphabet) -> Vec<char> {
    // The edges of the alphabets, of the word characters, and of the surrogates.
    let mut cuts: Vec<_> = "\0\n\x0B !0:A[_`a{\x7F\u{E000}".chars().map(u32::from).collect();
    cuts.extend(automata.iter().flat_map(|(automaton, _)| &automaton.cuts));
    cuts.sort_unstable();
    cuts.dedup();
    let mut letters: Vec<_> = cuts.into_iter().filter_map(char::from_u32).collect();
    letters.retain(|letter| match letter {
        ' '..='~' => true,
        '\n' => alphabet != Alphabet::Printable,
        _ => alphabet == Alphabet::Unicode,
    });
    letters.sort_by_key(|it| {
        (
            !it.is_ascii_lowercase(),
            !it.is_ascii_alphanumeric(),
            !it.is_ascii_graphic(),
            it.is_control(),
        )
    });
    letters
}
