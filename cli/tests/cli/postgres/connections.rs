//! Connections are made as `psql` makes them.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use testkit::databases::{Database, PASSWORD};
use testkit::{Port, Talk};

use super::{Shop, postgres, quote, tool_at_home};
use crate::certificates::Certificates;
use crate::tool::{Outcome, Tool};

const IS_ENCRYPTED: &str = "SELECT ssl::text FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
const LOGIN: &str = "SELECT concat_ws(' ', user, current_database(), inet_server_port())";

impl Shop {
    fn tool_with(&self, variables: &[(&str, &str)]) -> Tool {
        let tool = tool_at_home(&self.server);
        variables.iter().fold(tool, |tool, (name, value)| tool.with(name, value))
    }

    /// `check` prints the query's value, since the filter lacks it.
    fn ask(&self, tool: &Tool, url: &str, query: &str) -> Outcome {
        self.server.connect().value("BF.ADD other something");
        tool.run(&format!("check other --database {} --query {}", quote(url), quote(query)))
    }

    #[track_caller]
    fn answer(&self, tool: &Tool, url: &str, query: &str) -> String {
        self.ask(tool, url, query).exits(3, "").trim_end().into()
    }
}

fn write_with_mode(tool: &Tool, name: &str, contents: &str, mode: u32) {
    tool.write(name, contents);
    fs::set_permissions(tool.dir().join(name), Permissions::from_mode(mode)).expect("it is ours");
}

#[test]
fn variables_services_and_password_files_fill_in_the_url() {
    let shop = Shop::open(postgres());
    let (port, unused) = (shop.database.port().to_string(), Port::reserve());
    let (expected, bare) = (format!("shop shop {port}"), shop.database.url_without_password());
    let login = [("PGHOST", "127.0.0.1"), ("PGUSER", "shop"), ("PGPASSWORD", PASSWORD)];
    let tool = shop.tool_with(&login).with("PGPORT", &port).with("PGOPTIONS", "-c work_mem=77kB");
    assert_eq!(shop.answer(&tool, "postgres://", LOGIN), expected);
    assert_eq!(shop.answer(&tool, "postgres://127.0.0.1", LOGIN), expected);
    assert_eq!(shop.answer(&tool, "postgres://", "SELECT current_setting('work_mem')"), "77kB");
    let tool = tool.with("PGPORT", &unused.number.to_string()).with("PGPASSWORD", "wrong");
    assert_eq!(shop.answer(&tool, &shop.database.url(), LOGIN), expected);

    let service =
        format!("[other]\nuser=nobody\n[shop]\n# ours\nport={port}\npassword={PASSWORD}\n");
    tool.write(".pg_service.conf", service);
    assert_eq!(shop.answer(&tool, "postgres://?service=shop", LOGIN), expected);
    shop.ask(&tool, "postgres://?service=none", LOGIN).fails("no service file defines");

    let sockets = shop.administer("SHOW unix_socket_directories").remove(0);
    let local = format!("postgres://postgres@/shop?host={sockets}&port={port}");
    assert_eq!(shop.answer(&shop.tool, &local, LOGIN), "postgres shop");

    shop.ask(&shop.tool, &bare, LOGIN).fails("asks for a password");
    shop.database.run(r"ALTER USER shop PASSWORD 'a:b\c'");
    let lines = format!("*:1:*:*:wrong\n*:*:*:other:wrong\n127.0.0.1:{port}:*:shop:a\\:b\\\\c\n");
    write_with_mode(&shop.tool, ".pgpass", &lines, 0o600);
    assert_eq!(shop.answer(&shop.tool, &bare, LOGIN), expected);
    write_with_mode(&shop.tool, ".pgpass", &lines, 0o644);
    shop.ask(&shop.tool, &bare, LOGIN).fails("chmod 600");
}

