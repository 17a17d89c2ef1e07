//! An edit that succeeds changes exactly the intended node.

#![no_main]

use sadopt::yaml::{Document, Edit, Path, Value};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // sadopt strips a byte-order mark before it parses.
    let text = text.trim_start_matches('\u{feff}');
    let Ok(document) = Document::parse(text.to_owned()) else {
        return;
    };
    // Removing a key that a merge key also supplies uncovers the other value. And the parser
    // accepts `?` keys that no other reader does.
    let Some(root) =
        document.root().filter(|root| root.is_map() && !text.contains("<<") && !text.contains('?'))
    else {
        return;
    };
    let new = || Value::map([("no", "007")]);
    let new_json = Document::parse(new().to_yaml()).unwrap().root().unwrap().to_json();

    for (key, value) in
        root.entries().filter_map(|(key, value)| Some((key.as_str()?, value))).take(4)
    {
        let at = Path::keys([key]);
        let check = |edit: Edit, change: &dyn Fn(&mut serde_json::Value)| {
            let Ok(edited) = document.apply(&[edit.clone()]) else {
                return;
            };
            let mut expected = root.to_json();
            change(&mut expected);
            let found = Document::parse(edited.clone())
                .ok()
                .and_then(|edited| Some(edited.root()?.to_json()));
            assert_eq!(found, Some(expected), "{edit:?} made {edited:?} of {text:?}");
        };
        check(Edit::Set(at.clone(), new()), &|json| json[key] = new_json.clone());
        check(Edit::Remove(at.clone()), &|json| drop(json.as_object_mut().unwrap().remove(key)));
        if value.is_list() {
            check(Edit::Append(at, new()), &|json| {
                json[key].as_array_mut().unwrap().push(new_json.clone())
            });
        } else if value.is_map() {
            check(Edit::Set(at.key("new"), new()), &|json| json[key]["new"] = new_json.clone());
        }
    }
});
