//! Estimates what a text costs in a request, with no tokenizer.
//!
//! A tokenizer cuts text into words, numbers and runs of punctuation, and most of those are one
//! token each. So this counts them. The costs are in hundredths of a token, fitted to `o200k_base`.

const WORD: usize = 101;
/// The cost of each letter of a word past its `SHORT_WORD`th.
const LONG_WORD: usize = 5;
const SHORT_WORD: usize = 8;
/// The cost of each group of up to three digits.
const DIGITS: usize = 93;
/// A space joins the word after it, but not a number.
const SPACE_BEFORE_DIGIT: usize = 87;
const MARK: usize = 97;
/// What a run of marks, such as `":"`, costs over a single one.
const MORE_MARKS: usize = 23;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Capital,
    /// Any other Latin letter, with or without an accent.
    Letter,
    Digit,
    Mark,
    Space,
    Other,
}

impl Class {
    fn of(c: char) -> Self {
        match c {
            'A'..='Z' => Self::Capital,
            'a'..='z' | '\u{c0}'..='\u{24f}' | '\u{1e00}'..='\u{1eff}' => Self::Letter,
            '0'..='9' => Self::Digit,
            ' ' => Self::Space,
            _ if c.is_ascii() => Self::Mark,
            _ => Self::Other,
        }
    }
}

pub(crate) fn estimate(text: &str) -> usize {
    use Class::{Capital, Digit, Letter, Mark, Other, Space};

    let mut cost = 0;
    let mut previous = (Other, ' ');
    let mut run = 0;
    for c in text.chars() {
        let class = Class::of(c);
        run = if class == previous.0 || (previous.0, class) == (Capital, Letter) { run + 1 } else { 1 };
        cost += of_script(c);
        cost += match (class, run) {
            (Capital | Letter, 1) => WORD,
            (Capital | Letter, _) if run > SHORT_WORD => LONG_WORD,
            (Digit, 1) if previous.0 == Space => SPACE_BEFORE_DIGIT + DIGITS,
            (Digit, _) if run % 3 == 1 => DIGITS,
            // An underscore joins the word after it too.
            (Mark, 1) if c != '_' => MARK,
            (Mark, 2) if previous.1 == '_' => MARK + MORE_MARKS,
            (Mark, 2) => MORE_MARKS,
            _ => 0,
        };
        previous = (class, c);
    }
    (cost + 50) / 100
}

/// What one character outside ASCII costs. For a Latin letter, that is on top of its word.
fn of_script(c: char) -> usize {
    match c {
        // The accents of Vietnamese are in words that are a token each.
        '\0'..='\u{7f}' | '\u{180}'..='\u{24f}' | '\u{1e00}'..='\u{1eff}' => 0,
        '\u{80}'..='\u{ff}' => 42,     // Western European
        '\u{100}'..='\u{17f}' => 218,  // Central European, Turkish
        '\u{370}'..='\u{3ff}' => 40,   // Greek
        '\u{400}'..='\u{52f}' => 31,   // Cyrillic
        '\u{530}'..='\u{8ff}' => 42,   // Hebrew, Arabic
        '\u{900}'..='\u{e7f}' => 41,   // Indic, Thai
        '\u{3040}'..='\u{30ff}' => 68, // Kana
        '\u{3400}'..='\u{9fff}' => 85, // Han
        '\u{ac00}'..='\u{d7af}' => 78, // Hangul
        // These two are guesses: a rare script or an emoji is cut into its bytes, or nearly so.
        '\u{e80}'..='\u{1dff}' | '\u{10000}'.. => 200,
        _ => 100,
    }
}

#[cfg(test)]
mod tests {
    use super::estimate;

    #[test]
    fn the_estimate_is_near_the_real_count_in_each_script() {
        // The counts are those of `o200k_base`.
        for (text, real) in [
            (
                r#"{"name":"get_weather","description":"Forecast the weather for 14 days.","required":["city"]}"#,
                21,
            ),
            ("Возвращает прогноз погоды для указанного города на несколько дней вперёд.", 18),
            ("指定した都市の天気予報を、数日先まで取得します。", 17),
            ("지정한 도시의 일기 예보를 며칠 앞까지 가져옵니다.", 19),
            ("दिए गए शहर के लिए अगले कुछ दिनों का मौसम पूर्वानुमान लौटाता है।", 19),
        ] {
            assert!(estimate(text).abs_diff(real) * 4 <= real, "{text}: {}, not {real}", estimate(text));
        }
    }
}
