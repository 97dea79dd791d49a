//! Whether two error messages of a provider differ only as one try does from the next.

/// Ends a message that was cut short.
pub(super) const CUT: char = '…';

/// Whether two messages differ only in request IDs, times, durations, addresses and counts of tries.
pub fn is_retry(one: &str, other: &str) -> bool {
    let is_cut = one.ends_with(CUT) || other.ends_with(CUT);
    let [mut one, mut other] = [one, other].map(lasting_words);
    if is_cut {
        // Identifiers differ in length, so the cut moves.
        let shared = one.len().min(other.len()).saturating_sub(1);
        one.truncate(shared);
        other.truncate(shared);
    }
    one == other
}

/// The words of a message, with a blank for each request ID, time, duration, port or count of tries.
pub fn lasting_words(message: &str) -> Vec<&str> {
    const LABELS: [&str; 6] = ["id", "requestid", "hostid", "attempt", "retry", "try"];
    let words = message.split(|it: char| " \"'=,;()[]{}<>".contains(it));
    let words = words.map(|it| it.trim_matches([':', '.', '\\']));
    let mut is_labelled = false;
    let lasting = |word| {
        let is_blank = !is_name(word) && (is_labelled || is_fleeting(word));
        let tail = word.rsplit(['-', '_']).next().unwrap_or(word);
        is_labelled = LABELS.iter().any(|it| it.eq_ignore_ascii_case(tail));
        if is_blank { "" } else { word }
    };
    words.filter(|it| !it.is_empty()).map(lasting).collect()
}

/// Whether a word names a thing, as `subnet-0a1b2c3d` does. A user who mends one such must not go on
/// being told of the old.
fn is_name(word: &str) -> bool {
    const TRIES: [&str; 5] = ["op", "operation", "operations", "req", "request"];
    word.starts_with("arn:")
        || word.split_once(['-', '/']).is_some_and(|(prefix, _)| {
            let begins_uuid = prefix.len() == 8 && prefix.bytes().all(|it| it.is_ascii_hexdigit());
            let is_word = !prefix.is_empty() && prefix.bytes().all(|it| it.is_ascii_lowercase());
            is_word && !begins_uuid && !TRIES.contains(&prefix)
        })
}

fn is_fleeting(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_duration = word.starts_with(|it: char| it.is_ascii_digit()) && word.ends_with('s');
    let is_hex = word.bytes().all(|it| it.is_ascii_hexdigit());
    is_duration || (word.len() >= 8 && (digits >= 4 || is_hex)) || (word.len() >= 16 && digits > 0)
}
