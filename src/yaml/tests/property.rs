//! Random documents in random styles, edited at random, against a model.

use proptest::prelude::*;

use super::merging::merged;
use super::parse;
use crate::yaml::render::write_quoted;
use crate::yaml::{Edit, Path, Side, Value};

fn text() -> impl Strategy<Value = String> {
    prop_oneof![
        4 => "[a-z]{1,3}",
        2 => "[-:#?,\\[\\]{}&*!|>'\"%@. a1\n]{0,4}",
        1 => "([a-z]{1,3}\n){1,2}\n?",
        1 => "(no|007|1e3|null|<<|2024-01-02|k{1100})",
        1 => any::<Vec<char>>().prop_map(|chars| chars.into_iter().take(4).collect()),
    ]
}

fn value() -> impl Strategy<Value = Value> {
    text().prop_map(Value::Str).prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::List),
            prop::collection::btree_map(text(), inner, 0..4).prop_map(Value::map),
        ]
    })
}

/// A supply of choices, which shrinks towards the first of each.
struct Dice(std::vec::IntoIter<usize>);

impl Dice {
    fn roll(&mut self, sides: usize) -> usize {
        self.0.next().unwrap_or(0) % sides
    }

    fn pick<'a>(&mut self, options: &[&'a str]) -> &'a str {
        options[self.roll(options.len())]
    }
}

fn scalar(text: &str) -> String {
    if text.len() == 3
        && text != "off"
        && text != "yes"
        && text.bytes().all(|byte| byte.is_ascii_lowercase())
    {
        return text.to_owned();
    }
    let mut quoted = String::new();
    write_quoted(&mut quoted, text);
    quoted
}

fn flow(value: &Value, column: usize, dice: &mut Dice) -> String {
    let (brackets, parts): (_, Vec<_>) = match value {
        Value::List(items) => ("[]", items.iter().map(|item| flow(item, column, dice)).collect()),
        Value::Map(entries) => {
            let entry = |(key, value): &(String, Value)| {
                format!(
                    "{}{}: {}",
                    if key.len() > 99 { "? " } else { "" },
                    scalar(key),
                    flow(value, column, dice)
                )
            };
            ("{}", entries.iter().map(entry).collect())
        }
        Value::Str(text) => return scalar(text),
        _ => unreachable!("only strings are generated"),
    };
    let mut gap =
        || dice.pick(&["", " ", "\n", " # c\n"]).replace('\n', &format!("\n {:column$}", ""));
    let (first, between, last) = (gap(), gap(), gap());
    let comma = if parts.is_empty() { "" } else { dice.pick(&["", ","]) };
    format!(
        "{}{first}{}{comma}{last}{}",
        &brackets[..1],
        parts.join(&format!(",{between}")),
        &brackets[1..]
    )
}

/// What follows a dash or a colon at `column`, up to and with the last line break.
fn block(value: &Value, column: usize, after_dash: bool, dice: &mut Dice) -> String {
    let anchor = dice.pick(&["", "", "", " &a"]);
    let children: Vec<(Option<&String>, &Value)> = match value {
        Value::Str(text)
            if text.ends_with('\n')
                && text.starts_with(|c: char| c.is_ascii_lowercase())
                && text.is_ascii()
                && !text.contains(['\r', '\0'])
                && text.lines().all(|line| line.bytes().all(|byte| byte.is_ascii_lowercase())) =>
        {
            let lines: String =
                text.lines().map(|line| format!("{:column$}  {line}\n", "")).collect();
            return format!("{anchor} |{}\n{lines}", if text.ends_with("\n\n") { "+" } else { "" });
        }
        Value::List(items) => items.iter().map(|item| (None, item)).collect(),
        Value::Map(entries) => entries.iter().map(|(key, value)| (Some(key), value)).collect(),
        _ => Vec::new(),
    };
    if children.is_empty() || dice.roll(4) == 3 {
        let tail =
            dice.pick(&["\n", "\n", " # c\n", "\n\n", "\n# c\n", "\n                    # c\n"]);
        return format!("{anchor} {}{tail}", flow(value, column, dice));
    }
    let compact = after_dash && anchor.is_empty() && dice.roll(3) < 2;
    let unindented = !after_dash && children[0].0.is_none() && dice.roll(2) == 1;
    let inner = if unindented { column } else { column + 2 + dice.roll(3) };
    let mut out = if compact {
        String::new()
    } else {
        format!("{anchor}{}", dice.pick(&["\n", " # c\n", "\n\n"]))
    };
    for (index, (key, child)) in children.into_iter().enumerate() {
        out += &" ".repeat(if compact && index == 0 { inner - column - 1 } else { inner });
        out += &match key {
            Some(key) if key.len() > 99 => format!("? {}\n{:inner$}:", scalar(key), ""),
            Some(key) => format!("{}:", scalar(key)),
            None => "-".to_owned(),
        };
        out += &block(child, inner, key.is_none(), dice);
    }
    out
}

