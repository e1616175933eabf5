//! Finds the members of one object by their keys, in any letter case of ASCII.

const END: u32 = u32::MAX;
const LEAST_SLOTS: usize = 128; // so that few keys which are not there have a candidate
const CASE_BITS: u64 = 0x2020_2020_2020_2020;

#[derive(Default)]
pub struct KeyIndex {
    /// By hash: the last member that has it.
    lasts: Vec<u32>,
    /// By member: the one before it with the same hash.
    befores: Vec<u32>,
    pub is_all_ascii: bool,
}

impl KeyIndex {
    pub fn fill<'k>(&mut self, keys: impl ExactSizeIterator<Item = &'k str>) {
        self.lasts.clear();
        self.lasts.resize((4 * keys.len()).next_power_of_two().max(LEAST_SLOTS), END);
        self.befores.clear();
        self.is_all_ascii = true;
        for (member, key) in keys.enumerate() {
            self.is_all_ascii &= key.is_ascii();
            let slot = self.slot_of(key);
            let before = self.lasts.get_mut(slot).map_or(END, |last| std::mem::replace(last, member as u32));
            self.befores.push(before);
        }
    }

    /// The members that may have this key, from the last to the first.
    #[inline]
    pub fn candidates(&self, key: &str) -> impl Iterator<Item = usize> {
        let member = |link: Option<&u32>| link.filter(|link| **link != END).map(|link| *link as usize);
        std::iter::successors(member(self.lasts.get(self.slot_of(key))), move |later| member(self.befores.get(*later)))
    }

    /// Keys that were chosen to collide cost no more than they would without an index.
    #[inline]
    fn slot_of(&self, key: &str) -> usize {
        let bytes = key.as_bytes();
        let ends = match (bytes.first_chunk(), bytes.last_chunk()) {
            (Some(first), Some(last)) => [*first, *last].map(u64::from_le_bytes),
            _ => [0, bytes.iter().fold(0, |word, byte| word << 8 | u64::from(*byte))],
        };
        let mix =
            |hash: u64, word: u64| (hash.rotate_left(29) ^ (word | CASE_BITS)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = ends.into_iter().fold(bytes.len() as u64, mix);
        hash.unbounded_shr(u64::BITS.saturating_sub(self.lasts.len().trailing_zeros())) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_spellings_of_a_key_are_candidates() {
        let mut index = KeyIndex::default();
        index.fill(["severityText", "other", "SEVERITYTEXT", "severityText"].into_iter());
        assert_eq!(index.candidates("severitytext").filter(|member| *member != 1).collect::<Vec<_>>(), [3, 2, 0]);
    }
}
