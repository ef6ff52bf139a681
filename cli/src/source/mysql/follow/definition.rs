//! Whether the binary log holds every value of a column, and how to read it there.

use anyhow::{Result, anyhow, bail, ensure};

use crate::source::mysql::binlog::{Kind, Omitted, Reading};
use crate::source::mysql::client::{Connection, ServerError, Vendor, quote};
use crate::source::mysql::table::{Storage, Table};

pub struct Definition {
    pub reading: Reading,
    pub is_serial: bool,
    pub created: CreateTable,
}

/// What `SHOW CREATE TABLE` says. Unlike `information_schema`, it waits for a change that has been
/// logged but not completed, and shows foreign keys to an account that may only read.
pub struct CreateTable {
    /// Without the counter, so it changes only with the definition.
    pub text: String,
    /// The highest number that `AUTO_INCREMENT` has handed out.
    pub highest: i64,
    engine: String,
}

impl CreateTable {
    pub fn read(connection: &mut Connection, table: &Table) -> Result<Self> {
        let [_, text] = match connection.row(&format!("SHOW CREATE TABLE {table}")) {
            Err(error) if ServerError::is_denial(&error) => return Err(unseen(connection, table)),
            other => other?,
        };
        let (columns, options) = text.rsplit_once("\n) ").unwrap_or((&text, ""));
        let option = |name| options.split_whitespace().find_map(|word| word.strip_prefix(name));
        let counter = option("AUTO_INCREMENT=").unwrap_or("1");
        let others = options.replacen(&format!(" AUTO_INCREMENT={counter}"), "", 1);
        Ok(Self {
            text: format!("{columns}\n) {others}"),
            highest: counter.parse().map_or(i64::MAX, |next: i64| next - 1),
            engine: option("ENGINE=").unwrap_or_default().into(),
        })
    }

    /// The name of a foreign key through which InnoDB changes the column, without logging it.
    fn cascade_into(&self, column: &str) -> Option<&str> {
        self.text.split("\n  CONSTRAINT ").skip(1).find_map(|constraint| {
            let (name, rest) = constraint.split_once(" FOREIGN KEY (")?;
            let (columns, actions) = rest.split_once(") REFERENCES ")?;
            let writes = actions.contains("ON UPDATE CASCADE") || actions.contains("SET DEFAULT");
            (writes && columns.to_lowercase().contains(&quote(column).to_lowercase()))
                .then_some(name)
        })
    }
}

impl Definition {
    pub fn read(connection: &mut Connection, table: &Table, column: &str) -> Result<Self> {
        table.require_schema()?;
        match table.storage(connection)? {
            None => return Err(unseen(connection, table)),
            Some(Storage::View) => {
                bail!("{table} is a view, which has no rows in the binary log; follow its table")
            }
            Some(Storage::Engine(_)) => {}
        }
        let created = CreateTable::read(connection, table)?;
        table.require_innodb(&created.engine)?;
        // The log does not give the size of such a value, so the columns after it cannot be found.
        ensure!(
            !created.text.contains(") /* mariadb-5.3 */"),
            "{table} stores times in an old format; run: ALTER TABLE {table} FORCE"
        );

        let lacks_default = match connection.vendor {
            Vendor::MariaDb => "COALESCE(column_default, 'NULL') = BINARY 'NULL'",
            Vendor::Oracle { .. } => "column_default IS NULL",
        };
        let facts = format!(
            "column_name, ordinal_position, column_type, character_set_name, extra, is_nullable,
             {lacks_default}"
        );
        let mut columns = connection.rows(&table.look_up(&facts, "columns"))?.into_iter();
        let Some([name, position, column_type, character_set, extra, nullable, lacks_default]) =
            columns.find(|facts| facts[0].to_lowercase() == column.to_lowercase())
        else {
            bail!("{table} has no column {}", quote(column));
        };
        let quoted = quote(&name);
        ensure!(
            !extra.contains("VIRTUAL"),
            "{quoted} is virtual, so the binary log may lack its values; make it STORED"
        );
        if let Some(key) = created.cascade_into(&name) {
            bail!(
                "a foreign key can change {quoted} without a trace in the binary log; run: ALTER \
                 TABLE {table} DROP FOREIGN KEY {key}, and add it again with ON UPDATE RESTRICT"
            );
        }
        let kind = kind_of(&column_type, &character_set)
            .map_err(|problem| anyhow!("{quoted} of {table} cannot be followed: {problem}"))?;
        let is_serial = extra.contains("auto_increment");
        let if_omitted = if lacks_default != "1" || extra.contains("GENERATED") {
            Omitted::Unknown
        } else if is_serial || nullable == "YES" {
            Omitted::NullOrUnchanged
        } else {
            Omitted::Zero
        };
        let reading = Reading { index: position.parse::<usize>()? - 1, kind, if_omitted };
        Ok(Self { reading, is_serial, created })
    }
}

fn unseen(connection: &Connection, table: &Table) -> anyhow::Error {
    let account = &connection.account;
    anyhow!("{table} does not exist; or if it does, run: GRANT SELECT ON {table} TO {account}")
}

/// `column_type` is like `int(10) unsigned zerofill`.
fn kind_of(column_type: &str, character_set: &str) -> Result<Kind> {
    ensure!(!column_type.contains("COMPRESSED"), "it is compressed");
    let mut parts = column_type.split(['(', ')', ' ']);
    Ok(match parts.next().unwrap_or_default() {
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" => {
            if column_type.contains("unsigned") { Kind::Unsigned } else { Kind::Signed }
        }
        "decimal" => Kind::Decimal,
        "date" => Kind::Date,
        "uuid" => Kind::Uuid,
        "binary" => Kind::Padded(parts.next().unwrap_or_default().parse()?),
        "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => Kind::Bytes,
        "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" => match character_set
        {
            "utf8mb4" | "utf8mb3" | "utf8" | "ascii" => Kind::Bytes,
            "latin1" => Kind::Latin1,
            _ => bail!("its character set is {character_set}, not utf8mb4, ascii or latin1"),
        },
        other => bail!("its type is {other}, not an integer, decimal, date, UUID, text or binary"),
    })
}