#[test]
fn a_protection_that_is_asked_for_is_never_dropped() {
    let shop = Shop::open(postgres());
    for (variable, value, cause) in [
        ("PGSSLMODE", "verify-full", "does not offer TLS"),
        ("PGSSLMODE", "require", "does not offer TLS"),
        ("PGSSLROOTCERT", "system", "does not offer TLS"),
        ("PGCHANNELBINDING", "require", "channel_binding is required"),
        ("PGSSLMODE", "verify", "sslmode must be"),
        ("PGGSSENCMODE", "require", "gssencmode (PGGSSENCMODE) is not supported"),
        ("PGSSLCRL", "revoked.pem", "sslcrl (PGSSLCRL) is not supported"),
    ] {
        let tool = shop.tool_with(&[(variable, value)]);
        shop.ask(&tool, &shop.database.url(), LOGIN).fails(cause);
    }
    let misspelt = format!("{}?ssl_mode=require", shop.database.url());
    shop.ask(&shop.tool, &misspelt, LOGIN).fails("sslmode");
}

/// Its user `leaf` logs in by certificate, and the others by a password of their name's kind.
pub(super) fn shop_with_tls(certificates: &Certificates) -> Shop {
    let rules = "local all all trust\nhostssl all leaf all cert\nhostssl all md5 all md5\n\
                 hostssl all clear all password\nhostnossl all plain all scram-sha-256\n\
                 host all shop all scram-sha-256\n";
    let [authority, certificate, key] =
        ["ca.crt", "leaf.crt", "leaf.key"].map(|name| certificates.read(name));
    let shop = Shop::open(postgres().followable().args("-c ssl_ca_file=ca.crt").files(&[
        ("ca.crt", &authority),
        ("server.crt", &certificate),
        ("server.key", &key),
        ("pg_hba.conf", rules.as_bytes()),
    ]));
    shop.administer(
        "CREATE USER leaf REPLICATION IN ROLE shop; CREATE USER clear PASSWORD 'word';
         CREATE USER plain PASSWORD 'word';
         SET password_encryption = md5; CREATE USER md5 PASSWORD 'word'",
    );
    shop
}

#[test]
fn tls_has_the_modes_and_logins_of_psql() {
    let (ours, foreign) = (Certificates::new(), Certificates::new());
    let shop = shop_with_tls(&ours);
    let (port, authority) = (shop.database.port(), ours.path("ca.crt"));
    let url = |login: &str, parameters: &str| {
        format!("postgres://{login}@127.0.0.1:{port}/shop?{parameters}")
    };
    let (login, tool) = (format!("shop:{PASSWORD}"), &shop.tool);
    for (login, parameters, is_encrypted) in [
        (&*login, "", "true"),
        (&login, "sslmode=disable", "false"),
        (&login, "channel_binding=require", "true"),
        (&login, "channel_binding=disable", "true"),
        ("md5:word", "", "true"),
        ("clear:word", "", "true"),
        ("plain:word", "", "false"),
    ] {
        assert_eq!(shop.answer(tool, &url(login, parameters), IS_ENCRYPTED), is_encrypted);
    }
    shop.ask(tool, &url("plain:word", "sslmode=require"), LOGIN).fails("pg_hba.conf");
    shop.ask(tool, &url("clear:word", "channel_binding=require"), LOGIN).fails("has none");

    let system = url(&login, "sslrootcert=system");
    let trusting = shop.tool_with(&[("SSL_CERT_FILE", &authority)]);
    assert_eq!(shop.answer(&trusting, &system, IS_ENCRYPTED), "true");
    shop.ask(tool, &system, LOGIN).fails("certificate");

    let misnamed = |mode, authority| {
        url(
            &login,
            &format!("host=other.test&hostaddr=127.0.0.1&sslmode={mode}&sslrootcert={authority}"),
        )
    };
    assert_eq!(shop.answer(tool, &misnamed("verify-ca", &authority), IS_ENCRYPTED), "true");
    shop.ask(tool, &misnamed("verify-full", &authority), LOGIN).fails("not valid for name");
    shop.ask(tool, &misnamed("verify-ca", &foreign.path("ca.crt")), LOGIN).fails("certificate");

    let (certificate, key) = (ours.path("leaf.crt"), ours.path("leaf.key"));
    let identity = url("leaf", &format!("sslcert={certificate}&sslkey={key}"));
    assert_eq!(shop.answer(tool, &identity, "SELECT user"), "leaf");
    shop.ask(tool, &url("leaf", "sslmode=require"), LOGIN).fails("client certificate");
    fs::create_dir(tool.dir().join(".postgresql")).expect("the directory is writable");
    for (name, source) in
        [("root.crt", "ca.crt"), ("postgresql.crt", "leaf.crt"), ("postgresql.key", "leaf.key")]
    {
        tool.write(&format!(".postgresql/{name}"), ours.read(source));
    }
    assert_eq!(shop.answer(tool, &url("leaf", "sslmode=verify-full"), "SELECT user"), "leaf");

    if shop.major_version() >= 17 {
        let direct = url(&login, "sslmode=require&sslnegotiation=direct");
        assert_eq!(shop.answer(tool, &direct, IS_ENCRYPTED), "true");
    }
}

