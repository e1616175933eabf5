//! Finds what a record's first bytes stand for: a schema's id, or the whole schema that Kafka Connect repeats.

#[derive(Clone)]
pub struct Frames<T> {
    sorted: Vec<(std::sync::Arc<[u8]>, T)>,
}

impl<T> Default for Frames<T> {
    fn default() -> Self {
        Frames { sorted: Vec::new() }
    }
}

impl<T> Frames<T> {
    pub fn insert(&mut self, frame: &[u8], meaning: T) {
        self.sorted.retain(|(known, _)| **known != *frame);
        let place = self.sorted.partition_point(|(known, _)| **known < *frame);
        self.sorted.insert(place, (frame.into(), meaning));
    }

    /// The meaning of the longest frame that the record begins with, and the rest of the record.
    #[inline]
    pub fn open<'a>(&self, record: &'a [u8]) -> Option<(&T, &'a [u8])> {
        if let [(frame, meaning)] = self.sorted.as_slice() {
            return Some((meaning, if frame.is_empty() { record } else { record.strip_prefix(&**frame)? }));
        }
        let mut beginning = record;
        loop {
            let after = self.sorted.partition_point(|(known, _)| **known <= *beginning);
            let (frame, meaning) = self.sorted.get(after.checked_sub(1)?)?;
            if let Some(rest) = record.strip_prefix(&**frame) {
                return Some((meaning, rest));
            }
            let shared = frame.iter().zip(beginning).take_while(|(own, other)| own == other).count();
            beginning = beginning.get(..shared)?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_frame_wins() {
        let mut frames = Frames::default();
        for frame in ["ab", "abcd", "b", "a"] {
            frames.insert(frame.as_bytes(), frame);
        }
        let opened = |record: &str| frames.open(record.as_bytes()).map(|(frame, rest)| (*frame, rest.len()));
        assert_eq!(opened("abcde"), Some(("abcd", 1)));
        assert_eq!(opened("abcz"), Some(("ab", 2)));
        assert_eq!(opened("az"), Some(("a", 1)));
        assert_eq!(opened("c"), None);
        assert_eq!(opened(""), None);
    }
}
