//! Value labels that denote a non-response.

use super::ColumnDistribution;
use crate::base::error::SuspectReason;

/// Phrases that mark a non-response at the start of a label, in the form of [`simplify_phrase`].
const PREFIXES: [&str; 21] = [
    "dont know",
    "do not know",
    "cant choose",
    "cannot choose",
    "prefer not to",
    "rather not say",
    "not applicable",
    "not answered",
    "not asked",
    "not ascertained",
    "no answer",
    "refused to answer",
    "declined to answer",
    "weiß nicht",
    "weiss nicht",
    "keine angabe",
    "ne sait pas",
    "ne sais pas",
    "no sabe",
    "weet niet",
    "não sabe",
];

/// Phrases that mark a non-response only as an exact match, because labels such as "Missing teeth" are substantive.
/// "Does not apply" is absent because it is the lowest point of many rating scales.
const PHRASES: [&str; 24] = [
    "dk",
    "missing",
    "missing value",
    "missing data",
    "system missing",
    "refused",
    "refusal",
    "declined",
    "skipped",
    "inapplicable",
    "no response",
    "no opinion",
    "not stated",
    "unknown",
    "fehlend",
    "verweigert",
    "sans réponse",
    "refus",
    "no contesta",
    "geen antwoord",
    "non so",
    "non risponde",
    "vet ikke",
    "vet inte",
];

/// Flags the values whose label denotes a non-response.
pub(super) fn flag_non_responses(distribution: &mut ColumnDistribution) {
    for (value, label) in &distribution.column.metadata.value_labels {
        if is_non_response(label) {
            distribution.flag_value(*value, SuspectReason::NonResponseLabel(label.clone()));
        }
    }
}

/// Whether any part of `label` denotes a non-response, as in "8. Don't know" or "Refused / no answer".
pub(super) fn is_non_response(label: &str) -> bool {
    let label = label.to_lowercase().replace("n/a", "not applicable").replace(" or ", "/").replace("i do", "do");
    label
        .split(['/', ',', ';', ':', '(', ')', '[', ']', '-', '–'])
        .map(simplify_phrase)
        .any(|phrase| PHRASES.contains(&phrase.as_str()) || PREFIXES.iter().any(|prefix| phrase.starts_with(prefix)))
}

/// Keeps the letters of `text`, with one space between words.
fn simplify_phrase(text: &str) -> String {
    let letters: String =
        text.chars().filter(|character| character.is_alphabetic() || character.is_whitespace()).collect();
    letters.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::is_non_response;

    #[test]
    fn non_response_labels_are_distinguished_from_scale_points() {
        for label in ["Don't know", "8. DON’T KNOW", "I do not know", "DK/NA", "N/A", "[-2] Refused", "Weiß nicht"] {
            assert!(is_non_response(label), "{label}");
        }
        for label in ["Does not apply at all", "Trifft nicht zu", "None", "Not sure", "Missing teeth", "No", "Never"] {
            assert!(!is_non_response(label), "{label}");
        }
    }
}
