//! Text to data.

use crate::Result;

const DEEPEST: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Integer(i64),
    String(String),
    Symbol(String),
    List(Vec<Datum>),
}

pub fn read(mut text: &str) -> Result<Vec<Datum>> {
    let all = sequence(&mut text, 0)?;
    if text.is_empty() { Ok(all) } else { Err("a `)` closes nothing".into()) }
}

/// Reads up to a closing bracket or the end.
fn sequence(text: &mut &str, depth: usize) -> Result<Vec<Datum>> {
    let mut data = Vec::new();
    loop {
        *text = text.trim_start();
        match text.chars().next() {
            None | Some(')') => return Ok(data),
            Some(';') => *text = text.trim_start_matches(|it| it != '\n'),
            Some(_) => data.push(datum(text, depth)?),
        }
    }
}

fn datum(text: &mut &str, depth: usize) -> Result<Datum> {
    if depth > DEEPEST {
        Err("the brackets are nested too deeply".into())
    } else if let Some(rest) = text.strip_prefix('(') {
        *text = rest;
        let items = sequence(text, depth + 1)?;
        *text = text.strip_prefix(')').ok_or("a `(` is never closed")?;
        Ok(Datum::List(items))
    } else if let Some(rest) = text.strip_prefix('\'') {
        *text = rest;
        Ok(Datum::List(vec![Datum::Symbol("quote".into()), datum(text, depth + 1)?]))
    } else if let Some(rest) = text.strip_prefix('"') {
        let (string, rest) = rest.split_once('"').ok_or("a string is never closed")?;
        *text = rest;
        Ok(Datum::String(string.into()))
    } else {
        let end = text.find(|it: char| it.is_whitespace() || "();".contains(it)).unwrap_or(text.len());
        let (word, rest) = text.split_at(end);
        *text = rest;
        match word {
            "" => Err("a `'` quotes nothing".into()),
            _ => Ok(word.parse().map_or_else(|_| Datum::Symbol(word.into()), Datum::Integer)),
        }
    }
}
