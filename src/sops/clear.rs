//! The decrypted file, for Terraform to read.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{DecryptedFile, METADATA_KEY, ValueType};
use crate::model::SecretBytes;
use crate::yaml::{Node, ValueRef};

impl DecryptedFile {
    /// The decrypted file without metadata or comments. Every string and key is quoted, so that no
    /// reader takes one for a number or a boolean.
    pub fn to_clear_yaml(&self) -> SecretBytes {
        self.to_clear_yaml_without(&[])
    }

    /// Likewise, without these keys and what is under them.
    pub fn to_clear_yaml_without(&self, keys: &[Node<'_>]) -> SecretBytes {
        let left_out = Vec::from_iter(keys.iter().map(|key| key.span().start));
        let documents =
            self.document().roots().map(|root| self.clear_map(root, Some(METADATA_KEY), &left_out));
        ValueRef::to_quoted_yaml(&Vec::from_iter(documents)).into()
    }

    /// `left_out` has the offsets of keys.
    fn clear_map<'a>(
        &'a self,
        map: Node<'a>,
        except: Option<&str>,
        left_out: &[usize],
    ) -> ValueRef<'a> {
        let entries = map
            .entries()
            .filter(|(key, _)| key.text() != except && !left_out.contains(&key.span().start));
        ValueRef::Map(
            entries
                .filter_map(|(key, value)| Some((key.text()?, self.clear(value, left_out)?)))
                .collect(),
        )
    }

    fn clear<'a>(&'a self, node: Node<'a>, left_out: &[usize]) -> Option<ValueRef<'a>> {
        if node.is_map() {
            return Some(self.clear_map(node, None, left_out));
        }
        if node.is_list() {
            return Some(ValueRef::List(
                node.items().filter_map(|item| self.clear(item, left_out)).collect(),
            ));
        }
        let Some((bytes, kind)) = self.value(node) else {
            return Some(ValueRef::Bare("null".into()));
        };
        Some(match (kind, std::str::from_utf8(bytes)) {
            (ValueType::Comment, _) => return None,
            (_, Err(_)) => ValueRef::Bare(format!("!!binary {}", STANDARD.encode(bytes)).into()),
            (ValueType::Str | ValueType::Bytes, Ok(text)) => ValueRef::Str(text),
            (_, Ok(text)) => ValueRef::Bare(
                match text {
                    "True" => "true",
                    "False" => "false",
                    "NaN" => ".nan",
                    "+Inf" => ".inf",
                    "-Inf" => "-.inf",
                    other => other,
                }
                .into(),
            ),
        })
    }
}
