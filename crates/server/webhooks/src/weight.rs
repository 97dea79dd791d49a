//! How much memory JSON would take once it is parsed, found without parsing it.

/// The most memory that one tree may take once it is parsed, which can be a hundred times its size.
/// There is room for two of any object that etcd stores.
pub(crate) const LARGEST_TREE: usize = 384 << 20;
/// What a map takes for its first key, a list for its first item, and either for each further one.
const MAP_WEIGHT: usize = 700;
const LIST_WEIGHT: usize = 128;
const ITEM_WEIGHT: usize = 64;

/// The [`weight`] of `json`, if that is past [`LARGEST_TREE`].
pub(crate) fn overweight(json: &[u8]) -> Option<usize> {
    let could_be = json.len() > LARGEST_TREE / MAP_WEIGHT;
    could_be
        .then(|| weight(json))
        .filter(|it| *it > LARGEST_TREE)
}

/// Roughly the memory that JSON takes as a tree, apart from its text.
pub(crate) fn weight(json: &[u8]) -> usize {
    let (mut weight, mut in_string) = (0_usize, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (in_string, byte) {
            (_, b'"') => in_string = !in_string,
            (true, b'\\') => _ = bytes.next(),
            (false, b'{') if !bytes.as_slice().starts_with(b"}") => weight += MAP_WEIGHT,
            (false, b'[') => weight += LIST_WEIGHT,
            (false, b',') => weight += ITEM_WEIGHT,
            _ => {}
        }
    }
    weight
}
