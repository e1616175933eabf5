//! An event that concerns no rule of a correlation set only keeps its session alive, so few such events need to travel.
//!
//! Of a key's events that lie within `expire` of each other, the first and the last do the work of all. They are sent
//! as *keep-alives*: items that hold a key in place of an event, and come before the inputs of their instant.

use hashbrown::HashTable;
use pyo3::prelude::*;

use super::keys::{Key, hash_of, spread};
use super::order::Hashes;
use super::outboxes::Outboxes;
use super::packing::{self, Object};
use super::times::saturated;
use crate::order::{KEEP_ALIVES, Offset, Place};

#[pyclass(module = "rejoinder.native")]
pub struct KeepAlives {
    sender: Sender,
    expire: i64,
    spans: HashTable<Span>,
}

struct Sender {
    outboxes: Py<Outboxes>,
    hashes: Py<Hashes>,
    channel: i64,
}

struct Span {
    key: Key,
    hash: u32,
    sent: i64,
    latest: i64,
}

#[pymethods]
impl KeepAlives {
    #[new]
    fn new(
        outboxes: Py<Outboxes>,
        hashes: Py<Hashes>,
        channel: i64,
        #[pyo3(from_py_with = saturated)] expire: i64,
    ) -> Self {
        KeepAlives { sender: Sender { outboxes, hashes, channel }, expire, spans: HashTable::new() }
    }

    fn flush(&mut self, py: Python) -> PyResult<()> {
        for span in std::mem::take(&mut self.spans).into_iter().filter(|span| span.latest > span.sent) {
            self.sender.send(&span.key.to_python(py)?, span.latest)?;
        }
        Ok(())
    }
}

impl KeepAlives {
    pub fn note(&mut self, key: &Object, time: i64) -> PyResult<()> {
        let hash = hash_of(key)?;
        let is_its = |span: &Span| span.hash == hash && span.key.equals(key).unwrap_or(false);
        match self.spans.find_mut(spread(hash.into()), is_its) {
            None => {
                let span = Span { key: Key::new(key), hash, sent: time, latest: time };
                self.spans.insert_unique(spread(hash.into()), span, |span| spread(span.hash.into()));
            }
            Some(span) if time > span.sent.saturating_add(self.expire) => {
                if span.latest > span.sent {
                    self.sender.send(key, span.latest)?;
                }
                (span.sent, span.latest) = (time, time);
            }
            Some(span) if time >= span.sent => {
                span.latest = span.latest.max(time);
                return Ok(());
            }
            Some(_) => {}
        }
        self.sender.send(key, time)
    }
}

impl Sender {
    fn send(&self, key: &Object, time: i64) -> PyResult<()> {
        let mut outboxes = self.outboxes.try_borrow_mut(key.py())?;
        let partition = self.hashes.get().partition_of(key, outboxes.partitions)?;
        let mut cargo = Vec::with_capacity(32);
        packing::write(&mut cargo, key, outboxes.pack.bind(key.py()))?;
        let place =
            Place { time, lane: KEEP_ALIVES, offset: Offset::OfInput(0), path: Box::default(), channel: self.channel };
        outboxes.add(partition, place, 1, &cargo)
    }
}
