mod editing;
mod merging;
mod property;
mod reading;

use super::Document;

fn parse(text: &str) -> Document {
    Document::parse(text.to_owned()).unwrap_or_else(|error| panic!("{error} in\n{text}"))
}
