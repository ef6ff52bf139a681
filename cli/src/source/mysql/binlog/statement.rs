//! What a statement that was logged as text can have done. Every doubt counts against it.

use std::borrow::Cow;
use std::iter;

pub struct Statement<'a> {
    /// The connection's default schema.
    pub schema: &'a [u8],
    pub text: Cow<'a, [u8]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Harmless,
    /// It changes the tables that it names, and no others.
    Definition,
    /// It changes all tables of the schema that it names.
    SchemaDefinition,
    /// It can write to any table, through a trigger, view or function.
    Write,
}

impl Statement<'_> {
    pub fn effect(&self) -> Effect {
        // MySQL logs this for every transaction.
        if *self.text == *b"BEGIN" {
            return Effect::Harmless;
        }
        let start: Vec<String> = tokens(&self.text).take(64).collect();
        let start: Vec<&str> = start.iter().map(String::as_str).collect();
        self.effect_of(&start)
    }

    fn effect_of(&self, start: &[&str]) -> Effect {
        match start {
            ["set", "statement", rest @ ..] => match rest.iter().position(|&word| word == "for") {
                Some(index) if index + 1 < rest.len() => self.effect_of(&rest[index + 1..]),
                _ => Effect::Write,
            },
            ["begin" | "commit" | "rollback" | "savepoint" | "release" | "xa", ..]
            | ["grant" | "revoke" | "flush" | "optimize", ..]
            | ["set", "password" | "default", ..]
            // MariaDB's `ANALYZE UPDATE` does update.
            | ["analyze", "table" | "tables", ..] => Effect::Harmless,
            // Managed services keep their heartbeats there. Its tables cannot have triggers.
            ["insert" | "replace", "into", "mysql", ".", ..]
            | ["delete", "from", "mysql", ".", ..]
            | ["update", "mysql", ".", _, "set", ..] => Effect::Harmless,
            ["drop", "database" | "schema", ..]
            | ["create", "or", "replace", "database" | "schema", ..] => Effect::SchemaDefinition,
            ["create", rest @ ..]
                if rest.iter().take(4).any(|&word| word == "table")
                    && mentions(&self.text, "select") =>
            {
                Effect::Write
            }
            ["create" | "alter" | "drop" | "rename" | "truncate" | "repair", ..] => {
                Effect::Definition
            }
            _ => Effect::Write,
        }
    }

    pub fn may_name(&self, schema: &str, table: &str) -> bool {
        mentions(&self.text, table)
            && (mentions(self.schema, schema) || mentions(&self.text, schema))
    }
}

/// Whether the name may be in the text, however it is quoted, cased or encoded. Strings and
/// comments count too, since where they end depends on the writer's `sql_mode`.
pub fn mentions(text: &[u8], name: &str) -> bool {
    if !name.is_ascii() {
        return !text.is_ascii();
    }
    words(name.as_bytes()).all(|part| words(text).any(|word| word.eq_ignore_ascii_case(part)))
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !is_in_word(byte)).filter(|word| !word.is_empty())
}

/// Words in lower case and single signs, without comments and backticks.
fn tokens(mut text: &[u8]) -> impl Iterator<Item = String> {
    fn after<'a>(text: &'a [u8], end: &[u8]) -> &'a [u8] {
        let index = text.windows(end.len()).position(|window| window == end);
        index.map_or(&[], |index| &text[index + end.len()..])
    }
    iter::from_fn(move || {
        loop {
            text = match text {
                [] => return None,
                // The server runs what is in such a comment, after a version.
                [b'/', b'*', b'!', rest @ ..] | [b'/', b'*', b'M', b'!', rest @ ..] => {
                    &rest[rest.iter().take_while(|byte| byte.is_ascii_digit()).count()..]
                }
                [b'/', b'*', rest @ ..] => after(rest, b"*/"),
                [b'#', ..] | [b'-', b'-', ..=b' ', ..] => after(text, b"\n"),
                [b'*', b'/', rest @ ..] | [b'`' | ..=b' ', rest @ ..] => rest,
                _ => {
                    let length = text.iter().take_while(|byte| is_in_word(byte)).count();
                    let token = text.split_off(..length.max(1))?;
                    return Some(String::from_utf8_lossy(token).to_ascii_lowercase());
                }
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statement<'a>(schema: &'a str, text: &'a str) -> Statement<'a> {
        Statement { schema: schema.as_bytes(), text: text.as_bytes().into() }
    }

    #[test]
    fn statements_are_classed_by_what_they_can_do() {
        for (text, effect) in [
            ("XA COMMIT X'61',X'',1", Effect::Harmless),
            ("ROLLBACK TO `insert`", Effect::Harmless),
            ("ANALYZE TABLE t", Effect::Harmless),
            ("INSERT INTO mysql.rds_heartbeat2(id, value) values (1,2)", Effect::Harmless),
            ("UPDATE `mysql`.`heartbeat` SET at = 1", Effect::Harmless),
            ("rename /* gh-ost */ table a to b", Effect::Definition),
            ("-- why\n# why\n/* INSERT */ /*!40000 ALTER TABLE t FORCE */", Effect::Definition),
            ("SET STATEMENT lock_wait_timeout=1 FOR DROP TABLE t", Effect::Definition),
            ("CREATE VIEW v AS SELECT 1", Effect::Definition),
            ("DROP SCHEMA s", Effect::SchemaDefinition),
            ("/* COMMIT */ INSERT INTO t VALUES (1)", Effect::Write),
            ("ANALYZE UPDATE t SET id = 1", Effect::Write),
            ("UPDATE mysql.heartbeat, t SET t.id = 1", Effect::Write),
            ("INSERT INTO mysql VALUES (1)", Effect::Write),
            ("SET STATEMENT binlog_format=STATEMENT FOR DELETE FROM t", Effect::Write),
            ("CREATE OR REPLACE TEMPORARY TABLE t AS SELECT f()", Effect::Write),
            ("SELECT `shop`.`f`()", Effect::Write),
            ("something new", Effect::Write),
        ] {
            assert_eq!(statement("shop", text).effect(), effect, "{text}");
        }
    }

    #[test]
    fn a_table_is_named_in_any_spelling_but_only_in_its_schema() {
        assert!(statement("shop", "DROP TABLE \"Products\"").may_name("shop", "products"));
        assert!(statement("", "DROP TABLE `shop` . products").may_name("shop", "products"));
        assert!(statement("shop", "DROP TABLE `a``b c`").may_name("shop", "a`b c"));
        assert!(mentions(b"DROP TABLE caf\xe9", "café"));
        assert!(!statement("other", "DROP TABLE products").may_name("shop", "products"));
        assert!(!statement("shop", "DROP TABLE _products_gho").may_name("shop", "products"));
    }
}
