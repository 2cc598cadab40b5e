//! Character classes of the syntax, including the Unicode characters that word processors substitute for ASCII.

/// Maps a lookalike character to its ASCII equivalent, and any visible or invisible space to `' '`.
pub(super) fn normalize_character(character: char) -> char {
    match character {
        '\t' | '\u{c}' => ' ',
        _ if character.is_ascii() => character,
        '˜' | '∼' | '⁓' | '∽' | '〜' => '~',
        '∗' | '×' | '⁎' | '⋅' | '✱' => '*',
        '\u{2010}'..='\u{2015}' | '−' => '-',
        '“' | '”' | '„' | '‟' | '″' | '«' | '»' => '"',
        '‘' | '’' | '‚' | '‛' | '′' | '´' => '\'',
        '∣' | '│' => '|',
        '⁄' | '∕' | '÷' => '/',
        'ˆ' => '^',
        '≤' => '<',
        '≥' => '>',
        // Full-width punctuation, as East Asian keyboards type it. Full-width letters and digits stay in names.
        '！'..='～' if !character.is_alphanumeric() && !matches!(character, '＿' | '．') => {
            char::from_u32(character as u32 - 0xFEE0).unwrap_or(character)
        }
        _ if character.is_whitespace() || is_invisible(character) => ' ',
        _ => character,
    }
}

/// Soft hyphens, zero-width spaces, direction marks and the byte-order mark, which are ignored even inside a name.
pub(super) fn is_invisible(character: char) -> bool {
    matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// Whether `character` closes a string that `quote` opened.
pub(super) fn is_quote(character: char, quote: char) -> bool {
    normalize_character(character) == quote
}

/// Any non-ASCII character without another meaning may continue a name, since many scripts require combining marks.
pub(super) fn continues_name(character: char) -> bool {
    if character.is_ascii() {
        character.is_ascii_alphanumeric() || matches!(character, '_' | '.')
    } else {
        normalize_character(character) == character && !character.is_control()
    }
}

pub(super) fn starts_number(text: &str) -> bool {
    text.strip_prefix('.').unwrap_or(text).starts_with(|character: char| character.is_ascii_digit())
}

pub(super) fn starts_name(text: &str) -> bool {
    let is_valid_first =
        |character: char| continues_name(character) && (character.is_alphabetic() || "_.".contains(character));
    text.starts_with(is_valid_first) && !starts_number(text)
}

/// Whether a name can be written without backquotes.
pub(super) fn is_unquoted_name(name: &str) -> bool {
    starts_name(name) && name.chars().all(continues_name)
}

/// Splits `text` at the line terminators of any operating system or word processor.
pub(super) fn split_lines(text: &str) -> Vec<&str> {
    let text = text.trim_start_matches('\u{feff}');
    let terminators = ['\n', '\r', '\u{b}', '\u{85}', '\u{2028}', '\u{2029}'];
    text.split("\r\n").flat_map(|part| part.split(terminators)).collect()
}