/// Changes `value` at random, and records the edits that say the same.
fn mutate(value: &mut Value, path: &Path, new: &Value, dice: &mut Dice, edits: &mut Vec<Edit>) {
    if dice.roll(8) == 7 {
        *value = new.clone();
        return edits.push(Edit::Set(path.clone(), new.clone()));
    }
    let mut visit = |child: &mut Value, path: Path, dice: &mut Dice| {
        let stays = dice.roll(5) < 4;
        if stays {
            mutate(child, &path, new, dice, edits)
        } else {
            edits.push(Edit::Remove(path))
        }
        stays
    };
    match value {
        Value::List(items) => {
            let mut indexes = 0..;
            items.retain_mut(|item| visit(item, path.index(indexes.next().unwrap()), dice));
            for _ in 1..dice.roll(4) {
                items.push(new.clone());
                edits.push(Edit::Append(path.clone(), new.clone()));
            }
        }
        Value::Map(entries) => {
            entries.retain_mut(|(key, child)| visit(child, path.key(key), dice));
            if let Some((key, _)) = entries.first_mut()
                && dice.roll(4) == 3
            {
                edits.push(Edit::Rename(path.key(&key), "re: named".to_owned()));
                *key = "re: named".to_owned();
            }
            if dice.roll(3) == 2 {
                entries.push(("fresh".to_owned(), Value::map([("inner", new.clone())])));
                edits.push(Edit::Set(path.key("fresh").key("inner"), new.clone()));
            }
        }
        _ => {}
    }
}

fn read(text: &str) -> Value {
    parse(text).root().unwrap().into()
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn any_content_is_read_back_as_written(value in value()) {
        prop_assert_eq!(read(&value.to_yaml()), value);
    }

    #[test]
    fn a_merge_of_any_styles_keeps_the_changes_of_both_sides(
        base in [value(), value()],
        new in value(),
        style in prop::collection::vec(0..120usize, 400),
        choices in prop::collection::vec(0..120usize, 60),
    ) {
        let (mut style, mut choices) = (Dice(style.into_iter()), Dice(choices.into_iter()));
        let mut changed = base.clone();
        for value in &mut changed {
            mutate(value, &Path::default(), &new, &mut choices, &mut Vec::new());
        }
        let whole = |a: &Value, b: &Value| Value::map([("a", a.clone()), ("b", b.clone())]);
        let versions = [whole(&base[0], &base[1]), whole(&changed[0], &base[1]), whole(&base[0], &changed[1])];
        let texts = versions.map(|value| format!("top:{}", block(&value, 0, false, &mut style)));
        let context = texts.join("\n---\n");
        match merged(texts.each_ref().map(String::as_str), Side::Ours) {
            Ok((text, conflicts)) => {
                let expected = Value::map([("top", whole(&changed[0], &changed[1]))]);
                let [merged, expected] = [text, expected.to_yaml()].map(|text| parse(&text).root().unwrap().to_json());
                prop_assert_eq!((merged, conflicts), (expected, Vec::new()), "\n{}", context);
            }
            Err(_) => prop_assert!(context.contains('|'), "only a block scalar can fail to fit:\n{}", context),
        }
    }

    #[test]
    fn removing_an_appended_item_gives_back_the_same_bytes(
        items in prop::collection::vec(value(), 1..4),
        new in value(),
        style in prop::collection::vec(0..120usize, 150),
    ) {
        let (list, count) = (Path::keys(["top"]), items.len());
        let before = format!("top:{}end: x", block(&Value::List(items), 0, false, &mut Dice(style.into_iter())));
        let longer = parse(&before).apply(&[Edit::Append(list.clone(), new)]).unwrap();
        prop_assert_eq!(parse(&longer).apply(&[Edit::Remove(list.index(count))]).unwrap(), before, "\n{}", longer);
    }

    #[test]
    fn a_splice_changes_exactly_the_intended_nodes(
        mut value in value(),
        new in value(),
        style in prop::collection::vec(0..120usize, 150),
        choices in prop::collection::vec(0..120usize, 60),
    ) {
        let mut dice = Dice(style.into_iter());
        let (head, tail, line_break) = (dice.pick(&["", "---\n"]), dice.pick(&["", "end: x", "end: x # c\n"]), dice.pick(&["\n", "\r\n"]));
        let mut body = block(&value, 0, false, &mut dice);
        if tail.is_empty() && !body.contains('|') && dice.roll(2) == 1 {
            body.pop();
        }
        let before = format!("{head}top:{body}{tail}").replace('\n', line_break);
        let mut edits = Vec::new();
        mutate(&mut value, &Path::keys(["top"]), &new, &mut Dice(choices.into_iter()), &mut edits);

        let after = parse(&before).apply(&edits).unwrap();

        let mut expected = vec![("top", value)];
        expected.extend((!tail.is_empty()).then(|| ("end", "x".into())));
        let context = format!("\n{before}\n---\n{after}");
        prop_assert!(crate::yaml::Document::parse(after.clone()).is_ok(), "{}", context);
        prop_assert_eq!(read(&after), Value::map(expected), "{}", context);
        prop_assert!(after.starts_with(&format!("{head}top:").replace('\n', line_break)), "{}", context);
        prop_assert!(after.ends_with(&tail.replace('\n', line_break)), "{}", context);
        prop_assert!(!before.contains('\r') || !after.replace("\r\n", "").contains('\n'), "{}", context);
    }
}