#[test]
fn certificates_that_were_made_by_hand_are_accepted() {
    let made = Certificates::new();
    let request = "openssl req -new -subj /CN=old -key leaf.key \
                   | openssl x509 -req -CA ca.crt -CAkey ca.key -out version-1.crt";
    let output = Command::new("sh").args(["-c", request]).current_dir(made.path("")).output();
    assert!(output.expect("the shell runs").status.success());
    let trusting = |name| format!("sslmode=verify-ca&sslrootcert={}", made.path(name));
    for (certificate, key, parameters) in
        [("ca.crt", "ca.key", trusting("ca.crt")), ("version-1.crt", "leaf.key", String::new())]
    {
        let files = [("server.crt", &*made.read(certificate)), ("server.key", &made.read(key))];
        let shop = Shop::open(postgres().files(&files));
        let url = |parameters| format!("{}?{parameters}", shop.database.url());
        assert_eq!(shop.answer(&shop.tool, &url(parameters), IS_ENCRYPTED), "true");
        shop.ask(&shop.tool, &url(trusting("leaf.crt")), LOGIN).fails("certificate");
    }
}

/// Restarts it as a standby that has no primary.
pub(super) fn demote(database: &mut Database) {
    let data = database.administrator().run("SHOW data_directory").remove(0);
    database.stop();
    fs::write(format!("{data}/standby.signal"), "").expect("the directory is writable");
    database.resume();
}

#[test]
fn target_session_attrs_chooses_among_hosts() {
    let (shop, mut standby, unused) = (Shop::open(postgres()), postgres().start(), Port::reserve());
    demote(&mut standby);
    let (dead, primary, standby) = (unused.number, shop.database.port(), standby.port());
    let url = |ports: &[u16], wanted: &str| {
        let hosts = Vec::from_iter(ports.iter().map(|port| format!("127.0.0.1:{port}"))).join(",");
        format!("postgres://shop:{PASSWORD}@{hosts}/shop?target_session_attrs={wanted}")
    };
    for (ports, wanted, chosen) in [
        ([dead, standby, primary], "any", standby),
        ([dead, standby, primary], "primary", primary),
        ([standby, primary, dead], "read-write", primary),
        ([dead, primary, standby], "standby", standby),
        ([dead, primary, standby], "read-only", standby),
        ([dead, primary, standby], "prefer-standby", standby),
        ([dead, primary, dead], "prefer-standby", primary),
    ] {
        let port = shop.answer(&shop.tool, &url(&ports, wanted), "SELECT inet_server_port()");
        assert_eq!(port, chosen.to_string(), "{wanted}");
    }
    let refusal = shop.ask(&shop.tool, &url(&[dead, standby], "primary"), LOGIN);
    refusal.fails(&format!("{dead}: Connection refused"));
    refusal.fails(&format!("{standby}: it does not match target_session_attrs"));
}
