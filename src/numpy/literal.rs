//! Parses and spells the Python literals that npy headers are written in.

#[derive(Debug, PartialEq)]
pub(crate) enum Literal {
    None,
    Bool(bool),
    Int(i128),
    Text(String),
    Tuple(Vec<Literal>),
    List(Vec<Literal>),
    Dict(Vec<(Literal, Literal)>),
}

/// Parses one literal. The error is the rest of the text, from where it stops being a literal.
pub(crate) fn parse(text: &str, max_nesting: usize) -> Result<Literal, &str> {
    let mut parser = Parser { rest: text };
    let literal = parser.value(max_nesting);
    parser.skip_space();
    match literal {
        Some(literal) if parser.rest.is_empty() => Ok(literal),
        _ => Err(parser.rest),
    }
}

/// Spells text as Python's `repr` does.
pub(crate) fn quote(text: &str) -> String {
    let mark = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let spell = |character: char| match character {
        '\\' | '\n' | '\r' | '\t' => character.escape_default().to_string(),
        _ if character == mark => format!("\\{mark}"),
        _ if character.is_control() || matches!(character, '\u{a0}' | '\u{ad}') => {
            format!("\\x{:02x}", u32::from(character))
        }
        _ => character.to_string(),
    };
    format!("{mark}{}{mark}", text.chars().map(spell).collect::<String>())
}

pub(crate) fn tuple(numbers: &[usize]) -> String {
    match numbers {
        [only] => format!("({only},)"),
        _ => format!("({})", numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")),
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn skip_space(&mut self) {
        loop {
            self.rest = self.rest.trim_ascii_start();
            let Some(comment) = self.rest.strip_prefix('#') else { return };
            self.rest = comment.split_once('\n').map_or("", |(_, next_line)| next_line);
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip_space();
        let Some(rest) = self.rest.strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    fn value(&mut self, depth_left: usize) -> Option<Literal> {
        let inner = |parser: &mut Self| parser.value(depth_left.checked_sub(1)?);
        Some(if self.eat("{") {
            let entry = |parser: &mut Self| {
                let key = inner(parser)?;
                if !parser.eat(":") {
                    return None;
                }
                Some((key, inner(parser)?))
            };
            Literal::Dict(self.items("}", entry)?.0)
        } else if self.eat("[") {
            Literal::List(self.items("]", inner)?.0)
        } else if self.eat("(") {
            match self.items(")", inner)? {
                (mut items, false) if items.len() == 1 => items.pop()?,
                (items, _) => Literal::Tuple(items),
            }
        } else if self.eat("True") {
            Literal::Bool(true)
        } else if self.eat("False") {
            Literal::Bool(false)
        } else if self.eat("None") {
            Literal::None
        } else if self.at_text() {
            let mut text = String::new();
            while self.at_text() {
                self.text(&mut text)?;
            }
            Literal::Text(text)
        } else {
            Literal::Int(self.int()?)
        })
    }

    /// Returns the items before `close`, and whether a comma follows the last.
    fn items<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Option<T>) -> Option<(Vec<T>, bool)> {
        let (mut items, mut may_go_on) = (Vec::new(), true);
        while !self.eat(close) {
            if !may_go_on {
                return None;
            }
            items.push(item(self)?);
            may_go_on = self.eat(",");
        }
        Some((items, may_go_on))
    }

    fn int(&mut self) -> Option<i128> {
        let sign = if self.eat("-") { -1 } else { 1 };
        self.eat("+");
        self.skip_space();
        let end = self.rest.find(|character: char| !character.is_ascii_alphanumeric() && character != '_');
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        // Python 2 marks a long with an L.
        let word = word.strip_suffix('L').unwrap_or(word).replace('_', "").to_ascii_lowercase();
        let (radix, digits) = match word.split_at_checked(2) {
            Some(("0x", digits)) => (16, digits),
            Some(("0o", digits)) => (8, digits),
            Some(("0b", digits)) => (2, digits),
            _ => (10, word.as_str()),
        };
        let number = i128::from_str_radix(digits, radix).ok()?;
        self.rest = rest;
        Some(sign * number)
    }

    fn at_text(&mut self) -> bool {
        self.skip_space();
        self.rest.strip_prefix(['u', 'U', 'r', 'R']).unwrap_or(self.rest).starts_with(['\'', '"'])
    }

    fn text(&mut self, out: &mut String) -> Option<()> {
        let is_raw = self.rest.starts_with(['r', 'R']);
        let quoted = self.rest.trim_start_matches(char::is_alphabetic);
        let mark = ["'''", "\"\"\"", "'", "\""].into_iter().find(|mark| quoted.starts_with(mark))?;
        let mut characters = quoted[mark.len()..].chars();
        while !characters.as_str().starts_with(mark) {
            match characters.next()? {
                '\\' if is_raw => out.extend(['\\', characters.next()?]),
                '\\' => unescape(&mut characters, out)?,
                character => out.push(character),
            }
        }
        self.rest = &characters.as_str()[mark.len()..];
        Some(())
    }
}

fn unescape(characters: &mut std::str::Chars, out: &mut String) -> Option<()> {
    let rest = characters.as_str();
    let (digits, radix) = match characters.next()? {
        'x' => (1..3, 16),
        'u' => (1..5, 16),
        'U' => (1..9, 16),
        '0'..='7' => (0..rest.bytes().take(3).take_while(|digit| (b'0'..=b'7').contains(digit)).count(), 8),
        'N' => return None,
        '\n' => return Some(()),
        letter => {
            match "\\'\"abfnrtv".find(letter) {
                Some(index) => out.push(b"\\'\"\x07\x08\x0c\n\r\t\x0b"[index].into()),
                None => out.extend(['\\', letter]),
            }
            return Some(());
        }
    };
    out.push(char::from_u32(u32::from_str_radix(rest.get(digits.clone())?, radix).ok()?)?);
    *characters = rest[digits.end..].chars();
    Some(())
}
