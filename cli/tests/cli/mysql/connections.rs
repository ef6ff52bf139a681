//! Encryption and the ways of logging in.

use std::path::Path;

use testkit::databases::{Database, PASSWORD};

use super::{Shop, engine, is_mariadb};
use crate::certificates::Certificates;
use crate::tool::{Outcome, Tool};

#[track_caller]
fn load(tool: &Tool, url: &str) -> Outcome {
    tool.run(&format!("load key --database '{url}' --query 'SELECT 1'"))
}

#[test]
fn only_the_given_roots_are_trusted_or_else_the_systems() {
    let (ours, foreign) = (Certificates::new(), Certificates::new());
    let (certificate, key) = (ours.read("leaf.crt"), ours.read("leaf.key"));
    let database = Database::builder(engine())
        .files(&[("server.crt", &certificate), ("server.key", &key)])
        .args(&format!("--ssl-ca={}", ours.path("ca.crt")));
    let shop = Shop::on(database.followable().start());
    let url = |parameters: &str| format!("{}?{parameters}", shop.database.url());
    let given = |roots: &Certificates| format!("sslrootcert={}", roots.path("ca.crt"));
    let with_system =
        |roots: &Certificates| Tool::on(&shop.server).with("SSL_CERT_FILE", &roots.path("ca.crt"));

    load(&with_system(&ours), &url("sslmode=verify-full")).succeeds("loaded 1");
    load(&with_system(&foreign), &url("sslmode=verify-full")).fails("certificate");
    load(&with_system(&foreign), &url(&given(&ours))).succeeds("loaded 1");
    load(&with_system(&ours), &url(&given(&foreign))).fails("certificate");

    shop.administer("ALTER USER shop REQUIRE X509");
    load(&shop.tool, &url("sslmode=require")).fails("cannot connect");
    let identity = format!("sslcert={}&sslkey={}", ours.path("leaf.crt"), ours.path("leaf.key"));
    load(&shop.tool, &url(&identity)).succeeds("loaded 1");

    shop.administer("ALTER USER shop REQUIRE SSL; CREATE TABLE products (filler text, id int)");
    load(&shop.tool, &url("sslmode=disable")).fails("Access denied");
    let keeper = shop.follow(&["products"]);
    let insert =
        format!("INSERT INTO products SELECT repeat(n, 9000), -n FROM {}", super::numbers(2));
    shop.assert_streams_sql(&keeper, "products", &insert, &["0", "-99"]);
}

#[test]
fn every_plugin_logs_in() {
    let shop = Shop::on(Database::start(engine()));
    let identities: Vec<_> = if is_mariadb() {
        shop.administer("INSTALL SONAME 'auth_ed25519'");
        let mut plugins = vec!["ed25519", "mysql_native_password"];
        // It came with MariaDB 11.6.
        if Path::new(&shop.administer("SELECT @@plugin_dir")[0]).join("auth_parsec.so").exists() {
            shop.administer("INSTALL SONAME 'auth_parsec'");
            plugins.push("parsec");
        }
        plugins.iter().map(|plugin| format!("VIA {plugin} USING PASSWORD('p@ss')")).collect()
    } else {
        let plugins = ["caching_sha2_password", "sha256_password"];
        plugins.iter().map(|plugin| format!("WITH {plugin} BY 'p@ss'")).collect()
    };
    let url = shop.database.url().replace(PASSWORD, "p%40ss");
    for identity in identities {
        for mode in ["disable", "prefer"] {
            // MySQL asks for more the first time, which a new password makes it do again.
            shop.administer(&format!("ALTER USER shop IDENTIFIED {identity}"));
            for _ in 0..2 {
                load(&shop.tool, &format!("{url}?sslmode={mode}")).succeeds("loaded 1");
            }
            load(&shop.tool, &format!("{}?sslmode={mode}", shop.database.url()))
                .fails("Access denied");
        }
    }
    let socket = shop.administer("SELECT @@socket").remove(0);
    load(&shop.tool, &format!("mysql://root@localhost/shop?socket={socket}")).succeeds("loaded 1");
    let unknown = load(&shop.tool, &format!("{url}?ssl-mode=REQUIRED"));
    assert!(unknown.status != Some(0) && unknown.log.contains("sslmode"), "{}", unknown.log);
}
